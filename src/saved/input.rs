//! A file or a pipe, decoded, and seen through a window of fixed size.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use super::error::{HOW_TO_SAVE, SavedError};
use crate::salt::decode;

/// A longer line comes in pieces. A fuzzer's inputs are small, and must still reach that.
const LONGEST_PIECE: usize = if cfg!(fuzzing) { 512 } else { 256 << 10 };
const WINDOW: usize = 2 * LONGEST_PIECE;
/// How much of the start tells whether the input is text.
const HEAD: usize = if cfg!(fuzzing) { 256 } else { 4096 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineEnd {
    Break,
    /// The line goes on in the next piece.
    Piece,
    /// The input ends with no line break.
    Input,
}

pub struct SavedInput {
    /// The path as it was given, or "standard input".
    pub name: String,
    /// Its writer may still be at work.
    pub is_pipe: bool,
    source: Box<dyn Read + Send>,
    most_bytes: u64,
    bytes_read: u64,
    window: Vec<u8>,
    /// The part of `window` that is yet to be taken.
    start: usize,
    end: usize,
    is_over: bool,
    has_line_feed: bool,
    has_escapes: bool,
    /// Its lines end in a carriage return alone.
    uses_returns: bool,
    failure: Option<SavedError>,
}

impl SavedInput {
    /// Opens a file, or standard input for `-`, and waits for its first line.
    pub fn open(path: &Path, most_bytes: u64) -> Result<Self, SavedError> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let unreadable = |error: io::Error| SavedError(format!("cannot read {name}: {error}"));
        let file = if is_stdin { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let file = file.map_err(unreadable)?;
        let about = file.metadata().map_err(unreadable)?;
        if about.len() > most_bytes {
            return Err(SavedError(format!("{name} is {}", too_large(most_bytes))));
        }
        // A pipe holds 64 KiB by default, and then its two ends spend much of their time waking each other.
        #[cfg(target_os = "linux")]
        let _ = nix::fcntl::fcntl(&file, nix::fcntl::FcntlArg::F_SETPIPE_SZ(1 << 20));
        let input = Self::new(&name, file, most_bytes).map_err(|error| SavedError(format!("{name}: {error}")))?;
        Ok(Self { is_pipe: !about.is_file(), ..input })
    }

    pub fn new(name: &str, source: impl Read + Send + 'static, most_bytes: u64) -> Result<Self, SavedError> {
        let mut input = Self {
            name: name.to_owned(),
            is_pipe: false,
            source: Box::new(decode::stream(source)),
            most_bytes,
            bytes_read: 0,
            window: vec![0; WINDOW],
            start: 0,
            end: 0,
            is_over: false,
            has_line_feed: false,
            has_escapes: false,
            uses_returns: false,
            failure: None,
        };
        // A line that only opens a JSON object does not tell a saved plan from Salt's output.
        while !input.is_over && input.end < HEAD && !input.head().iter().skip("{\r\n".len()).any(|&it| it == b'\n') {
            input.fill();
        }
        let head = input.head();
        if head.starts_with(&[0x1f, 0x8b]) {
            return Err(SavedError("the input is compressed; pipe it in through `zcat`".to_owned()));
        }
        if head.iter().filter(|&&byte| byte == 0).count() > head.len() / 16 {
            return Err(SavedError(format!("the input is binary data, not Salt's output; {HOW_TO_SAVE}")));
        }
        input.take_failure().map(|()| input)
    }

    /// The first bytes, while nothing has been taken.
    pub fn head(&self) -> &[u8] {
        &self.window[..self.end.min(HEAD)]
    }

    /// All of it at once, for a recording, whose clock can go back.
    pub fn into_bytes(mut self) -> Result<Vec<u8>, SavedError> {
        let mut bytes = Vec::new();
        while self.start < self.end {
            bytes.extend_from_slice(&self.window[self.start..self.end]);
            self.start = self.end;
            self.fill();
        }
        self.take_failure().map(|()| bytes)
    }

    /// The next line, without its break. A failure to read ends the input, and [`Self::take_failure`] tells of it.
    pub(super) fn line(&mut self) -> Option<(&[u8], LineEnd)> {
        let mut searched = 0;
        let (length, end) = loop {
            let held = &mut self.window[self.start..self.end];
            if let Some(at) = memchr::memchr(b'\n', &held[searched..]) {
                self.has_line_feed = true;
                break (searched + at, LineEnd::Break);
            }
            searched = held.len();
            if !self.is_over && searched < LONGEST_PIECE {
                self.fill();
            } else if !self.has_line_feed && held.contains(&b'\r') {
                self.uses_returns = true;
                searched = 0;
                feed_lines(held);
            } else if !self.is_over {
                let is_letter_start = |at: &usize| held[*at] & 0xc0 != 0x80;
                break ((searched - 4..searched).rfind(is_letter_start).unwrap_or(searched), LineEnd::Piece);
            } else if searched > 0 {
                break (searched, LineEnd::Input);
            } else {
                return None;
            }
        };
        let start = self.start;
        self.start += length + usize::from(end == LineEnd::Break);
        Some((&self.window[start..start + length], end))
    }

    /// The whole lines that have arrived and are yet to be taken. There are none once an escape code has come, as
    /// each line must then be cleaned before it is read.
    pub(super) fn arrived(&self) -> &[u8] {
        let held = if self.has_escapes { &[] } else { &self.window[self.start..self.end] };
        &held[..memchr::memrchr(b'\n', held).map_or(0, |at| at + 1)]
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.start += bytes;
    }

    /// Whether the next line may be long in coming.
    pub(super) fn is_drained(&self) -> bool {
        self.is_pipe && !self.is_over && self.start == self.end
    }

    pub(super) fn take_failure(&mut self) -> Result<(), SavedError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn fill(&mut self) {
        if self.start > 0 {
            self.window.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        while !self.is_over {
            match self.source.read(&mut self.window[self.end..]) {
                Ok(count) => {
                    if self.uses_returns {
                        feed_lines(&mut self.window[self.end..self.end + count]);
                    }
                    self.has_escapes |= memchr::memchr(0x1b, &self.window[self.end..self.end + count]).is_some();
                    self.end += count;
                    self.bytes_read += count as u64;
                    if self.bytes_read > self.most_bytes {
                        self.failure = Some(SavedError(format!("it is {}", too_large(self.most_bytes))));
                    }
                    self.is_over = count == 0 || self.failure.is_some();
                    return;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.failure = Some(SavedError(error.to_string()));
                    self.is_over = true;
                }
            }
        }
    }
}

fn feed_lines(text: &mut [u8]) {
    for byte in text.iter_mut() {
        if *byte == b'\r' {
            *byte = b'\n';
        }
    }
}

fn too_large(most_bytes: u64) -> String {
    format!("larger than {most_bytes} bytes; raise limits.file_bytes in the config to read it")
}
