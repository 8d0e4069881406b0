//! Salt's values: arguments and secrets.

mod arguments;
#[path = "../../../src/generators.rs"]
mod generators;
mod secrets;
mod secrets_in_diffs;
mod secrets_left_alone;

use self::generators::*;
