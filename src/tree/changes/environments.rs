//! The past of each environment, and which of them a minion has an SLS from.

use std::collections::HashMap;
use std::rc::Rc;

use super::past::Past;
use crate::salt::target::Verdict;
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::TreeVersion;
use crate::tree::roots::TreeKind;

pub struct Environments<'a> {
    /// Those that the master's config spells out. `base` is first.
    named: Vec<String>,
    open: Box<dyn Fn(&str) -> Past + 'a>,
    opened: HashMap<String, Rc<Past>>,
}

impl<'a> Environments<'a> {
    pub(in crate::tree) fn new(named: Vec<String>, open: impl Fn(&str) -> Past + 'a) -> Self {
        Self { named, open: Box::new(open), opened: HashMap::new() }
    }

    pub fn past(&mut self, saltenv: &str) -> Rc<Past> {
        Rc::clone(self.opened.entry(saltenv.to_owned()).or_insert_with(|| Rc::new((self.open)(saltenv))))
    }

    /// A return does not say which environment a state came from. Where its job names none either, these are the ones
    /// that have the SLS: those for which a top file gives it to the minion, if there are any.
    pub fn serving(&mut self, saltenv_of_job: &str, sls: &str, minion: &MinionFacts) -> Vec<Rc<Past>> {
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
                if route.condition.as_ref().is_none_or(|condition| condition.verdict(minion) != Verdict::No) {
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
}
