//! Reads the text of an SLS, which is Jinja first and YAML only afterwards.

mod jinja_literals;
mod masking;
mod outline;
mod tags;

pub use masking::{masked_lines, shown_lines};
pub use outline::{YamlNode, fits, outline};
pub use tags::{TagKind, UNKNOWN, shown_unknowns, tags, without_jinja};
