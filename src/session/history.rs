//! Past jobs: the job cache's listing, their outcomes, and the summaries that outlive that cache.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::Session;
use super::gate::Gate;
use super::job_reader::JobReader;
use super::message::Message;
use crate::engine::summaries::Summary;
use crate::engine::{Run, Snapshot, Survey};
use crate::salt::{Call, Jid, Job};
use crate::store::{journal, summaries};

/// How many of the newest state runs are read at the start, for each minion's last run. Over salt-api each read is a
/// runner on the master.
const FIRST_SURVEY: usize = 30;
const FIRST_SURVEY_API: usize = 3;
const SUMMARIES_HELD: usize = 300;

#[derive(Debug, Default)]
pub struct History {
    /// Oldest first.
    pub summaries: Vec<Arc<Summary>>,
    /// None until the job cache has been listed; then why it could not be, if it could not.
    pub listed: Option<Result<(), String>>,
    listing: bool,
    surveyed: BTreeSet<Jid>,
}

impl History {
    /// Adds summaries of runs that it has none of.
    pub(super) fn learn(&mut self, summaries: impl IntoIterator<Item = Summary>) {
        for summary in summaries {
            if let Err(at) = self.summaries.binary_search_by(|held| held.jid.cmp(&summary.jid)) {
                self.summaries.insert(at, Arc::new(summary));
            }
        }
        self.summaries.drain(..self.summaries.len().saturating_sub(SUMMARIES_HELD));
    }
}

impl Session {
    /// Loads what the console shows of the past, in the background.
    pub fn load_history(&mut self) {
        let Some(dir) = self.live.as_ref().map(|live| live.dir.join("runs")) else { return };
        self.read(|_| async move {
            let (summaries, _unreadable) = spawn_blocking(move || summaries::load(&dir)).await.ok()?;
            Some(Message::Summaries(summaries))
        });
        self.list_jobs();
    }

    pub fn list_jobs(&mut self) {
        let most = self.context.config.limits.jobs_listed;
        if self.live.is_some() && !std::mem::replace(&mut self.history.listing, true) {
            self.read(|gate| async move {
                Some(Message::Listing(gate.jobs(most).await.map_err(|error| error.to_string())))
            });
        }
    }

    /// Opens a job as a run. One wave of a rollout of ours opens as the whole rollout.
    pub fn open_job(&mut self, jid: &Jid) {
        let whole = self.live.as_ref().and_then(|live| journal::containing(&live.journals.dir, jid));
        let held = self.engine.runs.by_jid(jid).map(|run| (run.rollout.is_some(), run.jids.len()));
        if let Some(whole) =
            whole.filter(|whole| held.is_none_or(|(ours, jobs)| !ours && jobs < whole.account.jids().count()))
        {
            let id = self.engine.restore(whole.call, &whole.account);
            self.engine.runs.get_mut(id).into_iter().for_each(|run| run.arguments_withheld = whole.withheld);
        }
        self.engine.open_job(jid);
    }

    /// Reads the outcome of cached jobs, each once, without keeping their rows.
    pub fn survey(&mut self, jids: impl IntoIterator<Item = Jid>) {
        let jids: Vec<Jid> = jids.into_iter().filter(|jid| self.history.surveyed.insert(jid.clone())).collect();
        let Some(live) = self.live.as_mut().filter(|_| !jids.is_empty()) else { return };
        let masker = self.context.masker.clone();
        let (gate, reads, session) = (live.gate.clone(), live.reads.clone(), self.sender.clone());
        live.spawn(async move {
            let _turn = reads.acquire().await;
            for jid in jids {
                let Some(run) = read_run(gate.clone(), &jid).await else { continue };
                let masker = masker.clone();
                let judge = move || Message::Surveyed(jid, Survey::of(&run), Summary::of(&Snapshot::of(&run), &masker));
                if let Ok(message) = spawn_blocking(judge).await {
                    let _ = session.send(message).await;
                }
            }
        });
    }

    pub(super) fn receive_listing(&mut self, listing: Result<Vec<Job>, String>) {
        let first = self.history.listed.is_none() && self.engine.settings.follow_all;
        self.history.listing = false;
        self.history.listed = Some(listing.as_ref().map(drop).map_err(String::clone));
        let Ok(jobs) = listing else { return };
        let most = if self.live.as_ref().is_some_and(|live| live.is_api) { FIRST_SURVEY_API } else { FIRST_SURVEY };
        let state_jobs = jobs.iter().filter(|job| first && job.call.as_ref().is_some_and(Call::runs_states));
        let newest: Vec<Jid> = state_jobs.filter_map(|job| job.jid.clone()).take(most).collect();
        self.engine.on_listing(jobs);
        self.history.surveyed.retain(|jid| self.engine.listed.contains_key(jid));
        // The newest may still be under way, and is what Run and Triage first show.
        if let Some((latest, older)) = newest.split_first() {
            self.open_job(latest);
            self.survey(older.to_vec());
        }
    }
}

async fn read_run(gate: Gate, jid: &Jid) -> Option<Run> {
    let (record, mut pages) = JobReader::open(gate, jid.clone(), &[]).await.ok()??;
    let mut run = spawn_blocking(move || Run::from_record(&record)).await.ok()?;
    while pages.has_more() {
        let (jid, returns) = (jid.clone(), pages.next().await.ok()?);
        let grow = move || {
            run.absorb(Some(&jid), &returns);
            run
        };
        run = spawn_blocking(grow).await.ok()?;
    }
    Some(run)
}
