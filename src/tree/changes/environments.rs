//! The past of each environment, and which of them a minion has an SLS from.

use std::collections::HashMap;
use std::rc::Rc;

use super::checkout::TimeWindow;
use super::evidence::{Confidence, Culprit, Suspect, Tie};
use super::past::Past;
use super::span::RunSpan;
use super::suspects::TreeSuspects;
use super::symptom::Symptom;
use crate::salt::target::Verdict;
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::{Route, TreeVersion};
use crate::tree::roots::TreeKind;
use crate::tree::text::fits;

pub struct Environments<'a> {
    /// Those that the master's config spells out. `base` is first.
    named: Vec<String>,
    /// Those, and the branches that gitfs serves.
    served: Vec<String>,
    open: Box<dyn Fn(&str) -> Past + 'a>,
    opened: HashMap<String, Rc<Past>>,
}

impl<'a> Environments<'a> {
    pub(in crate::tree) fn new(named: Vec<String>, served: Vec<String>, open: impl Fn(&str) -> Past + 'a) -> Self {
        Self { named, served, open: Box::new(open), opened: HashMap::new() }
    }

    fn past(&mut self, saltenv: &str) -> Rc<Past> {
        Rc::clone(self.opened.entry(saltenv.to_owned()).or_insert_with(|| Rc::new((self.open)(saltenv))))
    }

    /// `saltenv_of_job` is `base` where the job names none.
    pub fn suspects(&mut self, saltenv_of_job: &str, symptom: &Symptom) -> TreeSuspects {
        if let Some(saltenv) = &symptom.fault.saltenv
            && !symptom.fault.is_of_pillar
        {
            return self.past(saltenv).suspects(symptom);
        }
        let sls = symptom.state.as_ref().map_or("", |state| &state.sls);
        let usual = self.serving(saltenv_of_job, sls, &symptom.minion);
        let each = usual.iter().rev().map(|past| past.suspects(symptom));
        let mut found = each.max_by_key(TreeSuspects::confidence).unwrap_or_default();
        if found.confidence() == Some(Confidence::Likely) {
            return found;
        }
        // The minions that pass may well be in another environment.
        let alone = Symptom { passing: Vec::new(), ..symptom.clone() };
        for (name, past) in self.perhaps_serving(saltenv_of_job, sls, &symptom.minion, &symptom.span) {
            for suspect in past.suspects(&alone).ranked {
                let Some(suspect) = of_own_saltenv(suspect, &name, &usual, &symptom.span) else { continue };
                found.add(suspect);
            }
        }
        found
    }

    /// A return does not say which environment a state came from. Where its job names none either, these are the ones
    /// that have the SLS: those for which a top file gives it to the minion, if there are any.
    pub(super) fn serving(&mut self, saltenv_of_job: &str, sls: &str, minion: &MinionFacts) -> Vec<Rc<Past>> {
        if saltenv_of_job != "base" {
            return vec![self.past(saltenv_of_job)];
        }
        let mut names = self.named.clone();
        // With gitfs, only the top file tells which branches are environments.
        if let Some(top) = self.past("base").now().file(TreeKind::States, "top.sls") {
            let sections = top.root().children.iter().filter_map(|section| section.key.clone());
            names.extend(sections.filter(|name| !self.named.contains(name) && name != "include"));
        }
        if names.len() == 1 {
            return vec![self.past("base")];
        }
        let mut assigned = Vec::new();
        for name in &names {
            for route in self.past(name).now().routes(TreeKind::States).to(sls) {
                if may_reach(route, minion) {
                    assigned.push(route.environment.clone());
                }
            }
        }
        names.retain(|name| self.past(name).now().sls(TreeKind::States, sls).is_some());
        if names.iter().any(|name| assigned.contains(name)) {
            names.retain(|name| assigned.contains(name));
        }
        if names.is_empty() { vec![self.past("base")] } else { names.iter().map(|name| self.past(name)).collect() }
    }

    /// The master is not told of a `saltenv` in a minion's own config. These are the further environments which would
    /// have given the minion the SLS with that setting, already in the earlier run.
    pub(super) fn perhaps_serving(
        &mut self,
        saltenv_of_job: &str,
        sls: &str,
        minion: &MinionFacts,
        span: &RunSpan,
    ) -> Vec<(String, Rc<Past>)> {
        let mut found = Vec::new();
        if saltenv_of_job != "base" || self.served.len() == 1 {
            return found;
        }
        let usual = self.serving(saltenv_of_job, sls, minion);
        for name in self.served.clone() {
            let past = self.past(&name);
            // Such a minion reads only that environment's top file, and of it only the section of that name.
            let is_its_route = |route: &Route| fits(&route.environment, &name) && may_reach(route, minion);
            let is_given = !span.job_sls.is_empty() && past.now().sls(TreeKind::States, sls).is_some()
                || past.now().routes(TreeKind::States).to(sls).iter().any(is_its_route);
            let is_newer = !past.was_served_at(span.from) && self.past("base").was_served_at(span.from);
            if is_given && !is_newer && !usual.iter().any(|other| Rc::ptr_eq(other, &past)) {
                found.push((name, past));
            }
        }
        found
    }
}

fn may_reach(route: &Route, minion: &MinionFacts) -> bool {
    route.condition.as_ref().is_none_or(|condition| condition.verdict(minion) != Verdict::No)
}

/// A change that counts only if the minion has this `saltenv`. None for one that the `usual` environments have too.
pub(super) fn of_own_saltenv(mut suspect: Suspect, name: &str, usual: &[Rc<Past>], span: &RunSpan) -> Option<Suspect> {
    let Culprit::Tree(change) = &mut suspect.culprit else { return None };
    for past in usual {
        let period = past.period(TimeWindow { after: span.from, until: span.until });
        if period.changes.iter().any(|(other, _)| other.revision == change.revision) {
            return None;
        }
    }
    // An error that points at the change also shows that the minion is in its environment.
    if !change.ties.iter().any(|tie| matches!(tie, Tie::Subject { .. } | Tie::Words(_) | Tie::MarkedLine)) {
        suspect.confidence = Confidence::Possible;
    }
    change.ties.push(Tie::OwnSaltenv(name.to_owned()));
    Some(suspect)
}
