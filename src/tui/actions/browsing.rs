//! What each key does outside a dialog.

use jiff::SignedDuration;

use crate::document::Link;
use crate::document::words::counted;
use crate::engine::Aim;
use crate::salt::target::Target;
use crate::salt::{Call, Jid};
use crate::session::interrupts::Interrupt;
use crate::session::{Command, Exit, PingTarget, TerminalRequest, View};
use crate::tui::app::{ActionResult, App};
use crate::tui::dialogs::prompt::Asking;
use crate::tui::grouping::Grouping;
use crate::tui::keys::{self, Action};
use crate::tui::onset_paras::commit_paras;
use crate::tui::screens::minion;
use crate::tui::tree::Move;
use crate::tui::{help, share};

impl App {
    pub(in crate::tui) fn act(&mut self, view: &View, action: Action) -> ActionResult {
        if action.changes_fleet() && view.label.read_only {
            return Err(
                "Read-only mode: this key is off. Start without --read-only, or use another profile.".to_owned()
            );
        }
        match action {
            Action::Show(screen) => self.show(view, screen),
            Action::Go(movement) => return self.go(view, movement),
            Action::Open => return self.open(view),
            Action::Back => self.screens.back(),
            Action::OtherPane => {
                self.screens.detail_scroll =
                    (self.screens.detail_scroll.is_none() && self.screens.areas.detail.is_some()).then_some(0)
            }
            Action::Filter => {
                let filter = self.screens.filter_mut().clone();
                self.prompt(
                    view,
                    if self.screens.scope() == keys::FLEET { Asking::Target } else { Asking::Filter },
                    &filter,
                );
            }
            Action::Fuzzy => self.prompt(view, Asking::Target, "~"),
            Action::Command => {
                self.outbox.terminal(TerminalRequest::ListThemes);
                self.prompt(view, Asking::Command, "");
            }
            Action::Column => self.prompt(view, Asking::Column, ""),
            Action::Histogram => self.prompt(view, Asking::Histogram, ""),
            Action::Save => {
                let name = share::file_name(self.shown_run(view)?);
                self.prompt(view, Asking::SaveAs, &name);
            }
            Action::Help => self.screens.push_page(view, help::page(&self.look.keymap, self.screens.scope(), view)),
            Action::Mark | Action::MarkAll | Action::Unmark => self.mark(view, action),
            Action::Preview | Action::Apply | Action::Retry if self.screens.current == keys::OVERVIEW => {
                return self.repair(view, action);
            }
            Action::ShowHistory => return self.show_history(view),
            Action::Preview | Action::Apply => return self.preview_or_apply(view, action == Action::Preview),
            Action::Retry => return self.retry(view),
            Action::Queue => return self.queue_on_busy(view),
            Action::Function => return self.ask_function(view),
            Action::Hold => return self.hold(view),
            Action::Abort => return self.abort(view),
            Action::Stop => return self.stop(view),
            Action::Group(tabs) => self.screens.results.step_grouping(self.shown_run(view)?, tabs.into()),
            Action::View(grouping) => {
                if Grouping::of(self.shown_run(view)?).iter().all(|(own, _)| *own != grouping) {
                    return Err("Only an orchestration has steps.".to_owned());
                }
                self.screens.results.set_grouping(grouping);
                self.show(view, keys::RUN);
            }
            Action::MapGrain => self.prompt(view, Asking::MapGrain, ""),
            Action::OlderRun | Action::NewerRun => return self.other_run(view, action == Action::OlderRun),
            Action::ShowInFleet => {
                let minions = Some(self.screens.focus(view).minions)
                    .filter(|minions| !minions.is_empty())
                    .ok_or("This row names no minion.")?;
                self.screens.fleet.filter = share::list_filter(&minions);
                self.screens.fleet.marks.clear();
                self.show(view, keys::FLEET);
            }
            Action::Origin => {
                let link = self.screens.focus(view).origin.ok_or("This row is no state and no pillar key.")?;
                return self.follow_link(view, link);
            }
            Action::Source => {
                let link =
                    self.screens.focus(view).source.ok_or("This row has no state whose source could be shown.")?;
                return self.follow_link(view, link);
            }
            Action::WhySilent => return self.why_silent(view),
            Action::Doing => return self.show_activity(view),
            Action::Logs => self.show_logs(view),
            Action::Shortcut(place) => return self.run_shortcut(view, place),
            Action::Sort => self.screens.fleet.sort_by_next(),
            Action::Reverse => self.screens.fleet.reversed ^= true,
            Action::Freeze => {
                self.screens.events.frozen_at =
                    self.screens.events.frozen_at.is_none().then(|| view.engine.events.end())
            }
            Action::Raw => self.screens.show_whole(view),
            Action::Reveal => self.screens.reveal ^= true,
            Action::Refresh => return self.refresh(view),
            Action::Copy => return self.copy(view),
            Action::Pause | Action::Seek(_) | Action::Speed(_) => self.outbox.push(steer_replay(view, action)?),
            Action::Suspend => self.outbox.leave(Exit::Interrupted(Interrupt::Suspend)),
            Action::Quit => self.quit(view),
        }
        Ok(())
    }

