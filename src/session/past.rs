//! The console's use of the history. Tasks write and read the database, and the console sees only their last answers.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, sleep};

use super::collector::{Archive, CausePlaces, DatedCauses, DatedStatus, Effort, FollowNews, Tap};
use crate::engine::results::{Cause, Status};
use crate::engine::{Fleet, PastRun, Run, RunId};
use crate::history::{EntryList, EntryQuery, MinionCondition, MinionVerdict};
use crate::master::BusItem;
use crate::salt::{Jid, MinionId};
use crate::tree::{FileDiff, Revision};

/// The status is asked for again no sooner than this, or than ten times what it took.
const SHORTEST_REST: Duration = Duration::from_millis(500);
/// What the history has not stored by then is still in the job cache.
const LONGEST_CLOSE: Duration = Duration::from_millis(10);
const LATELY: Duration = Duration::from_hours(24);
const MOST_LATELY: usize = 2000;
const PROGRESS_EVERY: usize = 50;
/// A run can have thousands of causes, and only this many of the largest are dated.
const MOST_DATED_CAUSES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PastRequest {
    Status,
    /// These are kept up to date until the next such request.
    Entries(Option<EntryQuery>),
    Diff(Revision),
}

#[derive(Debug)]
pub struct FoundEntries {
    pub query: EntryQuery,
    pub list: EntryList,
    pub gaps: Vec<Range<Timestamp>>,
}

/// What the history last answered.
#[derive(Debug, Default)]
pub struct PastAnswers {
    /// Somebody has run `collect` for this master, so the console opens on the Overview.
    pub is_collected: bool,
    pub status: Option<DatedStatus>,
    /// The last day's entries.
    pub lately: EntryList,
    pub found: Option<FoundEntries>,
    /// For the causes of the run on screen.
    pub onsets: Option<(RunId, DatedCauses, CausePlaces)>,
    /// So many of so many jobs have been read from the job cache.
    pub reading: Option<(usize, usize)>,
    /// Returns arrive too fast to be stored yet, so the status lacks them.
    pub is_waiting: bool,
    /// Older jobs in the job cache that only `collect` reads.
    pub jobs_left: usize,
    /// Why the history is not being kept up to date.
    pub problem: Option<String>,
    pub revision: u64,
}

impl PastAnswers {
    pub fn onsets_of(&self, run: RunId) -> Option<&DatedCauses> {
        self.onsets.as_ref().filter(|(dated, ..)| *dated == run).map(|(_, onsets, _)| onsets)
    }

    pub fn places_of(&self, run: RunId) -> Option<&CausePlaces> {
        self.onsets.as_ref().filter(|(dated, ..)| *dated == run).map(|(.., places)| places)
    }
}

pub(super) enum PastUpdate {
    Followed(FollowNews),
    Ended(String),
    Status(Box<DatedStatus>, EntryList),
    Found(FoundEntries),
    Dated(RunId, DatedCauses, CausePlaces),
    Rested,
    Diff(Revision, Result<Vec<FileDiff>, String>),
}

/// A piece of work that tells of its results as it goes. The session runs it.
pub(super) type PastTask = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct PastKeeper<Tell> {
    pub archive: Archive,
    /// Set once the console has started the collector.
    pub tap: Option<Tap>,
    tell: Tell,
    query: Option<EntryQuery>,
    dated: Option<RunId>,
    /// Until then, a minion whose return is not stored yet would count as silent.
    has_caught_up: bool,
    is_in_step: bool,
    is_bus_open: bool,
    is_asking: bool,
    is_due: bool,
    is_closed: bool,
}

/// Hands an update to the session, and waits while that is busy.
pub(super) trait TellsSession: Clone + Send + Sync + 'static {
    fn tell(&self, update: PastUpdate) -> impl Future<Output = ()> + Send;
}

impl<Tell: TellsSession> PastKeeper<Tell> {
    pub fn new(archive: Archive, tell: Tell) -> Self {
        Self {
            archive,
            tap: None,
            tell,
            query: None,
            dated: None,
            has_caught_up: false,
            is_in_step: false,
            is_bus_open: false,
            is_asking: false,
            is_due: false,
            is_closed: false,
        }
    }

