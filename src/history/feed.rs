//! A session's use of the history. One task collects and asks, and the console reads what that task last published.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::collector::{Archive, CausePlaces, CollectError, DatedCauses, EventQueue, FollowNews, RunHistory, RunQuery};
use super::status::FleetStatus;
use crate::engine::journal::Check;
use crate::engine::results::Status;
use crate::engine::{Engine, Mute, PastRun, Recorded, RunId, elapsed};
use crate::history::{Comparison, EntryList, EntryQuery, MinionCondition, MinionVerdict, Staleness};
use crate::master::BusItem;
use crate::salt::{Call, Jid, JobEvent, MinionId};
use crate::store::mutes;

/// The queries run again no sooner than ten times what they took, within these bounds.
const SHORTEST_COOLDOWN: Duration = Duration::from_millis(500);
const LONGEST_COOLDOWN: Duration = Duration::from_secs(5);
/// A minion goes stale with no event, so the status is never older than this. That reads only our own database.
const OLDEST_STATUS: Duration = Duration::from_mins(1);
/// What the history has not stored by then is still in the job cache.
const LONGEST_CLOSE: Duration = Duration::from_millis(10);
const LONGEST_CLOSE_OF_COMMAND: Duration = Duration::from_secs(1);
const LONGEST_LAST_WRITE: Duration = Duration::from_secs(5);
const LATELY: Duration = Duration::from_hours(24);
const MOST_LATELY: usize = 2000;
const PROGRESS_EVERY: usize = 50;

#[derive(Debug)]
pub struct FoundEntries {
    pub query: EntryQuery,
    pub list: EntryList,
    pub gaps: Vec<Range<Timestamp>>,
}

/// What the history last answered. Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct HistoryAnswers {
    pub status: Option<Arc<FleetStatus>>,
    /// Until there is a status: that of the jobs which have been read so far. It is shown, and nothing acts on it.
    pub partial: Option<Arc<FleetStatus>>,
    /// The last day's entries.
    pub lately: Arc<EntryList>,
    pub found: Option<Arc<FoundEntries>>,
    /// For the run on screen.
    pub run: Option<(RunId, Arc<RunHistory>)>,
    /// So many of so many jobs have been read from the job cache.
    pub reading: Option<(usize, usize)>,
    /// Returns arrive too fast to be stored yet, so the status lacks them.
    pub is_waiting: bool,
    /// Older jobs in the job cache that only `collect` reads.
    pub jobs_left: usize,
    /// Why the history is not being kept up to date, and why the last query failed.
    pub collector_problem: Option<String>,
    pub query_problem: Option<String>,
    /// The minions' mutes, once their file has changed, as it does with `saltdeck mute`.
    pub mutes: Option<Arc<Vec<Mute>>>,
    pub revision: u64,
}

impl HistoryAnswers {
    pub fn problem(&self) -> Option<&String> {
        self.collector_problem.as_ref().or(self.query_problem.as_ref())
    }

    /// The status, unless it is known to lack returns that are still to be stored.
    pub fn settled_status(&self) -> Option<&FleetStatus> {
        let is_behind = self.is_waiting || self.reading.is_some() || self.problem().is_some();
        if is_behind { None } else { self.status.as_deref() }
    }

    fn of_run(&self, run: RunId) -> Option<&RunHistory> {
        self.run.as_ref().filter(|(asked, _)| *asked == run).map(|(_, history)| &**history)
    }

    pub fn onsets_of(&self, run: RunId) -> Option<&DatedCauses> {
        self.of_run(run).map(|history| &history.onsets)
    }

    pub fn places_of(&self, run: RunId) -> Option<&CausePlaces> {
        self.of_run(run).map(|history| &history.places)
    }

    pub fn comparison_of(&self, run: RunId) -> Option<&Comparison> {
        self.of_run(run).map(|history| &history.comparison)
    }
}

/// What the console shows. Any change of it, also one to the same value, runs the queries again.
#[derive(Clone, Default)]
struct Wanted {
    minions: Vec<MinionId>,
    run: Option<(RunId, Arc<RunQuery>)>,
    /// Until the job cache has been read once, a minion whose return is not stored yet would count as silent.
    has_caught_up: bool,
}

