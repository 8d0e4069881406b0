//! The minions by their value of one grain.

use foldhash::HashMap;

use crate::salt::secrets::Masker;
use crate::salt::{Data, Grains, MinionId, Value};

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct GrainGroup {
    /// Masked where it looks secret. None for the minions that lack the grain.
    pub value: Option<Data>,
    /// In the order that they were given.
    pub minions: Vec<MinionId>,
}

impl GrainGroup {
    pub fn text(&self) -> Option<String> {
        self.value.as_ref().map(|value| value.value().text().into_owned())
    }
}

/// Largest first. A minion whose grain is a list counts once under each item.
pub fn group_by_grain<'a>(
    minions: impl Iterator<Item = (&'a MinionId, Option<&'a Grains>)>,
    path: &str,
    masker: &Masker,
) -> Vec<GrainGroup> {
    let is_secret = masker.looks_secret(path);
    let mut groups: Vec<GrainGroup> = Vec::new();
    let mut places: HashMap<Option<&[u8]>, usize> = HashMap::default();
    let mut add = |minion: &MinionId, value: Option<Value<'a>>| {
        let place = *places.entry(value.map(Value::bytes)).or_insert_with(|| {
            let masked = |value| if is_secret { Masker::everything(value) } else { masker.value(value) };
            groups.push(GrainGroup { value: value.map(masked), minions: Vec::new() });
            groups.len() - 1
        });
        if groups[place].minions.last() != Some(minion) {
            groups[place].minions.push(minion.clone());
        }
    };
    for (minion, grains) in minions {
        match grains.and_then(|grains| grains.at(path)).filter(|value| !value.is_null()) {
            Some(list) if list.is_list() && list.is_truthy() => {
                for item in list.items() {
                    add(minion, Some(item));
                }
            }
            value => add(minion, value),
        }
    }
    groups.sort_by_key(|group| (std::cmp::Reverse(group.minions.len()), group.value.is_none()));
    groups
}
