//! How much we have seen of each member, and so of each minion.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Result};

use crate::history::coverage::Coverage;
use crate::history::reading::{ANY_MINION, UnreadReason};
use crate::history::sql::{JsonColumn, Micros, Statements, is_ahead, json_in};
use crate::history::tables::Tables;
use crate::salt::members::{MemberSet, Membership};

#[derive(Debug, Clone, Default)]
pub struct MemberSight {
    coverage: Coverage,
    /// The newest job that it could not read, and that may have been any of its minions'.
    unread: Option<(Micros, UnreadReason)>,
    /// It has every job until then.
    read_until: Option<Timestamp>,
    /// Why it is away. One that is not, and has no `read_until`, is still being read.
    absence: Option<String>,
    /// How long its job cache keeps a job.
    keeps_jobs_for: Duration,
}

impl MemberSight {
    pub fn new(read_until: Option<Timestamp>, absence: Option<String>, keeps_jobs_for: Duration) -> Self {
        Self { read_until, absence, keeps_jobs_for, ..Self::default() }
    }

    pub(super) fn read(tables: Tables) -> Result<Self> {
        let newest = "SELECT time, why FROM unread WHERE minion = ? AND why <> ? ORDER BY time DESC LIMIT 1";
        let wanted = (ANY_MINION, JsonColumn(UnreadReason::Unaddressed));
        let unread = tables.sql.row(newest, wanted, |row| Ok((row.get(0)?, json_in(row, 1)?))).optional()?;
        Ok(Self { coverage: Coverage::read(tables)?, unread, ..Self::default() })
    }

    /// Takes what `stored` has read from the member's history.
    pub fn take_stored(&mut self, stored: Self) {
        self.coverage = stored.coverage;
        self.unread = stored.unread;
    }

    fn is_present(&self) -> bool {
        self.absence.is_none() && self.read_until.is_some()
    }
}

/// A member whose latest jobs we lack.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AbsentMember {
    pub name: String,
    /// None while its job cache is still being read.
    pub why: Option<String>,
}

#[derive(Debug, Default)]
pub struct FleetSight {
    pub membership: Arc<Membership>,
    /// In the order of the profile.
    pub members: Vec<MemberSight>,
}

/// What bears on the minions that have the same masters.
pub struct Sight {
    pub gaps: Vec<Range<Timestamp>>,
    /// Since then we have had every job.
    pub whole_since: Option<Micros>,
    pub unread: Option<(Micros, UnreadReason)>,
    /// None of their masters is there.
    pub is_blind: bool,
    /// At least one of them is not.
    pub is_partial: bool,
}

impl Sight {
    pub fn of(coverage: &Coverage, now: Timestamp) -> Self {
        let starts = coverage.0.iter().map(|stretch| stretch.start.as_microsecond());
        let whole_since = starts.filter(|start| !is_ahead(*start, now.as_microsecond())).max();
        Self { gaps: coverage.gaps(now), whole_since, unread: None, is_blind: false, is_partial: false }
    }
}

impl FleetSight {
    /// Every member that is there has been read until then.
    pub fn read_until(&self) -> Option<Timestamp> {
        self.present().among(self.membership.chosen()).iter().filter_map(|it| self.members[it].read_until).min()
    }

    /// Those of `members` whose latest jobs we lack.
    pub fn absent(&self, members: MemberSet) -> Vec<AbsentMember> {
        let absent = |member: usize| AbsentMember {
            name: self.membership.members()[member].clone(),
            why: self.members[member].absence.clone(),
        };
        members.without(self.present()).iter().map(absent).collect()
    }

    /// A member that is away does not count where another has the minion.
    pub(in crate::history) fn of(&self, masters: MemberSet, now: Timestamp) -> Sight {
        let present = masters.among(self.present());
        let counted = if present.is_empty() { masters } else { present };
        let unread = counted.iter().filter_map(|member| self.members[member].unread).max_by_key(|(time, _)| *time);
        Sight {
            unread,
            is_blind: present.is_empty(),
            is_partial: present != masters,
            ..Sight::of(&self.coverage_of(counted, now), now)
        }
    }

    /// The stretches in which we have the jobs of all the members that are there.
    pub fn coverage(&self, now: Timestamp) -> Coverage {
        let chosen = self.membership.chosen();
        let present = self.present().among(chosen);
        self.coverage_of(if present.is_empty() { chosen } else { present }, now)
    }

    fn coverage_of(&self, members: MemberSet, now: Timestamp) -> Coverage {
        let sights = || members.iter().map(|member| &self.members[member]);
        let Some(earliest) = sights().filter_map(|sight| sight.coverage.start()).min() else {
            return Coverage::default();
        };
        let mut common = Coverage(vec![earliest..Timestamp::MAX]);
        for sight in sights().filter(|sight| sight.coverage.start().is_some()) {
            let mut own = sight.coverage.clone();
            // Its history begins with its oldest job. It had none before that, as far back as its cache would show one.
            let cached_since = now.checked_sub(sight.keeps_jobs_for).unwrap_or(earliest);
            if let Some(first) = own.0.first_mut() {
                first.start = first.start.min(cached_since);
            }
            if let (Some(last), Some(_)) = (own.0.last_mut(), sight.read_until) {
                last.end = last.end.max(now);
            }
            common = common.shared_with(&own);
        }
        common
    }

    fn present(&self) -> MemberSet {
        (0..self.members.len()).filter(|member| self.members[*member].is_present()).collect()
    }
}
