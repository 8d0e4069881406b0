//! The event bus alone, for a command that needs no key and no engine.

use tokio::time::sleep;

use super::connect::limits;
use super::{Context, link};
use crate::master::{Bus, BusItem, Error, Master, Source};

pub struct EventFeed {
    master: Master,
    bus: Option<Bus>,
}

impl EventFeed {
    pub async fn open(source: &Source, context: &Context) -> Result<Self, Error> {
        let master = Master::connect(source, limits(context)).await?;
        Ok(Self { bus: Some(master.subscribe().await?), master })
    }

    /// An error once for each time that the stream ends; the next call waits until it is back.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        let mut failures = 0;
        loop {
            if let Some(bus) = &mut self.bus {
                return bus.next().await.inspect_err(|_| self.bus = None);
            }
            sleep(link::backoff(failures)).await;
            self.bus = self.master.subscribe().await.ok();
            failures += 1;
        }
    }
}
