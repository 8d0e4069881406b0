//! What is missing from an input, and what in it could not be read. Either keeps a report from being a success.

use std::ops::RangeInclusive;

/// Stretches this close together are told as one.
const GAP: usize = 20;
const MOST_TOLD: usize = 5;

struct Stretch {
    lines: RangeInclusive<usize>,
    why: Option<String>,
}

#[derive(Default)]
pub(super) struct Damage {
    cut: Option<String>,
    unread: Vec<Stretch>,
    /// How many of the stretches stand before the last return.
    settled: usize,
}

impl Damage {
    pub fn cut(&mut self, how: String) {
        self.cut.get_or_insert_with(|| format!("The file is cut short: {how}."));
    }

    pub fn unread(&mut self, lines: RangeInclusive<usize>, why: Option<String>) {
        let is_near = |last: &&mut Stretch| (*last.lines.start()..=last.lines.end() + GAP).contains(lines.start());
        match self.unread[self.settled..].last_mut().filter(is_near) {
            Some(last) => {
                last.lines = *last.lines.start()..=*last.lines.end().max(lines.end());
                last.why = last.why.take().or(why);
            }
            None => self.unread.push(Stretch { lines, why }),
        }
    }

    /// A return has ended, and so no later summary counts the lines before it.
    pub fn settle(&mut self) {
        self.settled = self.unread.len();
    }

    /// The lines since the last return are states that a summary has counted.
    pub fn account_for_recent(&mut self) {
        self.unread.truncate(self.settled);
    }

    /// The first reason that a parser gave, which starts with its line.
    pub fn first_error(&self) -> Option<&str> {
        self.unread.iter().find_map(|stretch| stretch.why.as_deref())
    }

    pub fn sentences(&self) -> Vec<String> {
        let tell = |Stretch { lines, why }: &Stretch| {
            let why = why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
            match (lines.start(), lines.end()) {
                (first, last) if first == last => {
                    format!("Line {first} looks like Salt's output and could not be read{why}.")
                }
                (first, last) => format!("Lines {first} to {last} look like Salt's output and could not be read{why}."),
            }
        };
        let more = self.unread.get(MOST_TOLD).map(|next| {
            format!("Nor could {} more places, from line {} on.", self.unread.len() - MOST_TOLD, next.lines.start())
        });
        self.cut.iter().cloned().chain(self.unread.iter().take(MOST_TOLD).map(tell)).chain(more).collect()
    }
}
