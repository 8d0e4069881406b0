//! Keys that wait or were turned away, and minions that keep authenticating.

use std::collections::BTreeMap;
use std::time::Duration;

use super::report::Draft;
use super::{Check, Evidence, PageRequest, span};
use crate::salt::{Event, MinionId};

/// Anybody who can reach the master can make up ids.
const MOST_IDS: usize = 20_000;

/// How often each id asked the master to let it in, and whether it last succeeded.
#[derive(Debug, Clone, Default)]
pub struct AuthAttempts(BTreeMap<MinionId, (u64, bool)>);

impl AuthAttempts {
    pub const WINDOW: Duration = Duration::from_secs(120);

    pub fn count(&mut self, event: &Event, times: u64) {
        if event.tag() != "salt/auth" || self.0.len() >= MOST_IDS {
            return;
        }
        if let Some(id) = event.data.get("id").as_str() {
            let (count, accepted) = self.0.entry(MinionId::new(id)).or_default();
            (*count, *accepted) = (*count + times, event.data.get("act").text() == "accept");
        }
    }

    fn describe(&self, id: &str, standing: &str) -> String {
        match self.0.get(id) {
            Some((1, _)) => format!("{standing}; it has just tried again"),
            Some((count, _)) => format!("{standing}; it has just tried {count} times"),
            None => standing.to_owned(),
        }
    }
}

pub(super) fn pending(evidence: &Evidence, draft: &mut Draft) {
    let keys = draft.needs(Check::KeysPending, &evidence.keys);
    for id in keys.iter().flat_map(|keys| &keys.pending) {
        let next = "compare each fingerprint in :keys with `salt-call --local key.finger` on the machine, then accept \
            or delete it";
        let finding = draft.find(Check::KeysPending, "Keys wait to be accepted, so these minions get no jobs", next);
        finding.on(id, evidence.auth.describe(id, "pending")).leads_to(PageRequest::Keys);
    }
    for (id, &(count, accepted)) in &evidence.auth.0 {
        let is_listed =
            keys.is_some_and(|keys| [&keys.pending, &keys.denied].iter().any(|it| it.binary_search(id).is_ok()));
        if count >= evidence.thresholds.auth_attempts as u64 && (accepted || !is_listed) {
            let next = "read the minion's log; look for a restart loop, a second salt-minion, or a rejected key";
            let outcome = if accepted { "accepted" } else { "turned away" };
            let finding = draft.find(Check::KeysPending, "Minions authenticate again and again", next);
            finding.on(id, format!("{outcome} {count} times within {}", span(AuthAttempts::WINDOW)));
        }
    }
}

pub(super) fn denied(evidence: &Evidence, draft: &mut Draft) {
    for id in draft.needs(Check::KeysDenied, &evidence.keys).iter().flat_map(|keys| &keys.denied) {
        let summary = "A machine claims an id that the master knows under another key";
        let next = "find out whether it was rebuilt or cloned; in :keys, delete the key that is wrong";
        draft
            .find(Check::KeysDenied, summary, next)
            .on(id, evidence.auth.describe(id, "denied"))
            .leads_to(PageRequest::Keys);
    }
}
