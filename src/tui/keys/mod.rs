//! Keys and commands: one table, and the keymap that the config makes of it.

mod action;
mod keymap;
mod table;

pub use action::{
    Action, EVENTS, FLEET, HISTORY, JOBS, KeyScope, OVERVIEW, PAGE, RESULTS, RUN, SCREENS, TRIAGE, screen_name,
};
pub use keymap::{Binding, KeyError, Keymap, key_name};
