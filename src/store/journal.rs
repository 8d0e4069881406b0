//! The journal of a rollout: each job is written down before it is sent, so that a resume sends to nobody twice.
//!
//! One file per rollout, one JSON object per line: a header, then [`Entry`]s. Its name ends in `.open` until the
//! rollout ends, and whoever is sending it holds a lock on it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engine::journal::{Account, Entry};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Data, Jid, MAX_DEPTH};
use crate::store::private;

const FORMAT: &str = "saltdeck-rollout";
const VERSION: u32 = 2;
const OPEN: &str = "open";
const ENDED: &str = "jsonl";
/// Ends the name of a journal with a health check, so that a string of other runs cannot push that one out.
const GATED: &str = "-gated";
/// Of gated rollouts, and as many of others.
const ENDED_KEPT: usize = 500;

#[derive(Serialize, Deserialize)]
struct JournalHeader {
    format: String,
    version: u32,
    function: String,
    /// Base64 of the masked `arg` list as msgpack, which keeps every type exactly.
    arguments: String,
    /// Masking changed the arguments, so a resume must ask for them again.
    withheld: bool,
}

#[derive(Debug)]
pub struct Journal {
    file: File,
    path: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Contents {
    /// With its secrets masked.
    pub call: Call,
    pub withheld: bool,
    pub account: Account,
}

impl Journal {
    pub fn create(dir: &Path, call: &Call, masker: &Masker, beginning: &Entry) -> io::Result<Self> {
        private::create_dir(dir)?;
        let masked = masker.call(call);
        let header = JournalHeader {
            format: FORMAT.to_owned(),
            version: VERSION,
            function: call.function.clone(),
            arguments: BASE64.encode(masked.to_wire().bytes()),
            withheld: masked != *call,
        };
        let mut beginning = beginning.clone();
        let mut name = format!("{}-{}", Jid::at(Timestamp::now()), std::process::id());
        if let Entry::Begin(begun) = &mut beginning {
            if begun.pace.is_gated() || begun.kept_pace.as_ref().is_some_and(|pace| pace.is_gated()) {
                name.push_str(GATED);
            }
            begun.target = masker.target(&begun.target).into_owned();
        }
        // It takes its name only once it is locked and whole, so nobody else can mistake it for an abandoned one.
        let unnamed = tempfile::NamedTempFile::new_in(dir)?;
        unnamed.as_file().lock()?;
        unnamed.as_file().write_all(&[line(&header)?, line(&beginning)?].concat())?;
        let path = dir.join(name).with_extension(OPEN);
        let file = unnamed.persist_noclobber(&path)?;
        file.sync_data()?;
        File::open(dir)?.sync_all()?;
        Ok(Self { file, path })
    }

