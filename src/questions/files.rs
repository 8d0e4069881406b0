//! The file server's environments and files, and the search for a source that a state could not find.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use futures_util::future::join_all;
use serde::Serialize;

use super::file_server::{self, salt_url};
use super::question::{Question, Scope};
use super::sls::renderers;
use crate::document::words::counted;
use crate::document::{Change, Document, Link, Listing, Node, Role};
use crate::salt::Call;
use crate::session::{Context, Gap, Gathered};
use crate::tree::{TreeKind, sls_name};

const DEEPEST_FOLDER: usize = 32;
/// With gitfs every branch is an environment, and listing one takes a runner.
const MOST_ENVIRONMENTS_SEARCHED: usize = 12;
const RUNNERS_AT_ONCE: usize = 4;
const NEAR_ENOUGH: f64 = 0.75;
const NEAR_NAMES_SHOWN: usize = 5;

#[derive(Debug, Clone, Args)]
pub struct FileServer;

#[derive(Serialize)]
pub struct Environments {
    /// In the order that the master tries them.
    backends: Vec<String>,
    /// Each environment with the backends that serve it.
    environments: BTreeMap<String, Vec<String>>,
}

impl Question for FileServer {
    type Answer = Environments;

    async fn ask(self, context: &Context) -> Result<Environments, Gap> {
        let backends = file_server::backends(context).await?;
        let mut environments: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for backend in &backends {
            for saltenv in file_server::environments(context, Some(backend)).await? {
                environments.entry(saltenv).or_default().push(backend.clone());
            }
        }
        Ok(Environments { backends, environments })
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(Environments { backends, environments }: &Environments) -> Document {
        let row = |(saltenv, backends): (&String, &Vec<String>)| {
            Node::plain(format!("{saltenv}  ({})", backends.join(", "))).linked(Link::to(Environment(saltenv.clone())))
        };
        let none = "None. Look at fileserver_backend and file_roots in the master's config.";
        let nodes = vec![Node::section("Environments", Ok(environments.iter().map(row).collect()), none), update()];
        Document::new("File server", format!("Backends, in order: {}", backends.join(", ")), nodes)
    }
}

fn update() -> Node {
    let question =
        "Update every file server backend now? The fleet's next state runs use what that fetches.".to_owned();
    Node::offers("Update the file server", Change::Runner { call: Call::new("fileserver.update"), question })
}

/// The files of one environment.
#[derive(Debug, Clone)]
struct Environment(String);

impl Question for Environment {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let Self(saltenv) = self;
        let backends = file_server::backends(context).await?;
        let mut first_backends = BTreeMap::new();
        for backend in &backends {
            for path in file_server::list(context, &saltenv, Some(backend)).await? {
                first_backends.entry(path).or_insert(backend);
            }
        }
        let mut files = Vec::new();
        for (path, backend) in &first_backends {
            let name = path.splitn(DEEPEST_FOLDER + 1, '/').last().unwrap_or(path);
            let text = if backends.len() > 1 { format!("{name}  ({backend})") } else { name.to_owned() };
            files.push((path.as_str(), Node::opens(text, File::at(path, &saltenv))));
        }
        let mut nodes = in_folders(files, DEEPEST_FOLDER);
        if nodes.is_empty() {
            nodes = vec![Node::muted("No files. Check the environment's name, or fetch it:"), update()];
        }
        let summary = format!("{} from {}", counted(first_backends.len(), "file"), backends.join(", "));
        Ok(Document::new(format!("Files in {saltenv}"), summary, nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

fn in_folders(files: Vec<(&str, Node)>, depth: usize) -> Vec<Node> {
    let mut inside: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    let mut here = Vec::new();
    for (path, node) in files {
        match path.split_once('/') {
            Some((folder, rest)) if depth > 0 => inside.entry(folder).or_default().push((rest, node)),
            _ => here.push(node),
        }
    }
    let folder = |(name, files)| Node::heading(format!("{name}/")).folded(in_folders(files, depth - 1));
    inside.into_iter().map(folder).chain(here).collect()
}

#[derive(Debug, Clone)]
pub struct File {
    path: String,
    saltenv: String,
}

impl File {
    pub fn at(path: &str, saltenv: &str) -> Self {
        Self { path: path.to_owned(), saltenv: saltenv.to_owned() }
    }
}

impl Question for File {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let (path, text) = file_server::source(context, &[self.path], &self.saltenv).await?;
        let mut nodes = Vec::new();
        if let Some(name) = sls_name(&path) {
            nodes.push(renderers(context, &name, &self.saltenv).await?);
        }
        let lines = Listing::of_file(TreeKind::States, &path, &text).nodes(context.masker());
        nodes.push(Node::section("Source", Ok(lines), "The file is empty."));
        let summary = format!("{} in {}", counted(text.lines().count(), "line"), self.saltenv);
        Ok(Document::new(format!("salt://{path}"), summary, nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

/// Looks for a `salt://` file in its own environment, in the others, and under similar names.
#[derive(Debug, Clone)]
pub struct MissingSource {
    pub url: String,
    pub saltenv: String,
}

impl Question for MissingSource {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let (path, saltenv) = salt_url(&self.url, &self.saltenv).ok_or(Gap::NotAServedPath(vec![self.url.clone()]))?;
        let (here, mut others) =
            tokio::try_join!(file_server::list(context, saltenv, None), file_server::environments(context, None))?;
        others.retain(|other| other != saltenv);
        let unsearched = others.split_off(others.len().min(MOST_ENVIRONMENTS_SEARCHED));
        let elsewhere = environments_with(context, path, &others).await?;
        let similar = near_names(path, &here);

        let folder = format!("{}/", path.trim_end_matches('/'));
        let (summary, next_step) = if here.contains(path) || here.iter().any(|other| other.starts_with(&folder)) {
            (format!("It exists in {saltenv} now"), "Retry. If nobody added it, read the errors in :reactors.")
        } else if !elsewhere.is_empty() {
            (format!("It is not in {saltenv}, but another environment has it"), "Merge it, or run with that saltenv.")
        } else if !similar.is_empty() {
            (format!("It is not in {saltenv}, which has similar names"), "Mend the name, or add the file.")
        } else {
            let next_step = "Add the file. If it was just pushed, update the file server.";
            (format!("It is not in {saltenv}, nor anything like it"), next_step)
        };

        let mut nodes = vec![Node::new(next_step, Role::Changed)];
        if here.contains(path) {
            nodes.push(Node::opens("Show it", File::at(path, saltenv)));
        }
        let mut found: Vec<Node> =
            elsewhere.iter().map(|other| Node::opens(format!("{other} has it"), File::at(path, other))).collect();
        if !unsearched.is_empty() {
            found.push(Node::muted(format!("Not searched: {}", unsearched.join(", "))));
        }
        nodes.push(Node::section("Other environments", Ok(found), "None has it."));
        let similar = similar.into_iter().map(|name| Node::opens(name, File::at(name, saltenv)));
        nodes.extend([Node::section("Similar names", Ok(similar.collect()), "None."), update()]);
        Ok(Document::new(format!("salt://{path}"), summary, nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

async fn environments_with(context: &Context, path: &str, environments: &[String]) -> Gathered<Vec<String>> {
    let mut found = Vec::new();
    for group in environments.chunks(RUNNERS_AT_ONCE) {
        let listings: Vec<_> = group.iter().map(|saltenv| file_server::list(context, saltenv, None)).collect();
        for (saltenv, listed) in group.iter().zip(join_all(listings).await) {
            if listed?.contains(path) {
                found.push(saltenv.clone());
            }
        }
    }
    Ok(found)
}

/// Finds slips of case or spelling, and the same file in another folder. The nearest comes first.
fn near_names<'a>(path: &str, paths: &'a BTreeSet<String>) -> Vec<&'a str> {
    let wanted = path.to_lowercase();
    let mut near = Vec::new();
    for other in paths.iter().filter(|other| *other != path) {
        let lower = other.to_lowercase();
        let is_comparable = lower.len().abs_diff(wanted.len()) * 4 <= lower.len().max(wanted.len());
        let likeness = if is_comparable { strsim::normalized_damerau_levenshtein(&wanted, &lower) } else { 0.0 };
        let has_same_name = lower.rsplit('/').next() == wanted.rsplit('/').next() && !wanted.ends_with("/init.sls");
        if has_same_name || likeness >= NEAR_ENOUGH {
            near.push((likeness.max(NEAR_ENOUGH), other.as_str()));
        }
    }
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(NEAR_NAMES_SHOWN).map(|(_, name)| name).collect()
}
