//! Reaching a master: its config, request channel, event bus and caches, or salt-api.

mod api;
mod bus;
pub mod frame;
mod history;
mod local;
mod source;
pub mod sse;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::salt::target::{Nodegroups, WireTarget};
use crate::salt::{Call, Data, Grains, Jid, Job, JobRecord, MinionId, Return, Value, text};

use api::Api;
pub use bus::{Bus, BusItem};
pub use local::account_name;
use local::{Files, Local};
pub use source::{ApiEnvironment, Login, Source, Tls};

/// A runner is a new Python process that loads Salt's modules, so it needs far longer than a request.
const RUNNER_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_SYNDIC_WAIT: Duration = Duration::from_secs(5);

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

/// Each message names what failed, where, and the next step. A publish that fails with anything but `Unanswered`
/// certainly reached no minion.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Nothing was sent, or the event stream ended.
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

impl Error {
    /// For a step before the request proper, such as a login: whatever became of it, the request was not sent.
    fn before_sending(self) -> Self {
        match self {
            Self::Unanswered(why) => Self::Unreachable(why),
            other => other,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Info {
    /// For the header and confirmations: the master's host name, or the API's host.
    pub name: String,
    /// Stable, distinct for each master and safe as a file name.
    pub identity: String,
    pub user: String,
    /// The master's config says `saltdeck_demo: true`.
    pub demo: bool,
    /// Empty over salt-api: see [`Master::nodegroups`].
    pub nodegroups: Nodegroups,
    /// Salt's `timeout` and `gather_job_timeout`.
    pub timeout: Duration,
    pub gather_job_timeout: Duration,
    /// `order_masters`: minions that we hold no key for may answer, for up to `syndic_wait` more.
    pub syndic_wait: Option<Duration>,
    /// The merged master config with paths made absolute; null where we cannot read it.
    pub config: Data,
    /// What we went on without, such as an included config file that cannot be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Published {
    /// None where nothing matched.
    pub jid: Option<Jid>,
    pub minions: Vec<MinionId>,
    pub missing: Vec<MinionId>,
}

impl Published {
    fn read(answer: Value, target: &WireTarget) -> Self {
        let [jid, minions] = answer.pick(["jid", "minions"]);
        let minions = ids(minions);
        // salt-api drops the master's own `missing`, and so does the master when nothing matches.
        let found: HashSet<&str> = minions.iter().map(|id| &**id).collect();
        let mut missing = if target.kind == "list" { ids(target.target.value()) } else { Vec::new() };
        if missing.is_empty() {
            missing = ids(answer.get("missing"));
        }
        missing.retain(|id| !found.contains(&**id));
        Self { jid: jid.as_str().map(Jid::new), minions, missing }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Keys {
    pub accepted: Vec<MinionId>,
    pub pending: Vec<MinionId>,
    pub rejected: Vec<MinionId>,
    pub denied: Vec<MinionId>,
    /// Accepted keys of syndics that run no minion, and so never answer a job.
    pub syndics: Vec<MinionId>,
    /// Minions whose keys a lower master holds, as far as recent jobs name them.
    pub behind_syndics: Vec<MinionId>,
}

impl Keys {
    /// The folders under `pki_dir`, which are also the keys of `key.list_all`.
    const STATES: [&str; 4] = ["minions", "minions_pre", "minions_rejected", "minions_denied"];

    /// Leaves as accepted only those that can answer a job.
    #[must_use]
    pub fn without_syndics(mut self) -> Self {
        self.accepted.retain(|id| !self.syndics.contains(id));
        self
    }

    fn new(mut lists: [Vec<MinionId>; 4]) -> Self {
        lists.iter_mut().for_each(|list| list.sort_unstable());
        let [accepted, pending, rejected, denied] = lists;
        Self { accepted, pending, rejected, denied, ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub struct CachedMinion {
    pub id: MinionId,
    pub grains: Option<Grains>,
    pub pillar: Option<Grains>,
    pub cached_at: Option<jiff::Timestamp>,
}

impl CachedMinion {
    fn new(id: &MinionId, grains: Value, pillar: Value, cached_at: Option<jiff::Timestamp>) -> Self {
        let grains = (grains.is_map() && grains.is_truthy()).then(|| Grains::new(grains));
        Self { id: id.clone(), grains, pillar: pillar.is_map().then(|| Grains::new(pillar)), cached_at }
    }
}

/// Cheap to clone. Every future is `Send`, has a deadline, and closes its socket when dropped.
#[derive(Clone)]
pub struct Master(Arc<Inner>);

struct Inner {
    info: Info,
    way: Way,
}

enum Way {
    Local(Local),
    Api(Api),
}

impl Master {
    /// Reads the config or logs in. It publishes nothing, and locally needs no key until a request does.
    pub async fn connect(source: &Source, limits: Limits) -> Result<Self, Error> {
        let inner = match source {
            Source::Local { config_dir, login, use_token } => {
                let (local, info) = Local::connect(config_dir, login.clone(), *use_token, limits).await?;
                Inner { info, way: Way::Local(local) }
            }
            Source::Api { url, login, user, tls, allow_http, token_dir } => {
                let http = api::Http::new(url, tls, *allow_http, limits)?;
                let (api, info) = Api::connect(http, login.clone(), user.as_deref(), token_dir.as_deref()).await?;
                Inner { info, way: Way::Api(api) }
            }
        };
        Ok(Self(Arc::new(inner)))
    }

    pub fn info(&self) -> &Info {
        &self.0.info
    }

    /// Once this returns, no later event is missed.
    pub async fn subscribe(&self) -> Result<Bus, Error> {
        match &self.0.way {
            Way::Local(local) => local.subscribe().await,
            Way::Api(api) => api.subscribe().await,
        }
    }

    /// Whether requests would be answered (key readable, master not frozen), with no job published.
    pub async fn probe(&self) -> Result<(), Error> {
        match &self.0.way {
            Way::Local(local) => local.probe().await,
            Way::Api(api) => api.probe().await,
        }
    }

    /// Publishes under our `jid`, at most once.
    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Published, Error> {
        let answer = match &self.0.way {
            Way::Local(local) => local.publish(jid, target, call).await?,
            Way::Api(api) => api.publish(jid, target, call).await?,
        };
        Ok(Published::read(answer.value(), target))
    }

    /// Starts a runner; its result is the event `salt/run/<jid>/ret`.
    pub async fn start_runner(&self, call: &Call) -> Result<Jid, Error> {
        match &self.0.way {
            Way::Local(local) => local.start_runner(call).await,
            Way::Api(api) => api.start_runner(call).await,
        }
    }

    /// Runs a runner and waits for what it returns.
    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        let envelope = match &self.0.way {
            Way::Local(local) => local.runner(call).await?,
            Way::Api(api) => api.runner(call).await?,
        };
        outcome(call, &envelope)
    }

    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        let envelope = match &self.0.way {
            Way::Local(local) => local.wheel(call).await?,
            Way::Api(api) => api.wheel(call).await?,
        };
        outcome(call, &envelope)
    }

    /// As in [`Info`] locally. Over salt-api it takes a runner, which is too slow for `connect`.
    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        match &self.0.way {
            Way::Local(_) => Ok(self.info().nodegroups.clone()),
            Way::Api(_) => {
                Ok(nodegroups(self.runner(&Call::new("config.get").kwarg("key", "nodegroups")).await?.value()))
            }
        }
    }

    /// As in [`Info`] locally. Over salt-api it takes a runner, and is none for a user who may not run that.
    pub async fn syndic_wait(&self) -> Option<Duration> {
        let Way::Api(_) = &self.0.way else { return self.info().syndic_wait };
        let setting = async |key: &str| self.runner(&Call::new("config.get").kwarg("key", key)).await.ok();
        setting("order_masters").await.filter(|orders| orders.value().is_truthy())?;
        let seconds = setting("syndic_wait").await.and_then(|wait| wait.value().text().parse::<f64>().ok());
        Some(
            seconds.filter(|seconds| (0.0..1e9).contains(seconds)).map_or(DEFAULT_SYNDIC_WAIT, Duration::from_secs_f64),
        )
    }

    pub async fn keys(&self) -> Result<Keys, Error> {
        if let Some(keys) = self.read_files(Files::keys).await? {
            return Ok(keys);
        }
        match self.wheel(&Call::new("key.list_all")).await {
            Ok(lists) => Ok(Keys::new(lists.value().pick(Keys::STATES).map(ids))),
            // rest_tornado has no wheel, and a user may lack `@wheel`. The grains cache names the accepted minions.
            Err(refusal @ Error::Refused(_)) => {
                let grains = self.runner(&Call::new("cache.grains").kwarg("tgt", "*")).await.map_err(|_| refusal)?;
                let accepted = grains.value().entries().map(|(id, _)| MinionId::new(id.text())).collect();
                Ok(Keys::new([accepted, Vec::new(), Vec::new(), Vec::new()]))
            }
            Err(error) => Err(error),
        }
    }

    /// What the master has cached of these minions, in their order, from its files or else a runner.
    pub async fn cached_minions(&self, ids: &[MinionId]) -> Result<Vec<CachedMinion>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = ids.to_vec();
        if let Some(minions) = self.read_files(move |files| files.minions(&wanted)).await? {
            return Ok(minions);
        }
        // On 3008, one id that is no file name makes the whole list match nothing.
        let target: Vec<&MinionId> = ids.iter().filter(|id| is_one_name(id)).collect();
        // No pillar this way: what a runner returns is copied to the bus and the job cache.
        let grains = self.runner(&Call::new("cache.grains").kwarg("tgt", &target).kwarg("tgt_type", "list")).await?;
        let by_id = Grains::new(grains.value());
        Ok(ids
            .iter()
            .map(|id| CachedMinion::new(id, by_id.find(id).unwrap_or(Value::NULL), Value::NULL, None))
            .collect())
    }

    /// The newest `most` jobs of the job cache, newest first, without `saltutil.find_job` and read-only runner noise.
    pub async fn jobs(&self, most: usize) -> Result<Vec<Job>, Error> {
        match self.read_files(move |files| files.jobs(most)).await? {
            Some(jobs) => Ok(jobs),
            None => Ok(history::listed_jobs(&self.runner(&history::list_jobs(most)).await?, most)),
        }
    }

    /// A cached job with the returns of all minions but `except`; none if the cache has no such job.
    pub async fn job(&self, jid: &Jid, except: &[MinionId]) -> Result<Option<JobRecord>, Error> {
        Ok(self.job_in_part(jid, except, usize::MAX).await?.map(|(record, _)| record))
    }

    /// Reads up to `most` returns where the job cache is files. A runner gives them all.
    pub async fn job_in_part(&self, jid: &Jid, except: &[MinionId], most: usize) -> Result<Option<PartialJob>, Error> {
        let except: Arc<HashSet<MinionId>> = Arc::new(except.iter().cloned().collect());
        let (wanted, unwanted) = (jid.clone(), Arc::clone(&except));
        if let Some(found) = self.read_files(move |files| files.job(&wanted, &unwanted, most)).await? {
            return Ok(found);
        }
        let listing = self.runner(&history::list_job(jid)).await?;
        Ok(history::listed_job(jid, &listing, &except).map(|record| (record, Vec::new())))
    }

    /// Returns that [`Master::job_in_part`] left.
    pub async fn job_returns(&self, jid: &Jid, minions: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        let wanted = jid.clone();
        let found = self.read_files(move |files| files.returns(&wanted, &minions)).await?;
        found.ok_or_else(|| Error::Unavailable(format!("some files of job {jid} are not ours to read; run as root")))
    }

    /// One return, for when the bus trimmed or lost it. What the minion itself trimmed is trimmed here too.
    pub async fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Return>, Error> {
        let (wanted, id) = (jid.clone(), minion.clone());
        if let Some(found) = self.read_files(move |files| files.job_return(&wanted, &id)).await? {
            return Ok(found);
        }
        let returns = self.job(jid, &[]).await?.map(|record| record.returns).unwrap_or_default();
        match returns.into_iter().find(|found| found.minion == *minion) {
            Some(found) if found.is_trimmed() => Err(trimmed(&format!("the return of {}", excerpt(minion)))),
            found => Ok(found),
        }
    }

    /// The end of the master's log, where we are on the master and may read it.
    pub async fn log_tail(&self, most_bytes: u64) -> Result<String, Error> {
        match &self.0.way {
            Way::Local(local) => local.log_tail(most_bytes).await,
            Way::Api(_) => Err(Error::Unavailable("the master's log can only be read on the master".to_owned())),
        }
    }

    /// None where the master's files cannot tell us, and a runner or the wheel must.
    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Files) -> std::io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        match &self.0.way {
            Way::Local(local) => local.read_files(read).await,
            Way::Api(_) => Ok(None),
        }
    }
}

/// A job with some of its returns, and the minions whose returns are yet to be read.
pub type PartialJob = (JobRecord, Vec<MinionId>);

/// What a runner or wheel function returned. A failed orchestration still returns its states, so only text is an error.
fn outcome(call: &Call, envelope: &Data) -> Result<Data, Error> {
    let [value, success] = envelope.value().pick(["return", "success"]);
    match value.as_str() {
        Some(said) if said == "VALUE_TRIMMED" => Err(trimmed(&format!("the result of {}", call.function))),
        Some(said) if said.starts_with("\nPassed invalid arguments") => {
            Err(Error::Unavailable(format!("{} failed on the master: {}", call.function, excerpt(&said))))
        }
        Some(said) if success.as_bool() == Some(false) => {
            let cause = said.trim_end().lines().next_back().unwrap_or_default();
            Err(Error::Unavailable(format!("{} failed on the master: {}", call.function, excerpt(cause))))
        }
        _ => Ok(envelope.share(value)),
    }
}

fn trimmed(what: &str) -> Error {
    Error::Unavailable(format!(
        "Salt trimmed {what}; raise max_event_size in the config of the master, and of the minions"
    ))
}

/// A minion chooses its id, which must not lead out of the folder that it is joined to.
fn is_one_name(id: &str) -> bool {
    !matches!(id, "" | "." | "..") && !id.contains(['/', '\0'])
}

fn ids(list: Value) -> Vec<MinionId> {
    list.strings().map(MinionId::new).collect()
}

/// Salt takes a map, or a list of maps.
fn nodegroups(setting: Value) -> Nodegroups {
    let groups = setting.entries().chain(setting.items().flat_map(Value::entries));
    groups.map(|(name, group)| (name.text().into_owned(), group.to_data())).collect()
}

/// Whether Salt's error text says that the token is no good, as against a good token's user lacking a permission.
fn is_about_token(message: &str) -> bool {
    !message.contains("Authorization error") && !message.contains("occurred for user")
}

fn not_permitted(user: &str, function: &str) -> Error {
    Error::Refused(format!(
        "the master does not let {user} run {function} here; see external_auth and publisher_acl in its config"
    ))
}

/// The start of something that the other side said, fit for one line of a message.
fn excerpt(said: &str) -> String {
    text::clean_line(&said.trim().chars().take(200).collect::<String>()).into_owned()
}

fn over_limit(bytes: usize) -> String {
    let limit = if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") };
    format!("larger than {limit}; raise limits.event_bytes in the config to read it")
}

fn hex_digest<D: sha2::Digest>(text: &str) -> String {
    D::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `place` tells apart the masters that share a host.
fn identity(host: &str, place: &str) -> String {
    let host = host.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "_");
    format!("{host}-{}", &hex_digest::<sha2::Sha256>(place)[..12])
}

/// The runtime has one thread, and it draws the screen.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unavailable(format!("reading a file: {error}")))
}
