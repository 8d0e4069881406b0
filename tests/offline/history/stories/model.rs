//! The rules of `status` for one minion, written as plainly as they can be. It keeps every run in a list, in the order
//! in which they really ran, and knows nothing of job ids, clocks or files.

use std::collections::BTreeMap;

use saltdeck::history::MinionVerdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    WouldChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Whole,
    Stopped,
    /// It never returned.
    Lost,
}

#[derive(Debug, Clone)]
pub struct Run {
    /// `highstate`, an SLS, or a single state.
    pub scope: &'static str,
    pub is_preview: bool,
    pub ending: Ending,
    /// Of the states that it reached.
    pub results: Vec<(&'static str, Outcome)>,
    /// Its return can be read, or was while it could be.
    pub is_readable: bool,
}

impl Run {
    fn is_whole_highstate(&self) -> bool {
        self.scope == "highstate" && !self.is_preview && self.ending == Ending::Whole
    }
}

#[derive(Debug, Clone, Default)]
pub struct Minion {
    pub runs: Vec<Run>,
    /// It has answered nothing since the last job that it was sent.
    pub is_silent: bool,
}

impl Minion {
    pub fn verdict(&self) -> MinionVerdict {
        // A highstate makes up for whatever could not be read before it.
        let last_highstate = self.runs.iter().rposition(Run::is_whole_highstate);
        let counts = |(at, run): &(usize, &Run)| run.is_readable || Some(*at) >= last_highstate;

        let (mut applied, mut previewed) = (BTreeMap::new(), BTreeMap::new());
        let mut unfinished = Vec::new();
        for (_, run) in self.runs.iter().enumerate().filter(counts) {
            for &(state, outcome) in &run.results {
                if run.is_preview {
                    previewed.insert(state, outcome);
                } else {
                    applied.insert(state, outcome);
                    previewed.remove(state);
                }
            }
            match run.ending {
                _ if run.is_preview => {}
                Ending::Stopped | Ending::Lost => unfinished.push(run.scope),
                Ending::Whole => unfinished.retain(|scope| *scope != run.scope && run.scope != "highstate"),
            }
        }

        if applied.values().chain(previewed.values()).any(|outcome| *outcome == Outcome::Failed) {
            MinionVerdict::Failed
        } else if self.is_silent {
            MinionVerdict::NoResponse
        } else if !unfinished.is_empty() || applied.is_empty() && previewed.is_empty() {
            MinionVerdict::Stale
        } else if previewed.values().any(|outcome| *outcome == Outcome::WouldChange) {
            MinionVerdict::Drifting
        } else {
            MinionVerdict::Ok
        }
    }
}
