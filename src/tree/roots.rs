//! Where the master's config says that the files of an environment come from, in the order that Salt searches.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::TreeError;
use crate::salt::Value;
use crate::salt::target::Glob;

/// Stands for any environment, as a key of the roots, inside their paths, and as a git_pillar branch.
const ANY_ENVIRONMENT: &str = "__env__";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TreeKind {
    States,
    Pillar,
}

#[derive(Debug, Clone)]
pub enum Root {
    Folder(PathBuf),
    Remote(Remote),
}

/// One branch or tag of a gitfs or git_pillar remote, in the master's cache.
#[derive(Debug, Clone)]
pub struct Remote {
    /// The address without its credentials.
    pub name: String,
    pub cache: Option<PathBuf>,
    /// The first of these that exists is served.
    pub revisions: Vec<String>,
    /// The folder of the repository that is served, and the place in the tree where it appears.
    pub inner: String,
    pub mount: String,
    /// It is a git_pillar remote whose branch is `__env__`.
    pub is_for_any_environment: bool,
}

pub fn roots(config: Value, kind: TreeKind, environment: &str) -> Result<Vec<Root>, TreeError> {
    if !config.is_map() {
        return Err(TreeError::OutOfReach);
    }
    let of_backend = |backend: &str| match backend {
        "roots" => folders(config.get("file_roots"), environment),
        "git" | "gitfs" => gitfs(config, environment),
        _ => Vec::new(),
    };
    Ok(match kind {
        TreeKind::States => {
            one_or_many(config.get("fileserver_backend")).iter().flat_map(|it| of_backend(it)).collect()
        }
        TreeKind::Pillar => {
            [folders(config.get("pillar_roots"), environment), git_pillar(config, environment)].concat()
        }
    })
}

/// The environments that the config spells out. gitfs and `__env__` serve more, on request.
pub fn named_environments(config: Value, kind: TreeKind) -> Vec<String> {
    let setting = config.get(if kind == TreeKind::States { "file_roots" } else { "pillar_roots" });
    let mut names = vec!["base".to_owned()];
    let mut others = Vec::from_iter(setting.entries().map(|(name, _)| name.text().into_owned()));
    if kind == TreeKind::Pillar {
        others.extend(git_pillar_remotes(config).map(|remote| remote.pillar_environment()));
    }
    for name in others {
        if name != ANY_ENVIRONMENT && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

pub fn is_open_ended(config: Value, kind: TreeKind) -> bool {
    match kind {
        TreeKind::States => {
            config.get("file_roots").find(ANY_ENVIRONMENT).is_some() || config.get("gitfs_remotes").is_truthy()
        }
        TreeKind::Pillar => {
            config.get("pillar_roots").find(ANY_ENVIRONMENT).is_some()
                || git_pillar_remotes(config).any(|remote| remote.pillar_branch() == ANY_ENVIRONMENT)
        }
    }
}

/// The master's sources of states and pillar that the roots of its named environments do not stand for.
pub fn other_sources(config: Value) -> Vec<String> {
    let mut sources = Vec::new();
    for backend in one_or_many(config.get("fileserver_backend")) {
        if !["roots", "git", "gitfs"].contains(&&*backend) {
            sources.push(format!("the files of the backend {backend}"));
        }
    }
    for (setting, except) in [("ext_pillar", "git"), ("master_tops", "")] {
        let all = config.get(setting);
        for (name, _) in all.entries().chain(all.items().flat_map(Value::entries)) {
            if name.text() != except {
                sources.push(format!("what the {setting} source {} gives", name.text()));
            }
        }
    }
    if is_open_ended(config, TreeKind::Pillar) {
        sources.push("the pillar of the environments that __env__ stands for".to_owned());
    }
    let has_own_ref = |item| RemoteEntry::new(config, "gitfs", item).own_ref_for_base().is_some();
    if config.get("gitfs_remotes").items().any(has_own_ref) {
        sources.push("the files of a gitfs remote that has a ref of its own for base".to_owned());
    }
    sources
}

fn one_or_many(setting: Value) -> Vec<String> {
    setting.as_str().into_iter().chain(setting.strings()).map(String::from).collect()
}

fn folders(setting: Value, environment: &str) -> Vec<Root> {
    // The name can come from a minion, and it becomes part of a path.
    let is_plain = !environment.contains(['/', '*', '?', '[']) && !environment.starts_with('.');
    let fallback = if is_plain { setting.find(ANY_ENVIRONMENT) } else { None };
    let paths = setting.find(environment).or(fallback);
    let paths = paths.map(one_or_many).unwrap_or_default();
    paths.iter().flat_map(|path| expand(&path.replace(ANY_ENVIRONMENT, environment))).map(Root::Folder).collect()
}

/// The folders that a root names. Salt allows wildcards, as in `/srv/formulas/*`.
fn expand(pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in Path::new(pattern) {
        let part = part.to_string_lossy();
        if part.contains(['*', '?', '[']) {
            let glob = Glob::new(&part);
            let wanted = |name: &str| glob.matches(name) && !name.starts_with('.');
            let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
            paths = entries.filter(|it| wanted(&it.file_name().to_string_lossy())).map(|it| it.path()).collect();
            paths.sort();
        } else {
            for path in &mut paths {
                path.push(&*part);
            }
        }
    }
    // A folder that we may not enter stays, so that it is reported.
    paths.retain(|path| path.try_exists().unwrap_or(true) && !path.is_file());
    paths
}

/// An item of `gitfs_remotes` or of git_pillar: an address, alone or with a list of settings.
struct RemoteEntry<'a> {
    config: Value<'a>,
    role: &'static str,
    id: String,
    settings: Value<'a>,
}

/// Salt writes these settings as lists of maps with one key each.
fn listed<'a>(list: Value<'a>, key: &str) -> Option<Value<'a>> {
    list.find(key).or_else(|| list.items().find_map(|item| item.find(key)))
}

