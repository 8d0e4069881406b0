//! Tells a slow minion from a dead one, as `salt` does, and keeps what we show honest while the master is away.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::control_job::Request;
use super::results::Status;
use super::run::{Check, Phase, Run, RunId, Slot};
use super::runs::Owner;
use super::{Effect, Engine, Link, elapsed};
use crate::salt::{Call, Jid, MinionId, Value};

const POLL_EVERY: Duration = Duration::from_secs(2);
const LIST_EVERY_POLLS: i64 = 5;
/// After a longer gap, as when a laptop wakes, the next wave is no longer what the operator expects to happen.
const LONGEST_UNATTENDED_GAP: Duration = Duration::from_secs(300);
const SLOWEST_CHECKS: Duration = Duration::from_secs(60);
/// Whoever started a job with `salt` asks after its minions too, and we hear those answers. So we wait longer.
const OTHERS_GRACE: u32 = 2;
/// A runner sends no sign of life, and an orchestration can take hours.
const RUNNER_PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// What the answers to one round of questions may add up to. In a large run there is a round each second.
const ANSWER_BYTES_PER_ROUND: usize = 4 << 20;
/// An answer without the job's target.
const BARE_ANSWER_BYTES: usize = 500;
/// However large the answers are.
const FEWEST_PER_ROUND: usize = 20;

const QUEUED: &str = "waiting in the minion's queue";

impl Engine {
    pub fn set_link(&mut self, link: Link) {
        let lost_since = if let Link::Lost { since, .. } = self.link { Some(since) } else { None };
        match (link, lost_since) {
            (Link::Lost { why, .. }, Some(since)) => self.link = Link::Lost { since, why },
            (link, Some(since)) => {
                self.link = link;
                self.close_gap(since);
            }
            (link, None) => {
                let was_polling = matches!(std::mem::replace(&mut self.link, link), Link::Polling(_));
                if was_polling && self.link == Link::Live {
                    self.close_gap(self.last_poll);
                }
            }
        }
    }

    /// Gives up on every minion of a run that has not answered, as when the master stays away or a file ends.
    pub fn give_up(&mut self, id: RunId, why: &'static str) {
        self.end_rollout(id, Some(why));
        let Some(run) = self.runs.wake(id) else { return };
        for minion in run.minions_where(|slot| slot.phase == Phase::Running) {
            run.place(&minion, Phase::Done(Status::NoResponse)).note = Some(why);
        }
    }

    /// Takes anyone's `saltutil.find_job` answer. Only a map that names the job and its process is a sign of life.
    pub(super) fn found_job(&mut self, minion: &str, asked_about: &str, answer: Value) {
        let Some(Owner::Run(id)) = self.runs.owner(asked_about) else { return };
        let [jid, pid, queued] = answer.pick(["jid", "pid", "queued"]);
        let alive = jid.text() == asked_about && (pid.as_i64().is_some() || queued.is_truthy());
        let Some(run) = self.runs.get_mut(id).filter(|run| run.awaits(asked_about, minion)) else { return };
        let Some((minion, _)) = run.slots.get_key_value(minion).filter(|(_, slot)| slot.jid.is_some()) else {
            return;
        };
        let (minion, runs_states) = (minion.clone(), run.runs_states());
        if alive {
            let slot = run.place(&minion, Phase::Running);
            (slot.heard, slot.note) = (self.now, queued.is_truthy().then_some(QUEUED));
            self.confirm(id, asked_about);
            self.runs.wake(id);
        } else if let Some(slot) =
            run.slots.get_mut(&minion).filter(|slot| slot.phase == Phase::Running && answer.is_map())
        {
            slot.check = match slot.check {
                // A killed job sends no return, so there is nothing more to wait for.
                _ if slot.stopping => Check::Asked { at: Timestamp::UNIX_EPOCH, last: true },
                Check::Asking { last: false } | Check::Asked { last: false, .. } if runs_states => {
                    Check::Denied(self.now)
                }
                check => check,
            };
        }
    }

