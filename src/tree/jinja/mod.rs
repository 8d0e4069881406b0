//! Renders an SLS as far as the master's knowledge of a minion allows, and keeps the source line of each output line.
//!
//! This is not Salt's renderer, and it runs nothing. Whatever needs a call to Salt, such as `salt['cmd.run']`, is
//! unknown: it prints as `UNKNOWN`, and an `if` on it yields every branch, marked as uncertain. MiniJinja evaluates
//! the expressions. The statements are ours, as no template engine goes on past an unknown or remembers lines.

mod blocks;
mod expressions;
mod output;
mod render;
mod salt_functions;
mod scopes;
mod values;

pub use output::Rendering;
pub use render::Renderer;
pub use salt_functions::MinionFacts;
