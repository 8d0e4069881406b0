//! The one masker: every screen, export, recording, log and stored file hides secrets by these rules.
//!
//! A secret is found by its key's name (`words`), by its place in a call (`arguments`), a command line (`embedded`) or
//! a target (`targets`), or by its value, once one of those has given that away (`literals`, `learned`). What a secret
//! replaces is one too (`diffs`). `ordinary` says what never is.

mod arguments;
mod collections;
mod diffs;
mod embedded;
mod events;
mod forgotten;
mod learned;
mod literals;
mod masked;
mod masker;
mod ordinary;
mod pillar;
mod rotation;
mod spans;
mod targets;
mod walk;
mod words;

pub use arguments::could_mask_to;
pub use events::EventMasker;
pub use forgotten::{Eraser, TooShort, Trace, Traces};
pub use learned::Secret;
pub use masked::{Masked, MaskedData};
pub use masker::Masker;
pub use ordinary::is_plain_word;
pub use rotation::may_show_old_content;
pub use spans::MASK;
pub use words::DEFAULT_WORDS;

#[cfg(test)]
mod tests;
