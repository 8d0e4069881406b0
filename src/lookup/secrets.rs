//! Teaches the masker the secrets in pillar, before anything sees what a minion said.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::OnceCell;

use crate::engine::results::without_id;
use crate::master::{BusItem, Master};
use crate::salt::secrets::{Masker, Secret, may_show_old_content};
use crate::salt::{Data, Event, Jid, JobEvent, MinionId, Return, Value};
use crate::tree::Trees;
use crate::worker::blocking;

/// A read that is cancelled ends after this many more pillars at most.
const MINIONS_PER_READ: usize = 500;
const RETURNS_PER_READ: usize = 32;
/// A job with more returns than this is large.
pub const LARGE_JOB: usize = 500;
/// The least time between two readings of the tree's names, when the masker has new words to judge by them.
const NAMES_REST: Duration = Duration::from_secs(2);
/// With no new words, they are read again after this long, as the tree may have begun to use one.
const NAMES_LIFETIME: Duration = Duration::from_mins(10);
/// An orchestration's steps lie under `data` and the master's id.
const NESTED_RETURN_DEPTH: usize = 4;
/// Salt files a runner's return under the master's id with this ending.
const MASTER_SUFFIX: &str = "_master";

pub struct PillarSecrets {
    master: Master,
    masker: Masker,
    /// The newest job that each minion's pillar was read for. A later job can have rendered it anew.
    read_for: Mutex<HashMap<MinionId, Jid>>,
    fleet_read: OnceCell<()>,
    pillar_files_read: OnceCell<()>,
    former_pillars_read: OnceCell<()>,
    /// When the tree's names were last read, and how many doubtful words the masker had then.
    names_read: tokio::sync::Mutex<Option<(Instant, usize)>>,
}

impl PillarSecrets {
    pub fn new(master: Master, masker: Masker) -> Self {
        Self {
            master,
            masker,
            read_for: Mutex::default(),
            fleet_read: OnceCell::new(),
            pillar_files_read: OnceCell::new(),
            former_pillars_read: OnceCell::new(),
            names_read: Default::default(),
        }
    }

    /// A state run replaces the cached pillar as it starts, and its diff can then show the password that it replaced.
    pub async fn learn_before_run(&self, minions: &[MinionId]) {
        let unread: Vec<MinionId> = {
            let read_for = self.read_for();
            minions.iter().filter(|minion| !read_for.contains_key(*minion)).cloned().collect()
        };
        self.learn(&unread).await;
        self.judge_doubtful_words().await;
    }

    pub async fn learn_for_events(&self, items: &[BusItem]) {
        let mut due: HashMap<&str, &str> = HashMap::default();
        let mut with_old_content = Vec::new();
        {
            let mut read_for = self.read_for();
            for item in items {
                let BusItem::Event(event) = item else { continue };
                if let Some(JobEvent::Progress { jid, minion } | JobEvent::Return { jid, minion }) = event.job_event() {
                    if is_due(&read_for, minion, jid) && !due.contains_key(minion) && can_echo(event) {
                        due.insert(minion, jid);
                    }
                    if may_show_old_content(event.data.bytes()) {
                        with_old_content.push(event.data.value());
                    }
                } else if let Some(minion) = event.tag().strip_prefix("minion/refresh/") {
                    read_for.remove(minion);
                }
            }
        }
        self.learn_for(due.into_iter().map(|(minion, jid)| (MinionId::new(minion), Jid::new(jid))).collect()).await;
        self.learn_from_old_content(&with_old_content).await;
        self.judge_doubtful_words().await;
    }

