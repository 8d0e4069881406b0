//! The file and the line that a failure comes from.

use jiff::tz::TimeZone;

use super::question::Question;
use super::sls::Sls;
use super::why::link_to;
use crate::document::{Document, Node, Role};
use crate::engine::Run;
use crate::engine::results::Location;
use crate::salt::text::clean_line;
use crate::session::{Context, FaultQuestion, Gap, location};
use crate::tree::{FaultTrace, QuotedLines, TreeKind, TreePlace, logged_pillar_error, shown_lines};

/// How many lines of the file are shown on each side of the faulty one.
const AROUND: usize = 4;

/// Each failed render logs a traceback of some kilobytes, so this reaches back about a thousand of them.
const LOG_BYTES: u64 = 8 << 20;
/// A run with more causes than this is read for its first ones.
const MOST_TRACED: usize = 200;

impl Question for FaultQuestion {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        // Away from the master, the SLS that a minion can fetch says more than an unknown place.
        if let Some(sls) = sls_of(&self)
            && !context.is_on_master()
        {
            return sls.ask(context).await;
        }
        let (trace, log_gap) = trace(context, &self).await;
        Ok(page(&self, &trace, &log_gap))
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

pub fn sls_of(FaultQuestion { minion, account, .. }: &FaultQuestion) -> Option<Sls> {
    let (saltenv, name) = match &account.sls {
        Some(name) => (account.saltenv.as_deref().unwrap_or("base"), name.as_str()),
        None => account.error.split_once("SLS '")?.1.split_once('\'')?.0.split_once(':')?,
    };
    Some(Sls::of(name, saltenv, minion))
}

async fn trace(context: &Context, question: &FaultQuestion) -> (FaultTrace, Option<String>) {
    let (mut logged, mut log_gap) = (None, None);
    if let Some(sls) = question.account.withheld_sls() {
        match context.gate.log_tail(LOG_BYTES).await {
            Ok(log) => logged = logged_pillar_error(&log, sls, question.until, &TimeZone::system()),
            Err(error) => log_gap = Some(error.to_string()),
        }
    }
    let (facts, account) = (context.facts(&question.minion).await, question.account.clone());
    (context.with_trees(move |trees| trees.trace(&facts, &account, logged)).await, log_gap)
}

/// What the trees and the master's log add to each cause of a finished run, by its key.
pub async fn locate_causes(context: &Context, run: &Run) -> Vec<(u64, Option<Location>, Vec<String>)> {
    let mut located = Vec::new();
    for cause in run.results.causes().into_iter().take(MOST_TRACED) {
        let Some(question) = FaultQuestion::of_cause(run, cause) else { continue };
        let is_withheld = question.account.withheld_sls().is_some();
        if context.is_on_master() || is_withheld {
            let (trace, log_gap) = trace(context, &question).await;
            let mut detail = Vec::new();
            if is_withheld {
                detail = [logged_lines(&trace, log_gap.as_deref()), quoted_lines(&trace, false)].concat();
            }
            located.push((cause.key, location(cause, &trace), detail));
        }
    }
    located
}

fn page(question: &FaultQuestion, trace: &FaultTrace, log_gap: &Option<String>) -> Document {
    let FaultQuestion { minion, account, .. } = question;
    let mut nodes = Vec::from_iter(trace.place.iter().map(edit));
    let message =
        account.error.split("\n---\n").next().unwrap_or_default().split("\nTraceback").next().unwrap_or_default();
    nodes.push(Node::new(message.trim().lines().take(4).collect::<Vec<_>>().join("\n"), Role::Failed));
    if account.withheld_sls().is_some() {
        let lines = logged_lines(trace, log_gap.as_deref());
        nodes.extend(lines.iter().map(|line| Node::new(line, Role::Warning)));
    }
    match (&trace.place, &trace.gap) {
        (Some(_), _) if !trace.is_exact => {
            nodes.push(Node::new(
                "The line is a guess: the file has changed, or only Salt can render it.",
                Role::Warning,
            ));
        }
        (Some(_), _) => {}
        (None, Some(gap)) => nodes.push(Node::muted(format!("The file is unknown: {gap}."))),
        (None, None) => nodes.push(Node::muted("Nothing in the tree fits this failure.")),
    }
    let source = trace.place.as_ref().map(|place| (place, source_lines(trace, place)));
    nodes.extend(source.iter().map(|(place, lines)| {
        let near = lines.iter().take(place.line + AROUND).skip(place.line.saturating_sub(AROUND + 1));
        Node::heading(format!("{} in {}", place.file(), place.environment)).unfolded(near.cloned())
    }));
    nodes.extend(quoted(trace));
    nodes.extend(source.map(|(_, lines)| Node::heading("The whole file").folded(lines)));
    nodes.extend(trace.rendered.iter().map(|text| {
        let tree = if trace.is_of_pillar { TreeKind::Pillar } else { TreeKind::States };
        Node::heading("The whole file, rendered here").folded(numbered(tree, "", text, 0))
    }));
    nodes.extend(sls_of(question).map(|request| Node::opens(format!("The SLS as {minion} renders it"), request)));
    let title = trace.place.as_ref().map_or("Fault".to_owned(), |place| format!("{}:{}", place.path, place.line));
    Document::new(title, format!("Where it failed on {minion}"), nodes)
}

fn edit(place: &TreePlace) -> Node {
    let text = match &place.on_disk {
        Some(path) => format!("Edit {} at line {}, then preview", path.display(), place.line),
        None => "The file comes from a git remote: change it there, then update the file server".to_owned(),
    };
    Node { link: link_to(place), ..Node::new(text, Role::Changed) }
}

fn masked(shown: &str, whole: String, is_marked: bool) -> Node {
    let node = Node::new(shown, if is_marked { Role::Failed } else { Role::Text });
    Node { revealed: Some(whole).filter(|whole| *whole != node.text), ..node }
}

fn numbered(tree: TreeKind, path: &str, text: &str, marked: usize) -> Vec<Node> {
    let line = |(number, (shown, whole)): (usize, (String, &str))| {
        let margin = format!("{}{number:>4}  ", if number == marked { '>' } else { ' ' });
        masked(&format!("{margin}{shown}"), format!("{margin}{whole}"), number == marked)
    };
    (1..).zip(shown_lines(tree, path, text).into_iter().zip(text.lines())).map(line).collect()
}

fn source_lines(trace: &FaultTrace, place: &TreePlace) -> Vec<Node> {
    numbered(place.tree, &place.path, &trace.source, place.line)
}

/// Salt's own excerpt, where it says more than the file does.
fn quoted(trace: &FaultTrace) -> Option<Node> {
    let QuotedLines { is_rendered, is_ours, .. } = *trace.quoted.as_ref()?;
    let title = match (is_rendered, is_ours) {
        (true, true) => "The text that YAML read, rendered here from the master's cache",
        (true, false) => "The rendered text, which YAML's line number counts",
        (false, _) => "As it was when it failed",
    };
    let lines = quoted_lines(trace, false).into_iter().zip(quoted_lines(trace, true));
    let lines = lines.map(|(shown, whole)| masked(&shown, whole, shown.starts_with('>')));
    (is_rendered || trace.place.is_none() || !trace.is_exact).then(|| Node::heading(title).unfolded(lines))
}

/// The lines that Salt quoted, numbered and with a mark on the faulty one. Those of a pillar file are masked.
fn quoted_lines(trace: &FaultTrace, reveals: bool) -> Vec<String> {
    let Some(quoted) = &trace.quoted else { return Vec::new() };
    let tree = if trace.is_of_pillar && !reveals { TreeKind::Pillar } else { TreeKind::States };
    let first = trace.line.unwrap_or(0).saturating_sub(quoted.marked).max(1);
    let line = |(at, text): (usize, String)| {
        format!("{}{:>4}  {}", if at == quoted.marked { '>' } else { ' ' }, first + at, clean_line(&text))
    };
    shown_lines(tree, "", &quoted.lines.join("\n")).into_iter().enumerate().map(line).collect()
}

/// The real error behind "Please see master log for details". `log_gap` is why the log could not be read.
fn logged_lines(trace: &FaultTrace, log_gap: Option<&str>) -> Vec<String> {
    let lines = match (&trace.logged, log_gap) {
        (Some(logged), _) => {
            let when = logged.time.map(|time| format!(" at {time}")).unwrap_or_default();
            vec![format!("The master logged{when}, without naming the minion:"), logged.message.clone()]
        }
        (None, Some(why)) => vec![format!("The real error is in the master's log, which is out of reach: {why}")],
        (None, None) => vec!["The end of the master's log has no entry for that SLS; it may have been rotated.".into()],
    };
    lines.iter().map(|line| clean_line(line).into_owned()).collect()
}
