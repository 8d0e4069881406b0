//! The rules. Each reads the evidence and adds what it finds.

mod branches;
mod keys;
mod mine;
mod minions;
mod past;
mod reactors;
mod switches;
mod unseen;
mod upgrade;

use super::diagnosis::Diagnosis;
use super::diagnosis::DiagnosisBuilder;
use super::evidence::Evidence;

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let rules = [
        reactors::missing_files,
        mine::interval,
        mine::empty,
        mine::pillar,
        minions::versions,
        past::modules,
        upgrade::state_modules,
        keys::pending,
        keys::denied,
        keys::shared,
        minions::silent,
        minions::clocks,
        minions::long_jobs,
        past::highstates,
        switches::left_disabled,
        branches::merged,
        unseen::stalled_remotes,
        unseen::unreported_schedules,
    ];
    let mut found = DiagnosisBuilder::default();
    for rule in rules {
        rule(evidence, &mut found);
    }
    found.finish()
}
