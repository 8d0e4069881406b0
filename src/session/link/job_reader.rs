//! Reads a cached job a few returns at a time, as the raw returns of a large fleet can outweigh our memory.

use std::collections::VecDeque;

use crate::master::Error;
use crate::salt::{Jid, JobRecord, MinionId, Return};
use crate::session::gate::Gate;

const RETURNS_PER_READ: usize = 128;
/// About a millisecond of the engine's work, at 200 states each.
const RETURNS_PER_PAGE: usize = 8;

pub struct JobReader {
    gate: Gate,
    jid: Jid,
    read: VecDeque<Return>,
    /// Minions whose returns are still on disk. Any that arrive after the job was opened come over the bus.
    unread: Vec<MinionId>,
}

impl JobReader {
    /// The job with its first returns, and the rest of those. None if the cache does not have it.
    pub async fn open(gate: Gate, jid: Jid, except: &[MinionId]) -> Result<Option<(JobRecord, Self)>, Error> {
        let Some((mut record, unread)) = gate.job_in_part(&jid, except, RETURNS_PER_READ).await? else {
            return Ok(None);
        };
        let read = record.returns.split_off(record.returns.len().min(RETURNS_PER_PAGE)).into();
        Ok(Some((record, Self { gate, jid, read, unread })))
    }

    pub fn has_more(&self) -> bool {
        !self.read.is_empty() || !self.unread.is_empty()
    }

    pub async fn next(&mut self) -> Result<Vec<Return>, Error> {
        if self.read.is_empty() {
            let minions = self.unread.drain(..self.unread.len().min(RETURNS_PER_READ)).collect();
            self.read = self.gate.job_returns(&self.jid, minions).await?.into();
        }
        Ok(self.read.drain(..self.read.len().min(RETURNS_PER_PAGE)).collect())
    }
}
