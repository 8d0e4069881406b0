//! Sessions on a file: saved Salt output, or a recording that plays back.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{Context, Label, Session, TICK};
use crate::engine::rollout::reasons::GaveUp;
use crate::engine::{Engine, Link, Run, RunId, Settings};
use crate::salt::{Event, Grains, MinionId};
use crate::saved::{self, Saved};
use crate::store::recording::{self, Recording};

const SALT_TIMEOUT: Duration = Duration::from_secs(5);
const SALT_GATHER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Replay {
    fleet: Vec<(MinionId, Grains)>,
    events: Vec<(Timestamp, Event)>,
    next: usize,
    cut: Option<String>,
    pub paused: bool,
    pub speed: f64,
}

impl Replay {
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
}

pub(super) fn settings(context: &Context, follow_all: bool) -> Settings {
    let limits = &context.config.limits;
    Settings {
        user: String::new(),
        nodegroups: Default::default(),
        timeout: SALT_TIMEOUT,
        gather_timeout: SALT_GATHER_TIMEOUT,
        syndic_wait: None,
        follow_all,
        progress_minions: limits.progress_minions,
        history_bytes: limits.history_bytes,
        event_log_bytes: limits.event_log_bytes,
    }
}

impl Session {
    /// Opens a file, or standard input for `-`. A recording stands at its start.
    pub fn open(path: &Path, context: Arc<Context>) -> Result<Self, String> {
        let limits = context.config.limits.clone();
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let in_file = |error: &dyn std::fmt::Display| format!("{name}: {error}");
        let engine = Engine::new(settings(&context, true), Link::Offline, Timestamp::now());
        let short_name =
            path.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
        let mut session = Self::new(engine, Label { name: short_name.into_owned(), ..Label::default() }, context);
        if let Some(saved) = saved::parse_in_place(path, limits.file_bytes, limits.depth) {
            return Ok(session.with_saved(saved));
        }
        let bytes = saved::load(path, limits.file_bytes).map_err(|error| error.to_string())?;
        let bytes = crate::salt::decode::text(&bytes[..]).map_err(|error| in_file(&error))?.into_bytes();
        if recording::is_recording(&bytes) {
            let Recording { master, fleet, events, cut } =
                recording::read(&bytes, limits.depth).map_err(|error| in_file(&error))?;
            session.label.name = master;
            session.replay = Some(Replay { fleet, events, next: 0, cut, paused: false, speed: 1.0 });
            session.rewind();
            return Ok(session);
        }
        let saved = saved::parse(&bytes, limits.depth).map_err(|error| in_file(&error))?;
        drop(bytes);
        Ok(session.with_saved(saved))
    }

    fn with_saved(mut self, saved: Saved) -> Self {
        if saved.events.is_empty() {
            let mut run = Run::from_record(&saved.record);
            saved.notes.iter().for_each(|note| run.note(note));
            self.engine.load(run);
        }
        for event in &saved.events {
            self.engine.set_time(event.stamp().unwrap_or(self.engine.now()));
            self.engine.ingest(event);
        }
        self.end_of_file(saved.cut);
        self
    }

    /// The run that a file is about: its last state run, or else its last job.
    pub fn main_run(&self) -> Option<&Run> {
        self.engine.runs.newest_state_run().or(self.engine.runs.iter().next_back())
    }

    /// Moves a recording's clock, either way.
    pub fn seek(&mut self, by: SignedDuration) {
        let Some((start, end)) = self.replay.as_ref().map(Replay::span) else { return };
        let to = self.engine.now().saturating_add(by).unwrap_or(end).clamp(start, end);
        if by.is_negative() {
            self.rewind();
        }
        let Some(replay) = &mut self.replay else { return };
        let from = replay.next;
        while let Some((time, event)) = replay.events.get(replay.next).filter(|(time, _)| *time <= to || to == end) {
            self.engine.set_time(*time);
            self.engine.ingest(event);
            replay.next += 1;
        }
        self.engine.set_time(to);
        if replay.is_over() && replay.next > from {
            let cut = replay.cut.clone();
            self.end_of_file(cut);
        }
    }

    pub(super) fn play(&mut self) {
        if let Some(speed) = self.replay.as_ref().filter(|replay| replay.is_playing()).map(|replay| replay.speed) {
            self.seek(SignedDuration::from_secs_f64(TICK.as_secs_f64() * speed));
        }
    }

    fn rewind(&mut self) {
        let Some(replay) = &mut self.replay else { return };
        replay.next = 0;
        self.engine = Engine::new(self.engine.settings.clone(), Link::Offline, replay.span().0);
        for (minion, grains) in &replay.fleet {
            self.engine.fleet.add(minion);
            self.engine.fleet.set_data(minion, Some(grains.clone()), None, None);
        }
        self.engine.settle();
    }

    fn end_of_file(&mut self, cut: Option<String>) {
        for id in self.engine.runs.iter().map(|run| run.id).collect::<Vec<RunId>>() {
            self.engine.give_up(id, GaveUp::FileEnded);
            if let (Some(run), Some(cut)) = (self.engine.runs.get_mut(id), &cut) {
                run.cut = true;
                run.note(cut);
            }
        }
        self.engine.settle();
    }
}
