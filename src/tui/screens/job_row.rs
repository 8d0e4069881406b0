//! What Jobs knows of one job.

use jiff::Timestamp;

use crate::engine::busy::busy_cause;
use crate::engine::results::Status;
use crate::engine::{Engine, Phase, Run, Tally};
use crate::salt::{Call, Client, Jid, MinionId, Starter};
use crate::tui::words::{self, Sign};

/// A row, from a run in memory or else from the cache's listing.
pub(super) struct JobRow<'a> {
    pub call: Option<&'a Call>,
    pub user: &'a str,
    pub starter: Starter,
    pub target: &'a str,
    pub target_type: &'a str,
    pub time: Option<Timestamp>,
    pub tally: Option<Tally>,
    pub run: Option<&'a Run>,
    pub listed_minions: &'a [MinionId],
}

impl<'a> JobRow<'a> {
    pub fn of(jid: &Jid, engine: &'a Engine) -> Option<Self> {
        if let Some(run) = engine.runs.by_jid(jid) {
            let call = run.call.as_ref();
            let tally = Some(run.tally());
            return Some(Self {
                call,
                user: &run.user,
                starter: run.starter,
                target: &run.target,
                target_type: &run.target_type,
                time: run.started,
                tally,
                run: Some(run),
                listed_minions: &[],
            });
        }
        let listed = engine.listed.get(jid)?;
        let job = &listed.job;
        Some(Self {
            call: job.call.as_ref(),
            user: &job.user,
            starter: job.starter,
            target: &job.target,
            target_type: &job.target_type,
            time: jid.time(),
            tally: listed.tally,
            run: None,
            listed_minions: &job.minions,
        })
    }

    pub fn minions(&self) -> impl Iterator<Item = &'a MinionId> {
        self.run.into_iter().flat_map(|run| run.minion_slots().map(|(minion, _)| minion)).chain(self.listed_minions)
    }

    pub fn is_preview(&self) -> bool {
        self.call.is_some_and(Call::is_preview)
    }

    pub fn title(&self) -> String {
        format!(
            "{}{}",
            self.call.map(Call::title).unwrap_or_default(),
            if self.is_preview() { " (preview)" } else { "" }
        )
    }

    /// A schedule's name would not fit the user's column, so it goes with the function.
    pub fn user_and_function(&self) -> (&'a str, String) {
        match (self.starter, self.user.split_once(' ')) {
            (Starter::Schedule, Some((user, name))) => (user, format!("{name}: {}", self.title())),
            (Starter::SaltCall, _) if self.call.is_none() => ("minion", "states, by their progress".to_owned()),
            (Starter::SaltCall, _) => ("minion", self.title()),
            _ => (self.user, self.title()),
        }
    }

    pub fn signs(&self) -> Vec<(Sign, String)> {
        if let Some(run) = self.run {
            return words::run_signs(run, busy_cause(run).map_or(0, |cause| cause.minions.len()));
        }
        let is_runner = self.call.is_some_and(|call| call.function.starts_with(Client::Runner.prefix()));
        let signs = self.tally.into_iter().flat_map(|tally| words::tally_signs(tally, self.is_preview()));
        // A survey counts a runner's own row with the minions', so only the worst outcome is certain.
        let worded = signs.take(if is_runner { 1 } else { usize::MAX }).map(|(sign, count)| {
            let text = if is_runner { sign.word.to_owned() } else { format!("{count} {}", sign.word) };
            (sign, text)
        });
        worded.collect()
    }

    pub fn outcome(&self) -> Option<&'static str> {
        let tally = self.tally?;
        Some(if tally.open() > 0 {
            "running"
        } else if tally.bad() > 0 {
            "failed"
        } else if tally.of(Phase::Done(Status::Changed)) > 0 {
            "changed"
        } else {
            "ok"
        })
    }
}
