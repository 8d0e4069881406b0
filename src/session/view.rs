//! What the console may read of a session. A test builds one from plain values, with no master.

use std::path::Path;

use super::disk::replay::Replay;
use super::job_list::History;
use super::label::Label;
use super::pings::Pings;
use crate::engine::{Engine, Link, Proposal, Refusal, SendRequest, SendRules};
use crate::salt::target::{Matcher, PillarVerdicts, Target, TargetError};
use crate::store::Setup;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub engine: &'a Engine,
    pub label: &'a Label,
    pub setup: &'a Setup,
    pub history: &'a History,
    pub pings: &'a Pings,
    /// For the targets of the last `Command::FollowPillarTargets`.
    pub pillar_verdicts: &'a PillarVerdicts,
    /// Set while a recording is open.
    pub replay: Option<&'a Replay>,
    pub is_recording: bool,
    /// A folder of ours that we cannot write to yet, because another process holds its lock.
    pub locked_folder: Option<&'a Path>,
}

impl View<'_> {
    /// Compiles `target` with what is known of the pillars that it looks into.
    pub fn matcher(&self, target: &Target) -> Result<Matcher, TargetError> {
        Ok(target.compile(&self.engine.settings.nodegroups)?.informed_by(self.pillar_verdicts))
    }

    pub fn has_master(&self) -> bool {
        *self.engine.link() != Link::Offline
    }

    /// Decides about a request by this session's config and profile. It sends nothing.
    pub fn propose(&self, request: SendRequest) -> Result<Proposal, Refusal> {
        let read_only = self.label.read_only;
        let production = self.label.production;
        let rules = SendRules { read_only, production, ..self.setup.config.send_rules(&self.setup.masker) };
        self.engine.propose(request, &rules)
    }
}
