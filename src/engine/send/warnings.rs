//! What an operator should know about a call before it is sent. `export::notes` puts these into words.

use super::request::RenderedSteps;
use crate::salt::functions::StateSource;
use crate::salt::{Call, MinionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SendWarning {
    /// It has `test=True`, which this function is not known to honour.
    TestIgnored(String),
    Mocked,
    /// The states come from the caller, and a preview still runs their `unless` and `onlyif`.
    CallerStates,
    /// Minions sync and load the custom modules of this environment.
    SyncsModules(String),
    RewritesPillarCache,
    /// These steps of a previewed orchestration run for real.
    RealSteps(Vec<String>),
    StepsUnknown,
    /// So many minions at once can overload the master's file server.
    AllAtOnce,
    /// These minions were sent the job before and never answered. A frozen one runs it when it wakes.
    MayRunTwice(Vec<MinionId>),
}

/// `job` is the call under the name that its job has.
pub fn of_call(job: &Call, steps: &RenderedSteps) -> Vec<SendWarning> {
    let mut warnings = Vec::new();
    if job.asks_for_test() && !job.is_preview() && job.facts().reads.is_none() {
        warnings.push(SendWarning::TestIgnored(job.function.clone()));
    }
    match (job.facts().states.filter(|_| job.is_preview()), steps) {
        (Some(StateSource::Caller), _) => warnings.push(SendWarning::CallerStates),
        (Some(StateSource::Orchestration), RenderedSteps::Unknown) => warnings.push(SendWarning::StepsUnknown),
        (Some(StateSource::Orchestration), RenderedSteps::Real(ids)) => {
            warnings.push(SendWarning::RealSteps(ids.clone()))
        }
        _ => {}
    }
    warnings.extend(job.is_mock().then_some(SendWarning::Mocked));
    warnings.extend(job.syncs_modules_of().map(SendWarning::SyncsModules));
    warnings.extend(job.rewrites_cached_pillar().then_some(SendWarning::RewritesPillarCache));
    warnings
}
