//! Owns every task that talks to the master. Each reports to the session with messages.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::job_reader::JobReader;
use crate::master::Error;
use crate::salt::{Jid, JobRecord, MinionId, Return};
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
            let last = read_in_pages(gate, &jid, &except, &session).await;
            let _ =
                session.send(Message::to_engine(move |engine| engine.on_cached(&jid, last.map_err(Box::from)))).await;
        });
    }

    pub fn read_return(&mut self, jid: Jid, minion: MinionId) {
        self.read(|gate| async move {
            let answer = whole_return(&gate, &jid, &minion).await;
            Some(Message::to_engine(move |engine| engine.on_whole_return(&jid, &minion, answer.map_err(Box::from))))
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

/// Gives a job that fits in one page. A larger one goes to the engine page by page.
async fn read_in_pages(
    gate: Gate,
    jid: &Jid,
    except: &[MinionId],
    session: &Sender<Message>,
) -> Result<Option<JobRecord>, Error> {
    let Some((record, mut reader)) = JobReader::open(gate, jid.clone(), except).await? else { return Ok(None) };
    if !reader.has_more() {
        return Ok(Some(record));
    }
    let started = jid.clone();
    let _ = session.send(Message::to_engine(move |engine| engine.on_cached_start(&started, &record))).await;
    while reader.has_more() {
        let jid = jid.clone();
        let returns = reader.next().await?;
        let _ = session.send(Message::to_engine(move |engine| engine.on_cached_returns(&jid, &returns))).await;
    }
    Ok(None)
}

/// The master fires a return's event before it writes the cache, so the first look can be too early.
async fn whole_return(gate: &Gate, jid: &Jid, minion: &MinionId) -> Result<Return, Error> {
    let mut found = Ok(None);
    for wait in [0, 50, 150, 400, 1000, 2000, 4000] {
        sleep(Duration::from_millis(wait)).await;
        found = gate.job_return(jid, minion).await;
        if matches!(found, Ok(Some(_))) {
            break;
        }
    }
    found?.ok_or_else(|| Error::Unavailable("it is not there".to_owned()))
}