    /// Returns once the entry is on disk.
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.file.write_all(&line(entry)?)?;
        self.file.sync_data()?;
        if *entry == Entry::End {
            let ended = self.path.with_extension(ENDED);
            fs::rename(&self.path, &ended)?;
            self.path = ended;
            let all = self.path.parent().map(|dir| files(dir, ENDED)).unwrap_or_default();
            for path in all.iter().filter(|path| is_gated(path) == is_gated(&self.path)).skip(ENDED_KEPT) {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a rollout journal")]
    NoJournal,
    #[error("a newer saltdeck wrote it")]
    Newer,
    #[error("its arguments are damaged")]
    DamagedArguments,
    #[error("line {0} is damaged")]
    DamagedLine(usize),
    #[error("it has no beginning")]
    NoBeginning,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot resume {}: {why}. Move it away to stop this message", path.display())]
pub struct Unresumable {
    path: PathBuf,
    why: JournalError,
}

/// Takes over the rollouts that were cut off and that no living process is sending, newest first.
pub fn abandoned(dir: &Path) -> Vec<Result<(Journal, Contents), Unresumable>> {
    let mut found = Vec::new();
    for path in files(dir, OPEN) {
        let Ok(mut file) = File::options().read(true).append(true).open(&path) else { continue };
        if file.try_lock().is_err() {
            continue;
        }
        match read_for_resume(&mut file) {
            Ok(contents) if contents.account.ended => {}
            Ok(contents) => found.push(Ok((Journal { file, path }, contents))),
            Err(why) => found.push(Err(Unresumable { path, why })),
        }
    }
    found
}

fn read_for_resume(file: &mut File) -> Result<Contents, JournalError> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let contents = parse(&bytes)?;
    // What follows the last line break is an entry that was never synced, and so never acted on.
    file.set_len(whole_lines(&bytes).len() as u64)?;
    Ok(contents)
}

/// Whether a living process has an unfinished rollout, which it is sending or offering to resume.
pub fn any_held(dir: &Path) -> bool {
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock));
    files(dir, OPEN).iter().filter_map(|path| File::open(path).ok()).any(is_held)
}

/// Whether any rollout has not ended. Unlike [`any_held`], it takes no lock that a resume could run into.
pub fn any_open(dir: &Path) -> bool {
    !files(dir, OPEN).is_empty()
}

/// The latest rollout that `jid` was a part of.
pub fn containing(dir: &Path, jid: &Jid) -> Option<Contents> {
    changed_files(dir, None).iter().rev().find_map(|path| {
        let mut bytes = Vec::new();
        open(path).ok()?.read_to_end(&mut bytes).ok()?;
        memchr::memmem::find(&bytes, jid.as_bytes())?;
        parse(&bytes).ok().filter(|contents| contents.account.jids().any(|part| part == jid))
    })
}

/// The journals that have been written to since then, oldest first.
pub fn changed_since(dir: &Path, since: Option<Timestamp>) -> Vec<Contents> {
    changed_files(dir, since).iter().filter_map(|path| read_if(path, |_| true)).collect()
}

/// As [`changed_since`], without reading them.
pub fn changed_files(dir: &Path, since: Option<Timestamp>) -> Vec<PathBuf> {
    // A journal that ends between the two listings is in both, and never in neither.
    let mut paths = [files(dir, OPEN), files(dir, ENDED)].concat();
    if let Some(since) = since {
        let written = |path: &PathBuf| Timestamp::try_from(fs::metadata(path).ok()?.modified().ok()?).ok();
        paths.retain(|path| written(path).is_none_or(|written| written >= since));
    }
    paths.sort();
    paths
}

/// Reads a journal past its first line only if its masked call is `wanted`.
pub fn read_if(path: &Path, wanted: impl FnOnce(&Call) -> bool) -> Option<Contents> {
    let mut reader = BufReader::new(open(path).ok()?);
    let mut bytes = Vec::new();
    reader.read_until(b'\n', &mut bytes).ok()?;
    if !wanted(&parse_header(&bytes).ok()?.1) {
        return None;
    }
    reader.read_to_end(&mut bytes).ok()?;
    parse(&bytes).ok()
}

pub fn is_gated(path: &Path) -> bool {
    path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| stem.ends_with(GATED))
}

/// A journal may have ended, and so changed its name, since it was listed.
fn open(path: &Path) -> io::Result<File> {
    File::open(path).or_else(|_| File::open(path.with_extension(ENDED)))
}

fn parse(bytes: &[u8]) -> Result<Contents, JournalError> {
    let mut lines = whole_lines(bytes).split_inclusive(|byte| *byte == b'\n');
    let (header, call) = parse_header(lines.next().unwrap_or_default())?;
    // One lost `send` entry could mean a job sent twice, so any damage spoils the whole file.
    let entry = |(index, line)| serde_json::from_slice(line).map_err(|_| JournalError::DamagedLine(index + 2));
    let entries = lines.enumerate().map(entry).collect::<Result<Vec<Entry>, _>>()?;
    let mut account = Account::read(entries).ok_or(JournalError::NoBeginning)?;
    account.records_passes = header.version >= 2;
    Ok(Contents { call, withheld: header.withheld, account })
}

fn parse_header(line: &[u8]) -> Result<(JournalHeader, Call), JournalError> {
    let header: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
    if header["format"] == FORMAT && header["version"].as_u64() > Some(VERSION.into()) {
        return Err(JournalError::Newer);
    }
    let header = JournalHeader::deserialize(header)
        .ok()
        .filter(|header| header.format == FORMAT)
        .ok_or(JournalError::NoJournal)?;
    let arguments =
        BASE64.decode(&header.arguments).ok().and_then(|bytes| Data::from_msgpack(bytes.into(), MAX_DEPTH).ok());
    let call = Call::from_wire(&header.function, arguments.ok_or(JournalError::DamagedArguments)?.value());
    Ok((header, call))
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)]
}

fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

/// Newest first.
fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries.filter(|path| path.extension().is_some_and(|end| end == extension)).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}
