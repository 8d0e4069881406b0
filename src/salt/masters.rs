//! The masters that a minion is set to use.

use std::collections::BTreeSet;

use super::input_templates::MASTERS;
use super::text::excerpt;
use super::{Call, Grains, Value};

/// The name of each master, in the minion's order. Two names with one address are one master.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MasterList(pub Vec<String>);

impl MasterList {
    /// The answer is empty for a minion that has one master.
    pub fn call() -> Call {
        Call::of_template(&MASTERS)
    }

    pub fn is_asked_by(call: &Call) -> bool {
        call.get("string").is_some_and(|template| template.text() == MASTERS.fixed[0].1)
    }

    pub fn of_answer(answer: Value) -> Self {
        Self::distinct(answer.items().filter_map(|pair| Some((pair.items().next()?, pair.items().nth(1)?))))
    }

    /// The grain is a list only as a failover minion first connects, and after `salt-call`. Otherwise it is the
    /// minion's name for this master, which says nothing of others.
    pub fn of_grains(grains: &Grains) -> Self {
        Self::distinct(grains.find("master").into_iter().flat_map(Value::items).map(|name| (name, name)))
    }

    fn distinct<'a>(names_and_addresses: impl Iterator<Item = (Value<'a>, Value<'a>)>) -> Self {
        let mut addresses = BTreeSet::new();
        let mut names = Vec::new();
        for (name, address) in names_and_addresses {
            if addresses.insert(address.text().to_lowercase()) {
                names.push(excerpt(&name.text()));
            }
        }
        Self(names)
    }
}
