//! Which SLS a highstate would run on each side. A highstate itself would sync the branch's modules to the minions.

use std::collections::{BTreeMap, BTreeSet};

use super::branch_files::BranchFiles;
use super::error::ReviewError;
use super::sides::{SideStates, Sides};
use crate::engine::review::BranchRemark;
use crate::engine::{ComparisonStep, Side};
use crate::salt::target::Glob;
use crate::salt::{Call, Data, MinionId, Value};
use crate::tree::Trees;

/// A top file with one of these words may give something else in another environment, though its text is the same.
const DRAWS_ON_OTHER_FILES: [&str; 2] = ["import", "include"];

/// What `state.show_top` answered: SLS names by environment, or an error.
type TopAnswers = BTreeMap<MinionId, Data>;

/// The states of the branch, then those of the base.
pub async fn states_of_top_files(
    sides: &mut Sides<'_>,
    files: &BranchFiles,
    remarks: &mut Vec<BranchRemark>,
) -> Result<[SideStates; 2], ReviewError> {
    let of_base = show_top(sides, Side::Base, Side::Base).await?;
    let of_branch = show_top(sides, Side::Branch, Side::Branch).await?;
    let own = [sides.branch.clone(), sides.base.clone()];
    let named = of_branch.values().chain(of_base.values()).flat_map(|top| top.value().entries());
    let others: BTreeSet<String> = named.map(|(name, _)| name.text().into()).filter(|it| !own.contains(it)).collect();
    if !others.is_empty() {
        remarks.push(BranchRemark::OtherEnvironments(others.into_iter().collect()));
    }

    let base = states_in(&of_base, &own[1..]);
    let is_broken = of_branch.values().all(|top| !top.value().is_map());
    let branch = if is_broken || of_branch.values().any(|top| top.get(&sides.branch).is_truthy()) {
        // Once the branch is merged, what its top file takes from the base comes from its own files too.
        states_in(&of_branch, &own)
    } else if let Some(remark) = why_same_top(sides, files).await {
        remarks.push(remark);
        match sides.call().get("pillarenv") {
            Some(_) => states_in(&show_top(sides, Side::Base, Side::Branch).await?, &own[1..]),
            None => base.clone(),
        }
    } else {
        remarks.push(BranchRemark::InferredTop);
        inferred(sides, &base).await?
    };
    if !base.is_empty() && branch.values().chain(base.values()).all(|names| names.as_ref().is_ok_and(Vec::is_empty)) {
        return Err(ReviewError::EmptyTops { branch: sides.branch.clone(), base: sides.base.clone() });
    }
    Ok([branch, base])
}

/// A minion that does not answer is sent nothing more.
async fn show_top(sides: &mut Sides<'_>, files: Side, pillar: Side) -> Result<TopAnswers, ReviewError> {
    let run = sides.run(ComparisonStep::ShowTop { files, pillar }).await?;
    let answer = |minion: &MinionId| Some((minion.clone(), run.results.value(minion)?.to_data()));
    let answers: TopAnswers = sides.minions.iter().filter_map(answer).collect();
    sides.silent.extend(sides.minions.extract_if(.., |minion| !answers.contains_key(minion)));
    Ok(answers)
}

fn states_in(answers: &TopAnswers, environments: &[String]) -> SideStates {
    let names = |top: Value| {
        let all = environments.iter().flat_map(|name| top.get(name).strings());
        let mut seen = BTreeSet::new();
        all.map(String::from).filter(|name| seen.insert(name.clone())).collect()
    };
    let states = |top: &Data| if top.value().is_map() { Ok(names(top.value())) } else { Err(top.clone()) };
    answers.iter().map(|(minion, top)| (minion.clone(), states(top))).collect()
}

/// Set if the base's top file can speak for the branch.
async fn why_same_top(sides: &Sides<'_>, files: &BranchFiles) -> Option<BranchRemark> {
    let setting = sides.context.gate.info().config.get("state_top").as_str().unwrap_or("top.sls".into());
    let path = setting.trim_start_matches("salt://");
    if !files.branch.contains(path) {
        return files.base.contains(path).then_some(BranchRemark::NoTop);
    }
    let text = text_of(sides, path, &sides.branch).await?;
    let stands_alone = !DRAWS_ON_OTHER_FILES.iter().any(|word| text.contains(word));
    (stands_alone && text == text_of(sides, path, &sides.base).await?).then_some(BranchRemark::SameTop)
}

async fn text_of(sides: &Sides<'_>, path: &str, saltenv: &str) -> Option<String> {
    let call = Call::new("cp.get_file_str").arg(&format!("salt://{path}")).kwarg("saltenv", saltenv);
    let answer = sides.ask_any(call).await.ok()?;
    answer.value().as_str().map(String::from)
}

/// Evaluates the branch's top file as if it were merged. That is trusted only where the same evaluation of the base's
/// agrees with Salt's own answer.
async fn inferred(sides: &Sides<'_>, base: &SideStates) -> Result<SideStates, ReviewError> {
    let mut states = SideStates::new();
    for (minion, by_salt) in base {
        let facts = sides.context.facts(minion).await;
        let branch = sides.branch.clone();
        let name = sides.base.clone();
        let evaluate = move |trees: &Trees| [&branch, &name].map(|it| trees.states_once_merged(&facts, it, &name));
        let names = match (sides.context.with_trees(evaluate).await, by_salt) {
            (_, Err(error)) => Err(error.clone()),
            ([Some(merged), Some(now)], Ok(by_salt)) if is_same_set(&now, by_salt) => Ok(merged),
            _ => {
                let branch = sides.branch.clone();
                let base = sides.base.clone();
                return Err(ReviewError::UnknownOnceMerged { branch, base, minion: minion.clone() });
            }
        };
        states.insert(minion.clone(), names);
    }
    Ok(states)
}

/// Salt leaves a glob as it is written, and we name each SLS that it stands for.
fn is_same_set(ours: &[String], by_salt: &[String]) -> bool {
    let globs: Vec<_> = by_salt.iter().map(|name| Glob::new(&name.replace('/', "."))).collect();
    ours.iter().all(|name| globs.iter().any(|glob| glob.matches(name)))
        && globs.iter().all(|glob| ours.iter().any(|name| glob.matches(name)))
}
