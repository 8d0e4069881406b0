//! What each key does.

mod sending;
mod typing;

use jiff::SignedDuration;

use super::app::{App, Follow, Layer, Request};
use super::dialogs::prompt::Asking;
use super::keys::{self, Action};
use super::pane::Focus;
use super::screens::minion;
use super::screens::page::PageScreen;
use super::screens::pager::Pager;
use super::tree::Move;
use super::{Exit, help, share};
use crate::engine::checks::PageRequest;
use crate::engine::page::{Link, Page};
use crate::engine::{Aim, Run};
use crate::salt::target::Target;
use crate::salt::{Call, Jid, MinionId};
use crate::session::interrupts::Interrupt;
use crate::session::{Session, counted};

/// An action that cannot be done says why.
pub type Outcome = Result<(), String>;

impl App {
    pub(super) fn act(&mut self, session: &mut Session, action: Action) -> Outcome {
        if action.changes_fleet() && session.label.read_only {
            return Err(
                "Read-only mode: this key is off. Start without --read-only, or use another profile.".to_owned()
            );
        }
        match action {
            Action::Show(screen) => self.show(session, screen),
            Action::Go(movement) => return self.go(session, movement),
            Action::Open => return self.open(session),
            Action::Back => self.back(),
            Action::OtherPane => {
                self.detail_scroll = (self.detail_scroll.is_none() && self.layout.detail.is_some()).then_some(0)
            }
            Action::Filter => {
                let filter = self.filter_mut().clone();
                self.prompt(
                    session,
                    if self.scope() == keys::FLEET { Asking::Target } else { Asking::Filter },
                    &filter,
                );
            }
            Action::Fuzzy => self.prompt(session, Asking::Target, "~"),
            Action::Command => self.prompt(session, Asking::Command, ""),
            Action::Column => self.prompt(session, Asking::Column, ""),
            Action::Save => {
                let name = share::file_name(self.shown_run(session)?);
                self.prompt(session, Asking::SaveAs, &name);
            }
            Action::Help => self.push_page(help::page(&self.look.keymap, self.scope(), session)),
            Action::Mark | Action::MarkAll | Action::Unmark => self.mark(session, action),
            Action::Preview | Action::Apply => return self.preview_or_apply(session, action == Action::Preview),
            Action::Retry => return self.retry(session),
            Action::Function => return self.ask_function(session),
            Action::Hold => return self.hold(session),
            Action::Abort => return self.abort(session),
            Action::Stop => return self.stop(session),
            Action::Group => self.results.regroup(self.shown_run(session)?),
            Action::OlderRun | Action::NewerRun => return self.other_run(session, action == Action::OlderRun),
            Action::ShowInFleet => {
                let minions = Some(self.focus(session).minions)
                    .filter(|minions| !minions.is_empty())
                    .ok_or("This row names no minion.")?;
                self.fleet.filter = share::list_filter(&minions);
                self.fleet.marks.clear();
                self.show(session, keys::FLEET);
            }
            Action::Source => {
                let link = self.focus(session).source.ok_or("This row has no state whose source could be shown.")?;
                return self.follow_link(session, link);
            }
            Action::Sort => self.fleet.sort_by_next(),
            Action::Reverse => self.fleet.reversed ^= true,
            Action::Freeze => {
                self.events.frozen_at = self.events.frozen_at.is_none().then(|| session.engine.events.end())
            }
            Action::Raw => self.show_whole(session),
            Action::Reveal => self.reveal ^= true,
            Action::Refresh => return self.refresh(session),
            Action::Copy => return self.copy(session),
            Action::Pause | Action::Seek(_) | Action::Speed(_) => return steer_replay(session, action),
            Action::Suspend => self.requests.push(Request::Exit(Exit::Interrupted(Interrupt::Suspend))),
            Action::Quit => self.quit(session),
        }
        Ok(())
    }

    pub(super) fn focus(&mut self, session: &Session) -> Focus {
        self.pane(session).map(|mut pane| pane.focus()).unwrap_or_default()
    }

