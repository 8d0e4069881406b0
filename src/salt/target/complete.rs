//! Completes the last word of a typed target.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;

use super::compound::Prefixed;
use super::matcher::Subject;
use super::nodegroup::Nodegroups;
use super::pillar::PillarKeys;
use crate::salt::grains::Grains;
use crate::salt::text;
use crate::salt::value::Value;

/// Whole replacement lines for `typed`, completing its last word: grain names and values, nodegroups and ids.
/// What most minions have comes first. Pillar values are secret, so only pillar keys are offered, and only
/// if `pillar_keys` is for the [`pillar_path`] of `typed`.
pub fn complete<'a>(
    typed: &str,
    fleet: impl Iterator<Item = Subject<'a>>,
    nodegroups: &Nodegroups,
    pillar_keys: Option<&PillarKeys>,
    most: usize,
) -> Vec<String> {
    let LastWord { letter, delimiter, path, begun } = LastWord::of(typed);
    let mut offers = Offers { begun, counts: HashMap::default() };
    match letter {
        'N' => {
            for name in nodegroups.keys() {
                offers.add(name.into(), Offer::Name);
            }
        }
        'L' | 'E' => {
            for minion in fleet.filter(|minion| !path.contains(&minion.id)) {
                offers.add(minion.id.into(), Offer::Name);
            }
        }
        'G' | 'P' => {
            for value in fleet.filter_map(|minion| at(minion.grains?, &path)) {
                offers.add_keys(value);
                offers.add_values(value);
            }
        }
        'I' | 'J' => {
            for (name, count) in pillar_keys.into_iter().filter(|keys| keys.path == path).flat_map(|keys| &keys.counts)
            {
                if offers.fits(name.as_bytes()) {
                    offers.counts.insert((name.into(), Offer::Key), *count);
                }
            }
        }
        _ => {}
    }
    let kept = &typed[..typed.len() - offers.begun.len()];
    let mut ranked: Vec<_> = offers.counts.into_iter().map(|(offer, count)| (Reverse(count), offer)).collect();
    ranked.sort_unstable();
    let line = |(_, (name, offer)): (_, (Cow<str>, Offer))| match offer {
        _ if name.contains(text::is_control) => None,
        Offer::Value if letter == 'P' => {
            Some(format!("{kept}{}", regex::escape(&name).replace(char::is_whitespace, r"\s")))
        }
        Offer::Value => Some(format!("{kept}{}", literal_glob(&name))),
        // A minion chooses its id and grain names, so one that would be read as syntax is not offered.
        _ if !is_inert(&name) || name.contains(delimiter) => None,
        Offer::Key => Some(format!("{kept}{name}{delimiter}")),
        Offer::Name => Some(format!("{kept}{name}")),
    };
    ranked.into_iter().filter_map(line).take(most).collect()
}

/// The path whose keys would complete `typed`, if its last word is a pillar term.
pub fn pillar_path(typed: &str) -> Option<Vec<String>> {
    let word = LastWord::of(typed);
    matches!(word.letter, 'I' | 'J').then(|| word.path.into_iter().map(str::to_owned).collect())
}

/// The word that is being typed: the parts of it that are whole, and the one that is only begun.
struct LastWord<'a> {
    letter: char,
    delimiter: char,
    path: Vec<&'a str>,
    begun: &'a str,
}

impl<'a> LastWord<'a> {
    fn of(typed: &'a str) -> Self {
        let word = typed.rsplit(char::is_whitespace).next().unwrap_or_default();
        let (letter, delimiter, pattern) = match Prefixed::read(word) {
            Some(Prefixed { letter, delimiter, pattern }) if "GPIJ".contains(letter) => (letter, delimiter, pattern),
            Some(Prefixed { letter, pattern, .. }) => (letter, ',', pattern),
            None => ('L', ',', word),
        };
        let mut path: Vec<&str> = pattern.split(delimiter).collect();
        Self { letter, delimiter, begun: path.pop().unwrap_or_default(), path }
    }
}

fn is_inert(name: &str) -> bool {
    !super::compound::is_syntax(name)
        && !name.contains(|letter: char| letter.is_whitespace() || "*?[()|".contains(letter))
}

fn literal_glob(value: &str) -> String {
    let literal = |letter: char| match letter {
        '*' | '?' | '[' => format!("[{letter}]"),
        _ if letter.is_whitespace() => "?".to_owned(),
        _ => letter.to_string(),
    };
    value.chars().map(literal).collect()
}

fn at<'a>(data: &'a Grains, path: &[&str]) -> Option<Value<'a>> {
    let Some((first, rest)) = path.split_first() else { return Some(data.all()) };
    rest.iter().try_fold(data.find(first)?, |value, key| value.find(key))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Offer {
    Name,
    Key,
    Value,
}

struct Offers<'a> {
    begun: &'a str,
    counts: HashMap<(Cow<'a, str>, Offer), usize>,
}

impl<'a> Offers<'a> {
    fn fits(&self, name: &[u8]) -> bool {
        !name.is_empty()
            && name.get(..self.begun.len()).is_some_and(|start| start.eq_ignore_ascii_case(self.begun.as_bytes()))
    }

    fn add(&mut self, name: Cow<'a, str>, offer: Offer) {
        if self.fits(name.as_bytes()) {
            *self.counts.entry((name, offer)).or_default() += 1;
        }
    }

    fn add_keys(&mut self, map: Value<'a>) {
        for (key, _) in map.entries() {
            if key.raw_text().is_none_or(|name| self.fits(name)) {
                self.add(key.text(), Offer::Key);
            }
        }
    }

    fn add_values(&mut self, value: Value<'a>) {
        for scalar in value.items().chain([value]).filter(|item| !item.is_map() && !item.is_list()) {
            self.add(scalar.text(), Offer::Value);
        }
    }
}
