//! Signals and panics, turned into messages so that they leave by the same path as quitting.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, killpg, raise};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::sync::mpsc;

/// How long the usual way out may take. It can be stuck only in a write to a terminal or pipe that nobody reads.
const GRACE: Duration = Duration::from_secs(2);
const PANIC_EXIT: u8 = 101;

static LAST_RESORT: Mutex<Option<fn()>> = Mutex::new(None);
static CHILD_HAS_KEYS: AtomicBool = AtomicBool::new(false);

/// While this lives, Ctrl-C and Ctrl-\ are meant for a child that has the terminal, and do not end us.
pub struct ChildHasKeys(());

impl Drop for ChildHasKeys {
    fn drop(&mut self) {
        CHILD_HAS_KEYS.store(false, Ordering::SeqCst);
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Interrupt {
    Signal(Signal),
    Panic(String),
    Suspend,
}

impl Interrupt {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Signal(signal) => 128 + *signal as u8,
            Self::Suspend => 128 + Signal::SIGTSTP as u8,
            Self::Panic(_) => PANIC_EXIT,
        }
    }
}

pub struct Interrupts(mpsc::UnboundedReceiver<Interrupt>);

impl Interrupts {
    /// Call it before any other thread starts, as each inherits the signal mask.
    pub fn install(catch_suspend: bool) -> std::io::Result<Self> {
        let mut caught = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT]);
        if !under_nohup() {
            caught.add(Signal::SIGHUP);
        }
        if catch_suspend {
            caught.add(Signal::SIGTSTP);
        }
        caught.thread_block()?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let panics = sender.clone();
        std::panic::set_hook(Box::new(move |panic| drop(panics.send(Interrupt::Panic(panic.to_string())))));
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            while let Ok(signal) = caught.wait() {
                if matches!(signal, Signal::SIGINT | Signal::SIGQUIT) && CHILD_HAS_KEYS.load(Ordering::SeqCst) {
                    continue;
                }
                let interrupt = if signal == Signal::SIGTSTP { Interrupt::Suspend } else { Interrupt::Signal(signal) };
                let _ = sender.send(interrupt.clone());
                if interrupt != Interrupt::Suspend {
                    exit_after_grace(interrupt.exit_code());
                }
            }
        })?;
        Ok(Self(receiver))
    }

    pub async fn next(&mut self) -> Interrupt {
        match self.0.recv().await {
            Some(interrupt) => interrupt,
            None => std::future::pending().await,
        }
    }

    pub fn leave_keys_to_child(&self) -> ChildHasKeys {
        CHILD_HAS_KEYS.store(true, Ordering::SeqCst);
        ChildHasKeys(())
    }

    /// The message of a panic that has just been caught.
    pub fn take_panic(&mut self) -> Interrupt {
        let mut waiting = std::iter::from_fn(|| self.0.try_recv().ok());
        waiting.find(|interrupt| matches!(interrupt, Interrupt::Panic(_))).unwrap_or(Interrupt::Panic(String::new()))
    }
}

/// Stops this process as Ctrl-Z would, and returns after `fg`.
pub fn stop_until_continued() {
    // A shell takes the terminal back only once its whole job has stopped, and `sudo` or `cargo run` may be part of it.
    let in_foreground = tcgetpgrp(std::io::stdout()) == Ok(getpgrp());
    let _ = if in_foreground { killpg(getpgrp(), Signal::SIGSTOP) } else { raise(Signal::SIGSTOP) };
}

/// Sets what must still be done if the usual way out is stuck. It must not block.
pub fn set_last_resort(clean_up: fn()) {
    *LAST_RESORT.lock().unwrap_or_else(PoisonError::into_inner) = Some(clean_up);
}

/// Ends the process unless it ends by itself in time.
pub fn exit_after_grace(code: u8) -> ! {
    std::thread::sleep(GRACE);
    LAST_RESORT.lock().unwrap_or_else(PoisonError::into_inner).inspect(|clean_up| clean_up());
    std::process::exit(code.into())
}

/// Whoever started us ignoring SIGHUP wants a rollout to outlive their terminal.
fn under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 << (Signal::SIGHUP as u32 - 1) != 0)
}
