//! Run and Triage: two screens of one run, which share their rows.

mod analysis;
mod branches;
mod busy;
mod details;
mod letters;
mod map;
mod matrix;
mod node;
mod outline;
mod rows;
mod screen;
mod sources;
mod studies;
mod summary;
mod tabs;
mod timeline;
mod triage;

pub use screen::RunScreen;
