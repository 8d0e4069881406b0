//! What a report for people says, apart from how it is marked up.

use std::collections::BTreeMap;

use super::DIFF_WARNING;
use super::answers::AnswerDiffs;
use super::notes;
use super::onsets::{KnownOnsets, sentences, shared_limits};
use super::review::{self, ReviewSection, UNKNOWN_CONTENTS};
use crate::document::words::{counted, first_names, folded_with};
use crate::document::{self, Document, Node, Role};
use crate::engine::busy::busy_cause;
use crate::engine::results::{Cause, Outcome, Plan, Status};
use crate::engine::review::{Review, has_unknown_contents};
use crate::engine::triage::Clues;
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::salt::{MinionId, yaml};

const MOST_NAMES: usize = 12;
/// The columns of a list of folded ids, where the report does not name every minion.
const IDS_WIDTH: usize = 160;
/// Causes and plans that are told in full. The JSON and the CSV hold the rest.
const MOST_SECTIONS: usize = 50;
const MOST_CHANGE_LINES: usize = 200;

pub fn text(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_text(run, None, fleet, masker)
}

pub fn dated_text(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    document::text(outline(run, onsets, fleet, masker), masker)
}

pub fn markdown(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_markdown(run, None, fleet, masker)
}

pub fn dated_markdown(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    document::markdown(outline(run, onsets, fleet, masker), masker)
}

fn outline(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> Document {
    let mut outline = ReportOutline {
        run,
        busy: busy_cause(run),
        masker: run.masker(masker),
        document: Document::default(),
        quotes_output: false,
    };
    let mut by_status: BTreeMap<Status, Vec<&MinionId>> = BTreeMap::new();
    run.statuses().for_each(|(minion, status)| by_status.entry(status).or_default().push(minion));
    outline.opening();
    notes::of_run(run).iter().for_each(|note| outline.fact(&format!("Note: {note}")));
    let limits = shared_limits(onsets.into_iter().flat_map(|onsets| onsets.values()));
    limits.iter().for_each(|limit| outline.fact(&format!("Note: {limit}")));
    match run.review.as_deref().filter(|review| matches!(review, Review::Branch(_)) || !review.has_passed()) {
        Some(found) => {
            let report = review::report(found, &outline.masker);
            outline.review_sections(&report.sections);
            outline.causes(onsets, fleet);
            outline.review_sections(&report.apart);
        }
        None => {
            outline.causes(onsets, fleet);
            outline.plans();
        }
    }
    outline.preview_drift();
    outline.unfinished(&by_status);
    if outline.quotes_output {
        outline.document.footnote = Some(DIFF_WARNING);
    }
    outline.document
}

struct ReportOutline<'a> {
    run: &'a Run,
    busy: Option<&'a Cause>,
    masker: Masker,
    document: Document,
    quotes_output: bool,
}

fn ids<'a>(minions: impl Iterator<Item = &'a MinionId>, width: usize) -> String {
    folded_with(", ", minions, width)
}

/// A script stands for itself by its first line, where there is room for only one.
fn first_line(text: &str) -> String {
    let mut lines = text.trim().lines();
    format!("{}{}", lines.next().unwrap_or_default(), if lines.next().is_some() { " ..." } else { "" })
}

