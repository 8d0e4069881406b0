//! Tells the session which pillar targets are on screen, as it reads pillars only for those.

use super::keys;
use super::screens::selection::target_of;
use super::screens::stack::Screens;
use crate::engine::RunId;
use crate::salt::Data;
use crate::salt::target::Target;
use crate::session::{Command, View};

#[derive(Default)]
pub struct PillarTargetsShown {
    /// The Fleet filter and the preview that `targets` came from.
    origin: (String, Option<RunId>),
    targets: Vec<Target>,
}

impl PillarTargetsShown {
    /// A command, if they have changed. A preview counts because applying it names the minions that match only since.
    pub fn refresh(&mut self, screens: &Screens, view: &View) -> Option<Command> {
        let is_seen = screens.current & (keys::RUN | keys::TRIAGE) != 0;
        let preview = screens.run(view).filter(|run| is_seen && run.is_preview());
        let origin = (screens.fleet.filter.clone(), preview.map(|run| run.id));
        if origin == self.origin {
            return None;
        }
        self.origin = origin;
        let typed = target_of(screens.fleet.filter.trim());
        // A target is unfinished after every other key, and what was read for it must last until it is whole again.
        let nodegroups = &view.engine.settings.nodegroups;
        typed.compile(nodegroups).ok()?;
        let previewed = preview.and_then(|run| Target::from_wire(Data::of(&run.target).value(), &run.target_type));
        let needs_pillar = |target: &Target| target.compile(nodegroups).is_ok_and(|it| !it.pillar_terms().is_empty());
        let targets: Vec<Target> = [typed].into_iter().chain(previewed).filter(needs_pillar).collect();
        if targets == self.targets {
            return None;
        }
        self.targets.clone_from(&targets);
        Some(Command::FollowPillarTargets(targets))
    }
}
