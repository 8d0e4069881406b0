//! State modules that the tree calls, and that a minion's Salt lacks or Salt 3008 would.

use std::collections::BTreeSet;

use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::diagnosis::DoctorNote;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::salt::state_modules::{is_shipped, was_ever_shipped};
use crate::salt::text::excerpt;

pub(super) fn state_modules(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let modules = match &evidence.modules {
        Ok(modules) => modules,
        Err(why) => return found.notes.push(DoctorNote::TreeNotSearched(why.clone())),
    };
    let names = |sls: &BTreeSet<String>| sls.iter().map(|name| excerpt(name)).collect::<Vec<_>>();
    let mut used = BTreeSet::new();
    for (minion, module, sls, release) in modules.uses() {
        used.insert(module);
        let loads = modules.loaded.get(minion).map(|loaded| loaded.contains(module));
        let kind = match loads {
            _ if is_shipped(module, release) => FindingKind::ModuleLeavesSalt { module: excerpt(module) },
            Some(false) => FindingKind::ModuleNotShipped { module: excerpt(module), release },
            None if was_ever_shipped(module) => FindingKind::ModuleNotShipped { module: excerpt(module), release },
            // An extension supplies it, or it was never Salt's own and the minion could not be asked.
            _ => continue,
        };
        let is_unconfirmed = loads.is_none() && !is_shipped(module, release);
        found.find(kind).on(minion, Observation::CalledIn { sls: names(sls), is_unconfirmed });
    }
    for (module, sls) in modules.in_tree.iter().filter(|(module, _)| !used.contains(module) && was_ever_shipped(module))
    {
        found.notes.push(DoctorNote::UnusedModuleLeavesSalt { module: module.clone(), sls: names(sls) });
    }
}
