//! The console's state, and the changes that keys, commands and news all make to it.

use std::sync::Arc;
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
use super::pending::Inbox;
use super::pillar_targets::PillarTargetsShown;
use super::reviews::Reviews;
use super::screens::page::PageScreen;
use super::screens::stack::{Layer, Screens};
use super::theme::Role;
use crate::document::Destination;
use crate::engine::{Run, RunId, elapsed};
use crate::questions::reactors::ReactorMap;
use crate::salt::Jid;
use crate::session::{Command, Ticket, View};
use crate::store::Setup;
use crate::tree::TreeError;

/// Reading them takes a runner on the master, which switching between screens should not start each time.
const REACTORS_KEPT: Duration = Duration::from_secs(10);

/// An action that cannot be done says why.
pub type ActionResult = Result<(), String>;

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
    /// The diffs of commits, which are being read.
    pub(super) diffs: Inbox<Result<Vec<Para>, TreeError>>,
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
            diffs: Inbox::default(),
            frame: Frame::default(),
            pinging: None,
            pillar_targets: PillarTargetsShown::default(),
            reactors_fetched: None,
        }
    }

    pub(super) fn tell(&mut self, text: impl Into<String>) {
        self.message = Some((Role::Running, text.into()));
    }

    pub(super) fn complain(&mut self, why: impl Into<String>) {
        self.message = Some((Role::Failed, why.into()));
    }

    pub(super) fn shown_run<'a>(&self, view: &View<'a>) -> Result<&'a Run, String> {
        let advice = || format!("There is no run on screen; {} opens one.", self.look.keymap.screen(keys::JOBS));
        self.screens.run(view).ok_or_else(advice)
    }

    pub(super) fn show(&mut self, view: &View, screen: KeyScope) {
        self.screens.current = screen;
        self.screens.detail_scroll = None;
        self.screens.layers.clear();
        let now = view.engine.now();
        match screen {
            keys::JOBS => self.outbox.push(Command::ListJobs),
            keys::OVERVIEW => self.outbox.push(Command::RefreshStatus),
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

    /// Opens a page that shows the answer once it has come.
    pub(super) fn ask(&mut self, view: &View, question: Arc<dyn Destination>) {
        self.screens.layers.push(Layer::Page(Box::new(PageScreen::of_question(question))));
        self.reload_page(view);
    }

    pub(super) fn reload_page(&mut self, view: &View) {
        if let Some(Layer::Page(page)) = self.screens.layers.last_mut() {
            page.reload(view, &mut self.outbox);
        }
    }
}