impl<'a> RemoteEntry<'a> {
    fn new(config: Value<'a>, role: &'static str, item: Value<'a>) -> Self {
        let (id, settings) = item.entries().next().unwrap_or((item, Value::NULL));
        Self { config, role, id: id.text().into_owned(), settings }
    }

    fn setting(&self, key: &str) -> Option<String> {
        let value = listed(self.settings, key).or_else(|| self.config.find(&format!("{}_{key}", self.role)));
        value.filter(|value| value.is_truthy()).map(|value| value.text().into_owned())
    }

    fn setting_of_environment(&self, environment: &str, key: &str) -> Option<String> {
        let tables = [listed(self.settings, "saltenv"), self.config.find("gitfs_saltenv")];
        let value = tables.into_iter().flatten().find_map(|table| listed(listed(table, environment)?, key));
        value.map(|value| value.text().into_owned())
    }

    fn base(&self) -> String {
        self.own_ref_for_base().or_else(|| self.setting("base")).unwrap_or("master".into())
    }

    /// A remote's own `saltenv` setting outranks `gitfs_base`. The global `gitfs_saltenv` does not.
    fn own_ref_for_base(&self) -> Option<String> {
        Some(listed(listed(listed(self.settings, "saltenv")?, "base")?, "ref")?.text().into_owned())
    }

    fn pillar_branch(&self) -> String {
        let written = self.id.split_once(' ').map(|(branch, _)| branch.to_owned());
        written.or_else(|| self.setting("branch")).unwrap_or("master".into())
    }

    fn pillar_environment(&self) -> String {
        let branch = self.pillar_branch();
        self.setting("env").unwrap_or(if branch == self.base() { "base".into() } else { branch })
    }

    fn remote(&self, environment: &str, revision: String) -> Root {
        let folder = |key| {
            let path = self.setting_of_environment(environment, key).or_else(|| self.setting(key)).unwrap_or_default();
            path.trim_start_matches("salt://").trim_matches('/').to_owned()
        };
        let address = self.id.rsplit(' ').next().unwrap_or_default();
        let name = without_credentials(address);
        let cache = self.cache(&revision);
        let revisions = [Some(revision), self.setting("fallback")].into_iter().flatten().collect();
        Root::Remote(Remote {
            name,
            cache,
            revisions,
            inner: folder("root"),
            mount: folder("mountpoint"),
            is_for_any_environment: self.pillar_branch() == ANY_ENVIRONMENT,
        })
    }

