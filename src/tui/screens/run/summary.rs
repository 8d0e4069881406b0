//! What stands around a run's rows: what it is, how far it has got, how it stands, and what the view shows.

use super::map::strip;
use super::outline::RunOutline;
use crate::document::words::counted;
use crate::engine::results::Status;
use crate::engine::rollout::{Rollout, Stage};
use crate::engine::{Phase, elapsed};
use crate::history::{MinionVerdict, Trend};
use crate::tui::canvas::Line;
use crate::tui::grouping::Grouping;
use crate::tui::keys::Action;
use crate::tui::theme::Role;
use crate::tui::tree::{Move, revision_of};
use crate::tui::words;

/// Fewer minions are quicker to read as rows than as a strip of blocks.
const STRIP_FROM: usize = 20;
const ROOMY_HEIGHT: usize = 30;

impl RunOutline<'_> {
    pub(super) fn summary_lines(&self, width: usize) -> Vec<Line> {
        let mut lines = vec![self.title_line(width), self.tally_line(width)];
        lines.extend(self.run.rollout.as_ref().and_then(|rollout| rollout.held.as_ref()).map(|why| {
            Line::of(Role::Warning, "HELD: ")
                .wrapping()
                .add(Role::Warning, format!("{why}. "))
                .add(Role::Text, format!("{} still to send to.", self.run.tally().of(Phase::Queued)))
        }));
        if self.grouping == Grouping::Cause {
            lines.extend(self.failing_elsewhere());
        }
        let is_roomy = self.view.height >= ROOMY_HEIGHT;
        let is_wanted = is_roomy || self.run.is_active() && self.grouping != Grouping::Cause;
        if is_wanted && self.run.tally().total() >= STRIP_FROM && self.grouping != Grouping::Map {
            let rows = if is_roomy { 2 } else { 1 };
            let mut memos = self.memos.borrow_mut();
            let wanted = revision_of((width, rows));
            memos.strip.take_if(|(made_for, _)| *made_for != wanted);
            let (_, made) = memos.strip.get_or_insert_with(|| (wanted, strip(self.run, self.busy, width, rows)));
            lines.extend(made.iter().cloned());
        }
        lines
    }

    /// A scheduled fleet has no one run, so a good run on screen must not read as a good fleet.
    fn failing_elsewhere(&self) -> Option<Line> {
        let past = &self.view.session.history.answers;
        let mut memos = self.memos.borrow_mut();
        let others = (past.status.as_ref()?.with(MinionVerdict::Failed))
            .filter(|id| self.run.phase(id).is_none_or(|it| matches!(it, Phase::Done(done) if done.is_good())));
        memos.failing_elsewhere.take_if(|(made_for, _)| *made_for != past.revision);
        let (_, count) = *memos.failing_elsewhere.get_or_insert_with(|| (past.revision, others.count()));
        if count == 0 {
            return None;
        }
        Some(Line::of(Role::Warning, format!("{} failing in other jobs: see the Overview", counted(count, "minion"))))
    }

    fn title_line(&self, width: usize) -> Line {
        let run = self.run;
        let now = self.view.engine().now();
        let (verb, role) = match run.call {
            None => ("", Role::Text),
            Some(_) if run.is_preview() => ("PREVIEW ", Role::Running),
            Some(_) if run.is_runner() => ("RUNNER ", Role::Changed),
            Some(_) if run.runs_states() => ("APPLY ", Role::Changed),
            Some(_) => ("RUN ", Role::Changed),
        };
        let by = if run.user.is_empty() { String::new() } else { format!(" by {}", run.user) };
        let target = match &*run.target {
            "" => String::new(),
            _ if run.is_runner() => String::new(),
            ids if ids.len() > 24 && run.target_type == "list" => {
                format!(" on {}", counted(run.tally().total(), "minion"))
            }
            target => format!(" on {}", self.view.masker().target(target)),
        };
        let line = Line::of(role, verb).add(Role::Heading, run.title()).add(Role::Text, target).add(Role::Muted, by);
        let tally = run.tally();
        if run.is_active() {
            let watch = run.started.map(|at| words::stopwatch(elapsed(at, now))).unwrap_or_default();
            let bar = words::bar(tally.total() - tally.open(), tally.total(), if width >= 110 { 20 } else { 10 });
            let pace = run.rollout.as_ref().map(pace_words).unwrap_or_default();
            return line.right(Role::Muted, format!("{watch} ")).right(Role::Running, bar).right(Role::Text, pace);
        }
        // The job cache keeps no time of a return, so the end of a run that we did not see is not known.
        let span = run.started.zip(run.ended).filter(|(start, end)| end > start);
        let took = span.map(|(start, end)| format!(" in {}", words::stopwatch(elapsed(start, end))));
        let when = match (span, run.started) {
            (_, Some(start)) if !self.view.has_master() => start.strftime(", %Y-%m-%d %H:%M").to_string(),
            (Some((_, end)), _) => format!(", {} ago", words::age(end, now)),
            (None, Some(start)) => format!(", started {} ago", words::age(start, now)),
            (None, None) => String::new(),
        };
        let (word, role) = if run.cut { ("cut short", Role::Failed) } else { ("done", Role::Muted) };
        line.right(role, format!("{word}{}{when}", took.unwrap_or_default()))
    }

    fn tally_line(&self, width: usize) -> Line {
        let signs = words::run_signs(self.run, self.busy_count());
        let gap = if signs.len() > 4 && width < 100 { "  " } else { "   " };
        let line = signs
            .iter()
            .fold(Line::default(), |line, (sign, text)| line.add(sign.role, format!("{} {text}{gap}", sign.glyph)));
        let marked = if self.marks.is_empty() { String::new() } else { format!("  # {} marked", self.marks.len()) };
        line.right(Role::Running, if self.is_behind() { "updating…" } else { "" })
            .right(Role::Key, marked)
            .right(Role::Key, if self.filter.is_empty() { String::new() } else { format!("  / {}", self.filter) })
    }

    pub(super) fn triage_line(&self) -> Line {
        let tally = self.run.minion_tally();
        let causes = self.run.results.cause_count() - usize::from(self.busy.is_some());
        let failed = tally.of(Phase::Done(Status::Failed)).saturating_sub(self.busy_count());
        let all = counted(tally.total(), "minion");
        let line = match (causes, self.run.tally().bad()) {
            (0, 0) if tally.total() == 0 => Line::of(Role::Good, "No cause"),
            (0, 0) => Line::of(Role::Good, format!("{} of {all} good", tally.good())),
            (0, _) => Line::of(Role::Heading, "No state failed"),
            _ if failed == 0 => Line::of(Role::Failed, counted(causes, "cause")),
            // An orchestration's result leaves out the minions where nothing changed, so the whole is not known.
            _ if self.run.is_runner() && failed == tally.total() => {
                Line::of(Role::Failed, counted(causes, "cause")).add(Role::Text, format!(" on {all}"))
            }
            _ => Line::of(Role::Failed, counted(causes, "cause")).add(Role::Text, format!(" on {failed} of {all}")),
        };
        let count = |change: Trend| self.findings().iter().filter(|finding| finding.change == change).count();
        let since = self
            .has_earlier_run()
            .then(|| format!("since last: {} new, {} fixed", count(Trend::NewlyFailing), count(Trend::Fixed)));
        line.right(Role::Muted, since.unwrap_or_default())
    }

    pub(super) fn caption_line(&self) -> Line {
        let groups =
            self.run.results.groups().len() - usize::from(self.busy.is_some()).min(self.run.results.groups().len());
        let caption = match self.grouping {
            Grouping::Step => "by step, in the order they ran".to_owned(),
            Grouping::Minion => "by minion, worst first".to_owned(),
            Grouping::Changes if self.has_groups() => {
                format!("{}: minions with the same changes", counted(groups, "group"))
            }
            Grouping::Changes => counted(groups, "answer"),
            Grouping::State => "by state, across all minions".to_owned(),
            Grouping::Outcome => "by outcome".to_owned(),
            Grouping::Slowest => "slowest states first".to_owned(),
            Grouping::Matrix if self.matrix.is_partial() => {
                let [left, right] = [Move::Fold, Move::Unfold].map(|movement| self.keymap.name(Action::Go(movement)));
                format!("matrix of {} of {groups} groups; {left} and {right} show others", self.matrix.group_count())
            }
            Grouping::Matrix if self.matrix.alike > 0 => {
                format!("matrix of group:minions; {} alike in all", counted(self.matrix.alike, "more state"))
            }
            Grouping::Matrix => "matrix of group:minions".to_owned(),
            Grouping::Map => {
                let map = self.map.borrow();
                let row = self.map_row.get().and_then(|row| self.minion_gist(self.run, map.minion(row)?));
                return row.unwrap_or_default();
            }
            Grouping::Cause => String::new(),
        };
        Line::of(Role::Muted, caption)
    }

    pub(super) fn column_names(&self) -> Option<Line> {
        match self.grouping {
            Grouping::Slowest => Some(Line::of(Role::Muted, "     MEDIAN    WORST  STATE")),
            Grouping::Matrix if !self.matrix.differences.is_empty() => Some(self.matrix.heading()),
            Grouping::Map => {
                let map = self.map.borrow();
                let key = self.keymap.key(Action::MapGrain).unwrap_or_default();
                let by = format!(" map by {}", map.grouped_by());
                Some(map.legend(self.run, self.busy_count()).right(Role::Key, key).right(Role::Muted, by))
            }
            _ => None,
        }
    }
}

fn pace_words(rollout: &Rollout) -> String {
    match (&rollout.stage, rollout.waves_left().len()) {
        (Stage::Checking(step), _) => format!(" {}", step.name()),
        (Stage::Preparing(_), _) => " making the wave ready".to_owned(),
        (Stage::Finding(_), _) => " finding their masters".to_owned(),
        (Stage::CheckingPlan(_), _) => " checking the plan".to_owned(),
        (Stage::Over, _) => String::new(),
        (_, 0) if rollout.pace().shape == Default::default() => String::new(),
        (_, 0) => format!(" {} at once", rollout.width()),
        (_, left) => format!(" wave {}/{}", rollout.wave.max(1), rollout.wave + left),
    }
}
