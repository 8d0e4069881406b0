//! The one layout of a cause, for a run's report, for the fleet's status and for the console's details.

use jiff::Timestamp;

use super::onsets;
use crate::document::words::{counted, folded_with};
use crate::document::{Node, Role};
use crate::engine::results::{Cause, CountedSet, Location};
use crate::engine::triage::Clues;
use crate::history::{HEALTH_CHECK, Onset, WHOLE_RUN};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

const MOST_NAMES: usize = 12;
const SHORT_DETAIL: usize = 12;
const ID_COLUMNS: usize = 160;

/// A cause, with what else is known of it.
pub struct CauseLayout<'a> {
    pub cause: &'a Cause,
    /// Only a run has these, as they compare its failing minions with the others.
    pub clues: Option<&'a Clues>,
    /// Since when it fails, with the time that this is told at.
    pub onset: Option<(&'a Onset, Timestamp)>,
    /// For a run, that run's own.
    pub masker: &'a Masker,
}

impl CauseLayout<'_> {
    /// `Cause 2: …`, with all that is known under it.
    pub fn section(&self, number: usize) -> Node {
        let minions = &self.cause.minions;
        let who = format!("{}: {}", counted(minions.len(), "minion"), folded_with(", ", minions, ID_COLUMNS));
        let lines = self.evidence().into_iter().chain([Node::plain(who)]).chain(self.facts()).chain(self.detail());
        let heading = Node::heading(format!("Cause {number}: ")).quoting(&self.masker.text(&self.cause.summary));
        heading.about(minions.iter().cloned().collect()).unfolded(lines)
    }

    /// Which states fail, where, what they block, what the minions have in common, and since when.
    pub fn facts(&self) -> Vec<Node> {
        self.facts_at(self.cause.location.as_ref(), MOST_NAMES)
    }

    /// As [`CauseLayout::facts`], with the place that was found for it, and no more than `most` states in a list.
    pub fn facts_at(&self, place: Option<&Location>, most: usize) -> Vec<Node> {
        let cause = self.cause;
        let mut facts = Vec::new();
        if let Some(mut failed) = self.states(Node::plain("Failed: "), &cause.states, most) {
            if cause.repeats > cause.minions.len() {
                failed = failed.then(&format!(" ({} failures)", cause.repeats));
            }
            facts.push(failed);
        }
        if cause.affected.len() > 1 {
            facts.push(self.verbatim(&cause.affected_lines(most)));
        }
        // A line of the rendered text is not a line of the file.
        if let Some(place) = place.filter(|place| !place.is_rendered) {
            let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
            facts.push(self.line(&format!("Where: {}{line}", place.file), Role::Text));
        }
        let blocks = Node::new(format!("Blocks {}: ", counted(cause.blocked_count, "state")), Role::Warning);
        facts.extend(self.states(blocks, &cause.blocked, most));
        if let Some(clues) = self.clues {
            for shared in clues.in_common.iter().filter(|shared| !self.masker.looks_secret(&shared.grain)) {
                facts.push(self.line(&format!("In common: {shared}"), Role::Running));
            }
            facts.extend(clues.suspect.iter().map(|suspect| self.line(&suspect.to_string(), Role::Running)));
        }
        for other in &cause.related {
            facts.push(
                Node::new("May have the same fix as: ", Role::Running).quoting(&self.masker.text(&other.summary)),
            );
        }
        if let Some((onset, now)) = self.onset {
            facts.extend(onsets::sentences(onset, now).iter().map(|sentence| self.line(sentence, Role::Running)));
        }
        facts
    }

    /// The lines that bear out the summary, unless they are all in a detail that is read at a glance.
    pub fn evidence(&self) -> Option<Node> {
        let Cause { evidence, detail, .. } = self.cause;
        let is_in_detail = |line: &String| {
            let said = line.trim_start_matches("> ");
            detail.len() <= SHORT_DETAIL && self.detail().is_some() && detail.iter().any(|told| told.contains(said))
        };
        (!evidence.iter().all(is_in_detail)).then(|| self.verbatim(evidence))
    }

    /// What Salt said on one minion, where that is more than the summary.
    pub fn detail(&self) -> Option<Node> {
        let says_more = self.cause.detail.len() > 1 || self.cause.is_health_check && !self.cause.detail.is_empty();
        says_more.then(|| self.verbatim(&self.cause.detail))
    }

    /// `lead`, and then the ids of the states. None if there are none.
    fn states(&self, mut lead: Node, ids: &CountedSet, most: usize) -> Option<Node> {
        let ids: Vec<&str> = ids.iter().filter(|id| ![WHOLE_RUN, HEALTH_CHECK].contains(id)).collect();
        if ids.is_empty() {
            return None;
        }
        for (index, id) in ids.iter().take(most).enumerate() {
            lead = lead.then(if index > 0 { ", " } else { "" }).quoting(&first_line(&self.masker.text(id)));
        }
        if ids.len() > most {
            lead = lead.then(&format!(" and {} more", ids.len() - most));
        }
        Some(lead)
    }

    fn line(&self, text: &str, role: Role) -> Node {
        Node::new(clean_line(&self.masker.text(text)), role)
    }

    fn verbatim(&self, lines: &[String]) -> Node {
        Node::verbatim(self.masker.text(&lines.join("\n")), Role::Text)
    }
}

/// A script stands for itself by its first line, where there is room for only one.
pub(super) fn first_line(text: &str) -> String {
    let mut lines = text.trim().lines();
    format!("{}{}", lines.next().unwrap_or_default(), if lines.next().is_some() { " ..." } else { "" })
}
