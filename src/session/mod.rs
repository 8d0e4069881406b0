//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
//!
//! The console reads a [`View`], gives [`Command`]s and awaits [`Session::step`]. A headless command awaits the methods
//! of `routing::waiting`. A question is written against a [`Context`].

mod command;
mod connection;
mod context;
mod disk;
mod gap;
mod gate;
pub mod interrupts;
mod job_list;
mod label;
mod link;
mod message;
mod news;
mod pillar_targets;
mod pings;
mod resume;
mod routing;
mod view;

pub use crate::master::{ApiEnvironment, BusItem, Error as ConnectError, Login, MemberSources, Source, Tls};
pub use crate::saved::SavedError;
pub use command::{Command, Exit, FileChange, LocalCommand, PingTarget, Task, TerminalRequest, Ticket};
pub use connection::Connection;
pub use context::{Answers, Context};
pub use disk::forget::{Forgotten, StoredFiles};
pub use disk::replay::Replay;
pub use gap::{Gap, Gathered, good_value};
pub use job_list::History;
pub use label::Label;
pub use link::event_feed::{EventFeed, Heard};
pub use news::News;
pub use pings::{PingResult, Pings};
pub use resume::Unfinished;
pub use routing::{Session, read_plan};
pub use view::View;
