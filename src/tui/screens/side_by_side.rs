//! What differs between two minions: their results in a run, and their grains.

use std::collections::{BTreeMap, BTreeSet};

use super::minion::grain_lines;
use crate::document::words::counted;
use crate::document::{Document, Node};
use crate::engine::Run;
use crate::engine::results::State;
use crate::salt::MinionId;
use crate::tui::canvas::{columns, pad};
use crate::tui::pane::Viewport;
use crate::tui::theme::Role;
use crate::tui::words;

/// Two levels of the tree take six columns, and two spaces part the three cells.
const MARGINS: usize = 8;

/// One minion's values, by their names.
type NamedValues = BTreeMap<String, String>;

pub fn page(pair: [&MinionId; 2], run: Option<&Run>, view: Viewport) -> Document {
    let room = view.width.saturating_sub(MARGINS);
    let results = run.filter(|run| pair.iter().all(|id| run.results.reply(id).is_some())).map(|run| {
        section(&format!("Results of {}", run.title()), pair, &pair.map(|id| results_of(id, run, view)), room)
    });
    let grains = pair.map(|id| view.engine().fleet.get(id).into_iter().flat_map(|it| grain_lines(it, view)).collect());
    let nodes = results.into_iter().chain([section("Grains", pair, &grains, room)]).collect();
    Document::new(format!("{} and {}", pair[0], pair[1]), String::new(), nodes)
}

fn results_of(minion: &MinionId, run: &Run, view: Viewport) -> NamedValues {
    let secrets = run.screen_masker(view.masker());
    let said = |state: State| {
        let word = words::outcome_sign(state.outcome, run.is_preview()).word;
        let whole = state.comment.get();
        let comment = if state.outcome.is_failure() { whole.lines().next().unwrap_or_default() } else { "" };
        (format!("{} {}", secrets.text(state.id), state.function), format!("{word} {}", secrets.text(comment)))
    };
    run.results.states(minion).map(said).collect()
}

fn section(title: &str, pair: [&MinionId; 2], sides: &[NamedValues; 2], room: usize) -> Node {
    let names: BTreeSet<&String> = sides.iter().flat_map(BTreeMap::keys).collect();
    let cells = |name: &String| sides.each_ref().map(|side| side.get(name).map_or("(none)", String::as_str));
    let differing: Vec<&String> = names.iter().copied().filter(|name| cells(name)[0] != cells(name)[1]).collect();
    let name_width = differing.iter().map(|name| columns(name) + 1).max().unwrap_or(0).min(room / 3);
    let column = (room - name_width) / 2;
    let row = |name: &str, [left, right]: [&str; 2]| {
        format!("{} {} {}", pad(name, name_width), pad(left, column), pad(right, column).trim_end())
    };
    // What is too long for its column is cut there, and stands in full beneath the row.
    let difference = |name: &&String| {
        let is_cut = columns(name) > name_width || cells(name).iter().any(|cell| columns(cell) > column);
        let in_full = pair.iter().zip(cells(name)).map(|(id, cell)| Node::entry(format!("{id}: "), cell));
        let in_full = std::iter::once(Node::new(*name, Role::Muted)).chain(in_full);
        let shown = from_their_difference(cells(name), column);
        let node = Node::plain(row(name, shown.each_ref().map(String::as_str)));
        if is_cut { node.folded(in_full) } else { node }
    };
    let heading = (!differing.is_empty()).then(|| Node::new(row("", pair.map(|id| &**id)), Role::Muted));
    let title =
        format!("{title}: {}, {} the same", counted(differing.len(), "difference"), names.len() - differing.len());
    Node::new(title, Role::Heading).unfolded(heading.into_iter().chain(differing.iter().map(difference)))
}

/// Two long values that begin alike lose that beginning, so that their columns show where they differ.
fn from_their_difference(cells: [&str; 2], column: usize) -> [String; 2] {
    let alike = cells[0].chars().zip(cells[1].chars()).take_while(|(left, right)| left == right).count();
    let too_long_by = cells.map(|cell| columns(cell).saturating_sub(column)).into_iter().max().unwrap_or(0);
    // The ellipsis takes the place of one more letter.
    match alike.saturating_sub(column / 2).min(too_long_by + 1) {
        ..2 => cells.map(str::to_owned),
        dropped => cells.map(|cell| std::iter::once('…').chain(cell.chars().skip(dropped)).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::from_their_difference;

    #[test]
    fn a_shared_beginning_gives_way_only_where_it_would_hide_the_difference() {
        for (cells, expected) in [
            (["/srv/web01", "/srv/web02"], ["/srv/web01", "/srv/web02"]),
            (["/srv/shop/releases/41", "/srv/shop/releases/42"], ["…releases/41", "…releases/42"]),
            (["1.2, and a long tail", "1.3, and a long tail"], ["1.2, and a long tail", "1.3, and a long tail"]),
            (["é is alike: a, a long tail", "é is alike: b"], ["…like: a, a long tail", "…like: b"]),
        ] {
            assert_eq!(from_their_difference(cells, 12), expected);
        }
    }
}
