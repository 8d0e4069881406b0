//! Sessions on a file: saved Salt output, a saved plan, or a recording that plays back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::state::Session;
use crate::engine::review::SavedPlan;
use crate::engine::{Engine, Link, Run, RunId, Settings};
use crate::salt::Job;
use crate::saved::{self, SavedEnd, SavedError, SavedInput, SavedItem};
use crate::session::disk::replay::{Replay, end_of_file};
use crate::session::label::Label;
use crate::session::message::Message;
use crate::store::{Setup, plans, recording};

const SALT_TIMEOUT: Duration = Duration::from_secs(5);
const SALT_GATHER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a pipe may take to end before the console opens on a part of it. One from `cat` ends sooner.
const PIPE_GRACE: Duration = Duration::from_millis(200);
/// The text readers go one call deeper for each level of nesting, so they get what a main thread has.
const READER_STACK: usize = 8 << 20;
const STILL_READING: &str = "The input is still open, so more minions may follow.";

pub(super) fn settings(setup: &Setup, follow_all: bool) -> Settings {
    let limits = &setup.config.limits;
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
    /// Reads a file, or standard input for `-`, to its end. A recording stands at its start.
    pub fn open(path: &Path, setup: Arc<Setup>) -> Result<Self, SavedError> {
        Self::open_files(&[path.to_owned()], false, setup)
    }

    /// Reads several files as one run. If it `follows`, it returns once a pipe has given something to show, and
    /// [`Session::step`] takes in the rest. It blocks, so it must not be called on the runtime's thread.
    pub fn open_files(paths: &[PathBuf], follows: bool, setup: Arc<Setup>) -> Result<Self, SavedError> {
        let most_bytes = setup.config.limits.file_bytes;
        let max_depth = setup.config.limits.depth;
        let (path, others) = paths.split_first().ok_or_else(|| SavedError("no file was given".to_owned()))?;
        let short_name =
            path.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
        let name = if others.is_empty() { short_name.into_owned() } else { format!("{short_name} +{}", others.len()) };
        let engine = Engine::new(settings(&setup, true), Link::Offline, Timestamp::now());
        let mut session = Self::new(engine, Label { name, ..Label::default() }, setup);
        let first = SavedInput::open(path, most_bytes)?;
        if others.is_empty() && recording::is_recording(first.head()) {
            return session.with_recording(first, max_depth);
        }
        if others.is_empty() && plans::is_plan(first.head()) {
            return session.with_plan(first);
        }
        let follows = follows && others.is_empty() && first.is_pipe;
        let paths = paths.to_vec();
        let sender = session.sender.clone();
        let read = move || {
            let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
            let inputs =
                [Ok(first)].into_iter().chain(paths[1..].iter().map(|path| SavedInput::open(path, most_bytes)));
            let run = Arc::new(OnceLock::new());
            let mut sink = |item| drop(sender.blocking_send(Message::Printed(run.clone(), item)));
            // The session keeps a sender of its own, so it would wait for ever for a thread that had died.
            let end = catch_unwind(AssertUnwindSafe(|| {
                saved::read(&names, inputs.map(unless_our_own), max_depth, &mut sink)
            }));
            let end = end.unwrap_or_else(|_| Err(SavedError("a fault in saltdeck stopped the reading".to_owned())));
            let _ = sender.blocking_send(Message::PrintedEnd(run, end));
        };
        std::thread::Builder::new()
            .stack_size(READER_STACK)
            .spawn(read)
            .map_err(|error| SavedError(error.to_string()))?;
        session.wait_for_printed(follows)?;
        Ok(session)
    }

    fn with_recording(mut self, input: SavedInput, max_depth: usize) -> Result<Self, SavedError> {
        let name = input.name.clone();
        let in_file = |error: &dyn std::fmt::Display| SavedError(format!("{name}: {error}"));
        let bytes = input.into_bytes().map_err(|error| in_file(&error))?;
        let recording = recording::read(&bytes, max_depth).map_err(|error| in_file(&error))?;
        self.label.name.clone_from(&recording.master);
        self.replay = Some(Replay::new(recording, &mut self.engine));
        Ok(self)
    }

    fn with_plan(mut self, input: SavedInput) -> Result<Self, SavedError> {
        let plan = plan_in(input)?;
        self.label.name.clone_from(&plan.origin.master);
        self.engine.on_saved_plan(&plan);
        Ok(self)
    }

    fn wait_for_printed(&mut self, follows: bool) -> Result<(), SavedError> {
        let mut deadline = None;
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let message = if deadline.is_some() { self.inbox.try_recv().ok() } else { self.inbox.blocking_recv() };
            match message {
                Some(Message::PrintedEnd(_, Err(error))) => return Err(error),
                Some(end @ Message::PrintedEnd(..)) => {
                    self.receive(end);
                    break;
                }
                Some(item) => self.receive(item),
                None => std::thread::sleep(PIPE_GRACE / 20),
            }
            deadline = deadline.or_else(|| follows.then(|| Instant::now() + PIPE_GRACE));
        }
        Ok(())
    }

    pub(super) fn receive_printed(&mut self, run: &OnceLock<RunId>, item: SavedItem) {
        match (item, run.get()) {
            (SavedItem::Job(job), _) => _ = self.printed_run(run, &job),
            (SavedItem::Return(answer), Some(id)) => self.engine.on_printed_return(*id, &answer, false),
            (SavedItem::Repeat(answer), Some(id)) => self.engine.on_printed_return(*id, &answer, true),
            (SavedItem::Event(event), _) => {
                self.engine.set_time(event.stamp().unwrap_or(self.engine.now()));
                self.engine.ingest(&event);
            }
            (_, None) => {}
        }
    }

    /// Until the input ends, the run counts as cut, so that nothing made from it passes for all of it.
    fn printed_run(&mut self, run: &OnceLock<RunId>, job: &Job) -> RunId {
        *run.get_or_init(|| {
            let mut run = Run::new(job);
            run.cut = true;
            run.note(STILL_READING);
            self.engine.runs.insert(run)
        })
    }

    pub(super) fn receive_printed_end(&mut self, run: &OnceLock<RunId>, end: Result<SavedEnd, SavedError>) {
        let mut end = end.unwrap_or_else(|error| SavedEnd {
            damage: vec![format!("Reading stopped: {error}")],
            ..SavedEnd::default()
        });
        if let Some(job) = &end.job {
            let id = self.printed_run(run, job);
            self.engine.on_printed_end(id, job, &end.silent);
        }
        if let Some(run) = run.get().and_then(|id| self.engine.runs.get_mut(*id)) {
            run.notes.retain(|note| *note != STILL_READING.into());
            run.cut = false;
            run.revision += 1;
            for note in &end.notes {
                run.note(note);
            }
        }
        if end.damage.is_empty() && self.main_run().is_some_and(Run::is_success) {
            end.damage.extend(end.failure_line);
        }
        end_of_file(&mut self.engine, &end.damage);
    }

    /// The run that a file is about: its last state run, or else its last job.
    pub fn main_run(&self) -> Option<&Run> {
        self.engine.runs.newest_state_run().or(self.engine.runs.iter().next_back())
    }

    /// Moves a recording's clock, either way.
    pub fn seek(&mut self, by: SignedDuration) {
        if let Some(replay) = &mut self.replay {
            replay.seek(by, &mut self.engine);
        }
    }
}

fn unless_our_own(input: Result<SavedInput, SavedError>) -> Result<SavedInput, SavedError> {
    let input = input?;
    let kind = match input.head() {
        head if recording::is_recording(head) => "a recording",
        head if plans::is_plan(head) => "a saved plan",
        _ => return Ok(input),
    };
    Err(SavedError(format!("{} is {kind}, which cannot be joined with other files; open it alone", input.name)))
}

/// `most_bytes` is the config's limit on a file.
pub fn read_plan(path: &Path, most_bytes: u64) -> Result<SavedPlan, SavedError> {
    plan_in(SavedInput::open(path, most_bytes)?)
}

fn plan_in(input: SavedInput) -> Result<SavedPlan, SavedError> {
    let name = input.name.clone();
    let bytes = input.into_bytes().map_err(|error| SavedError(format!("{name}: {error}")))?;
    plans::read(&bytes).map_err(|why| SavedError(format!("{name} {why}")))
}
