//! Sets of a summary's minions, at one bit each.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct MinionSet(Vec<u8>);

impl MinionSet {
    pub fn contains(&self, position: usize) -> bool {
        self.0.get(position / 8).is_some_and(|byte| byte >> (position % 8) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len() * 8).filter(|&position| self.contains(position))
    }

    #[inline]
    pub(super) fn insert(&mut self, position: usize) {
        if position / 8 >= self.0.len() {
            self.0.resize(position / 8 + 1, 0);
        }
        self.0[position / 8] |= 1 << (position % 8);
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl FromIterator<usize> for MinionSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut set = Self::default();
        positions.into_iter().for_each(|position| set.insert(position));
        set
    }
}

impl From<MinionSet> for String {
    fn from(set: MinionSet) -> Self {
        STANDARD.encode(set.0)
    }
}

impl TryFrom<String> for MinionSet {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        STANDARD.decode(text).map(Self)
    }
}
