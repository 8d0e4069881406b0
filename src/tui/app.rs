//! The console's state, and the changes that keys, commands and news all make to it.

use std::time::Duration;

use jiff::Timestamp;

use super::canvas::Para;
use super::dialogs::Dialog;
use super::drafts::Drafts;
use super::following::{Follow, Following};
use super::frame::Frame;
use super::keys::{self, KeyScope};
use super::look::Look;
use super::outbox::Outbox;
use super::pane::Focus;
use super::pending::{Inbox, Pending};
use super::pillar_targets::PillarTargetsShown;
use super::refused::{ActionResult, Refused};
use super::reviews::Reviews;
use super::ringing::Ringing;
use super::screens::stack::{Screens, Sheet};
use super::theme::Role;
use crate::engine::{Run, RunId, elapsed};
use crate::questions::doctor::LastCheckup;
use crate::questions::reactors::ReactorMap;
use crate::salt::Jid;
use crate::session::{Command, Ticket, View};
use crate::store::Setup;

/// Reading them takes a runner on the master, which switching between screens should not start each time.
const REACTORS_KEPT: Duration = Duration::from_secs(10);

pub struct App {
    pub(super) look: Look,
    pub(super) screens: Screens,
    pub(super) following: Following,
    pub(super) drafts: Drafts,
    pub(super) dialog: Option<Dialog>,
    /// Stands in for the key hints until the next key.
    pub(super) message: Option<Para>,
    pub(super) outbox: Outbox,
    pub(super) reviews: Reviews,
    pub(super) ringing: Ringing,
    /// The diffs of commits, which are being read, each with the row that it was opened from.
    pub(super) diffs: Inbox<(ActionResult<Vec<Para>>, Option<Focus>)>,
    pub(super) checkup: LastCheckup,
    pub(super) next_checkup: Pending<LastCheckup>,
    pub(super) frame: Frame,
    /// The ping that the operator asked for in Fleet.
    pub(super) pinging: Option<Ticket>,
    pub(super) pillar_targets: PillarTargetsShown,
    reactors_fetched: Option<Timestamp>,
}

impl App {
    pub fn new(setup: &Setup, look: Look) -> Self {
        Self {
            screens: Screens::new(setup.config.columns.clone(), look.keymap.clone()),
            look,
            following: Following::default(),
            drafts: Drafts::new(&setup.config),
            dialog: None,
            message: None,
            outbox: Outbox::default(),
            reviews: Reviews::default(),
            ringing: Ringing::default(),
            diffs: Inbox::default(),
            checkup: LastCheckup::default(),
            next_checkup: Pending::default(),
            frame: Frame::default(),
            pinging: None,
            pillar_targets: PillarTargetsShown::default(),
            reactors_fetched: None,
        }
    }

    pub(super) fn tell(&mut self, text: impl Into<String>) {
        self.message = Some((Role::Running, text.into()));
    }

    pub(super) fn complain(&mut self, why: impl Into<Refused>) {
        self.message = Some((Role::Failed, why.into().0));
    }

    pub(super) fn complain_if_refused(&mut self, outcome: ActionResult) {
        if let Err(why) = outcome {
            self.complain(why);
        }
    }

    pub(super) fn shown_run<'a>(&self, view: &View<'a>) -> ActionResult<&'a Run> {
        let advice = || format!("There is no run on screen; {} opens one.", self.look.keymap.screen(keys::JOBS));
        Ok(self.screens.run(view).ok_or_else(advice)?)
    }

    /// The run on screen, or the job of the orchestration step that the cursor is in.
    pub(super) fn focused_run<'a>(&self, view: &View<'a>, focus: &Focus) -> ActionResult<&'a Run> {
        focus.run.and_then(|id| view.engine.runs.get(id)).map_or_else(|| self.shown_run(view), Ok)
    }

    /// Doctor may have run in the shell too, so its last result is read from its file.
    pub(super) fn read_checkup(&mut self, view: &View) {
        if view.has_master() {
            self.next_checkup = self.outbox.ask(LastCheckup::read);
        }
    }

    /// Turns to Fleet, with this as its filter and so as the next target.
    pub(super) fn retarget(&mut self, view: &View, filter: String) {
        self.screens.fleet.filter = filter;
        self.screens.fleet.marks.clear();
        self.show(view, keys::FLEET);
    }

    pub(super) fn show(&mut self, view: &View, screen: KeyScope) {
        self.screens.current = screen;
        self.screens.detail_scroll = None;
        self.screens.layers.clear();
        let now = view.engine.now();
        match screen {
            keys::JOBS => self.outbox.push(Command::ListJobs),
            keys::OVERVIEW => {
                self.outbox.push(Command::RefreshStatus);
                self.read_checkup(view);
            }
            keys::HISTORY => self.screens.history.subject = None,
            keys::EVENTS if self.reactors_fetched.is_none_or(|at| elapsed(at, now) >= REACTORS_KEPT) => {
                self.reactors_fetched = Some(now);
                self.screens.events.next_reactors = self.outbox.ask(ReactorMap::as_far_as_readable);
            }
            _ => {}
        }
    }

    pub(super) fn show_run(&mut self, view: &View, id: RunId) {
        self.load_run(view, id);
        self.following.mode = Follow::No;
        self.show(view, keys::RUN);
    }

    pub(super) fn load_run(&mut self, view: &View, id: RunId) {
        if self.screens.results.run() != Some(id) {
            self.screens.results.show(id);
        }
        if view.engine.runs.watched != Some(id) {
            self.outbox.push(Command::Watch(id));
        }
    }

    pub(super) fn open_job(&mut self, jid: Jid) {
        self.following.opening = Some(jid.clone());
        self.following.mode = Follow::No;
        self.screens.results.waiting_for = Some(format!("Reading job {jid} from the job cache."));
        self.outbox.push(Command::OpenJob(jid));
    }

    pub(super) fn reload_page(&mut self, view: &View) {
        if let Some(Sheet::Page(page)) = self.screens.layers.last_mut().map(|layer| &mut layer.sheet) {
            page.reload(view, &mut self.outbox);
        }
    }
}
