//! Saved Salt output, in any of the forms that people keep and paste.

mod encoding;
mod highstate;
mod json;
mod large;
mod nested;
mod noise;
mod shapes;
mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use memmap2::MmapMut;

use self::shapes::Collector;
use crate::salt::{Event, JobRecord};

const HOW_TO_SAVE: &str = "save a run with `salt '*' state.apply --out=json > FILE`";
/// What a crash leaves of data that never reached the disk. The text on both sides of it can still fit together.
const LOST_SECTOR: [u8; 512] = [0; 512];

#[derive(Debug, Default)]
pub struct Saved {
    /// `job.minions` holds all that the file names, so one without a return is silent.
    pub record: JobRecord,
    /// Set in place of `record` by `state.event` and `saltdeck events` lines.
    pub events: Vec<Event>,
    /// Where and how the file was cut short, for people.
    pub cut: Option<String>,
    /// What else a report of this file must say.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SavedError(pub String);

/// The bytes of a file, or of standard input for `-`, refused quickly past `most_bytes`.
pub fn load(path: &Path, most_bytes: u64) -> Result<Bytes, SavedError> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
    let unreadable = |error: io::Error| SavedError(format!("cannot read {name}: {error}"));
    let too_large = || {
        SavedError(format!(
            "{name} is larger than {most_bytes} bytes; raise limits.file_bytes in the config to read it"
        ))
    };
    let mut bytes = Vec::new();
    let source: Box<dyn Read> = if is_stdin {
        Box::new(io::stdin())
    } else {
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        if size > most_bytes {
            return Err(too_large());
        }
        if size >= large::LARGE_FROM as u64
            && let Some(bytes) = read_large(&file, size as usize)
        {
            return Ok(bytes);
        }
        bytes.try_reserve_exact(size as usize).map_err(|error| unreadable(error.into()))?;
        Box::new(file)
    };
    source.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > most_bytes { Err(too_large()) } else { Ok(bytes.into()) }
}

/// Filling fresh memory page by page takes as long as parsing it, so this asks for huge pages and uses two threads.
/// None if anything is amiss, such as a file that changes size: the plain way then deals with it.
fn read_large(file: &File, size: usize) -> Option<Bytes> {
    let mut memory = MmapMut::map_anon(size).ok()?;
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    let (first, second) = memory.split_at_mut(size / 2);
    std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, || file.read_exact_at(second, size as u64 / 2));
        file.read_exact_at(first, 0).ok()?;
        other.ok()?.join().ok()?.ok()
    })?;
    (file.read_at(&mut [0], size as u64).ok()? == 0).then(|| Bytes::from_owner(memory))
}

/// What [`parse`] would give, for a large file just as `salt --out=json` printed it, without loading that. None for any
/// other.
pub fn parse_in_place(path: &Path, most_bytes: u64, max_depth: usize) -> Option<Saved> {
    // Opening a named pipe would take its input from `load`.
    let size = path.metadata().ok().filter(|about| about.is_file() && about.len() <= most_bytes && path != "-")?.len();
    let (file, mut start, mut found) = (File::open(path).ok()?, [0; 2], Collector::default());
    let source = |window: &mut [u8], at: usize| file.read_exact_at(window, at as u64).ok();
    // A recording has each document on one line.
    source(&mut start, 0).filter(|()| start == *b"{\n")?;
    large::read(&source, size.try_into().ok()?, max_depth, &mut found)?;
    let has_grown = file.read_at(&mut [0], size).ok()? > 0;
    found.finish(true).ok().filter(|_| !has_grown)
}

pub fn parse(bytes: &[u8], max_depth: usize) -> Result<Saved, SavedError> {
    let text = encoding::plain(bytes)?;
    let read_as = |form: Form| {
        let mut found = Collector::default();
        match form {
            Form::Json => json::read(&text, max_depth, &mut found),
            Form::Yaml => yaml::read(&encoding::pasted(&text), max_depth, &mut found),
            Form::Text => highstate::read(&encoding::pasted(&text), max_depth, &mut found),
        }?;
        if memchr::memmem::find(&text, &LOST_SECTOR).is_some() {
            found.cut("it holds a block of zero bytes, where returns may have been".to_owned());
        }
        found.finish(form == Form::Json)
    };
    match Form::of(&text) {
        // A CI log may hold other programs' JSON before Salt's text.
        Form::Json => read_as(Form::Json).or_else(|error| {
            if memchr::memmem::find(&text, b"\nSummary for ").is_some() { read_as(Form::Text) } else { Err(error) }
        }),
        form => read_as(form),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Json,
    Yaml,
    /// Salt's highstate and nested outputters.
    Text,
}

impl Form {
    /// Goes by the first line that only one form has.
    fn of(text: &[u8]) -> Self {
        let (mut start, mut after_heading, mut fallback) = (0, false, Self::Yaml);
        while start < text.len() {
            let rest = &text[start..];
            if !after_heading && json::opening(rest).is_some() || rest[0] == b'{' && json::opening(rest).is_some() {
                return Self::Json;
            }
            let raw = noise::first_line(rest);
            start += raw.len() + 1;
            let line = encoding::pasted(raw);
            let line = line.trim_end();
            if line.is_empty() || noise::is_noise(line) {
                continue;
            }
            if highstate::is_telltale(line) {
                return Self::Text;
            }
            if line.contains("_|-") {
                return if line.ends_with('{') { Self::Json } else { Self::Yaml };
            }
            if after_heading && line.starts_with("    ") && !line.trim_start().starts_with("- ") {
                fallback = Self::Text;
            }
            after_heading = nested::heading(line).is_some();
        }
        fallback
    }
}
