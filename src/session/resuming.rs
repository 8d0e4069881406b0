//! Routes the search for a rollout that was cut off, and its resume.

use tokio::task::spawn_blocking;

use super::news::News;
use super::resume::{Unfinished, examine};
use super::state::Session;
use crate::engine::journal::Entry;
use crate::engine::{Confirmed, RunId};
use crate::store::journal;

impl Session {
    /// The rollouts on this master that were cut off with minions still to send to, newest first.
    pub fn unfinished(&self) -> impl Future<Output = Vec<Result<Unfinished, String>>> + use<> {
        let live = self.live.as_ref().map(|live| (live.gate.clone(), live.journals.dir.clone()));
        async move {
            let Some((gate, dir)) = live else { return Vec::new() };
            let mut found = Vec::new();
            for abandoned in spawn_blocking(move || journal::abandoned(&dir)).await.unwrap_or_default() {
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
    pub fn resume(&mut self, unfinished: Unfinished, confirmed: &Confirmed) -> Result<RunId, String> {
        let live = self.live.as_mut().ok_or("there is no master to resume on")?;
        if let Some(jid) = unfinished.unpublished.as_ref().filter(|jid| self.engine.runs.by_jid(jid).is_some()) {
            return Err(format!("job {jid} has reached the master after all; resume again to take that in"));
        }
        let id = self.engine.send(confirmed).map_err(|why| why.to_string())?.ok_or("there is nothing to resume")?;
        live.journals.adopt(id, unfinished.journal);
        if let Some(jid) = unfinished.unpublished {
            live.journals.append(id, Entry::Withdrawn { jid });
        }
        Ok(id)
    }

    pub(super) fn discard(&mut self, unfinished: Unfinished) {
        self.expect_journal_change();
        self.with_context(|_| async { spawn_blocking(|| unfinished.discard()).await.ok()?.err().map(News::Failed) });
    }
}
