//! The stretches of time whose jobs we have, and so the gaps between them.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::sql::{Statements, timestamp};
use super::tables::Tables;

/// A collector notes how far it has got twice in this time, so a stretch that ends this lately leaves no gap.
const JUST_NOW: Duration = Duration::from_mins(1);

/// The mark of when we last had every job. Unlike the end of the coverage, it goes back when the clock does.
pub(super) const LAST_READING: &str = "read";

/// Oldest first, with no two touching.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Coverage(pub Vec<Range<Timestamp>>);

impl Coverage {
    pub(super) fn read(tables: Tables) -> Result<Self> {
        let stretch = |row: &rusqlite::Row| Ok(timestamp(row.get(0)?)..timestamp(row.get(1)?));
        tables.sql.rows("SELECT start, finish FROM coverage ORDER BY start", [], stretch).map(Self)
    }

    pub fn start(&self) -> Option<Timestamp> {
        self.0.first().map(|stretch| stretch.start)
    }

    pub fn end(&self) -> Option<Timestamp> {
        self.0.last().map(|stretch| stretch.end)
    }

    pub fn holds(&self, time: Timestamp) -> bool {
        let after = self.0.partition_point(|stretch| stretch.start <= time);
        self.0[..after].last().is_some_and(|stretch| time <= stretch.end)
    }

    /// The stretches that both have.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut shared = Vec::new();
        for ours in &self.0 {
            let from = other.0.partition_point(|theirs| theirs.end <= ours.start);
            for theirs in other.0[from..].iter().take_while(|theirs| theirs.start < ours.end) {
                shared.push(ours.start.max(theirs.start)..ours.end.min(theirs.end));
            }
        }
        Self(shared)
    }

    /// What we did not see between the first stretch and `now`, oldest first.
    pub fn gaps(&self, now: Timestamp) -> Vec<Range<Timestamp>> {
        let open_end = self.end().filter(|end| *end + JUST_NOW < now).map(|_| now);
        let starts = self.0.iter().skip(1).map(|stretch| stretch.start).chain(open_end);
        self.0.iter().zip(starts).map(|(before, next)| before.end..next).filter(|gap| !gap.is_empty()).collect()
    }
}

impl Database {
    pub fn coverage(&mut self) -> Result<Coverage, HistoryError> {
        self.read(Coverage::read)
    }

    /// Notes that every job of this stretch has been recorded.
    pub fn cover(&mut self, stretch: Range<Timestamp>) -> Result<(), HistoryError> {
        let ends = [stretch.start.as_microsecond(), stretch.end.as_microsecond()];
        self.write_keeping_revision(|tables| {
            let sql = tables.sql;
            tables.set_mark(LAST_READING, ends[1])?;
            let touching = "DELETE FROM coverage WHERE finish >= ? AND start <= ? RETURNING start, finish";
            let merged: Vec<(i64, i64)> = sql.rows(touching, ends, |row| row.try_into())?;
            let widest = merged.iter().fold(ends, |[start, end], other| [start.min(other.0), end.max(other.1)]);
            sql.run("INSERT INTO coverage (start, finish) SELECT ?1, ?2 WHERE ?1 < ?2", widest).map(drop)
        })
    }
}
