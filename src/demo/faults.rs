//! The faults that are switched on, and how often each strikes.

use std::time::Duration;

use fastrand::Rng;

#[derive(Default)]
pub struct Faults {
    pub lose_answer: Chance,
    pub lose_publish: Chance,
    pub drop: Chance,
    pub duplicate: Chance,
    pub delay: (Chance, Duration),
    pub reorder: Chance,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a count such as 3 or a share such as 10%")]
pub struct NotAChance(String);

/// How often a fault strikes.
#[derive(Clone, Copy)]
pub enum Chance {
    Next(u32),
    Percent(u8),
}

impl Default for Chance {
    fn default() -> Self {
        Self::Next(0)
    }
}

impl Chance {
    pub fn strikes(&mut self, rng: &mut Rng) -> bool {
        match self {
            Self::Next(left) => std::mem::replace(left, left.saturating_sub(1)) > 0,
            Self::Percent(percent) => rng.u8(..100) < *percent,
        }
    }

    pub fn parse(words: &[&str]) -> Result<Self, NotAChance> {
        let chance = match words {
            [] => Some(Self::Next(1)),
            [word] => match word.strip_suffix('%') {
                Some(percent) => percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
                None => word.parse().ok().map(Self::Next),
            },
            _ => None,
        };
        chance.ok_or_else(|| NotAChance(words.join(" ")))
    }
}
