//! Owns every task that talks to the master. Each reports to the session with messages.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::job_reader::JobReader;
use crate::master::Error;
use crate::salt::{Jid, MinionId, Return};
use crate::session::gate::Gate;
use crate::session::message::Message;

const READS_AT_ONCE: usize = 4;

pub struct Tasks {
    gate: Gate,
    running: JoinSet<()>,
    /// Bounds our reads of the caches, which over salt-api are runners on the master.
    reads: Arc<Semaphore>,
    session: Sender<Message>,
}

impl Tasks {
    pub fn new(gate: Gate, session: Sender<Message>) -> Self {
        Self { gate, running: JoinSet::new(), reads: Arc::new(Semaphore::new(READS_AT_ONCE)), session }
    }

    pub fn spawn<F>(&mut self, task: impl FnOnce(Gate, Sender<Message>) -> F) -> AbortHandle
    where
        F: Future<Output = ()> + Send + 'static,
    {
        while self.running.try_join_next().is_some() {}
        self.running.spawn(task(self.gate.clone(), self.session.clone()))
    }

    /// Starts a request that does not wait its turn behind the reads.
    pub fn request<F>(&mut self, task: impl FnOnce(Gate) -> F)
    where
        F: Future<Output = Option<Message>> + Send + 'static,
    {
        self.spawn(|gate, session| report(task(gate), session));
    }

    /// Starts a read of the master's caches, of which only a few go on at once.
    pub fn read<F>(&mut self, task: impl FnOnce(Gate) -> F)
    where
        F: Future<Output = Option<Message>> + Send + 'static,
    {
        self.read_in_parts(|gate, session| report(task(gate), session));
    }

    /// As [`Tasks::read`], for a read that reports more than once.
    pub fn read_in_parts<F>(&mut self, task: impl FnOnce(Gate, Sender<Message>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let reads = self.reads.clone();
        self.spawn(|gate, session| {
            let task = Box::pin(task(gate, session));
            async move {
                let _turn = reads.acquire().await;
                task.await;
            }
        });
    }

    pub fn read_job(&mut self, jid: Jid, except: Vec<MinionId>) {
        self.read_in_parts(|gate, session| async move {
            let last = async {
                match JobReader::open(gate, jid.clone(), &except).await? {
                    Some((record, mut reader)) if reader.has_more() => {
                        let _ = session.send(Message::CachedStart(jid.clone(), record)).await;
                        while reader.has_more() {
                            let _ = session.send(Message::CachedReturns(jid.clone(), reader.next().await?)).await;
                        }
                        Ok(None)
                    }
                    whole => Ok(whole.map(|(record, _)| record)),
                }
            };
            let last = last.await.map_err(|why: Error| why.to_string());
            let _ = session.send(Message::Cached(jid, last)).await;
        });
    }

    pub fn read_return(&mut self, jid: Jid, minion: MinionId) {
        self.read(|gate| async move {
            let answer = whole_return(&gate, &jid, &minion).await;
            Some(Message::WholeReturn(jid, minion, answer))
        });
    }

    /// Cancels every task, which closes its socket.
    pub async fn shut_down(&mut self) {
        self.running.shutdown().await;
    }
}

async fn report(task: impl Future<Output = Option<Message>>, session: Sender<Message>) {
    if let Some(message) = task.await {
        let _ = session.send(message).await;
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
