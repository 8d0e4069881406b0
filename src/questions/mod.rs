//! Everything that an operator can ask and that changes nothing. Each file or folder is one [`Question`].
//!
//! A question is plain async code against a `Context`, and is worded once, as a `Document`. A row in [`TABLE`] makes it
//! a command in the shell and in the console. `docs/architecture.md` walks through one.

pub mod actions;
pub mod activity;
mod answers;
pub mod completions;
pub mod doctor;
pub mod fault;
mod file_server;
pub mod files;
pub mod history;
mod inventory;
pub mod keys;
pub mod log_file;
pub mod logs;
pub mod minion;
mod minions;
mod other_masters;
pub mod probe;
mod question;
pub mod reactors;
mod requisites;
pub mod review;
pub mod silence;
pub mod sls;
pub mod status;
mod table;
pub mod top;
pub mod versions;
pub mod why;

pub use answers::Printed;
pub use minions::{Minions, TargetFlags};
pub use question::{Outcome, Question};
pub use table::{Row, TABLE};
