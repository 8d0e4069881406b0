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
    let cells = width.saturating_sub((width / 3).min(32) + 10).max(1);
    let cell = |ms: f64| ((ms / total * cells as f64) as usize).min(cells - 1);
    let bar = |(start, took, state): (f64, f64, crate::engine::results::State)| {
        let from = cell(start);
        let to = cell(start + took);
        let role =
            if state.outcome == Outcome::Unchanged { Role::Muted } else { outcome_sign(state.outcome, false).role };
        (
            role,
            format!(
                "{} {:>6} {}{}",
                pad(state.id, name_width),
                words::millis(took),
                " ".repeat(from),
                "■".repeat((to - from).max(1))
            ),
        )
    };
    std::iter::once((Role::Muted, format!("\nTimeline, {} in all", words::millis(total))))
        .chain(bars.into_iter().map(bar))
        .collect()
}
