//! Reaching a master: its config, request channel, event bus and caches, or salt-api.

pub mod frame;

use std::path::PathBuf;
use std::time::Duration;

use crate::salt::target::{Nodegroups, WireTarget};
use crate::salt::{Call, Data, Event, Grains, Jid, Job, JobRecord, MinionId, Return};

#[derive(Debug, Clone)]
pub enum Source {
    Local {
        config_dir: PathBuf,
        /** eauth login in place of the user's key. */
        login: Option<Login>,
        /** Use `~/.salt_token`. */
        use_token: bool,
    },
    Api {
        url: String,
        login: Option<Login>,
        tls: Tls,
        /** Allows plain HTTP beyond loopback. */
        allow_http: bool,
        /** Where the token is kept, at mode 0600. */
        token_dir: Option<PathBuf>,
    },
}

#[derive(Debug, Clone)]
pub struct Login {
    pub eauth: String,
    pub user: String,
    pub password: secrecy::SecretString,
}

#[derive(Debug, Clone, Default)]
pub struct Tls {
    pub ca: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub skip_verify: bool,
}

/// What `SALTAPI_*` and `~/.pepperrc` say; the variables win.
#[derive(Debug, Clone, Default)]
pub struct ApiEnvironment {
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<secrecy::SecretString>,
    pub eauth: Option<String>,
}
impl ApiEnvironment {
    pub fn read() -> Result<Self, Error> {
        todo!()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub event_bytes: usize,
    pub depth: usize,
    pub request_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { event_bytes: 256 << 20, depth: crate::salt::MAX_DEPTH, request_timeout: Duration::from_secs(30) }
    }
}

fn over_limit(bytes: usize) -> String {
    let limit = if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") };
    format!("larger than {limit}; raise the event size under `limits` in the config to read it")
}

/// Each message names what failed, where, and the next step.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, and its answer did not. It must never be sent again.
    #[error("{0}")]
    Unanswered(String),
    /// The master answered no: authentication, permission, a disabled client.
    #[error("{0}")]
    Refused(String),
    /// There is no usable token and no login: the caller may prompt for one.
    #[error("{0}")]
    NeedsLogin(String),
    /// A config, key or cache that cannot be read, or a runner that failed.
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Debug, Clone, Default)]
pub struct Info {
    /// For the header and confirmations: the master's host name, or the API's host.
    pub name: String,
    /// Stable and distinct for each master; names our files about it.
    pub identity: String,
    pub user: String,
    /// The master's config says `saltdeck_demo: true`.
    pub demo: bool,
    pub nodegroups: Nodegroups,
    /// Salt's `timeout` and `gather_job_timeout`.
    pub timeout: Duration,
    pub gather_job_timeout: Duration,
    /// `order_masters`: minions that we hold no key for may answer, for up to `syndic_wait` more.
    pub syndic_wait: Option<Duration>,
    /// The merged master config with paths made absolute; null where we cannot read it.
    pub config: Data,
}

#[derive(Debug, Clone)]
pub struct Published {
    /** None where nothing matched. */
    pub jid: Option<Jid>,
    pub minions: Vec<MinionId>,
    pub missing: Vec<MinionId>,
}

#[derive(Debug, Clone, Default)]
pub struct Keys {
    pub accepted: Vec<MinionId>,
    pub pending: Vec<MinionId>,
    pub rejected: Vec<MinionId>,
    pub denied: Vec<MinionId>,
}

#[derive(Debug, Clone)]
pub struct CachedMinion {
    pub id: MinionId,
    pub grains: Option<Grains>,
    pub pillar: Option<Grains>,
    pub cached_at: Option<jiff::Timestamp>,
}

#[derive(Debug)]
pub enum BusItem {
    Event(Event),
    /** A frame that was garbage or past a limit, with its tag if that was readable. */
    Dropped {
        tag: Option<String>,
        why: String,
    },
}

impl BusItem {
    fn oversized(tag: Option<String>, limits: Limits) -> Self {
        Self::Dropped { tag, why: over_limit(limits.event_bytes) }
    }
}

/// Dropping it closes its socket.
pub struct Bus;
impl Bus {
    /// All that has arrived, at least one item; an error when the stream has ended. Cancel-safe.
    pub async fn next(&mut self) -> Result<Vec<BusItem>, Error> {
        todo!()
    }
}

/// Cheap to clone. Every future is `Send`, has a deadline, and closes its socket when dropped.
#[derive(Clone)]
pub struct Master;

impl Master {
    /// Reads the config or logs in. It publishes nothing, and locally needs no key until a request does.
    pub async fn connect(_source: &Source, _limits: Limits) -> Result<Self, Error> {
        todo!()
    }
    pub fn info(&self) -> &Info {
        todo!()
    }
    /// Once this returns, no later event is missed.
    pub async fn subscribe(&self) -> Result<Bus, Error> {
        todo!()
    }
    /// Whether requests would be answered (key readable, master not frozen), with no job published.
    pub async fn probe(&self) -> Result<(), Error> {
        todo!()
    }
    /// Publishes under our `jid`, at most once.
    pub async fn publish(&self, _jid: &Jid, _target: &WireTarget, _call: &Call) -> Result<Published, Error> {
        todo!()
    }
    /// Starts a runner; its result is the event `salt/run/<jid>/ret`.
    pub async fn start_runner(&self, _call: &Call) -> Result<Jid, Error> {
        todo!()
    }
    /// Runs a runner and waits for what it returns.
    pub async fn runner(&self, _call: &Call) -> Result<Data, Error> {
        todo!()
    }
    pub async fn wheel(&self, _call: &Call) -> Result<Data, Error> {
        todo!()
    }
    pub async fn keys(&self) -> Result<Keys, Error> {
        todo!()
    }
    /// What the master has cached of these minions, from its files or else a runner.
    pub async fn cached_minions(&self, _ids: &[MinionId]) -> Result<Vec<CachedMinion>, Error> {
        todo!()
    }
    /// The newest `most` jobs of the job cache, newest first, without `saltutil.find_job` and read-only runner noise.
    pub async fn jobs(&self, _most: usize) -> Result<Vec<Job>, Error> {
        todo!()
    }
    /// A cached job with the returns of all minions but `except`; none if the cache has no such job.
    pub async fn job(&self, _jid: &Jid, _except: &[MinionId]) -> Result<Option<JobRecord>, Error> {
        todo!()
    }
    pub async fn job_return(&self, _jid: &Jid, _minion: &MinionId) -> Result<Option<Return>, Error> {
        todo!()
    }
    /// The end of the master's log, where we are on the master and may read it.
    pub async fn log_tail(&self, _most_bytes: u64) -> Result<String, Error> {
        todo!()
    }
}
