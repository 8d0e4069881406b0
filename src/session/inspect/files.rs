//! The file server: its environments, backends and files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use futures_util::future::join_all;

use super::{Handle, Known, ask, blocking, heading, master_setting, muted, opens, runner, section};
use crate::engine::checks::{Gathered, PageRequest, salt_url};
use crate::engine::page::{Change, Link, Node, Page, Tone};
use crate::salt::{Call, Data, decode};
use crate::session::counted;

const LARGEST_SHOWN: u64 = 1 << 20;
const DEEPEST_FOLDER: usize = 32;
/// With gitfs every branch is an environment, and listing one takes a runner.
const MOST_ENVIRONMENTS_SEARCHED: usize = 12;
const RUNNERS_AT_ONCE: usize = 4;
const NEAR_ENOUGH: f64 = 0.75;
const NEAR_NAMES_SHOWN: usize = 5;

fn for_backend(call: Call, backend: Option<&str>) -> Call {
    backend.into_iter().fold(call, |call, backend| call.kwarg("backend", backend))
}

fn names(list: &Data) -> impl Iterator<Item = String> {
    list.value().strings().map(String::from)
}

pub async fn list(handle: &Handle, saltenv: &str, backend: Option<&str>) -> Gathered<BTreeSet<String>> {
    let call = for_backend(Call::new("fileserver.file_list").kwarg("saltenv", saltenv), backend);
    Ok(names(&runner(handle, call).await?).collect())
}

async fn environments(handle: &Handle, backend: Option<&str>) -> Gathered<Vec<String>> {
    Ok(names(&runner(handle, for_backend(Call::new("fileserver.envs"), backend)).await?).collect())
}

/// In the order that the master tries them.
async fn backends(handle: &Handle) -> Gathered<Vec<String>> {
    Ok(names(&master_setting(handle, "fileserver_backend").await?).collect())
}

fn update() -> Node {
    let question = "Update every file server backend now? The fleet's next state runs use what that fetches.";
    let change = Change::Runner { call: Call::new("fileserver.update"), question: question.to_owned() };
    Node::new("Update the file server", Tone::Changed).linked(Link::Change(change))
}

pub async fn overview(handle: &Handle) -> Gathered<Page> {
    let backends = backends(handle).await?;
    let mut served: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for backend in &backends {
        for saltenv in environments(handle, Some(backend)).await? {
            served.entry(saltenv).or_default().push(backend);
        }
    }
    let row = |(saltenv, backends): (&String, &Vec<&str>)| {
        opens(format!("{saltenv}  ({})", backends.join(", ")), PageRequest::Environment(saltenv.clone()))
    };
    let none = "None. Look at fileserver_backend and file_roots in the master's config.";
    let nodes = vec![section("Environments", Ok(served.iter().map(row).collect()), none), update()];
    Ok(Page { title: "File server".to_owned(), summary: format!("Backends, in order: {}", backends.join(", ")), nodes })
}

pub async fn environment(handle: &Handle, saltenv: &str) -> Gathered<Page> {
    let backends = backends(handle).await?;
    let mut served: BTreeMap<String, &str> = BTreeMap::new();
    for backend in &backends {
        for path in list(handle, saltenv, Some(backend)).await? {
            served.entry(path).or_insert(backend);
        }
    }
    let file = |(path, backend): (&String, &&str)| {
        let name = path.splitn(DEEPEST_FOLDER + 1, '/').last().unwrap_or(path);
        let text = if backends.len() > 1 { format!("{name}  ({backend})") } else { name.to_owned() };
        opens(text, PageRequest::File { path: path.clone(), saltenv: saltenv.to_owned() })
    };
    let mut nodes = folders(served.iter().map(|entry| (entry.0.as_str(), file(entry))).collect(), DEEPEST_FOLDER);
    if nodes.is_empty() {
        nodes = vec![muted("No files. Check the environment's name, or fetch it:"), update()];
    }
    let summary = format!("{} from {}", counted(served.len(), "file"), backends.join(", "));
    Ok(Page { title: format!("Files in {saltenv}"), summary, nodes })
}

fn folders(files: Vec<(&str, Node)>, depth: usize) -> Vec<Node> {
    let (mut inside, mut here) = (BTreeMap::<&str, Vec<_>>::new(), Vec::new());
    for (path, node) in files {
        match path.split_once('/').filter(|_| depth > 0) {
            Some((folder, rest)) => inside.entry(folder).or_default().push((rest, node)),
            None => here.push(node),
        }
    }
    let folder = |(name, files)| heading(format!("{name}/")).folded(folders(files, depth - 1));
    inside.into_iter().map(folder).chain(here).collect()
}

