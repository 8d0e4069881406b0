//! What the console may read of a session. A test builds one from plain values, with no master.

use std::path::Path;

use super::context::{Context, Label};
use super::gate::read_only_refusal;
use super::history::History;
use super::offline::Replay;
use super::pings::Pings;
use crate::engine::access::Client;
use crate::engine::{Engine, Link};
use crate::salt::Call;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub engine: &'a Engine,
    pub label: &'a Label,
    pub context: &'a Context,
    pub history: &'a History,
    pub pings: &'a Pings,
    /// Set while a recording is open.
    pub replay: Option<&'a Replay>,
    pub is_recording: bool,
    /// A folder of ours that we cannot write to yet, because another process holds its lock.
    pub locked_folder: Option<&'a Path>,
}

impl View<'_> {
    pub fn has_master(&self) -> bool {
        *self.engine.link() != Link::Offline
    }

    /// Why `call` cannot be sent from this session, if it cannot.
    pub fn refusal(&self, client: Client, call: &Call) -> Option<String> {
        if self.has_master() {
            read_only_refusal(self.label.read_only, client, call)
        } else {
            Some("this is a saved file, with no master to send to".to_owned())
        }
    }
}
