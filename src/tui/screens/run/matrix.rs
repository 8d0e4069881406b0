//! The matrix: the states in which a run's groups differ, with a column for each group.
//!
//! The minions of a group have the same changes, so one of them stands for all, and the matrix costs the same for any
//! number of minions.

use std::cell::Cell;

use foldhash::HashMap;

use super::letters::GroupLetters;
use crate::engine::Run;
use crate::engine::results::{Group, Outcome, Status, effect_key, without_id};
use crate::salt::MinionId;
use crate::tui::canvas::{Line, columns, cut_middle, pad};
use crate::tui::theme::Role;
use crate::tui::tree::{Move, revision_of};
use crate::tui::words::outcome_sign;

const ID_WIDTH: (usize, usize) = (12, 32);
/// The fold mark and the sign before a state's id.
const LEAD: usize = 4;
/// A bound on the work, far above the groups that any window has room for.
const MOST_COLUMNS: usize = 40;
/// A group that failed is usually small, and by size alone would be out of sight.
const FAILED_GROUPS_FIRST: usize = 3;

/// One way in which a state ended, and the groups in which it did so.
pub struct StateVariant {
    pub outcome: Outcome,
    effect: u64,
    /// A minion that has it, and the state's place among that minion's.
    pub example: (MinionId, usize),
    pub groups: Vec<u64>,
}

pub struct Difference {
    pub key: u64,
    pub id: String,
    pub function: String,
    pub variants: Vec<StateVariant>,
}

impl Difference {
    pub fn worst_outcome(&self) -> Outcome {
        self.variants.iter().map(|variant| variant.outcome).min().unwrap_or(Outcome::Unchanged)
    }
}

#[derive(Default)]
pub struct GroupMatrix {
    /// The groups that have a column, with the text that heads it.
    columns: Vec<(u64, String)>,
    pub differences: Vec<Difference>,
    /// States that change or fail alike in every column.
    pub alike: usize,
    /// How many groups are left out between the first column and the second, and whether more follow the last.
    skipped: Cell<usize>,
    has_more: bool,
    id_width: usize,
    made_from: (u64, u64),
}

impl GroupMatrix {
    /// The largest group always has the first column, to compare the others with. The largest that failed follow.
    pub fn update(&mut self, run: &Run, letters: &GroupLetters, width: usize, news: u64) {
        let wanted = revision_of((news, width, self.skipped.get()));
        if std::mem::replace(&mut self.made_from.0, wanted) == wanted {
            return;
        }
        self.id_width = (width / 3).clamp(ID_WIDTH.0, ID_WIDTH.1);
        let by_size = || run.results.groups().filter(|group| ran_states(run, group));
        let failed = run.results.groups_with(Status::Failed).filter(|group| ran_states(run, group));
        let mut leading: Vec<&Group> = by_size().take(1).chain(failed.take(FAILED_GROUPS_FIRST)).collect();
        leading.dedup_by_key(|group| group.key);
        let rest = by_size().filter(|group| leading.iter().all(|led| led.key != group.key));
        let mut groups = leading.iter().copied().chain(rest);
        let mut groups = groups.next().into_iter().chain(groups.skip(self.skipped.get())).peekable();
        let mut room = width.saturating_sub(LEAD + self.id_width + 2);
        self.columns.clear();
        while self.columns.len() < MOST_COLUMNS
            && let Some(group) = groups.peek()
        {
            let heading = format!("  {}:{}", letters.of(group.key), group.minions.len());
            if heading.len() > room && self.columns.len() >= 2 {
                break;
            }
            room = room.saturating_sub(heading.len());
            self.columns.push((group.key, heading));
            groups.next();
        }
        self.has_more = groups.peek().is_some();
        let examples: Vec<_> = self.shown(run).map(|group| (group.key, group.minions.first())).collect();
        let compared = revision_of(&examples);
        if std::mem::replace(&mut self.made_from.1, compared) != compared {
            self.compare(run);
        }
        // Long ids get the room that the groups have left.
        let longest = self.differences.iter().map(|difference| difference.id.len()).max().unwrap_or(0);
        self.id_width = longest.clamp(self.id_width, self.id_width + room);
    }

