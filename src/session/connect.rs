//! Opens a session on a master, and tracks how well we hear it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;

use super::gate::Gate;
use super::journals::Journals;
use super::link::{self, Stream};
use super::pillars::PillarCache;
use super::{Context, Label, Session};
use crate::engine::{Engine, Link, Settings};
use crate::master::{Bus, Error, Keys, Limits, Master, Source};
use crate::salt::MinionId;
use crate::salt::target::{Target, TargetKind};
use crate::store::mutes;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// With work open, a bus this quiet may mean a frozen master.
const SUSPICIOUS_QUIET: Duration = Duration::from_secs(3);
/// The wall clock running this far ahead of the monotonic one means that the machine slept.
const SLEPT: Duration = Duration::from_secs(5);
const READS_AT_ONCE: usize = 4;

#[derive(Debug, Clone)]
pub struct Connection {
    pub source: Source,
    pub label: Label,
    /// In place of the master's own `timeout`.
    pub timeout: Option<Duration>,
    /// Where our files about this master go, in place of the operator's state folder.
    pub scratch_dir: Option<PathBuf>,
}

/// The part of a session that has a master.
pub(super) struct Live {
    pub gate: Gate,
    pub pillars: PillarCache,
    pub is_api: bool,
    /// Our files about this master.
    pub dir: PathBuf,
    pub tasks: JoinSet<()>,
    /// Bounds our reads of the caches, which over salt-api are runners on the master.
    pub reads: Arc<Semaphore>,
    pub journals: Journals,
    pub stream: Stream,
    pub last_sign: Instant,
    pub fetched_grains_live: bool,
    unanswered: Option<String>,
    bus_task: Option<AbortHandle>,
    probe_task: Option<AbortHandle>,
    clocks: (Instant, SystemTime),
}

impl Live {
    pub fn mutes_file(&self) -> PathBuf {
        self.dir.join("mutes.json")
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(task)
    }
}

pub(super) fn limits(context: &Context) -> Limits {
    let limits = &context.config.limits;
    Limits { event_bytes: limits.event_bytes, depth: limits.depth, request_timeout: REQUEST_TIMEOUT }
}

impl Session {
    /// Subscribes before anything can be published. `follow_all` is for the console, which shows every job.
    pub async fn connect(connection: &Connection, context: Arc<Context>, follow_all: bool) -> Result<Self, Error> {
        Self::connect_within(REQUEST_TIMEOUT, connection, context, follow_all).await
    }

    /// As [`Session::connect`], with another limit on how long the master may take over a request.
    pub async fn connect_within(
        request_timeout: Duration,
        connection: &Connection,
        context: Arc<Context>,
        follow_all: bool,
    ) -> Result<Self, Error> {
        let master = Master::connect(&connection.source, Limits { request_timeout, ..limits(&context) }).await?;
        let mut paths = context.paths.clone();
        paths.state_dir = connection.scratch_dir.clone().unwrap_or(paths.state_dir);
        let audit_path = paths.state_dir.join("audit.jsonl");
        let gate = Gate::new(master.clone(), connection.label.read_only, context.masker.clone(), audit_path);
        let is_api = matches!(connection.source, Source::Api { .. });
        let (bus, stream) = match gate.subscribe().await {
            Ok(bus) => (Some(bus), Stream::Open),
            Err(Error::Unavailable(why)) if is_api => (None, Stream::Blocked(why)),
            Err(error) => return Err(error),
        };
        gate.probe().await?;
        let (keys, syndic_wait) = tokio::join!(gate.keys(), master.syndic_wait());

        let info = gate.info();
        let settings = Settings {
            user: info.user.clone(),
            nodegroups: info.nodegroups.clone(),
            timeout: connection.timeout.unwrap_or(info.timeout),
            gather_timeout: info.gather_job_timeout,
            syndic_wait,
            ..super::offline::settings(&context, follow_all)
        };
        let label = Label { name: info.name.clone(), demo: info.demo, ..connection.label.clone() };
        let live = Live {
            dir: paths.master_dir(&info.identity),
            pillars: PillarCache(master),
            is_api,
            tasks: JoinSet::new(),
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            journals: Journals::new(paths.master_dir(&info.identity).join("rollouts")),
            gate,
            stream,
            last_sign: Instant::now(),
            fetched_grains_live: false,
            unanswered: None,
            bus_task: None,
            probe_task: None,
            clocks: (Instant::now(), SystemTime::now()),
        };
        let mut session = Self::new(Engine::new(settings, Link::Live, Timestamp::now()), label, context);
        if let Stream::Blocked(why) = &live.stream {
            session.complain(format!("reading returns from the job cache: {why}"));
        }
        live.gate.info().warnings.iter().for_each(|warning| session.complain(warning));
        match mutes::load(&live.mutes_file()) {
            Ok(mutes) => session.engine.fleet.set_mutes(mutes),
            Err(error) => session.complain(error.to_string()),
        }
        let behind_syndics = keys.as_ref().map(|keys| keys.behind_syndics.clone()).unwrap_or_default();
        match keys.map(Keys::without_syndics) {
            Ok(keys) => session.engine.on_keys(&keys.accepted, keys.pending),
            Err(error) => session.engine.fleet.keys_hidden = Some(error.to_string()),
        }
        session.live = Some(live);
        if syndic_wait.is_some() {
            // The engine tells a minion from a syndic by its entry in the master's files.
            if !is_api {
                let _ = session.load_fleet().await;
            }
            session.engine.on_behind_syndics(&behind_syndics);
        }
        session.update_link(|_| {});
        session.follow_bus(bus);
        if is_api && follow_all {
            session.read(|gate| async move { gate.nodegroups().await.ok().map(super::Message::Nodegroups) });
        }
        Ok(session)
    }

