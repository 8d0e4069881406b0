//! Weighs a change of what the failing state reads, or of a grain or a pillar key, against the error.

use super::evidence::{Clearance, Culprit, FactSuspect, Relative, Spread, Tie, TreeSuspect};
use super::inquiry::{
    DOUBTFUL, Inquiry, Lead, MARGIN, MARKED_LINE, NUMBERED_LINE, OTHER_STATE, OWN_INPUT, OWN_LINES, SUBJECT, SYNTAX,
    Strength, WORDS, Weighed,
};
use super::past::Step;
use super::reported::{is_in_line, line_at, may_show_in};
use super::span::{ChangedKey, FactChange};
use super::symptom::{FaultSite, Symptom};
use super::window::{Arrival, TreeChange};
use crate::tree::reads::{Certainty, Delta, FactKind, Input, PillarDelta, Role, TreeVersion};
use crate::tree::roots::TreeKind;

/// These arguments seldom break their state, and cannot make a path, a user or a server go missing.
const HARMLESS_ARGUMENTS: [&str; 9] =
    ["mode", "dir_mode", "file_mode", "backup", "show_changes", "timeout", "output_loglevel", "hide_output", "retry"];
/// These tie a state to others. They break it less often than a change of the file that it watches does.
const LINKING_ARGUMENTS: [&str; 7] = ["enable", "reload", "require", "watch", "listen", "onchanges", "order"];
/// The arguments that a template is rendered from. The empty one is the state's own heading.
const TEMPLATE_ARGUMENTS: [&str; 6] = ["context", "defaults", "source", "template", "contents", ""];
/// A change of these can break a state that does not read them.
const SOFTWARE_GRAINS: [&str; 5] = ["saltversion", "pythonversion", "kernel", "kernelrelease", "osrelease"];

/// What the error says of one change.
struct Pointer {
    worth: u32,
    tie: Option<Tie>,
    is_telling: bool,
}

fn is_harmless(input: &Input) -> bool {
    input.role == Role::Declaration && HARMLESS_ARGUMENTS.contains(&&*input.key)
}

/// A new requisite shows both as an argument and as the state that it names.
fn is_only_linking(inputs: &[&Input]) -> bool {
    let is_argument = |input: &&Input| input.role == Role::Declaration && LINKING_ARGUMENTS.contains(&&*input.key);
    inputs.iter().any(is_argument) && inputs.iter().all(|input| is_argument(input) || input.role == Role::Requisite)
}

