//! All that the simulation holds, and the steps of the master that everything else is made of.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use super::connections::write_connections;
use super::events::EventQueue;
use super::faults::Faults;
use super::fleet::DemoFleet;
use super::folder::Folder;
use super::job_cache::JobCache;
use super::jobs::{DemoAnswer, DemoJob, Publish, return_event};
use super::options::Options;
use super::pack::Map;
use super::process::{Process, Work};
use super::serve::{ClientRequest, Network, OnRequest};
use super::states::{Catalog, FileServer};
use crate::salt::Jid;

/// How long a reordered return waits for another to pass it.
const OVERTAKING: Duration = Duration::from_millis(20);

pub enum Task {
    /// A job reaches a minion.
    Deliver {
        minion: usize,
        job: Arc<DemoJob>,
    },
    /// A process has finished what it was doing.
    Wake {
        minion: usize,
        pid: u32,
    },
    /// A return that a fault held back.
    Release(Vec<u8>),
    /// A minion's state run was killed, so one that waits for it may start.
    StartQueued(usize),
    /// The next turn of a runner, or of anything else that takes time.
    Runner(Box<dyn FnOnce(&mut World) + Send>),
    Ambient,
}

pub struct World {
    pub options: Options,
    pub fleet: DemoFleet,
    /// What each minion is running, by its index in the fleet.
    pub processes: Vec<Vec<Process>>,
    pub catalog: Catalog,
    pub files: FileServer,
    pub job_cache: JobCache,
    pub outbox: EventQueue,
    pub faults: Faults,
    pub rng: Rng,
    pub root_key: String,
    pub publishes: VecDeque<Publish>,
    /// While the master is frozen, the requests that wait for it.
    pub frozen: Option<Vec<ClientRequest>>,
    /// None while the master is stopped.
    pub network: Option<Network>,
    /// Kept through a restart, so that nothing else can take the port meanwhile.
    listener: Option<TcpListener>,
    port: u16,
    on_request: OnRequest,
    /// By due time, then by order of scheduling.
    agenda: BTreeMap<(Instant, u64), Task>,
    scheduled: u64,
    pub turn_started: Instant,
    last_jid: Timestamp,
    /// Last, so that its lock outlives our sockets.
    pub folder: Folder,
}

impl World {
    /// It listens from the first [`World::restart`].
    pub fn new(dir: &Path, options: Options, on_request: OnRequest) -> io::Result<Self> {
        let folder = Folder::claim(dir)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let port = listener.local_addr()?.port();
        let fleet = DemoFleet::new(&options);
        let catalog = Catalog::new(options.states);
        let files = FileServer::new(&catalog);
        folder.write_config(&options, port)?;
        folder.write_fleet(&fleet)?;
        write_connections(&folder, &fleet)?;
        folder.write_pillar_tree(&fleet)?;
        folder.write_file_server(&files)?;
        Ok(Self {
            processes: fleet.iter().map(|_| Vec::new()).collect(),
            job_cache: JobCache::create(folder.cache().join("jobs"))?,
            outbox: EventQueue::new(),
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
            on_request,
            folder,
        })
    }

    /// The fleet stands still with its master, as if each minion kept retrying what it has to send.
    pub fn next_task_due(&self) -> Option<Instant> {
        if self.frozen.is_some() || self.network.is_none() {
            return None;
        }
        let ((due, _), _) = self.agenda.first_key_value()?;
        Some(*due)
    }

    pub fn take_due_task(&mut self) -> Option<Task> {
        self.agenda.first_entry().filter(|next| next.key().0 <= self.turn_started).map(|next| next.remove())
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
            Some(Network::start(port, self.options.transport, &self.folder.bus_socket(), self.on_request.clone())?);
        Ok(())
    }

    pub fn stop(&mut self) {
        self.network = None;
        self.listener = None;
        self.frozen = None;
    }

    pub fn connections(&self) -> usize {
        self.network.as_ref().map_or(0, Network::connections)
    }

    pub fn is_idle(&self) -> bool {
        self.agenda.values().all(|task| matches!(task, Task::Ambient)) && self.processes.iter().all(Vec::is_empty)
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
            let tag = format!("salt/minion/{id}/start");
            let mut event = Map::new();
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

impl World {
    /// Caches and announces a job. It reaches nobody until [`World::send`].
    pub fn announce(&mut self, job: &DemoJob, expected: &[usize], missing: &[String]) {
        let minions = self.fleet.ids(expected);
        let saved = self.job_cache.save_job(job, &minions);
        self.log_failure(saved);
        self.outbox.fire(&job.jid, Map::new().put("minions", &minions));
        self.outbox
            .fire(&format!("salt/job/{}/new", job.jid), job.load().put("minions", &minions).put("missing", missing));
        self.outbox.fire(&format!("salt/job/{}/publish", job.jid), job.load().text("ret", ""));
    }

    pub fn send(&mut self, job: &Arc<DemoJob>, minions: &[usize]) {
        // Each minion's latency is fixed, so jobs reach it in the order that they were sent.
        for &minion in minions {
            let latency = 0.03 + (self.fleet[minion].host.place * 37 % 100) as f64 / 1000.0;
            self.after(latency, Task::Deliver { minion, job: job.clone() });
        }
    }

    pub fn take_down(&mut self, minion: usize) {
        self.fleet[minion].up = false;
        self.fleet[minion].queue.clear();
        self.processes[minion].clear();
    }

    pub fn bring_up(&mut self, minion: usize) {
        if !self.fleet[minion].up {
            self.fleet[minion].up = true;
            self.fleet[minion].starts += 1;
            self.connect_minion(minion);
        }
    }

    pub fn spawn(&mut self, minion: usize, job: Arc<DemoJob>, work: Work) {
        match work {
            Work::Queued => self.fleet[minion].queue.push_back(job),
            Work::Answer(0.0, answer) => self.send_return(minion, &job, &answer),
            Work::Answer(seconds, _) | Work::States(seconds, _) => {
                let pid = self.fleet[minion].next_pid();
                self.processes[minion].push(Process { pid, job, work, parked: false });
                self.after(seconds, Task::Wake { minion, pid });
            }
        }
    }

    /// The cache has every return, whatever a fault does to its event.
    pub fn send_return(&mut self, minion: usize, job: &DemoJob, answer: &DemoAnswer) {
        self.fleet[minion].log_job(job, answer);
        let id = &self.fleet[minion].id;
        self.log_failure(self.job_cache.save_return(&job.jid, id, answer));
        let (tag, mut event) = return_event(job, id, answer);
        let frame = self.outbox.frame(&tag, event.put("ts", self.outbox.now().as_second()));
        self.pass_return(frame);
    }

    /// Puts a return's frame on the bus, unless a fault has other plans for it.
    fn pass_return(&mut self, mut frame: Vec<u8>) {
        let faults = &mut self.faults;
        let rng = &mut self.rng;
        if faults.drop.strikes(rng) {
            return;
        }
        if faults.duplicate.strikes(rng) {
            frame.extend_from_within(..);
        }
        let delay = faults.delay.0.strikes(rng).then_some(faults.delay.1);
        match delay.or_else(|| faults.reorder.strikes(rng).then(|| OVERTAKING.mul_f64(0.5 + rng.f64()))) {
            Some(wait) => self.after_real(wait, Task::Release(frame)),
            None => self.outbox.frames.extend(frame),
        }
    }
}