    fn shown<'a>(&self, run: &'a Run) -> impl Iterator<Item = &'a Group> {
        self.columns.iter().filter_map(|(key, _)| run.results.group(*key))
    }

    fn compare(&mut self, run: &Run) {
        let mut states = Vec::<Difference>::new();
        let mut places = HashMap::default();
        for (group, minion) in self.shown(run).filter_map(|group| Some((group.key, group.minions.first()?))) {
            for (index, state) in run.results.states(minion).enumerate() {
                if state.outcome == Outcome::Unchanged {
                    continue;
                }
                let id = without_id(state.id, minion);
                let key = revision_of((&id, without_id(&state.name.get(), minion), state.function));
                let place = *places.entry(key).or_insert_with(|| {
                    let id = id.into_owned();
                    let function = state.function.to_owned();
                    states.push(Difference { key, id, function, variants: Vec::new() });
                    states.len() - 1
                });
                let variants = &mut states[place].variants;
                let effect = effect_key(minion, &state);
                match variants.iter_mut().find(|variant| variant.effect == effect) {
                    Some(variant) if variant.groups.last() == Some(&group) => {}
                    Some(variant) => variant.groups.push(group),
                    None => {
                        let example = (minion.clone(), index);
                        variants.push(StateVariant { outcome: state.outcome, effect, example, groups: vec![group] });
                    }
                }
            }
        }
        let all = states.len();
        states.retain(|state| !matches!(&state.variants[..], [only] if only.groups.len() == self.columns.len()));
        states.sort_by_key(Difference::worst_outcome);
        self.alike = all - states.len();
        self.differences = states;
    }

    pub fn revision(&self) -> u64 {
        self.made_from.1
    }

    pub fn difference(&self, key: u64) -> Option<&Difference> {
        self.differences.iter().find(|difference| difference.key == key)
    }

    pub fn group_count(&self) -> usize {
        self.columns.len()
    }

    pub fn is_partial(&self) -> bool {
        self.has_more || self.skipped.get() > 0
    }

    pub fn heading(&self) -> Line {
        let line = Line::of(Role::Muted, pad("    STATE", LEAD + self.id_width));
        let line = self.columns.iter().fold(line, |line, (_, heading)| {
            let (letter, size) = heading.split_once(':').unwrap_or_default();
            line.add(Role::Heading, letter).add(Role::Muted, format!(":{size}"))
        });
        line.add(Role::Key, if self.has_more { " ›" } else { "" })
    }

    /// A number after the sign tells apart the ways in which a state changed or failed. `id` is the state's, masked.
    pub fn line(&self, difference: &Difference, id: &str) -> Line {
        let sign = outcome_sign(difference.worst_outcome(), false);
        let id = pad(&cut_middle(id, self.id_width), self.id_width);
        let line = Line::of(sign.role, format!("{} ", sign.glyph)).add(Role::Text, id);
        self.columns.iter().fold(line, |line, (group, heading)| {
            let (role, cell) = match difference.variants.iter().position(|variant| variant.groups.contains(group)) {
                Some(place) => (outcome_sign(difference.variants[place].outcome, false).role, mark(difference, place)),
                None => (Role::Muted, "·".to_owned()),
            };
            line.add(role, format!("  {cell}{}", " ".repeat(heading.len().saturating_sub(2 + columns(&cell)))))
        })
    }

    /// Left and right bring other groups into the columns. None if the move is not one for that.
    pub fn scroll(&self, movement: Move) -> Option<bool> {
        let skipped = self.skipped.get();
        match movement {
            Move::Fold if skipped > 0 => self.skipped.set(skipped - 1),
            Move::Unfold if self.has_more => self.skipped.set(skipped + 1),
            _ => return None,
        }
        Some(true)
    }
}

/// The sign of one variant, such as `~` or `~2`.
pub fn mark(difference: &Difference, variant: usize) -> String {
    let outcome = difference.variants[variant].outcome;
    let alike = |variants: &[StateVariant]| variants.iter().filter(|other| other.outcome == outcome).count();
    let glyph = outcome_sign(outcome, false).glyph;
    match alike(&difference.variants) {
        1 => glyph.to_owned(),
        _ => format!("{glyph}{}", alike(&difference.variants[..=variant])),
    }
}

/// A group of minions whose SLS did not render has nothing to compare.
pub fn ran_states(run: &Run, group: &Group) -> bool {
    group.minions.first().is_some_and(|minion| run.results.states(minion).len() > 0)
}
