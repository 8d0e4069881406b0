//! The event bus alone, for a command that needs no key and no engine.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::{BoxStream, SelectAll, unfold};
use jiff::Timestamp;
use tokio::time::sleep;

use crate::lookup::PillarSecrets;
use crate::master::{Bus, BusItem, Error, Master, backoff};
use crate::salt::{Call, Jid, JobEvent};
use crate::session::connection::Connection;
use crate::store::{Setup, forgotten};

/// The buses of all the masters in view.
pub struct EventFeed(SelectAll<BoxStream<'static, Result<Heard, Error>>>);

#[derive(Default)]
pub struct Heard {
    pub items: Vec<BusItem>,
    /// The jobs that began before we listened and now first show progress, each with its call if that can be read.
    pub earlier_jobs: Vec<(Jid, Option<Call>)>,
}

struct Subscription {
    master: Master,
    /// The error has yet to be told.
    bus: Option<Result<Bus, Error>>,
    secrets: Arc<PillarSecrets>,
    /// When the first event since the bus was last opened was fired. It is by the master's clock, as job ids are.
    listening_since: Option<Timestamp>,
    /// The jobs from before then that have been seen to start, or been looked up.
    earlier_jobs: HashSet<Jid>,
}

impl EventFeed {
    pub async fn open(connection: &Connection, setup: &Setup) -> Result<Self, Error> {
        let master = connection.master(setup).await?;
        if let Some(members) = master.members() {
            members.keys().await?;
        }
        for dir in connection.folders_of(&master, setup) {
            forgotten::teach(&dir, &setup.masker).map_err(|error| Error::Refused(error.to_string()))?;
        }
        let secrets = Arc::new(PillarSecrets::new(master.clone(), setup.masker.clone()));
        let masters: Vec<Master> = master.in_view().iter().map(|member| master.member(member)).collect();
        let buses = join_all(masters.iter().map(Master::subscribe)).await;
        if let Some(Err(error)) = buses.first()
            && buses.iter().all(Result::is_err)
        {
            return Err(error.clone());
        }
        let mut streams = SelectAll::new();
        for (master, bus) in masters.into_iter().zip(buses) {
            let subscription = Subscription {
                master,
                bus: Some(bus),
                secrets: Arc::clone(&secrets),
                listening_since: None,
                earlier_jobs: HashSet::new(),
            };
            streams.push(unfold(subscription, |mut it| async move { Some((it.next().await, it)) }).boxed());
        }
        Ok(Self(streams))
    }

    /// An error once for each time that a stream ends. It is then tried again until it is back.
    pub async fn next(&mut self) -> Result<Heard, Error> {
        self.0.next().await.unwrap_or(Ok(Heard::default()))
    }
}

impl Subscription {
    async fn next(&mut self) -> Result<Heard, Error> {
        let mut failures = 0;
        loop {
            if let Some(bus) = self.bus.take() {
                let mut bus = bus?;
                let items = bus.next().await?;
                self.bus = Some(Ok(bus));
                self.secrets.learn_for_events(&items).await;
                let earlier_jobs = self.look_up_earlier_jobs(&items).await;
                return Ok(Heard { items, earlier_jobs });
            }
            self.listening_since = None;
            sleep(backoff(failures)).await;
            self.bus = self.master.subscribe().await.ok().map(Ok);
            failures += 1;
        }
    }

    /// Only a job's first event says which secrets its progress may echo.
    async fn look_up_earlier_jobs(&mut self, items: &[BusItem]) -> Vec<(Jid, Option<Call>)> {
        let mut found = Vec::new();
        for item in items {
            let BusItem::Event(event) = item else { continue };
            self.listening_since = self.listening_since.or_else(|| event.stamp());
            let (jid, has_seen_start) = match event.job_event() {
                Some(JobEvent::New { jid }) => (Jid::new(jid), true),
                Some(JobEvent::Progress { jid, .. }) => (Jid::new(jid), false),
                _ => continue,
            };
            let is_earlier = jid.time().is_some_and(|time| Some(time) <= self.listening_since);
            if is_earlier && self.earlier_jobs.insert(jid.clone()) && !has_seen_start {
                let job = self.master.job_in_part(&jid, &[], 0).await.ok().flatten();
                found.push((jid, job.and_then(|(record, _)| record.job.call)));
            }
        }
        found
    }
}
