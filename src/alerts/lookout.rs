//! Looks at the fleet for `collect --follow`: after new events, and now and then without any.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::rule::{Sight, Vision};
use crate::engine::elapsed;
use crate::history::FleetStatus;
use crate::history::collector::{Archive, CollectError, EventQueue, FollowNews};
use crate::salt::MinionId;
use crate::salt::members::MemberSet;

/// Each look costs a rest of this many times its length, which bounds their share of a core. A quiet time counts as rest
/// in advance, up to `LONGEST_REST`, so the first looks after it come at once.
const REST: u32 = 40;
const SHORTEST_REST: Duration = Duration::from_millis(250);
const LONGEST_REST: Duration = Duration::from_secs(30);
const PROBE_WHILE_AWAY: Duration = Duration::from_secs(2);
/// A stopped process can hold the history's locks for ever.
pub const LONGEST_LOOK: Duration = Duration::from_mins(2);
/// Over salt-api, or where they are not files, the keys take a job on the master.
const REMOTE_KEYS_KEPT: Duration = Duration::from_mins(5);

pub struct Lookout<'a> {
    archive: &'a Archive,
    pub queue: EventQueue,
    /// The last look, and when it began.
    pub sight: watch::Sender<(Instant, Sight)>,
    collector: watch::Sender<Collector>,
    accepted: RefCell<Option<(Instant, Vec<MinionId>)>>,
    look_now: Notify,
    probe_now: Notify,
}

#[derive(Default)]
struct Collector {
    /// It has read the job cache once, or failed to.
    has_begun: bool,
    problem: Option<String>,
    outage: Option<String>,
}

impl<'a> Lookout<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self {
            archive,
            queue: archive.new_queue(),
            sight: watch::Sender::new((Instant::now(), Sight { time: archive.now(), ..Sight::default() })),
            collector: watch::Sender::default(),
            accepted: RefCell::default(),
            look_now: Notify::new(),
            probe_now: Notify::new(),
        }
    }

    /// What the collector tells its news to.
    pub fn listener(&self) -> impl Fn(&FollowNews) + Sync {
        let Self { queue, collector, look_now, probe_now, .. } = self;
        move |news| {
            let problem = match news {
                FollowNews::Reading(..) => return,
                FollowNews::Problem(why) => Some(why.clone()),
                FollowNews::MemberProblem(_) => {
                    probe_now.notify_one();
                    None
                }
                // The job cache can be read while the bus is still lost.
                _ if !queue.is_open() => collector.borrow().problem.clone(),
                FollowNews::CaughtUp(_) | FollowNews::Recorded => None,
            };
            if problem != collector.borrow().problem {
                probe_now.notify_one();
            }
            collector.send_modify(|collector| {
                collector.has_begun = true;
                collector.problem = problem;
            });
            look_now.notify_one();
        }
    }

    pub fn look_soon(&self) {
        self.look_now.notify_one();
    }

    /// Never ends.
    pub async fn run(&self) {
        tokio::join!(self.keep_looking(), self.keep_probing(), self.archive.watch_mutes(|| self.look_soon()));
    }

    fn round(&self) -> Duration {
        self.archive.setup().config.alerts.round()
    }

    async fn keep_probing(&self) {
        let mut absent = MemberSet::default();
        loop {
            let outage = self.archive.outage().await.map(|error| error.to_string());
            let absent_before = std::mem::replace(&mut absent, self.archive.master().absent_members());
            let wait = if outage.is_some() || !absent.is_empty() { PROBE_WHILE_AWAY } else { self.round() };
            if outage != self.collector.borrow().outage || absent != absent_before {
                self.collector.send_modify(|collector| collector.outage = outage);
                self.look_soon();
            }
            let _ = timeout(wait, self.probe_now.notified()).await;
        }
    }

    async fn keep_looking(&self) {
        let mut took_before = Duration::ZERO;
        let mut rested = LONGEST_REST;
        loop {
            let began = Instant::now();
            let sight = self.look().await;
            let next_due = sight.status.as_ref().filter(|status| status.is_caught_up).and_then(|it| it.next_due);
            self.sight.send_replace((began, sight));
            // One slow look, as when it had to wait for the writer, says nothing of the next.
            let took = began.elapsed();
            let cost = (took.min(took_before) * REST).min(LONGEST_REST);
            let ended = Instant::now();
            took_before = took;
            sleep(cost.saturating_sub(rested).max(SHORTEST_REST)).await;
            let until_due = next_due.map_or(Duration::MAX, |due| elapsed(self.archive.now(), due));
            let until_round = self.round().saturating_sub(began.elapsed());
            let _ = timeout(until_due.min(until_round), self.look_now.notified()).await;
            rested = (rested + ended.elapsed()).saturating_sub(cost).min(LONGEST_REST);
        }
    }

    async fn look(&self) -> Sight {
        let mut failure = None;
        let mut status = None;
        if self.collector.borrow().has_begun {
            match timeout(LONGEST_LOOK, self.status()).await {
                Ok(Ok(found)) if found.minions.is_empty() => failure = Some("the master has no accepted minion".into()),
                Ok(Ok(found)) => status = Some(found),
                Ok(Err(error)) => failure = Some(error.to_string()),
                Err(_) => failure = Some("the history has not answered for two minutes".to_owned()),
            }
        }
        let collector = self.collector.borrow();
        let vision = match collector.outage.clone().or(failure).or(collector.problem.clone()) {
            Some(why) => Vision::Lost(why),
            None if status.as_ref().is_some_and(|status| status.is_caught_up) => Vision::Clear,
            None => Vision::CatchingUp,
        };
        Sight { time: self.archive.now(), vision, status: status.map(Into::into) }
    }

    async fn status(&self) -> Result<FleetStatus, CollectError> {
        let minions = self.minions().await?;
        self.archive.read_health_checks().await?;
        let mut status = self.archive.status_without_trees(minions, self.queue.read_until(self.archive.now())).await?;
        // The trees are most of a look's cost, and only an alert needs them. They are searched again before one is told.
        let earlier = self.sight.borrow().1.status.clone();
        if !earlier.is_some_and(|earlier| status.take_findings_of(&earlier)) {
            self.archive.search_trees(&mut status).await?;
        }
        Ok(status)
    }

    /// The history also knows minions whose keys are gone, with their last failures. So where the keys cannot be
    /// listed, the last list is better.
    async fn minions(&self) -> Result<Vec<MinionId>, CollectError> {
        let is_fresh = self.accepted.borrow().as_ref().is_some_and(|(read, _)| read.elapsed() < REMOTE_KEYS_KEPT);
        if !is_fresh || self.archive.has_key_files().await {
            let earlier = self.accepted.borrow().clone();
            let minions = match (self.archive.accepted().await, earlier) {
                (Ok(minions), _) | (Err(_), Some((_, minions))) => minions,
                (Err(_), None) => self.archive.minions(false).await?,
            };
            self.accepted.replace(Some((Instant::now(), minions)));
        }
        Ok(self.accepted.borrow().as_ref().map(|(_, minions)| minions.clone()).unwrap_or_default())
    }
}
