//! Questions that take several requests, written as plain async code beside the session.

use std::collections::BTreeMap;

use tokio::sync::{mpsc, oneshot};

use super::gate::Gate;
use super::message::Message;
use super::pillars::PillarCache;
use super::{News, Session};
use crate::engine::{ClearedCall, Presence};
use crate::salt::{Call, Client, Data, MinionId, Return};

/// A task's way to the master and the minions. It works only while the session is being stepped.
#[derive(Clone)]
pub struct Handle {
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

impl Handle {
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

    async fn ask_one(&self, minion: Option<MinionId>, call: Call) -> Result<Data, String> {
        let minion = minion.ok_or("there is no minion to ask")?;
        let answer = self.ask(std::slice::from_ref(&minion), &call).await?.returns.remove(&minion);
        answer.map(|answer| answer.value).ok_or_else(|| format!("{minion} did not answer"))
    }
}

impl Session {
    pub fn handle(&self) -> Option<Handle> {
        let live = self.live.as_ref()?;
        let (gate, pillars) = (live.gate.clone(), live.pillars.clone());
        Some(Handle { gate, pillars, session: self.sender.clone(), at_once: self.context.config.limits.at_once })
    }

    /// Steps the session until `work`, which uses its [`Handle`], is done.
    pub async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                () = self.step() => self.news.clear(),
            }
        }
    }

    pub fn fetch_states(&mut self, saltenv: String) {
        let minion = self.likely_up(&[]);
        self.with_handle(|handle| async move {
            let names = match handle.gate.runner(&Call::new("fileserver.file_list").kwarg("saltenv", &saltenv)).await {
                Ok(files) => Ok(files.value().strings().filter_map(|path| sls_name(&path)).collect()),
                Err(_) => {
                    let names = handle.ask_one(minion, Call::new("cp.list_states").kwarg("saltenv", &saltenv)).await;
                    names.map(|names| names.value().strings().map(String::from).collect())
                }
            };
            Some(News::States { saltenv, names })
        });
    }

    /// Asks one of `among`, as the functions differ from minion to minion.
    pub fn fetch_functions(&mut self, among: &[MinionId]) {
        let minion = self.likely_up(among);
        self.with_handle(|handle| async move {
            let names = handle.ask_one(minion, Call::new("sys.list_functions")).await;
            Some(News::Functions(names.map(|names| names.value().strings().map(String::from).collect())))
        });
    }

    pub fn fetch_function_doc(&mut self, function: String, among: &[MinionId]) {
        let minion = self.likely_up(among);
        self.with_handle(|handle| async move {
            let docs = handle.ask_one(minion, Call::new("sys.doc").arg(&function)).await;
            let text =
                docs.map_or_else(|why| why, |docs| docs.get(&function).as_str().unwrap_or_default().into_owned());
            Some(News::FunctionDoc { function, text })
        });
    }

    pub(super) fn with_handle<F>(&mut self, task: impl FnOnce(Handle) -> F)
    where
        F: Future<Output = Option<News>> + Send + 'static,
    {
        let (Some(handle), Some(live)) = (self.handle(), self.live.as_mut()) else { return };
        let (session, task) = (handle.session.clone(), task(handle));
        live.spawn(async move {
            if let Some(news) = task.await {
                let _ = session.send(Message::News(news)).await;
            }
        });
    }

    fn likely_up(&self, among: &[MinionId]) -> Option<MinionId> {
        let fleet = &self.engine.fleet;
        let chosen = among.iter().filter_map(|id| fleet.get(id));
        let candidates = chosen.chain(fleet.minions().iter().filter(|_| among.is_empty()));
        let best = candidates.max_by_key(|minion| (minion.presence() != Presence::Silent, minion.last_seen()));
        best.map(|minion| minion.id.clone())
    }
}

pub(super) fn sls_name(path: &str) -> Option<String> {
    let stem = path.strip_suffix(".sls").filter(|stem| *stem != "top")?;
    Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
}
