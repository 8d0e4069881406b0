//! What we leave behind on the fleet, said on the way out.

use crate::document::words::{counted, folded};
use crate::engine::{Phase, Run};
use crate::salt::text::clean_line;
use crate::session::View;

const OTHERS_NAMED: usize = 3;
const IDS_WIDTH: usize = 50;

/// The jobs that still run and how to reattach, and the minions that a rollout never reached.
pub fn exit_summary(view: &View) -> Vec<String> {
    let runs = &view.engine.runs;
    let is_ours = |run: &&Run| run.rollout.is_some() || runs.watched == Some(run.id);
    let (ours, others): (Vec<&Run>, Vec<&Run>) =
        if view.has_master() { runs.active().partition(is_ours) } else { Default::default() };
    let others = others.into_iter().rev().filter(|run| run.runs_states()).take(OTHERS_NAMED);
    let options = &view.label.options;
    let ends_with_us = view.label.options.contains("--demo");
    let locked =
        |folder: &std::path::Path| format!("Not saved: another process holds the lock on {}", folder.display());
    let mut lines = Vec::from_iter(view.locked_folder.map(locked));
    for run in ours.into_iter().chain(others) {
        let running = run.slots().values().filter(|slot| slot.phase == Phase::Running);
        if let Some(jid) = running.filter_map(|slot| slot.jid.as_ref()).max() {
            let stands = if runs.is_unconfirmed(jid) { "may be running" } else { "still runs" };
            let minions = counted(run.tally().of(Phase::Running), "minion");
            let place = if run.is_runner() { "the master" } else { &minions };
            lines.push(format!("Job {jid} ({}) {stands} on {place}.", run.title()));
            if !ends_with_us {
                lines.push(format!("  Reattach: saltdeck{options} watch {jid}"));
            }
        }
        let unsent = run.minions_where(|slot| slot.phase == Phase::Queued);
        if !unsent.is_empty() {
            lines.push(format!("Never sent to {}: {}", counted(unsent.len(), "minion"), folded(&unsent, IDS_WIDTH)));
            if !ends_with_us && !run.is_preview() {
                lines.push(format!("  Go on: saltdeck{options} resume"));
            }
        }
    }
    lines.iter().map(|line| clean_line(line).into_owned()).collect()
}
