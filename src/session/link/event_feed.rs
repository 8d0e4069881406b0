//! The event bus alone, for a command that needs no key and no engine.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::{BoxStream, SelectAll, unfold};
use tokio::time::sleep;

use crate::lookup::PillarSecrets;
use crate::master::{Bus, BusItem, Error, Master, backoff};
use crate::session::connection::Connection;
use crate::store::{Setup, forgotten};

/// The buses of all the masters in view.
pub struct EventFeed(SelectAll<BoxStream<'static, Result<Vec<BusItem>, Error>>>);

struct Subscription {
    master: Master,
    /// The error has yet to be told.
    bus: Option<Result<Bus, Error>>,
    secrets: Arc<PillarSecrets>,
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
            let subscription = Subscription { master, bus: Some(bus), secrets: Arc::clone(&secrets) };
            streams.push(unfold(subscription, |mut it| async move { Some((it.next().await, it)) }).boxed());
        }
        Ok(Self(streams))
    }

    /// An error once for each time that a stream ends. It is then tried again until it is back.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        self.0.next().await.unwrap_or(Ok(Vec::new()))
    }
}

impl Subscription {
    async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        let mut failures = 0;
        loop {
            if let Some(bus) = self.bus.take() {
                let mut bus = bus?;
                let items = bus.next().await?;
                self.bus = Some(Ok(bus));
                self.secrets.learn_for_events(&items).await;
                return Ok(items);
            }
            sleep(backoff(failures)).await;
            self.bus = self.master.subscribe().await.ok().map(Ok);
            failures += 1;
        }
    }
}
