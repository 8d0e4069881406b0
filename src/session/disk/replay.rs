//! Plays a recording back into an engine.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::engine::rollout::reasons::GaveUp;
use crate::engine::{Engine, Link, RunId};
use crate::salt::{Event, Grains, MinionId};
use crate::store::recording::Recording;

pub struct Replay {
    fleet: Vec<(MinionId, Grains)>,
    events: Vec<(Timestamp, Event)>,
    next: usize,
    cut: Option<String>,
    pub paused: bool,
    pub speed: f64,
}

impl Replay {
    /// Puts `engine` at the recording's start.
    pub fn new(Recording { fleet, events, cut, .. }: Recording, engine: &mut Engine) -> Self {
        let mut replay = Self { fleet, events, next: 0, cut, paused: false, speed: 1.0 };
        replay.rewind(engine);
        replay
    }

    pub fn is_playing(&self) -> bool {
        !self.paused && !self.is_over()
    }

    pub fn is_over(&self) -> bool {
        self.next >= self.events.len()
    }

    /// The times of the first and the last event.
    pub fn span(&self) -> (Timestamp, Timestamp) {
        let time = |entry: Option<&(Timestamp, Event)>| entry.map_or(Timestamp::UNIX_EPOCH, |(time, _)| *time);
        (time(self.events.first()), time(self.events.last()).max(time(self.events.first())))
    }

    /// Moves on as far as it plays in `time`.
    pub fn play(&mut self, time: Duration, engine: &mut Engine) {
        if self.is_playing() {
            self.seek(SignedDuration::from_secs_f64(time.as_secs_f64() * self.speed), engine);
        }
    }

    pub fn seek(&mut self, by: SignedDuration, engine: &mut Engine) {
        let (start, end) = self.span();
        let to = engine.now().saturating_add(by).unwrap_or(end).clamp(start, end);
        if by.is_negative() {
            self.rewind(engine);
        }
        let from = self.next;
        while let Some((time, event)) = self.events.get(self.next).filter(|(time, _)| *time <= to || to == end) {
            engine.set_time(*time);
            engine.ingest(event);
            self.next += 1;
        }
        engine.set_time(to);
        if self.is_over() && self.next > from {
            end_of_file(engine, self.cut.as_slice());
        }
    }

    fn rewind(&mut self, engine: &mut Engine) {
        self.next = 0;
        *engine = Engine::new(engine.settings.clone(), Link::Offline, self.span().0);
        for (minion, grains) in &self.fleet {
            engine.fleet.add(minion);
            engine.fleet.set_data(minion, Some(grains.clone()), None);
        }
        engine.settle();
    }
}

/// Nothing more will arrive. `damage` says what is missing from the file, if anything.
pub fn end_of_file(engine: &mut Engine, damage: &[String]) {
    for id in engine.runs.iter().map(|run| run.id).collect::<Vec<RunId>>() {
        engine.give_up(id, GaveUp::FileEnded);
        if let Some(run) = engine.runs.get_mut(id)
            && !damage.is_empty()
        {
            run.cut = true;
            for sentence in damage.iter() {
                run.note(sentence);
            }
        }
    }
    engine.settle();
}