    /// Takes a minion's list of its running jobs. A state run that is not among them may wait behind an older one.
    pub(super) fn found_state_runs(&mut self, minion: &MinionId, jobs: Value) {
        let state_jobs = jobs.items().filter(|job| Call::is_state_function(&job.get("fun").text()));
        let running: Vec<Jid> = state_jobs.filter_map(|job| Jid::parse(&job.get("jid").as_str()?)).collect();
        for id in self.runs.active().filter(|run| run.runs_states()).map(|run| run.id).collect::<Vec<_>>() {
            let slot = self.runs.get_mut(id).and_then(|run| run.slots.get_mut(minion));
            let is_asked = |slot: &&mut Slot| matches!(slot.check, Check::Asking { .. } | Check::Asked { .. });
            let Some(slot) = slot.filter(is_asked).filter(|slot| !slot.stopping) else { continue };
            let Some(jid) = &slot.jid else { continue };
            let waits = !running.contains(jid) && running.iter().any(|other| other < jid);
            // Between leaving the queue and starting, a job shows nowhere for a moment.
            if waits || running.contains(jid) || slot.note == Some(QUEUED) {
                (slot.heard, slot.check, slot.note) = (self.now, Check::NotDue, waits.then_some(QUEUED));
            }
        }
    }

    pub(super) fn check_liveness(&mut self) {
        if matches!(self.link, Link::Lost { .. }) {
            return;
        }
        for id in self.runs.active().map(|run| run.id).collect::<Vec<_>>() {
            self.check_run(id);
        }
    }

    /// While the bus is away, returns come from the job cache.
    pub(super) fn poll_cache(&mut self) {
        if matches!(self.link, Link::Live | Link::Offline) || elapsed(self.last_poll, self.now) < POLL_EVERY {
            return;
        }
        let before = std::mem::replace(&mut self.last_poll, self.now);
        for id in self.runs.active().map(|run| run.id).collect::<Vec<_>>() {
            self.read_unreturned(id);
        }
        self.poll_control_jobs();
        let open = self.queries.values().filter(|query| !query.is_done());
        for jid in open.flat_map(|query| query.jids.clone()).collect::<Vec<_>>() {
            self.read_job(&jid);
        }
        let period = |time: Timestamp| time.as_second() / (LIST_EVERY_POLLS * POLL_EVERY.as_secs() as i64);
        if self.settings.follow_all && self.can_send() {
            self.unseen_since.get_or_insert(before);
            if period(before) != period(self.now) {
                self.effects.push(Effect::ListJobs);
            }
        }
    }

    /// Ends the wait for minions whose return is not in the job cache either.
    pub(super) fn conclude_silent(&mut self, id: RunId, jid: &Jid) {
        let lost = matches!(self.link, Link::Lost { .. });
        let unknown = self.runs.unconfirmed.contains(jid);
        let Some(run) = self.runs.wake(id) else { return };
        for minion in run.minions_where(|slot| slot.check == Check::ReadingCache && slot.jid.as_ref() == Some(jid)) {
            let Some(slot) = run.slots.get_mut(&minion) else { continue };
            if lost {
                slot.check = Check::NotDue;
                continue;
            }
            let (stopping, heard, note) = (slot.stopping, slot.heard, slot.note);
            self.fleet.missed(&minion, heard);
            let answers_others = self.fleet.get(&minion).is_some_and(|minion| minion.missed == 0);
            let (status, note) = match () {
                () if stopping && answers_others => (Status::Incomplete, Some("stopped on request")),
                () if unknown => (Status::NoResponse, note),
                () if answers_others => (Status::NoResponse, Some("it is up, but is not running this job")),
                () => (Status::NoResponse, None),
            };
            run.place(&minion, Phase::Done(status)).note = note;
        }
    }

    fn check_run(&mut self, id: RunId) {
        let (now, gather) = (self.now, self.settings.gather_timeout);
        let watched = self.runs.watched == Some(id);
        let offline = self.link == Link::Offline;
        let Some(run) = self.runs.get(id) else { return };
        let quiet_limit = self.quiet_limit(run);
        let cares = run.rollout.is_some() || self.settings.follow_all && (run.runs_states() || watched);
        let asks = cares && !offline && !run.is_runner();
        let is_due = |slot: &Slot| {
            let limit = if slot.stopping { quiet_limit.min(POLL_EVERY) } else { quiet_limit };
            slot.phase == Phase::Running && slot.check == Check::NotDue && elapsed(slot.heard, now) >= limit
        };
        let postponed = if asks { beyond_budget(run, is_due) } else { HashSet::default() };
        let Some(run) = self.runs.get_mut(id) else { return };
        let (mut to_ask, mut to_read) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (minion, slot) in run.slots.iter_mut().filter(|(_, slot)| slot.phase == Phase::Running) {
            let Some(jid) = slot.jid.as_ref().filter(|jid| !self.reading.contains_key(*jid)) else { continue };
            let denied = matches!(slot.check, Check::Denied(_));
            let last = match slot.check {
                Check::NotDue if is_due(slot) && !postponed.contains(minion) => false,
                Check::Asked { at, last: false } | Check::Denied(at) if elapsed(at, now) >= gather / 2 => true,
                Check::Asked { at, last: true } if elapsed(at, now) >= gather / 2 => {
                    slot.check = Check::ReadingCache;
                    to_read.insert(jid.clone());
                    continue;
                }
                _ => continue,
            };
            slot.check = if asks { Check::Asking { last } } else { Check::Asked { at: now, last } };
            to_ask.entry((jid.clone(), denied)).or_default().push(minion.clone());
        }
        for ((jid, denied), minions) in to_ask.into_iter().filter(|_| asks) {
            self.send_control_job(&jid, minions, if denied { Request::ListStateRuns } else { Request::FindJob });
        }
        for jid in to_read {
            if offline { self.conclude_silent(id, &jid) } else { self.read_job(&jid) }
        }
    }

