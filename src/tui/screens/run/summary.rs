//! The lines above a run: what it is, how far it has got, and how it stands.

use super::{Grouping, RunOutline};
use crate::engine::results::Status;
use crate::engine::rollout::{Rollout, Stage};
use crate::engine::summaries::Trend;
use crate::engine::{Phase, elapsed};
use crate::session::counted;
use crate::tui::canvas::Line;
use crate::tui::theme::Role;
use crate::tui::words;

/// Fewer minions are quicker to read as rows than as a map.
const MAP_FROM: usize = 20;

impl RunOutline<'_> {
    pub(super) fn summary_lines(&self, width: usize) -> Vec<Line> {
        let mut lines = vec![
            self.title_line(width),
            if self.grouping == Grouping::Cause { self.triage_line() } else { self.tally_line(width) },
        ];
        lines.extend(self.run.rollout.as_ref().and_then(|rollout| rollout.held.as_ref()).map(|why| {
            Line::of(Role::Warning, format!("HELD: {why}. "))
                .add(Role::Text, format!("{} still to send to.", self.run.tally().of(Phase::Queued)))
        }));
        let roomy = self.view.height >= 30;
        if self.run.tally().total() >= MAP_FROM
            && !matches!(self.grouping, Grouping::Map | Grouping::Cause)
            && (roomy || self.run.is_active())
        {
            lines.extend(self.heat_strip(width, if roomy { 3 } else { 1 }));
        }
        lines
    }

    fn title_line(&self, width: usize) -> Line {
        let (run, now) = (self.run, self.view.engine().now());
        let (verb, role) = match () {
            () if run.call.is_none() => ("", Role::Text),
            () if run.is_preview() => ("PREVIEW ", Role::Running),
            () if run.is_runner() => ("RUNNER ", Role::Changed),
            () if run.runs_states() => ("APPLY ", Role::Changed),
            () => ("RUN ", Role::Changed),
        };
        let by = if run.user.is_empty() { String::new() } else { format!(" by {}", run.user) };
        let target = if run.target.len() > 40 && run.target_type == "list" {
            counted(run.tally().total(), "minion")
        } else {
            self.view.masker().target(&run.target).into_owned()
        };
        let line = Line::of(role, verb)
            .add(Role::Heading, run.title())
            .add(Role::Text, format!("  {target}"))
            .add(Role::Muted, by);
        let tally = run.tally();
        if run.is_active() {
            let watch = run.started.map(|at| words::stopwatch(elapsed(at, now))).unwrap_or_default();
            let bar = words::bar(tally.total() - tally.open(), tally.total(), if width >= 120 { 20 } else { 10 });
            let pace = run.rollout.as_ref().map(pace_words).unwrap_or_default();
            return line.right(Role::Muted, format!("{watch} ")).right(Role::Running, bar).right(Role::Text, pace);
        }
        let took = run
            .started
            .zip(run.ended)
            .filter(|(start, end)| end > start)
            .map(|(start, end)| format!(" in {}", words::stopwatch(elapsed(start, end))));
        let when = run.started.map(|at| {
            if self.view.has_master() {
                format!(", {} ago", words::age(at, now))
            } else {
                at.strftime(", %Y-%m-%d %H:%M").to_string()
            }
        });
        let (word, role) = if run.cut { ("cut short", Role::Failed) } else { ("done", Role::Muted) };
        line.right(role, format!("{word}{}{}", took.unwrap_or_default(), when.unwrap_or_default()))
    }

    fn tally_line(&self, width: usize) -> Line {
        let signs: Vec<_> = words::tally_signs(self.run.tally(), self.run.is_preview()).collect();
        let gap = if signs.len() > 4 && width < 100 { "  " } else { "   " };
        let line = signs.iter().fold(Line::default(), |line, (sign, count)| {
            line.add(sign.role, format!("{} {count} {}{gap}", sign.glyph, sign.word))
        });
        let grouping = match self.grouping {
            Grouping::Plan if self.run.runs_states() => counted(self.run.results.plans().len(), "plan"),
            Grouping::Plan => counted(self.run.results.plans().len(), "answer"),
            Grouping::Minion | Grouping::State | Grouping::Outcome | Grouping::Step => {
                format!("by {:?}", self.grouping).to_lowercase()
            }
            other => format!("{other:?}").to_lowercase(),
        };
        let line = self.with_filter(line);
        if line.width() + grouping.len() < width { line.right(Role::Muted, grouping) } else { line }
    }

    fn triage_line(&self) -> Line {
        let (tally, causes) = (self.run.tally(), self.run.results.cause_count());
        let failed = tally.of(Phase::Done(Status::Failed));
        let mut line = match (causes, tally.bad()) {
            (0, 0) => Line::of(Role::Good, format!("{} of {} good", tally.good(), counted(tally.total(), "minion"))),
            (0, _) => Line::of(Role::Text, "No state failed"),
            _ => Line::of(Role::Failed, counted(causes, "cause"))
                .add(Role::Text, format!(" on {failed} of {}", counted(tally.total(), "minion"))),
        };
        let others = words::PHASES
            .into_iter()
            .filter(|phase| *phase != Phase::Done(Status::Failed) && (phase.is_bad() || *phase == Phase::Running));
        for phase in others.filter(|phase| tally.of(*phase) > 0) {
            let sign = words::phase_sign(phase, false);
            line = line.add(Role::Muted, ", ").add(sign.role, format!("{} {}", tally.of(phase), sign.word));
        }
        let comparison = self.comparison();
        let count = |change: Trend| comparison.findings.iter().filter(|finding| finding.change == change).count();
        let since = comparison
            .previous
            .as_ref()
            .map(|_| format!("since last: {} new, {} fixed", count(Trend::NewlyFailing), count(Trend::Fixed)));
        self.with_filter(line).right(Role::Muted, since.unwrap_or_default())
    }

    fn with_filter(&self, line: Line) -> Line {
        let marked = if self.marks.is_empty() { String::new() } else { format!("# {} marked  ", self.marks.len()) };
        line.right(Role::Running, if self.is_behind() { "updating…  " } else { "" })
            .right(Role::Key, marked)
            .right(Role::Key, if self.filter.is_empty() { String::new() } else { format!("/ {}  ", self.filter) })
    }
}

fn pace_words(rollout: &Rollout) -> String {
    match (&rollout.stage, rollout.waves_left().len()) {
        (Stage::CheckingHealth, _) => " health check".to_owned(),
        (Stage::Over, _) => String::new(),
        (_, 0) if rollout.pace().shape == Default::default() => String::new(),
        (_, 0) => format!(" {} at once", rollout.width()),
        (_, left) => format!(" wave {}/{}", rollout.wave.max(1), rollout.wave + left),
    }
}
