//! What a report for people says, apart from how it is marked up.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::DIFF_WARNING;
use super::answers::AnswerDiffs;
use super::cause::CauseLayout;
use super::onsets::{KnownOnsets, shared_limits};
use super::state::{StateLayout, UNKNOWN_CONTENTS};
use super::{notes, review};
use crate::document::words::{counted, first_names, folded_with};
use crate::document::{self, Document, Node, Role};
use crate::engine::busy::busy_cause;
use crate::engine::results::{Cause, Group, Outcome, Status};
use crate::engine::review::{Review, has_unknown_contents};
use crate::engine::triage::Clues;
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;
use crate::salt::{MinionId, yaml};

/// The columns of a list of folded ids, where the report does not name every minion.
const IDS_WIDTH: usize = 160;
/// Causes and groups that are told in full. The JSON and the CSV hold the rest.
const MOST_SECTIONS: usize = 50;

pub fn text(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    document::written(|out| write_text(out, run, None, fleet, masker))
}

pub fn write_text(
    out: &mut impl Write,
    run: &Run,
    onsets: KnownOnsets,
    fleet: &Fleet,
    masker: &Masker,
) -> io::Result<()> {
    let outline = outline(run, onsets, fleet, masker);
    document::write_text(out, &outline.document, outline.nodes(), masker)
}

pub fn markdown(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_markdown(run, None, fleet, masker)
}

pub fn dated_markdown(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    let outline = outline(run, onsets, fleet, masker);
    document::markdown(&outline.document, outline.nodes(), masker)
}

/// The report on a preview that has been compared with a saved plan or another environment, as a page.
pub fn review_page(run: &Run, fleet: &Fleet, masker: &Masker) -> Document {
    let title = match run.review.as_deref() {
        Some(Review::Plan(_)) => "Saved plan",
        Some(Review::Undo(_)) => "Undo",
        _ => "Impact",
    };
    let outline = outline(run, None, fleet, masker);
    let nodes = outline.nodes().collect();
    let mut document = Document { title: title.to_owned(), nodes, ..outline.document };
    for section in &mut document.nodes {
        section.children = with_changes_foldable(std::mem::take(&mut section.children));
    }
    document
}

/// Puts each state's changes under its line.
fn with_changes_foldable(nodes: Vec<Node>) -> Vec<Node> {
    let mut lines: Vec<Node> = Vec::new();
    for node in nodes {
        match lines.last_mut() {
            Some(line) if node.form == document::Form::Verbatim => line.children.push(node),
            _ => lines.push(Node { open: true, ..node }),
        }
    }
    lines
}

fn outline<'a>(run: &'a Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> ReportOutline<'a> {
    let masker = run.masker(masker);
    let mut outline = ReportOutline {
        run,
        busy: busy_cause(run),
        diffs: AnswerDiffs::of(run, &masker),
        masker,
        document: Document::default(),
        answering: BTreeMap::new(),
        quotes_output: false,
    };
    let mut by_status: BTreeMap<Status, Vec<&MinionId>> = BTreeMap::new();
    for (minion, status) in run.statuses() {
        by_status.entry(status).or_default().push(minion);
    }
    outline.opening();
    let limits = shared_limits(onsets.into_iter().flat_map(|onsets| onsets.values()));
    for note in notes::of_run(run).iter().chain(&limits) {
        outline.fact(&format!("Note: {note}"));
    }
    match run.review.as_deref().filter(|review| !matches!(review, Review::Plan(_)) || !review.has_passed()) {
        Some(found @ Review::Undo(_)) => {
            outline.fact(&outline.title());
            outline.review_sections(review::findings(found, &outline.masker));
            outline.causes(onsets, fleet);
            outline.groups();
        }
        Some(found) => {
            outline.review_sections(review::findings(found, &outline.masker));
            outline.causes(onsets, fleet);
            outline.review_sections(review::apart(found, &outline.masker));
        }
        None => {
            outline.causes(onsets, fleet);
            outline.groups();
        }
    }
    outline.preview_drift();
    outline.unfinished(&by_status);
    if outline.quotes_output {
        outline.document.footnote = Some(DIFF_WARNING);
    }
    outline
}

struct ReportOutline<'a> {
    run: &'a Run,
    busy: Option<&'a Cause>,
    masker: Masker,
    diffs: Option<AnswerDiffs<'a>>,
    /// It has only the headings of a function's answers, which together can be as large as the run.
    document: Document,
    /// The group under each such heading, by the heading's place among the document's nodes.
    answering: BTreeMap<usize, &'a Group>,
    quotes_output: bool,
}

fn ids<'a>(minions: impl Iterator<Item = &'a MinionId>, width: usize) -> String {
    folded_with(", ", minions, width)
}

