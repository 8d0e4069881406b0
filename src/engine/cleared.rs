//! The only kind of call that the gate takes.

use std::ops::Deref;

use crate::salt::inputs::{self, Comparison};
use crate::salt::restarts::Start;
use crate::salt::{Call, Client, Jid, MinionId, created};

pub(super) const FIND_JOB: &str = "saltutil.find_job";
pub(super) const IS_RUNNING: &str = "saltutil.is_running";

/// A call that only reads, or that comes from a confirmed proposal. There is no third way to make one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClearedCall(Call);

#[derive(Debug, thiserror::Error)]
#[error("{0} may change something, so it is sent only after a confirmation")]
pub struct NeedsProposal(String);

impl ClearedCall {
    pub fn reading(client: Client, call: &Call) -> Result<Self, NeedsProposal> {
        if call.only_reads(client) { Ok(Self(call.clone())) } else { Err(NeedsProposal(call.function.clone())) }
    }

    pub fn ping() -> Self {
        Self(Call::new("test.ping"))
    }

    /// Asks whether a minion runs each job in a process of its own.
    pub fn multiprocessing() -> Self {
        Self(Call::new("config.get").arg("multiprocessing"))
    }

    /// Asks for a minion's boot and process.
    pub(super) fn start() -> Self {
        Self(Start::call())
    }

    pub(super) fn find_job(jid: &Jid) -> Self {
        Self(Call::new(FIND_JOB).arg(jid))
    }

    pub(super) fn list_state_runs() -> Self {
        Self(Call::new(IS_RUNNING).arg("state.*"))
    }

    /// For a proposal's own calls. The layering test keeps every other file from using it.
    pub(super) fn of_proposal(call: Call) -> Self {
        Self(call)
    }

    /// The same preview for other SLS names. They go as a list, in which a minion reads no keyword.
    #[must_use]
    pub(super) fn previewing_states(&self, names: &[String]) -> Self {
        Self(Call { args: Vec::new(), ..self.0.clone() }.kwarg("mods", names).previewing())
    }

    /// Asks what goes into this state run. That renders what a preview of it would, and runs no state.
    pub(super) fn inputs(&self, comparison: Comparison) -> Self {
        Self(inputs::call(self, comparison))
    }

    /// This removal of created files for only these minions, and those of them that have anything to remove.
    pub(super) fn removing_on(&self, minions: Vec<MinionId>) -> (Self, Vec<MinionId>) {
        let (call, minions) = created::narrowed(self, minions);
        (Self(call), minions)
    }

    /// The same call with progress events turned on, if it can have them and does not say otherwise.
    #[must_use]
    pub(super) fn with_progress_events(&self) -> Self {
        let wanted = self.takes_state_events() && self.get("state_events").is_none();
        Self(if wanted { self.0.clone().kwarg("state_events", &true) } else { self.0.clone() })
    }
}

impl Deref for ClearedCall {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.0
    }
}
