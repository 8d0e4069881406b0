//! The demo's state tree: what it declares, its files, and how a minion runs it.

mod catalog;
mod declaration;
mod files;
mod orchestration;
mod outcome;
mod pillar;
mod plan;
mod run;
mod tree;

pub use catalog::Catalog;
pub use files::{FileServer, low_state};
pub use orchestration::{DemoStep, STEPS};
pub use pillar::pillar_files;
pub use plan::{plan, saltenv, top};
pub use run::StateRun;
