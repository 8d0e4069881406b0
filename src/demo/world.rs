//! The whole simulation and its loop. It sleeps until a message arrives or a task is due.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::events::Outbox;
use super::faults::{self, Faults};
use super::fleet::Fleet;
use super::folder::Folder;
use super::job_cache::JobCache;
use super::jobs::Job;
use super::options::invalid;
use super::orchestrate::Orchestration;
use super::pack::Map;
use super::serve::Network;
use super::states::{Catalog, FileServer};
use super::{INSTANT, Options, Publish, background, requests};
use crate::salt::{Data, Jid};

/// The longest that tasks run before messages get their turn, and the shortest sleep, so that wake-ups are shared.
const TURN: Duration = Duration::from_millis(2);

pub struct Request {
    pub message: Data,
    pub reply: Box<dyn FnOnce(Data) + Send>,
}

pub enum Message {
    Request(Request),
    Visit(Box<dyn FnOnce(&mut World) + Send>),
    Stop,
}

pub enum Task {
    /// A job reaches a minion.
    Deliver {
        minion: usize,
        job: Arc<Job>,
    },
    /// A process has finished what it was doing.
    Wake {
        minion: usize,
        pid: u32,
    },
    /// A return that a fault held back.
    Release(Vec<u8>),
    Orchestrate(Box<Orchestration>),
    Ambient,
}

pub struct World {
    pub options: Options,
    pub fleet: Fleet,
    pub catalog: Catalog,
    pub files: FileServer,
    pub job_cache: JobCache,
    pub outbox: Outbox,
    pub faults: Faults,
    pub rng: Rng,
    pub root_key: String,
    pub publishes: VecDeque<Publish>,
    /// While the master is frozen, the requests that wait for it.
    pub frozen: Option<Vec<Request>>,
    /// None while the master is stopped.
    pub network: Option<Network>,
    /// Kept through a restart, so that nothing else can take the port meanwhile.
    listener: Option<TcpListener>,
    port: u16,
    inbox: Sender<Message>,
    /// By due time, then by order of scheduling.
    agenda: BTreeMap<(Instant, u64), Task>,
    scheduled: u64,
    turn_started: Instant,
    last_jid: Timestamp,
    /// Last, so that its lock outlives our sockets.
    pub folder: Folder,
}