    /// For returns from the job cache.
    pub async fn learn_for_returns(&self, jid: &Jid, returns: &[Return]) {
        let mut minions = Vec::new();
        for answer in returns.iter().filter(|answer| holds_text(answer.value.value())) {
            minions.push(answer.minion.clone());
            // An orchestration's return comes from the master, and holds those of the minions.
            if answer.minion.ends_with(MASTER_SUFFIX) {
                nested_minions(answer.value.value(), NESTED_RETURN_DEPTH, &mut minions);
            }
        }
        if !minions.is_empty() {
            self.learn_former_pillars().await;
        }
        {
            let read_for = self.read_for();
            minions.retain(|minion| is_due(&read_for, minion, jid));
        }
        self.learn_for(minions.into_iter().map(|minion| (minion, jid.clone())).collect()).await;
        let mut with_old_content: Vec<Value> = returns.iter().map(|answer| answer.value.value()).collect();
        with_old_content.retain(|value| may_show_old_content(value.bytes()));
        self.learn_from_old_content(&with_old_content).await;
        self.judge_doubtful_words().await;
    }

    /// Reads every minion's pillar and the pillar files, once. A minion can repeat a password that its own pillar no
    /// longer has. This costs a file for each minion, so it waits until something speaks for that.
    pub async fn learn_fleet(&self) {
        let read = async || {
            self.learn(&self.master.cached_ids().await.unwrap_or_default()).await;
            self.learn_for_commits(&[]).await;
        };
        self.fleet_read.get_or_init(read).await;
    }

    /// Before a commit is shown as a suspect for these minions' failures: its subject can name a password.
    pub async fn learn_for_commits(&self, minions: &[MinionId]) {
        self.learn(minions).await;
        let read = |trees: &Trees, masker: &Masker| trees.written_pillars(|file| learn_from_file(masker, &file));
        self.pillar_files_read.get_or_init(|| self.read_trees(read)).await;
        self.learn_former_pillars().await;
        self.judge_doubtful_words().await;
    }

    /// For pillars that have been read for another purpose.
    pub async fn learn_from_pillars(&self, pillars: Vec<Data>) {
        let masker = self.masker.clone();
        let learn = move || {
            for pillar in pillars {
                masker.learn(masker.secrets_in_pillar(pillar.value()));
            }
        };
        blocking(learn).await;
        self.judge_doubtful_words().await;
    }

    /// Reads ahead in the job cache, before older jobs are stored. `folders` come newest first, so that each diff gives
    /// away the password before the one that is known by then. Of a large job, only the `wanted` minions are read.
    pub async fn learn_changed_passwords(&self, folders: Vec<PathBuf>, wanted: Option<Arc<BTreeSet<MinionId>>>) {
        let is_read = move |minion: &MinionId, of_job: usize| {
            of_job <= LARGE_JOB || wanted.as_ref().is_none_or(|wanted| wanted.contains(minion))
        };
        let found = self.master.find_returns(folders, is_read, may_show_old_content).await;
        for (folder, minions) in found.unwrap_or_default() {
            for minions in minions.chunks(RETURNS_PER_READ) {
                let returns = self.master.whole_returns(folder.clone(), minions.to_vec()).await.unwrap_or_default();
                let values: Vec<Value> = returns.iter().map(|answer| answer.value.value()).collect();
                self.learn_from_old_content(&values).await;
            }
        }
    }

    async fn learn_former_pillars(&self) {
        let read = |trees: &Trees, masker: &Masker| trees.former_pillars(|file| learn_from_file(masker, &file));
        self.former_pillars_read.get_or_init(|| self.read_trees(read)).await;
    }

