//! What a session has only while it has a master: the watch on each link, and the tasks that use it.

pub mod echoes;
pub mod event_feed;
pub mod job_reader;
pub mod live;
pub mod tasks;
pub mod watch;
