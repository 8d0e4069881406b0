//! What a headless command does and waits for. A method that waits steps the session until it has its answer.

use super::state::Session;
use crate::engine::results::Location;
use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::engine::{Confirmed, Notice, Query, Refusal, RunId};
use crate::history::collector::{DatedCauses, RunQuery};
use crate::master::Error;
use crate::salt::{Jid, MinionId};
use crate::session::context::{Request, learn_minions};
use crate::session::gap::Gathered;
use crate::session::news::News;

impl Session {
    /// Gives the run that this starts or adds to, where it is known at once.
    pub fn send(&mut self, confirmed: &Confirmed) -> Result<Option<RunId>, Refusal> {
        self.engine.send(confirmed)
    }

    /// A query that a task waits for.
    pub fn open_query(&self) -> Option<&Query> {
        self.askers.keys().find_map(|id| self.engine.query(*id))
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
        let archive = live.history.archive().clone();
        let run = RunQuery::of(run, run.masker(&self.setup.masker));
        self.drive(archive.date_quickly(run)).await.unwrap_or_else(|error| {
            self.warnings.push(format!("the causes are not dated: {error}"));
            DatedCauses::default()
        })
    }

    /// Steps the session until `work`, which uses its `Context`, is done.
    pub async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = self.step_until(|_| None) => never,
        }
    }

    /// Steps the session until `look` gives something. It gets the session before the first step, and after each.
    pub async fn step_until<T>(&mut self, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(found) = look(self) {
                return found;
            }
            self.set_warnings_aside();
            self.step().await;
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
        let minions = live.context.gate.cached_minions(ids).await?;
        learn_minions(&mut self.engine, minions);
        Ok(())
    }

    /// The job as the cache has it now. It waits for no minion, and publishes nothing.
    pub async fn read_cached_job(&mut self, jid: &Jid) -> Gathered<RunId> {
        self.open_job(jid);
        let opened = |news: &News| match news {
            News::Engine(Notice::Opened(_, outcome)) => Some(outcome.clone()),
            _ => None,
        };
        let id = self.step_until(|session| session.news.iter().find_map(opened)).await?;
        self.step_until(|session| (!session.engine.is_reading()).then_some(())).await;
        // Only other jobs can tell that this one was stopped, or was one batch of several.
        self.list_jobs();
        self.step_until(|session| session.history.listed.is_some().then_some(())).await;
        self.engine.note_other_batches(id);
        Ok(id)
    }

    /// The rest of the news is dropped, as it is for a console.
    fn set_warnings_aside(&mut self) {
        for news in self.take_news() {
            if let News::Engine(Notice::Problem(why)) = news {
                self.warnings.push(why);
            }
        }
    }
}
