//! What a headless command does and waits for. A method that waits steps the session until it has its answer.

use super::state::Session;
use crate::engine::results::Location;
use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::engine::{Aim, Confirmed, Notice, Query, QueryId, Refusal, RunId};
use crate::history::collector::{DatedCauses, RunQuery};
use crate::master::Error;
use crate::salt::target::{Target, TargetError};
use crate::salt::{Jid, MinionId};
use crate::session::context::Request;
use crate::session::news::News;

impl Session {
    /// Gives the run that this starts or adds to, where it is known at once.
    pub fn send(&mut self, confirmed: &Confirmed) -> Result<Option<RunId>, Refusal> {
        self.engine.send(confirmed)
    }

    pub fn start_ping(&mut self, aim: &Aim) -> Result<QueryId, TargetError> {
        self.engine.resolve(aim)
    }

    pub fn take_ping(&mut self, id: QueryId) -> Option<Query> {
        self.engine.take_query(id)
    }

    /// Sends no more of the run's waves.
    pub fn abort(&mut self, id: RunId, reason: StopReason) {
        self.engine.abort(id, reason);
    }

    /// Waits for none of the run's minions any longer.
    pub fn give_up(&mut self, id: RunId, why: GaveUp) {
        self.engine.give_up(id, why);
    }

    /// Adds a sentence to the run's report.
    pub fn note(&mut self, id: RunId, note: String) {
        if let Some(run) = self.engine.runs.get_mut(id) {
            run.note(note);
        }
    }

    /// Adds what the trees and the master's log say to a cause of the run.
    pub fn amend_cause(&mut self, id: RunId, key: u64, location: Option<Location>, detail: Vec<String>) {
        if let Some(run) = self.engine.runs.get_mut(id) {
            run.results.amend_cause(key, location, detail);
        }
    }

    /// Since when each cause of a run has been there, and its suspects. It is empty where the history cannot tell.
    pub async fn date_causes(&mut self, id: RunId) -> DatedCauses {
        let run = self.engine.runs.get(id).filter(|run| run.runs_states() && run.results.cause_count() > 0);
        let (Some(run), Some(live)) = (run, &self.live) else { return DatedCauses::default() };
        let (archive, run) = (live.history.archive().clone(), RunQuery::of(run, run.masker(&self.setup.masker)));
        self.drive(archive.date_quickly(run)).await.unwrap_or_else(|error| {
            self.warnings.push(format!("the causes are not dated: {error}"));
            DatedCauses::default()
        })
    }

    /// Steps the session until `work`, which uses its `Context`, is done.
    pub async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                () = self.step() => drop(self.set_warnings_aside()),
            }
        }
    }

    /// The problems that have come up and that nobody has been told of.
    pub fn take_warnings(&mut self) -> Vec<String> {
        while let Ok(request) = self.requests.try_recv() {
            if let Request::Warn(problem) = request {
                self.complain(problem);
            }
        }
        self.set_warnings_aside();
        std::mem::take(&mut self.warnings)
    }

    /// Reads the cached grains of the whole fleet, for a command that cannot go on without them.
    pub async fn load_fleet(&mut self) -> Result<(), Error> {
        let ids: Vec<_> = self.engine.fleet.minions().iter().map(|minion| minion.id.clone()).collect();
        self.load_grains(&ids).await
    }

    /// As [`Session::load_fleet`], for only these minions.
    pub async fn load_grains(&mut self, ids: &[MinionId]) -> Result<(), Error> {
        let Some(live) = &self.live else { return Ok(()) };
        let minions = live.gate.cached_minions(ids).await?;
        self.learn_minions(minions);
        Ok(())
    }

    /// Fetches the nodegroups if `target` names one. Over salt-api they take a runner, too slow to wait for each time.
    pub async fn prepare_target(&mut self, target: &Target) -> Result<(), Error> {
        if let Some(live) = self.live.as_ref().filter(|live| live.is_api && target.names_nodegroup()) {
            self.engine.settings.nodegroups = live.gate.nodegroups().await?;
        }
        Ok(())
    }

    /// The job as the cache has it now. It waits for no minion, and publishes nothing.
    pub async fn read_cached_job(&mut self, jid: &Jid) -> Result<RunId, String> {
        self.open_job(jid);
        let mut opened = None;
        let id = loop {
            self.step().await;
            for news in self.set_warnings_aside() {
                if let News::Engine(Notice::Opened(_, outcome)) = news {
                    opened = Some(outcome?);
                }
            }
            if let Some(id) = opened.filter(|_| !self.engine.is_reading()) {
                break id;
            }
        };
        // Only other jobs can tell that this one was stopped, or was one batch of several.
        self.list_jobs();
        while self.history.listed.is_none() {
            self.step().await;
            self.set_warnings_aside();
        }
        self.engine.note_other_batches(id);
        Ok(id)
    }

    /// Gives the rest of the news.
    fn set_warnings_aside(&mut self) -> Vec<News> {
        let mut others = Vec::new();
        for news in self.take_news() {
            match news {
                News::Engine(Notice::Problem(why)) => self.warnings.push(why),
                other => others.push(other),
            }
        }
        others
    }
}
