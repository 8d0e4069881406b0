//! When each of a minion's states ran, as bars.

use crate::engine::Run;
use crate::engine::results::Outcome;
use crate::tui::canvas::{Para, pad};
use crate::tui::theme::Role;
use crate::tui::words::{self, outcome_sign};

/// When a minion's states ran and for how long: the `most` that took longest, in their order.
pub(super) fn timeline(run: &Run, minion: &str, width: usize, most: usize) -> Vec<Para> {
    let mut total = 0.0;
    let mut bars = Vec::new();
    for state in run.results.states(minion) {
        let took = f64::from(state.duration_ms.filter(|ms| ms.is_finite() && *ms > 0.0).unwrap_or(0.0));
        bars.push((total, took, state));
        total += took;
    }
    if total <= 0.0 {
        return Vec::new();
    }
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    bars.truncate(most);
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    let name_width = (width / 3).min(32);
    let cells = width.saturating_sub(name_width + 10).max(1);
    let cell = |ms: f64| ((ms / total * cells as f64) as usize).min(cells - 1);
    let mut paras = vec![(Role::Muted, format!("\nTimeline, {} in all", words::millis(total)))];
    for (start, took, state) in bars {
        let bar = " ".repeat(cell(start)) + &"■".repeat((cell(start + took) - cell(start)).max(1));
        let is_quiet = state.outcome == Outcome::Unchanged;
        let role = if is_quiet { Role::Muted } else { outcome_sign(state.outcome, false).role };
        paras.push((role, format!("{} {:>6} {bar}", pad(state.id, name_width), words::millis(took))));
    }
    paras
}
