//! The latest events, bounded by size, with repeats folded.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use jiff::Timestamp;

use super::time::elapsed;
use crate::salt::{Event, JobEvent};

/// A repeat later than this starts a line of its own, so that a line's time still means something.
const FOLD_WITHIN: Duration = Duration::from_secs(60);
const RATE_SECONDS: usize = 60;

#[derive(Debug)]
pub enum Body {
    Event(Event),
    /// A marker that saltdeck added: a gap, or a frame that was dropped.
    Mark(String),
}

#[derive(Debug)]
pub struct LoggedEvent {
    pub number: u64,
    pub time: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    /// A return that we judged bad.
    pub bad: bool,
    /// The first of its repeats.
    pub body: Body,
    fold: Option<u64>,
}

#[derive(Debug)]
pub struct EventLog {
    lines: VecDeque<LoggedEvent>,
    folds: HashMap<u64, u64>,
    bytes: usize,
    most_bytes: usize,
    /// Events in each of the last seconds, newest last.
    rate: VecDeque<(i64, u64)>,
    pub received: u64,
    /// Frames that were garbage or past a limit.
    pub dropped: u64,
    /// Lines that have left the log to make room.
    pub expired: u64,
}

impl EventLog {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self {
            lines: VecDeque::new(),
            folds: HashMap::default(),
            rate: VecDeque::new(),
            bytes: 0,
            most_bytes,
            received: 0,
            dropped: 0,
            expired: 0,
        }
    }

    pub fn lines(&self) -> &VecDeque<LoggedEvent> {
        &self.lines
    }

    pub fn line(&self, number: u64) -> Option<&LoggedEvent> {
        self.lines.get(number.checked_sub(self.expired)? as usize)
    }

    /// The number that the next line will have.
    pub fn end(&self) -> u64 {
        self.expired + self.lines.len() as u64
    }

    /// Events per second for the `seconds` whole seconds before `now`, oldest first.
    pub fn rates(&self, now: Timestamp, seconds: i64) -> Vec<u64> {
        let count = |second| self.rate.iter().find(|(at, _)| *at == second).map_or(0, |(_, count)| *count);
        (now.as_second() - seconds..now.as_second()).map(count).collect()
    }

    pub(super) fn push(&mut self, now: Timestamp, event: &Event, bad: bool) {
        self.received += 1;
        match self.rate.back_mut() {
            Some((second, count)) if *second == now.as_second() => *count += 1,
            _ => self.rate.push_back((now.as_second(), 1)),
        }
        self.rate.drain(..self.rate.len().saturating_sub(RATE_SECONDS));
        let fold = fold_key(event);
        let earlier = fold.and_then(|key| self.folds.get(&key)?.checked_sub(self.expired));
        match earlier.and_then(|index| self.lines.get_mut(index as usize)) {
            Some(line) if elapsed(line.time, now) < FOLD_WITHIN => {
                line.count += 1;
                line.last = now;
            }
            _ if event.size() > self.most_bytes / 4 => {
                self.mark(now, format!("{} is too large to keep here ({} bytes)", event.tag(), event.size()));
            }
            _ => self.append(now, Body::Event(event.detached()), bad, fold),
        }
    }

    pub(super) fn mark(&mut self, now: Timestamp, text: String) {
        self.append(now, Body::Mark(text), true, None);
    }

    fn append(&mut self, time: Timestamp, body: Body, bad: bool, fold: Option<u64>) {
        let line = LoggedEvent { number: self.end(), time, last: time, count: 1, bad, body, fold };
        self.folds.extend(fold.map(|key| (key, line.number)));
        self.bytes += line.size();
        self.lines.push_back(line);
        while self.bytes > self.most_bytes
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.size();
            self.expired += 1;
            if let Some(key) = oldest.fold.filter(|key| self.folds.get(key) == Some(&oldest.number)) {
                self.folds.remove(&key);
            }
        }
    }
}

impl LoggedEvent {
    fn size(&self) -> usize {
        2 * size_of::<Self>()
            + match &self.body {
                Body::Event(event) => event.size(),
                Body::Mark(text) => text.len(),
            }
    }
}

/// Equal for events that say the same again: a job's progress, or anything that differs only in its time.
fn fold_key(event: &Event) -> Option<u64> {
    let hasher = FixedState::default();
    match event.job_event() {
        Some(JobEvent::Progress { jid, .. }) => Some(hasher.hash_one(jid)),
        Some(_) => None,
        None => {
            let timeless =
                event.data.value().entries().filter(|(key, _)| !matches!(key.raw_text(), Some(b"_stamp" | b"ts")));
            Some(hasher.hash_one((event.tag(), timeless.collect::<Vec<_>>())))
        }
    }
}
