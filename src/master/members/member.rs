//! One master of several. It is connected when it can be, and nothing waits for it once it has stopped answering.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};

use crate::master::bus::Bus;
use crate::master::client::OneMaster;
use crate::master::error::Error;
use crate::master::limits::Limits;
use crate::master::source::Source;

/// How long a member may take over a login or a probe.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long the outcome of one is believed.
const ANSWER_HOLDS: Duration = Duration::from_secs(2);
const ABSENCE_HOLDS: Duration = Duration::from_secs(10);

pub struct Member {
    pub name: String,
    source: Source,
    limits: Limits,
    master: OnceCell<OneMaster>,
    last_contact: Mutex<Option<Contact>>,
}

#[derive(Clone)]
struct Contact {
    time: Instant,
    failure: Option<Error>,
}

impl Member {
    pub fn new(name: String, source: Source, limits: Limits) -> Self {
        Self { name, source, limits, master: OnceCell::new(), last_contact: Mutex::default() }
    }

    pub fn is_api(&self) -> bool {
        self.source.is_api()
    }

    pub fn connected(&self) -> Option<&OneMaster> {
        self.master.get()
    }

    /// Why it did not answer when it was last tried.
    pub fn absence(&self) -> Option<Error> {
        self.last_contact().as_ref()?.failure.clone()
    }

    /// The master, unless asking it now would only mean a wait. Its files can be read while it is away.
    pub async fn reach(&self) -> Result<&OneMaster, Error> {
        let contact = self.last_contact().clone();
        match (self.connected(), contact) {
            (Some(master), _) if master.has_job_folders() => Ok(master),
            (_, Some(Contact { time, failure: Some(why) })) if time.elapsed() < ABSENCE_HOLDS => Err(why),
            _ => self.connect().await,
        }
    }

    pub async fn connect(&self) -> Result<&OneMaster, Error> {
        let connecting = self.master.get_or_try_init(|| async {
            let master = Box::pin(OneMaster::connect(&self.source, self.limits)).await?;
            *self.last_contact() = None;
            Ok(master)
        });
        let connected = self.in_time(connecting).await.map_err(Error::before_sending);
        connected.inspect_err(|error| self.note(Some(error.clone())))
    }

    /// Probes it, unless it has only just been tried.
    pub async fn check(&self) {
        let holds = |contact: &Contact| {
            contact.time.elapsed() < if contact.failure.is_some() { ABSENCE_HOLDS } else { ANSWER_HOLDS }
        };
        if !self.last_contact().as_ref().is_some_and(holds) {
            let _ = self.probe().await;
        }
    }

    pub async fn probe(&self) -> Result<(), Error> {
        let master = self.connect().await?;
        let mut answer = self.in_time(master.probe()).await;
        // With no key to send a request, only its bus shows whether a master on this machine runs.
        if master.is_local()
            && matches!(answer, Err(Error::Refused(_) | Error::Unavailable(_)))
            && let Err(stopped @ Error::Unreachable(_)) = master.subscribe().await
        {
            answer = Err(stopped);
        }
        match &answer {
            Err(error @ (Error::Unreachable(_) | Error::Unanswered(_) | Error::NeedsLogin(_))) => {
                self.note(Some(error.clone()));
            }
            // Somebody who may read the jobs need not be allowed to send a request, so a refusal shows no outage.
            _ => self.note(None),
        }
        answer
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        let bus = self.connect().await?.subscribe().await;
        match (&bus, self.absence()) {
            (Err(error @ (Error::Unreachable(_) | Error::NeedsLogin(_))), _) => self.note(Some(error.clone())),
            // A frozen master's sockets still take a subscriber.
            (Ok(_), Some(Error::Unreachable(_) | Error::NeedsLogin(_) | Error::Refused(_) | Error::Unavailable(_))) => {
                self.note(None);
            }
            _ => {}
        }
        bus
    }

    /// Awaits `work` for as long as the member shows that it is there. A runner may take minutes, so no deadline would do.
    pub async fn while_there<T, E: From<Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        if self.connected().is_some_and(OneMaster::has_job_folders) {
            return work.await;
        }
        tokio::select! {
            done = work => done,
            why = self.until_away() => Err(why.into()),
        }
    }

    async fn until_away(&self) -> Error {
        loop {
            sleep(ANSWER_HOLDS / 2).await;
            self.check().await;
            if let Some(why) = self.absence() {
                return why;
            }
        }
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let late = |_| Err(Error::Unanswered(format!("no answer in {} seconds", PATIENCE.as_secs())));
        timeout(PATIENCE, request).await.unwrap_or_else(late)
    }

    fn note(&self, failure: Option<Error>) {
        *self.last_contact() = Some(Contact { time: Instant::now(), failure });
    }

    fn last_contact(&self) -> MutexGuard<'_, Option<Contact>> {
        self.last_contact.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
