//! What a session has only while it has a master: the watch on the link, and the tasks that use it.

pub mod event_feed;
pub mod job_reader;
pub mod live;
pub mod tasks;
pub mod watch;
