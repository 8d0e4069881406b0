//! Follows the top files and the includes as Salt does, to say where a pillar value, a state or a fault comes from.

mod failure;
mod fault;
mod merged_top;
mod modules;
mod pillar;
mod place;
mod sls;
mod state;
mod top;
mod yaml_fault;

pub use failure::{Failure, LoggedPillarError, logged_pillar_error};
pub use fault::{FaultTrace, trace_fault};
pub use merged_top::states_once_merged;
pub use modules::{ModuleUses, modules_in_highstate, modules_in_tree};
pub use pillar::{MinionCopy, PillarEffect, PillarExplanation, PillarSetting, PillarVerdict, explain_pillar};
pub use place::{Doubt, TreePlace};
pub use state::{StateExplanation, StateLink, explain_state};
pub use top::{Assignment, Route, TopEntry, top_entries};