    pub(super) fn shown_run<'a>(&self, session: &'a Session) -> Result<&'a Run, String> {
        self.results
            .run()
            .and_then(|id| session.engine.runs.get(id))
            .ok_or_else(|| "There is no run on screen; Jobs (5) opens one.".to_owned())
    }

    /// The marked minions, or else those of the row under the cursor.
    pub(super) fn marked_or_focused(&mut self, session: &Session) -> Vec<MinionId> {
        let marks = if self.screen == keys::FLEET { &self.fleet.marks } else { &self.results.marks };
        if marks.is_empty() || !self.layers.is_empty() {
            self.focus(session).minions
        } else {
            marks.iter().cloned().collect()
        }
    }

    pub(super) fn push_page(&mut self, page: Page) {
        self.layers.push(Layer::Page(Box::new(PageScreen::new(page))));
    }

    pub(super) fn fetch_page(&mut self, session: &mut Session, query: PageRequest) {
        let mut screen = PageScreen::new(Page::default());
        screen.query = Some(query);
        self.layers.push(Layer::Page(Box::new(screen)));
        self.reload_page(session);
    }

    pub(super) fn reload_page(&mut self, session: &mut Session) {
        if let Some(Layer::Page(screen)) = self.layers.last_mut()
            && let Some(query) = screen.query.clone()
        {
            self.pages_fetched += 1;
            screen.ticket = Some(self.pages_fetched);
            session.fetch_page(self.pages_fetched, query);
        }
    }

    pub(super) fn refresh(&mut self, session: &mut Session) -> Outcome {
        match self.scope() {
            keys::PAGE => self.reload_page(session),
            keys::JOBS => session.list_jobs(),
            _ => {
                let chosen = self.chosen_in_fleet(session)?;
                let ping = Call::new("test.ping");
                session.refusal(crate::engine::access::Client::Minions, &ping).map_or(Ok(()), Err)?;
                let ping = session.engine.resolve(&chosen.aim).map_err(|error| error.to_string())?;
                self.pinging.replace(ping).map(|earlier| session.engine.take_query(earlier));
                self.tell(match chosen.aim {
                    Aim::Expression(Target { expression, .. }) => format!("Pinging {expression}…"),
                    Aim::Minions(minions) => format!("Pinging {}…", counted(minions.len(), "minion")),
                });
            }
        }
        Ok(())
    }

    fn go(&mut self, session: &Session, movement: Move) -> Outcome {
        if let Some(scroll) = &mut self.detail_scroll {
            *scroll = match movement {
                Move::By(rows) => scroll.saturating_add_signed(rows),
                Move::Pages(pages) => scroll.saturating_add_signed(pages * self.layout.rows.height as isize),
                Move::Bottom => usize::MAX,
                _ => 0,
            };
            return Ok(());
        }
        if movement == Move::Bottom && self.scope() == keys::EVENTS {
            self.events.frozen_at = None;
        }
        let moved = self.pane_in_haste(session).is_some_and(|mut pane| pane.go(movement));
        match movement {
            Move::NextFailure if !moved => Err("No failure below.".to_owned()),
            Move::PreviousFailure if !moved => Err("No failure above.".to_owned()),
            _ => Ok(()),
        }
    }

    fn open(&mut self, session: &mut Session) -> Outcome {
        if self.pane_in_haste(session).is_none_or(|mut pane| pane.go(Move::Toggle)) {
            return Ok(());
        }
        let focus = self.focus(session);
        match (focus.link, self.scope()) {
            (_, keys::FLEET) => {
                let view = self.view(session);
                let among = self.fleet.shown(view);
                if let Some(known) = focus.minions.first().and_then(|id| session.engine.fleet.get(id)) {
                    self.push_page(minion::page(known, &among, view));
                }
            }
            (Some(link), _) => return self.follow_link(session, link),
            (None, keys::PAGE) => {}
            (None, _) => self.show_whole(session),
        }
        Ok(())
    }

    fn follow_link(&mut self, session: &mut Session, link: Link) -> Outcome {
        match link {
            Link::Page(query) => self.fetch_page(session, query),
            Link::Job(jid) => self.open_job(session, &jid),
            Link::Change(change) => return self.confirm_change(session, change),
        }
        Ok(())
    }

    fn back(&mut self) {
        let was_filtered = !std::mem::take(self.filter_mut()).is_empty();
        if !was_filtered && self.detail_scroll.take().is_none() {
            self.layers.pop();
        }
    }

    fn show_whole(&mut self, session: &Session) {
        let width = self.layout.screen.width.into();
        let paras = self.pane(session).map(|mut pane| pane.detail(width, usize::MAX)).unwrap_or_default();
        if !paras.is_empty() && !matches!(self.layers.last(), Some(Layer::Pager(_))) {
            self.layers.push(Layer::Pager(Pager::new(paras)));
        }
    }

    fn mark(&mut self, session: &Session, action: Action) {
        let view = self.view(session);
        let minions = match (action, self.screen) {
            (Action::Mark, _) => self.focus(session).minions,
            (_, keys::FLEET) => self.fleet.shown(view),
            _ => self.results.bind(view, false).map(|bound| bound.outline.all_shown()).unwrap_or_default(),
        };
        let marks = if self.screen == keys::FLEET { &mut self.fleet.marks } else { &mut self.results.marks };
        match action {
            Action::Unmark => marks.clear(),
            Action::Mark if minions.iter().all(|minion| marks.contains(minion)) => {
                marks.retain(|marked| !minions.contains(marked))
            }
            _ => marks.extend(minions),
        }
        if action == Action::Mark && self.screen == keys::FLEET {
            let _ = self.go(session, Move::By(1));
        }
    }

    fn other_run(&mut self, session: &mut Session, older: bool) -> Outcome {
        let (engine, shown) = (&session.engine, self.shown_run(session)?);
        let in_memory = engine
            .runs
            .iter()
            .filter(|run| run.runs_states() || run.rollout.is_some())
            .filter_map(|run| run.jids.first());
        let listed = engine.listed.iter().filter(|(jid, listed)| {
            listed.job.call.as_ref().is_some_and(Call::runs_states) && engine.runs.by_jid(jid).is_none()
        });
        let (all, now) = (in_memory.chain(listed.map(|(jid, _)| jid)), shown.jids.first());
        let other: Option<&Jid> =
            if older { all.filter(|jid| Some(*jid) < now).max() } else { all.filter(|jid| Some(*jid) > now).min() };
        let jid = other.cloned().ok_or(if older { "This is the oldest run." } else { "This is the newest run." })?;
        self.follow = Follow::No;
        self.open_job(session, &jid);
        Ok(())
    }

    fn copy(&mut self, session: &Session) -> Outcome {
        // What leaves the screen is masked even while secrets are revealed on it.
        let revealed = std::mem::take(&mut self.reveal);
        let row =
            |app: &mut Self| app.pane(session).map(|mut pane| pane.detail(80, share::MOST_COPIED)).unwrap_or_default();
        let copied = match self.scope() {
            keys::RUN | keys::TRIAGE => self
                .shown_run(session)
                .map(|run| (share::markdown(run, session), "the report. A diff in it can hold a secret")),
            _ => Ok((row(self).into_iter().map(|(_, text)| text + "\n").collect(), "this row")),
        };
        self.reveal = revealed;
        let (text, what) = copied?;
        self.requests.push(Request::Write(share::to_clipboard(&text)?));
        self.tell(format!("Copied {what}."));
        Ok(())
    }
}

fn steer_replay(session: &mut Session, action: Action) -> Outcome {
    let replay = session.replay.as_mut().ok_or("This key steers a recording; `saltdeck open FILE` plays one.")?;
    match action {
        Action::Speed(doublings) => replay.speed = (replay.speed * 2f64.powi(doublings.into())).clamp(0.25, 256.0),
        Action::Seek(seconds) => session.seek(SignedDuration::from_secs(seconds.into())),
        _ => replay.paused ^= true,
    }
    Ok(())
}
