//! The one way to the master: it takes only cleared calls, enforces read-only mode and writes the audit log.

use std::path::PathBuf;
use std::sync::Arc;

use crate::engine::{ClearedCall, Order, Refusal, Sent};
use crate::lookup::PillarSecrets;
use crate::master::{Bus, BusItem, CachedMinion, Error, Info, Keys, Master, PartialJob, Published};
use crate::salt::members::{MemberSet, Membership};
use crate::salt::secrets::Masker;
use crate::salt::target::Nodegroups;
use crate::salt::{Call, Client, Data, Jid, Job, JobRecord, MinionId, Return, args};
use crate::store::StoreError;
use crate::store::audit::{Audit, AuditEntry, AuditKind};
use crate::worker::blocking;

#[derive(Clone)]
pub struct Gate(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    master: Master,
    read_only: bool,
    masker: Masker,
    audit_path: PathBuf,
    secrets: Arc<PillarSecrets>,
}

impl Gate {
    pub fn new(master: Master, read_only: bool, masker: Masker, audit_path: PathBuf) -> Self {
        let secrets = Arc::new(PillarSecrets::new(master.clone(), masker.clone()));
        Self(Arc::new(Inner { secrets, master, read_only, masker, audit_path }))
    }

    /// The same gate to one of several masters.
    #[must_use]
    pub fn narrowed_to(&self, master: Master) -> Self {
        Self(Arc::new(Inner { master, ..Inner::clone(&self.0) }))
    }

    #[must_use]
    pub fn member(&self, member: usize) -> Self {
        self.narrowed_to(self.0.master.member(member))
    }

    pub async fn publish(&self, order: &Order) -> Sent {
        let target = order.target.target.value();
        let mut entry = self.entry(Client::Minions, &order.call);
        entry.jid = Some(order.jid.clone());
        entry.minions = target.strings().map(MinionId::new).collect();
        entry.target = self.0.masker.target(&target.as_str().unwrap_or_default()).into_owned();
        if order.call.runs_states() {
            self.0.secrets.learn_before_run(&entry.minions).await;
        }
        if let Err(error) = self.admit(Client::Minions, &order.call, &mut entry).await {
            return Sent::Refused(error.to_string());
        }
        let (outcome, sent) = match self.0.master.publish(&order.jid, &order.target, &order.call).await {
            Ok(Published { jid, minions, missing }) => {
                // The first line has said it all, unless the master chose the minions or the job id.
                if target.is_list() && jid.as_ref() == Some(&order.jid) {
                    return Sent::Accepted { jid, minions, missing };
                }
                entry.jid = jid.clone();
                entry.minions = minions.clone();
                ("published", Sent::Accepted { jid, minions, missing })
            }
            Err(Error::Unanswered(why)) => ("unknown", Sent::Unknown(why)),
            Err(Error::Unreachable(why)) => ("not sent", Sent::Unreachable(why)),
            Err(refusal) => ("refused", Sent::Refused(refusal.to_string())),
        };
        entry.outcome = outcome.to_owned();
        // The job is out either way, and the line before it is on disk.
        let _ = self.write(&entry).await;
        sent
    }

    /// Only for a runner that reads.
    pub async fn runner(&self, call: &Call) -> Result<Data, Error> {
        self.call_runner(&reading(Client::Runner, call)?).await
    }

    pub async fn call_runner(&self, call: &ClearedCall) -> Result<Data, Error> {
        self.admit(Client::Runner, call, &mut self.entry(Client::Runner, call)).await?;
        self.0.master.runner(call).await
    }

    pub async fn start_runner(&self, call: &ClearedCall) -> Result<Jid, Error> {
        let mut entry = self.entry(Client::Runner, call);
        self.admit(Client::Runner, call, &mut entry).await?;
        let jid = self.0.master.start_runner(call).await?;
        entry.jid = Some(jid.clone());
        entry.outcome = "published".to_owned();
        let _ = self.write(&entry).await;
        Ok(jid)
    }

    /// Only for a wheel function that reads.
    pub async fn wheel(&self, call: &Call) -> Result<Data, Error> {
        self.call_wheel(&reading(Client::Wheel, call)?).await
    }

    pub async fn call_wheel(&self, call: &ClearedCall) -> Result<Data, Error> {
        self.admit(Client::Wheel, call, &mut self.entry(Client::Wheel, call)).await?;
        self.0.master.wheel(call).await
    }

    /// Nothing is sent unless its line is in the audit log.
    async fn admit(&self, client: Client, call: &ClearedCall, entry: &mut AuditEntry) -> Result<(), Error> {
        if self.0.read_only
            && let Some(refusal) = Refusal::in_read_only_mode(client, call)
        {
            entry.outcome = "refused: read-only".to_owned();
            let _ = self.write(entry).await;
            return Err(Error::Refused(refusal.to_string()));
        }
        self.write(entry).await.map_err(|error| {
            let path = self.0.audit_path.display();
            Error::Refused(format!("cannot write the audit log {path}: {error}. Fix that, or set XDG_STATE_HOME"))
        })
    }

