//! The impact of a branch, or how a saved plan is stale.

use super::node::{Page, PageNode};
use super::parts::muted;
use crate::engine::Run;
use crate::engine::review::Review;
use crate::export::notes;
use crate::export::review::{self, ReviewEntry, ReviewSection};
use crate::export::words::{counted, folded};
use crate::salt::secrets::Masker;
use crate::tui::theme::Role;

const IDS_WIDTH: usize = 60;
const MOST_SECTIONS: usize = 200;
const MOST_LINES: usize = 500;
/// Up to this many sections start out open.
const FEW_SECTIONS: usize = 3;

pub fn page(run: &Run, found: &Review, masker: &Masker) -> Page {
    let of_run = run.masker(masker);
    let line = |text: &str, role| PageNode::new(of_run.text(text), role);
    let mut nodes: Vec<PageNode> = notes::of_run(run, masker).iter().map(|note| line(note, Role::Warning)).collect();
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
        nodes.extend(sections.iter().take(MOST_SECTIONS).enumerate().map(|(index, found)| PageNode {
            open: is_own && (index == 0 || sections.len() <= FEW_SECTIONS),
            ..section(found, if is_own { Role::Heading } else { Role::Muted })
        }));
        let untold = sections.len().checked_sub(MOST_SECTIONS).filter(|more| *more > 0);
        nodes.extend(untold.map(|more| muted(format!("{}; a saved JSON report has all", counted(more, "more group")))));
    }
    if nodes.is_empty() {
        nodes.push(muted("No state differs."));
    }
    let title = if matches!(found, Review::Plan(_)) { "Saved plan" } else { "Impact" };
    Page { title: title.to_owned(), summary: review::verdict(found), nodes }
}

fn section(ReviewSection { heading, minions, entries }: &ReviewSection, role: Role) -> PageNode {
    let title = format!("{heading}: {}", folded(minions, IDS_WIDTH));
    PageNode::new(title, role).about(minions.clone()).folded(entries.iter().map(entry))
}

fn entry(ReviewEntry { lead, is_failure, words, lines }: &ReviewEntry) -> PageNode {
    let line = |text: &String| match text.trim_start().as_bytes() {
        b"---" | b"--- " | b"+++" | b"+++ " => None,
        [b'@', b'@', ..] | [b'(', ..] => Some(muted(text)),
        [b'+', ..] => Some(PageNode::new(text, Role::Added)),
        [b'-', ..] => Some(PageNode::new(text, Role::Removed)),
        _ => Some(PageNode::plain(text)),
    };
    let more =
        lines.len().checked_sub(MOST_LINES).filter(|more| *more > 0).map(|more| muted(counted(more, "more line")));
    PageNode::new(format!("{lead}: {}", words.join("  ")), if *is_failure { Role::Failed } else { Role::Changed })
        .unfolded(lines.iter().take(MOST_LINES).filter_map(line).chain(more))
}
