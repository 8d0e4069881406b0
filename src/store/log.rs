//! The debug log of `--log-file`.
//!
//! A thread of its own writes the file, so a slow disk never holds up the screen. Whoever logs an event keeps secrets
//! out of it: no arguments, targets, returns, keys or tokens, and no message that could quote one. Each line is
//! masked as well, as a library's error can quote a URL with a password in it.

use std::fs::{File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::signal::SigSet;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use super::error::{Result, StoreError};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

const MOST_QUEUED_LINES: usize = 4096;
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_millis(500);

/// Dropping it waits briefly for the lines that are still queued.
pub struct DebugLog {
    queue: Arc<LogQueue>,
    written: Receiver<()>,
}

struct LogQueue {
    /// `None` ends the log.
    lines: SyncSender<Option<String>>,
    dropped: AtomicUsize,
}

impl DebugLog {
    /// Appends this process's events to `path` from now on.
    pub fn start(path: &Path) -> Result<Self> {
        let start = || {
            let (log, subscriber) = Self::writing_to(open(path)?)?;
            tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
            Ok(log)
        };
        start().map_err(StoreError::io("write the log", path))
    }

    fn writing_to(mut out: impl Write + Send + 'static) -> io::Result<(Self, impl tracing::Subscriber + Send + Sync)> {
        let (lines, queued) = mpsc::sync_channel(MOST_QUEUED_LINES);
        let (done, written) = mpsc::channel();
        let queue = Arc::new(LogQueue { lines, dropped: AtomicUsize::new(0) });
        let shared = Arc::clone(&queue);
        std::thread::Builder::new().name("log".into()).spawn(move || {
            // This thread starts before the signals are blocked, and one that came here would end us with no clean-up.
            let _ = SigSet::all().thread_block();
            let masker = Masker::default();
            while let Ok(Some(line)) = queued.recv() {
                let mut line = masker.text(&line).into_owned();
                let dropped = shared.dropped.swap(0, Ordering::Relaxed);
                if dropped > 0 {
                    line += &format!("({dropped} lines were dropped, as the log could not keep up)\n");
                }
                if out.write_all(line.as_bytes()).is_err() {
                    shared.dropped.fetch_add(dropped + 1, Ordering::Relaxed);
                }
            }
            drop(done);
        })?;
        // The events of libraries are left out, as they can hold a request's headers or its body.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
        let format = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_writer(Arc::clone(&queue));
        Ok((Self { queue, written }, format.finish().with(ours)))
    }
}

impl Drop for DebugLog {
    fn drop(&mut self) {
        let _ = self.queue.lines.try_send(None);
        let _ = self.written.recv_timeout(LONGEST_WAIT_AT_EXIT);
    }
}

/// `tracing` hands over each event in one write, which becomes one line whatever a master or a minion put in it.
impl Write for &LogQueue {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", clean_line(String::from_utf8_lossy(event).trim_end()));
        if self.lines.try_send(Some(line)).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Without `O_NONBLOCK`, opening a pipe that nobody reads would wait for ever.
fn open(path: &Path) -> io::Result<File> {
    let file =
        OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn a_password_that_an_error_quotes_is_masked() -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let (_log, subscriber) = DebugLog::writing_to(writer)?;
        tracing::subscriber::with_default(subscriber, || tracing::warn!(error = "https://ann:hunter2@proxy/ is down"));
        let mut line = String::new();
        BufReader::new(reader).read_line(&mut line)?;
        assert!(line.contains("https://ann:********@proxy/"), "{line}");
        Ok(())
    }

    #[test]
    fn a_stalled_file_costs_counted_lines_and_no_waiting() -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        let (_log, subscriber) = DebugLog::writing_to(writer)?;
        tracing::subscriber::with_default(subscriber, || {
            tracing::info!(said = %"red\u{1b}[31m\nforged\u{9b}\u{7}", "first");
            for number in 0..MOST_QUEUED_LINES * 4 {
                tracing::info!(number, "more");
            }
        });
        let mut lines = BufReader::new(reader).lines().map_while(io::Result::ok).peekable();
        let first = lines.peek().cloned().unwrap_or_default();
        assert!(first.contains("red") && first.contains("forged") && !first.contains(char::is_control), "{first:?}");
        assert!(lines.take(MOST_QUEUED_LINES).any(|line| line.contains("lines were dropped")));
        Ok(())
    }
}
