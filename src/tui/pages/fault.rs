//! The file and the line that a failure comes from.

use super::node::{Page, PageNode};
use super::parts::{heading, muted, opens};
use super::why::link_to;
use crate::export::why::{logged_lines, quoted_lines};
use crate::salt::secrets::Masker;
use crate::session::PageRequest;
use crate::session::why::{FaultQuestion, TracedFault};
use crate::tree::{FaultTrace, QuotedLines, TreeKind, TreePlace, shown_lines};
use crate::tui::theme::Role;

/// How many lines of the file are shown on each side of the faulty one.
const AROUND: usize = 4;

pub fn page(TracedFault { question, trace, log_gap }: &TracedFault, masker: &Masker) -> Page {
    let FaultQuestion { minion, account, .. } = question;
    let mut nodes = Vec::from_iter(trace.place.iter().map(edit));
    let message =
        account.error.split("\n---\n").next().unwrap_or_default().split("\nTraceback").next().unwrap_or_default();
    nodes
        .push(PageNode::new(masker.text(&message.trim().lines().take(4).collect::<Vec<_>>().join("\n")), Role::Failed));
    if account.withheld_sls().is_some() {
        let lines = logged_lines(trace, log_gap.as_deref());
        nodes.extend(lines.iter().map(|line| PageNode::new(masker.text(line), Role::Warning)));
    }
    match (&trace.place, &trace.gap) {
        (Some(_), _) if !trace.is_exact => {
            nodes.push(PageNode::new(
                "The line is a guess: the file has changed, or only Salt can render it.",
                Role::Warning,
            ));
        }
        (Some(_), _) => {}
        (None, Some(gap)) => nodes.push(muted(format!("The file is unknown: {gap}."))),
        (None, None) => nodes.push(muted("Nothing in the tree fits this failure.")),
    }
    let source = trace.place.as_ref().map(|place| (place, source_lines(trace, place, masker)));
    nodes.extend(source.iter().map(|(place, lines)| {
        let near = lines.iter().take(place.line + AROUND).skip(place.line.saturating_sub(AROUND + 1));
        heading(format!("{} in {}", place.file(), place.environment)).unfolded(near.cloned())
    }));
    nodes.extend(quoted(trace, masker));
    nodes.extend(source.map(|(_, lines)| heading("The whole file").folded(lines)));
    nodes.extend(trace.rendered.iter().map(|text| {
        let tree = if trace.is_of_pillar { TreeKind::Pillar } else { TreeKind::States };
        heading("The whole file, rendered here").folded(numbered(tree, "", text, 0, masker))
    }));
    nodes
        .extend(PageRequest::sls_of(question).map(|request| opens(format!("The SLS as {minion} renders it"), request)));
    let title = trace.place.as_ref().map_or("Fault".to_owned(), |place| format!("{}:{}", place.path, place.line));
    Page { title, summary: format!("Where it failed on {minion}"), nodes }
}

fn edit(place: &TreePlace) -> PageNode {
    let text = match &place.on_disk {
        Some(path) => format!("Edit {} at line {}, then preview", path.display(), place.line),
        None => "The file comes from a git remote: change it there, then update the file server".to_owned(),
    };
    PageNode { link: link_to(place), ..PageNode::new(text, Role::Changed) }
}

fn masked(shown: &str, whole: String, is_marked: bool, masker: &Masker) -> PageNode {
    let node = PageNode::new(masker.text(shown), if is_marked { Role::Failed } else { Role::Text });
    PageNode { revealed: Some(whole).filter(|whole| *whole != node.text), ..node }
}

fn numbered(tree: TreeKind, path: &str, text: &str, marked: usize, masker: &Masker) -> Vec<PageNode> {
    let line = |(number, (shown, whole)): (usize, (String, &str))| {
        let margin = format!("{}{number:>4}  ", if number == marked { '>' } else { ' ' });
        masked(&format!("{margin}{shown}"), format!("{margin}{whole}"), number == marked, masker)
    };
    (1..).zip(shown_lines(tree, path, text).into_iter().zip(text.lines())).map(line).collect()
}

fn source_lines(trace: &FaultTrace, place: &TreePlace, masker: &Masker) -> Vec<PageNode> {
    numbered(place.tree, &place.path, &trace.source, place.line, masker)
}

/// Salt's own excerpt, where it says more than the file does.
fn quoted(trace: &FaultTrace, masker: &Masker) -> Option<PageNode> {
    let QuotedLines { is_rendered, is_ours, .. } = *trace.quoted.as_ref()?;
    let title = match (is_rendered, is_ours) {
        (true, true) => "The text that YAML read, rendered here from the master's cache",
        (true, false) => "The rendered text, which YAML's line number counts",
        (false, _) => "As it was when it failed",
    };
    let lines = quoted_lines(trace, false).into_iter().zip(quoted_lines(trace, true));
    let lines = lines.map(|(shown, whole)| masked(&shown, whole, shown.starts_with('>'), masker));
    (is_rendered || trace.place.is_none() || !trace.is_exact).then(|| heading(title).unfolded(lines))
}
