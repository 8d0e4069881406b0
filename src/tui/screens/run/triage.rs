//! Triage's own rows: the causes, what their minions have in common, and what is new.

use super::{Node, RunOutline};
use crate::engine::Phase;
use crate::engine::results::{Cause, CountedSet, Status};
use crate::engine::summaries::{FailureAge, StateTrend, Trend};
use crate::session::{counted, named};
use crate::tui::canvas::{Line, Para};
use crate::tui::theme::Role;
use crate::tui::words::PHASES;

const STATES_IN_HEADING: usize = 2;
const STATES_LISTED: usize = 200;
const STATES_NAMED: usize = 6;

impl RunOutline<'_> {
    fn in_common(&self, cause: &Cause) -> Vec<String> {
        let clues = self.clues(cause);
        let findings = clues.in_common.iter().filter(|finding| !self.view.masker().looks_secret(&finding.grain));
        findings.map(ToString::to_string).collect()
    }

    pub(super) fn by_cause(&self) -> Vec<Node> {
        let causes =
            self.run.results.causes().into_iter().filter(|cause| cause.minions.iter().any(|minion| self.shows(minion)));
        let mut rows: Vec<Node> = causes.map(|cause| Node::Cause(cause.key)).collect();
        let unexplained = PHASES.into_iter().filter(|phase| phase.is_bad() && *phase != Phase::Done(Status::Failed));
        rows.extend(unexplained.filter(|phase| self.run.tally().of(*phase) > 0).map(Node::Phase));
        rows.extend((!self.comparison().findings.is_empty()).then_some(Node::Since));
        rows
    }

    /// As few rows as say what broke and why here, so that three causes fit on 24 rows.
    pub(super) fn under_cause(&self, cause: &Cause) -> Vec<Node> {
        let clues = self.clues(cause);
        let mut paras = vec![(Role::Text, cause.summary.clone())];
        paras.extend(self.in_common(cause).into_iter().next().map(|finding| (Role::Running, finding)));
        paras.extend(
            clues
                .suspect
                .as_ref()
                .map(|_| (Role::Running, "Others got their file: suspect the master's file server.".to_owned())),
        );
        if cause.states.len() > STATES_IN_HEADING {
            paras
                .push((Role::Text, format!("in {}: {}", counted(cause.states.len(), "state"), some_of(&cause.states))));
        }
        paras.extend(blocks(cause));
        [self.text(paras), vec![Node::Sufferers(cause.key)]].concat()
    }

    pub(super) fn cause_row(&self, cause: &Cause) -> Line {
        let states = cause.states.iter().take(STATES_IN_HEADING).collect::<Vec<_>>().join(", ");
        let more = if cause.states.len() > STATES_IN_HEADING {
            format!(" +{}", cause.states.len() - STATES_IN_HEADING)
        } else {
            String::new()
        };
        let line = Line::of(Role::Failed, "x ")
            .then(self.mark(cause.minions.iter()))
            .add(Role::Failed, counted(cause.minions.len(), "minion") + "  ");
        let line = line.add(Role::Heading, if states.is_empty() { "no state ran".to_owned() } else { states + &more });
        // An open cause has its summary in full on the next row.
        let line = if self.run.results.cause_count() > super::branches::FEW_MINIONS {
            line.add(Role::Text, format!("  {}", cause.summary))
        } else {
            line
        };
        match self.comparison().age(cause) {
            Some(FailureAge::New) => line.right(Role::Warning, "NEW"),
            Some(FailureAge::FailingFor(runs)) => line.right(Role::Muted, counted(runs, "run")),
            None => line,
        }
    }

    pub(super) fn cause_detail(&self, cause: &Cause, most_names: usize) -> Vec<Para> {
        let clues = self.clues(cause);
        let mut paras = vec![(Role::Failed, cause.summary.clone())];
        paras.extend(
            cause
                .detail
                .iter()
                .filter(|line| **line != cause.summary)
                .map(|line| (if line.starts_with('>') { Role::Warning } else { Role::Text }, line.clone())),
        );
        paras.push((Role::Text, String::new()));
        paras.extend(self.in_common(cause).iter().map(|finding| (Role::Running, format!("In common: {finding}"))));
        paras.extend(clues.suspect.as_ref().map(|suspect| (Role::Running, suspect.to_string())));
        if cause.affected.len() > 1 {
            paras.push((Role::Text, format!("Failed {}:", counted(cause.repeats, "time"))));
            paras.extend(cause.affected_lines(STATES_LISTED).into_iter().map(|line| (Role::Text, format!("  {line}"))));
        } else if !cause.states.is_empty() {
            paras.push((
                Role::Text,
                format!(
                    "Failed {}: {}",
                    counted(cause.repeats, "time"),
                    cause.states.iter().collect::<Vec<_>>().join(", ")
                ),
            ));
        }
        paras.extend(blocks(cause));
        paras.push((Role::Muted, format!("\n{}", named(&cause.minions, most_names))));
        paras
    }

    pub(super) fn finding_row(&self, finding: &StateTrend) -> Line {
        let role = match finding.change {
            Trend::NewlyFailing => Role::Failed,
            Trend::Fixed => Role::Good,
            _ => Role::Warning,
        };
        Line::of(role, finding.to_string())
    }
}

fn some_of(states: &CountedSet) -> String {
    let ids = states.iter().take(STATES_NAMED).chain((states.len() > STATES_NAMED).then_some("…"));
    ids.collect::<Vec<_>>().join(", ")
}

fn blocks(cause: &Cause) -> Option<Para> {
    let said = format!("blocks {}: {}", counted(cause.blocked_count, "state"), some_of(&cause.blocked));
    (!cause.blocked.is_empty()).then_some((Role::Warning, said))
}
