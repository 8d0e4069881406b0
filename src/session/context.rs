//! Questions that take several requests, written as plain async code beside the session.

use std::collections::BTreeMap;

use tokio::sync::{mpsc, oneshot};

use super::gate::Gate;
use super::message::Message;
use super::pillars::PillarCache;
use crate::engine::{ClearedCall, Confirmed, RunId, Snapshot};
use crate::salt::{Call, Client, Data, MinionId, Return};

/// A task's way to the master and the minions. It works only while the session is being stepped.
#[derive(Clone)]
pub struct Context {
    pub gate: Gate,
    pub pillars: PillarCache,
    session: mpsc::Sender<Message>,
    at_once: usize,
}

#[derive(Debug, Default)]
pub struct Answers {
    pub returns: BTreeMap<MinionId, Return>,
    pub silent: Vec<MinionId>,
}

impl Context {
    pub(super) fn new(gate: Gate, pillars: PillarCache, session: mpsc::Sender<Message>, at_once: usize) -> Self {
        Self { gate, pillars, session, at_once }
    }

    /// Runs `call`, which must only read, on `minions`, no more than `limits.at_once` of them at a time.
    pub async fn ask(&self, minions: &[MinionId], call: &Call) -> Result<Answers, String> {
        let (mut all, call) =
            (Answers::default(), ClearedCall::reading(Client::Minions, call).map_err(|why| why.to_string())?);
        // A ping is no work for a minion, and each batch with a dead one in it costs a whole timeout.
        let at_once = if call.function == "test.ping" { minions.len() } else { self.at_once };
        for minions in minions.chunks(at_once.max(1)) {
            let (answer, answered) = oneshot::channel();
            let _ = self.session.send(Message::Ask { minions: minions.to_vec(), call: call.clone(), answer }).await;
            let query = answered.await.map_err(|_| "the session has closed")?;
            if let Some(error) = query.error {
                return Err(error);
            }
            all.silent.extend(query.silent());
            all.returns.extend(query.answers);
        }
        Ok(all)
    }

    /// Sends `confirmed` as a run, and waits for its end. `settled` are the returns of minions that need no job.
    pub(super) async fn run(&self, confirmed: Confirmed, settled: Vec<Return>) -> Result<(RunId, Snapshot), String> {
        let (ended, outcome) = oneshot::channel();
        let _ = self.session.send(Message::Launch { confirmed, settled, ended }).await;
        outcome.await.map_err(|_| "the session has closed")?
    }

    pub(super) async fn ask_one(&self, minion: Option<MinionId>, call: Call) -> Result<Data, String> {
        let minion = minion.ok_or("there is no minion to ask")?;
        let answer = self.ask(std::slice::from_ref(&minion), &call).await?.returns.remove(&minion);
        answer.map(|answer| answer.value).ok_or_else(|| format!("{minion} did not answer"))
    }
}

pub(super) fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".sls").filter(|stem| *stem != "top")?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}
