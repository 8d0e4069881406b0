//! The terminal: raw mode, and a thread each for reading and writing, so that a stalled one stalls nothing else.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use crossterm::event::{self, Event};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::Pid;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::escapes::write_changes;
use crate::session::interrupts::set_last_resort;

/// The alternate screen, no cursor, no wrapping at the edge, and pastes marked as pastes.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
const LEAVE: &str = "\x1b[0m\x1b[?1000l\x1b[?1006l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";
/// Clicks and the wheel only: reports of every movement would be traffic on an idle link.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1000l\x1b[?1006l";
const CLEAR: &str = "\x1b[0m\x1b[2J";
const LEAVE_PATIENCE: Duration = Duration::from_millis(1500);
/// What a terminal that reports no size is taken to have.
const FALLBACK_SIZE: (u16, u16) = (80, 24);

/// The terminal's modes from before we last entered it.
static USUAL_MODES: Mutex<Option<Termios>> = Mutex::new(None);

/// Undoes raw mode, whether it is ours or that of a program which was killed before it could do so itself.
pub fn restore_modes() {
    let _ = disable_raw_mode();
    if let Some(modes) = &*USUAL_MODES.lock().unwrap_or_else(PoisonError::into_inner) {
        let _ = tcsetattr(io::stdout(), SetArg::TCSANOW, modes);
    }
}

pub enum TerminalInput {
    Event(Event),
    /// The terminal has taken the last frame.
    Written,
    Closed,
}

pub struct Terminal {
    inputs: UnboundedReceiver<TerminalInput>,
    output: Option<mpsc::Sender<Vec<u8>>>,
    /// Disconnects when the writing thread has ended.
    flushed: mpsc::Receiver<()>,
    reader: Option<JoinHandle<()>>,
    leaving: Arc<AtomicBool>,
    unwritten: usize,
    shown: Buffer,
    /// The frame before that, to draw the next in.
    spare: Buffer,
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let screen = || io::stdout().as_fd().try_clone_to_owned().map(File::from);
        let mut out = screen()?;
        let watched = screen()?;
        *USUAL_MODES.lock().unwrap_or_else(PoisonError::into_inner) = tcgetattr(&out).ok();
        enable_raw_mode()?;
        set_last_resort(restore_modes);
        let (sender, inputs) = unbounded_channel();
        let (output, queued) = mpsc::channel::<Vec<u8>>();
        let (writing, flushed) = mpsc::channel();
        let to_writer = sender.clone();
        let to_watcher = sender.clone();
        let leaving = Arc::new(AtomicBool::new(false));
        std::thread::spawn(move || {
            let _writing = writing;
            for bytes in queued {
                let _ = to_writer.send(if out.write_all(&bytes).is_ok() {
                    TerminalInput::Written
                } else {
                    TerminalInput::Closed
                });
            }
        });
        std::thread::spawn(move || watch_for_hangup(&watched, &to_watcher));
        let stop = leaving.clone();
        let reader = Some(std::thread::spawn(move || read_events(&sender, &stop)));
        let mut terminal = Self {
            inputs,
            output: Some(output),
            flushed,
            reader,
            leaving,
            unwritten: 0,
            shown: Buffer::default(),
            spare: Buffer::default(),
        };
        terminal.write(ENTER);
        Ok(terminal)
    }

    pub async fn next(&mut self) -> TerminalInput {
        let input = self.inputs.recv().await.unwrap_or(TerminalInput::Closed);
        match input {
            TerminalInput::Written => self.unwritten -= 1,
            TerminalInput::Event(Event::Resize(..)) => self.shown = Buffer::default(),
            _ => {}
        }
        input
    }

    /// While it is, frames are skipped and not queued: the next one shows how things stand by then.
    pub fn is_behind(&self) -> bool {
        self.unwritten > 0
    }

    /// It may still hold an earlier frame.
    pub fn next_frame(&mut self) -> Buffer {
        let size = crossterm::terminal::size().ok().filter(|(columns, rows)| *columns > 0 && *rows > 0);
        let (columns, rows) = size.unwrap_or(FALLBACK_SIZE);
        self.spare.resize(Rect::new(0, 0, columns, rows));
        std::mem::take(&mut self.spare)
    }

    /// Sends what differs from the last frame, which may be nothing, and gives its size.
    pub fn show(&mut self, mut frame: Buffer) -> io::Result<usize> {
        let mut bytes = Vec::new();
        if self.shown.area != frame.area {
            bytes.extend_from_slice(CLEAR.as_bytes());
            self.shown = Buffer::empty(frame.area);
        }
        write_changes(&mut bytes, &self.shown, &mut frame)?;
        self.spare = std::mem::replace(&mut self.shown, frame);
        let size = bytes.len();
        self.write(bytes);
        Ok(size)
    }

    /// Has `redraw` change the top row of the last frame, and sends that unless it declines.
    pub fn show_top_row(&mut self, redraw: impl FnOnce(&mut Buffer) -> bool) -> io::Result<()> {
        let area = Rect { height: self.shown.area.height.min(1), ..self.shown.area };
        let cells = &mut self.shown.content[..area.area() as usize];
        let before = Buffer { area, content: cells.to_vec() };
        let mut row = before.clone();
        let mut bytes = Vec::new();
        if redraw(&mut row) {
            write_changes(&mut bytes, &before, &mut row)?;
            cells.swap_with_slice(&mut row.content);
            self.write(bytes);
        }
        Ok(())
    }

    pub fn set_mouse(&mut self, on: bool) {
        self.write(if on { MOUSE_ON } else { MOUSE_OFF });
    }

    pub fn write(&mut self, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        if !bytes.is_empty() && self.output.as_ref().is_some_and(|output| output.send(bytes).is_ok()) {
            self.unwritten += 1;
        }
    }

    /// Leaves, and makes sure that we read no more keys: for when something else is about to.
    pub fn hand_back(mut self) {
        self.leaving.store(true, Ordering::SeqCst);
        // crossterm reports SIGWINCH as an event, which is the one way to end its blocking read.
        if kill(Pid::this(), Signal::SIGWINCH).is_ok()
            && let Some(reader) = self.reader.take()
        {
            let _ = reader.join();
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.write(LEAVE);
        self.output = None;
        let _ = self.flushed.recv_timeout(LEAVE_PATIENCE);
        let _ = disable_raw_mode();
    }
}

fn read_events(console: &UnboundedSender<TerminalInput>, leaving: &AtomicBool) {
    // The first poll sets up crossterm's SIGWINCH handler, which `hand_back` relies on.
    let _ = event::poll(Duration::ZERO);
    while !leaving.load(Ordering::SeqCst) {
        let input = event::read().map_or(TerminalInput::Closed, TerminalInput::Event);
        let closed = matches!(input, TerminalInput::Closed);
        if console.send(input).is_err() || closed {
            return;
        }
    }
}

/// SIGHUP reaches only the session of a controlling terminal, and crossterm's read never ends on a closed one.
fn watch_for_hangup(terminal: &File, console: &UnboundedSender<TerminalInput>) {
    while poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::empty())], PollTimeout::NONE) == Err(nix::Error::EINTR) {}
    let _ = console.send(TerminalInput::Closed);
}
