//! Keeps us connected: reads the bus, reconnects, and notices a master that has stopped answering.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::sync::mpsc::Sender;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::tasks::Tasks;
use crate::engine::Link;
use crate::master::{Bus, Error, backoff};
use crate::salt::target::Nodegroups;
use crate::session::gate::Gate;
use crate::session::message::{Message, Stream};

/// A proxy that buffers the stream is a matter of configuration, and will not change in seconds.
const BLOCKED_WAIT: Duration = Duration::from_secs(60);
/// A stream that ends sooner than this is being cut, and does not reset the backoff.
const STEADY: Duration = Duration::from_secs(2);
const MOST_CUTS: u32 = 5;
/// With work open, a bus this quiet may mean a frozen master.
const SUSPICIOUS_QUIET: Duration = Duration::from_secs(3);
/// The wall clock running this far ahead of the monotonic one means that the machine slept.
const SLEPT: Duration = Duration::from_secs(5);

/// How well we hear the master, and the two tasks that find that out.
pub struct LinkWatch {
    member: usize,
    is_api: bool,
    stream: Stream,
    /// Why the master did not answer the last probe.
    unanswered: Option<String>,
    last_sign: Instant,
    bus_task: Option<AbortHandle>,
    probe_task: Option<AbortHandle>,
    clocks: (Instant, SystemTime),
}

impl LinkWatch {
    pub fn new(member: usize, is_api: bool, stream: Stream) -> Self {
        let last_sign = Instant::now();
        let clocks = (last_sign, SystemTime::now());
        Self { member, is_api, stream, unanswered: None, last_sign, bus_task: None, probe_task: None, clocks }
    }

    /// If the link is lost, it is taken to be so since `now`.
    pub fn link(&self, now: Timestamp) -> Link {
        match (&self.stream, &self.unanswered) {
            (Stream::Closed(why), _) | (_, Some(why)) => Link::Lost { since: now, why: why.clone() },
            (Stream::Blocked(why), None) => Link::Polling(why.clone()),
            (Stream::Open, None) => Link::Live,
        }
    }

    pub fn on_stream(&mut self, stream: Stream) {
        self.stream = stream;
    }

    pub fn on_events(&mut self) {
        self.last_sign = Instant::now();
    }

    /// Reads the bus from now on, starting with `open` if there is such a subscription.
    pub fn follow_bus(&mut self, tasks: &mut Tasks, open: Option<Bus>) {
        let task = tasks.spawn(|gate, session| read_bus(gate, self.member, open, session));
        self.bus_task.replace(task).inspect(AbortHandle::abort);
    }

    /// Ends once the bus's socket is closed. False if it was not being read.
    pub async fn leave_bus(&mut self) -> bool {
        let Some(task) = self.bus_task.take() else { return false };
        task.abort();
        while !task.is_finished() {
            tokio::task::yield_now().await;
        }
        true
    }

    pub fn probe(&mut self, tasks: &mut Tasks) {
        self.probe_task
            .get_or_insert_with(|| tasks.spawn(|gate, session| probe_until_answered(gate, self.member, session)));
    }

    pub fn probe_if_quiet(&mut self, tasks: &mut Tasks) {
        if self.last_sign.elapsed() >= SUSPICIOUS_QUIET {
            self.probe(tasks);
        }
    }

    pub fn on_probe(&mut self, tasks: &mut Tasks, unanswered: Option<String>) {
        if unanswered.is_none() {
            self.probe_task = None;
            self.last_sign = Instant::now();
            // A network that was away can leave the stream open at our end alone.
            if self.is_api && self.unanswered.is_some() {
                self.stream = Stream::Closed("reconnecting".to_owned());
                self.follow_bus(tasks, None);
            }
        }
        self.unanswered = unanswered;
    }

    /// If the machine has slept since the last call, this subscribes anew and tells since when the link was lost.
    pub fn notice_sleep(&mut self, tasks: &mut Tasks) -> Option<Link> {
        let (monotonic, wall) = std::mem::replace(&mut self.clocks, (Instant::now(), SystemTime::now()));
        if wall.elapsed().unwrap_or_default().saturating_sub(monotonic.elapsed()) < SLEPT {
            return None;
        }
        self.stream = Stream::Closed("this machine slept".to_owned());
        self.follow_bus(tasks, None);
        Some(self.link(Timestamp::try_from(wall).unwrap_or_else(|_| Timestamp::now())))
    }
}

/// Reads the bus for as long as the session lasts, starting with `first` if that is already open.
async fn read_bus(all: Gate, member: usize, mut first: Option<Bus>, session: Sender<Message>) {
    let gate = all.member(member);
    let is_api = gate.is_api();
    let mut failures = 0;
    let mut cuts = 0;
    loop {
        let is_reconnect = first.is_none();
        let subscribed = match first.take() {
            Some(bus) => Ok(bus),
            None => gate.subscribe().await,
        };
        let stream = match subscribed {
            Ok(bus) => {
                let opened = Instant::now();
                if is_reconnect
                    && !all.is_api()
                    && let Ok(nodegroups) = all.nodegroups().await
                {
                    let _ = session.send(learn_nodegroups(nodegroups)).await;
                }
                let _ = session.send(Message::Stream(member, Stream::Open)).await;
                let error = pump(&gate, member, bus, &session).await;
                cuts += 1;
                if opened.elapsed() >= STEADY {
                    failures = 0;
                    cuts = 0;
                }
                if is_api && cuts >= MOST_CUTS && gate.probe().await.is_ok() {
                    Stream::Blocked(format!("the event stream keeps being cut, probably by a proxy ({error})"))
                } else {
                    Stream::Closed(error.to_string())
                }
            }
            Err(Error::Unavailable(why)) if is_api => Stream::Blocked(why),
            Err(error) => Stream::Closed(error.to_string()),
        };
        let wait = if matches!(stream, Stream::Blocked(_)) { BLOCKED_WAIT } else { backoff(failures) };
        let _ = session.send(Message::Stream(member, stream)).await;
        sleep(wait).await;
        failures += 1;
    }
}

pub fn learn_nodegroups(nodegroups: Nodegroups) -> Message {
    Message::to_engine(|engine| {
        engine.settings.nodegroups = nodegroups;
        engine.fleet.revision += 1;
    })
}

async fn pump(gate: &Gate, member: usize, mut bus: Bus, session: &Sender<Message>) -> Error {
    loop {
        match gate.next_events(&mut bus).await {
            Ok(items) => drop(session.send(Message::Bus(member, items)).await),
            Err(error) => return error,
        }
        // A flooded bus is always ready, and a key would wait until the whole backlog had been read.
        tokio::task::yield_now().await;
    }
}

/// Asks whether the master answers, and goes on asking until it does. Its sockets stay open while it is frozen, so
/// nothing else would tell.
async fn probe_until_answered(all: Gate, member: usize, session: Sender<Message>) {
    const PATIENCE: Duration = Duration::from_secs(4);
    let gate = all.member(member);
    for failures in 0.. {
        let why = match timeout(PATIENCE, gate.probe()).await {
            Ok(Err(Error::Unanswered(why) | Error::Unreachable(why))) => why,
            Err(_) => format!("{} does not answer", gate.name()),
            Ok(_) => break,
        };
        let _ = session.send(Message::Probed(member, Some(why))).await;
        sleep(backoff(failures)).await;
    }
    let _ = session.send(Message::Probed(member, None)).await;
}
