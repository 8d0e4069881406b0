//! `collect --follow`, with its alerts and its metrics. Collecting, looking, deciding and each receiver run side by side,
//! and none waits for a later one.

use std::cell::OnceCell;
use std::future::pending;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, timeout};

use super::alert::{Alert, Event, Kind};
use super::lookout::{LONGEST_LOOK, Lookout};
use super::outbox::{MOST_WAITING, Outbox};
use super::receivers::{NotDelivered, Receiver};
use super::rule::{Rule, Sight, Vision};
use super::serve::serve;
use crate::engine::elapsed;
use crate::history::collector::{Archive, CollectError, FollowNews};
use crate::questions::status::metrics::Metrics;
use crate::store::StoreError;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// After this many refusals of one alert, those about other things go past it.
const REFUSALS_IN_LINE: u32 = 3;
const STANDBY_POLL: Duration = Duration::from_secs(1);
/// How long a collector that cannot go on tries to say so.
const LAST_WORDS: Duration = Duration::from_secs(10);
/// An alert waits this long for its suspects to be looked for again.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum OnCallError {
    #[error(transparent)]
    Collect(#[from] CollectError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot set up TLS for alerts.webhook: {0}; install the system's certificate authorities")]
    Webhook(#[from] NotDelivered),
}

/// What the operator's log should hear of.
pub enum Report<'a> {
    Collector(FollowNews),
    /// Another collector sends this master's alerts. This one takes over when that ends.
    StandingBy,
    Delivered(&'a Alert, &'static str),
    NotDelivered(&'a Alert, &'static str, NotDelivered),
    NotStored(StoreError),
    /// So many of the oldest alerts were dropped, as this many were waiting.
    Dropped(usize, usize),
}

/// Collects until the history or the stored alerts cannot be used any more.
pub async fn keep_watch(
    archive: &Archive,
    metrics: Option<TcpListener>,
    report: impl Fn(Report) + Sync,
) -> OnCallError {
    let receivers = match Receiver::all(&archive.setup().config.alerts) {
        Ok(receivers) => receivers,
        Err(error) => return error.into(),
    };
    let lookout = Lookout::new(archive);
    let listener = lookout.listener();
    let collect = archive.collect_for_ever(&lookout.queue, |news| {
        listener(&news);
        report(Report::Collector(news));
    });
    if receivers.is_empty() && metrics.is_none() {
        return collect.await.into();
    }
    let pager = Pager { archive, lookout: &lookout, receivers, outbox: OnceCell::new(), report: &report };
    let scrapes = async {
        if let Some(listener) = metrics {
            serve(listener, || pager.metrics()).await;
        }
    };
    let collect_and_look = async {
        tokio::select! {
            error = collect => error,
            _ = async { tokio::join!(lookout.run(), scrapes) } => CollectError::Closed,
        }
    };
    pager.run_beside(collect_and_look).await
}

struct Pager<'a> {
    archive: &'a Archive,
    lookout: &'a Lookout<'a>,
    receivers: Vec<Receiver>,
    /// Empty while there is no receiver, or another collector sends.
    outbox: OnceCell<Outbox>,
    report: &'a dyn Fn(Report),
}

