//! Where each minion stands in a run, and how many stand there.

use super::results::Status;

/// Where one minion stands in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    Done(Status),
    Running,
    Queued,
}

impl Phase {
    /// What a report says of it now: without a return, a minion is never good.
    pub fn status(self) -> Status {
        match self {
            Self::Done(status) => status,
            Self::Running => Status::NoResponse,
            Self::Queued => Status::NotSent,
        }
    }

    pub fn is_bad(self) -> bool {
        matches!(self, Self::Done(status) if !status.is_good())
    }

    fn index(self) -> usize {
        match self {
            Self::Running => 0,
            Self::Queued => 1,
            Self::Done(status) => 2 + status as usize,
        }
    }
}

/// How many minions are in each phase.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally([usize; 9]);

impl Tally {
    pub fn of(&self, phase: Phase) -> usize {
        self.0[phase.index()]
    }

    pub(super) fn add(&mut self, phase: Phase) {
        self.0[phase.index()] += 1;
    }

    pub(super) fn remove(&mut self, phase: Phase) {
        self.0[phase.index()] -= 1;
    }

    pub fn total(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn open(&self) -> usize {
        self.of(Phase::Running) + self.of(Phase::Queued)
    }

    pub fn good(&self) -> usize {
        self.of(Phase::Done(Status::Ok)) + self.of(Phase::Done(Status::Changed))
    }

    pub fn bad(&self) -> usize {
        self.total() - self.open() - self.good()
    }
}
