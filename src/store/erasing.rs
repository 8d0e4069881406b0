//! Takes a text out of our small files. Only their free text changes, never a job id, a minion or a time: a resume
//! relies on those to send to nobody twice.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value as Json;

use super::{audit, private};
use crate::salt::secrets::Eraser;
use crate::salt::text::write_json;
use crate::salt::{Data, MAX_DEPTH};

pub const ALERTS_FILE: &str = "alerts.json";

/// Each of these tells how many of the file's lines held the text.
pub type Erase = fn(&Path, &Eraser) -> io::Result<usize>;

pub fn from_audit_log(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    let file = audit::open_locked(path)?;
    rewrite(path, &file, eraser, |entry| eraser.json_fields(entry, &["args", "outcome", "target"]))
}

/// A line with a mask in it would be of no use to recall, and wrong to send.
pub fn from_typed_lines(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    let _lock = private::lock(path)?;
    rewrite(path, &File::open(path)?, eraser, |stored| {
        let mut has_changed = false;
        let kinds =
            stored.get_mut("data").and_then(Json::as_object_mut).into_iter().flat_map(|kinds| kinds.values_mut());
        for lines in kinds.filter_map(Json::as_array_mut) {
            let count = lines.len();
            lines.retain_mut(|line| !eraser.json(line));
            has_changed |= lines.len() < count;
        }
        has_changed
    })
}

pub fn from_mutes(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    let _lock = private::lock(path)?;
    rewrite(path, &File::open(path)?, eraser, |mutes| eraser.json_fields(mutes, &["reason", "summary"]))
}

pub fn from_alerts(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    rewrite(path, &File::open(path)?, eraser, |alerts| eraser.json_fields(alerts, &["quote", "cause"]))
}

pub fn from_run_summary(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    rewrite(path, &File::open(path)?, eraser, |summary| {
        let mut has_changed = false;
        for (part, key) in [("/data", "title"), ("/data/states", "id"), ("/data/causes", "states")] {
            if let Some(part) = summary.pointer_mut(part) {
                has_changed |= eraser.json_fields(part, &[key]);
            }
        }
        has_changed
    })
}

/// What loses the text counts as withheld, so that a resume asks for it again and never sends the mask.
pub fn from_journal(path: &Path, eraser: &Eraser) -> io::Result<usize> {
    let erase = |line: &mut Json| {
        let mut has_changed = erase_arguments(line, eraser);
        for pace in ["pace", "kept_pace"] {
            if let Some(pace) = line.get_mut(pace) {
                has_changed |= eraser.json_fields(pace, &["before", "after"]);
            }
            if let Some(pace) = line.get_mut(pace)
                && eraser.json_fields(pace, &["health"])
            {
                pace["health_withheld"] = true.into();
                has_changed = true;
            }
        }
        has_changed | eraser.json_fields(line, &["detail", "reason", "target"])
    };
    let file = File::open(path)?;
    if erased_lines(&fs::read(path)?, eraser, erase)?.1 == 0 {
        return Ok(0);
    }
    let in_use =
        |_| io::Error::other("a saltdeck is sending that rollout, or offering to resume it; try again after it");
    file.try_lock().map_err(in_use)?;
    rewrite(path, &file, eraser, erase)
}

fn erase_arguments(header: &mut Json, eraser: &Eraser) -> bool {
    let bytes = header["arguments"].as_str().and_then(|text| BASE64.decode(text).ok());
    let arguments = bytes.and_then(|bytes| Data::from_msgpack(bytes.into(), MAX_DEPTH).ok());
    let Some(erased) = arguments.and_then(|arguments| eraser.value(arguments.value())) else { return false };
    header["arguments"] = BASE64.encode(erased.bytes()).into();
    header["withheld"] = true.into();
    true
}

/// `file` is `path`, opened.
fn rewrite(path: &Path, mut file: &File, eraser: &Eraser, erase: impl Fn(&mut Json) -> bool) -> io::Result<usize> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let (erased, count) = erased_lines(&bytes, eraser, erase)?;
    if count > 0 {
        private::write_atomic(path, &erased)?;
    }
    Ok(count)
}

fn erased_lines(bytes: &[u8], eraser: &Eraser, erase: impl Fn(&mut Json) -> bool) -> io::Result<(Vec<u8>, usize)> {
    let mut erased = Vec::with_capacity(bytes.len());
    let mut count = 0;
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let start = erased.len();
        match serde_json::from_slice(line) {
            Ok(mut json) => {
                if erase(&mut json) {
                    write_json(&mut erased, &json, false)?;
                } else {
                    erased.extend_from_slice(line);
                }
            }
            // A crash can leave half a line.
            Err(_) if eraser.is_in(line) => erased.extend(eraser.text(&String::from_utf8_lossy(line)).bytes()),
            Err(_) => erased.extend_from_slice(line),
        }
        count += usize::from(erased[start..] != *line);
    }
    Ok((erased, count))
}

/// The files in a folder and below it, in order, without a collector's socket. A folder that is not there has none.
pub fn files_under(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(files_under(&entry.path())?);
        } else if entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// Looks at the file's bytes, whatever its format.
pub fn is_in_file(path: &Path, eraser: &Eraser) -> io::Result<bool> {
    const BLOCK: u64 = 1 << 20;
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    while file.by_ref().take(BLOCK).read_to_end(&mut bytes)? > 0 {
        if eraser.is_in(&bytes) {
            return Ok(true);
        }
        bytes.drain(..bytes.len().saturating_sub(eraser.longest()));
    }
    Ok(false)
}
