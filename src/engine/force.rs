//! The ways to stop a job that is running.

use crate::salt::{Call, Data};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Force {
    /// Ends a state run before its next state.
    Gently,
    Terminate,
    Kill,
}

impl Force {
    pub const ALL: [Self; 3] = [Self::Gently, Self::Terminate, Self::Kill];

    pub fn function(self) -> &'static str {
        match self {
            Self::Gently => "state.soft_kill",
            Self::Terminate => "saltutil.term_job",
            Self::Kill => "saltutil.kill_job",
        }
    }

    pub fn works_on(self, call: &Call) -> bool {
        self != Self::Gently || call.facts().stops_gently
    }

    /// The job that `call` stops and how, if it is such a call.
    pub(super) fn of_call(call: &Call) -> Option<(String, Self)> {
        let force = Self::ALL.into_iter().find(|force| force.function() == call.function)?;
        let jid = call.get("jid").or(call.args.first().map(Data::value))?;
        Some((jid.text().into_owned(), force))
    }
}
