//! The reactor map, and the errors in the master's log.

use jiff::tz::TimeZone;

use super::node::{Page, PageLink, PageNode};
use super::parts::{failure_text, section};
use crate::engine::checks::{Gathered, LoggedError, Reactor, ReactorFile, ReactorFileStatus, ReactorWatch, salt_url};
use crate::export::words::counted;
use crate::session::PageRequest;
use crate::tui::theme::Role;

const ERRORS_SHOWN: usize = 40;

pub fn page(reactors: &[Reactor], errors: &Gathered<Vec<LoggedError>>) -> Page {
    let missing =
        reactors.iter().flat_map(|it| &it.files).filter(|file| file.status == ReactorFileStatus::Missing).count();
    let map =
        reactors.iter().map(|reactor| PageNode::plain(&reactor.tag).unfolded(reactor.files.iter().map(file_node)));
    let error_node = |LoggedError { time, message }: &LoggedError| {
        let time = time.map(|time| TimeZone::system().to_datetime(time).strftime("%b %d %H:%M:%S  ").to_string());
        PageNode::new(format!("{}{message}", time.unwrap_or_default()), Role::Failed)
    };
    let errors = errors.as_ref().map(|errors| errors.iter().rev().take(ERRORS_SHOWN).map(error_node).collect());
    let nodes = vec![
        section("Events and their files", Ok(map.collect()), "None. `reactor` in the master's config sets them up."),
        section("Reactor and file server errors, newest first", errors, "None in the end of the master's log."),
    ];
    let summary = format!("{}; {missing} missing", counted(reactors.len(), "reactor"));
    Page { title: "Reactors".to_owned(), summary, nodes }
}

fn file_node(ReactorFile { name, status }: &ReactorFile) -> PageNode {
    let (text, role) = match status {
        ReactorFileStatus::Found => (format!("found    {name}"), Role::Good),
        ReactorFileStatus::Missing => (format!("missing  {name}"), Role::Failed),
        ReactorFileStatus::Unknown(why) => (format!("unknown  {name}: {}", failure_text(why)), Role::Warning),
    };
    let request = salt_url(name, "base").map(|(path, saltenv)| match status {
        ReactorFileStatus::Missing => PageRequest::MissingSource { url: name.clone(), saltenv: saltenv.to_owned() },
        _ => PageRequest::File { path: path.to_owned(), saltenv: saltenv.to_owned() },
    });
    PageNode { link: request.map(PageLink::Page), ..PageNode::new(text, role) }
}

/// The names of the reactor files that an event with this tag would run, marked where they are missing.
pub fn reactor_files(watch: &ReactorWatch, tag: &str) -> Vec<String> {
    let marked = |file: &ReactorFile| match file.status {
        ReactorFileStatus::Missing => format!("{} (missing)", file.name),
        _ => file.name.clone(),
    };
    watch.matching(tag).into_iter().map(marked).collect()
}
