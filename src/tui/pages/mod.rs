//! Lays out pages as trees of lines. `screens::page` scrolls, folds, filters and draws any of them.
//!
//! A page that needs only what the console already holds is a function that returns a [`Page`], which goes to
//! `push_page`. A page that must be fetched takes three steps, and the compiler asks for the last two:
//!
//! 1. Add a variant to `PageRequest`, and one with the page's data to `PageContent`.
//! 2. Gather the data in `session::inspect::fetch`.
//! 3. Turn it into a `Page` in a file here, and name that function in [`lay_out`].
//!
//! `App::fetch_page` or a [`PageLink`] then opens it, with waiting, errors and refreshing already handled.

mod actions;
mod activity;
mod doctor;
mod fault;
mod files;
mod histogram;
mod keys;
mod lay_out;
mod logs;
mod minion;
mod node;
mod parts;
mod reactors;
mod review;
mod silence;
mod states;
mod versions;
mod why;

pub use histogram::page as histogram_page;
pub use lay_out::lay_out;
pub use node::{Page, PageAction, PageLink, PageNode};
pub use reactors::reactor_files;
pub use review::page as review_page;
