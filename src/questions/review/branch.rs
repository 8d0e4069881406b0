//! Previews a branch and the environment that it would be merged into, and compares the two.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::branch_files::BranchFiles;
use super::error::ReviewError;
use super::plans::find_places;
use super::previews::Preview;
use super::sides::{SideStates, Sides};
use super::tops::states_of_top_files;
use crate::engine::review::{BranchImpact, BranchRemark, FleetInputs, Impact, PreviewedSide, Review, one_of_each_kind};
use crate::engine::{ComparisonStep, Confirmed, RunId, Side};
use crate::salt::MinionId;
use crate::salt::inputs::Comparison;
use crate::session::Context;
use crate::tree::Trees;

/// Gives the branch's preview, and what it does beyond the base.
pub async fn compare(context: &Context, confirmed: &Confirmed) -> Result<(RunId, Review), ReviewError> {
    let mut sides = Sides::new(context, confirmed).ok_or(ReviewError::NoComparison)?;
    if sides.minions.is_empty() {
        // The report of a run that nobody was sent names the silent minions.
        return preview_sides(&sides, Default::default(), Vec::new()).await.map(as_review);
    }
    let files = BranchFiles::list(&sides).await?;
    let everyone = sides.minions.clone();
    let outcome = choose_and_preview(&mut sides, &files).await;
    if sides.call().rewrites_cached_pillar() {
        sides.minions = everyone;
        let left = restore_pillar(&sides).await;
        if !left.is_empty() {
            let (run, mut compared) = outcome.map_err(|why| ReviewError::PillarNotRestored(Box::new(why)))?;
            compared.remarks.push(BranchRemark::PillarNotRestored(left));
            return Ok(as_review((run, compared)));
        }
    }
    outcome.map(as_review)
}

fn as_review((run, compared): (RunId, BranchImpact)) -> (RunId, Review) {
    (run, Review::Branch(compared))
}

async fn choose_and_preview(sides: &mut Sides<'_>, files: &BranchFiles) -> Result<(RunId, BranchImpact), ReviewError> {
    let mut remarks = files.module_remarks(sides).await;
    let [of_branch, of_base] = if sides.call().has_states_of_top_file() {
        states_of_top_files(sides, files, &mut remarks).await?
    } else {
        let names: Vec<String> = sides.call().title().split(',').map(|name| name.trim().to_owned()).collect();
        files.divide(&names).map(|names| sides.minions.iter().map(|id| (id.clone(), Ok(names.clone()))).collect())
    };
    if sides.is_sample {
        let of = sides.minions.len();
        sides.minions = sample(sides, [&of_branch, &of_base]).await;
        remarks.insert(0, BranchRemark::Sample { previewed: sides.minions.len(), of });
    }
    preview_sides(sides, [of_branch, of_base], remarks).await
}

async fn preview_sides(
    sides: &Sides<'_>,
    [of_branch, of_base]: [SideStates; 2],
    mut remarks: Vec<BranchRemark>,
) -> Result<(RunId, BranchImpact), ReviewError> {
    let base = sides.preview(Side::Base, &of_base).await?;
    let branch = sides.preview(Side::Branch, &of_branch).await?;
    let [branch_inputs, base_inputs] = read_inputs(sides.context, &branch, &base).await;
    let branch_name = sides.branch.clone();
    let base_name = sides.base.clone();
    let run = branch.id;
    let branch = branch.snapshot;
    let base = base.snapshot;
    let compare = move |trees: &Trees| {
        let minions: Vec<MinionId> = branch.statuses().map(|(minion, _)| minion.clone()).collect();
        let impact = Impact::of(
            PreviewedSide { name: &branch_name, results: &branch.results, inputs: &branch_inputs },
            PreviewedSide { name: &base_name, results: &base.results, inputs: &base_inputs },
            &minions,
            branch.started.unwrap_or_else(Timestamp::now),
        );
        let error = impact.uncompared.iter().find_map(|minion| base.results.value(minion));
        let error = error.map(|error| error.items().next().unwrap_or(error).text().into_owned());
        remarks.extend(error.map(BranchRemark::BaseFailed));
        let changes = impact.groups.iter().flat_map(|group| &group.states).flat_map(|state| &state.inputs);
        let places = find_places(trees, changes.map(|change| &change.input));
        BranchImpact { branch: branch_name, base: base_name, impact, remarks, places }
    };
    Ok((run, sides.context.with_trees(compare).await))
}

/// The branch's, then the base's, of the minions that have states on both sides.
async fn read_inputs(context: &Context, branch: &Preview, base: &Preview) -> [FleetInputs; 2] {
    let has_states = |side: &Preview, minion: &MinionId| side.snapshot.results.states(minion).next().is_some();
    let mut minions = branch.minions();
    minions.retain(|minion| has_states(branch, minion) && has_states(base, minion));
    let mut of_base = base.read_inputs(context, minions.clone(), Comparison::OtherBranch).await;
    let of_branch = branch.read_inputs(context, minions, Comparison::OtherBranch).await;
    let sample = of_base.one_of_each_layout(of_base.differing_from(&of_branch));
    base.find_variation(context, &mut of_base, sample, Comparison::OtherBranch).await;
    [of_branch, of_base]
}

/// Without cached grains, minions are told apart by their ids and their states alone.
async fn sample(sides: &Sides<'_>, states: [&SideStates; 2]) -> Vec<MinionId> {
    let cached = sides.context.gate.cached_minions(&sides.minions).await.unwrap_or_default();
    let grains: BTreeMap<_, _> = cached.iter().filter_map(|it| Some((&it.id, it.grains.as_ref()?))).collect();
    let names = |minion: &MinionId| states.map(|side| side.get(minion).and_then(|names| names.as_ref().ok()));
    one_of_each_kind(&sides.minions, |minion| grains.get(minion).copied(), names)
}

/// Gives the minions for which that did not work.
async fn restore_pillar(sides: &Sides<'_>) -> Vec<MinionId> {
    let run = sides.run(ComparisonStep::RestorePillar).await.ok();
    let is_restored = |id: &MinionId| run.as_ref().and_then(|run| run.results.value(id)).is_some_and(|it| it.is_list());
    sides.minions.iter().filter(|minion| !is_restored(minion)).cloned().collect()
}