pub async fn read_local(path: PathBuf) -> Gathered<String> {
    let read = move || {
        let text = std::fs::File::open(&path).and_then(|file| decode::text(file.take(LARGEST_SHOWN + 1)));
        text.map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    shown(blocking(read).await??)
}

fn shown(text: String) -> Gathered<String> {
    match text {
        _ if text.contains('\0') => Err("it is not text; look at it on the master".to_owned()),
        _ if text.len() as u64 > LARGEST_SHOWN => Err("it is over 1 MiB; look at it on the master".to_owned()),
        _ => Ok(text),
    }
}

/// The text of the first of `paths` that exists, with that path. No runner gives a file's text, so it comes from
/// `file_roots` where we are on the master, and otherwise through a minion.
pub async fn source(handle: &Handle, known: &Known, paths: &[String], saltenv: &str) -> Gathered<(String, String)> {
    let config = &handle.gate.info().config;
    let stays_inside = |path: &String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    if !paths.iter().all(stays_inside) {
        return Err(format!("{} is no path on the file server", paths.join(" or ")));
    }
    let backends: Vec<_> = config.get("fileserver_backend").strings().collect();
    let mut roots: Vec<PathBuf> = Vec::new();
    if backends.first().is_some_and(|first| first == "roots") {
        roots.extend(config.get("file_roots").get(saltenv).strings().map(|root| PathBuf::from(&*root)));
    }
    for path in paths {
        if let Some(file) = roots.iter().map(|root| root.join(path)).find(|file| file.is_file()) {
            return Ok((path.clone(), read_local(file).await?));
        }
    }
    let not_found = || format!("salt://{} is not in {saltenv}; :files lists what is", paths.join(" or salt://"));
    let path = match list(handle, saltenv, None).await {
        Ok(listed) => paths.iter().find(|path| listed.contains(*path)),
        Err(_) => paths.first(),
    };
    let path = path.ok_or_else(not_found)?;
    let minion = *known.liveliest().first().ok_or("no minion is up to fetch the file through")?;
    let call = Call::new("cp.get_file_str").arg(&format!("salt://{path}")).kwarg("saltenv", saltenv);
    let text = ask(handle, minion, call).await?;
    Ok((path.clone(), shown(text.value().as_str().ok_or_else(not_found)?.into_owned())?))
}

pub fn numbered(text: &str) -> Vec<Node> {
    (1..).zip(text.lines()).map(|(number, line): (usize, _)| Node::plain(format!("{number:>3}  {line}"))).collect()
}

pub async fn file(handle: &Handle, known: &Known, path: &str, saltenv: &str) -> Gathered<Page> {
    let (_, text) = source(handle, known, &[path.to_owned()], saltenv).await?;
    let mut nodes = Vec::new();
    if let Some(stem) = path.strip_suffix(".sls").filter(|stem| *stem != "top") {
        let name = stem.strip_suffix("/init").unwrap_or(stem).replace('/', ".");
        nodes.push(super::states::render_links(known, &name, saltenv));
    }
    nodes.push(section("Source", Ok(numbered(&text)), "The file is empty."));
    let summary = format!("{} in {saltenv}", counted(text.lines().count(), "line"));
    Ok(Page { title: format!("salt://{path}"), summary, nodes })
}

pub async fn missing(handle: &Handle, url: &str, saltenv: &str) -> Gathered<Page> {
    let (path, saltenv) = salt_url(url, saltenv).ok_or_else(|| format!("{url} is not on the file server"))?;
    let (here, others) = tokio::join!(list(handle, saltenv, None), environments(handle, None));
    let (here, mut others) = (here?, others?);
    others.retain(|other| other != saltenv);
    let unsearched = others.split_off(others.len().min(MOST_ENVIRONMENTS_SEARCHED));
    let file = |text: String, path: &str, saltenv: &str| {
        opens(text, PageRequest::File { path: path.to_owned(), saltenv: saltenv.to_owned() })
    };
    let mut elsewhere = Vec::new();
    for group in others.chunks(RUNNERS_AT_ONCE) {
        let listings: Vec<_> = group.iter().map(|other| list(handle, other, None)).collect();
        for (other, listed) in group.iter().zip(join_all(listings).await) {
            if listed?.contains(path) {
                elsewhere.push(file(format!("{other} has it"), path, other));
            }
        }
    }
    let near = near_names(path, &here);
    let folder = format!("{}/", path.trim_end_matches('/'));
    let exists = here.contains(path) || here.iter().any(|other| other.starts_with(&folder));
    let (summary, next) = match () {
        () if exists => {
            (format!("It exists in {saltenv} now"), "Retry. If nobody added it, read the errors in :reactors.")
        }
        () if !elsewhere.is_empty() => {
            (format!("It is not in {saltenv}, but another environment has it"), "Merge it, or run with that saltenv.")
        }
        () if !near.is_empty() => {
            (format!("It is not in {saltenv}, which has similar names"), "Mend the name, or add the file.")
        }
        () => (
            format!("It is not in {saltenv}, nor anything like it"),
            "Add the file. If it was just pushed, update the file server.",
        ),
    };
    if !unsearched.is_empty() {
        elsewhere.push(muted(format!("Not searched: {}", unsearched.join(", "))));
    }
    let mut nodes = vec![Node::new(next, Tone::Changed)];
    nodes.extend(here.contains(path).then(|| file("Show it".to_owned(), path, saltenv)));
    nodes.push(section("Other environments", Ok(elsewhere), "None has it."));
    let near = near.into_iter().map(|name| file(name.to_owned(), name, saltenv));
    nodes.extend([section("Similar names", Ok(near.collect()), "None."), update()]);
    Ok(Page { title: format!("salt://{path}"), summary, nodes })
}

/// Slips of case or spelling, and the same file in another folder; the nearest first.
fn near_names<'a>(path: &str, paths: &'a BTreeSet<String>) -> Vec<&'a str> {
    let wanted = path.to_lowercase();
    let score = |other: &'a String| {
        let lower = other.to_lowercase();
        let is_comparable = lower.len().abs_diff(wanted.len()) * 4 <= lower.len().max(wanted.len());
        let likeness = if is_comparable { strsim::normalized_damerau_levenshtein(&wanted, &lower) } else { 0.0 };
        let same_name = lower.rsplit('/').next() == wanted.rsplit('/').next() && !wanted.ends_with("/init.sls");
        (if same_name { likeness.max(NEAR_ENOUGH) } else { likeness }, other.as_str())
    };
    let mut near: Vec<_> =
        paths.iter().filter(|other| *other != path).map(score).filter(|it| it.0 >= NEAR_ENOUGH).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(NEAR_NAMES_SHOWN).map(|(_, name)| name).collect()
}
