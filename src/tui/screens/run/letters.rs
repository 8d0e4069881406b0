//! The letters of a run's groups.

use foldhash::HashMap;

use crate::engine::results::Group;
use crate::engine::{Phase, Run};
use crate::tui::words::PHASES;

/// A group keeps the letter that it was first shown with, so that "group B" means one thing while returns arrive. Groups
/// that appear together are lettered with the largest first, and then in the order of the list.
#[derive(Default)]
pub struct GroupLetters {
    by_key: HashMap<u64, usize>,
    lettered_at: Option<u64>,
}

impl GroupLetters {
    /// Letters the groups that are new. It looks only when `revision` has changed.
    pub fn update(&mut self, run: &Run, revision: u64, is_lettered: impl Fn(&str) -> bool) {
        if self.lettered_at.replace(revision) == Some(revision) {
            return;
        }
        let largest = run.results.groups().take(1);
        for group in largest
            .chain(listed_groups(run))
            .filter(|group| group.minions.first().is_some_and(|first| is_lettered(first)))
        {
            let next = self.by_key.len();
            self.by_key.entry(group.key).or_insert(next);
        }
    }

    pub fn of(&self, group: u64) -> String {
        self.by_key.get(&group).map(|index| letters(*index)).unwrap_or_default()
    }
}

/// In a preview the largest group is the one to read first. In a real run, what failed is.
pub fn listed_groups(run: &Run) -> Box<dyn Iterator<Item = &Group> + '_> {
    let results = &run.results;
    if run.is_preview() {
        return Box::new(results.groups());
    }
    let statuses = PHASES.into_iter().filter_map(|phase| if let Phase::Done(it) = phase { Some(it) } else { None });
    Box::new(statuses.filter(|it| results.returned(*it) > 0).flat_map(|status| results.groups_with(status)))
}

/// A, B, … Z, AA.
fn letters(index: usize) -> String {
    let last = char::from(b'A' + (index % 26) as u8);
    if index < 26 { last.to_string() } else { format!("{}{last}", letters(index / 26 - 1)) }
}