    pub fn start(&mut self, is_bus_open: bool) -> PastTask {
        let (archive, tap, tell) = (self.archive.clone(), self.tap.insert(Tap::default()).clone(), self.tell.clone());
        tap.set_open(true);
        tap.set_open(is_bus_open);
        Box::pin(async move {
            let (sender, mut news) = unbounded_channel();
            let report = move |news: FollowNews| {
                if !matches!(news, FollowNews::Reading(done, _) if done % PROGRESS_EVERY != 0) {
                    let _ = sender.send(news);
                }
            };
            let forward = async {
                while let Some(news) = news.recv().await {
                    tell.tell(PastUpdate::Followed(news)).await;
                }
            };
            let error = tokio::select! {
                error = archive.follow(&tap, Effort::Considerate, &report) => error,
                () = forward => return,
            };
            tell.tell(PastUpdate::Ended(error.to_string())).await;
        })
    }

    pub fn request(&mut self, request: PastRequest) -> Option<PastTask> {
        let (archive, tell) = (self.archive.clone(), self.tell.clone());
        match request {
            PastRequest::Status => {
                self.is_due = true;
                None
            }
            PastRequest::Entries(query) => {
                self.query = query;
                let query = self.query.clone()?;
                Some(Box::pin(async move { find(&archive, query, &tell).await }))
            }
            PastRequest::Diff(revision) => Some(Box::pin(async move {
                let files = archive.diff(revision.clone()).await.map_err(|error| error.to_string());
                tell.tell(PastUpdate::Diff(revision, files)).await;
            })),
        }
    }

    /// Asks anew for all that the console shows, if something has changed and the last asking has rested.
    pub fn ask(&mut self, fleet: &Fleet, watched: Option<&Run>) -> Option<PastTask> {
        let run = watched.filter(|run| run.results.cause_count() > 0 && run.runs_states());
        self.is_due |= run.is_some_and(|run| self.dated != Some(run.id));
        let has_new_gap = || self.is_in_step && self.tap.as_ref().is_some_and(Tap::has_gap);
        if !self.has_caught_up || self.is_asking || !self.is_due || has_new_gap() {
            return None;
        }
        (self.is_asking, self.is_due, self.dated) = (true, false, run.map(|run| run.id));
        let (archive, tell, query, is_in_step) =
            (self.archive.clone(), self.tell.clone(), self.query.clone(), self.is_in_step);
        let minions = fleet.minions().iter().map(|minion| minion.id.clone()).collect();
        let dating = run.map(|run| (run.id, to_date(run)));
        Some(Box::pin(async move {
            let began = Instant::now();
            let lately =
                EntryQuery { since: Some(Timestamp::now() - LATELY), limit: MOST_LATELY, ..EntryQuery::default() };
            match tokio::join!(archive.status(minions, is_in_step), archive.entries(lately)) {
                (Ok(status), Ok((lately, _))) => tell.tell(PastUpdate::Status(Box::new(status), lately)).await,
                (Err(error), _) | (_, Err(error)) => tell.tell(PastUpdate::Ended(error.to_string())).await,
            }
            if let Some(query) = query {
                find(&archive, query, &tell).await;
            }
            if let Some((id, (causes, returned))) = dating
                && let Ok((onsets, places)) = archive.date_and_place(causes, returned).await
            {
                tell.tell(PastUpdate::Dated(id, onsets, places)).await;
            }
            sleep(SHORTEST_REST.max(began.elapsed() * 10).min(Duration::from_secs(5))).await;
            tell.tell(PastUpdate::Rested).await;
        }))
    }