    fn caches(&self) -> PathBuf {
        Path::new(&*self.config.get("cachedir").text()).join(self.role)
    }

    /// The folder's name is a hash that has changed between releases, and Salt writes it down beside the caches.
    fn cache_name(&self) -> Option<String> {
        let map = fs::read_to_string(self.caches().join("remote_map.txt")).unwrap_or_default();
        let mapped = map.lines().filter_map(|line| line.split_once(" = ")).find(|(_, id)| *id == self.id);
        mapped.map(|(name, _)| name.to_owned()).or_else(|| self.setting("name"))
    }

    fn cache(&self, revision: &str) -> Option<PathBuf> {
        let folder = self.caches().join(self.cache_name()?);
        let is_repository = |path: &PathBuf| path.join(".git").is_dir() || path.join("objects").is_dir();
        [folder.join("_"), folder.join(revision), folder].into_iter().find(is_repository)
    }
}

fn gitfs(config: Value, environment: &str) -> Vec<Root> {
    let remote = |item| {
        let entry = RemoteEntry::new(config, "gitfs", item);
        let mapped = || {
            let by_name = entry.setting("disable_saltenv_mapping").is_none().then(|| environment.to_owned());
            let other = || entry.setting_of_environment(environment, "ref").or(by_name);
            if environment == "base" { Some(entry.base()) } else { other() }
        };
        Some(entry.remote(environment, entry.setting("all_saltenvs").or_else(mapped)?))
    };
    config.get("gitfs_remotes").items().filter_map(remote).collect()
}

fn git_pillar_remotes(config: Value<'_>) -> impl Iterator<Item = RemoteEntry<'_>> {
    let items = config.get("ext_pillar").items().flat_map(|source| source.get("git").items());
    items.map(move |item| RemoteEntry::new(config, "git_pillar", item))
}

fn git_pillar(config: Value, environment: &str) -> Vec<Root> {
    let remote = |entry: RemoteEntry| {
        let revision = if entry.pillar_branch() == ANY_ENVIRONMENT {
            let own = if environment == "base" { entry.base() } else { environment.to_owned() };
            entry.setting("all_saltenvs").unwrap_or(own)
        } else if entry.pillar_environment() == environment {
            entry.pillar_branch()
        } else {
            return None;
        };
        Some(entry.remote(environment, revision))
    };
    git_pillar_remotes(config).filter_map(remote).collect()
}

/// A remote that the master fetches by itself.
#[derive(Debug, Clone)]
pub struct GitRemote {
    /// `gitfs` or `git_pillar`.
    pub role: &'static str,
    /// As the config and the master's log spell it, with any credentials.
    pub id: String,
    pub caches: PathBuf,
    /// Its own folder among those. None where the master has made none.
    pub folder: Option<String>,
    pub interval: Duration,
}

pub fn git_remotes(config: Value) -> Vec<GitRemote> {
    let mut entries = Vec::new();
    if one_or_many(config.get("fileserver_backend")).iter().any(|backend| backend.starts_with("git")) {
        entries.extend(config.get("gitfs_remotes").items().map(|item| RemoteEntry::new(config, "gitfs", item)));
    }
    entries.extend(git_pillar_remotes(config));
    let remote = |entry: RemoteEntry| {
        let mut seconds = entry.setting("update_interval").and_then(|text| text.parse().ok()).unwrap_or(60);
        // The master's maintenance loop fetches git_pillar, so no shorter interval counts.
        if entry.role == "git_pillar" {
            seconds = seconds.max(config.get("loop_interval").text().parse().unwrap_or(0));
        }
        let caches = entry.caches();
        let folder = entry.cache_name();
        GitRemote { role: entry.role, id: entry.id, caches, folder, interval: Duration::from_secs(seconds) }
    };
    entries.into_iter().map(remote).collect()
}

/// The text with the user and password taken out of each address in it.
pub fn without_credentials(text: &str) -> String {
    let word = |word: &str| match word.split_once("://").zip(word.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
        None => word.to_owned(),
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}
