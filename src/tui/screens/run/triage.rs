//! Triage's own rows: the causes, what their minions have in common, and what is new.

use super::node::RunRow;
use super::outline::RunOutline;
use crate::document::words::counted;
use crate::document::{Form, Node};
use crate::engine::Phase;
use crate::engine::results::{Cause, CountedSet, Location, Outcome, Status};
use crate::export::cause::CauseLayout;
use crate::export::onsets;
use crate::history::{Onset, StateTrend, Trend};
use crate::tree::Suspect;
use crate::tui::canvas::{Line, Para, columns, cut_middle};
use crate::tui::onset_paras::{file_and_line, onset_paras, quoted_paras, suspect_row};
use crate::tui::pane::GLANCE;
use crate::tui::theme::Role;
use crate::tui::words::PHASES;

/// The evidence under a cause takes about three rows of 80 columns.
const EVIDENCE_COLUMNS: usize = 200;
const STATES_IN_HEADING: usize = 2;
const STATES_LISTED: usize = 200;
const CAUSE_INDENT: usize = 4;
const STATES_NAMED: usize = 6;

impl RunOutline<'_> {
    fn in_common(&self, cause: &Cause) -> Vec<String> {
        let clues = self.clues(cause);
        let findings = clues.in_common.iter().filter(|finding| !self.view.masker().looks_secret(&finding.grain));
        findings.map(ToString::to_string).collect()
    }

    pub(super) fn by_cause(&self) -> Vec<RunRow> {
        let causes =
            self.run.results.causes().into_iter().filter(|cause| cause.minions.iter().any(|minion| self.shows(minion)));
        let causes = causes.filter(|cause| self.busy.is_none_or(|busy| busy.key != cause.key));
        let mut rows: Vec<RunRow> = causes.map(|cause| RunRow::Cause(cause.key)).collect();
        rows.extend(self.busy_row());
        let unexplained = PHASES.into_iter().filter(|phase| phase.is_bad() && *phase != Phase::Done(Status::Failed));
        rows.extend(unexplained.filter(|phase| self.run.tally().of(*phase) > 0).map(RunRow::Phase));
        if !self.findings().is_empty() {
            rows.push(RunRow::Since);
        }
        rows
    }

    /// As few rows as say what broke and why here, so that three causes fit on 24 rows.
    pub(super) fn under_cause(&self, cause: &Cause) -> Vec<RunRow> {
        if self.busy.is_some_and(|busy| busy.key == cause.key) {
            return [self.indented_text(self.busy_paras(cause), CAUSE_INDENT), vec![RunRow::CauseMembers(cause.key)]]
                .concat();
        }
        let clues = self.clues(cause);
        let mut paras = Vec::new();
        if !self.rows_have_summaries() {
            paras.push((Role::Text, cause.summary.clone()));
        }
        // A line is shown whole or not at all, as a secret that was cut could not be masked.
        let mut room = EVIDENCE_COLUMNS;
        for line in cause.evidence.iter().filter(|line| !line.starts_with("> ")) {
            if let Some(left) = room.checked_sub(columns(line)) {
                room = left;
                paras.push((Role::Muted, line.clone()));
            }
        }
        if !cause.related.is_empty() {
            let others = counted(cause.related.len(), "other cause");
            paras.push((Role::Running, format!("May have the same fix as {others}, listed with it.")));
        }
        paras.extend(self.in_common(cause).into_iter().next().map(|finding| (Role::Running, finding)));
        if clues.suspect.is_some() {
            paras.push((Role::Running, "Others got their file: suspect the master's file server.".to_owned()));
        }
        if cause.states.len() > STATES_IN_HEADING {
            paras
                .push((Role::Text, format!("in {}: {}", counted(cause.states.len(), "state"), some_of(&cause.states))));
        }
        paras.extend(blocks(cause));
        let suspect = Vec::from_iter(self.suspect_row(cause.key).map(|_| RunRow::Suspect(cause.key)));
        [self.indented_text(paras, CAUSE_INDENT), suspect, vec![RunRow::CauseMembers(cause.key)]].concat()
    }

    /// How this run differs from its minions' earlier runs of the same states.
    pub(super) fn findings(&self) -> &[StateTrend] {
        self.view.session.history.answers.comparison_of(self.run.id).map_or(&[], |comparison| &comparison.findings)
    }

    pub(super) fn has_earlier_run(&self) -> bool {
        self.view.session.history.answers.comparison_of(self.run.id).is_some_and(|it| it.has_earlier_run)
    }

    pub(super) fn onset(&self, key: u64) -> Option<&Onset> {
        self.view.session.history.answers.onsets_of(self.run.id)?.get(&key)
    }

    fn place_of(&self, cause: &Cause) -> Option<&Location> {
        self.view.session.history.answers.places_of(self.run.id).and_then(|places| places.get(&cause.key))
    }

    /// The row of a cause's minions ends in the file and line behind it, which so costs no row of its own.
    pub(super) fn cause_members_row(&self, node: &RunRow, cause: &Cause, width: usize) -> Line {
        let found = self.place_of(cause);
        let place =
            found.map(|place| format!("  {}", cut_middle(&file_and_line(place), width / 2))).unwrap_or_default();
        self.members_row(node, &cause.minions, width.saturating_sub(columns(&place) + 1)).right(Role::Muted, place)
    }

    pub(super) fn first_suspect(&self, key: u64) -> Option<&Suspect> {
        self.onset(key)?.tree.ranked.first()
    }

    pub(super) fn suspect_row(&self, key: u64) -> Option<Line> {
        suspect_row(self.onset(key)?, 0, self.view.engine().now(), self.view.masker())
    }

    fn who_has(&self, cause: &Cause) -> String {
        let on_master = self.run.master_row().is_some_and(|master| cause.minions.contains(master));
        match (cause.minions.len() - usize::from(on_master), on_master) {
            (0, _) => "the master".to_owned(),
            (minions, true) => format!("{} and the master", counted(minions, "minion")),
            (minions, false) => counted(minions, "minion"),
        }
    }

    /// Where there are few causes, each is open and has its summary on the row below its own.
    fn rows_have_summaries(&self) -> bool {
        self.run.results.cause_count() > super::branches::FEW_MINIONS
    }

    pub(super) fn cause_row(&self, cause: &Cause) -> Line {
        let states = cause.states.iter().take(STATES_IN_HEADING).collect::<Vec<_>>().join(", ");
        let more = if cause.states.len() > STATES_IN_HEADING {
            format!(" +{}", cause.states.len() - STATES_IN_HEADING)
        } else {
            String::new()
        };
        let has_summary = self.rows_have_summaries();
        let sign = Line::of(Role::Failed, "✗ ");
        let line = if has_summary { sign.wrapping() } else { sign }
            .then(self.mark(cause.minions.iter()))
            .add(Role::Failed, self.who_has(cause) + "  ");
        let heading = if cause.is_health_check {
            "health check".to_owned()
        } else if states.is_empty() {
            "no state ran".to_owned()
        } else {
            states + &more
        };
        let mut line = line.path(Role::Heading, heading);
        if has_summary {
            line = line.add(Role::Text, format!("  {}", cause.summary));
        }
        match self.onset(cause.key) {
            Some(onset) if onset.runs > 1 => line.right(Role::Muted, onsets::since(onset, self.view.engine().now())),
            // Without an earlier run, we cannot say that it was not there before.
            Some(onset) if onset.last_pass.is_some() || self.has_earlier_run() => line.right(Role::Warning, "NEW"),
            _ => line,
        }
    }

    /// Beside the list, it leaves out what an open cause says there.
    pub(super) fn cause_detail(&self, cause: &Cause, room: usize) -> Vec<Para> {
        let clues = self.clues(cause);
        let is_beside_list = room <= GLANCE;
        let mut paras = vec![(Role::Heading, format!("Cause on {}", self.who_has(cause)))];
        if !is_beside_list {
            paras.push((Role::Failed, cause.summary.clone()));
        }
        paras.extend(quoted_paras(cause));
        if paras.len() == 1 + usize::from(!is_beside_list) {
            paras.extend(self.example_of(cause, room));
        }
        paras.push((Role::Text, String::new()));
        let layout = CauseLayout { cause, clues: Some(&clues), onset: None, masker: self.view.masker() };
        let mut facts = layout.facts_at(self.place_of(cause), STATES_LISTED);
        if is_beside_list {
            // The list has the states, the place, what they block and the first thing in common.
            let first_in_common = self.in_common(cause).into_iter().next();
            let is_listed = |fact: &Node| first_in_common.as_ref().is_some_and(|first| fact.text.ends_with(first));
            facts.retain(|fact| fact.form == Form::Verbatim || fact.role == Role::Running && !is_listed(fact));
        }
        paras.extend(facts.into_iter().map(|fact| (fact.role, fact.text)));
        let now = self.view.engine().now();
        let masker = self.view.masker();
        paras.extend(self.onset(cause.key).into_iter().flat_map(|onset| onset_paras(onset, now, masker)));
        paras.extend(self.roster(cause.key, &cause.minions, room));
        paras
    }

    /// What Salt said on one of a cause's minions.
    fn example_of(&self, cause: &Cause, room: usize) -> Vec<Para> {
        let Some(minion) = cause.minions.first() else { return Vec::new() };
        let mut states = self.run.results.states(minion).enumerate();
        let failure = states.find(|(_, state)| state.outcome == Outcome::Failed && cause.states.contains(state.id));
        let Some((index, state)) = failure else { return self.answer(self.run, minion, room) };
        let mut paras = vec![(Role::Heading, state.function.to_owned()), (Role::Text, state.name.to_string())];
        if !state.sls.is_empty() {
            paras.push((Role::Muted, format!("in SLS {}", state.sls)));
        }
        let body = self.state_body(self.run, minion, index, room);
        if body.iter().any(|(_, text)| !cause.summary.contains(text.as_str())) {
            paras.push((Role::Muted, format!("\nOn {minion}, Salt said:")));
            paras.extend(body);
        }
        paras
    }

    pub(super) fn finding_row(&self, finding: &StateTrend) -> Line {
        let role = match finding.change {
            Trend::NewlyFailing => Role::Failed,
            Trend::Fixed => Role::Good,
            _ => Role::Warning,
        };
        Line::default().wrapping().add(role, finding.to_string())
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
