//! A program in a pseudo-terminal, with the time at which each piece of its output arrived.
//!
//! The terminal is read only while we wait for something, so not waiting is a stalled terminal.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use regex::Regex;

use crate::support::PATIENCE;

const COLUMNS: u16 = 160;
const ROWS: u16 = 45;
const TABS: [&str; 4] = ["[1 Fleet]", "[2 Run]", "[3 Triage]", "[4 Events]"];

pub struct Console {
    pub started: Instant,
    /// When each piece of output arrived, and its size.
    pub arrivals: Vec<(Instant, usize)>,
    output: Receiver<(Instant, Vec<u8>)>,
    screen: vt100::Parser,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Console {
    pub fn start(command: &Command) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        builder.env("TERM", "xterm-256color");
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
        builder.cwd(command.get_current_dir().unwrap());
        let pair = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), sync_channel(0));
        let screen = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        let started = Instant::now();
        let child = pair.slave.spawn_command(builder).unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 64 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send((Instant::now(), buffer[..count].to_vec())).is_ok()
            {}
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self { started, arrivals: Vec::new(), output, screen, keyboard, child, _terminal: pair.master }
    }

    pub fn press(&mut self, keys: &str) -> Instant {
        let pressed = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        pressed
    }

    pub fn text(&self) -> String {
        self.screen.screen().rows(0, COLUMNS).collect::<Vec<_>>().join("\n")
    }

    /// When the output arrived that put `text` on the screen.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> Instant {
        self.until(text, |screen| screen.contains(text))
    }

    /// As [`Console::sees`], where the same words may stand elsewhere on the screen.
    #[track_caller]
    pub fn sees_on_row(&mut self, row: usize, text: &str) -> Instant {
        self.until(text, |screen| screen.lines().nth(row).is_some_and(|line| line.contains(text)))
    }

    /// How many minions the Run screen shows as having answered.
    pub fn tally(&self) -> usize {
        let (text, count) = (self.text(), Regex::new(r"(\d+) (failed|changed|ok)").unwrap());
        count.captures_iter(text.lines().nth(2).unwrap()).map(|found| found[1].parse::<usize>().unwrap()).sum()
    }

    pub fn watch(&mut self, period: Duration) {
        let deadline = Instant::now() + period;
        while self.read(deadline).is_ok() {}
    }

    /// From the key of one of the first four screens to its frame.
    pub fn switch_to(&mut self, screen: usize) -> Duration {
        let pressed = self.press(&screen.to_string());
        self.sees(TABS[screen - 1]).saturating_duration_since(pressed)
    }

    /// From `q` until a shell would have seen the program end.
    pub fn quit(mut self) -> Duration {
        let pressed = self.press("q");
        self.watch(PATIENCE);
        assert!(self.child.wait().unwrap().success(), "{}", self.text());
        pressed.elapsed()
    }

    /// In steps of 10 ms.
    pub fn cpu(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        ticks.map(|ticks| Duration::from_millis(10) * ticks.parse().unwrap()).sum()
    }

    /// To the nanosecond, but without the threads that have ended.
    pub fn cpu_by_thread(&self) -> BTreeMap<PathBuf, Duration> {
        let spent = |thread: PathBuf| {
            let stat = std::fs::read_to_string(thread.join("schedstat")).ok()?;
            Some((thread, Duration::from_nanos(stat.split(' ').next()?.parse().ok()?)))
        };
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        threads.flatten().filter_map(|thread| spent(thread.path())).collect()
    }

    pub fn resident_bytes(&self) -> u64 {
        self.memory("VmRSS:")
    }

    pub fn peak_bytes(&self) -> u64 {
        self.memory("VmHWM:")
    }

    #[track_caller]
    fn until(&mut self, what: &str, is_shown: impl Fn(&str) -> bool) -> Instant {
        let deadline = Instant::now() + PATIENCE;
        while !is_shown(&self.text()) {
            assert!(self.read(deadline).is_ok(), "never saw {what:?} on:\n{}", self.text());
        }
        self.arrivals.last().unwrap().0
    }

    fn memory(&self, field: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.process_id().unwrap().cast_signed())
    }

    fn read(&mut self, deadline: Instant) -> Result<(), RecvTimeoutError> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout)?;
        let (at, bytes) = self.output.recv_timeout(left)?;
        self.screen.process(&bytes);
        self.arrivals.push((at, bytes.len()));
        Ok(())
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
