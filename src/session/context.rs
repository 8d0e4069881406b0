//! What a question is written against: the master, its minions, its trees and its history, as plain async calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{OnceCell, mpsc, oneshot};

use super::gap::{Gap, Gathered, good_value};
use super::gate::Gate;
use crate::engine::review::Review;
use crate::engine::{Aim, ClearedCall, Confirmed, Engine, Minion, Presence, Query, QueryId, Refusal, RunId, Snapshot};
use crate::history::collector::{Archive, CollectError, Collected, ReadLimit};
use crate::lookup::{self, Candidates, MinionFailure, PillarCache, Selection, Traced};
use crate::master::{CachedMinion, Master};
use crate::salt::inputs::{Comparison, Listing};
use crate::salt::members::MemberSet;
use crate::salt::secrets::Masker;
use crate::salt::target::Target;
use crate::salt::{Call, Client, Data, MinionId, Return, Value, created};
use crate::store::Setup;
use crate::tree::{MinionFacts, Trees};
use crate::worker::blocking;

const LONGEST_RENDERING: std::time::Duration = std::time::Duration::from_mins(3);

/// Cheap to clone. Whatever needs the engine works only while the session is being stepped.
#[derive(Clone)]
pub struct Context {
    pub gate: Gate,
    pub pillars: PillarCache,
    pub setup: Arc<Setup>,
    /// Our files about this master.
    pub dir: PathBuf,
    /// What a saved plan knows this master by.
    pub master_id: String,
    pub(super) archive: Archive,
    pub(super) session: mpsc::Sender<Request>,
    pub(super) grains_read: Arc<OnceCell<()>>,
    /// It is told how many of how many jobs have been read from the job cache.
    pub(super) progress: Arc<dyn Fn(usize, usize) + Send + Sync>,
}

pub(super) type RunWaiter = oneshot::Sender<Gathered<(RunId, Snapshot)>>;
type StartQuery = Box<dyn FnOnce(&mut Engine) -> Gathered<QueryId> + Send>;
pub(super) type StartRun = Box<dyn FnOnce(&mut Engine) -> Result<RunId, Refusal> + Send>;

/// What a context needs its session for.
pub(super) enum Request {
    WithEngine(Box<dyn FnOnce(&mut Engine) + Send>),
    /// The answer comes once every minion has answered the query or counts as silent.
    Query(StartQuery, oneshot::Sender<Gathered<Query>>),
    /// The answer comes once the run has ended.
    Run(StartRun, RunWaiter),
    Warn(String),
}

pub(super) fn learn_minions(engine: &mut Engine, minions: Vec<CachedMinion>) {
    for minion in minions {
        engine.fleet.set_data(&minion.id, minion.grains, minion.cached_at);
    }
}

fn minions_of(engine: &Engine, masters: MemberSet) -> impl Iterator<Item = &Minion> {
    let membership = &engine.fleet.routes.membership;
    let is_in_view = move |id: &str| !membership.has_members() || !membership.holders(id).among(masters).is_empty();
    engine.fleet.minions().iter().filter(move |minion| minion.resource.is_none() && is_in_view(&minion.id))
}

#[derive(Debug, Default)]
pub struct Answers {
    pub returns: BTreeMap<MinionId, Return>,
    pub silent: Vec<MinionId>,
}

/// What the session knows.
impl Context {
    pub fn masker(&self) -> &Masker {
        &self.setup.masker
    }

    /// For a text of the tree, which can spell out the password of a minion that has not been heard from.
    pub async fn masker_of_fleet(&self) -> Masker {
        self.gate.secrets().learn_fleet().await;
        self.masker().clone()
    }

    pub fn history(&self) -> &Archive {
        &self.archive
    }

    /// One context for each master in view. With several, config, trees, runners, keys and logs are each one's own.
    pub fn masters(&self) -> Vec<Self> {
        self.gate.in_view().iter().map(|member| self.narrowed_to(self.pillars.0.member(member))).collect()
    }

    /// The context of the master whose config, trees and log bear on this minion.
    #[must_use]
    pub fn of_minion(&self, minion: &str) -> Self {
        self.narrowed_to(self.pillars.0.of_minion(minion))
    }

    /// The position of the one member in view. None for a single master, and for several.
    pub fn member(&self) -> Option<usize> {
        Some(self.pillars.0.members()?.sole().ok()?.0)
    }

    fn narrowed_to(&self, master: Master) -> Self {
        Self { gate: self.gate.narrowed_to(master.clone()), pillars: PillarCache(master), ..self.clone() }
    }

    #[must_use]
    pub fn with_progress(self, progress: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    /// Copies into the history what the job cache has gained.
    pub async fn catch_up(&self) -> Result<Collected, CollectError> {
        self.archive.catch_up(&ReadLimit::USUAL, |done, all| (self.progress)(done, all)).await
    }

    /// Copies something out of the engine. `look` runs between two frames, so it must be quick.
    pub async fn read<T: Send + 'static>(&self, look: impl FnOnce(&Engine) -> T + Send + 'static) -> Gathered<T> {
        self.with_engine(|engine| look(engine)).await
    }