    pub(in crate::tui) fn refresh(&mut self, view: &View) -> ActionResult {
        match self.screens.scope() {
            keys::PAGE => self.reload_page(view),
            keys::JOBS => self.outbox.push(Command::ListJobs),
            keys::OVERVIEW | keys::HISTORY => self.outbox.push(Command::RefreshStatus),
            _ => {
                let chosen = self.chosen_in_fleet(view)?;
                super::sending::needs_master(view)?;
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

    fn go(&mut self, view: &View, movement: Move) -> ActionResult {
        let moved = self.screens.go(view, movement);
        match movement {
            Move::NextFailure if !moved => Err("No failure below.".to_owned()),
            Move::PreviousFailure if !moved => Err("No failure above.".to_owned()),
            _ => Ok(()),
        }
    }

    fn open(&mut self, view: &View) -> ActionResult {
        if self.screens.pane_in_haste(view).is_none_or(|mut pane| pane.go(Move::Toggle)) {
            return Ok(());
        }
        let focus = self.screens.focus(view);
        match (focus.link, self.screens.scope()) {
            (_, keys::FLEET) => {
                let viewport = self.screens.viewport(view);
                let among = self.screens.fleet.shown(viewport);
                if let Some(known) = focus.minions.first().and_then(|id| view.engine.fleet.get(id)) {
                    self.screens.push_page(view, minion::page(known, &among, viewport));
                }
            }
            (Some(link), _) => return self.follow_link(view, link),
            (None, keys::PAGE) => {}
            (None, _) => self.screens.show_whole(view),
        }
        Ok(())
    }

    pub(in crate::tui) fn follow_link(&mut self, view: &View, link: Link) -> ActionResult {
        match link {
            Link::Question(question) => self.ask(view, question),
            Link::Commit(revision) => self.outbox.push(self.diffs.ask(|context| async move {
                let masker = context.masker_of_fleet().await;
                context.with_trees(move |trees| Ok(commit_paras(&revision, &trees.diff(&revision)?, &masker))).await
            })),
            Link::Job(jid) => self.open_job(jid),
            Link::Narrow { grain, value } => self.narrow(view, &grain, value.as_deref()),
            Link::Edit { path, line } => return self.open_editor(view, path, line),
            Link::Action(change) => return self.confirm_change(view, change),
        }
        Ok(())
    }

    fn mark(&mut self, view: &View, action: Action) {
        let viewport = self.screens.viewport(view);
        let minions = match (action, self.screens.current) {
            (Action::Mark, _) => self.screens.focus(view).minions,
            (_, keys::FLEET) => self.screens.fleet.shown(viewport),
            _ => self
                .screens
                .results
                .bind(viewport, &self.look.keymap, false)
                .map(|bound| bound.outline.all_shown())
                .unwrap_or_default(),
        };
        let marks = if self.screens.current == keys::FLEET {
            &mut self.screens.fleet.marks
        } else {
            &mut self.screens.results.marks
        };
        match action {
            Action::Unmark => marks.clear(),
            Action::Mark if minions.iter().all(|minion| marks.contains(minion)) => {
                marks.retain(|marked| !minions.contains(marked))
            }
            _ => marks.extend(minions),
        }
        if action == Action::Mark && self.screens.current == keys::FLEET {
            let _ = self.go(view, Move::By(1));
        }
    }

    fn other_run(&mut self, view: &View, older: bool) -> ActionResult {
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

    fn copy(&mut self, view: &View) -> ActionResult {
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

fn steer_replay(view: &View, action: Action) -> Result<Command, String> {
    let replay = view.replay.ok_or("This key steers a recording; `saltdeck open FILE` plays one.")?;
    Ok(match action {
        Action::Speed(doublings) => Command::SetSpeed((replay.speed * 2f64.powi(doublings.into())).clamp(0.25, 256.0)),
        Action::Seek(seconds) => Command::Seek(SignedDuration::from_secs(seconds.into())),
        _ => Command::SetPaused(!replay.paused),
    })
}
