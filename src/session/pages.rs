//! Reads a cached job a few hundred returns at a time, as the raw returns of a large fleet can outweigh our memory.

use std::collections::HashSet;

use super::gate::Gate;
use crate::master::Error;
use crate::salt::{Jid, JobRecord, MinionId};

const RETURNS_PER_PAGE: usize = 250;

pub(super) struct Pages {
    gate: Gate,
    jid: Jid,
    /// Minions whose returns we have, or have read.
    done: Vec<MinionId>,
    /// Minions whose returns are left for later pages.
    later: Vec<MinionId>,
}

impl Pages {
    pub fn new(gate: Gate, jid: Jid, except: Vec<MinionId>, fleet: impl Iterator<Item = MinionId>) -> Self {
        // A runner would read the whole job again for each page.
        let cache = gate.info().config.get("cachedir").as_str().map(|dir| std::path::Path::new(&*dir).join("jobs"));
        let on_disk = gate.has_own_job_cache() && cache.is_some_and(|dir| dir.read_dir().is_ok());
        let done: HashSet<&MinionId> = except.iter().collect();
        let later = if on_disk { fleet.filter(|minion| !done.contains(minion)).collect() } else { Vec::new() };
        Self { gate, jid, done: except, later }
    }

    pub fn has_more(&self) -> bool {
        !self.later.is_empty()
    }

    /// Each page has the job itself too.
    pub async fn next(&mut self) -> Result<Option<JobRecord>, Error> {
        self.later.drain(..self.later.len().min(RETURNS_PER_PAGE));
        let page = self.gate.job(&self.jid, &[&self.done[..], &self.later[..]].concat()).await;
        match &page {
            Ok(Some(record)) => {
                self.done.extend(record.returns.iter().map(|answer| answer.minion.clone()));
                // The rest of a job that was for few minions fits one last page.
                let left = record.job.minions.len().saturating_sub(self.done.len());
                self.later.truncate(if left <= RETURNS_PER_PAGE { 1 } else { usize::MAX });
            }
            // A job that has returns and no load shows only once one of those is asked for.
            Ok(None) => self.later.truncate(1),
            Err(_) => self.later.clear(),
        }
        page
    }
}