    /// The accepted minions, sorted by id, with the grains that the master has cached.
    pub async fn fleet(&self) -> Gathered<Vec<Minion>> {
        self.grains_read.get_or_try_init(|| self.read_grains()).await?;
        let in_view = self.gate.in_view();
        self.read(move |engine| minions_of(engine, in_view).cloned().collect()).await
    }

    /// The console reads the grains by itself as it starts. A command reads them only if it needs them.
    async fn read_grains(&self) -> Gathered<()> {
        if self.read(|engine| engine.settings.follow_all).await? {
            return Ok(());
        }
        // They are read once, so also a context that is narrowed to one master reads those of all.
        let ids = self.read(|engine| Vec::from_iter(engine.fleet.minions().iter().map(|it| it.id.clone()))).await?;
        match self.archive.master().cached_minions(&ids).await {
            Ok(cached) => self.with_engine(|engine| learn_minions(engine, cached)).await?,
            Err(error) => self.warn(format!("no cached grains: {error}")).await,
        }
        Ok(())
    }

    /// The `most` minions of `among`, or else of the whole fleet, that are likeliest to answer, sorted by id.
    pub async fn likely_up(&self, among: &[MinionId], most: usize) -> Gathered<Vec<MinionId>> {
        let among = among.to_vec();
        let in_view = self.gate.in_view();
        self.read(move |engine| {
            let mut minions: Vec<&Minion> = among.iter().filter_map(|id| engine.fleet.get(id)).collect();
            if among.is_empty() {
                minions.extend(minions_of(engine, in_view));
            }
            minions.sort_by_key(|minion| (minion.presence() == Presence::Silent, Reverse(minion.last_seen())));
            let mut ids: Vec<MinionId> = minions.iter().take(most).map(|minion| minion.id.clone()).collect();
            ids.sort();
            ids
        })
        .await
    }

    /// The accepted minions that `target` means, by the master's cache.
    pub async fn select(&self, target: &Target) -> Gathered<Selection> {
        Ok(lookup::select(&self.pillars.0, target, self.candidates().await?).await?)
    }

    /// As [`Context::select`], among other ids than the accepted ones.
    pub async fn select_among(&self, target: &Target, ids: &[MinionId]) -> Gathered<Selection> {
        Ok(lookup::select(&self.pillars.0, target, ids.iter().map(|id| (id.clone(), None)).collect()).await?)
    }

    async fn candidates(&self) -> Gathered<Candidates> {
        let in_view = self.gate.in_view();
        self.read(move |engine| minions_of(engine, in_view).map(|it| (it.id.clone(), it.grains.clone())).collect())
            .await
    }

    /// Tells the operator of a problem that does not stop the answer: on standard error, or in the console's last row.
    pub async fn warn(&self, problem: String) {
        let _ = self.session.send(Request::Warn(problem)).await;
    }

    async fn with_engine<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Gathered<T> {
        let (answer, answered) = oneshot::channel();
        let _ = self.session.send(Request::WithEngine(Box::new(|engine| drop(answer.send(work(engine)))))).await;
        answered.await.map_err(|_| Gap::Closed)
    }
}

/// Asking the minions.
impl Context {
    /// Runs `call`, which must only read, on `minions`, no more than `limits.at_once` of them at a time.
    pub async fn ask(&self, minions: &[MinionId], call: &Call) -> Gathered<Answers> {
        let renders_highstate = Listing::is_asked_by(call) || created::is_survey(call);
        let call = ClearedCall::reading(Client::Minions, call).map_err(Gap::request)?;
        // A ping is no work for a minion, and each batch with a dead one in it costs a whole timeout.
        let is_ping = call.function == "test.ping";
        let at_once = if is_ping { minions.len() } else { self.setup.config.limits.at_once };
        let mut all = Answers::default();
        for batch in minions.chunks(at_once.max(1)) {
            let batch = batch.to_vec();
            let call = call.clone();
            let start = move |engine: &mut Engine| {
                let mut patience = engine.settings.timeout;
                if !is_ping {
                    patience += engine.settings.gather_timeout;
                }
                if renders_highstate {
                    patience += LONGEST_RENDERING;
                }
                Ok(engine.ask(&batch, call, patience))
            };
            let query = self.query(Box::new(start)).await?;
            all.silent.extend(query.silent());
            all.returns.extend(query.answers);
        }
        Ok(all)
    }

    /// The minion's return, whether it succeeded or not.
    pub async fn return_of(&self, minion: &MinionId, call: &Call) -> Gathered<Return> {
        let mut answers = self.ask(std::slice::from_ref(minion), call).await?;
        let silent = || Gap::Unanswered { minion: minion.clone(), function: call.function.clone() };
        answers.returns.remove(minion).ok_or_else(silent)
    }

