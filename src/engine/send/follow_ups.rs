//! What a review sends after a preview of ours. None of it does more than the preview was cleared for.

use super::dispatch::{self, Attempt};
use super::request::{Recipients, Refusal};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::RunId;
use crate::engine::pace::Pace;
use crate::engine::rollout::Mandate;
use crate::salt::inputs::{self, Comparison};
use crate::salt::secrets::Masker;
use crate::salt::target::Target;
use crate::salt::{Client, MinionId};

pub(in crate::engine) fn preview_again(
    shared: &mut SharedParts,
    id: RunId,
    minions: &[MinionId],
) -> Result<RunId, Refusal> {
    let mandate = reading_mandate(shared, id)?.ok_or(Refusal::NothingToRetry)?;
    dispatch::retry(shared, id, mandate, minions, Attempt::default()).map(|()| id)
}

pub(in crate::engine) fn read_inputs(
    shared: &mut SharedParts,
    id: RunId,
    minions: Vec<MinionId>,
    comparison: Comparison,
    at_once: usize,
) -> Result<RunId, Refusal> {
    let (call, own_states) = match reading_mandate(shared, id)? {
        Some(mandate) => (mandate.call.inputs(comparison), mandate.own_states),
        // Somebody else's preview was cleared by nobody here.
        None => {
            let call = inputs::call(shared.runs.get(id).ok_or(Refusal::RunGone)?.repeatable_call()?, comparison);
            (ClearedCall::reading(Client::Minions, &call).map_err(|_| Refusal::NotOurPreview)?, None)
        }
    };
    let pace = Pace::capped(at_once);
    let masker = Masker::default();
    let mandate = Mandate { call, step_calls: Default::default(), pace, progress: Some(false), own_states, masker };
    let target = Target::of_ids(&minions);
    Ok(dispatch::launch(shared, mandate, &target, &Recipients { minions, silent: Vec::new() }, None))
}

/// That of a preview, or of a step of a comparison that runs no states.
fn reading_mandate(shared: &SharedParts, id: RunId) -> Result<Option<Mandate>, Refusal> {
    let rollout = shared.runs.get(id).ok_or(Refusal::RunGone)?.rollout.as_ref();
    Ok(rollout.map(|rollout| rollout.mandate.clone()).filter(|mandate| {
        mandate.call.is_preview() || mandate.call.facts().reads.is_some() && !mandate.call.runs_states()
    }))
}
