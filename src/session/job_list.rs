//! Past jobs: the job cache's listing, their outcomes, and what the history says.

use std::collections::BTreeSet;

use super::gate::Gate;
use super::link::job_reader::JobReader;
use super::link::tasks::Tasks;
use super::message::Message;
use crate::engine::{Engine, Run, Survey};
use crate::history::feed::HistoryAnswers;
use crate::master::Error;
use crate::salt::{Call, Jid, Job, Starter};
use crate::worker::blocking;

/// How many of the newest state runs are read at the start, for each minion's last run. Over salt-api each read is a
/// runner on the master.
const FIRST_SURVEY: usize = 30;
const FIRST_SURVEY_API: usize = 3;

#[derive(Debug, Default)]
pub struct History {
    /// Somebody has run `collect` for this master, so the console opens on the Overview.
    pub is_collected: bool,
    /// None until the job cache has been listed; then why it could not be, if it could not.
    pub listed: Option<Result<(), Error>>,
    pub answers: HistoryAnswers,
    listing: bool,
    surveyed: BTreeSet<Jid>,
}

impl History {
    pub(super) fn list_jobs(&mut self, tasks: &mut Tasks, most: usize) {
        if !std::mem::replace(&mut self.listing, true) {
            tasks.read(|gate| async move { Some(Message::Listing(gate.jobs(most).await)) });
        }
    }

    /// Reads the outcome of cached jobs, each once, without keeping their rows.
    pub(super) fn survey(&mut self, tasks: &mut Tasks, mut jids: Vec<Jid>) {
        jids.retain(|jid| self.surveyed.insert(jid.clone()));
        if jids.is_empty() {
            return;
        }
        tasks.read_in_parts(|gate, session| async move {
            for jid in jids {
                let Some(run) = read_run(gate.clone(), &jid).await else { continue };
                let survey = blocking(move || Survey::of(&run)).await;
                let _ = session.send(Message::to_engine(move |engine| engine.on_survey(&jid, survey))).await;
            }
        });
    }

    /// Gives the state runs that the console reads at its start: the newest published one, and then the newest of any.
    pub(super) fn on_listing(
        &mut self,
        listing: Result<Vec<Job>, Error>,
        is_api: bool,
        engine: &mut Engine,
    ) -> Vec<Jid> {
        let is_first = self.listed.is_none() && engine.settings.follow_all;
        self.listing = false;
        self.listed = Some(listing.as_ref().map(drop).map_err(Error::clone));
        let Ok(jobs) = listing else { return Vec::new() };
        let mut state_jobs =
            Vec::from_iter(jobs.iter().filter(|job| is_first && job.call.as_ref().is_some_and(Call::runs_states)));
        if let Some(published) = state_jobs.iter().position(|job| job.starter == Starter::Master) {
            state_jobs[..=published].rotate_right(1);
        }
        let most = if is_api { FIRST_SURVEY_API } else { FIRST_SURVEY };
        let newest = state_jobs.iter().filter_map(|job| job.jid.clone()).take(most).collect();
        engine.on_listing(jobs);
        self.surveyed.retain(|jid| engine.listed.contains_key(jid));
        newest
    }
}

async fn read_run(gate: Gate, jid: &Jid) -> Option<Run> {
    let (record, mut pages) = JobReader::open(gate, jid.clone(), &[]).await.ok()??;
    let mut run = blocking(move || Run::from_record(&record)).await;
    while pages.has_more() {
        let jid = jid.clone();
        let returns = pages.next().await.ok()?;
        let grow = move || {
            run.absorb(Some(&jid), &returns);
            run
        };
        run = blocking(grow).await;
    }
    Some(run)
}
