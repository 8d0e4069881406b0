//! What each entry of the table does, whether its key was pressed or its name typed.

use jiff::SignedDuration;

use crate::document::words::counted;
use crate::document::{Change, Link};
use crate::engine::Phase;
use crate::questions::Row;
use crate::questions::actions::Actions;
use crate::salt::{Call, Jid, args};
use crate::session::interrupts::Interrupt;
use crate::session::{Command, Exit, FileChange, TerminalRequest, View};
use crate::tui::app::App;
use crate::tui::dialogs::prompt::Asking;
use crate::tui::keys::{self, Action};
use crate::tui::pane::Focus;
use crate::tui::refused::{ActionResult, refuse};
use crate::tui::saved::unknown;
use crate::tui::screens::side_by_side;
use crate::tui::share;

impl App {
    pub(in crate::tui) fn act(&mut self, view: &View, action: Action) -> ActionResult {
        self.act_with(view, action, "")
    }

    /// If arguments are missing, the palette asks for them.
    pub(super) fn act_with(&mut self, view: &View, action: Action, arguments: &str) -> ActionResult {
        let focus = if action.is_about_row() { self.screens.focus(view) } else { Focus::default() };
        self.check(view, action, Some(&focus))?;
        if let Some(binding) = self.look.keymap.binding(action)
            && !binding.missing_arguments(arguments).is_empty()
        {
            let line = format!("{} {arguments}", binding.name);
            self.open_palette(view, &format!("{} ", line.trim_end()));
            return Ok(());
        }
        match action {
            Action::Preview | Action::Apply => self.preview_or_apply(view, action, &focus)?,
            Action::Retry if focus.screen == keys::OVERVIEW => self.repair(view, action, &focus)?,
            Action::Retry => self.retry(view, &focus)?,
            Action::Queue => self.queue_on_busy(view, &focus)?,
            Action::Function => self.ask_function(view, &focus)?,
            Action::Hold => self.hold(view)?,
            Action::Abort => self.abort(view)?,
            Action::Stop => self.stop(view, &focus)?,
            Action::Shortcut(place) => self.run_shortcut(view, place, &focus)?,
            Action::Resume => {
                self.tell("If a rollout was cut off, and no other saltdeck has it, it is offered now.");
                self.outbox.push(Command::FindUnfinished);
            }
            Action::Upkeep => {
                let minions = self.in_fleet(view);
                self.follow_link(view, Link::to(Actions(minions)), None)?;
            }
            Action::Grains => {
                let minions = self.in_fleet(view);
                self.tell(format!("Asking {} for their grains…", counted(minions.len(), "minion")));
                self.outbox.push(Command::RefreshGrains(minions));
            }
            Action::Source | Action::Commit | Action::Origin | Action::WhySilent | Action::Doing | Action::Logs => {
                self.follow_link(view, self.page_for(view, action, &focus)?, Some(focus))?;
            }
            Action::AllSilent => self.follow_link(view, self.page_for(view, action, &focus)?, None)?,
            Action::Compare => {
                if let [left, right] = &self.screens.marked_or(&focus)[..] {
                    let page =
                        side_by_side::page([left, right], self.screens.run(view), self.screens.page_viewport(view));
                    self.screens.push_page(view, page, None);
                }
            }
            Action::Mute => self.mute(view, &focus, arguments)?,
            Action::Unmute => self.unmute(view, &focus),
            Action::ShowHistory => self.show_history(view, focus),
            Action::ShowInFleet => self.retarget(view, share::list_filter(&focus.minions)),
            Action::Checkup => self.show_checkup(view),
            Action::AllowUnchecked => self.apply_unchecked_plan(view)?,
            Action::Review => self.show_review(view)?,

            Action::Show(screen) => self.show(view, screen),
            Action::Go(movement) => self.go(view, movement)?,
            Action::Open => self.open(view)?,
            Action::Back => self.screens.back(),
            Action::OtherPane => self.screens.switch_pane(),
            Action::Filter => {
                let asking = if self.screens.scope() == keys::FLEET { Asking::Target } else { Asking::Filter };
                let filter = self.screens.filter_mut().clone();
                self.prompt(view, asking, &filter);
            }
            Action::Fuzzy => self.prompt(view, Asking::Target, "~"),
            Action::Palette => self.open_palette(view, ""),
            Action::Help => self.show_help(view),
            Action::Mark | Action::MarkAll | Action::Unmark => self.mark(view, action),
            Action::Group(tabs) => self.screens.results.step_grouping(self.shown_run(view)?, tabs.into()),
            Action::View(grouping) => {
                self.screens.results.set_grouping(grouping);
                self.show(view, keys::RUN);
            }
            Action::OlderRun | Action::NewerRun => self.other_run(view, action == Action::OlderRun)?,
            Action::Column => self.screens.fleet.toggle_column(arguments),
            Action::Histogram => self.show_histogram(view, arguments),
            Action::MapGrain => self.screens.results.map_by(arguments),
            Action::Sort => self.screens.fleet.sort_by_next(),
            Action::Reverse => self.screens.fleet.reversed ^= true,
            Action::Freeze => self.screens.events.freeze_or_thaw(&view.engine.events),
            Action::Raw => self.screens.show_whole(view),
            Action::Reveal => self.screens.reveal ^= true,
            Action::Refresh => self.refresh(view)?,
            Action::Copy => self.copy(view)?,
            Action::Save if arguments.is_empty() => {
                self.prompt(view, Asking::SaveAs, &share::file_name(self.shown_run(view)?));
            }
            Action::Pause => self.outbox.push(Command::SetPaused(view.replay.is_some_and(|replay| !replay.paused))),
            Action::Seek(seconds) => self.outbox.push(Command::Seek(SignedDuration::from_secs(seconds.into()))),
            Action::Speed(doublings) => {
                let speed = view.replay.map_or(1.0, |replay| replay.speed) * 2f64.powi(doublings.into());
                self.outbox.push(Command::SetSpeed(speed.clamp(0.25, 256.0)));
            }
            Action::Suspend => self.outbox.leave(Exit::Interrupted(Interrupt::Suspend)),
            Action::Quit => self.quit(view)?,
            _ => self.act_with_words(view, action, &args::split(arguments)?)?,
        }
        Ok(())
    }

