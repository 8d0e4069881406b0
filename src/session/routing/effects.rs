//! Carries out what the engine asks for, and keeps what we hold of the master's cache of minions current.

use std::collections::BTreeMap;

use tokio::sync::mpsc::Sender;
use tokio::task::AbortHandle;

use super::state::Session;
use crate::engine::journal::Entry;
use crate::engine::{ClearedCall, Effect, Order, RunId, Sent};
use crate::lookup::JudgedPillars;
use crate::master::Error;
use crate::salt::members::MemberSet;
use crate::salt::target::Target;
use crate::salt::{Call, MinionId};
use crate::session::context::learn_minions;
use crate::session::gate::Gate;
use crate::session::link::live::Live;
use crate::session::message::Message;
use crate::session::news::News;
use crate::session::pillar_targets::PILLARS_PER_READ;

/// So that the first rows have their grains before the last are read.
const MINIONS_PER_READ: usize = 500;

impl Session {
    pub(super) fn carry_out_effects(&mut self) {
        for effect in self.engine.take_effects() {
            let Some(live) = &mut self.live else { return };
            match effect {
                Effect::Record(run, entry) => self.write_journal(run, entry),
                Effect::Publish(order) => {
                    let absence = order.member.and_then(|member| self.engine.fleet.routes.absence(member));
                    publish(live, order, absence);
                }
                Effect::StartRunner(call) => drop(live.tasks.spawn(|gate, session| start_runner(gate, call, session))),
                Effect::CallWheel(call) => live.tasks.request(|gate| async move {
                    let answer = gate.call_wheel(&call).await;
                    let function = call.function.clone();
                    let news = answer.map_or_else(News::problem, |answer| News::WheelAnswered { function, answer });
                    Some(Message::News(news))
                }),
                Effect::ReadJob { jid, except } => live.tasks.read_job(jid, except),
                Effect::ReadReturn { jid, minion } => live.tasks.read_return(jid, minion),
                Effect::ListJobs => self.list_jobs(),
                Effect::ReadKeys => live.tasks.read(read_keys),
                Effect::ReadMinions(ids) => self.read_minions(&ids),
            }
        }
    }

    /// Where the master's cache has no grains to give, the minions are asked, once.
    pub(super) fn fetch_grains_live(&mut self, why: &str) {
        let Some(live) = self.live.as_mut().filter(|live| !live.fetched_grains_live) else { return };
        live.fetched_grains_live = true;
        let lacking = self.engine.fleet.minions().iter().filter(|minion| minion.grains.is_none());
        let ids: Vec<MinionId> = lacking.map(|minion| minion.id.clone()).collect();
        if !ids.is_empty() {
            self.complain(format!("asking the minions for their grains: {why}"));
            self.refresh_grains(ids);
        }
    }

    /// The engine takes the grains from the answers as they go by.
    pub fn refresh_grains(&mut self, minions: Vec<MinionId>) {
        self.with_context(|context| async move {
            let asked = context.ask(&minions, &Call::new("grains.items")).await;
            asked.err().map(News::problem)
        });
    }

    fn read_minions(&mut self, ids: &[MinionId]) {
        self.judge_pillars_again(ids.to_vec());
        // A master of masters caches nothing of the minions behind its syndics.
        let fleet = &self.engine.fleet;
        let (keyless, ids): (Vec<MinionId>, Vec<_>) = (ids.iter().cloned())
            .partition(|id| self.engine.settings.syndic_wait.is_some() && fleet.get(id).is_some_and(|it| !it.accepted));
        let lacking: Vec<MinionId> = keyless.into_iter().filter(|id| fleet.grains(id).is_none()).collect();
        if !lacking.is_empty() {
            self.refresh_grains(lacking);
        }
        let Some(live) = &mut self.live else { return };
        if live.context.gate.info().config.get("minion_data_cache").as_bool() == Some(false) {
            return self.fetch_grains_live("the master's minion_data_cache is off");
        }
        // A member that is slow must not hold up the grains of the others.
        let mut by_masters: BTreeMap<MemberSet, Vec<MinionId>> = BTreeMap::new();
        for id in ids {
            by_masters.entry(self.engine.fleet.routes.holders(&id)).or_default().push(id);
        }
        for (masters, ids) in by_masters {
            let gate = &live.context.gate;
            let is_api =
                if masters.is_empty() { live.is_api } else { masters.iter().any(|it| gate.member(it).is_api()) };
            for ids in ids.chunks(if is_api { ids.len() } else { MINIONS_PER_READ }).map(<[_]>::to_vec) {
                live.tasks.read(|gate| async move {
                    Some(match gate.cached_minions(&ids).await {
                        Ok(minions) => Message::to_engine(|engine| learn_minions(engine, minions)),
                        Err(Error::Unreachable(_) | Error::Unanswered(_)) if !masters.is_empty() => return None,
                        Err(error) => Message::GrainsUnreadable(error),
                    })
                });
            }
        }
    }

