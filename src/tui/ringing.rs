//! `notify:` rings for what the collector would tell, by the same rule.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::alerts::{Alert, Rule, Sight, Vision};
use crate::engine::{Link, elapsed};
use crate::session::View;
use crate::store::config::Notify;

#[derive(Default)]
pub struct Ringing {
    rule: Rule,
    /// What was failing as the console opened is on its screen, and is no news.
    knows_fleet: bool,
    seen: Sight,
    next_due: Option<Timestamp>,
    probed: Option<Timestamp>,
}

fn is_on(view: &View) -> bool {
    view.setup.config.notify != Notify::Off && view.has_master()
}

impl Ringing {
    /// Whether an alert is due although nothing has happened.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.next_due.is_some_and(|due| due <= now)
    }

    /// An idle console asks the master nothing, but one that is to ring must notice a master that freezes.
    pub fn take_probe(&mut self, view: &View) -> bool {
        let now = view.engine.now();
        let is_due = is_on(view) && elapsed(*self.probed.get_or_insert(now), now) >= view.setup.config.alerts.round();
        if is_due {
            self.probed = Some(now);
        }
        is_due
    }

    pub fn look(&mut self, view: &View) -> Vec<Alert> {
        if !is_on(view) {
            return Vec::new();
        }
        let sight =
            Sight { time: view.engine.now(), vision: vision(view), status: view.history.answers.status.clone() };
        let has_same_status = sight.status.as_ref().map(Arc::as_ptr) == self.seen.status.as_ref().map(Arc::as_ptr);
        if has_same_status && sight.vision == self.seen.vision && !self.is_due(sight.time) {
            return Vec::new();
        }
        let is_first = !self.knows_fleet && sight.vision == Vision::Clear;
        let after = if is_first { Duration::ZERO } else { view.setup.config.alerts.after };
        let decision = self.rule.look(&sight, after, &view.setup.masker);
        self.knows_fleet |= is_first;
        self.next_due = decision.next_due;
        self.seen = sight;
        if is_first { Vec::new() } else { decision.alerts }
    }
}

fn vision(view: &View) -> Vision {
    let answers = &view.history.answers;
    match (view.engine.link(), answers.problem()) {
        (Link::Lost { why, .. } | Link::Polling(why), _) | (_, Some(why)) => Vision::Lost(why.clone()),
        _ if answers.status.as_ref().is_some_and(|status| status.is_caught_up) => Vision::Clear,
        _ => Vision::CatchingUp,
    }
}
