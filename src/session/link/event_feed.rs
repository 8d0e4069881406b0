//! The event bus alone, for a command that needs no key and no engine.

use tokio::time::sleep;

use crate::lookup::PillarSecrets;
use crate::master::{Bus, BusItem, Error, Master, backoff};
use crate::session::connection::Connection;
use crate::store::{Setup, forgotten};

pub struct EventFeed {
    master: Master,
    bus: Option<Bus>,
    secrets: PillarSecrets,
}

impl EventFeed {
    pub async fn open(connection: &Connection, setup: &Setup) -> Result<Self, Error> {
        let master = connection.master(setup).await?;
        let dir = connection.paths(setup).master_dir(&master.info().identity);
        forgotten::teach(&dir, &setup.masker).map_err(|error| Error::Refused(error.to_string()))?;
        let secrets = PillarSecrets::new(master.clone(), setup.masker.clone());
        Ok(Self { bus: Some(master.subscribe().await?), master, secrets })
    }

    /// An error once for each time that the stream ends; the next call waits until it is back.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        let mut failures = 0;
        loop {
            if let Some(bus) = &mut self.bus {
                let items = bus.next().await.inspect_err(|_| self.bus = None)?;
                self.secrets.learn_for_events(&items).await;
                return Ok(items);
            }
            sleep(backoff(failures)).await;
            self.bus = self.master.subscribe().await.ok();
            failures += 1;
        }
    }
}
