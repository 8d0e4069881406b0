//! The lines above the Overview's rows: the counts, the last day's trend, and a bar for each kind of minion.

use std::collections::BTreeMap;

use crate::history::{FleetStatus, MinionVerdict};
use crate::questions::status::report::word;
use crate::tui::canvas::{Line, pad};
use crate::tui::theme::Role;
use crate::tui::words::start_of;

const LEVELS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];
const MOST_KINDS: usize = 4;
const LONGEST_KIND: usize = 8;
/// Best first, as the bars are drawn.
const ORDER: [MinionVerdict; 6] = [
    MinionVerdict::Ok,
    MinionVerdict::Failed,
    MinionVerdict::Drifting,
    MinionVerdict::NoResponse,
    MinionVerdict::Stale,
    MinionVerdict::Unknown,
];

/// The role, and the sign in a bar.
pub fn look_of(condition: MinionVerdict) -> (Role, &'static str) {
    match condition {
        MinionVerdict::Ok => (Role::Good, "█"),
        MinionVerdict::Failed => (Role::Failed, "▓"),
        MinionVerdict::Drifting => (Role::Changed, "▒"),
        MinionVerdict::NoResponse => (Role::Warning, "░"),
        MinionVerdict::Stale | MinionVerdict::Unknown => (Role::Muted, "░"),
    }
}

pub fn tally_line(status: &FleetStatus, width: usize) -> Line {
    let tally = status.tally();
    let counts = ORDER.map(|condition| (condition, tally.of(condition)));
    let shown = counts.into_iter().filter(|(condition, count)| *count > 0 || *condition == MinionVerdict::Failed);
    let line = shown.fold(Line::default(), |line, (condition, count)| {
        let role = if count == 0 { Role::Muted } else { look_of(condition).0 };
        line.add(role, format!("{count} {}  ", word(condition)))
    });
    let line = if tally.muted > 0 { line.add(Role::Muted, format!("{} muted  ", tally.muted)) } else { line };
    let room = width.saturating_sub(line.width() + "failing, 24h ".len());
    let Some(hours_each) = [1, 2, 3].into_iter().find(|hours| status.trend.len() / hours <= room) else { return line };
    let steps: Vec<Option<usize>> =
        status.trend.chunks(hours_each).map(|hours| hours.iter().copied().max().flatten()).collect();
    let most = steps.iter().flatten().max().copied().unwrap_or(0).max(1);
    steps.iter().fold(line.right(Role::Muted, "failing, 24h "), |line, step| match step {
        None => line.right(Role::Muted, " "),
        Some(0) => line.right(Role::Good, LEVELS[0]),
        Some(failing) => line.right(Role::Failed, LEVELS[(failing * (LEVELS.len() - 1)).div_ceil(most)]),
    })
}

/// A minion's kind is the letters that its id begins with, such as `web`. Those with the most trouble come first.
pub fn bars_line(status: &FleetStatus, width: usize) -> Line {
    let mut kinds: BTreeMap<&str, [usize; 5]> = BTreeMap::new();
    for (id, minion) in &status.minions {
        let kind = start_of(id);
        kinds.entry(kind).or_default()[ORDER.iter().position(|it| *it == minion.condition).unwrap_or(0)] += 1;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(_, counts)| std::cmp::Reverse((counts[1], counts.iter().sum::<usize>())));
    if kinds.len() > MOST_KINDS {
        let rest =
            kinds.drain(MOST_KINDS - 1..).fold([0; 5], |sum, (_, it)| std::array::from_fn(|at| sum[at] + it[at]));
        kinds.push(("others", rest));
    }
    let each = (width + 2) / kinds.len().max(1);
    kinds.iter().fold(Line::default(), |line, (kind, counts)| {
        let name = pad(kind, LONGEST_KIND).trim_end().to_owned() + " ";
        let cells = each.saturating_sub(Line::of(Role::Text, &name).width() + 2);
        let gap = if line.width() == 0 { "" } else { "  " };
        line.add(Role::Text, format!("{gap}{name}")).then(bar(counts, cells))
    })
}

/// Each condition that any minion has gets a cell at least, which the largest share gives up.
fn bar(counts: &[usize; 5], cells: usize) -> Line {
    let total = counts.iter().sum::<usize>().max(1);
    let mut widths = counts.map(|count| (count * cells).div_ceil(total));
    while widths.iter().sum::<usize>() > cells
        && let Some(widest) = widths.iter_mut().max()
    {
        *widest -= 1;
    }
    let parts = ORDER.into_iter().map(look_of).zip(widths);
    parts.fold(Line::default(), |line, ((role, sign), width)| line.add(role, sign.repeat(width)))
}