    /// What a file held before a run is not in the pillar that the run was made with.
    async fn learn_from_old_content(&self, returned: &[Value<'_>]) {
        for value in returned {
            self.learn_fleet().await;
            self.masker.learn_replaced(*value);
            // In the console, this thread also answers the keys.
            tokio::task::yield_now().await;
        }
    }

    /// A minion counts as read only afterwards, so that another task cannot pass its text on meanwhile.
    async fn learn_for(&self, due: Vec<(MinionId, Jid)>) {
        let minions: Vec<MinionId> = due.iter().map(|(minion, _)| minion.clone()).collect();
        // Deleting a minion's key deletes its cached pillar, and leaves its jobs.
        let expected = minions.iter().filter(|minion| !minion.ends_with(MASTER_SUFFIX)).count();
        if self.learn(&minions).await < expected {
            self.learn_fleet().await;
        }
        self.read_for().extend(due);
    }

    /// Tells how many of the minions had a cached pillar.
    async fn learn(&self, minions: &[MinionId]) -> usize {
        let mut read = 0;
        for minions in minions.chunks(MINIONS_PER_READ) {
            let masker = self.masker.clone();
            let learn = move |minion: &MinionId, pillars: &[Data]| learn_from_minion(&masker, minion, pillars);
            match self.master.cached_pillars(minions, learn).await {
                Ok(found) => read += found.len(),
                Err(_) => tracing::warn!("cannot read the cached pillars for their secrets"),
            }
        }
        read
    }

    /// The tree is read only if the masker has a word that it may show to be no secret.
    async fn judge_doubtful_words(&self) {
        let mut names_read = self.names_read.lock().await;
        let count = self.masker.doubtful_count();
        let is_due = match *names_read {
            None => count > 0,
            Some((time, judged)) => time.elapsed() > if count > judged { NAMES_REST } else { NAMES_LIFETIME },
        };
        if is_due {
            let all = self.trees();
            self.masker.set_open_names(blocking(move || all.iter().flat_map(Trees::open_names).collect()).await);
            *names_read = Some((Instant::now(), count));
        }
    }

    async fn read_trees(&self, read: fn(&Trees, &Masker)) {
        for trees in self.trees() {
            let masker = self.masker.clone();
            blocking(move || read(&trees, &masker)).await;
        }
    }

    /// Each master has its own.
    fn trees(&self) -> Vec<Trees> {
        self.master.in_view().iter().map(|member| Trees::of(self.master.member(member).info().config.value())).collect()
    }

    fn read_for(&self) -> MutexGuard<'_, HashMap<MinionId, Jid>> {
        self.read_for.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn learn_from_minion(masker: &Masker, minion: &MinionId, pillars: &[Data]) {
    for pillar in pillars {
        let mut secrets = masker.secrets_in_pillar(pillar.value());
        secrets.dedup();
        // A cause has `<id>` for a minion's id, also in the middle of a secret.
        for secret in &secrets {
            if let Cow::Owned(general) = without_id(&secret.text, minion)
                && general != "<id>"
            {
                masker.learn([general]);
            }
        }
        masker.learn(secrets);
    }
}

/// A file may be an example that no minion has, so even under a password's own key its plain words are doubtful.
fn learn_from_file(masker: &Masker, file: &Data) {
    masker.learn(masker.secrets_in_pillar(file.value()).into_iter().map(|secret| Secret::unless_open(secret.text)));
}

fn is_due(read_for: &HashMap<MinionId, Jid>, minion: &str, jid: &str) -> bool {
    read_for.get(minion).is_none_or(|read| **read < *jid)
}

/// Pings and liveness checks go to the whole fleet, and must not cost a file for each minion.
fn can_echo(event: &Event) -> bool {
    let [function, returned, progress] = event.data.value().pick(["fun", "return", "data"]);
    progress.is_map() || holds_text(returned) && function.raw_text() != Some(b"saltutil.find_job")
}

fn holds_text(value: Value) -> bool {
    value.is_truthy() && value.as_bool().is_none()
}

/// The keys under each step's `changes` and `ret`.
fn nested_minions(value: Value, depth: usize, found: &mut Vec<MinionId>) {
    if let Some(changes) = value.find("changes") {
        found.extend(changes.get("ret").entries().map(|(minion, _)| MinionId::new(minion.text())));
    } else if depth > 0 {
        for (_, inner) in value.entries() {
            nested_minions(inner, depth - 1, found);
        }
    }
}
