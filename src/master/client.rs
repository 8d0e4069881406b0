//! One master, whether it is on this machine or behind salt-api.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::api::{Api, Http};
use super::bus::Bus;
use super::error::{Error, excerpt, trimmed};
use super::history;
use super::info::{Info, nodegroups};
use super::limits::Limits;
use super::local::{Files, Local};
use super::replies::{CachedMinion, Keys, PartialJob, Published, ids, is_one_name, key_digest};
use super::source::Source;
use crate::salt::target::{Nodegroups, WireTarget};
use crate::salt::{Call, Data, Grains, Jid, Job, MinionId, Return, Unnamed, Value};

const DEFAULT_SYNDIC_WAIT: Duration = Duration::from_secs(5);

/// Cheap to clone. Every future is `Send`, has a deadline, and closes its socket when dropped.
#[derive(Clone)]
pub struct OneMaster(Arc<Connected>);

struct Connected {
    first: Configured,
    has_subscribed: AtomicBool,
    /// The job cache has said that it cannot list only its newest jobs.
    lists_all_jobs_only: AtomicBool,
}

/// The master under one config. Each later config is linked on, as tasks may still borrow from an earlier one.
struct Configured {
    info: Info,
    way: Way,
    next: OnceLock<Box<Configured>>,
}

enum Way {
    Local(Local),
    Api(Api),
}

impl OneMaster {
    /// Reads the config or logs in. It publishes nothing, and locally needs no key until a request does.
    pub async fn connect(source: &Source, limits: Limits) -> Result<Self, Error> {
        let (way, info) =
            Self::open(source, limits).await.inspect_err(|error| tracing::warn!(%error, "cannot connect"))?;
        tracing::info!(master = info.name, user = info.user, "connected");
        let first = Configured { info, way, next: OnceLock::new() };
        Ok(Self(Arc::new(Connected { first, has_subscribed: false.into(), lists_all_jobs_only: false.into() })))
    }

    async fn open(source: &Source, limits: Limits) -> Result<(Way, Info), Error> {
        match source {
            Source::Local { config_dir, login, use_token } => {
                let (local, info) = Local::connect(config_dir, login.clone(), *use_token, limits).await?;
                Ok((Way::Local(local), info))
            }
            Source::Api { url, login, user, tls, allow_http, token_dir } => {
                let http = Http::new(url, tls, *allow_http, limits)?;
                let (api, info) = Api::connect(http, login.clone(), user.as_deref(), token_dir.as_deref()).await?;
                Ok((Way::Api(api), info))
            }
            Source::Members(_) => Err(Error::Unavailable("a member cannot have members of its own".to_owned())),
        }
    }

    pub fn info(&self) -> &Info {
        &self.current().info
    }

    pub fn is_local(&self) -> bool {
        self.files().is_some()
    }

    /// Whether the job cache is in the master's files, which date each return.
    pub fn has_job_folders(&self) -> bool {
        self.files().is_some_and(|files| files.has_job_folders())
    }

    pub(super) fn files(&self) -> Option<&Files> {
        match self.way() {
            Way::Local(local) => Some(local.files()),
            Way::Api(_) => None,
        }
    }

    fn way(&self) -> &Way {
        &self.current().way
    }

    fn current(&self) -> &Configured {
        let mut configured = &self.0.first;
        while let Some(next) = configured.next.get() {
            configured = next;
        }
        configured
    }

    /// A master that was away may have been restarted with another config. One that cannot be read now is no reason to
    /// stay away from a master that runs.
    async fn read_config_again(&self) {
        let current = self.current();
        let Way::Local(local) = &current.way else { return };
        match local.with_config_read_again().await {
            Ok((local, info)) if info.config != current.info.config => {
                tracing::info!("the master's config has changed");
                let _ = current.next.set(Box::new(Configured { info, way: Way::Local(local), next: OnceLock::new() }));
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(%error, "cannot read the master's config again"),
        }
    }

    /// Once this returns, no later event is missed.
    pub async fn subscribe(&self) -> Result<Bus, Error> {
        if self.0.has_subscribed.swap(true, Ordering::Relaxed) {
            self.read_config_again().await;
        }
        let bus = match self.way() {
            Way::Local(local) => local.subscribe().await,
            Way::Api(api) => api.subscribe().await,
        };
        bus.inspect(|_| tracing::info!("subscribed to events"))
            .inspect_err(|error| tracing::warn!(%error, "cannot subscribe to events"))
    }

    /// Whether requests would be answered (key readable, master not frozen), with no job published.
    pub async fn probe(&self) -> Result<(), Error> {
        let answer = match self.way() {
            Way::Local(local) => local.probe().await,
            Way::Api(api) => api.probe().await,
        };
        answer.inspect_err(|error| tracing::warn!(%error, "the master fails a probe"))
    }

    /// Publishes under our `jid`, at most once.
    pub async fn publish(&self, jid: &Jid, target: &WireTarget, call: &Call) -> Result<Published, Error> {
        let request = format!("publish {jid}");
        let answer = match self.way() {
            Way::Local(local) => logged(&request, call, local.publish(jid, target, call)).await?,
            Way::Api(api) => logged(&request, call, api.publish(jid, target, call)).await?,
        };
        let published = Published::read(answer.value(), target);
        let minions = published.minions.len();
        let missing = published.missing.len();
        tracing::info!(%jid, target_type = target.kind, minions, missing, "published");
        Ok(published)
    }

    /// Starts a runner; its result is the event `salt/run/<jid>/ret`.
    pub async fn start_runner(&self, call: &Call) -> Result<Jid, Error> {
        let jid = match self.way() {
            Way::Local(local) => logged("start runner", call, local.start_runner(call)).await?,
            Way::Api(api) => logged("start runner", call, api.start_runner(call)).await?,
        };
        tracing::info!(%jid, function = call.function, "runner started");
        Ok(jid)
    }

    /// Runs a runner and waits for what it returns.
    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        outcome(call, &self.runner_event(call).await?)
    }

