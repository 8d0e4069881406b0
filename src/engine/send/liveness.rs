//! Tells a slow minion from a dead one, as `salt` does.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::control_jobs::ControlJobs;
use super::shared::SharedParts;
use crate::engine::ids::RunId;
use crate::engine::link::Link;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::engine::runs::held::Owner;
use crate::engine::runs::notes::SlotNote;
use crate::engine::runs::run::{LivenessCheck, Run, Slot};
use crate::engine::time::elapsed;
use crate::engine::twins;
use crate::salt::{Call, Client, Jid, MinionId, Value};

/// With this many minions running, the overdue ones get one `find_job` a second, together.
const MANY_RUNNING: usize = 500;
/// How soon a minion that was asked to stop is asked whether it has.
const AFTER_STOP: Duration = Duration::from_secs(2);
const SLOWEST_CHECKS: Duration = Duration::from_secs(60);
/// `salt` sends `find_job` for its own jobs, and we see those answers, so we wait longer before sending ours.
const OTHERS_GRACE: u32 = 2;
/// A runner sends no sign of life, and an orchestration can take hours.
const RUNNER_PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// What the answers to one round of questions may add up to. In a large run there is a round each second.
const ANSWER_BYTES_PER_ROUND: usize = 4 << 20;
/// An answer without the job's target.
const BARE_ANSWER_BYTES: usize = 500;
/// A round asks at least this many minions, however large their answers are.
const FEWEST_PER_ROUND: usize = 20;

#[derive(Debug, Default)]
pub(in crate::engine) struct Liveness {
    last_round: Timestamp,
}

impl Liveness {
    /// Sends `saltutil.find_job` to the minions that have been quiet for too long.
    pub fn tick(&mut self, shared: &mut SharedParts, control_jobs: &mut ControlJobs) {
        // In a large run somebody falls due at every tick, and each check is a job on the master.
        let is_large = shared.runs.active().any(|run| run.tally().of(Phase::Running) >= MANY_RUNNING);
        if shared.uplink.is_lost() || is_large && shared.now().as_second() == self.last_round.as_second() {
            return;
        }
        self.last_round = shared.now();
        for id in shared.runs.active_ids() {
            check_run(shared, control_jobs, id);
        }
    }
}

/// Takes anyone's `saltutil.find_job` answer. Only a map that names the job and its process is a sign of life.
pub(in crate::engine) fn found_job(shared: &mut SharedParts, minion: &str, asked_about: &str, answer: Value) {
    let Some(Owner::Run(id)) = shared.runs.owner(asked_about) else { return };
    let [jid, pid, queued] = answer.pick(["jid", "pid", "queued"]);
    let alive = jid.text() == asked_about && (pid.as_i64().is_some() || queued.is_truthy());
    let has_twin = shared.runs.get(id).is_some_and(|run| run.twins.contains(minion));
    let row = if has_twin { twins::second_row(minion) } else { MinionId::new(minion) };
    let minion = &*row;
    let Some(run) = shared.runs.get_mut(id).filter(|run| run.awaits(asked_about, minion)) else { return };
    let Some((minion, _)) = run.slots.get_key_value(minion).filter(|(_, slot)| slot.jid.is_some()) else {
        return;
    };
    let minion = minion.clone();
    let runs_states = run.runs_states();
    if alive {
        let slot = run.place(&minion, Phase::Running);
        slot.heard = shared.uplink.now;
        slot.note = queued.is_truthy().then_some(SlotNote::InMinionQueue);
        slot.has_started |= !queued.is_truthy();
        shared.runs.confirm(id, asked_about);
        shared.runs.wake(id);
    } else if let Some(slot) = run.slots.get_mut(&minion).filter(|slot| slot.phase == Phase::Running && answer.is_map())
    {
        slot.check = match slot.check {
            // A killed job sends no return, so there is nothing more to wait for.
            _ if slot.stopping.is_some() && (slot.has_started || !runs_states) => {
                LivenessCheck::Asked { at: Timestamp::UNIX_EPOCH, last: true }
            }
            LivenessCheck::Asking { last: false } | LivenessCheck::Asked { last: false, .. } if runs_states => {
                LivenessCheck::Denied(shared.uplink.now)
            }
            check => check,
        };
    }
}

/// Takes a minion's list of its running jobs. A state run that is not among them may wait behind another,
/// even one with a later job id.
pub(in crate::engine) fn found_state_runs(shared: &mut SharedParts, minion: &MinionId, jobs: Value) {
    let state_jobs = jobs.items().filter(|job| Call::is_state_function(&job.get("fun").text()));
    let running: Vec<Jid> = state_jobs.filter_map(|job| Jid::parse(&job.get("jid").as_str()?)).collect();
    for id in shared.runs.active().filter(|run| run.runs_states()).map(|run| run.id).collect::<Vec<_>>() {
        let slot = shared.runs.get_mut(id).and_then(|run| run.slots.get_mut(minion));
        let is_asked =
            |slot: &&mut Slot| matches!(slot.check, LivenessCheck::Asking { .. } | LivenessCheck::Asked { .. });
        let Some(slot) = slot.filter(is_asked).filter(|slot| slot.stopping.is_none() || !slot.has_started) else {
            continue;
        };
        let Some(jid) = &slot.jid else { continue };
        let waits = !running.contains(jid) && !running.is_empty() && !slot.has_started;
        // Between leaving the queue and starting, a job shows nowhere for a moment.
        if waits || running.contains(jid) || slot.note == Some(SlotNote::InMinionQueue) {
            slot.heard = shared.uplink.now;
            slot.check = LivenessCheck::NotDue;
            slot.note = waits.then_some(SlotNote::InMinionQueue);
        }
    }
}

