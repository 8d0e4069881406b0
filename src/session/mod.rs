//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
//!
//! A front end calls the engine directly, and drives everything else by awaiting [`Session::step`].

mod command;
mod connect;
mod context;
mod effects;
mod execute;
mod exit_summary;
mod feed;
mod file_writer;
mod files;
mod gate;
mod handle;
mod history;
pub mod inspect;
pub mod interrupts;
mod job_reader;
mod journals;
mod link;
mod message;
mod news;
mod offline;
pub mod page_content;
mod page_request;
mod pillar_secrets;
mod pillars;
mod pings;
mod recording;
mod resume;
mod summarising;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout_at};

pub use crate::master::{ApiEnvironment, BusItem, Error as ConnectError, Login, Source, Tls};
pub use command::{Command, Exit, FileChange, PingTarget, TerminalRequest, Ticket};
pub use connect::Connection;
pub use context::{Context, Label};
pub use exit_summary::{counted, named, named_first};
pub use feed::EventFeed;
pub use handle::{Answers, Handle};
pub use history::History;
pub use news::News;
pub use offline::Replay;
pub use page_content::PageContent;
pub use page_request::PageRequest;
pub use pillars::PillarCache;
pub use pings::{PingResult, Pings};
pub use resume::Unfinished;
pub use view::View;

use self::connect::Live;
use self::file_writer::FileWriter;
use self::files::Written;
use self::message::Message;
use self::pillars::PillarTargets;
use crate::engine::{Engine, Notice, Query, QueryId};
use crate::store::recording::Recorder;

const TICK: Duration = Duration::from_millis(125);
/// How long one step may work before the front end gets its turn.
const STEP_BUDGET: Duration = Duration::from_millis(1);
/// Batches that may wait for the engine. Beyond that the master holds them for us.
const BACKLOG: usize = 16;
/// How long leaving waits for a disk.
const LONGEST_WRITE: Duration = Duration::from_secs(5);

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
    files: FileWriter<Written>,
    pings: Pings,
    pillar_targets: PillarTargets,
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
            files: FileWriter::default(),
            pings: Pings::default(),
            pillar_targets: PillarTargets::default(),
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
            Some(judged) = self.pillar_targets.next() => {
                self.learn_pillar_verdicts(judged);
                None
            }
            written = self.files.next() => written.map(Message::Written),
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

    pub fn view(&self) -> View<'_> {
        View {
            engine: &self.engine,
            label: &self.label,
            context: &self.context,
            history: &self.history,
            pings: &self.pings,
            pillar_verdicts: &self.pillar_targets.verdicts,
            replay: self.replay.as_ref(),
            is_recording: self.is_recording(),
            locked_folder: self.files.locked_folders().next(),
        }
    }

    /// Cancels every task, which closes its socket. It waits for nothing on the network.
    pub async fn close(&mut self) {
        self.flush_recording();
        if let Some(live) = &mut self.live {
            live.tasks.shutdown().await;
            let _ = tokio::time::timeout(LONGEST_WRITE, live.journals.flush()).await;
        }
        self.finish_summaries().await;
        self.finish_writes().await;
    }

    /// Waits for the writes that are under way, but not for those that wait for another process's lock.
    async fn finish_writes(&mut self) {
        let deadline = Instant::now() + LONGEST_WRITE;
        while self.files.is_writing()
            && let Ok(written) = timeout_at(deadline, self.files.next()).await
        {
            written.into_iter().for_each(|written| self.receive(Message::Written(written)));
        }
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
