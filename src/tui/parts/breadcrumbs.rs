//! The way to the page in front, so that Esc is never a surprise.

use crate::tui::canvas::{Line, columns};
use crate::tui::theme::Role;

const SEPARATOR: &str = " › ";

/// `Fleet › web01 › `, to stand before a page's own title. Where `room` is short, the earliest steps give way.
pub fn breadcrumbs(trail: &[String], room: usize) -> Line {
    let width = |steps: &[String]| steps.iter().map(|step| columns(step) + columns(SEPARATOR)).sum::<usize>();
    let first = (0..trail.len()).find(|first| width(&trail[*first..]) <= room).unwrap_or(trail.len());
    let steps = (first > 0).then_some("…").into_iter().chain(trail[first..].iter().map(String::as_str));
    steps.fold(Line::default(), |line, step| line.add(Role::Muted, step).add(Role::Muted, SEPARATOR))
}
