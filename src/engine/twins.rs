//! Two machines that share an id and a key both run each job. The second one's return gets a row of its own.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use jiff::Timestamp;

use super::phase::Phase;
use super::runs::notes::SlotNote;
use super::runs::run::Run;
use crate::salt::{Jid, MinionId, Return};

const SUFFIX: &str = " (second machine)";

pub fn second_row(minion: &str) -> MinionId {
    MinionId::new(format!("{minion}{SUFFIX}"))
}

/// The id that jobs are sent to, for either row.
pub fn real_id(row: &str) -> MinionId {
    MinionId::new(row.strip_suffix(SUFFIX).unwrap_or(row))
}

/// Tells a second machine's return from the first one's, which a minion sends again if the master was slow to take it.
pub fn digest(answer: &Return) -> u64 {
    FixedState::default().hash_one(answer.value.bytes())
}

/// Keeps the run open for the second machine, once the first has returned.
pub fn await_second(run: &mut Run, jid: &Jid, minion: &str, now: Timestamp) {
    run.start(&second_row(minion), jid, now);
    run.twins.insert(MinionId::new(minion));
}

/// Takes a return from a minion that has already returned to `jid`, and says whether it was another machine's.
pub fn take_second(run: &mut Run, jid: &Jid, answer: &Return, now: Timestamp) -> bool {
    let row = second_row(&answer.minion);
    let Some(first) = run.slots.get(&answer.minion).filter(|slot| slot.jid.as_ref() == Some(jid)) else { return false };
    let first_is_good = first.phase.status().is_good();
    let is_awaited = run.phase(&row) == Some(Phase::Running);
    let differs = first.digest.is_some_and(|first| first != digest(answer));
    if !(differs || is_awaited) || !run.awaits(jid, &row) {
        return false;
    }
    run.twins.insert(answer.minion.clone());
    run.record(Some(jid), &Return { minion: row.clone(), ..answer.clone() });
    let Some(second) = run.slots.get_mut(&row) else { return true };
    second.note = Some(SlotNote::SecondMachine);
    second.heard = now;
    // A script looks the id up, and a retry goes to it, so it must not stand as good.
    if let phase = second.phase
        && phase.is_bad()
        && first_is_good
    {
        run.place(&answer.minion, phase).note = Some(SlotNote::SecondMachineFailed);
    }
    true
}

/// Where a minion stands by the job alone. It is still at work while its second machine is.
pub fn phase_of_both(run: &Run, minion: &str) -> Option<Phase> {
    let second = run.twins.contains(minion).then(|| run.phase(&second_row(minion))).flatten();
    second.filter(|phase| *phase == Phase::Running).or(run.phase_of_job(minion))
}
