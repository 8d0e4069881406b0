//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
//!
//! A front end calls the engine directly, and drives everything else by awaiting [`Session::step`].

mod connect;
mod effects;
mod exit_summary;
mod feed;
mod gate;
mod handle;
mod history;
pub mod inspect;
pub mod interrupts;
mod link;
mod message;
mod offline;
mod pages;
mod recording;
mod resume;
mod summarising;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

pub use crate::master::{ApiEnvironment, BusItem, Error as ConnectError, Login, Source, Tls};
pub use connect::Connection;
pub use exit_summary::{counted, named, named_first};
pub use feed::EventFeed;
pub use handle::{Answers, Handle};
pub use offline::Replay;
pub use resume::Unfinished;

use self::connect::Live;
use self::message::Message;
use crate::engine::access::Client;
use crate::engine::page::Page;
use crate::engine::{Engine, Mute, Notice, Query, QueryId};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Jid};
use crate::store::config::Config;
use crate::store::recording::Recorder;
use crate::store::{Paths, mutes};

const TICK: Duration = Duration::from_millis(125);
/// How long one step may work before the front end gets its turn.
const STEP_BUDGET: Duration = Duration::from_millis(1);
/// Batches that may wait for the engine. Beyond that the master holds them for us.
const BACKLOG: usize = 16;

/// The operator's own settings and files.
#[derive(Debug, Clone)]
pub struct Context {
    pub config: Config,
    pub paths: Paths,
    pub masker: Masker,
}

/// What the header and the confirmations say of the source.
#[derive(Debug, Clone, Default)]
pub struct Label {
    pub name: String,
    pub demo: bool,
    pub read_only: bool,
    pub production: bool,
    /// The options that reach this source again, for the hints that we print.
    pub options: String,
}

impl Label {
    /// The master, as a confirmation names it.
    pub fn master(&self) -> String {
        let kind = if self.production {
            "PROD "
        } else if self.demo {
            "DEMO "
        } else {
            ""
        };
        format!("{kind}{}", self.name)
    }
}

/// What a front end hears of.
#[derive(Debug)]
pub enum News {
    Engine(Notice),
    /// The outcome of [`Session::fetch_page`].
    Page(u64, Result<Page, String>),
    /// Names to complete from: the file server's states, or the minions' functions with their docs.
    States {
        saltenv: String,
        names: Result<Vec<String>, String>,
    },
    Functions(Result<Vec<String>, String>),
    FunctionDoc {
        function: String,
        text: String,
    },
    /// A change on the master has been made.
    Done(String),
    RunnerStarted(Jid),
    Unfinished(Box<Unfinished>),
}

pub struct Session {
    pub engine: Engine,
    pub label: Label,
    pub context: Arc<Context>,
    pub history: history::History,
    /// Set while a recording is open.
    pub replay: Option<Replay>,
    live: Option<Live>,
    summarising: summarising::Queue,
    recorder: Option<Recorder>,
    sender: mpsc::Sender<Message>,
    inbox: mpsc::Receiver<Message>,
    askers: BTreeMap<QueryId, oneshot::Sender<Query>>,
    news: Vec<News>,
    next_tick: Instant,
}

impl Session {
    fn new(engine: Engine, label: Label, context: Arc<Context>) -> Self {
        let (sender, inbox) = mpsc::channel(BACKLOG);
        let (history, askers, news) = Default::default();
        let next_tick = Instant::now();
        Self {
            engine,
            label,
            context,
            history,
            replay: None,
            live: None,
            summarising: summarising::Queue::default(),
            recorder: None,
            sender,
            inbox,
            askers,
            news,
            next_tick,
        }
    }

    /// Waits until something may have changed, and takes it in. It can be cancelled at any point without loss.
    pub async fn step(&mut self) {
        self.act();
        if !self.news.is_empty() {
            return;
        }
        let playing = self.replay.as_ref().is_some_and(Replay::is_playing);
        let ticking = playing || self.live.is_some() && self.engine.needs_ticks();
        let first = tokio::select! {
            message = self.inbox.recv() => message,
            () = sleep_until(self.next_tick), if ticking => None,
            Some(saved) = self.summarising.next() => Some(Message::Summarised(saved)),
        };
        let started = Instant::now();
        self.refresh_clock();
        let mut next = first;
        while let Some(message) = next {
            self.receive(message);
            next = (started.elapsed() < STEP_BUDGET).then(|| self.inbox.try_recv().ok()).flatten();
        }
        if started >= self.next_tick {
            self.next_tick = started + TICK;
            self.play();
            self.probe_if_quiet();
            self.engine.tick();
        }
        self.act();
    }

    /// Brings the engine's clock up to date. A front end calls it before it acts on a key.
    pub fn refresh_clock(&mut self) {
        if self.live.is_some() {
            self.engine.set_time(Timestamp::now());
            self.notice_sleep();
        }
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// Why `call` cannot be sent from this session, if it cannot.
    pub fn refusal(&self, client: Client, call: &Call) -> Option<String> {
        match &self.live {
            Some(live) => live.gate.refusal(client, call),
            None => Some("this is a saved file, with no master to send to".to_owned()),
        }
    }

    pub fn change_mutes(&mut self, change: impl FnOnce(&mut Vec<Mute>)) -> Result<(), String> {
        let live = self.live.as_ref().ok_or("this is a saved file, with no fleet to mute")?;
        let mutes = mutes::update(&live.mutes_file(), change).map_err(|error| error.to_string())?;
        self.engine.fleet.set_mutes(mutes);
        Ok(())
    }

    /// Cancels every task, which closes its socket. It waits for nothing on the network.
    pub async fn close(&mut self) {
        self.flush_recording();
        if let Some(live) = &mut self.live {
            live.tasks.shutdown().await;
        }
        self.finish_summaries().await;
    }

    /// Carries out what the engine has been told to do, without waiting for anything.
    pub fn act(&mut self) {
        self.engine.settle();
        self.deliver_notices();
        self.carry_out_effects();
    }

    fn complain(&mut self, problem: impl Into<String>) {
        self.news.push(News::Engine(Notice::Problem(problem.into())));
    }
}