/// The ends that the session and its task share.
#[derive(Clone)]
struct Channels {
    archive: Archive,
    queue: EventQueue,
    wanted: watch::Sender<Wanted>,
    search: watch::Sender<Option<EntryQuery>>,
    answers: watch::Sender<HistoryAnswers>,
}

pub struct HistoryFeed {
    channels: Channels,
    answers: watch::Receiver<HistoryAnswers>,
    is_started: bool,
    is_closed: bool,
    /// The revision of the fleet, and the run with its revision, that `Wanted` was last made from.
    asked_fleet: Option<u64>,
    asked_run: Option<(RunId, u64)>,
    /// The revision of the answers at that time.
    asked_at: u64,
}

impl HistoryFeed {
    pub fn new(archive: Archive) -> Self {
        let (answers, receiver) = watch::channel(HistoryAnswers::default());
        let queue = archive.new_queue();
        let (wanted, search) = Default::default();
        Self {
            channels: Channels { archive, queue, wanted, search, answers },
            answers: receiver,
            is_started: false,
            is_closed: false,
            asked_fleet: None,
            asked_run: None,
            asked_at: 0,
        }
    }

    pub fn archive(&self) -> &Archive {
        &self.channels.archive
    }

    /// The console's task, unless it has been started already.
    pub fn start(&mut self) -> Option<impl Future<Output = ()> + use<>> {
        let channels = self.channels.clone();
        let task = async move {
            tokio::join!(channels.collect(), channels.keep_status(), channels.keep_search(), channels.keep_mutes());
        };
        (!std::mem::replace(&mut self.is_started, true)).then_some(task)
    }

    /// It can be cancelled without loss.
    pub async fn next_answers(&mut self) -> Option<HistoryAnswers> {
        self.answers.changed().await.ok()?;
        Some(self.answers.borrow_and_update().clone())
    }

    pub fn refresh(&self) {
        self.channels.refresh();
    }

    /// A task that takes the health checks of a journal into the history.
    pub fn record_checks(&self, call: Call, checks: Vec<Check>) -> impl Future<Output = ()> + use<> {
        let channels = self.channels.clone();
        async move {
            if let Err(error) = channels.archive.record_checks(call, checks).await {
                channels.publish(|answers| answers.query_problem = Some(error.to_string()));
            }
            channels.refresh();
        }
    }

    /// The entries are kept up to date until the next search.
    pub fn search(&self, query: Option<EntryQuery>) {
        self.channels.search.send_replace(query);
    }

    /// Keeps the queries about the fleet and the run on screen.
    pub fn follow(&mut self, engine: &Engine) {
        if !self.is_started {
            return;
        }
        if self.asked_fleet != Some(engine.fleet.revision) {
            self.asked_fleet = Some(engine.fleet.revision);
            let minions = engine.fleet.minions().iter().filter(|minion| minion.resource.is_none());
            let minions = Vec::from_iter(minions.map(|minion| minion.id.clone()));
            self.channels
                .wanted
                .send_if_modified(|wanted| std::mem::replace(&mut wanted.minions, minions) != wanted.minions);
        }
        let watched = engine.runs.watched.and_then(|id| engine.runs.get(id));
        let Some(run) = watched.filter(|run| run.runs_states()) else { return };
        // A run that is under way changes with each return, so it is asked about anew only after each answer.
        let answered = self.answers.borrow().revision;
        let is_due = self.asked_run.is_none_or(|(id, revision)| {
            id != run.id || revision != run.revision && (answered != self.asked_at || !run.is_active())
        });
        if is_due {
            self.asked_run = Some((run.id, run.revision));
            self.asked_at = answered;
            let query = RunQuery::of(run, run.screen_masker(&self.archive().setup().masker));
            self.channels.wanted.send_modify(|wanted| wanted.run = Some((run.id, Arc::new(query))));
        }
    }

