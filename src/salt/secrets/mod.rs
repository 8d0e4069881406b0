//! The one masker: every screen, export, recording, log and stored file hides secrets by these rules.
//!
//! A secret is found by its key's name (`words`), by its place in a call (`arguments`), a command line (`embedded`) or
//! a target (`targets`), or by its value, once one of those has given that away (`literals`).

mod arguments;
mod embedded;
mod events;
mod literals;
mod masked;
mod masker;
mod pillar;
mod spans;
mod targets;
mod walk;
mod words;

pub use arguments::could_mask_to;
pub use events::EventMasker;
pub use masked::{Masked, MaskedData};
pub use masker::Masker;
pub use spans::MASK;
pub use words::DEFAULT_WORDS;
