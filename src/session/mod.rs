//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
//!
//! The console reads a [`View`], gives [`Command`]s and awaits [`Session::step`]. A headless command awaits the methods
//! of `routing::waiting`. A question is written against a [`Context`].

mod backoff;
pub mod collector;
mod command;
mod context;
mod disk;
mod failures;
mod feed;
mod files;
mod forget;
mod gap;
mod gate;
mod history;
mod history_feed;
pub mod interrupts;
mod job_reader;
mod link;
mod live;
mod message;
mod news;
mod pillar_secrets;
mod pillars;
mod pings;
mod resume;
mod routing;
mod selection;
mod setup;
mod tasks;
mod view;
mod worker;

pub use crate::master::{ApiEnvironment, BusItem, Error as ConnectError, Login, Source, Tls};
pub use command::{Command, Exit, FileChange, LocalCommand, PingTarget, Task, TerminalRequest, Ticket};
pub use context::{Answers, Context};
pub use disk::replay::Replay;
pub use failures::{MinionFailure, Traced};
pub use feed::EventFeed;
pub use forget::{Forgotten, StoredFiles};
pub use gap::{Gap, Gathered, good_value};
pub use history::History;
pub use history_feed::{FoundEntries, HistoryAnswers};
pub use news::News;
pub use pillars::PillarCache;
pub use pings::{PingResult, Pings};
pub use resume::Unfinished;
pub use routing::{Connection, Session, read_plan};
pub use selection::Selection;
pub use setup::{Label, Setup};
pub use view::View;
pub use worker::{Worker, blocking};