    /// The console keeps every job. A command keeps only the state runs that it follows, and stores them as it ends.
    pub fn offer(&self, member: usize, items: &[BusItem], engine: &Engine) {
        let Channels { archive, queue, .. } = &self.channels;
        if !self.is_started && engine.settings.follow_all {
            return;
        }
        let kept = items.iter().filter(|item| self.is_started || is_of_state_run(item, engine));
        // A member's own history knows its minions by Salt's ids.
        let membership = &engine.fleet.routes.membership;
        let by_salt_id = |item: &BusItem| {
            if membership.has_members() { item.renamed(|name| MinionId::new(membership.salt_id(name))) } else { None }
        };
        let kept = Vec::from_iter(kept.map(|item| (item, by_salt_id(item))));
        let offered =
            queue.of_member(member).offer(kept.iter().map(|(item, own)| own.as_ref().unwrap_or(item)), archive.now());
        if self.is_started && offered > 0 && archive.note_traffic(offered) && !self.answers.borrow().is_waiting {
            self.channels.publish(|answers| answers.is_waiting = true);
        }
    }

    pub fn set_bus_open(&self, member: usize, is_open: bool) {
        let queue = self.channels.queue.of_member(member);
        if queue.is_open() != is_open {
            queue.set_open(is_open);
            self.refresh();
        }
    }

    /// Leaving can ask for this twice, and waits for the disk only once.
    pub async fn close(&mut self) -> Result<(), CollectError> {
        let Channels { archive, queue, .. } = &self.channels;
        if std::mem::replace(&mut self.is_closed, true) {
            return Ok(());
        }
        if self.is_started {
            archive.close(LONGEST_CLOSE).await;
            return Ok(());
        }
        let stored = timeout(LONGEST_LAST_WRITE, archive.record_queued(queue)).await.unwrap_or(Ok(()));
        archive.close(LONGEST_CLOSE_OF_COMMAND).await;
        stored
    }
}

fn is_of_state_run(item: &BusItem, engine: &Engine) -> bool {
    let BusItem::Event(event) = item else { return false };
    let (Some(JobEvent::New { jid }) | Some(JobEvent::Return { jid, .. })) = event.job_event() else { return false };
    engine.runs.by_jid(jid).is_some_and(|run| run.runs_states())
}

fn cooldown_after(began: Instant) -> Duration {
    (began.elapsed() * 10).clamp(SHORTEST_COOLDOWN, LONGEST_COOLDOWN)
}

impl Channels {
    fn publish(&self, change: impl FnOnce(&mut HistoryAnswers)) {
        self.answers.send_modify(|answers| {
            change(answers);
            answers.revision += 1;
        });
    }

    fn refresh(&self) {
        self.wanted.send_modify(|_| {});
    }

    async fn collect(&self) {
        let report = |news: FollowNews| {
            match news {
                FollowNews::Reading(done, all) => {
                    // The counts in between go out with whatever is published next.
                    self.answers.send_if_modified(|answers| {
                        answers.reading = Some((done, all));
                        false
                    });
                    if done % PROGRESS_EVERY == 0 {
                        self.publish(|_| {});
                    }
                    return;
                }
                FollowNews::CaughtUp(collected) => self.publish(|answers| {
                    answers.reading = None;
                    answers.collector_problem = None;
                    answers.jobs_left = collected.left;
                }),
                FollowNews::Recorded | FollowNews::MemberProblem(_) => {}
                // What was stored is still worth showing, beside the problem.
                FollowNews::Problem(why) => self.publish(|answers| {
                    answers.reading = None;
                    answers.collector_problem = Some(why);
                }),
            }
            self.wanted.send_modify(|wanted| wanted.has_caught_up = true);
        };
        let error = self.archive.follow(&self.queue, &report).await;
        report(FollowNews::Problem(error.to_string()));
    }

    /// Runs the queries again if the data changed and the cooldown is over.
    async fn keep_status(&self) {
        self.keep_partial_status().await;
        let mut wanted = self.wanted.subscribe();
        loop {
            let began = Instant::now();
            let asked = wanted.borrow_and_update().clone();
            let outcome = self.query(asked).await;
            let patience = match &outcome {
                Ok(Some(due)) => elapsed(self.archive.now(), *due).min(OLDEST_STATUS),
                Err(error) if !error.is_lasting() => LONGEST_COOLDOWN,
                _ => OLDEST_STATUS,
            };
            let problem = outcome.err().map(|error| error.to_string());
            if self.answers.borrow().query_problem != problem {
                self.publish(|answers| answers.query_problem = problem);
            }
            self.search.send_modify(|_| {});
            let cooldown = cooldown_after(began);
            sleep(cooldown).await;
            let _ = timeout(patience.saturating_sub(cooldown), wanted.changed()).await;
            self.archive.calm().await;
        }
    }

