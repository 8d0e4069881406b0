//! Joins a source to the engine: tasks, the gate, reconnecting and shutdown.
//!
//! The console reads a [`View`], gives [`Command`]s and awaits [`Session::step`]. A headless command awaits the methods
//! of `waiting`. The parts that a session is made of are listed in `state`.

mod backoff;
pub mod collector;
mod command;

mod connect;
mod context;
mod effects;
mod execute;
mod feed;
mod file_writer;
mod files;
mod gap;
mod gate;
mod history;
mod history_feed;
pub mod interrupts;
mod job_reader;
mod journal_watch;
mod journals;
mod link;
mod live;
mod message;
mod news;
mod offline;
mod pillar_requests;
mod pillar_secrets;
mod pillars;
mod pings;
mod receive;
mod recording;
mod replay;
mod resume;
mod resuming;
mod selection;
mod setup;
mod state;
mod step;
mod tasks;
mod view;
mod waiting;
mod why_questions;
mod worker;

pub use crate::master::{ApiEnvironment, BusItem, Error as ConnectError, Login, Source, Tls};
pub use command::{Command, Exit, FileChange, LocalCommand, PingTarget, Task, TerminalRequest, Ticket};
pub use connect::Connection;
pub use context::{Answers, Context, blocking};
pub use feed::EventFeed;
pub use gap::{Gap, Gathered, good_value};
pub use history::History;
pub use history_feed::{FoundEntries, HistoryAnswers};
pub use news::News;
pub use offline::read_plan;
pub use pillars::PillarCache;
pub use pings::{PingResult, Pings};
pub use replay::Replay;
pub use resume::Unfinished;
pub use selection::Selection;
pub use setup::{Label, Setup};
pub use state::Session;
pub use view::View;
pub use why_questions::{FaultQuestion, location};
pub use worker::Worker;
