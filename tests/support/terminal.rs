//! The binary in a pseudo-terminal, with its screen emulated.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{Operator, PATIENCE};

#[derive(Default)]
struct Shared {
    screen: Mutex<vt100::Parser>,
    written: Mutex<Vec<u8>>,
    /// While set, nobody reads the terminal, as over a stalled SSH link.
    stalled: AtomicBool,
    drained: AtomicBool,
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    shared: Arc<Shared>,
}

impl Terminal {
    pub fn start(operator: &Operator, arguments: &[&str]) -> Self {
        Self::sized(operator, arguments, 80, 24)
    }

    pub fn sized(operator: &Operator, arguments: &[&str], cols: u16, rows: u16) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pair.slave.spawn_command(in_terminal(operator, arguments)).unwrap();
        let shared = Arc::new(Shared {
            screen: Mutex::new(vt100::Parser::new(cells(rows), cells(cols), 0)),
            ..Shared::default()
        });
        let (mut reader, seen) = (pair.master.try_clone_reader().unwrap(), shared.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                seen.screen.lock().unwrap().process(&buffer[..count]);
                seen.written.lock().unwrap().extend_from_slice(&buffer[..count]);
                while seen.stalled.load(Ordering::SeqCst) {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
            seen.drained.store(true, Ordering::SeqCst);
        });
        Self { keyboard: pair.master.take_writer().unwrap(), master: pair.master, child, shared }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.keyboard.flush().unwrap();
        self
    }

    pub fn text(&self) -> String {
        self.with_screen(|screen| screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n"))
    }

    pub fn with_screen<T>(&self, read: impl FnOnce(&vt100::Screen) -> T) -> T {
        read(self.shared.screen.lock().unwrap().screen())
    }

    /// Every byte that the program has written.
    pub fn written(&self) -> Vec<u8> {
        self.shared.written.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.sees_that(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn sees_no(&mut self, text: &str) -> &mut Self {
        self.sees_that(&format!("no {text}"), |screen| !screen.contains(text))
    }

    #[track_caller]
    pub fn sees_that(&mut self, what: &str, condition: impl Fn(&str) -> bool) -> &mut Self {
        let started = Instant::now();
        loop {
            let over = self.shared.drained.load(Ordering::SeqCst) || started.elapsed() > PATIENCE;
            if condition(&self.text()) {
                return self;
            }
            assert!(!over, "never saw '{what}' on:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.shared.screen.lock().unwrap().screen_mut().set_size(cells(rows), cells(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn stall(&self, stalled: bool) {
        self.shared.stalled.store(stalled, Ordering::SeqCst);
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.process_id().unwrap() as i32)
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(self.pid(), signal).unwrap();
        self
    }

    /// Waits for the program to end and for all that it wrote.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        super::wait_until("the program ends", || self.child.try_wait().unwrap().is_some());
        self.stall(false);
        super::wait_until("its output is read", || self.shared.drained.load(Ordering::SeqCst));
        self.child.wait().unwrap().exit_code()
    }

    /// Whether a shell could go on here: lines are edited and echoed, on the normal screen, with no mouse reports.
    pub fn is_sane(&self) -> bool {
        let modes = self.master.get_termios().unwrap().local_flags.bits();
        let cooked = (nix::sys::termios::LocalFlags::ICANON | nix::sys::termios::LocalFlags::ECHO).bits();
        let plain = |screen: &vt100::Screen| {
            let no_mouse = screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None;
            no_mouse && !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
        };
        modes & cooked == cooked && self.with_screen(plain)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.stall(false);
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill(self.pid(), Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

pub fn in_terminal(operator: &Operator, arguments: &[&str]) -> CommandBuilder {
    let command = operator.command(arguments);
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.env_clear();
    builder.env("TERM", "xterm-256color");
    command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));
    builder.cwd(operator.home());
    builder
}