    /// Ends once the job cache has been read. Where it is files, that is too soon for a partial status to be of use.
    async fn keep_partial_status(&self) {
        let mut wanted = self.wanted.subscribe();
        if self.archive.has_job_folders() {
            let _ = wanted.wait_for(|wanted| wanted.has_caught_up).await;
        }
        let mut rest = SHORTEST_COOLDOWN;
        while timeout(rest, wanted.wait_for(|wanted| wanted.has_caught_up)).await.is_err() {
            self.archive.calm().await;
            let began = Instant::now();
            let minions = wanted.borrow().minions.clone();
            // A database that fails here fails the reading too, which reports it.
            if !minions.is_empty()
                && let Ok(status) = self.archive.partial_status(minions).await
            {
                self.publish(|answers| answers.partial = Some(Arc::new(status)));
            }
            rest = cooldown_after(began);
        }
    }

    /// Tells when the status will next change by itself.
    async fn query(&self, Wanted { minions, run, .. }: Wanted) -> Result<Option<Timestamp>, CollectError> {
        let archive = &self.archive;
        let now = self.archive.now();
        let read_until = self.queue.read_until(now);
        let status = archive.status(minions, read_until).await?;
        let lately = EntryQuery { since: Some(now - LATELY), limit: MOST_LATELY, ..EntryQuery::default() };
        let (lately, _) = archive.entries(lately).await?;
        let next_due = read_until.and(status.next_due);
        self.publish(|answers| {
            answers.status = Some(Arc::new(status));
            answers.partial = None;
            answers.lately = Arc::new(lately);
            answers.is_waiting = archive.note_traffic(0) || answers.is_waiting && read_until < Some(now);
        });
        if let Some((id, run)) = run {
            let history = archive.run_history(run).await?;
            self.publish(|answers| answers.run = Some((id, Arc::new(history))));
        }
        Ok(next_due)
    }

    async fn keep_mutes(&self) {
        let changed = || {
            if let Ok(mutes) = mutes::load(&self.archive.dir().join(mutes::FILE)) {
                self.publish(|answers| answers.mutes = Some(Arc::new(mutes)));
            }
            self.refresh();
        };
        self.archive.watch_mutes(changed).await;
    }

    async fn keep_search(&self) {
        let mut search = self.search.subscribe();
        loop {
            let query = search.borrow_and_update().clone();
            // A database that fails here fails the status too, which reports it and tries both again.
            if let Some(query) = query
                && let Ok((list, coverage)) = self.archive.entries(query.clone()).await
            {
                let gaps = coverage.gaps(coverage.end().unwrap_or_default());
                self.publish(|answers| answers.found = Some(Arc::new(FoundEntries { query, list, gaps })));
            }
            let _ = search.changed().await;
        }
    }
}

/// What Fleet shows of a minion's place in the status.
pub fn recorded(minion: &MinionCondition) -> Recorded {
    let (status, preview) = match minion.condition {
        MinionVerdict::Failed => (Status::Failed, minion.is_failing_only_in_previews()),
        _ if minion.counts.changed > 0 => (Status::Changed, true),
        _ => (Status::Ok, false),
    };
    let sum = |time| PastRun { jid: Jid::at(time), status, counts: minion.counts, preview, was_busy: false };
    Recorded {
        sum: minion.last_run.map(sum),
        newest_job: minion.newest_job.map(Jid::at),
        is_silent: minion.silent_since.is_some(),
        is_unhealthy: minion.unhealthy.is_some(),
        doubt: match minion.staleness {
            _ if minion.condition == MinionVerdict::Unknown => Some("its master is away"),
            Some(Staleness::RunLost(_)) => Some("a run has not returned"),
            Some(Staleness::RunCutShort(_)) => Some("a run was cut short"),
            Some(Staleness::Replaced(_)) => Some("new machine, no run yet"),
            Some(Staleness::Unseen(_) | Staleness::Unreported(_)) => Some("may have run unseen"),
            _ => None,
        },
    }
}
