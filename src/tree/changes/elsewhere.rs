//! Weighs a change that the failing state does not read. Another state may have been providing what the error misses,
//! or may now be in its way.

use super::evidence::{Culprit, Tie, TreeSuspect};
use super::inquiry::{Inquiry, MARGIN, OTHER_STATE, OWN_LINES, SUBJECT, Strength, Weighed};
use super::past::{Snapshot, Step};
use super::symptom::{FaultSite, Symptom};
use super::window::{Arrival, TreeChange};
use crate::tree::paths::sls_name;
use crate::tree::reads::{Delta, Input, Role, TreeVersion};
use crate::tree::roots::TreeKind;

impl Inquiry<'_> {
    /// What a step changes in the minion's formulas and in its pillar, where that names what the error is about.
    pub fn mentions(&self, step: &Step) -> Delta {
        let Symptom { minion, fault, site, .. } = self.symptom;
        if fault.is_render_error
            || fault.is_of_pillar
            || *site == Some(FaultSite::Machine)
            || !self.clues.has_subjects()
        {
            return Delta::default();
        }
        let [before, after] = [&step.before, &step.after].map(|version| self.lines_in_use(version, step));
        let mut delta = Delta::between(&before, &after);
        delta.extend(step.pillar().0.clone());
        // The leads have told what matters of the files that they look at, except for the other states there.
        let is_judged = |input: &Input| {
            !input.path.ends_with(".sls")
                && self.leads.iter().any(|lead| lead.effects.reads.has_looked_for(&input.path))
        };
        delta.retain(|input| !is_judged(input) && self.clues.subject_in(&input.text).is_some());
        delta.on(minion)
    }

    fn lines_in_use(&self, version: &Snapshot, step: &Step) -> Vec<Input> {
        let span = &self.symptom.span;
        let mut files = Vec::new();
        for path in step.paths(TreeKind::States) {
            let is_data =
                [".yaml", ".yml", ".jinja"].iter().any(|end| path.ends_with(end)) && path.matches('/').count() == 1;
            let is_in_use = match sls_name(path) {
                Some(name) => span.sls.contains(&name),
                None => is_data && span.sls.iter().any(|sls| sls.split('.').next() == path.split('/').next()),
            };
            if is_in_use {
                files.push((path.to_owned(), None));
            }
        }
        // An SLS that leaves the top file or an include takes all its states with it.
        if step.changes_links(TreeKind::States) && span.job_sls.is_empty() {
            let [old, new] = [&step.before, &step.after].map(|side| side.routes(TreeKind::States));
            for name in span.sls.iter().filter(|name| old.to(name) != new.to(name)) {
                let Some(file) = version.sls(TreeKind::States, name) else { continue };
                let routes = version.routes(TreeKind::States).to(name);
                files.retain(|(path, _)| *path != file.path);
                files.extend(routes.iter().map(|route| (file.path.clone(), route.condition.clone())));
            }
        }
        let mut lines = Vec::new();
        for (path, condition) in files {
            let Some(file) = version.file(TreeKind::States, &path) else { continue };
            for line in file.text.lines().filter(|line| !line.trim_start().starts_with('#')) {
                let input = Input::new(TreeKind::States, &path, Role::Declaration, line.trim_end());
                lines.push(Input { condition: condition.clone(), ..input });
            }
        }
        lines
    }

    /// `whole` has the mentions of all the changes together.
    pub fn weigh_elsewhere(&self, change: &TreeChange, step: &Step, whole: &Delta) -> Option<Weighed> {
        let delta = self.mentions(step);
        let (name, is_added) = self.clues.changed_subject(&delta, whole, &[])?;
        // One more user of a server does not take it down.
        if is_added && self.symptom.site == Some(FaultSite::Remote) {
            return None;
        }
        let input = delta.inputs().find(|input| self.clues.is_about(input, name))?;
        let edited = change.edits.iter().find(|edit| edit.path == input.path).or(change.edits.first())?;
        let is_own_file = self.symptom.state.as_ref().is_some_and(|it| sls_name(&input.path).as_ref() == Some(&it.sls));
        let removes_its_state = delta.removed.iter().any(|input| input.text.strip_suffix(':') == Some(name));
        let (score, strength) = if is_added {
            (OTHER_STATE, Strength::Weak)
        } else if removes_its_state && !is_own_file && change.arrival != Arrival::EditedSince {
            (SUBJECT, Strength::Telling)
        } else {
            (OWN_LINES + MARGIN, Strength::Weak)
        };
        let ties = vec![Tie::Elsewhere { path: edited.path.clone() }, Tie::Subject { name: name.clone(), is_added }];
        Some(Weighed { culprit: Culprit::Tree(TreeSuspect::new(change, ties)), score, time: change.time, strength })
    }
}
