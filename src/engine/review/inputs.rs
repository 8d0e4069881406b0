//! What went into a run on each minion, as the minions digested it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::input_changes::{ListedInput, MinionInputs, Variation};
use crate::salt::inputs::{self, Digests, Input, NoDigests};
use crate::salt::secrets::Masker;
use crate::salt::{MinionId, Value};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FleetInputs {
    /// Each input once, however many minions have it.
    list: Vec<ListedInput>,
    /// Positions in `list`, in the order that the states are declared. Many minions share one layout.
    layouts: Vec<Vec<usize>>,
    minions: BTreeMap<MinionId, MinionDigests>,
    /// Why each of these minions gave no digests.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    unread: BTreeMap<MinionId, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct MinionDigests {
    layout: usize,
    digests: Digests,
}

impl FleetInputs {
    /// `answers` has what each minion returned, if it did.
    pub fn of<'a>(answers: impl IntoIterator<Item = (&'a MinionId, Option<Value<'a>>)>) -> Self {
        let mut builder = Builder::default();
        for (minion, answer) in answers {
            match builder.read(answer) {
                Ok(digests) => drop(builder.fleet.minions.insert(minion.clone(), digests)),
                Err(why) => drop(builder.fleet.unread.insert(minion.clone(), why.to_string())),
            }
        }
        builder.fleet
    }

    /// For when the question could not be put at all.
    pub fn unread(minions: &[MinionId], why: &str) -> Self {
        Self { unread: minions.iter().map(|minion| (minion.clone(), why.to_owned())).collect(), ..Self::default() }
    }

    /// The error is why the minion gave no digests.
    pub fn of_minion(&self, minion: &str) -> Result<MinionInputs<'_>, &str> {
        match self.minions.get(minion) {
            Some(own) => Ok(self.with_names(own)),
            None => Err(self.unread.get(minion).map_or("it was not asked", String::as_str)),
        }
    }

    pub(super) fn each_minion(&self) -> impl Iterator<Item = (&MinionId, MinionInputs<'_>)> {
        self.minions.iter().map(|(minion, own)| (minion, self.with_names(own)))
    }

    fn with_names<'a>(&'a self, own: &'a MinionDigests) -> MinionInputs<'a> {
        MinionInputs { list: &self.list, layout: &self.layouts[own.layout], digests: &own.digests.0 }
    }

    pub(super) fn varying_beyond_the_clock(&self) -> impl Iterator<Item = &Input> {
        self.list.iter().filter(|listed| listed.varies == Some(Variation::Otherwise)).map(|listed| &listed.input)
    }

    /// The environments that the run draws on.
    pub fn environments(&self) -> BTreeSet<&str> {
        self.list.iter().map(|listed| listed.input.environment()).filter(|name| !name.is_empty()).collect()
    }

    /// The minions whose inputs in `other` are not the very same.
    pub fn differing_from<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a MinionId> {
        let differs =
            |minion, own: &MinionDigests| other.minions.get(minion).is_some_and(|it| it.digests != own.digests);
        self.minions.iter().filter(move |(minion, own)| differs(*minion, own)).map(|(minion, _)| minion)
    }

    /// Whether every position points at something, which a file need not promise.
    pub fn is_whole(&self) -> bool {
        let fits = |own: &MinionDigests| self.layouts.get(own.layout).is_some_and(|it| it.len() == own.digests.0.len());
        self.layouts.iter().flatten().all(|&place| place < self.list.len()) && self.minions.values().all(fits)
    }

    /// The first of `minions` for each layout. Between them they have every input that `minions` have.
    pub fn one_of_each_layout<'a>(&self, minions: impl IntoIterator<Item = &'a MinionId>) -> Vec<MinionId> {
        let mut firsts = BTreeMap::new();
        for minion in minions {
            if let Some(own) = self.minions.get(minion) {
                firsts.entry(own.layout).or_insert_with(|| minion.clone());
            }
        }
        firsts.into_values().collect()
    }

    /// Marks what came out differently in `again`, a second reading of some of the minions.
    pub fn note_variation(&mut self, again: &Self) {
        let mut found: HashMap<Input, Variation> = HashMap::default();
        for minion in again.minions.keys() {
            let (Ok(first), Ok(second)) = (self.of_minion(minion), again.of_minion(minion)) else { continue };
            for difference in first.differences(second) {
                if let Some(variation) = difference.change.as_variation() {
                    let known = found.entry(difference.input.clone()).or_insert(variation);
                    *known = variation.max(*known);
                }
            }
        }
        for listed in &mut self.list {
            listed.varies = found.get(&listed.input).copied();
        }
    }

    /// Masks the names. The digests cover the real names, so two that are masked alike are still told apart.
    pub fn mask(&mut self, masker: &Masker) {
        for ListedInput { input, .. } in &mut self.list {
            for text in [&mut input.id, &mut input.sls, &mut input.path] {
                *text = masker.text(text).into_owned();
            }
        }
        for why in self.unread.values_mut() {
            *why = masker.text(why).into_owned();
        }
    }
}

#[derive(Default)]
struct Builder {
    fleet: FleetInputs,
    places: HashMap<Input, usize>,
    /// By the text that the minions wrote, so that each layout is parsed once.
    layouts: HashMap<String, usize>,
}

impl Builder {
    fn read(&mut self, answer: Option<Value>) -> Result<MinionDigests, NoDigests> {
        let text = answer.ok_or(NoDigests::Silent)?.text();
        let (written, digests) = inputs::split_answer(&text)?;
        let layout = match self.layouts.get(written) {
            Some(&layout) => layout,
            None => self.add_layout(written)?,
        };
        if self.fleet.layouts[layout].len() != digests.0.len() {
            return Err(NoDigests::CutShort);
        }
        Ok(MinionDigests { layout, digests })
    }

    fn add_layout(&mut self, written: &str) -> Result<usize, NoDigests> {
        let mut layout = Vec::new();
        for input in inputs::parse_inputs(written)? {
            let list = &mut self.fleet.list;
            layout.push(*self.places.entry(input).or_insert_with_key(|input| {
                list.push(ListedInput { input: input.clone(), varies: None });
                list.len() - 1
            }));
        }
        let place = self.fleet.layouts.len();
        self.fleet.layouts.push(layout);
        self.layouts.insert(written.to_owned(), place);
        Ok(place)
    }
}
