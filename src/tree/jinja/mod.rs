//! Renders an SLS as far as the master's knowledge of a minion allows, and keeps the source line of each output line.
//!
//! This is not Salt's renderer, and it runs nothing. It knows a short list of operations, each only for the types where
//! its result is sure to be Python's. Anything else is unknown, and the rendering then has a gap and proves nothing.
//! It goes on all the same, so that lines can be found: an unknown value prints as `UNKNOWN`, and an `if` on it yields
//! every branch. MiniJinja parses. Its engine would stop at an unknown, and remembers no lines.

mod builtins;
mod expressions;
mod facts;
mod imports;
mod output;
mod render;
mod run;
mod salt_functions;
mod scopes;
mod statements;
mod template;
mod values;

pub use facts::MinionFacts;
pub use output::{RenderGap, Rendering};
pub use render::Renderer;