    /// The commands whose arguments are split as a shell would split them.
    fn act_with_words(&mut self, view: &View, action: Action, words: &[String]) -> ActionResult {
        let typed: Vec<&str> = words.iter().map(String::as_str).collect();
        match (action, &typed[..]) {
            (Action::Ask(name), _) if let Some(row) = Row::named(name) => {
                let link = row.link(&[&[name], &typed[..]].concat(), self.in_fleet(view));
                self.follow_link(view, link.or_else(|_| self.refuse_arguments(action))?, None)?;
            }
            (Action::Orchestrate, _) => self.start_runner(view, Call::typed("state.orchestrate", words)?)?,
            (Action::Runner, [function, ..]) => self.start_runner(view, Call::typed(function, &words[1..])?)?,
            (Action::Impact, [branch, ..]) => self.compare_branch(view, branch, &words[1..])?,
            (Action::Undo, _) => self.undo(view, &typed)?,
            (Action::SavePlan, [file]) => self.save_plan(view, file)?,
            (Action::ApplyPlan, [file]) => self.outbox.push(self.reviews.load(share::expand_home(file))),
            (Action::Save, [file]) => self.save_report(view, file)?,
            (Action::Job, [jid]) => {
                let advice = format!("A job id is 20 digits; {} lists them.", self.look.keymap.screen(keys::JOBS));
                self.open_job(Jid::parse(jid).ok_or(advice)?);
            }
            (Action::Target, [name]) => self.load_saved_target(view, name)?,
            (Action::Load, [name]) => self.load_saved_run(view, name)?,
            (Action::SaveTarget, [name]) => self.save_target(view, name)?,
            (Action::SaveRun, [name]) => self.save_run(view, name)?,
            (Action::Record, ["stop"]) => self.outbox.push(Command::StopRecording),
            (Action::Record, [file]) => self.outbox.push(Command::StartRecording(share::expand_home(file))),
            (Action::SwitchMaster, [name]) => self.switch_master(view, name)?,
            (Action::Theme, [name]) => self.outbox.terminal(TerminalRequest::LoadTheme((*name).to_owned())),
            (Action::Mouse, [state @ ("on" | "off")]) => {
                self.look.mouse = *state == "on";
                self.outbox.terminal(TerminalRequest::Mouse(self.look.mouse));
            }
            _ => return self.refuse_arguments(action),
        }
        Ok(())
    }

    fn refuse_arguments<T>(&self, action: Action) -> ActionResult<T> {
        let keymap = &self.look.keymap;
        let usage = keymap.binding(action).map(|it| format!("{} - {}", keymap.command(&it.usage()), it.about));
        refuse(usage.unwrap_or_default())
    }

    pub(super) fn save_report(&mut self, view: &View, file: &str) -> ActionResult {
        let path = share::expand_home(file);
        let bytes = share::report(self.shown_run(view)?, view, &path)?;
        self.outbox.push(Command::Save(FileChange::Report { path, bytes }));
        Ok(())
    }

    fn switch_master(&mut self, view: &View, profile: &str) -> ActionResult {
        if !view.setup.config.profiles.contains_key(profile) {
            return refuse(unknown("profile", profile, view.setup.config.profiles.keys()));
        }
        if view.engine.runs.active().any(|run| run.tally().of(Phase::Queued) > 0) {
            let abort = self.look.keymap.name(Action::Abort);
            return refuse(format!("A rollout here still has waves to send. Let it end, or drop them with {abort}."));
        }
        self.outbox.leave(Exit::Switch(profile.to_owned()));
        Ok(())
    }

    fn start_runner(&mut self, view: &View, call: Call) -> ActionResult {
        let question = match (call.runs_states(), call.is_preview()) {
            (true, true) => "Start this orchestration with test=True?",
            (true, false) => "Start this orchestration? It chooses its own minions, and changes them.",
            (false, _) => "Start this runner on the master?",
        };
        self.confirm_change(view, Change::Runner { call, question: question.to_owned() })
    }
}
