//! What saltdeck tells an operator, apart from where it is shown.
//!
//! A [`Document`] is worded once. [`text`] and [`markdown`] print it, and `tui::screens::page` shows it in the console.
//! Each of the three masks it first, and takes out control codes.

pub mod diff;
mod markdown;
mod model;
mod role;
pub mod table;
mod text;
pub mod times;
mod values;
pub mod words;

pub use markdown::markdown;
pub use model::{Change, Destination, Document, Form, InPrint, Link, Node};
pub use role::Role;
pub use text::{text, write_text, written};
pub use values::{Listing, masked_value, value_nodes};