    fn write_journal(&mut self, run: RunId, entry: Entry) {
        if entry == Entry::End {
            self.expect_journal_change();
        }
        let Some(live) = &mut self.live else { return };
        match (&entry, self.engine.runs.get(run).and_then(|run| run.call.clone())) {
            (Entry::Begin(_), Some(call)) => {
                let active = self.engine.runs.active().map(|run| run.id).collect();
                live.journals.begin(run, call, self.setup.masker.clone(), entry, active);
            }
            _ => live.journals.append(run, entry),
        }
    }

    /// Keeps the verdicts for these targets, and no others, up to date in the background.
    pub(super) fn follow_pillar_targets(&mut self, targets: &[Target]) {
        let matchers = targets.iter().filter_map(|target| target.compile(&self.engine.settings.nodegroups).ok());
        let ids = self.pillar_targets.replace(matchers.collect(), &self.engine.fleet);
        self.pillar_targets.reading = self.judge_pillars(ids);
    }

    /// The master has cached these minions anew, so their pillars may match differently.
    pub(super) fn judge_pillars_again(&mut self, ids: Vec<MinionId>) {
        if !self.pillar_targets.matchers.is_empty() {
            self.judge_pillars(ids);
        }
    }

    fn judge_pillars(&mut self, ids: Vec<MinionId>) -> Option<AbortHandle> {
        if ids.is_empty() {
            return None;
        }
        let live = self.live.as_mut()?;
        let cache = live.context.pillars.clone();
        let terms = self.pillar_targets.verdicts.terms();
        let session = self.pillar_targets.sender.clone();
        Some(live.tasks.spawn(|_, _| async move {
            for ids in ids.chunks(PILLARS_PER_READ) {
                let _ = session.send(cache.judge(ids, &terms).await).await;
            }
        }))
    }

    pub(super) fn learn_pillar_verdicts(&mut self, judged: Result<JudgedPillars, Error>) {
        match judged {
            Ok(judged) => self.pillar_targets.verdicts.learn(&judged.terms, &judged.minions),
            Err(error) => self.news.push(News::problem(error)),
        }
        self.engine.fleet.revision += 1;
    }
}

async fn start_runner(gate: Gate, call: ClearedCall, session: Sender<Message>) {
    let started = gate.start_runner(&call).await;
    let jid = started.as_ref().ok().cloned();
    let _ = session.send(Message::to_engine(move |engine| engine.on_runner_started(&call, jid.as_ref()))).await;
    let _ = session.send(Message::News(started.map_or_else(News::problem, News::RunnerStarted))).await;
}

pub(super) async fn read_keys(gate: Gate) -> Option<Message> {
    let keys = gate.keys().await.ok()?.without_syndics();
    let membership = gate.membership();
    Some(Message::to_engine(move |engine| {
        engine.set_membership(membership);
        engine.on_keys(&keys.accepted, keys.pending);
        engine.fleet.set_resources(keys.resources);
    }))
}

/// A job of a rollout goes out only once its journal entry is on disk. None goes to a member that has an `absence`, as
/// one that is only frozen would publish it when it wakes.
fn publish(live: &mut Live, order: Order, absence: Option<String>) {
    let journalled = order.journal.map(|run| live.journals.written(run));
    live.tasks.request(|gate| async move {
        let sent = match (futures_util::future::OptionFuture::from(journalled).await, absence, order.member) {
            (Some(Err(why)), ..) => Sent::Refused(why.to_string()),
            (_, Some(why), _) => Sent::Unreachable(why),
            (.., Some(member)) => gate.member(member).publish(&order).await,
            (.., None) => gate.publish(&order).await,
        };
        Some(Message::Published(order.jid, sent))
    });
}