    /// Reads the cached grains of the whole fleet, for a command that cannot go on without them.
    pub async fn load_fleet(&mut self) -> Result<(), Error> {
        let ids: Vec<_> = self.engine.fleet.minions().iter().map(|minion| minion.id.clone()).collect();
        self.load_grains(&ids).await
    }

    /// As [`Session::load_fleet`], for only these minions.
    pub async fn load_grains(&mut self, ids: &[MinionId]) -> Result<(), Error> {
        let Some(live) = &self.live else { return Ok(()) };
        let minions = live.gate.cached_minions(ids).await?;
        self.learn_minions(minions);
        Ok(())
    }

    /// Fetches the nodegroups if `target` names one. Over salt-api they take a runner, too slow to wait for each time.
    pub async fn prepare_target(&mut self, target: &Target) -> Result<(), Error> {
        let names_nodegroup = target.kind == TargetKind::Nodegroup || target.expression.contains("N@");
        if let Some(live) = self.live.as_ref().filter(|live| live.is_api && names_nodegroup) {
            self.engine.settings.nodegroups = live.gate.nodegroups().await?;
        }
        Ok(())
    }

    /// Lets go of the bus, as the master's buffer for a subscriber that does not read has no limit.
    pub async fn suspend(&mut self) {
        let Some(task) = self.live.as_mut().and_then(|live| live.bus_task.take()) else { return };
        task.abort();
        while !task.is_finished() {
            tokio::task::yield_now().await;
        }
        while let Ok(message) = self.inbox.try_recv() {
            self.receive(message);
        }
        self.update_link(|live| live.stream = Stream::Closed("suspended".to_owned()));
        // A stopped process must not hold the lock that other consoles save under.
        self.finish_summaries().await;
    }

    /// Subscribes anew, after [`Session::suspend`].
    pub fn wake(&mut self) {
        self.follow_bus(None);
    }

    /// Checks that the master still answers, if it has been quiet. An idle session never polls, so the console calls
    /// this when the operator comes back to it.
    pub fn check_master(&mut self) {
        if self.live.as_ref().is_some_and(|live| live.last_sign.elapsed() >= SUSPICIOUS_QUIET) {
            self.probe();
        }
    }

    pub(super) fn probe_if_quiet(&mut self) {
        if self.engine.has_work_open() {
            self.check_master();
        }
    }

    pub(super) fn probe(&mut self) {
        if let Some(live) = self.live.as_mut().filter(|live| live.probe_task.is_none()) {
            live.probe_task = Some(live.spawn(link::probe_until_answered(live.gate.clone(), self.sender.clone())));
        }
    }

    pub(super) fn receive_probe(&mut self, outcome: Result<(), String>) {
        let Some(live) = &mut self.live else { return };
        if outcome.is_ok() {
            (live.probe_task, live.last_sign) = (None, Instant::now());
            // A network that was away can leave the stream open at our end alone.
            if live.is_api && live.unanswered.is_some() {
                live.stream = Stream::Closed("reconnecting".to_owned());
                self.follow_bus(None);
            }
        }
        self.update_link(|live| live.unanswered = outcome.err());
    }

    pub(super) fn notice_sleep(&mut self) {
        let Some(live) = &mut self.live else { return };
        let (monotonic, wall) = std::mem::replace(&mut live.clocks, (Instant::now(), SystemTime::now()));
        let slept = wall.elapsed().unwrap_or_default().saturating_sub(monotonic.elapsed());
        if slept >= SLEPT {
            let since = Timestamp::try_from(wall).unwrap_or(self.engine.now());
            let why = "this machine slept".to_owned();
            live.stream = Stream::Closed(why.clone());
            self.engine.set_link(Link::Lost { since, why });
            self.follow_bus(None);
        }
    }

    pub(super) fn update_link(&mut self, change: impl FnOnce(&mut Live)) {
        let Some(live) = &mut self.live else { return };
        change(live);
        self.engine.set_link(match (&live.stream, &live.unanswered) {
            (Stream::Closed(why), _) | (_, Some(why)) => Link::Lost { since: self.engine.now(), why: why.clone() },
            (Stream::Blocked(why), None) => Link::Polling(why.clone()),
            (Stream::Open, None) => Link::Live,
        });
    }

    fn follow_bus(&mut self, open: Option<Bus>) {
        let Some(live) = &mut self.live else { return };
        let task = live.spawn(link::follow_bus(live.gate.clone(), open, live.is_api, self.sender.clone()));
        live.bus_task.replace(task).inspect(AbortHandle::abort);
    }
}