    async fn runner_event(&self, call: &Call) -> Result<Data, Error> {
        match self.way() {
            Way::Local(local) => logged("runner", call, local.runner(call)).await,
            Way::Api(api) => logged("runner", call, api.runner(call)).await,
        }
    }

    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        let envelope = match self.way() {
            Way::Local(local) => logged("wheel", call, local.wheel(call)).await?,
            Way::Api(api) => logged("wheel", call, api.wheel(call)).await?,
        };
        outcome(call, &envelope)
    }

    /// As in [`Info`] locally. Over salt-api it takes a runner, which is too slow for `connect`.
    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        match self.way() {
            Way::Local(_) => Ok(self.info().nodegroups.clone()),
            Way::Api(_) => {
                Ok(nodegroups(self.runner(&Call::new("config.get").kwarg("key", "nodegroups")).await?.value()))
            }
        }
    }

    /// As in [`Info`] locally. Over salt-api it takes a runner, and is none for a user who may not run that.
    pub async fn syndic_wait(&self) -> Option<Duration> {
        let Way::Api(_) = self.way() else { return self.info().syndic_wait };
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

    /// A digest of each of these accepted keys that can be read. A machine has the same one on each of its masters.
    pub async fn key_digests(&self, ids: Vec<MinionId>) -> Result<Vec<(MinionId, String)>, Error> {
        let wanted = ids.clone();
        if let Some(digests) = self.read_files(move |files| files.key_digests(&wanted)).await? {
            return Ok(digests);
        }
        let printed = self.wheel(&Call::new("key.print").kwarg("match", "*")).await?;
        let by_id = Grains::new(printed.get("minions"));
        Ok(ids.into_iter().filter_map(|id| Some((id.clone(), key_digest(&by_id.find(&id)?.as_str()?)))).collect())
    }

    pub async fn has_key_files(&self) -> bool {
        matches!(self.read_files(Files::keys).await, Ok(Some(_)))
    }

    /// The grains that the master has cached of these minions, in their order, from its files or else a runner.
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
        let grains = self.runner(&Call::new("cache.grains").kwarg("tgt", &target).kwarg("tgt_type", "list")).await?;
        let by_id = Grains::new(grains.value());
        Ok(ids.iter().map(|id| CachedMinion::new(id, by_id.find(id).unwrap_or(Value::NULL), None)).collect())
    }

    /// Shows each minion's cached pillars to `keep`, on another thread, and holds only what that returns.
    ///
    /// Salt 3008 caches one pillar for each `pillarenv`; the first is the one to match targets against. A minion with
    /// none is left out. So is every minion where the cache is not files that we may read: a runner would copy the
    /// pillars to the bus and the job cache.
    pub async fn cached_pillars<T: Send + 'static>(
        &self,
        ids: &[MinionId],
        keep: impl Fn(&MinionId, &[Data]) -> T + Send + Sync + 'static,
    ) -> Result<Vec<(MinionId, T)>, Error> {
        let wanted = ids.to_vec();
        tracing::debug!(minions = wanted.len(), "reading cached pillars");
        Ok(self.read_files(move |files| files.pillars(&wanted, keep)).await?.unwrap_or_default())
    }

    /// The minions that [`OneMaster::cached_pillars`] may have a pillar of. None where the cache is not files.
    pub async fn cached_ids(&self) -> Result<Vec<MinionId>, Error> {
        Ok(self.read_files(Files::cached_ids).await?.unwrap_or_default())
    }

    /// The newest `most` jobs of the job cache, newest first, without `saltutil.find_job` and read-only runner noise.
    pub async fn jobs(&self, most: usize) -> Result<Vec<Job>, Error> {
        if let Some(jobs) = self.read_files(move |files| files.jobs(most)).await? {
            return Ok(jobs);
        }
        if !self.0.lists_all_jobs_only.load(Ordering::Relaxed) {
            match self.runner(&history::list_newest_jobs(most)).await {
                // Redis and PostgreSQL have no `get_jids_filter`.
                Err(Error::Unavailable(why)) if why.contains("not implemented") => {
                    tracing::info!("the job cache cannot filter its listing; listing all of it from now on");
                    self.0.lists_all_jobs_only.store(true, Ordering::Relaxed);
                }
                listing => return Ok(history::listed_jobs(&listing?, most)),
            }
        }
        Ok(history::listed_jobs(&self.runner(&Call::new("jobs.list_jobs")).await?, most))
    }

    /// Reads up to `most` returns where the job cache is files. A runner gives them all.
    pub async fn job_in_part(&self, jid: &Jid, except: &[MinionId], most: usize) -> Result<Option<PartialJob>, Error> {
        let except: Arc<HashSet<MinionId>> = Arc::new(except.iter().cloned().collect());
        let wanted = jid.clone();
        let unwanted = Arc::clone(&except);
        if let Some(found) = self.read_files(move |files| files.job(&wanted, &unwanted, most)).await? {
            return Ok(found);
        }
        let (listing, may_batch) = self.list_job(jid).await?;
        let Some(mut record) = history::listed_job(jid, &listing) else { return Ok(None) };
        // Each wave of a batch is a list, and replaces the one before it in the job cache.
        if may_batch && record.job.target_type == "list" {
            match self.runner(&Call::new("batch.status").kwarg("jid", jid)).await {
                Ok(status) => history::add_batch_status(&mut record, status.value()),
                Err(_) => record.job.unnamed = Some(Unnamed::MaybeInBatch),
            }
        }
        record.returns.retain(|entry| !except.contains(&entry.minion));
        Ok(Some((record, Vec::new())))
    }

    /// Also tells whether the master runs batches under one job id, as Salt does from 3008. salt-api answers 500 for a
    /// runner that does not exist, so this goes by the time zone that the same release added to `_stamp`.
    async fn list_job(&self, jid: &Jid) -> Result<(Data, bool), Error> {
        let call = Call::new("jobs.list_job").kwarg("jid", jid);
        let event = self.runner_event(&call).await?;
        Ok((outcome(&call, &event)?, event.get("_stamp").text().ends_with("+00:00")))
    }

    /// Returns that [`OneMaster::job_in_part`] left.
    pub async fn job_returns(&self, jid: &Jid, minions: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        let wanted = jid.clone();
        let found = self.read_files(move |files| files.returns(&wanted, &minions)).await?;
        found.ok_or_else(|| Error::Unavailable(format!("some files of job {jid} are not ours to read; run as root")))
    }

    /// One return, for when the bus trimmed or lost it. What the minion itself trimmed is trimmed here too.
    pub async fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Return>, Error> {
        let wanted = jid.clone();
        let id = minion.clone();
        if let Some(found) = self.read_files(move |files| files.job_return(&wanted, &id)).await? {
            return Ok(found);
        }
        let returns =
            history::listed_job(jid, &self.list_job(jid).await?.0).map(|record| record.returns).unwrap_or_default();
        match returns.into_iter().find(|found| found.minion == *minion) {
            Some(found) if found.is_trimmed() => Err(trimmed(&format!("the return of {}", excerpt(minion)))),
            found => Ok(found),
        }
    }

    /// The end of the master's log, where we are on the master and may read it.
    pub async fn log_tail(&self, most_bytes: u64) -> Result<String, Error> {
        match self.way() {
            Way::Local(local) => local.log_tail(most_bytes).await,
            Way::Api(_) => Err(Error::Unavailable("the master's log can only be read on the master".to_owned())),
        }
    }

    /// None where the master's files cannot tell us, and a runner or the wheel must.
    pub(super) async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Files) -> std::io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        match self.way() {
            Way::Local(local) => local.read_files(read).await,
            Way::Api(_) => Ok(None),
        }
    }
}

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

/// Logs how a request went. It never logs arguments, a target, an answer or an error's text, as each can hold a secret.
fn logged<T>(
    request: &str,
    call: &Call,
    answer: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Error>> {
    // An `async fn` would hold this large future twice.
    let answer = Box::pin(answer);
    async move {
        let function = &call.function;
        let began = Instant::now();
        tracing::debug!(request, function, "sending");
        let answer = answer.await;
        match &answer {
            Ok(_) => tracing::info!(request, function, took = ?began.elapsed(), "answered"),
            Err(error) => tracing::warn!(request, function, took = ?began.elapsed(), error = error.kind(), "failed"),
        }
        answer
    }
}
