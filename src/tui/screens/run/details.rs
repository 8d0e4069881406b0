//! The longer text of a run's rows: comments, diffs, answers, and the detail pane.

use super::{Node, RunOutline};
use crate::engine::Run;
use crate::engine::results::Outcome;
use crate::export::notes;
use crate::salt::Data;
use crate::salt::MinionId;
use crate::salt::target::Target;
use crate::session::PageRequest;
use crate::session::{counted, named};
use crate::tui::canvas::Para;
use crate::tui::pane::GLANCE;
use crate::tui::share;
use crate::tui::theme::Role;
use crate::tui::words::{self, phase_sign, value_paras};

impl<'a> RunOutline<'a> {
    pub(super) fn describe(&self, node: &Node, width: usize, room: usize) -> Option<Vec<Para>> {
        let most_names = room / 12;
        Some(match node {
            Node::State(run, minion, index) => self.state_detail(self.run_of(*run), minion, *index, room)?,
            Node::StateOn(minion, index) => self.state_detail(self.run, minion, *index, room)?,
            Node::Minion(run, minion) => self.minion_detail(self.run_of(*run), minion, width, room)?,
            Node::MatrixRow(minion) => self.minion_detail(self.run, minion, width, room)?,
            Node::MatrixKey => self.matrix_key(),
            Node::Cause(key) => self.cause_detail(self.run.results.cause(*key)?, most_names),
            Node::Plan(key) => {
                let plan = self.run.results.plan(*key)?;
                let mut paras = vec![
                    (Role::Heading, counted(plan.minions.len(), "minion")),
                    (Role::Muted, named(&plan.minions, if room > GLANCE { most_names } else { 12 })),
                ];
                paras.extend(self.notable_states(self.run, plan.minions.first()?, room));
                paras.extend(self.salt_command());
                paras
            }
            Node::Step(index) => self
                .steps()
                .into_iter()
                .nth(*index)
                .map(|step| vec![(Role::Heading, step.name), (Role::Text, notes::step_progress(&step.progress))])?,
            Node::Phase(phase) => {
                self.roll(counted(self.count_in_phase(*phase), "minion"), self.in_phase(*phase).take(most_names))
            }
            Node::MapRow(_) | Node::Across(_) | Node::Finding(_) | Node::Departures => {
                let (minions, _) = self.minions_of(node)?;
                let about = match node {
                    Node::Finding(index) => self.comparison().findings.get(*index)?.to_string(),
                    Node::Across(index) => self
                        .across()
                        .get(*index)
                        .map(|state| format!("{}  {} {}", state.id, state.function, state.name))?,
                    _ => counted(minions.len(), "minion"),
                };
                self.roll(about, minions.iter().take(most_names))
            }
            Node::States(..) | Node::Members(_) | Node::Sufferers(_) | Node::Since | Node::Text(..) => return None,
        })
    }

