//! What we leave behind on the fleet, said on the way out.

use super::{News, Session};
use crate::engine::{Notice, Phase, Run};
use crate::salt::MinionId;
use crate::salt::text::clean_line;

const OTHERS_NAMED: usize = 3;

impl Session {
    /// Problems not yet shown, the jobs that still run and how to reattach, and the minions that a rollout never reached.
    pub fn exit_summary(&self) -> Vec<String> {
        if self.live.is_none() {
            return Vec::new();
        }
        let watched = |run: &Run| self.engine.runs.watched == Some(run.id);
        let (ours, others): (Vec<&Run>, Vec<&Run>) =
            self.engine.runs.active().partition(|run| run.rollout.is_some() || watched(run));
        let others = others.into_iter().rev().filter(|run| run.runs_states()).take(OTHERS_NAMED);
        let (options, ends_with_us) = (&self.label.options, self.label.options.contains("--demo"));
        let problem =
            |news: &News| if let News::Engine(Notice::Problem(why)) = news { Some(why.clone()) } else { None };
        let mut lines: Vec<String> = self.news.iter().filter_map(problem).collect();
        for run in ours.into_iter().chain(others) {
            let running = run.tally().of(Phase::Running);
            let slots = run.slots().values().filter(|slot| slot.phase == Phase::Running);
            if let Some(jid) = slots.filter_map(|slot| slot.jid.as_ref()).max() {
                let stands = if self.engine.runs.is_unconfirmed(jid) { "may be running" } else { "still runs" };
                let place = if run.is_runner() { "the master".to_owned() } else { counted(running, "minion") };
                lines.push(format!("Job {jid} ({}) {stands} on {place}.", run.title()));
                lines.extend((!ends_with_us).then(|| format!("  Reattach: saltdeck{options} watch {jid}")));
            }
            let unsent = run.minions_where(|slot| slot.phase == Phase::Queued);
            if !unsent.is_empty() {
                lines.push(format!(
                    "Never sent to {}: {}",
                    counted(unsent.len(), "minion"),
                    named(&unsent, usize::MAX)
                ));
                lines
                    .extend((!ends_with_us && !run.is_preview()).then(|| format!("  Go on: saltdeck{options} resume")));
            }
        }
        lines.iter().map(|line| clean_line(line).into_owned()).collect()
    }
}

/// `1 minion`, `3 minions`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` ids, and how many more there are.
pub fn named<'a>(minions: impl IntoIterator<Item = &'a MinionId, IntoIter: ExactSizeIterator>, most: usize) -> String {
    let minions = minions.into_iter();
    let count = minions.len();
    named_first(minions, count, most)
}

/// As [`named`], for `count` minions that would be slow to list in full.
pub fn named_first<'a>(minions: impl Iterator<Item = &'a MinionId>, count: usize, most: usize) -> String {
    let more = count.saturating_sub(most);
    let shown = minions.take(most).map(|id| clean_line(id)).collect::<Vec<_>>().join(" ");
    if more > 0 { format!("{shown} +{more}") } else { shown }
}
