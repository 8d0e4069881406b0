//! A proposal's pace, and the order in which its minions go.

use std::collections::HashSet;
use std::time::Duration;

use super::request::{Intent, Pacing, Refusal, SendRules, WaveChoice};
use crate::engine::fleet::Routes;
use crate::engine::ids::RunId;
use crate::engine::pace::{Pace, Shape, Size};
use crate::engine::phase::Phase;
use crate::engine::results::{Status, WaveStep};
use crate::engine::runs::held::Runs;
use crate::engine::runs::run::Run;
use crate::salt::created::Removals;
use crate::salt::restarts::Outage;
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId, args};

const LONGEST_RESTART: Duration = Duration::from_mins(15);

/// The pace for `count` minions, without its steps.
pub fn pace(call: &Call, pacing: &Pacing, count: usize, rules: &SendRules) -> Pace {
    let shape = match &pacing.waves {
        WaveChoice::Given(shape) => shape.clone(),
        _ if pacing.canary.is_some() => rules.waves.clone(),
        _ if call.is_preview() && pacing.spread.is_none() && !pacing.by_member => {
            let capped = Pace::capped(rules.at_once);
            return Pace { max_failures: pacing.max_failures.unwrap_or(capped.max_failures), ..capped };
        }
        WaveChoice::BySize if call.runs_states() && count > rules.waves_above => rules.waves.clone(),
        WaveChoice::BySize if count > rules.at_once => Shape::Window(Size::Count(rules.at_once)),
        WaveChoice::BySize | WaveChoice::Unsaid => Shape::AllAtOnce,
    };
    let is_paced = shape != Shape::AllAtOnce || pacing.spread.is_some() || pacing.by_member;
    let may_do_harm = !call.is_inventory() || pacing.is_gated();
    let usual_budget = if is_paced && may_do_harm { rules.max_failures } else { Size::Count(0) };
    let usual_wait = if is_paced { rules.wait } else { Duration::ZERO };
    Pace {
        shape,
        max_failures: pacing.max_failures.unwrap_or(usual_budget),
        wait: pacing.wait.unwrap_or(usual_wait),
        pause_after_canary: pacing.pause_after_canary,
        spread: pacing.spread.clone(),
        by_member: pacing.by_member,
        health_timeout: pacing.health_timeout,
        ..Pace::default()
    }
}

/// Makes `pace` wait for the restart that was asked for, or else for one that `call` is sure to bring.
pub fn add_restart(pace: &mut Pace, call: &Call, pacing: &Pacing) {
    let outage = Outage::of(call);
    let expected = outage.filter(|outage| !outage.is_conditional).map(|outage| outage.kind);
    pace.wait_for = pacing.wait_for.or(expected).unwrap_or_default();
    if !pace.wait_for.is_nothing() && pace.health_timeout.is_zero() {
        pace.health_timeout = LONGEST_RESTART + outage.map_or(Duration::ZERO, |outage| outage.delay);
    }
}

/// The created files that an undo removes, also when it is retried.
pub fn removals(intent: &Intent, runs: &Runs) -> Result<Removals, Refusal> {
    let undo = match intent {
        Intent::Launch { call, preview: Some(preview), .. } if !call.is_preview() => {
            runs.get(*preview).and_then(Run::undo)
        }
        Intent::Retry(id) => {
            return Ok(runs.get(*id).and_then(|run| Some(run.pace.clone()?.removals)).unwrap_or_default());
        }
        _ => None,
    };
    match undo {
        Some(undo) if !undo.reverses_anything() => Err(Refusal::NothingToUndo),
        Some(undo) => Ok(undo.removals.clone()),
        None => Ok(Removals::new()),
    }
}

/// Reads the words of a step's call, and writes their masked form into `pace`.
pub fn step_call(step: WaveStep, words: &[String], pace: &mut Pace, masker: &Masker) -> Result<Option<Call>, Refusal> {
    let Some((function, arguments)) = words.split_first() else { return Ok(None) };
    let call = Call::typed(function, arguments)
        .map_err(|why| Refusal::BadStepCall { step, why: why.to_string() })?
        .normalised();
    let masked = masker.call(&call);
    let is_masked = masked != call;
    let shown = if is_masked { [vec![function.clone()], args::words(&masked)].concat() } else { words.to_vec() };
    pace.set_words(step, shown, is_masked);
    Ok(Some(call))
}

/// The preview of `call` that tells which minions it would change: the one that is named, or else the newest.
pub fn preview_of<'a>(call: &Call, named: Option<RunId>, runs: &'a Runs) -> Option<&'a Run> {
    let previews_it = |run: &&Run| run.is_preview() && run.call.clone().is_some_and(|other| other.applying() == *call);
    named.and_then(|id| runs.get(id)).or_else(|| runs.iter().rev().find(previews_it))
}

/// Puts the canary first, and then the minions that `has_failed` is true of, so that a change which is still bad
/// reaches nobody new. A canary that the run would not change proves nothing, so the preview's changed minions fill the
/// first wave.
pub fn order(
    mut minions: Vec<MinionId>,
    pace: &Pace,
    canary: Option<&MinionId>,
    preview: Option<&Run>,
    routes: &Routes,
    has_failed: impl Fn(&MinionId) -> bool,
) -> Result<Vec<MinionId>, Refusal> {
    let mut seen = HashSet::new();
    minions.retain(|minion| seen.insert(minion.clone()));
    if let Some(stranger) = canary.filter(|canary| !minions.is_empty() && !seen.contains(*canary)) {
        return Err(Refusal::CanaryNotAmong(stranger.clone()));
    }
    let turn = |minion: &MinionId| if pace.by_member { routes.home(minion) } else { None };
    minions.sort_by_cached_key(turn);
    let room = if pace.has_canary() { pace.width(0, minions.len()) } else { 0 };
    let would_change = |minion: &&MinionId| {
        preview.is_some_and(|run| run.phase(minion) == Some(Phase::Done(Status::Changed))) && Some(*minion) != canary
    };
    let changed = minions.iter().filter(would_change).take(room.saturating_sub(canary.iter().len()));
    let changed: HashSet<MinionId> = changed.cloned().collect();
    let goes_early = |minion: &MinionId| pace.is_staged() && has_failed(minion);
    minions.sort_by_cached_key(|minion| {
        (Some(minion) != canary, turn(minion), !goes_early(minion), !changed.contains(minion))
    });
    Ok(minions)
}
