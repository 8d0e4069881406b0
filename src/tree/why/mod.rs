//! Finds the lines behind a pillar value, a state or a fault, by following the top files and the includes.
//!
//! Where Salt has answered, the lines are chosen to fit that answer. A reading of our own is a verdict only if it has
//! raised no [`Doubt`].

mod failure;
mod fault;
mod formula;
mod highstate;
mod links;
mod merged_top;
mod modules;
mod pillar;
mod pillar_search;
mod place;
mod related;
mod sls;
mod state;
mod top;
mod yaml_fault;

pub use failure::{Failure, LoggedPillarError, logged_pillar_error};
pub use fault::{FaultTrace, trace_fault};
pub use formula::formula_layers;
pub use highstate::Route;
pub use links::StateLink;
pub use merged_top::states_once_merged;
pub use modules::{ModuleUses, modules_in_highstate, modules_in_tree};
pub use pillar::{PillarExplanation, PillarVerdict, explain_pillar};
pub use pillar_search::{PillarEffect, PillarSetting};
pub use place::{Doubt, TreePlace};
pub use state::{StateExplanation, changed_files, declarations_anywhere, explain_state, is_only_source, locate_state};
pub use top::{Assignment, TopEntry, top_entries};