    fn entry(&self, client: Client, call: &Call) -> AuditEntry {
        AuditEntry {
            time: jiff::Timestamp::now(),
            user: self.info().user.clone(),
            sudo_user: std::env::var("SUDO_USER").ok(),
            master: self.0.master.name().to_owned(),
            kind: match client {
                Client::Minions => AuditKind::Publish,
                Client::Runner => AuditKind::Runner,
                Client::Wheel => AuditKind::Wheel,
            },
            function: call.function.clone(),
            args: args::words(&self.0.masker.call(call)),
            target: String::new(),
            minions: Vec::new(),
            jid: None,
            outcome: "sending".to_owned(),
        }
    }

    /// This waits for a lock and for the disk, so it is done on another thread.
    async fn write(&self, entry: &AuditEntry) -> Result<(), StoreError> {
        let path = self.0.audit_path.clone();
        let entry = entry.clone();
        blocking(move || Audit::open(&path)?.append(&entry)).await
    }
}

fn reading(client: Client, call: &Call) -> Result<ClearedCall, Error> {
    ClearedCall::reading(client, call).map_err(|why| Error::Refused(why.to_string()))
}

/// What only reads passes straight through.
impl Gate {
    pub fn info(&self) -> &Info {
        self.0.master.info()
    }

    /// A member goes by the name of its profile, and a whole fleet by its own.
    pub fn name(&self) -> &str {
        self.0.master.name()
    }

    pub fn membership(&self) -> Arc<Membership> {
        self.0.master.membership()
    }

    /// The positions of the masters in view. A single master is the first.
    pub fn in_view(&self) -> MemberSet {
        self.0.master.in_view()
    }

    pub fn is_api(&self) -> bool {
        self.0.master.is_api()
    }

    /// Whether each master's config says that it keeps its jobs in its own cache folder.
    pub fn has_own_job_cache(&self) -> bool {
        self.in_view().iter().all(|member| {
            let config = self.0.master.member(member).info().config.clone();
            let [enabled, cache, external] = config.value().pick(["job_cache", "master_job_cache", "ext_job_cache"]);
            config.value().is_map()
                && enabled.as_bool() != Some(false)
                && cache.as_str().is_none_or(|name| name == "local_cache")
                && !external.is_truthy()
        })
    }

    pub async fn subscribe(&self) -> Result<Bus, Error> {
        self.0.master.subscribe().await
    }

    pub async fn probe(&self) -> Result<(), Error> {
        self.0.master.probe().await
    }

    pub async fn nodegroups(&self) -> Result<Nodegroups, Error> {
        self.0.master.nodegroups().await
    }

    pub async fn syndic_wait(&self) -> Option<std::time::Duration> {
        self.0.master.syndic_wait().await
    }

    pub async fn keys(&self) -> Result<Keys, Error> {
        self.0.master.keys().await
    }

    pub async fn cached_minions(&self, ids: &[MinionId]) -> Result<Vec<CachedMinion>, Error> {
        self.0.master.cached_minions(ids).await
    }

    /// The pillars that targets are matched against, where the master's cache is files that we may read.
    pub async fn cached_pillars(&self, ids: &[MinionId]) -> Result<Vec<(MinionId, Option<Data>)>, Error> {
        self.0.master.cached_pillars(ids, |_, all| all.first().cloned()).await
    }

    pub async fn jobs(&self, most: usize) -> Result<Vec<Job>, Error> {
        self.0.master.jobs(most).await
    }

    pub async fn job(&self, jid: &Jid, except: &[MinionId]) -> Result<Option<JobRecord>, Error> {
        let record = self.0.master.job(jid, except).await?;
        self.0.secrets.learn_for_returns(jid, record.as_ref().map_or(&[], |record| &record.returns)).await;
        Ok(record)
    }

    pub async fn job_in_part(&self, jid: &Jid, except: &[MinionId], most: usize) -> Result<Option<PartialJob>, Error> {
        let part = self.0.master.job_in_part(jid, except, most).await?;
        self.0.secrets.learn_for_returns(jid, part.as_ref().map_or(&[], |(record, _)| &record.returns)).await;
        Ok(part)
    }

    pub async fn job_returns(&self, jid: &Jid, minions: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        let returns = self.0.master.job_returns(jid, minions).await?;
        self.0.secrets.learn_for_returns(jid, &returns).await;
        Ok(returns)
    }

    pub async fn job_return(&self, jid: &Jid, minion: &MinionId) -> Result<Option<Return>, Error> {
        let answer = self.0.master.job_return(jid, minion).await?;
        self.0.secrets.learn_for_returns(jid, answer.as_slice()).await;
        Ok(answer)
    }

    pub fn secrets(&self) -> &Arc<PillarSecrets> {
        &self.0.secrets
    }

    /// The next events, once the masker knows the secrets that they may echo.
    pub async fn next_events(&self, bus: &mut Bus) -> Result<Vec<BusItem>, Error> {
        let items = bus.next().await?;
        self.0.secrets.learn_for_events(&items).await;
        Ok(items)
    }

    pub async fn log_tail(&self, most_bytes: u64) -> Result<String, Error> {
        self.0.master.log_tail(most_bytes).await
    }
}
