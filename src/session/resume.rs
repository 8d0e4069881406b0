//! Finds rollouts that were cut off, and takes them up again.

use std::time::Duration;

use jiff::Timestamp;

use super::gate::Gate;
use super::{News, Session};
use crate::engine::journal::Entry;
use crate::engine::{RunId, elapsed};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Jid, MinionId, args};
use crate::store::journal::{self, Contents, Journal};

/// How long a master that answers may still be working on a publish that reached it.
const SETTLING: Duration = Duration::from_secs(2);
/// Past this, a job's absence from the cache may only mean that it has expired.
const SURELY_CACHED: Duration = Duration::from_secs(3600);

/// A rollout that was cut off. While this exists, no other saltdeck is offered it.
#[derive(Debug)]
pub struct Unfinished {
    journal: Journal,
    pub contents: Contents,
    /// The last job written down, where the master shows that it never got it.
    unpublished: Option<Jid>,
}

impl Unfinished {
    /// Whom a resume sends to.
    pub fn remaining(&self) -> Vec<MinionId> {
        self.contents.account.never_sent()
    }

    pub fn describe(&self) -> String {
        let Contents { call, account, .. } = &self.contents;
        let (sent, remaining) = (account.sent().len(), self.remaining().len());
        let began = account.beginning.time.strftime("%Y-%m-%d %H:%M UTC");
        let lost = self.unpublished.as_ref().map(|jid| format!(" Job {jid} never reached the master's job cache."));
        let (title, user, lost) = (call.title(), &account.beginning.user, lost.unwrap_or_default());
        format!("{title} by {user} at {began} was cut off: {sent} sent to, {remaining} not.{lost}")
    }

    /// The call to go on with. Where secrets were withheld, `typed` must be the same arguments with those filled in.
    pub fn call(&self, masker: &Masker, typed: &[String]) -> Result<Call, String> {
        let stored = &self.contents.call;
        if !self.contents.withheld {
            return Ok(stored.clone());
        }
        let call = args::parse(&stored.function, typed);
        let sorted = |mut call: Call| {
            call.kwargs.sort_by(|a, b| a.0.cmp(&b.0));
            call
        };
        let masked = masker.call(&call);
        if masked == call || sorted(masked) != sorted(stored.clone()) {
            let words: Vec<String> = args::words(stored).iter().map(|word| args::shell_quote(word)).collect();
            return Err(format!(
                "secrets are never written to disk; give the arguments again, with their values: {}",
                words.join(" ")
            ));
        }
        Ok(call)
    }

    pub fn discard(mut self) -> Result<(), String> {
        self.journal.append(&Entry::End).map_err(|error| format!("cannot close the rollout's journal: {error}"))
    }
}

impl Session {
    /// The rollouts on this master that were cut off with minions still to send to, newest first.
    pub fn unfinished(&self) -> impl Future<Output = Vec<Result<Unfinished, String>>> + use<> {
        let live = self.live.as_ref().map(|live| (live.gate.clone(), live.journal_dir()));
        async move {
            let Some((gate, dir)) = live else { return Vec::new() };
            let mut found = Vec::new();
            for abandoned in journal::abandoned(&dir) {
                match abandoned {
                    Ok((journal, contents)) => found.extend(examine(&gate, journal, contents).await.map(Ok)),
                    Err(why) => found.push(Err(why)),
                }
            }
            found
        }
    }

    /// [`News::Unfinished`] follows if there is one.
    pub fn look_for_unfinished(&mut self) {
        let unfinished = self.unfinished();
        self.with_handle(|_| async move {
            let mut found = unfinished.await;
            found.sort_by_key(Result::is_err);
            Some(found.into_iter().next()?.map_or_else(News::problem, |found| News::Unfinished(Box::new(found))))
        });
    }

    pub fn resume(&mut self, mut unfinished: Unfinished, call: Call) -> Result<RunId, String> {
        let live = self.live.as_mut().ok_or("there is no master to resume on")?;
        if let Some(jid) = unfinished.unpublished.clone() {
            if self.engine.runs.by_jid(&jid).is_some() {
                return Err(format!("job {jid} has reached the master after all; resume again to take that in"));
            }
            unfinished
                .journal
                .append(&Entry::Withdrawn { jid })
                .map_err(|error| format!("cannot write the journal: {error}"))?;
        }
        let id = self.engine.resume(call, &unfinished.contents.account, unfinished.unpublished);
        live.journals.insert(id, Ok(unfinished.journal));
        Ok(id)
    }
}

async fn examine(gate: &Gate, journal: Journal, mut contents: Contents) -> Option<Unfinished> {
    let mut unpublished = None;
    if let Some((jid, _)) = contents.account.sends.last().filter(|_| !contents.call.is_preview())
        && never_published(gate, jid).await
    {
        unpublished = contents.account.sends.pop().map(|(jid, _)| jid);
    }
    let unfinished = Unfinished { journal, contents, unpublished };
    if unfinished.contents.call.is_preview() || unfinished.remaining().is_empty() {
        let _ = unfinished.discard();
        return None;
    }
    Some(unfinished)
}

/// True only on proof. The master makes a job's folder in its own cache before it publishes, so a job that is not
/// there, once the master has answered a later request, was never sent. Any doubt leaves the job counted as sent.
async fn never_published(gate: &Gate, jid: &Jid) -> bool {
    let kept = gate.info().config.get("keep_jobs_seconds").as_f64().filter(|seconds| *seconds > 0.0);
    let kept = kept.and_then(|seconds| Duration::try_from_secs_f64(seconds / 2.0).ok()).unwrap_or(SURELY_CACHED);
    let young = jid.time().is_some_and(|sent| elapsed(sent, Timestamp::now()) < kept);
    let absent = async || matches!(gate.job(jid, &[]).await, Ok(None));
    if !(gate.has_own_job_cache() && young && absent().await && gate.probe().await.is_ok()) {
        return false;
    }
    tokio::time::sleep(SETTLING).await;
    absent().await
}
