//! The screens. Each keeps its own cursor and caches, and is bound to a viewport to be read or laid out.

pub mod event_words;
pub mod events;
pub mod fleet;
pub mod histogram;
pub mod history;
mod job_row;
mod job_series;
pub mod jobs;
pub mod minion;
pub mod overview;
pub mod page;
pub mod pager;
pub mod run;
pub mod selection;
pub mod side_by_side;
pub mod stack;
mod status_terms;