impl ReportOutline<'_> {
    /// The document's nodes with their answers, each worded only when its turn comes.
    fn nodes(&self) -> impl Iterator<Item = Node> + Clone {
        self.document.nodes.iter().enumerate().map(|(place, node)| {
            let mut node = node.clone();
            if let Some(group) = self.answering.get(&place) {
                node.children = self.answer_of(group);
            }
            node
        })
    }

    fn answer_of(&self, group: &Group) -> Vec<Node> {
        let answer = group.minions.first().and_then(|minion| self.run.masked_return(minion, &self.masker));
        let answer = answer.unwrap_or_default();
        if let Some(diffs) = &self.diffs
            && let Some(lines) = diffs.lines(group, &answer)
        {
            let lead = Node::plain("Differs from the answer of ").quoting(&diffs.whose()).then(":");
            return vec![lead, Node::verbatim(lines.join("\n"), Role::Text)];
        }
        vec![Node::verbatim(yaml::lines(answer.value()).join("\n"), Role::Text)]
    }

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
        let run = self.run;
        let title = self.title();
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
            let clues = Clues::find(cause, &self.run.results, self.run.statuses(), &self.run.membership, |minion| {
                fleet.grains(minion)
            });
            let onset = onsets.and_then(|onsets| onsets.get(&cause.key));
            let onset = onset.map(|onset| (onset, self.run.ended.or(self.run.started).unwrap_or(onset.since)));
            let layout = CauseLayout { cause, clues: Some(&clues), onset, masker: &self.masker };
            let mut section = layout.section(index + 1);
            if self.busy.is_some_and(|busy| busy.key == cause.key) {
                let advice = "They were busy and ran nothing. With queue=True a minion waits for its other run to end.";
                section.children.insert(1, Node::plain(advice));
            }
            self.quotes_output |= layout.detail().or_else(|| layout.evidence()).is_some();
            self.begin_section(section);
        }
        if causes.len() > MOST_SECTIONS {
            self.begin_section(Node::heading(format!(
                "{} more; --json lists every cause",
                causes.len() - MOST_SECTIONS
            )));
        }
    }

    fn groups(&mut self) {
        let results = &self.run.results;
        let mut told = 0;
        let mut untold = 0;
        for group in results.groups() {
            let Some((minion, reply)) = group.minions.first().and_then(|id| Some((id, results.reply(id)?))) else {
                continue;
            };
            if reply.status == Some(Status::Ok) && results.value(minion).is_some() {
                // The answers are what a plain function was run for, so none is left out, nor who gave it.
                self.answering.insert(self.document.nodes.len(), group);
                self.begin_section(Node::heading(ids(group.minions.iter(), usize::MAX)));
            } else if reply.counts.changed > 0 && told == MOST_SECTIONS {
                untold += 1;
            } else if reply.counts.changed > 0 {
                told += 1;
                self.changes(told, group, minion);
            }
        }
        if untold > 0 {
            self.begin_section(Node::heading(format!("{} more, each with other changes", counted(untold, "group"))));
        }
    }

    fn changes(&mut self, number: usize, group: &Group, minion: &MinionId) {
        let changed: Vec<_> =
            self.run.results.states(minion).filter(|state| state.outcome == Outcome::Changed).collect();
        let states = counted(changed.len(), "state");
        let minions = counted(group.minions.len(), "minion");
        let status = self.run.phase(minion).map(|phase| phase.status());
        let verb = if status == Some(Status::Previewed) { "would change" } else { self.word(Status::Changed) };
        let all = ids(group.minions.iter(), IDS_WIDTH);
        self.begin_section(Node::heading(format!("Group {number}: {states} {verb} on {minions}: {all}")));
        for state in changed {
            let name = Some(state.name.get()).filter(|name| name != state.id).unwrap_or_default();
            let mut lines = match state.changes.is_truthy() {
                // The minions of an orchestration have groups of their own.
                true if state.function == "salt.state" => Vec::new(),
                true => yaml::lines(self.masker.value(state.changes).value()),
                false => state.comment.get().lines().map(str::to_owned).collect(),
            };
            lines.extend((self.run.is_preview() && has_unknown_contents(&state)).then(|| UNKNOWN_CONTENTS.to_owned()));
            let words = [state.id, state.function, &name].map(String::from).into();
            self.quotes_output |=
                state.changes.is_truthy() || [state.id, &name].iter().any(|it| it.trim().contains('\n'));
            for node in (StateLayout { lead: "~ ", role: Role::Changed, words, lines }).nodes(&self.masker) {
                self.add(node);
            }
        }
    }

    fn review_sections(&mut self, sections: Vec<Node>) {
        self.quotes_output |= !sections.is_empty();
        self.document.nodes.extend(sections);
    }

    fn preview_drift(&mut self) {
        let mut by_sentence: BTreeMap<String, Vec<&MinionId>> = BTreeMap::new();
        for (minion, sentences) in &self.run.preview_drift {
            for sentence in sentences {
                by_sentence.entry(sentence.to_string()).or_default().push(minion);
            }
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