impl Pager<'_> {
    async fn run_beside(&self, collect: impl Future<Output = CollectError>) -> OnCallError {
        tokio::pin!(collect);
        let (outbox, rule) = tokio::select! {
            biased;
            opened = self.open_outbox() => match opened {
                Ok(opened) => opened,
                Err(error) => return error.into(),
            },
            error = &mut collect => return error.into(),
        };
        let decide = async {
            let error = self.decide_until(collect, outbox, rule).await;
            let _ = timeout(LAST_WORDS, self.all_delivered(outbox)).await;
            error
        };
        let deliver = join_all(self.receivers.iter().map(|receiver| self.deliver(outbox, receiver)));
        tokio::select! {
            error = decide => error.into(),
            _ = deliver => CollectError::Closed.into(),
        }
    }

    async fn open_outbox(&self) -> Result<(&Outbox, Rule), StoreError> {
        if self.receivers.is_empty() {
            return pending().await;
        }
        let mut has_said_so = false;
        loop {
            let names = self.receivers.iter().map(Receiver::name).collect();
            if let Some((outbox, rule)) = Outbox::open(self.archive.dir(), names, self.archive.setup().masker.clone())?
            {
                return Ok((self.outbox.get_or_init(|| outbox), rule));
            }
            if !std::mem::replace(&mut has_said_so, true) {
                (self.report)(Report::StandingBy);
            }
            sleep(STANDBY_POLL).await;
        }
    }

    /// A collector that ends leaves everybody blind, so it tells of that at once.
    async fn decide_until(
        &self,
        collect: impl Future<Output = CollectError>,
        outbox: &Outbox,
        rule: Rule,
    ) -> CollectError {
        let (stop, mut stopped) = tokio::sync::oneshot::channel();
        let collect = async {
            let error = collect.await;
            let _ = stop.send(Vision::Lost(format!("the collector has ended: {error}")));
            error
        };
        let decide = async {
            let mut decider = Decider { pager: self, outbox, stored: None, rule };
            let mut sights = self.lookout.sight.subscribe();
            // The collector that we take over from may have seen more than our last look did.
            let taken_over = Instant::now();
            self.lookout.look_soon();
            loop {
                let (began, mut sight) = sights.borrow_and_update().clone();
                if began < taken_over {
                    sight = Sight { time: self.archive.now(), ..Sight::default() };
                }
                let wait = decider.look(&sight, self.archive.setup().config.alerts.after).await;
                let due = async {
                    sleep(wait).await;
                    self.lookout.look_soon();
                    pending().await
                };
                tokio::select! {
                    Ok(vision) = &mut stopped => {
                        let last = Sight { time: self.archive.now(), vision, status: None };
                        decider.look(&last, Duration::ZERO).await;
                        return;
                    }
                    _ = sights.changed() => {}
                    () = due => {}
                }
            }
        };
        tokio::join!(collect, decide).0
    }

    async fn all_delivered(&self, outbox: &Outbox) {
        while self.receivers.iter().any(|receiver| !outbox.waiting_for(receiver.name()).is_empty()) {
            sleep(FIRST_RETRY / 10).await;
        }
    }

    /// Never ends.
    async fn deliver(&self, outbox: &Outbox, receiver: &Receiver) {
        let mut additions = outbox.additions();
        let mut refusals = HashMap::default();
        let mut retry = FIRST_RETRY;
        loop {
            additions.mark_unchanged();
            if self.deliver_waiting(outbox, receiver, &mut refusals).await {
                retry = FIRST_RETRY;
                refusals.clear();
                let _ = additions.changed().await;
            } else {
                let _ = timeout(retry, additions.changed()).await;
                retry = (retry * 2).min(LONGEST_RETRY);
            }
        }
    }

    /// Tells whether all went out. A clearing never goes before its opening.
    async fn deliver_waiting(&self, outbox: &Outbox, receiver: &Receiver, refusals: &mut HashMap<u64, u32>) -> bool {
        let name = receiver.name();
        let mut held = HashSet::default();
        for waiting in outbox.waiting_for(name) {
            if held.contains(&waiting.alert.id) {
                continue;
            }
            let alert = outbox.masked(&waiting.alert).await;
            let Err(error) = receiver.give(alert.message(self.archive.master_name())).await else {
                if let Err(error) = outbox.note_delivered(waiting.number, name).await {
                    (self.report)(Report::NotStored(error));
                }
                (self.report)(Report::Delivered(&alert, name.word()));
                continue;
            };
            let count = refusals.entry(waiting.number).or_default();
            *count += 1;
            let lets_others_past = error.may_be_about_the_alert() && *count >= REFUSALS_IN_LINE;
            (self.report)(Report::NotDelivered(&alert, name.word(), error));
            if !lets_others_past {
                return false;
            }
            held.insert(alert.id);
        }
        held.is_empty()
    }

    /// A scrape reads no file, and so never waits for the history.
    fn metrics(&self) -> String {
        let (began, sight) = self.lookout.sight.borrow().clone();
        let mut waiting = Vec::new();
        if let Some(outbox) = self.outbox.get() {
            for name in self.receivers.iter().map(Receiver::name) {
                waiting.push((name.word(), outbox.waiting_for(name).len()));
            }
        }
        let is_current = sight.vision == Vision::Clear
            && sight.status.as_ref().is_some_and(|status| status.is_current)
            && self.lookout.queue.is_open()
            && began.elapsed() < LONGEST_LOOK;
        Metrics { status: sight.status, is_current, alerts_waiting: waiting }.text(self.archive.master_name())
    }
}

struct Decider<'a> {
    pager: &'a Pager<'a>,
    outbox: &'a Outbox,
    rule: Rule,
    /// The rule as it is on disk, unless writing it has failed.
    stored: Option<Rule>,
}

impl Decider<'_> {
    /// Tells how long it is until something is due.
    async fn look(&mut self, sight: &Sight, after: Duration) -> Duration {
        let Pager { archive, report, .. } = self.pager;
        let masker = &archive.setup().masker;
        let mut rule = self.rule.clone();
        let mut decision = rule.look(sight, after, masker);
        if decision.alerts.iter().any(|alert| (alert.kind, alert.event) == (Kind::Cause, Event::Opened))
            && let Some(fresh) = with_fresh_suspects(archive, sight).await
        {
            rule.clone_from(&self.rule);
            decision = rule.look(&fresh, after, masker);
        }
        self.rule = rule;
        if self.stored.as_ref() != Some(&self.rule) || !decision.alerts.is_empty() {
            self.stored = Some(self.rule.clone());
            match self.outbox.add(self.rule.clone(), decision.alerts).await {
                Ok(0) => {}
                Ok(dropped) => report(Report::Dropped(dropped, MOST_WAITING)),
                Err(error) => {
                    self.stored = None;
                    report(Report::NotStored(error));
                }
            }
        }
        decision.next_due.map_or(Duration::MAX, |due| elapsed(archive.now(), due))
    }
}

/// A look keeps the suspects of when a cause first showed, and the runs since may have cleared one.
async fn with_fresh_suspects(archive: &Archive, sight: &Sight) -> Option<Sight> {
    let mut status = sight.status.as_deref()?.clone();
    timeout(LONGEST_SEARCH, archive.search_trees(&mut status)).await.ok()?.ok()?;
    Some(Sight { status: Some(status.into()), ..sight.clone() })
}