    /// Gives back only a diff, which is news for the console and not a lasting answer.
    pub fn receive(
        &mut self,
        update: PastUpdate,
        answers: &mut PastAnswers,
        fleet: &mut Fleet,
    ) -> Option<(Revision, Result<Vec<FileDiff>, String>)> {
        answers.revision += 1;
        match update {
            PastUpdate::Followed(FollowNews::Behind) => self.has_caught_up = false,
            PastUpdate::Followed(FollowNews::Reading(done, all)) => answers.reading = Some((done, all)),
            PastUpdate::Followed(FollowNews::CaughtUp(collected)) => {
                (answers.reading, answers.problem, answers.jobs_left) = (None, None, collected.left);
                (self.has_caught_up, self.is_in_step, self.is_due) = (true, self.is_bus_open, true);
            }
            PastUpdate::Followed(FollowNews::Recorded) => (self.has_caught_up, self.is_due) = (true, true),
            PastUpdate::Followed(FollowNews::Trouble(why) | FollowNews::BusLost(why)) | PastUpdate::Ended(why) => {
                // What was stored is still worth showing, beside the problem.
                self.is_due |= !std::mem::replace(&mut self.has_caught_up, true);
                (answers.reading, answers.problem, self.is_in_step) = (None, Some(why), false);
                answers.is_waiting = false;
                fleet.set_standings([]);
            }
            PastUpdate::Status(status, lately) => {
                let current = status.minions.iter().filter(|_| answers.problem.is_none());
                fleet.set_standings(current.filter_map(|(id, minion)| Some((id, as_past_run(minion)?))));
                (answers.status, answers.lately) = (Some(*status), lately);
                answers.is_waiting &= !self.has_caught_up;
            }
            PastUpdate::Found(found) if self.query.as_ref() == Some(&found.query) => answers.found = Some(found),
            PastUpdate::Found(_) => {}
            PastUpdate::Dated(run, onsets, places) => answers.onsets = Some((run, onsets, places)),
            PastUpdate::Rested => self.is_asking = false,
            PastUpdate::Diff(revision, files) => return Some((revision, files)),
        }
        None
    }

    pub fn offer(&mut self, items: &[BusItem], answers: &mut PastAnswers) {
        let offered = self.tap.as_ref().map_or(0, |tap| tap.offer(items));
        if offered > 0 && self.archive.note_traffic(offered) && self.is_in_step {
            self.has_caught_up = false;
            answers.revision += u64::from(!std::mem::replace(&mut answers.is_waiting, true));
        }
    }

    /// Leaving can ask for this twice, and waits for the disk only once.
    pub async fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.archive.close(LONGEST_CLOSE).await;
        }
    }

    pub fn set_bus_open(&mut self, is_open: bool) {
        (self.is_bus_open, self.is_in_step) = (is_open, self.is_in_step && is_open);
        self.tap.iter().for_each(|tap| tap.set_open(is_open));
    }
}

async fn find(archive: &Archive, query: EntryQuery, tell: &impl TellsSession) {
    let update = match archive.entries(query.clone()).await {
        Ok((list, coverage)) => {
            PastUpdate::Found(FoundEntries { query, list, gaps: coverage.gaps(coverage.end().unwrap_or_default()) })
        }
        Err(error) => PastUpdate::Ended(error.to_string()),
    };
    tell.tell(update).await;
}

/// A run's causes, and the time of the job that each of their minions answered.
pub(super) fn to_date(run: &Run) -> (Vec<Cause>, Vec<(MinionId, Timestamp)>) {
    let of_states = run.results.causes().into_iter().filter(|cause| !cause.is_health_check);
    let causes: Vec<Cause> = of_states.take(MOST_DATED_CAUSES).cloned().collect();
    let minions: std::collections::BTreeSet<_> = causes.iter().flat_map(|cause| &cause.minions).collect();
    let time_of = |minion: &MinionId| run.slots().get(minion)?.jid.as_ref().or(run.jids.first())?.time();
    let returned = minions.into_iter().filter_map(|minion| Some((minion.clone(), time_of(minion)?))).collect();
    (causes, returned)
}

fn as_past_run(minion: &MinionCondition) -> Option<PastRun> {
    let (status, preview) = match minion.condition {
        MinionVerdict::Failed => (Status::Failed, minion.is_failing_only_in_previews()),
        _ if minion.counts.changed > 0 => (Status::Changed, true),
        _ => (Status::Ok, false),
    };
    Some(PastRun { jid: Jid::at(minion.last_run?), status, counts: minion.counts, preview, was_busy: false })
}
