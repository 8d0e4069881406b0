//! The session's parts. The files that add methods to [`Session`] only route between these.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::engine::{Engine, Link, Query, QueryId, RunId};
use crate::session::context::{Context, Request, RunWaiter};
use crate::session::disk::changes::Written;
use crate::session::disk::file_writer::FileWriter;
use crate::session::disk::recording::EventRecording;
use crate::session::disk::replay::Replay;
use crate::session::gap::Gathered;
use crate::session::job_list::History;
use crate::session::label::Label;
use crate::session::link::live::Live;
use crate::session::link::tasks::Tasks;
use crate::session::link::watch::LinkWatch;
use crate::session::message::Message;
use crate::session::news::News;
use crate::session::pillar_targets::PillarTargets;
use crate::session::pings::Pings;
use crate::session::view::View;
use crate::store::Setup;

/// Batches that may wait for the engine. Beyond that the master holds them for us.
const BACKLOG: usize = 16;

pub struct Session {
    pub(super) engine: Engine,
    pub label: Label,
    pub setup: Arc<Setup>,
    pub history: History,
    /// Set while a recording is open.
    pub replay: Option<Replay>,
    pub(super) live: Option<Live>,
    pub(super) recording: EventRecording,
    pub(super) files: FileWriter<Written>,
    pub(super) pings: Pings,
    pub(super) pillar_targets: PillarTargets,
    pub(super) sender: mpsc::Sender<Message>,
    pub(super) inbox: mpsc::Receiver<Message>,
    pub(super) request_sender: mpsc::Sender<Request>,
    pub(super) requests: mpsc::Receiver<Request>,
    /// The tasks that wait for the answers to a [`Context::ask`].
    pub(super) askers: BTreeMap<QueryId, oneshot::Sender<Gathered<Query>>>,
    /// The tasks that wait for the end of a [`Context::run`].
    pub(super) run_waiters: BTreeMap<RunId, RunWaiter>,
    pub(super) news: Vec<News>,
    /// Problems that came up while a command waited and read no news.
    pub(super) warnings: Vec<String>,
    pub(super) next_tick: Instant,
}

impl Session {
    pub(super) fn new(engine: Engine, label: Label, setup: Arc<Setup>) -> Self {
        let (sender, inbox) = mpsc::channel(BACKLOG);
        let (request_sender, requests) = mpsc::channel(BACKLOG);
        Self {
            engine,
            label,
            setup,
            history: History::default(),
            replay: None,
            live: None,
            recording: EventRecording::default(),
            files: FileWriter::default(),
            pings: Pings::default(),
            pillar_targets: PillarTargets::default(),
            sender,
            inbox,
            request_sender,
            requests,
            askers: BTreeMap::new(),
            run_waiters: BTreeMap::new(),
            news: Vec::new(),
            warnings: Vec::new(),
            next_tick: Instant::now(),
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// For the tests that put faults into the engine. A test of the layers holds that nothing else calls it.
    pub fn engine_for_tests(&mut self) -> &mut Engine {
        &mut self.engine
    }

    pub fn view(&self) -> View<'_> {
        View {
            engine: &self.engine,
            label: &self.label,
            setup: &self.setup,
            history: &self.history,
            pings: &self.pings,
            pillar_verdicts: &self.pillar_targets.verdicts,
            replay: self.replay.as_ref(),
            is_recording: self.recording.is_on(),
            locked_folder: self.files.locked_folders().next(),
        }
    }

    pub fn context(&self) -> Option<Context> {
        self.live.as_ref().map(|live| live.context.clone())
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// Starts a task that asks the master or the minions. Without a master it does nothing.
    pub(super) fn with_context<F>(&mut self, task: impl FnOnce(Context) -> F)
    where
        F: Future<Output = Option<News>> + Send + 'static,
    {
        if let (Some(context), Some(live)) = (self.context(), &mut self.live) {
            let task = Box::pin(task(context));
            live.tasks.request(|_| async { task.await.map(Message::News) });
        }
    }

    /// Changes what we know of a member's link, and tells the engine.
    pub(super) fn update_link(&mut self, member: usize, change: impl FnOnce(&mut LinkWatch, &mut Tasks)) {
        if let Some(live) = &mut self.live
            && let Some(watch) = live.links.get_mut(&member)
        {
            change(watch, &mut live.tasks);
            let link = watch.link(self.engine.now());
            live.history.set_bus_open(member, link == Link::Live);
            self.engine.set_link_of(member, link);
        }
    }

    pub(super) fn complain(&mut self, problem: impl Into<String>) {
        self.news.push(News::problem(problem.into()));
    }
}
