//! What a confirmation is about, and to whom it goes.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::document::words::counted;
use crate::engine::review::SavedPlan;
use crate::engine::review::undo::PastRun;
use crate::engine::{Aim, RenderedSteps, RunId};
use crate::salt::target::Target;
use crate::salt::{Call, MinionId};
use crate::session::Unfinished;

pub enum PendingAction {
    /// `preview` is the run that this one applies.
    Launch {
        call: Call,
        target: Target,
        preview: Option<RunId>,
    },
    Compare {
        call: Call,
        target: Target,
        against: String,
    },
    /// The new preview that comes before a saved plan is applied.
    CheckPlan(Box<SavedPlan>),
    /// The preview that comes before a run is taken back.
    PreviewUndo {
        past: Arc<PastRun>,
        removes_created: bool,
    },
    Retry(RunId),
    Stop(RunId),
    Abort(RunId),
    Runner {
        call: Call,
        steps: RenderedSteps,
    },
    Wheel(Call),
    Resume(Box<Unfinished>),
    Quit,
}

/// The minions that an action started from.
#[derive(Debug, Clone)]
pub struct Chosen {
    pub aim: Aim,
    /// The same as a target, to show the equal `salt` command.
    pub target: Target,
    /// By the master's cache. The ping has the last word.
    pub count: usize,
}

impl Chosen {
    pub fn listed(minions: Vec<MinionId>) -> Self {
        Self { target: Target::of_ids(&minions), count: minions.len(), aim: Aim::Minions(minions) }
    }

    pub fn words(&self) -> String {
        match &self.aim {
            Aim::Expression(target) => format!("{} ({})", target.expression, counted(self.count, "minion")),
            Aim::Minions(minions) if minions.len() <= 3 => crate::document::words::folded(minions, usize::MAX),
            Aim::Minions(minions) => counted(minions.len(), "chosen minion"),
        }
    }
}

/// One answer to "whom?", such as the group under the cursor or the whole preview.
#[derive(Debug, Clone)]
pub struct Scope {
    pub label: String,
    pub minions: Vec<MinionId>,
}

impl Scope {
    /// Those that name anybody, each set only once, in the order given.
    pub fn distinct(candidates: impl IntoIterator<Item = (String, Vec<MinionId>)>) -> Vec<Self> {
        let mut scopes: Vec<Self> = Vec::new();
        for (label, minions) in candidates {
            if !minions.is_empty() && scopes.iter().all(|scope| scope.minions != minions) {
                scopes.push(Self { label, minions });
            }
        }
        scopes
    }
}

/// By id, and each once.
pub fn everyone(scopes: &[Scope]) -> Vec<MinionId> {
    let minions: BTreeSet<&MinionId> = scopes.iter().flat_map(|scope| &scope.minions).collect();
    minions.into_iter().cloned().collect()
}
