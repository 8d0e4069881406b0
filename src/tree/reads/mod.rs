//! What a state reads: its own lines, its templates, the Jinja that those use, and the keys of data files, of the pillar
//! and of the grains.
//!
//! This goes by the text alone, with every branch taken, so that it can be done for any past version of a tree. What it
//! cannot follow is marked as doubtful or as unknown, and never left out in silence.

mod expression;
mod input;
mod keys;
mod leaves;
mod parsed;
mod pillar;
mod requisites;
mod routes;
mod state;
mod state_index;
mod template;
mod variables;
mod version;

pub use input::{Delta, Input, Role};
pub use keys::{Certainty, FactKind, KeyRead, has_word, spelled_keys};
pub use parsed::{ParsedFile, digest};
pub use pillar::{PillarDelta, pillar_files_to_doubt};
pub use requisites::required_by;
pub use routes::{keys_of_targets, route_inputs, routes_from_top};
pub use state::{Reads, Unfollowed};

pub use version::{Route, Routes, TreeVersion};
