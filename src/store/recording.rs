//! A session's events, masked, to replay elsewhere. JSON lines, so that an operator can read one before sharing it:
//! a heading, a line for each minion, then a line for each event.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::{Result, StoreError, private};
use crate::salt::secrets::{EventMasker, Masker};
use crate::salt::{Call, Data, Event, Grains, MinionId, json, text};

const FORMAT: &str = "saltdeck-recording";
const VERSION: i64 = 1;

#[derive(Serialize)]
#[serde(untagged)]
enum RecordedLine<'a> {
    Heading { format: &'a str, version: i64, master: &'a str },
    Minion { minion: &'a str, grains: Data },
    Event { time: Timestamp, tag: &'a str, data: Data },
}

pub struct Recorder {
    path: PathBuf,
    out: BufWriter<File>,
    masker: EventMasker,
}

impl Recorder {
    /// Fails if the file exists.
    pub fn create<'a>(
        path: &Path,
        master: &str,
        fleet: impl IntoIterator<Item = (&'a MinionId, &'a Grains)>,
        masker: &Masker,
    ) -> Result<Self> {
        let out = BufWriter::new(private::create_new(path).map_err(StoreError::io("create", path))?);
        let mut recorder = Self { path: path.to_owned(), out, masker: EventMasker::new(masker.clone()) };
        recorder.line(&RecordedLine::Heading { format: FORMAT, version: VERSION, master })?;
        for (minion, grains) in fleet {
            recorder.line(&RecordedLine::Minion { minion, grains: masker.value(grains.all()) })?;
        }
        recorder.flush()?;
        Ok(recorder)
    }

    /// For a job that began before the recording did, so that its progress events are masked too.
    pub fn expect_job(&mut self, jid: &str, call: &Call) {
        self.masker.remember(jid, std::slice::from_ref(call));
    }

    pub fn write(&mut self, time: Timestamp, event: &Event) -> Result<()> {
        let data = self.masker.mask(event).data;
        self.line(&RecordedLine::Event { time, tag: &event.tag(), data })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush().map_err(StoreError::io("write", &self.path))
    }

    fn line(&mut self, line: &RecordedLine) -> Result<()> {
        text::write_json(&mut self.out, line, false).map_err(StoreError::io("write", &self.path))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Recording {
    pub master: String,
    pub fleet: Vec<(MinionId, Grains)>,
    pub events: Vec<(Timestamp, Event)>,
    /// Says what could not be read, where anything is missing.
    pub cut: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("this is not a saltdeck recording, or its first line is damaged")]
    NoHeading,
    #[error("the recording is in format version {0}, from a newer saltdeck; upgrade to open it")]
    Newer(i64),
}

pub fn is_recording(bytes: &[u8]) -> bool {
    heading(bytes).is_some()
}

fn heading(bytes: &[u8]) -> Option<Data> {
    let start = &bytes[..bytes.len().min(4096)];
    json::recover(start, 8, 1).filter(|heading| heading.get("format").raw_text() == Some(FORMAT.as_bytes()))
}

/// A line that cannot be read costs that line alone.
pub fn read(bytes: &[u8], max_depth: usize) -> Result<Recording, RecordingError> {
    let heading = heading(bytes).ok_or(RecordingError::NoHeading)?;
    match heading.get("version").as_i64().ok_or(RecordingError::NoHeading)? {
        ..=VERSION => {}
        version => return Err(RecordingError::Newer(version)),
    }
    let master = heading.get("master").as_str().unwrap_or_default().into_owned();
    let mut recording = Recording { master, ..Recording::default() };
    let mut lost = 0;
    let mut first_problem = None;
    let lines = bytes.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
    for (line, number) in lines.skip(1) {
        let parsed = json::parse(line, max_depth.saturating_add(1)).map_err(|error| error.problem.to_string());
        if let Err(why) = parsed.and_then(|line| recording.add(&line).ok_or_else(|| "not an event".to_owned())) {
            lost += 1;
            first_problem.get_or_insert_with(|| format!("line {number}: {why}"));
        }
    }
    let lines = if lost == 1 { "line" } else { "lines" };
    recording.cut =
        first_problem.map(|problem| format!("{lost} {lines} of the recording could not be read ({problem})"));
    Ok(recording)
}

impl Recording {
    fn add(&mut self, line: &Data) -> Option<()> {
        let [minion, grains, time, tag, data] = line.value().pick(["minion", "grains", "time", "tag", "data"]);
        match minion.as_str() {
            Some(minion) => self.fleet.push((MinionId::new(minion), Grains::new(grains))),
            None => {
                let event = Event::new(tag.as_str()?.into_owned(), line.share(data));
                self.events.push((time.as_str()?.parse().ok()?, event));
            }
        }
        Some(())
    }
}
