//! The calls that comparing a branch takes. A confirmed comparison clears these, and no others.

use super::request::Refusal;
use crate::engine::rollout::SlsByMinion;
use crate::salt::{Call, Data};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Branch,
    Base,
}

#[derive(Debug, Clone)]
pub enum ComparisonStep {
    /// Asks for the states that one side's top file gives, with one side's pillar.
    ShowTop { files: Side, pillar: Side },
    /// Named SLS, unlike a highstate, sync no modules.
    Preview(Side, SlsByMinion),
    /// Has the master render and cache each minion's usual pillar. It returns only the keys, and changes no minion.
    RestorePillar,
}

/// The branch's preview, in the form that the operator confirms.
pub fn branch_call(typed: &Call, against: &str) -> Result<Call, Refusal> {
    let mut call = typed.normalised().previewing();
    let branch = call.saltenv().unwrap_or_else(|| against.to_owned());
    if against.is_empty() || branch == against && call.get("pillarenv").is_none() {
        return Err(Refusal::NothingToCompare);
    }
    if let Some(keyword) =
        ["sync_mods", "mock", "localconfig", "whitelist"].into_iter().find(|key| call.get(key).is_some())
    {
        return Err(Refusal::NotComparable(keyword));
    }
    call.set("saltenv", Data::of(&branch));
    Ok(if call.is_highstate() { call.with_states_of_top_file() } else { call })
}

impl ComparisonStep {
    /// `branch` is what [`branch_call`] gave.
    pub(super) fn call(&self, branch: &Call, against: &str) -> Call {
        let (mut call, files, pillar) = match *self {
            Self::RestorePillar => return Call::new("pillar.ls"),
            Self::Preview(side, _) => (branch.clone(), side, side),
            Self::ShowTop { files, pillar } => {
                let mut call = Call::new("state.show_top");
                let is_taken = |(key, _): &&(String, Data)| ["saltenv", "pillarenv", "queue"].contains(&key.as_str());
                call.kwargs.extend(branch.kwargs.iter().filter(is_taken).cloned());
                (call, files, pillar)
            }
        };
        if files == Side::Base {
            call.set("saltenv", Data::of(against));
        }
        if pillar == Side::Base {
            call.remove("pillarenv");
        }
        call
    }
}