impl ReportOutline<'_> {
    fn begin_section(&mut self, heading: Node) {
        self.document.nodes.push(heading);
    }

    /// Under the last heading, or under the verdict before there is one.
    fn add(&mut self, node: Node) {
        match self.document.nodes.last_mut() {
            Some(section) if section.form == document::Form::Heading => section.children.push(node),
            _ => self.document.nodes.push(node),
        }
    }

    fn fact(&mut self, text: &str) {
        self.add(Node::plain(clean_line(&self.masker.text(text))));
    }

    /// Our own words, and then ids or commands with `between` them.
    fn quoting(lead: &str, quoted: Vec<String>, between: &str) -> Node {
        let mut node = Node::plain(lead);
        for (index, words) in quoted.iter().enumerate() {
            node = node.then(if index > 0 { between } else { "" }).quoting(words);
        }
        node
    }

    /// `lead` and `tail` are our own words around the ids of some states.
    fn states<'s>(&mut self, lead: String, ids: impl ExactSizeIterator<Item = &'s str>, tail: &str) {
        let more = ids.len().checked_sub(MOST_NAMES).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        let ids = ids.take(MOST_NAMES).map(|id| first_line(&self.masker.text(id))).collect();
        self.add(Self::quoting(&lead, ids, ", ").then(&more.unwrap_or_default()).then(tail));
    }

    fn verbatim(&mut self, lines: &[String]) {
        if !lines.is_empty() {
            let masked: Vec<_> = lines.iter().map(|line| self.masker.text(line)).collect();
            self.add(Node::verbatim(masked.join("\n"), Role::Text));
        }
    }

    fn word(&self, status: Status) -> &'static str {
        match status {
            Status::Changed if self.run.is_preview() => "would change",
            Status::NoResponse => "did not respond",
            Status::NotSent => "not sent",
            Status::Previewed => "only previewed",
            other => other.name(),
        }
    }

    /// As on screen, a busy minion has not failed, and the master of an orchestration is no minion.
    fn title(&self) -> String {
        let run = self.run;
        let mut counts: BTreeMap<Status, usize> = BTreeMap::new();
        let busy = |minion: &MinionId| self.busy.is_some_and(|busy| busy.minions.contains(minion));
        for (_, slot) in run.minion_slots().filter(|(minion, _)| !busy(minion)) {
            *counts.entry(slot.phase.status()).or_default() += 1;
        }
        let mut tally = Vec::from_iter(counts.iter().map(|(&status, count)| format!("{count} {}", self.word(status))));
        tally.extend(self.busy.map(|busy| format!("{} busy", busy.minions.len())));
        let on_master = run.master_row().and_then(|master| run.phase(master));
        tally.extend(on_master.map(|phase| format!("{} on the master", self.word(phase.status()))));
        let minions = match run.minion_tally().total() {
            0 if on_master.is_some() => String::new(),
            count => format!(", {}", counted(count, "minion")),
        };
        let kind = if run.is_preview() { " (preview)" } else { "" };
        format!("{}{kind}{minions}: {}", self.masker.text(&run.title()), tally.join(", "))
    }

    fn opening(&mut self) {
        let (run, title) = (self.run, self.title());
        self.document.summary = run.review.as_deref().map_or(title, review::verdict);
        if !run.jids.is_empty() {
            let by = if run.user.is_empty() { String::new() } else { format!(" by {}", run.user) };
            let jobs = if run.jids.len() == 1 { "Job" } else { "Jobs" };
            self.add(Node::plain(format!("{jobs} {}{by}", first_names(run.jids.iter().map(|jid| &**jid), 3))));
        }
        let retried = run.minions_where(|slot| slot.attempts() > 1);
        if !retried.is_empty() {
            self.add(Node::plain(format!("Tried more than once: {}", ids(retried.iter(), IDS_WIDTH))));
        }
    }

    fn causes(&mut self, onsets: KnownOnsets, fleet: &Fleet) {
        let causes = self.run.results.causes();
        for (index, cause) in causes.iter().enumerate().take(MOST_SECTIONS) {
            let summary = self.masker.text(&cause.summary).into_owned();
            self.begin_section(Node::heading(format!("Cause {}: ", index + 1)).quoting(&summary));
            let minions = counted(cause.minions.len(), "minion");
            self.add(Node::plain(format!("{minions}: {}", ids(cause.minions.iter(), IDS_WIDTH))));
            if self.busy.is_some_and(|busy| busy.key == cause.key) {
                self.fact("They were busy and ran nothing. With queue=True a minion waits for its other run to end.");
            }
            if !cause.states.is_empty() {
                let times = if cause.repeats > cause.minions.len() {
                    format!(" ({} failures)", cause.repeats)
                } else {
                    String::new()
                };
                self.states("Failed: ".to_owned(), cause.states.iter(), &times);
            }
            if cause.affected.len() > 1 {
                self.verbatim(&cause.affected_lines(MOST_NAMES));
            }
            if let Some(place) = cause.location.as_ref().filter(|place| !place.is_rendered) {
                let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
                self.fact(&format!("Where: {}{line}", place.file));
            }
            if cause.blocked_count > 0 {
                let blocked = counted(cause.blocked_count, "state");
                self.states(format!("Blocks {blocked}: "), cause.blocked.iter(), "");
            }
            let clues = Clues::find(cause, &self.run.results, self.run.statuses(), |minion| fleet.grains(minion));
            for finding in clues.in_common {
                if !self.masker.looks_secret(&finding.grain) {
                    self.fact(&format!("In common: {finding}"));
                }
            }
            if let Some(suspicion) = clues.suspect {
                self.fact(&suspicion.to_string());
            }
            if let Some(onset) = onsets.and_then(|onsets| onsets.get(&cause.key)) {
                let now = self.run.ended.or(self.run.started).unwrap_or(onset.since);
                sentences(onset, now).iter().for_each(|sentence| self.fact(sentence));
            }
            if cause.detail.len() > 1 || cause.is_health_check {
                self.quotes_output = true;
                self.verbatim(&cause.detail);
            }
        }
        if causes.len() > MOST_SECTIONS {
            self.begin_section(Node::heading(format!(
                "{} more; --json lists every cause",
                causes.len() - MOST_SECTIONS
            )));
        }
    }

    fn plans(&mut self) {
        let results = &self.run.results;
        let (mut told, mut untold, diffs) = (0, 0, AnswerDiffs::of(self.run, &self.masker));
        for plan in results.plans() {
            let Some((minion, reply)) = plan.minions.first().and_then(|id| Some((id, results.reply(id)?))) else {
                continue;
            };
            if reply.status == Some(Status::Ok)
                && let Some(answer) = self.run.masked_return(minion, &self.masker)
            {
                // The answers are what a plain function was run for, so none is left out, nor who gave it.
                self.begin_section(Node::heading(ids(plan.minions.iter(), usize::MAX)));
                let diff = diffs.as_ref().and_then(|diffs| Some((diffs.caption(), diffs.lines(plan, &answer)?)));
                let (caption, lines) = diff.map_or_else(|| (None, yaml::lines(answer.value())), |(a, b)| (Some(a), b));
                if let Some(caption) = caption {
                    self.add(Node::plain(caption));
                }
                self.add(Node::verbatim(lines.join("\n"), Role::Text));
            } else if reply.counts.changed > 0 && told == MOST_SECTIONS {
                untold += 1;
            } else if reply.counts.changed > 0 {
                told += 1;
                self.changes(told, plan, minion);
            }
        }
        if untold > 0 {
            self.begin_section(Node::heading(format!("{} more, each with other changes", counted(untold, "plan"))));
        }
    }

    fn changes(&mut self, number: usize, plan: &Plan, minion: &MinionId) {
        let changed: Vec<_> =
            self.run.results.states(minion).filter(|state| state.outcome == Outcome::Changed).collect();
        let (states, minions) = (counted(changed.len(), "state"), counted(plan.minions.len(), "minion"));
        let status = self.run.phase(minion).map(|phase| phase.status());
        let verb = if status == Some(Status::Previewed) { "would change" } else { self.word(Status::Changed) };
        let all = ids(plan.minions.iter(), IDS_WIDTH);
        self.begin_section(Node::heading(format!("Plan {number}: {states} {verb} on {minions}: {all}")));
        for state in changed {
            let name = Some(state.name.get()).filter(|name| name != state.id).unwrap_or_default();
            let mut lines = match state.changes.is_truthy() {
                // The minions of an orchestration have plans of their own.
                true if state.function == "salt.state" => Vec::new(),
                true => yaml::lines(self.masker.value(state.changes).value()),
                false => state.comment.get().lines().map(str::to_owned).collect(),
            };
            lines.extend((self.run.is_preview() && has_unknown_contents(&state)).then(|| UNKNOWN_CONTENTS.to_owned()));
            self.quotes_output |= state.changes.is_truthy();
            self.state("~ ", &[state.id, state.function, &name], lines);
        }
    }

    /// `words` are a state's id, function and name.
    fn state(&mut self, lead: &str, words: &[impl AsRef<str>], mut lines: Vec<String>) {
        let words: Vec<String> = words.iter().map(|text| self.masker.text(text.as_ref()).into_owned()).collect();
        let shown = words.iter().filter(|text| !text.is_empty()).map(|text| first_line(text)).collect();
        self.add(Self::quoting(lead, shown, "  "));
        for script in words.iter().filter(|text| text.trim().contains('\n')) {
            self.quotes_output = true;
            self.verbatim(&Vec::from_iter(script.lines().take(MOST_CHANGE_LINES).map(String::from)));
        }
        if lines.len() > MOST_CHANGE_LINES {
            let more = format!("... {} more lines", lines.len() - MOST_CHANGE_LINES);
            lines.splice(MOST_CHANGE_LINES.., [more]);
        }
        self.verbatim(&lines);
    }

    fn review_sections(&mut self, sections: &[ReviewSection]) {
        for ReviewSection { heading, minions, entries } in sections.iter().take(MOST_SECTIONS) {
            self.begin_section(Node::heading(format!("{heading}: {}", ids(minions.iter(), IDS_WIDTH))));
            entries.iter().for_each(|it| self.state(&format!("{}: ", it.lead), &it.words, it.lines.clone()));
            self.quotes_output = true;
        }
        if let Some(untold @ 1..) = sections.len().checked_sub(MOST_SECTIONS) {
            self.begin_section(Node::heading(format!("{} more; --json lists every state", counted(untold, "group"))));
        }
    }

    fn preview_drift(&mut self) {
        let mut by_sentence: BTreeMap<String, Vec<&MinionId>> = BTreeMap::new();
        for (minion, sentences) in &self.run.preview_drift {
            sentences.iter().for_each(|sentence| by_sentence.entry(sentence.to_string()).or_default().push(minion));
        }
        if !by_sentence.is_empty() {
            self.begin_section(Node::heading("Not as previewed".to_owned()));
        }
        for (sentence, minions) in by_sentence {
            self.fact(&format!("{sentence}: {}", ids(minions.into_iter(), IDS_WIDTH)));
        }
    }

    /// The bad statuses that have no cause. These minions are all named, as nothing else in the report does.
    fn unfinished(&mut self, by_status: &BTreeMap<Status, Vec<&MinionId>>) {
        for (&status, minions) in by_status.range(Status::Incomplete..=Status::Previewed) {
            self.begin_section(Node::heading(format!("{} {}", counted(minions.len(), "minion"), self.word(status))));
            let mut by_note: BTreeMap<Option<&str>, Vec<&MinionId>> = BTreeMap::new();
            for &minion in minions {
                by_note
                    .entry(self.run.slots().get(minion).and_then(|slot| slot.note).map(notes::slot_note))
                    .or_default()
                    .push(minion);
            }
            for (note, minions) in by_note {
                let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
                self.add(Node::plain(ids(minions.into_iter(), usize::MAX) + &note));
            }
        }
    }
}
