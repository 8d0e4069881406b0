//! Events on their way to the bus.

use jiff::{SignedDuration, Timestamp};

use super::pack::Map;
use crate::master::frame::{Framing, write_event};
use crate::salt::{Data, Value};

/// Salt's default `max_event_size`.
const MAX_EVENT_SIZE: usize = 1 << 20;

/// Collects the frames of one turn of the simulation, so that they leave in one write.
pub struct EventQueue {
    pub frames: Vec<u8>,
    now: Timestamp,
    stamp: String,
}

impl EventQueue {
    pub fn new() -> Self {
        let mut outbox = Self { frames: Vec::new(), now: Timestamp::UNIX_EPOCH, stamp: String::new() };
        outbox.read_clock();
        outbox
    }

    /// Once a turn is enough, and formatting a time costs as much as the rest of an event.
    pub fn read_clock(&mut self) {
        self.now = Timestamp::now();
        self.stamp = self.now.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string();
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn ago(&self, seconds: i64) -> Timestamp {
        self.now - SignedDuration::from_secs(seconds)
    }

    pub fn fire(&mut self, tag: &str, data: &mut Map) {
        let mut data = data.text("_stamp", &self.stamp).data();
        // Salt lowers its bar by tenths until the event fits, and then sends it whether it does or not.
        for tenths in (1..=5).rev() {
            if data.bytes().len() > MAX_EVENT_SIZE {
                data = trim(data.value(), MAX_EVENT_SIZE * tenths / 10).data();
            }
        }
        write_event(&mut self.frames, Framing::Bare, tag, data.value());
    }

    /// The frame of an event, for the caller to send later, twice or never.
    pub fn frame(&mut self, tag: &str, data: &mut Map) -> Vec<u8> {
        let start = self.frames.len();
        self.fire(tag, data);
        self.frames.split_off(start)
    }

    /// An event that no healthy master would send: it is not trimmed.
    pub fn fire_untrimmed(&mut self, tag: &str, data: &Data) {
        write_event(&mut self.frames, Framing::Bare, tag, data.value());
    }
}

fn trim(map: Value, most: usize) -> Map {
    let mut trimmed = Map::new();
    for (key, value) in map.entries() {
        match value.raw_text() {
            Some(text) if text.len() > most => trimmed.text(&key.text(), "VALUE_TRIMMED"),
            None if value.is_map() => trimmed.map(&key.text(), &trim(value, most)),
            _ => trimmed.value(&key.text(), value),
        };
    }
    trimmed
}
