//! Reads the journals that any saltdeck of this user writes for this master, and resumes a rollout that was cut off.
//!
//! Salt knows nothing of waves or health checks, so without them another process's unhealthy minion would look good here.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;

use super::state::Session;
use crate::engine::journal::Entry;
use crate::engine::{Confirmed, Refusal, RunId, shares_work};
use crate::salt::{Call, Jid};
use crate::session::disk::journals::JournalWatch;
use crate::session::message::Message;
use crate::session::news::News;
use crate::session::resume::{ResumeError, Unfinished, examine};
use crate::store::journal::{self, Unresumable};
use crate::worker::blocking;

/// How long a stopped rollout holds a new run of the same states to its waves and its gate.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A file's time comes from a coarser clock than ours.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);
const BETWEEN_READS: Duration = Duration::from_millis(500);
/// A health check that gets no answer ends with no event, so an open journal is followed for this many reads.
const READS_AFTER_A_JOB: usize = 600;

impl Session {
    /// Called at each step.
    pub(super) fn watch_journals(&mut self) {
        let Some(live) = &mut self.live else { return };
        let turnover = self.engine.runs.turnover;
        match &mut live.journals.watch {
            Some(watch) if watch.turnover != turnover => {
                watch.turnover = turnover;
                watch.wake.notify_one();
            }
            None if self.engine.settings.follow_all => {
                let wake = Arc::new(Notify::new());
                live.journals.watch = Some(JournalWatch { wake: wake.clone(), turnover });
                let dir = live.journals.dir.clone();
                live.tasks.spawn(|_, session| follow(dir, wake, session));
            }
            _ => {}
        }
    }

    /// For a change of a journal that no job goes with.
    pub(super) fn expect_journal_change(&self) {
        if let Some(watch) = self.live.as_ref().and_then(|live| live.journals.watch.as_ref()) {
            watch.wake.notify_one();
        }
    }

    /// Opens a job as a run. One wave of a rollout of ours opens as the whole rollout.
    pub fn open_job(&mut self, jid: &Jid) {
        let Some(live) = &mut self.live else { return self.engine.open_job(jid) };
        let dir = live.journals.dir.clone();
        let jid = jid.clone();
        live.tasks.request(|_| async move {
            let wanted = jid.clone();
            let rollout = blocking(move || journal::containing(&dir, &wanted)).await;
            Some(Message::to_engine(move |engine| {
                if let Some(whole) = rollout {
                    engine.restore(whole.call, whole.withheld, &whole.account);
                }
                engine.open_job(&jid);
            }))
        });
    }

    /// For a headless command: learns whether `call` would go on with a rollout that stopped.
    pub async fn recall_rollouts_of(&mut self, call: &Call) {
        let Some(live) = &self.live else { return };
        let dir = live.journals.dir.clone();
        let call = call.normalised();
        if call.is_preview() {
            return;
        }
        let read = move || {
            let is_wanted = |stored: &Call| !stored.is_preview() && shares_work(&call, stored);
            let paths = journal::changed_files(&dir, Timestamp::now().checked_sub(REMEMBERED).ok());
            // Only a gated rollout is worth a warning in a script, and only later runs can have finished it.
            let since_gated = paths.iter().skip_while(|path| !journal::is_gated(path));
            since_gated.filter_map(|path| journal::read_if(path, is_wanted)).collect::<Vec<_>>()
        };
        for found in self.drive(blocking(read)).await {
            self.engine.on_journal(found.call, found.withheld, &found.account);
        }
    }

    /// The rollouts on this master that were cut off with minions still to send to, newest first.
    pub fn unfinished(&self) -> impl Future<Output = Vec<Result<Unfinished, Unresumable>>> + use<> {
        let live = self.live.as_ref().map(|live| (live.context.gate.clone(), live.journals.dir.clone()));
        async move {
            let Some((gate, dir)) = live else { return Vec::new() };
            let mut found = Vec::new();
            for abandoned in blocking(move || journal::abandoned(&dir)).await {
                match abandoned {
                    Ok((journal, contents)) => found.extend(examine(&gate, journal, contents).await.map(Ok)),
                    Err(why) => found.push(Err(why)),
                }
            }
            found
        }
    }

    /// Whether a rollout on this master is in the hands of a saltdeck that is still running.
    pub fn is_rollout_held(&self) -> bool {
        self.live.as_ref().is_some_and(|live| journal::any_held(&live.journals.dir))
    }

    /// [`News::Unfinished`] follows if there is one.
    pub fn look_for_unfinished(&mut self) {
        let unfinished = self.unfinished();
        self.with_context(|_| async move {
            let mut found = unfinished.await;
            found.sort_by_key(Result::is_err);
            Some(found.into_iter().next()?.map_or_else(News::problem, |found| News::Unfinished(Box::new(found))))
        });
    }

    /// `confirmed` comes from the request that `unfinished` gave.
    pub fn resume(&mut self, unfinished: Unfinished, confirmed: &Confirmed) -> Result<RunId, ResumeError> {
        let live = self.live.as_mut().ok_or(Refusal::NoMaster)?;
        if let Some(jid) = unfinished.unpublished.as_ref().filter(|jid| self.engine.runs.by_jid(jid).is_some()) {
            return Err(ResumeError::PublishedAfterAll(jid.clone()));
        }
        let id = self.engine.send(confirmed)?.ok_or(ResumeError::NothingLeft)?;
        live.journals.adopt(id, unfinished.journal);
        if let Some(jid) = unfinished.unpublished {
            live.journals.append(id, Entry::Withdrawn { jid });
        }
        Ok(id)
    }

    pub(super) fn discard(&mut self, unfinished: Unfinished) {
        self.expect_journal_change();
        self.with_context(|_| async { blocking(|| unfinished.discard()).await.err().map(News::failed) });
    }
}

async fn follow(dir: PathBuf, wake: Arc<Notify>, session: Sender<Message>) {
    let mut since = Timestamp::now().checked_sub(REMEMBERED).ok();
    let mut reads_left = 1;
    loop {
        let began = Timestamp::now();
        let any_open = report_changes(&dir, since, &session).await;
        since = began.checked_sub(CLOCK_SLACK).ok();
        reads_left = if any_open { reads_left - 1 } else { 0 };
        sleep(BETWEEN_READS).await;
        tokio::select! {
            biased;
            () = wake.notified() => reads_left = READS_AFTER_A_JOB,
            () = async {}, if reads_left > 0 => {}
        }
    }
}

/// Says whether any rollout had not ended. The journals go one by one, as those of a large fleet are large.
async fn report_changes(dir: &Path, since: Option<Timestamp>, session: &Sender<Message>) -> bool {
    let dir = dir.to_owned();
    let list = move || (journal::any_open(&dir), journal::changed_files(&dir, since));
    let (any_open, paths) = blocking(list).await;
    for path in paths {
        let read = move || journal::read_if(&path, |call| !call.is_preview() || journal::is_gated(&path));
        if let Some(contents) = blocking(read).await {
            let _ = session.send(Message::Journal(Box::new(contents))).await;
        }
    }
    any_open
}