impl World {
    pub fn create(dir: &Path, options: Options, inbox: Sender<Message>) -> io::Result<Self> {
        let mut world = Self::build(dir, options, inbox).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot start the demo in {}: {error}", dir.display()))
        })?;
        for line in world.options.faults.clone() {
            faults::command(&mut world, &line)
                .map_err(|error| invalid(format!("the demo's fault {line:?}: {error}")))?;
        }
        Ok(world)
    }

    fn build(dir: &Path, options: Options, inbox: Sender<Message>) -> io::Result<Self> {
        let folder = Folder::claim(dir)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let (fleet, catalog) = (Fleet::new(&options), Catalog::new(options.states));
        let files = FileServer::new(&catalog);
        folder.write_config(&options, port)?;
        folder.write_fleet(&fleet)?;
        folder.write_file_server(&files)?;
        let mut world = Self {
            job_cache: JobCache::create(folder.cache().join("jobs"))?,
            outbox: Outbox::new(),
            faults: Faults::default(),
            rng: Rng::with_seed(options.seed).fork(),
            root_key: String::new(),
            publishes: VecDeque::new(),
            frozen: None,
            network: None,
            listener: Some(listener),
            agenda: BTreeMap::new(),
            scheduled: 0,
            turn_started: Instant::now(),
            last_jid: Timestamp::UNIX_EPOCH,
            options,
            fleet,
            catalog,
            files,
            port,
            inbox,
            folder,
        };
        background::set_the_scene(&mut world)?;
        world.restart()?;
        Ok(world)
    }

    pub fn run(mut self, messages: &Receiver<Message>) {
        loop {
            let message = match self.time_to_next_task() {
                Some(wait) => messages.recv_timeout(wait),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            self.turn_started = Instant::now();
            self.outbox.read_clock();
            match message {
                Ok(Message::Request(request)) => self.receive(request),
                Ok(Message::Visit(visitor)) => visitor(&mut self),
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.time_to_next_task() == Some(Duration::ZERO) {
                self.run_due_tasks();
            }
            self.flush();
        }
    }

    pub fn receive(&mut self, request: Request) {
        if let Some(waiting) = &mut self.frozen {
            waiting.push(request);
        } else if self.network.is_some()
            && let Some(reply) = requests::answer(self, request.message.value())
        {
            (request.reply)(reply);
        }
    }

    /// The fleet stands still with its master, as if each minion kept retrying what it has to send.
    fn time_to_next_task(&self) -> Option<Duration> {
        let ((due, _), _) =
            self.agenda.first_key_value().filter(|_| self.frozen.is_none() && self.network.is_some())?;
        Some(due.checked_duration_since(Instant::now()).map_or(Duration::ZERO, |wait| wait.max(TURN)))
    }

    fn run_due_tasks(&mut self) {
        if self.options.speed == INSTANT && self.network.as_mut().is_some_and(Network::is_congested) {
            return std::thread::sleep(TURN);
        }
        while let Some(next) = self.agenda.first_entry()
            && next.key().0 <= self.turn_started
        {
            match next.remove() {
                Task::Deliver { minion, job } => self.deliver(minion, job),
                Task::Wake { minion, pid } => self.wake(minion, pid),
                Task::Release(frame) => self.outbox.frames.extend(frame),
                Task::Orchestrate(orchestration) => orchestration.advance(self),
                Task::Ambient => background::ambient_event(self),
            }
            if self.turn_started.elapsed() > TURN {
                return;
            }
        }
    }

    pub fn flush(&mut self) {
        if self.frozen.is_none() && !self.outbox.frames.is_empty() {
            let frames = std::mem::take(&mut self.outbox.frames);
            if let Some(network) = &mut self.network {
                network.broadcast(frames);
            }
        }
    }

    /// Schedules `task` after simulated time, which the speed shortens.
    pub fn after(&mut self, seconds: f64, task: Task) {
        const YEAR: f64 = 365.0 * 86_400.0;
        let wait = Duration::try_from_secs_f64(seconds.min(YEAR) / self.options.speed).unwrap_or_default();
        self.after_real(wait, task);
    }

    pub fn after_real(&mut self, wait: Duration, task: Task) {
        self.scheduled += 1;
        self.agenda.insert((self.turn_started + wait, self.scheduled), task);
    }

    pub fn new_jid(&mut self) -> Jid {
        self.last_jid = Timestamp::now().max(self.last_jid + SignedDuration::from_micros(1));
        Jid::at(self.last_jid)
    }

    /// Closes every connection, and comes back on the same port with a new root key and a new bus socket.
    pub fn restart(&mut self) -> io::Result<()> {
        self.network = None;
        self.frozen = None;
        self.outbox.frames.clear();
        let listener = self.listener.take().map_or_else(|| TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)), Ok)?;
        let port = self.listener.insert(listener).try_clone()?;
        self.root_key = self.folder.new_root_key()?;
        self.network =
            Some(Network::start(port, self.options.transport, &self.folder.bus_socket(), self.inbox.clone())?);
        Ok(())
    }

    pub fn stop(&mut self) {
        (self.network, self.listener, self.frozen) = (None, None, None);
    }

    pub fn connections(&self) -> usize {
        self.network.as_ref().map_or(0, Network::connections)
    }

    pub fn is_idle(&self) -> bool {
        self.agenda.values().all(|task| matches!(task, Task::Ambient))
            && self.fleet.iter().all(|minion| minion.processes.is_empty())
    }

    /// What the master does whenever a minion asks for its pillar.
    pub fn cache_minion(&mut self, index: usize) {
        self.fleet[index].cached = true;
        let minion = &self.fleet[index];
        self.log_failure(self.folder.write_minion_cache(minion));
        let tag = format!("minion/refresh/{}", minion.id);
        self.outbox.fire(&tag, Map::new().text("Minion data cache refresh", &minion.id));
    }

    /// A minion starts, or is let in.
    pub fn connect_minion(&mut self, index: usize) {
        if self.fleet[index].up && self.fleet[index].accepted {
            self.cache_minion(index);
            let id = &self.fleet[index].id;
            let (tag, mut event) = (format!("salt/minion/{id}/start"), Map::new());
            let text = format!("Minion {id} started at {}", self.outbox.now().strftime("%a %b %e %H:%M:%S %Y"));
            self.outbox
                .fire(&tag, event.text("id", id).text("cmd", "_minion_event").text("data", &text).text("tag", &tag));
        }
    }

    /// A real master logs a failed write and carries on.
    pub fn log_failure(&self, written: io::Result<()>) {
        if let Err(error) = written {
            self.folder.log(
                self.outbox.now(),
                "salt.master",
                "ERROR",
                &format!("Could not write to the cache: {error}"),
            );
        }
    }
}
