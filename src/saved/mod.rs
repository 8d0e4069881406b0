//! Reads Salt's printed output, in any of the forms that people keep and paste, as a stream of returns.
//!
//! `reader` goes through the `lines` of an `input`. Where `opening` sees a return start, the reader of that form takes
//! its lines from behind their `margin`, `shapes` unwraps what it read, and the `collector` passes the returns on.

mod collector;
mod damage;
mod doubt;
mod error;
mod failure_lines;
mod halves;
mod held;
mod highstate;
mod indented;
mod input;
mod json;
mod lines;
mod margin;
mod nested;
mod noise;
mod opening;
mod reader;
mod shapes;
mod signs;
mod state_block;
mod state_lines;
mod text;

pub use collector::{SavedEnd, SavedItem};
pub use error::SavedError;
pub use input::SavedInput;
pub use reader::{ParsedOutput, parse, read};