/// Ends the wait for minions whose return is not in the job cache either.
pub(in crate::engine) fn conclude_silent(shared: &mut SharedParts, id: RunId, jid: &Jid) {
    let lost = matches!(shared.uplink.link, Link::Lost { .. });
    let unknown = shared.runs.unconfirmed.contains(jid);
    let Some(run) = shared.runs.wake(id) else { return };
    let may_change = !shared.uplink.is_offline()
        && run.call.as_ref().is_some_and(|call| !call.only_reads(Client::Minions))
        && !run.is_runner();
    let may_queue = run.asks_to_queue();
    let sent = run.sent_through.get(jid).zip(jid.time());
    let member_was_lost = sent.is_some_and(|(member, time)| shared.fleet.routes.was_lost_since(*member, time));
    for minion in run.minions_where(|slot| slot.check == LivenessCheck::ReadingCache && slot.jid.as_ref() == Some(jid))
    {
        let Some(slot) = run.slots.get_mut(&minion) else { continue };
        if lost {
            slot.check = LivenessCheck::NotDue;
            continue;
        }
        // One minion that sent its answer to the ping twice looks like two machines, until the second never returns.
        if twins::real_id(&minion) != minion && run.twins.remove(&twins::real_id(&minion)) {
            run.displace(&minion);
            continue;
        }
        let Some(slot) = run.slots.get(&minion) else { continue };
        if member_was_lost {
            run.place(&minion, Phase::Done(Status::NoResponse)).note = Some(SlotNote::MemberLost);
            continue;
        }
        let stopping = slot.stopping.is_some() && (slot.has_started || !may_queue);
        let heard = slot.heard;
        let note = slot.note;
        shared.fleet.missed(&minion, heard);
        let answers_others = shared.fleet.get(&minion).is_some_and(|minion| minion.missed == 0);
        let (status, note) = if stopping && answers_others {
            (Status::Incomplete, Some(SlotNote::Stopped))
        } else if unknown {
            (Status::NoResponse, note)
        } else if answers_others {
            (Status::NoResponse, Some(SlotNote::NotRunningJob))
        } else {
            (Status::NoResponse, may_change.then_some(SlotNote::MayStillRun))
        };
        run.place(&minion, Phase::Done(status)).note = note;
    }
}

fn check_run(shared: &mut SharedParts, control_jobs: &mut ControlJobs, id: RunId) {
    let now = shared.uplink.now;
    let gather = shared.settings.gather_timeout;
    let watched = shared.runs.watched == Some(id);
    let offline = shared.uplink.link == Link::Offline;
    let Some(run) = shared.runs.get(id) else { return };
    let quiet_limit = quiet_limit(shared, run);
    let cares =
        run.rollout.is_some() || run.is_side_job || shared.settings.follow_all && (run.runs_states() || watched);
    let asks = cares && !offline && !run.is_runner();
    let is_due = |slot: &Slot| {
        let limit = if slot.stopping.is_some() || slot.signal_missed && slot.note.is_none() {
            quiet_limit.min(AFTER_STOP)
        } else {
            quiet_limit
        };
        slot.phase == Phase::Running && slot.check == LivenessCheck::NotDue && elapsed(slot.heard, now) >= limit
    };
    let postponed = if asks { beyond_budget(run, is_due) } else { HashSet::default() };
    let Some(run) = shared.runs.get_mut(id) else { return };
    let (mut to_ask, mut to_read) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (minion, slot) in run.slots.iter_mut().filter(|(_, slot)| slot.phase == Phase::Running) {
        let Some(jid) = slot.jid.as_ref().filter(|jid| !shared.uplink.is_reading(jid)) else { continue };
        let denied = matches!(slot.check, LivenessCheck::Denied(_));
        let last = match slot.check {
            LivenessCheck::NotDue if is_due(slot) && !postponed.contains(minion) => false,
            LivenessCheck::Asked { at, last: false } | LivenessCheck::Denied(at) if elapsed(at, now) >= gather / 2 => {
                true
            }
            LivenessCheck::Asked { at, last: true } if elapsed(at, now) >= gather / 2 => {
                slot.check = LivenessCheck::ReadingCache;
                to_read.insert(jid.clone());
                continue;
            }
            _ => continue,
        };
        slot.check = if asks { LivenessCheck::Asking { last } } else { LivenessCheck::Asked { at: now, last } };
        if asks {
            to_ask.entry((jid.clone(), denied)).or_default().push(twins::real_id(minion));
        }
    }

    for ((jid, denied), minions) in to_ask {
        if denied {
            control_jobs.list_state_runs(shared, &jid, minions)
        } else {
            control_jobs.find_job(shared, &jid, minions)
        }
    }
    for jid in to_read {
        if offline {
            conclude_silent(shared, id, &jid);
        } else {
            shared.uplink.read_job(&jid);
        }
    }
}

/// How long a minion may be quiet. It grows with the run, so an hour's highstate is not checked 700 times.
fn quiet_limit(shared: &SharedParts, run: &Run) -> Duration {
    let timeout = shared.settings.timeout * if run.rollout.is_some() || run.is_side_job { 1 } else { OTHERS_GRACE };
    let age = run.jids.last().and_then(Jid::time).map_or(Duration::ZERO, |sent| elapsed(sent, shared.uplink.now));
    if run.is_runner() { RUNNER_PATIENCE } else { timeout.max((age / 4).min(SLOWEST_CHECKS)) }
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
        for (minion, slot) in &run.slots {
            *list_bytes.entry(&slot.jid).or_default() += minion.len() + 1;
        }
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