impl Inquiry<'_> {
    /// `delta` is what the change does to the lead's inputs, and `whole` what all the changes do.
    pub fn weigh(
        &self,
        lead: &Lead,
        (change, step): &(TreeChange, Step),
        mut delta: Delta,
        whole: &Delta,
    ) -> Result<Weighed, Clearance> {
        let breaks_syntax = self.breaks_syntax(step, lead);
        if !breaks_syntax {
            delta.retain(|input| self.can_matter(input, lead));
        }
        let pointer = self.pointer(lead, &delta, whole, breaks_syntax);
        let is_brought = lead.relative.is_none()
            && (delta.added.iter().any(|input| input.role == Role::Route)
                || self.symptom.span.is_new && delta.removed.is_empty());
        let (worth, mut strength) = self.standing(lead, &delta, is_brought);
        let mut telling = delta.clone();
        if let Some(Tie::Subject { name, .. }) = pointer.as_ref().and_then(|pointer| pointer.tie.as_ref())
            && delta.inputs().any(|input| self.clues.is_about(input, name))
        {
            telling.retain(|input| self.clues.is_about(input, name));
        }
        let relative = lead.relative.as_ref().map(|(relative, _)| relative.clone());
        let is_neighbour = relative.as_ref().is_some_and(|it| !it.is_required && !it.is_named);
        let mut ties = vec![Tie::of_delta(change, &telling, relative).ok_or(Clearance::NoBearing)?];
        let mut score = worth;
        if let Some(Pointer { worth, tie, is_telling }) = pointer {
            score += worth;
            ties.extend(tie);
            if is_telling && !is_neighbour {
                strength = Strength::Telling;
            }
        } else if is_neighbour && self.symptom.site.is_some() {
            return Err(Clearance::NothingChanged);
        } else if !is_brought && let Some(clearance) = self.clearance(change.time) {
            // A new guard may have let the state act on this minion alone.
            if !matches!(clearance, Clearance::SameInputsPass(_)) || !delta.inputs().any(Input::is_guard) {
                return Err(clearance);
            }
        }
        if change.arrival == Arrival::EditedSince {
            score /= 4;
            strength = Strength::Weak;
        }
        Ok(Weighed { culprit: Culprit::Tree(TreeSuspect::new(change, ties)), score, time: change.time, strength })
    }

    /// Whether a change of this input could bring this kind of failure about.
    fn can_matter(&self, input: &Input, lead: &Lead) -> bool {
        let Symptom { fault, site, .. } = self.symptom;
        let text = input.text.trim_start();
        let is_comment = text.is_empty() || text.starts_with('#') && !text.starts_with("#!");
        let is_plain_line = matches!(input.role, Role::Source | Role::Sls) && !text.contains('{');
        if input.role == Role::Imported {
            return self.clues.is_marked(input);
        }
        if is_plain_line && (is_comment || fault.is_jinja && fault.is_render_error) {
            return false;
        }
        // The bytes of a template differ also after an edit of a Jinja comment or of spacing.
        if input.role == Role::Bytes && input.certainty == Certainty::Maybe && !input.is_pillar_value() {
            return lead.relative.is_some();
        }
        if fault.is_render_error {
            return input.role != Role::Declaration || TEMPLATE_ARGUMENTS.contains(&&*input.key);
        }
        match &lead.relative {
            Some((_, changed)) => may_show_in(input, changed),
            None if is_harmless(input) => site.is_none(),
            None => !self.is_beside_the_point(input.is_content, lead),
        }
    }

    fn breaks_syntax(&self, step: &Step, lead: &Lead) -> bool {
        let Symptom { fault, error, .. } = self.symptom;
        if !fault.is_render_error && !fault.is_withheld || error.contains("Jinja variable") {
            return false;
        }
        let tree = if fault.is_of_pillar { TreeKind::Pillar } else { TreeKind::States };
        step.paths(tree).filter(|path| lead.effects.reads.has_looked_for(path)).any(|path| {
            let versions: [&dyn TreeVersion; 3] = [&step.before, &step.after, &*self.period.end];
            versions.map(|version| version.file(tree, path).is_none_or(|file| file.is_well_formed()))
                == [true, false, false]
        })
    }

    /// The strongest way in which the error points at a change.
    fn pointer(&self, lead: &Lead, delta: &Delta, whole: &Delta, breaks_syntax: bool) -> Option<Pointer> {
        let Symptom { fault, site, subjects, .. } = self.symptom;
        let at_end = &lead.effects.reads.inputs;
        let is_marked = delta.added.iter().any(|input| self.clues.is_marked(input));
        let bonus = if is_marked { MARGIN } else { 0 };
        let telling = |worth, tie| Some(Pointer { worth, tie: Some(tie), is_telling: true });
        match self.clues.changed_subject(delta, whole, at_end) {
            Some((name, false)) => {
                return telling(SUBJECT + MARGIN, Tie::Subject { name: name.clone(), is_added: false });
            }
            // A name that a template misses was added on the very line that uses it.
            Some((name, true)) if is_marked || !(fault.is_jinja && fault.is_render_error) => {
                return telling(SUBJECT + bonus, Tie::Subject { name: name.clone(), is_added: true });
            }
            _ => {}
        }
        if breaks_syntax {
            return telling(SYNTAX + bonus, Tie::Syntax);
        }
        if is_marked {
            // The line may have used that name before, and lost it to a change that we cannot see.
            let is_telling = delta.removed.iter().all(|input| self.clues.subject_in(&input.text).is_none());
            return Some(Pointer { worth: MARKED_LINE, tie: Some(Tie::MarkedLine), is_telling });
        }
        if fault.is_render_error || *site == Some(FaultSite::Machine) {
            return None;
        }
        let words = self.clues.changed_words(delta, whole, at_end, *site == Some(FaultSite::Remote));
        if !words.is_empty() {
            let is_telling = delta.inputs().any(|input| input.certainty == Certainty::Sure);
            return Some(Pointer { worth: WORDS, tie: Some(Tie::Words(words)), is_telling });
        }
        let (_, changed) = lead.relative.as_ref()?;
        let line = self.clues.line_in(&changed.state.name).and_then(|number| line_at(changed, number));
        if line.is_some_and(|line| delta.added.iter().any(|input| is_in_line(input, line))) {
            return Some(Pointer { worth: NUMBERED_LINE, tie: Some(Tie::MarkedLine), is_telling: false });
        }
        // The other state has just removed what the error misses.
        let is_removal = ["absent", "removed", "purged", "dead", "unmounted"]
            .iter()
            .any(|end| changed.state.function.ends_with(end));
        let name = subjects.iter().find(|subject| is_removal && ***subject == changed.state.name)?;
        let is_telling = delta.inputs().any(|input| input.role != Role::Declaration || input.key.is_empty());
        Some(Pointer { worth: WORDS, tie: Some(Tie::Subject { name: name.clone(), is_added: false }), is_telling })
    }

    /// What a change is worth where the error does not point at it.
    fn standing(&self, lead: &Lead, delta: &Delta, is_brought: bool) -> (u32, Strength) {
        let Symptom { site, passing, .. } = self.symptom;
        let counts =
            |input: &&Input| input.certainty == Certainty::Sure && (!is_harmless(input) || lead.relative.is_some());
        let sure = Vec::from_iter(delta.inputs().filter(counts));
        let if_alone = |is_enough| if is_enough { Strength::IfAlone } else { Strength::Weak };
        match &lead.relative {
            _ if sure.is_empty() => (DOUBTFUL, Strength::Weak),
            Some((Relative { is_required: true, is_named: true, .. }, _)) => {
                let has_new_content = sure.iter().any(|input| !is_harmless(input));
                (OWN_INPUT, if_alone(site.is_none() && passing.is_empty() && has_new_content))
            }
            Some((Relative { is_required: false, is_named: false, .. }, _)) => (DOUBTFUL, Strength::Weak),
            Some(_) => (OTHER_STATE, Strength::Weak),
            None if !is_brought && is_only_linking(&sure) => (OTHER_STATE - 1, if_alone(self.is_of_the_trees(lead))),
            None => {
                let has_own_lines = sure.iter().any(|input| matches!(input.role, Role::Declaration | Role::Route));
                let is_enough =
                    is_brought && site.is_none_or(|site| site == FaultSite::Thing) || self.is_of_the_trees(lead);
                (if has_own_lines { OWN_LINES } else { OWN_INPUT }, if_alone(is_enough))
            }
        }
    }

    /// Whether only a change of the trees can have brought the failure about. A missing variable may be the pillar's.
    fn is_of_the_trees(&self, lead: &Lead) -> bool {
        let Symptom { state, fault, error, .. } = self.symptom;
        let is_of_compiler = state.is_none() && (!self.clues.sls.is_empty() || error.contains("Top file"));
        (fault.is_render_error || is_of_compiler)
            && !error.contains("Jinja variable")
            && lead.effects.reads.unfollowed.is_none()
    }

    /// None for a key that a commit accounts for, and for one with no tie to the failure.
    pub fn weigh_key(&self, changed: &ChangedKey, spread: Spread) -> Option<Weighed> {
        let Symptom { minion, span, fault, .. } = self.symptom;
        let path = changed.path();
        let is_in_commit = |input: &Input| input.role == Role::Pillar && changed.meets(&PillarDelta::path_of(input));
        if self.period.whole.pillar().0.on(minion).inputs().any(is_in_commit) {
            return None;
        }
        let mut read = None;
        for lead in &self.leads {
            let is_neighbour = lead.relative.as_ref().is_some_and(|(it, _)| !it.is_required && !it.is_named);
            if let Some((certainty, is_content)) = lead.effects.reads.reads_key(changed.kind, &path)
                && !self.is_beside_the_point(is_content, lead)
            {
                read = read.max(Some(if is_neighbour { Certainty::Maybe } else { certainty }));
            }
        }
        // Where the pillar's commits tell all, a key that we only noticed now had changed before the last pass.
        let is_settled = |lead: &Lead| self.past.pillar_doubt(&lead.effects.reads, self.period).is_none();
        if changed.kind == FactKind::Pillar && !changed.is_dated && self.leads.iter().all(is_settled) && read.is_some()
        {
            return None;
        }
        let is_software = changed.kind == FactKind::Grain && SOFTWARE_GRAINS.contains(&&*changed.key);
        let worth = match read {
            Some(Certainty::Sure) => OWN_INPUT + u32::from(spread.stands_out()),
            Some(Certainty::Maybe) => DOUBTFUL,
            None if spread.stands_out() && (is_software || !self.knows_what_is_read()) => DOUBTFUL,
            None => return None,
        };
        let names_key = path.iter().chain([&changed.key]).any(|name| self.clues.subject_in(name).is_some());
        let names_value = changed.values[1].as_deref().is_some_and(|new| self.clues.has_value(new));
        let is_named = names_value || names_key && changed.change == FactChange::Removed;
        if !is_named && self.clearance(span.from).is_some() {
            return None;
        }
        let strength = match read {
            Some(_) if is_named => Strength::Telling,
            Some(Certainty::Sure) if fault.is_render_error && changed.is_dated => Strength::IfAlone,
            _ => Strength::Weak,
        };
        let suspect = FactSuspect { changed: changed.clone(), spread: Some(spread), read, is_named, trigger: None };
        let score = if is_named { worth + SUBJECT + MARGIN } else { worth };
        Some(Weighed { culprit: Culprit::Fact(suspect), score, time: span.from, strength })
    }
}
