//! The file server's environments and files, and the search for a missing source.

use std::collections::BTreeMap;

use super::node::{Page, PageAction, PageLink, PageNode};
use super::parts::{heading, muted, numbered, opens, section};
use super::states::render_links;
use crate::export::words::counted;
use crate::salt::Call;
use crate::session::PageRequest;
use crate::session::page_content::{EnvironmentFiles, FileServerOverview, ServedFile, SourceSearch, SourceVerdict};
use crate::tui::theme::Role;

const DEEPEST_FOLDER: usize = 32;

fn update() -> PageNode {
    let question = "Update every file server backend now? The fleet's next state runs use what that fetches.";
    let change = PageAction::Runner { call: Call::new("fileserver.update"), question: question.to_owned() };
    PageNode::new("Update the file server", Role::Changed).linked(PageLink::Action(change))
}

fn opens_file(text: impl Into<String>, path: &str, saltenv: &str) -> PageNode {
    opens(text, PageRequest::File { path: path.to_owned(), saltenv: saltenv.to_owned() })
}

pub fn overview(FileServerOverview { backends, environments }: &FileServerOverview) -> Page {
    let row = |(saltenv, backends): (&String, &Vec<String>)| {
        opens(format!("{saltenv}  ({})", backends.join(", ")), PageRequest::Environment(saltenv.clone()))
    };
    let none = "None. Look at fileserver_backend and file_roots in the master's config.";
    let nodes = vec![section("Environments", Ok(environments.iter().map(row).collect()), none), update()];
    Page { title: "File server".to_owned(), summary: format!("Backends, in order: {}", backends.join(", ")), nodes }
}

pub fn environment(EnvironmentFiles { saltenv, backends, files }: &EnvironmentFiles) -> Page {
    let file = |(path, backend): (&String, &String)| {
        let name = path.splitn(DEEPEST_FOLDER + 1, '/').last().unwrap_or(path);
        let text = if backends.len() > 1 { format!("{name}  ({backend})") } else { name.to_owned() };
        opens_file(text, path, saltenv)
    };
    let mut nodes = folders(files.iter().map(|entry| (entry.0.as_str(), file(entry))).collect(), DEEPEST_FOLDER);
    if nodes.is_empty() {
        nodes = vec![muted("No files. Check the environment's name, or fetch it:"), update()];
    }
    let summary = format!("{} from {}", counted(files.len(), "file"), backends.join(", "));
    Page { title: format!("Files in {saltenv}"), summary, nodes }
}

fn folders(files: Vec<(&str, PageNode)>, depth: usize) -> Vec<PageNode> {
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

pub fn file(ServedFile { path, saltenv, text, sls, renderers }: &ServedFile) -> Page {
    let mut nodes = Vec::from_iter(sls.iter().map(|name| render_links(renderers, name, saltenv)));
    nodes.push(section("Source", Ok(numbered(text)), "The file is empty."));
    let summary = format!("{} in {saltenv}", counted(text.lines().count(), "line"));
    Page { title: format!("salt://{path}"), summary, nodes }
}

pub fn missing(SourceSearch { path, saltenv, verdict, elsewhere, unsearched, similar }: &SourceSearch) -> Page {
    let (summary, next) = match verdict {
        SourceVerdict::FileExists | SourceVerdict::FolderExists => {
            (format!("It exists in {saltenv} now"), "Retry. If nobody added it, read the errors in :reactors.")
        }
        SourceVerdict::InAnotherEnvironment => {
            (format!("It is not in {saltenv}, but another environment has it"), "Merge it, or run with that saltenv.")
        }
        SourceVerdict::SimilarNames => {
            (format!("It is not in {saltenv}, which has similar names"), "Mend the name, or add the file.")
        }
        SourceVerdict::Nowhere => (
            format!("It is not in {saltenv}, nor anything like it"),
            "Add the file. If it was just pushed, update the file server.",
        ),
    };
    let mut others: Vec<PageNode> =
        elsewhere.iter().map(|other| opens_file(format!("{other} has it"), path, other)).collect();
    if !unsearched.is_empty() {
        others.push(muted(format!("Not searched: {}", unsearched.join(", "))));
    }
    let similar = similar.iter().map(|name| opens_file(name, name, saltenv));
    let mut nodes = vec![PageNode::new(next, Role::Changed)];
    nodes.extend((*verdict == SourceVerdict::FileExists).then(|| opens_file("Show it", path, saltenv)));
    nodes.push(section("Other environments", Ok(others), "None has it."));
    nodes.extend([section("Similar names", Ok(similar.collect()), "None."), update()]);
    Page { title: format!("salt://{path}"), summary, nodes }
}
