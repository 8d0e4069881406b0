//! The rows of minions that refused this run because they were busy with another.

use std::collections::BTreeMap;

use super::node::RunRow;
use super::outline::RunOutline;
use crate::document::words::counted;
use crate::engine::busy::BlockingJob;
use crate::engine::results::Cause;
use crate::salt::MinionId;
use crate::tui::canvas::{Line, Para};
use crate::tui::keys::Action;
use crate::tui::theme::Role;
use crate::tui::words::{BUSY, blocking_job};

/// Minions that run by their own schedule are each busy with a job of their own.
const JOBS_NAMED: usize = 4;

impl RunOutline<'_> {
    /// One row for them all, if the filter leaves any.
    pub(super) fn busy_row(&self) -> Option<RunRow> {
        self.busy.filter(|cause| cause.minions.iter().any(|minion| self.shows(minion))).map(|it| RunRow::Cause(it.key))
    }

    pub(super) fn busy_line(&self, cause: &Cause) -> Line {
        Line::of(BUSY.role, format!("{} ", BUSY.glyph))
            .then(self.mark(cause.minions.iter()))
            .add(BUSY.role, counted(cause.minions.len(), "minion") + "  ")
            .add(Role::Heading, "busy")
            .add(Role::Muted, "  nothing was run, and nothing is broken")
    }

    /// Whose jobs were in the way, how many minions are free by now, and what to do.
    pub(super) fn busy_paras(&self, cause: &Cause) -> Vec<Para> {
        let engine = self.view.engine();
        let mut by_job: BTreeMap<BlockingJob, Vec<&MinionId>> = BTreeMap::new();
        for minion in &cause.minions {
            if let Some(job) = BlockingJob::of(self.run, minion) {
                by_job.entry(job).or_default().push(minion);
            }
        }
        let mut paras = Vec::new();
        for (job, minions) in by_job.iter().take(JOBS_NAMED) {
            let free = minions.iter().filter(|minion| job.has_ended_on(minion, engine) == Some(true)).count();
            let stands = match free {
                0 => String::new(),
                free if free == minions.len() => "; free now".to_owned(),
                free => format!("; {free} free now"),
            };
            paras.push((Role::Text, format!("{} with {}{stands}", minions.len(), blocking_job(job, engine))));
        }
        if by_job.len() > JOBS_NAMED {
            paras.push((Role::Text, format!("and {}", counted(by_job.len() - JOBS_NAMED, "other job"))));
        }
        if self.view.has_master() && self.run.repeatable_call().is_ok() {
            let [queue, retry] = [Action::Queue, Action::Retry].map(|action| self.keymap.name(action));
            paras.push((
                Role::Running,
                format!("{queue} queues this run behind that; {retry} retries those that are free."),
            ));
        }
        paras
    }
}
