//! The console. [`update`] turns a message into changes of the [`App`] and commands for the session, and [`draw`]
//! puts the result on the screen. Only [`Console`] and the event loop hold the session itself.

mod actions;
mod app;
mod background;
mod canvas;
mod console;
mod dialogs;
mod drafts;
mod draw;
mod editor;
mod escapes;
mod event_loop;
mod following;
mod foreground;
mod frame;
mod grouping;
mod header;
mod help;
mod hints;
mod keys;
mod layout;
mod local_command;
mod look;
mod msg;
mod news;
mod onset_paras;
mod outbox;
mod overlay;
mod pane;
mod parts;
mod pending;
mod pillar_targets;
mod refused;
mod reviews;
mod ringing;
mod saved;
mod screens;
mod share;
mod terminal;
mod text_filter;
pub mod theme;
mod tree;
mod update;
mod words;

pub use app::App;
pub use console::Console;
pub use draw::draw;
pub use event_loop::run;
pub use help::manual;
pub use layout::lay_out;
pub use look::Look;
pub use msg::{Msg, Start};
pub use update::update;

pub use crate::session::Exit;