    /// How long a minion may be quiet. It grows with the run, so an hour's highstate is not asked after 700 times.
    fn quiet_limit(&self, run: &Run) -> Duration {
        let timeout = self.settings.timeout * if run.rollout.is_some() { 1 } else { OTHERS_GRACE };
        let age = run.jids.last().and_then(Jid::time).map_or(Duration::ZERO, |sent| elapsed(sent, self.now));
        if run.is_runner() { RUNNER_PATIENCE } else { timeout.max((age / 4).min(SLOWEST_CHECKS)) }
    }

    /// The bus has no replay, so what passed since `since` must come from the job cache.
    fn close_gap(&mut self, since: Timestamp) {
        let seconds = elapsed(since, self.now).as_secs().max(1);
        self.events.mark(self.now, format!("bus lost for {seconds}s; returns re-read from the job cache"));
        self.queries.values_mut().for_each(|query| query.missed_events = true);
        let unreturned =
            |run: &&Run| run.is_active() || run.slots.values().any(|slot| !slot.returned && slot.jid.is_some());
        let recent =
            |run: &&Run| run.is_active() || run.ended.is_some_and(|at| elapsed(at, since) < SLOWEST_CHECKS * 10);
        for id in self.runs.iter().filter(recent).filter(unreturned).map(|run| run.id).collect::<Vec<_>>() {
            if let Some(run) = self.runs.get_mut(id).filter(|run| run.is_active()) {
                run.note("The event stream had a gap; returns were re-read from the job cache.");
                let waiting = run.rollout.as_mut().filter(|rollout| rollout.is_busy() && rollout.held.is_none());
                if let Some(rollout) = waiting.filter(|_| elapsed(since, self.now) > LONGEST_UNATTENDED_GAP) {
                    rollout.held = Some(format!("we were cut off from the master for {} minutes", seconds / 60));
                }
                let asked = run
                    .slots
                    .values_mut()
                    .filter(|slot| matches!(slot.check, Check::Asking { .. } | Check::Asked { .. } | Check::Denied(_)));
                asked.for_each(|slot| slot.check = Check::NotDue);
            }
            self.read_unreturned(id);
        }
        if self.settings.follow_all {
            self.unseen_since = Some(self.unseen_since.map_or(since, |earlier| earlier.min(since)));
            self.effects.extend([Effect::ListJobs, Effect::ReadKeys]);
        }
    }
}

/// The overdue minions that must wait for a later round, as those quiet for longest come first. Each answer repeats the
/// job's target, so with a list of 10,000 ids, asking them all would send 800 MB through the master.
fn beyond_budget(run: &Run, is_due: impl Fn(&Slot) -> bool) -> HashSet<MinionId> {
    let mut due: Vec<(&MinionId, &Slot)> = run.slots.iter().filter(|(_, slot)| is_due(slot)).collect();
    if due.len() <= FEWEST_PER_ROUND {
        return HashSet::default();
    }
    let mut list_bytes: HashMap<&Option<Jid>, usize> = HashMap::default();
    if run.is_whole || run.rollout.is_some() || run.target_type == "list" {
        run.slots.iter().for_each(|(minion, slot)| *list_bytes.entry(&slot.jid).or_default() += minion.len() + 1);
    }
    due.sort_by_key(|(_, slot)| slot.heard);
    let mut spent = 0;
    let within_budget = |(_, slot): &&(&MinionId, &Slot)| {
        spent += BARE_ANSWER_BYTES + list_bytes.get(&slot.jid).unwrap_or(&0);
        spent <= ANSWER_BYTES_PER_ROUND
    };
    let asked = due.iter().take_while(within_budget).count().max(FEWEST_PER_ROUND);
    due[asked..].iter().map(|(minion, _)| (*minion).clone()).collect()
}