    /// What the minion returns, if the call succeeds.
    pub async fn value_of(&self, minion: &MinionId, call: Call) -> Gathered<Data> {
        good_value(&call.function, &self.return_of(minion, &call).await?).map(Value::to_data)
    }

    /// Pings `target` as it is, so that Salt says whom it means.
    pub async fn ping(&self, target: &Target) -> Gathered<Query> {
        self.learn_nodegroups(target).await?;
        let aim = Aim::Expression(target.clone());
        self.query(Box::new(move |engine| Ok(engine.resolve(&aim)?))).await
    }

    pub async fn ping_minions(&self, minions: Vec<MinionId>) -> Gathered<Query> {
        self.query(Box::new(move |engine| Ok(engine.resolve(&Aim::Minions(minions))?))).await
    }

    /// Fetches the nodegroups for the engine, if `target` names one.
    pub async fn learn_nodegroups(&self, target: &Target) -> Gathered<()> {
        let nodegroups = lookup::nodegroups_for(&self.pillars.0, target).await?;
        self.with_engine(|engine| engine.settings.nodegroups.extend(nodegroups)).await
    }

    async fn query(&self, start: StartQuery) -> Gathered<Query> {
        let (answer, answered) = oneshot::channel();
        let _ = self.session.send(Request::Query(start, answer)).await;
        let mut query = answered.await.map_err(|_| Gap::Closed)??;
        match query.error.take() {
            Some(error) => Err(Gap::Request(error)),
            None => Ok(query),
        }
    }
}

/// Sending what the operator has confirmed.
impl Context {
    /// Sends `confirmed` as a run, and waits for its end. `settled` are the returns of minions that need no job.
    pub async fn run(&self, confirmed: Confirmed, settled: Vec<Return>) -> Gathered<(RunId, Snapshot)> {
        self.follow(move |engine| {
            let id = engine.send(&confirmed)?.ok_or(Refusal::RunGone)?;
            engine.runs.get_mut(id).ok_or(Refusal::RunGone)?.absorb(None, &settled);
            Ok(id)
        })
        .await
    }

    /// Sends a preview again to those of its minions that were busy.
    pub async fn preview_again(&self, id: RunId, busy: Vec<MinionId>) -> Gathered<Snapshot> {
        Ok(self.follow(move |engine| engine.preview_again(id, &busy)).await?.1)
    }

    /// Has some minions of a preview say what went into it.
    pub async fn read_inputs(&self, id: RunId, minions: Vec<MinionId>, comparison: Comparison) -> Gathered<Snapshot> {
        let at_once = self.setup.config.limits.at_once;
        Ok(self.follow(move |engine| engine.read_inputs(id, minions, comparison, at_once)).await?.1)
    }

    /// Keeps what was found of a preview with its run, for the report and the console.
    pub async fn set_review(&self, id: RunId, review: Review) -> Gathered<()> {
        self.with_engine(move |engine| {
            if let Some(run) = engine.runs.get_mut(id) {
                run.review = Some(Box::new(review));
                run.revision += 1;
            }
        })
        .await
    }

    /// Waits for the end of the run that `start` starts or adds to.
    async fn follow(
        &self,
        start: impl FnOnce(&mut Engine) -> Result<RunId, Refusal> + Send + 'static,
    ) -> Gathered<(RunId, Snapshot)> {
        let (ended, outcome) = oneshot::channel();
        let _ = self.session.send(Request::Run(Box::new(start), ended)).await;
        outcome.await.map_err(|_| Gap::Closed)?
    }
}

/// Asking the master, and reading its files.
impl Context {
    /// Only on the master do we hold its config, and can look at the paths in it.
    pub fn is_on_master(&self) -> bool {
        self.gate.info().config.value().is_map()
    }

    /// Only for a runner that reads.
    pub async fn runner(&self, call: Call) -> Gathered<Data> {
        Ok(self.gate.runner(&call).await?)
    }

    pub async fn master_setting(&self, key: &str) -> Gathered<Data> {
        if self.is_on_master() {
            return Ok(self.gate.info().config.get(key).to_data());
        }
        self.runner(Call::new("config.get").kwarg("key", key)).await
    }

    /// Reading them blocks, so async code goes through [`Context::with_trees`].
    pub fn trees(&self) -> Trees {
        Trees::of(self.gate.info().config.value())
    }

    pub async fn with_trees<T: Send + 'static>(&self, work: impl FnOnce(&Trees) -> T + Send + 'static) -> T {
        let trees = self.trees();
        blocking(move || work(&trees)).await
    }

    /// Where in the trees a failure comes from.
    pub async fn trace(&self, failed: &MinionFailure) -> Traced {
        lookup::trace(&self.pillars.0, failed).await
    }

    /// What the trees are rendered with for this minion.
    pub async fn facts(&self, minion: &MinionId) -> MinionFacts {
        self.pillars.facts(minion).await
    }
}
