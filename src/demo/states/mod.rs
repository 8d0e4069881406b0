//! The demo's state tree: what it declares, its files, and how a minion runs it.

mod catalog;
mod files;
mod outcome;
mod plan;
mod run;
mod tree;

pub use catalog::{Catalog, FEWEST_STATES};
pub use files::{FileServer, low_state};
pub use plan::{plan, top};
pub use run::Run;