    /// Minions with how each stands, under a heading.
    fn roll<'m>(&self, heading: String, minions: impl Iterator<Item = &'m MinionId>) -> Vec<Para> {
        let each = minions.filter_map(|minion| {
            let sign = phase_sign(self.run.phase(minion)?, self.run.is_preview());
            Some((sign.role, format!("{} {minion}", sign.glyph)))
        });
        std::iter::once((Role::Heading, heading)).chain(each).collect()
    }

    /// A state's comment, changes and warnings.
    pub(super) fn state_body(&self, run: &Run, minion: &str, index: usize, room: usize) -> Vec<Para> {
        let Some(state) = run.results.states(minion).nth(index) else { return Vec::new() };
        let whole = state.comment.get();
        // It is masked before it is cut, as the start of a secret is hard to recognise.
        let whole = &whole[..whole.floor_char_boundary(room.saturating_mul(2))];
        let whole = self.masker.as_ref().map_or(whole.into(), |masker| masker.text(whole));
        let comment = whole[..whole.floor_char_boundary(room)].trim();
        let mut paras = Vec::from_iter(
            (!comment.is_empty())
                .then(|| (if state.outcome.is_failure() { Role::Text } else { Role::Muted }, comment.to_owned())),
        );
        let glancing = room <= GLANCE;
        if state.changes.is_truthy() {
            // A file's only change is its diff, which reads better without the key.
            let only_diff = state.changes.find("diff").filter(|_| state.changes.entries().len() == 1);
            // Beside a change, Salt's comment only says that there is one; a command's pid and empty output say less.
            if glancing && state.outcome == Outcome::Changed {
                paras.clear();
            }
            let says_nothing =
                |(_, line): &Para| line.starts_with("pid: ") || ["stdout: \"\"", "stderr: \"\""].contains(&&**line);
            let changes = value_paras(self.view.shown(only_diff.unwrap_or(state.changes), room).value());
            paras.extend(changes.into_iter().filter(|para| !(glancing && says_nothing(para))));
        }
        paras.extend(state.warnings.items().map(|warning| (Role::Warning, format!("warning: {}", warning.text()))));
        paras
    }

    /// A return that is not a set of states.
    pub(super) fn answer(&self, run: &Run, minion: &str, mut room: usize) -> Vec<Para> {
        let Some(value) = run.results.value(minion) else { return Vec::new() };
        let value = words::clipped(value, &mut room);
        let value =
            if self.view.reveal { value } else { self.view.masker().returned(run.call.as_ref(), value.value()) };
        // Salt wraps the errors of a state run in a list.
        if run.call.as_ref().is_none_or(|call| call.runs_states())
            && value.value().is_list()
            && value.value().is_truthy()
        {
            return value.value().items().flat_map(value_paras).collect();
        }
        value_paras(value.value())
    }

    /// Where to look for what is behind a row: the file that was not found, or else the state's SLS.
    pub(super) fn source_of(&self, path: &[&Node]) -> Option<PageRequest> {
        let results = &self.run.results;
        let first_failure =
            |minion: &'a MinionId| (minion, results.states(minion).find(|state| state.outcome == Outcome::Failed));
        let known = |minion: &MinionId| self.run.slots().get_key_value(minion).map(|(minion, _)| minion);
        let (minion, state) = path.iter().find_map(|node| match node {
            Node::State(_, minion, index) | Node::StateOn(minion, index) => {
                Some((known(minion)?, results.states(minion).nth(*index)))
            }
            Node::Minion(_, minion) | Node::MatrixRow(minion) => known(minion).map(first_failure),
            Node::Cause(key) => results.cause(*key)?.minions.first().map(first_failure),
            Node::Plan(key) => results.plan(*key)?.minions.first().map(first_failure),
            _ => None,
        })?;
        let asked = self.run.call.as_ref().and_then(|call| call.get("saltenv")?.as_str());
        let saltenv = asked.map_or("base".to_owned(), String::from);
        let Some(state) = state else {
            // A render error names its SLS as 'saltenv:name'.
            let error = results.value(minion)?.text();
            let (saltenv, name) = error.split_once("SLS '")?.1.split_once('\'')?.0.split_once(':')?;
            return Some(PageRequest::Sls {
                name: name.to_owned(),
                saltenv: saltenv.to_owned(),
                minion: Some(minion.clone()),
            });
        };
        let comment = state.comment.get();
        let missing = comment
            .split_whitespace()
            .map(|word| word.trim_matches(['\'', '"', ',']))
            .find(|word| word.starts_with("salt://"));
        match missing.filter(|_| state.outcome == Outcome::Failed && comment.contains("not found")) {
            Some(url) => Some(PageRequest::MissingSource { url: url.to_owned(), saltenv }),
            None => (!state.sls.is_empty()).then(|| PageRequest::Sls {
                name: state.sls.to_owned(),
                saltenv,
                minion: Some(minion.clone()),
            }),
        }
    }

    fn state_detail(&self, run: &Run, minion: &MinionId, index: usize, room: usize) -> Option<Vec<Para>> {
        let state = run.results.states(minion).nth(index)?;
        let sign = words::outcome_sign(state.outcome, run.is_preview());
        let took = state.duration_ms.map(|ms| format!(" in {}", words::millis(ms))).unwrap_or_default();
        let mut paras = vec![
            (Role::Heading, format!("{}  {}", state.id, state.function)),
            (sign.role, format!("{} on {minion}{took}", sign.word)),
            (Role::Muted, format!("name {}\nsls  {}\n", state.name, state.sls)),
        ];
        paras.extend(self.state_body(run, minion, index, room));
        Some(paras)
    }

    fn minion_detail(&self, run: &Run, minion: &MinionId, width: usize, room: usize) -> Option<Vec<Para>> {
        let slot = run.slots().get(minion)?;
        let sign = phase_sign(slot.phase, run.is_preview());
        let mut paras = vec![
            (Role::Heading, minion.to_string()),
            (sign.role, [sign.word].into_iter().chain(slot.note.map(notes::slot_note)).collect::<Vec<_>>().join(": ")),
        ];
        paras.extend(slot.jid.as_ref().map(|jid| (Role::Muted, format!("job {jid}"))));
        paras.extend(
            run.preview_drift
                .get(minion)
                .into_iter()
                .flatten()
                .map(|sentence| (Role::Warning, format!("Unlike its preview: {sentence}"))),
        );
        paras.extend(super::pictures::timeline(run, minion, width, if room > GLANCE { usize::MAX } else { 8 }));
        paras.extend(self.notable_states(run, minion, room));
        Some(paras)
    }

    /// What failed and what changed, in full, until `room` is used up.
    fn notable_states(&self, run: &Run, minion: &str, mut room: usize) -> Vec<Para> {
        let mut paras = self.answer(run, minion, room);
        for wanted in [Outcome::Failed, Outcome::Changed] {
            for (index, state) in run.results.states(minion).enumerate().filter(|(_, state)| state.outcome == wanted) {
                if room == 0 {
                    return paras;
                }
                let (sign, body) =
                    (words::outcome_sign(wanted, run.is_preview()), self.state_body(run, minion, index, room));
                room = room.saturating_sub(body.iter().map(|(_, text)| text.len() + 1).sum::<usize>() + 1);
                paras.push((sign.role, format!("\n{} {}  {}", sign.glyph, state.id, state.function)));
                paras.extend(body);
            }
        }
        paras
    }

    fn salt_command(&self) -> Option<Para> {
        let run = self.run;
        // A job's list of ids reaches us joined by commas, which an id can hold too.
        let target = match run.target_type.as_str() {
            "list" => Target::of_ids(&run.minions_where(|_| true)),
            kind => Target::from_wire(Data::of(&run.target).value(), kind)?,
        };
        Some((
            Role::Muted,
            format!(
                "
{}",
                share::salt_command(&target, run.call.as_ref()?, self.view.masker())
            ),
        ))
    }
}
