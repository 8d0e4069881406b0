//! Carries out what the engine asks for.

use std::time::Duration;

use tokio::time::sleep;

use super::gate::Gate;
use super::job_reader::JobReader;
use super::message::Message;
use super::{News, Session};
use crate::engine::journal::Entry;
use crate::engine::{Effect, Order, RunId, Sent};
use crate::master::Error;
use crate::salt::{Call, Jid, MinionId, Return};

/// So that the first rows have their grains before the last are read.
const MINIONS_PER_READ: usize = 500;

impl Session {
    pub(super) fn carry_out_effects(&mut self) {
        for effect in self.engine.take_effects() {
            match effect {
                Effect::Record(run, entry) => self.write_journal(run, entry),
                Effect::Publish(order) => self.publish(order),
                Effect::StartRunner(call) => self.ask_master(|gate| async move {
                    let jid = gate.start_runner(&call).await.map_err(|error| error.to_string());
                    Message::RunnerStarted(Call::clone(&call), jid)
                }),
                Effect::CallWheel(call) => self.ask_master(|gate| async move {
                    let (answer, function) = (gate.call_wheel(&call).await, call.function.clone());
                    Message::News(answer.map_or_else(News::problem, |answer| News::WheelAnswered { function, answer }))
                }),
                Effect::ReadJob { jid, except } => self.read_job(jid, except),
                Effect::ReadReturn { jid, minion } => self.read(move |gate| async move {
                    let answer = whole_return(&gate, &jid, &minion).await;
                    Some(Message::WholeReturn(jid, minion, answer))
                }),
                Effect::ListJobs => self.list_jobs(),
                Effect::ReadKeys => {
                    self.read(|gate| async move { Some(Message::Keys(gate.keys().await.ok()?.without_syndics())) })
                }
                Effect::ReadMinions(ids) => self.read_minions(&ids),
            }
        }
    }

    /// Starts a read of the master's caches, of which only a few go on at once.
    pub(super) fn read<F>(&mut self, task: impl FnOnce(Gate) -> F)
    where
        F: Future<Output = Option<Message>> + Send + 'static,
    {
        let Some(live) = &mut self.live else { return };
        let (task, reads, session) = (task(live.gate.clone()), live.reads.clone(), self.sender.clone());
        live.spawn(async move {
            let _turn = reads.acquire().await;
            if let Some(message) = task.await {
                let _ = session.send(message).await;
            }
        });
    }

    fn read_job(&mut self, jid: Jid, except: Vec<MinionId>) {
        let session = self.sender.clone();
        self.read(move |gate| async move {
            let last = async {
                match JobReader::open(gate, jid.clone(), &except).await? {
                    Some((record, mut pages)) if pages.has_more() => {
                        let _ = session.send(Message::CachedStart(jid.clone(), record)).await;
                        while pages.has_more() {
                            let _ = session.send(Message::CachedReturns(jid.clone(), pages.next().await?)).await;
                        }
                        Ok(None)
                    }
                    whole => Ok(whole.map(|(record, _)| record)),
                }
            };
            let last = last.await.map_err(|why: Error| why.to_string());
            Some(Message::Cached(jid, last))
        });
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
        self.with_handle(|handle| async move {
            let asked = handle.ask(&minions, &Call::new("grains.items")).await;
            asked.err().map(super::News::problem)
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
        let Some(live) = &self.live else { return };
        if live.gate.info().config.get("minion_data_cache").as_bool() == Some(false) {
            return self.fetch_grains_live("the master's minion_data_cache is off");
        }
        for ids in ids.chunks(if live.is_api { ids.len().max(1) } else { MINIONS_PER_READ }).map(<[_]>::to_vec) {
            self.read(|gate| async move {
                Some(Message::Minions(gate.cached_minions(&ids).await.map_err(|error| error.to_string())))
            });
        }
    }

    fn publish(&mut self, order: Order) {
        let Some(live) = &mut self.live else { return };
        let journalled = order.journal.map(|run| live.journals.written(run));
        self.ask_master(|gate| async move {
            let sent = match futures_util::future::OptionFuture::from(journalled).await {
                Some(Err(why)) => Sent::Refused(why),
                Some(Ok(())) | None => gate.publish(&order).await,
            };
            Message::Published(order.jid, sent)
        });
    }

    /// Starts a request that does not wait its turn behind the reads.
    fn ask_master<F: Future<Output = Message> + Send + 'static>(&mut self, task: impl FnOnce(Gate) -> F) {
        let Some(live) = &mut self.live else { return };
        let (task, session) = (task(live.gate.clone()), self.sender.clone());
        live.spawn(async move {
            let _ = session.send(task.await).await;
        });
    }

    fn write_journal(&mut self, run: RunId, entry: Entry) {
        let Some(live) = &mut self.live else { return };
        match (&entry, self.engine.runs.get(run).and_then(|run| run.call.clone())) {
            (Entry::Begin(_), Some(call)) => {
                let active = self.engine.runs.active().map(|run| run.id).collect();
                live.journals.begin(run, call, self.context.masker.clone(), entry, active);
            }
            _ => live.journals.append(run, entry),
        }
    }
}

/// The master fires a return's event before it writes the cache, so the first look can be too early.
async fn whole_return(gate: &Gate, jid: &Jid, minion: &MinionId) -> Result<Return, String> {
    let mut why = String::new();
    for wait in [0, 50, 150, 400, 1000, 2000, 4000] {
        sleep(Duration::from_millis(wait)).await;
        why = match gate.job_return(jid, minion).await {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) => "it is not there".to_owned(),
            Err(error) => error.to_string(),
        };
    }
    Err(why)
}
