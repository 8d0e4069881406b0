//! Moving about, opening, marking and copying.

use super::obstacles::check_session;
use crate::document::Link;
use crate::document::words::counted;
use crate::engine::Aim;
use crate::salt::target::Target;
use crate::salt::{Call, Jid};
use crate::session::{Command, PingTarget, TerminalRequest, View};
use crate::tui::app::App;
use crate::tui::keys::{self, Action, Binding};
use crate::tui::onset_paras::commit_paras;
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::screens::minion;
use crate::tui::screens::page::PageScreen;
use crate::tui::screens::stack::Sheet;
use crate::tui::tree::Move;
use crate::tui::{help, share};

/// The help leads with this many of the palette's first entries.
const LEADING_IN_HELP: usize = 6;

impl App {
    pub(super) fn show_help(&mut self, view: &View) {
        let focus = self.screens.focus(view);
        let fitting = self.fitting(view, &focus).into_iter().map(|offer| offer.binding);
        let leading: Vec<Binding> = fitting.take(LEADING_IN_HELP).collect();
        let is_listed = |it: &&Binding| self.check_screen(it.action).is_ok() && check_session(view, it.action).is_ok();
        let all: Vec<&Binding> = self.look.keymap.bindings.iter().filter(is_listed).collect();
        let page = help::page(&self.look.keymap, &leading, &all);
        self.screens.push_page(view, page, Some(focus));
    }

    pub(in crate::tui) fn refresh(&mut self, view: &View) -> ActionResult {
        match self.screens.scope() {
            keys::PAGE => self.reload_page(view),
            keys::JOBS => self.outbox.push(Command::ListJobs),
            keys::OVERVIEW | keys::HISTORY => self.outbox.push(Command::RefreshStatus),
            _ => {
                let chosen = self.chosen_in_fleet(view)?;
                let ticket = self.outbox.ping(PingTarget::Aim(chosen.aim.clone()));
                if let Some(earlier) = self.pinging.replace(ticket) {
                    self.outbox.push(Command::CancelPing(earlier));
                }
                self.tell(match chosen.aim {
                    Aim::Expression(Target { expression, .. }) => format!("Pinging {expression}…"),
                    Aim::Minions(minions) => format!("Pinging {}…", counted(minions.len(), "minion")),
                });
            }
        }
        Ok(())
    }

    pub(super) fn go(&mut self, view: &View, movement: Move) -> ActionResult {
        let moved = self.screens.go(view, movement);
        match movement {
            Move::NextFailure if !moved => refuse("No failure below."),
            Move::PreviousFailure if !moved => refuse("No failure above."),
            _ => Ok(()),
        }
    }

    pub(super) fn open(&mut self, view: &View) -> ActionResult {
        if self.screens.pane_allowing_stale(view).is_none_or(|mut pane| pane.go(Move::Toggle)) {
            return Ok(());
        }
        let focus = self.screens.focus(view);
        match (focus.link.clone(), self.screens.scope()) {
            (_, keys::FLEET) => {
                let among = self.screens.fleet.shown(self.screens.viewport(view));
                if let Some(known) = focus.minions.first().and_then(|id| view.engine.fleet.get(id)) {
                    let page = minion::page(known, &among, self.screens.page_viewport(view));
                    self.screens.push_page(view, page, Some(focus));
                }
            }
            (Some(link), _) => self.follow_link(view, link, Some(focus))?,
            (None, keys::PAGE) => {}
            (None, _) => self.screens.show_whole(view),
        }
        Ok(())
    }

    /// A page that this opens offers the actions of `row` too.
    pub(super) fn follow_link(&mut self, view: &View, link: Link, row: Option<Focus>) -> ActionResult {
        match link {
            Link::Question(question) => {
                self.screens.push(Sheet::Page(Box::new(PageScreen::of_question(question))), row);
                self.reload_page(view);
            }
            Link::Commit(revision) => self.outbox.push(self.diffs.ask(|context| async move {
                let masker = context.masker_of_fleet().await;
                let diff =
                    context.with_trees(move |trees| Ok(commit_paras(&revision, &trees.diff(&revision)?, &masker)));
                (diff.await, row)
            })),
            Link::Job(jid) => self.open_job(jid),
            Link::Narrow { grain, value } => self.narrow(view, &grain, value.as_deref()),
            Link::Edit { path, line } => self.open_editor(view, path, line)?,
            Link::Action(change) => self.confirm_change(view, change)?,
            Link::Command(name) => {
                self.screens.layers.pop();
                if let Some(binding) = self.look.keymap.bindings.iter().find(|binding| binding.name == name) {
                    self.act(view, binding.action)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn mark(&mut self, view: &View, action: Action) {
        let viewport = self.screens.viewport(view);
        let is_fleet = self.screens.current == keys::FLEET;
        let minions = match action {
            Action::Mark => self.screens.focus(view).minions,
            _ if is_fleet => self.screens.fleet.shown(viewport),
            _ => self
                .screens
                .results
                .bind(viewport, &self.look.keymap, false)
                .map_or(Vec::new(), |it| it.outline.all_shown()),
        };
        let marks = if is_fleet { &mut self.screens.fleet.marks } else { &mut self.screens.results.marks };
        match action {
            Action::Unmark => marks.clear(),
            Action::Mark if minions.iter().all(|id| marks.contains(id)) => marks.retain(|id| !minions.contains(id)),
            _ => marks.extend(minions),
        }
        if action == Action::Mark && is_fleet {
            self.screens.go(view, Move::By(1));
        }
    }

    pub(super) fn other_run(&mut self, view: &View, older: bool) -> ActionResult {
        let engine = view.engine;
        let shown = self.shown_run(view)?;
        let in_memory = engine
            .runs
            .iter()
            .filter(|run| run.runs_states() || run.rollout.is_some())
            .filter_map(|run| run.jids.first());
        let listed = engine.listed.iter().filter(|(jid, listed)| {
            listed.job.call.as_ref().is_some_and(Call::runs_states) && engine.runs.by_jid(jid).is_none()
        });
        let all = in_memory.chain(listed.map(|(jid, _)| jid));
        let now = shown.jids.first();
        let other: Option<&Jid> =
            if older { all.filter(|jid| Some(*jid) < now).max() } else { all.filter(|jid| Some(*jid) > now).min() };
        let jid = other.cloned().ok_or(if older { "This is the oldest run." } else { "This is the newest run." })?;
        self.open_job(jid);
        Ok(())
    }

    pub(super) fn copy(&mut self, view: &View) -> ActionResult {
        // What leaves the screen is masked even while secrets are revealed on it.
        let revealed = std::mem::take(&mut self.screens.reveal);
        let row = |app: &mut Self| {
            app.screens.pane(view).map(|mut pane| pane.detail(80, share::MOST_COPIED)).unwrap_or_default()
        };
        let copied = match self.screens.scope() {
            keys::RUN | keys::TRIAGE => self
                .shown_run(view)
                .map(|run| (share::markdown(run, view), "the report. A diff in it can hold a secret")),
            _ => Ok((row(self).into_iter().map(|(_, text)| text + "\n").collect(), "this row")),
        };
        self.screens.reveal = revealed;
        let (text, what) = copied?;
        self.outbox.terminal(TerminalRequest::Write(share::to_clipboard(&text, &self.look.keymap)?));
        self.tell(format!("Copied {what}."));
        Ok(())
    }
}
