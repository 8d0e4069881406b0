//! The impact of a branch, or how a saved plan is stale.

use crate::document::words::{counted, folded};
use crate::document::{Document, Node};
use crate::engine::Run;
use crate::engine::review::Review;
use crate::export::notes;
use crate::export::review::{self, ReviewEntry, ReviewSection};
use crate::salt::secrets::Masker;
use crate::tui::theme::Role;

const IDS_WIDTH: usize = 60;
const MOST_SECTIONS: usize = 200;
const MOST_LINES: usize = 500;
/// Up to this many sections start out open.
const FEW_SECTIONS: usize = 3;

pub fn page(run: &Run, found: &Review, masker: &Masker) -> Document {
    let of_run = run.masker(masker);
    let line = |text: &str, role| Node::new(of_run.text(text), role);
    let mut nodes: Vec<Node> = notes::of_run(run).iter().map(|note| line(note, Role::Warning)).collect();
    if let Review::Branch(compared) = found {
        let is_about_rendering = |minion| compared.impact.broken.binary_search(minion).is_ok();
        for cause in run.results.causes().into_iter().filter(|cause| cause.minions.iter().any(is_about_rendering)) {
            let title = format!("Does not render on {}: {}", counted(cause.minions.len(), "minion"), cause.summary);
            let detail = cause.detail.iter().map(|text| line(text, Role::Text));
            nodes.push(line(&title, Role::Failed).about(cause.minions.iter().cloned().collect()).unfolded(detail));
        }
    }
    let report = review::report(found, &of_run);
    for (sections, is_own) in [(&report.sections, true), (&report.apart, false)] {
        nodes.extend(sections.iter().take(MOST_SECTIONS).enumerate().map(|(index, found)| Node {
            open: is_own && (index == 0 || sections.len() <= FEW_SECTIONS),
            ..section(found, if is_own { Role::Heading } else { Role::Muted })
        }));
        let untold = sections.len().checked_sub(MOST_SECTIONS).filter(|more| *more > 0);
        nodes.extend(
            untold.map(|more| Node::muted(format!("{}; a saved JSON report has all", counted(more, "more group")))),
        );
    }
    if nodes.is_empty() {
        nodes.push(Node::muted("No state differs."));
    }
    let title = if matches!(found, Review::Plan(_)) { "Saved plan" } else { "Impact" };
    Document::new(title.to_owned(), review::verdict(found), nodes)
}

fn section(ReviewSection { heading, minions, entries }: &ReviewSection, role: Role) -> Node {
    let title = format!("{heading}: {}", folded(minions, IDS_WIDTH));
    Node::new(title, role).about(minions.clone()).folded(entries.iter().map(entry))
}

fn entry(ReviewEntry { lead, is_failure, words, lines }: &ReviewEntry) -> Node {
    let mut body =
        Vec::from_iter(lines.chunks(MOST_LINES).next().map(|first| Node::verbatim(first.join("\n"), Role::Text)));
    if lines.len() > MOST_LINES {
        body.push(Node::muted(counted(lines.len() - MOST_LINES, "more line")));
    }
    Node::new(format!("{lead}: {}", words.join("  ")), if *is_failure { Role::Failed } else { Role::Changed })
        .unfolded(body)
}
