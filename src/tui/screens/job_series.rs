//! The runs that minions begin by themselves, which Jobs folds into one row for each schedule.

use foldhash::HashSet;

use super::job_row::JobRow;
use crate::engine::busy::busy_cause;
use crate::engine::{Engine, Phase};
use crate::salt::{Jid, MinionId, Starter};
use crate::tui::words::{self, BUSY, PHASES, Sign};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SeriesName {
    Schedule(String),
    /// The runs of `salt-call` and of `startup_states` that have this title, as those of a cron job do.
    OnMinions(String),
}

impl SeriesName {
    pub(super) fn of(row: &JobRow) -> Option<Self> {
        match row.starter {
            Starter::Master => None,
            Starter::Schedule => Some(Self::Schedule(row.user.to_owned())),
            Starter::SaltCall => Some(Self::OnMinions(row.title())),
        }
    }
}

/// How each minion's latest run of a series went. An earlier failure that a later run has mended does not count.
#[derive(Default)]
pub(super) struct SeriesOutcome {
    pub minions: Vec<MinionId>,
    /// Those whose latest run did not end well.
    pub failing: Vec<MinionId>,
    /// The latest runs whose returns have yet to be read.
    pub unread: Vec<Jid>,
    /// In the order of [`PHASES`].
    counts: [usize; PHASES.len()],
    busy: usize,
    is_preview: bool,
}

impl SeriesOutcome {
    /// `jids` are newest first.
    pub fn of(jids: &[Jid], engine: &Engine) -> Self {
        let mut outcome = Self { is_preview: true, ..Self::default() };
        let mut seen = HashSet::default();
        for jid in jids {
            let Some(row) = JobRow::of(jid, engine) else { continue };
            let minion = row.minions().next().cloned().unwrap_or_else(|| MinionId::new(row.target));
            if !seen.insert(minion.clone()) {
                continue;
            }
            outcome.is_preview &= row.is_preview();
            match row.tally {
                None => outcome.unread.push(jid.clone()),
                Some(_) if row.run.and_then(busy_cause).is_some() => outcome.busy += 1,
                Some(tally) => {
                    for (count, phase) in outcome.counts.iter_mut().zip(PHASES) {
                        *count += tally.of(phase);
                    }
                    if tally.bad() > 0 {
                        outcome.failing.push(minion.clone());
                    }
                }
            }
            outcome.minions.push(minion);
        }
        outcome.minions.sort();
        outcome.failing.sort();
        outcome
    }

    /// Worst first. What has not been read stands before what is good, so the row never looks better than it may be.
    pub fn signs(&self) -> Vec<(Sign, String)> {
        let mut signs = Vec::new();
        for (phase, count) in PHASES.into_iter().zip(self.counts) {
            if phase == Phase::Running {
                signs.push((BUSY, self.busy));
                signs.push((Sign { word: "unread", ..words::phase_sign(Phase::Queued, false) }, self.unread.len()));
            }
            signs.push((words::phase_sign(phase, self.is_preview), count));
        }
        let worded = |(sign, count): (Sign, usize)| {
            let text = format!("{count} {}", sign.word);
            (sign, text)
        };
        signs.into_iter().filter(|(_, count)| *count > 0).map(worded).collect()
    }
}
