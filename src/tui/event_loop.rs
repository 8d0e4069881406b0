//! The loop that owns the terminal: it waits for keys, news and signals, and decides when to draw.

use std::io;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use nix::sys::signal::Signal;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::console::Console;
use super::look::Look;
use super::msg::{Msg, Start};
use super::pane::Throttle;
use super::terminal::{Terminal, TerminalInput, restore_modes};
use super::{editor, foreground, local_command};
use crate::session::interrupts::{Interrupt, Interrupts, stop_until_continued};
use crate::session::{Exit, Session, TerminalRequest};

/// A key is answered at once; news from the fleet is drawn no more often than this.
const NEWS_FRAME: Duration = Duration::from_millis(50);
/// In a large fleet, a key's frame leaves the order of the rows to a second frame, this much later.
const SECOND_FRAME: Duration = Duration::from_millis(5);
/// Three quarters of a 256 kbit/s link. SSH buffers far more than that, and the screen would fall behind.
const BYTES_PER_SECOND: f64 = 24_000.0;
/// After this long with no key, no news and no job, only the ages change. They are then redrawn every few seconds.
const IDLE_AFTER: Duration = Duration::from_secs(3);
const IDLE_FRAME_SECONDS: i64 = 5;

/// The terminal is restored when this returns, however it ends.
pub async fn run(session: &mut Session, start: Start, look: Look, interrupts: &mut Interrupts) -> io::Result<Exit> {
    let console = async {
        let mut console = Console::new(session, start, look);
        loop {
            let mut terminal = Terminal::enter()?;
            let lent = match attend(&mut console, &mut terminal, interrupts).await? {
                Exit::Interrupted(Interrupt::Suspend) => {
                    console.session.suspend().await;
                    terminal.hand_back();
                    stop_until_continued();
                    console.session.wake();
                    continue;
                }
                Exit::Edit { path, line } => {
                    let edit = move || Msg::Edited(editor::edit(&path, line));
                    foreground::lend(&mut console, terminal, interrupts, edit).await
                }
                Exit::Command(command) => {
                    let run = move || Msg::CommandEnded(local_command::run(command));
                    foreground::lend(&mut console, terminal, interrupts, run).await
                }
                Exit::Switch(profile) => {
                    terminal.hand_back();
                    return Ok(Exit::Switch(profile));
                }
                exit => {
                    console.session.close().await;
                    return Ok(exit);
                }
            };
            match lent {
                Ok(msg) => console.deliver(msg),
                Err(interrupt) => {
                    restore_modes();
                    console.session.close().await;
                    return Ok(Exit::Interrupted(interrupt));
                }
            }
        }
    };
    let outcome = AssertUnwindSafe(console).catch_unwind().await;
    outcome.unwrap_or_else(|_| Ok(Exit::Interrupted(interrupts.take_panic())))
}

async fn attend(console: &mut Console<'_>, terminal: &mut Terminal, interrupts: &mut Interrupts) -> io::Result<Exit> {
    terminal.set_mouse(console.app.look.mouse);
    let mut theme_reads = JoinSet::new();
    // When the next frame is due, and the earliest that news alone may bring it.
    let mut due = Instant::now();
    let mut rested = Instant::now();
    let mut changed_at = Instant::now();
    let mut has_undrawn_change = true;
    loop {
        let changed_for = tokio::select! {
            biased;
            interrupt = interrupts.next() => return Ok(Exit::Interrupted(interrupt)),
            input = terminal.next() => match input {
                TerminalInput::Closed => return Ok(Exit::Interrupted(Interrupt::Signal(Signal::SIGHUP))),
                TerminalInput::Written => None,
                TerminalInput::Event(event) => {
                    let minions = console.session.engine().fleet.minions().len();
                    console.app.screens.answers_key = minions >= Throttle::FROM_MINIONS;
                    console.on_input(event);
                    Some(Instant::now())
                }
            },
            () = sleep_until(due), if !terminal.is_behind() => None,
            Some(Ok(msg)) = theme_reads.join_next() => {
                console.deliver(msg);
                Some(Instant::now())
            }
            () = console.app.screens.results.analysis_finished() => Some(rested),
            () = console.session.step() => Some(rested),
        };
        if let Some(frame_time) = changed_for {
            due = due.min(frame_time);
            changed_at = Instant::now();
            has_undrawn_change = true;
            console.catch_up();
        }
        for request in std::mem::take(&mut console.requests) {
            let setup = console.session.setup.clone();
            match request {
                TerminalRequest::Leave(exit) => return Ok(exit),
                TerminalRequest::Write(bytes) => terminal.write(bytes),
                TerminalRequest::Mouse(on) => terminal.set_mouse(on),
                TerminalRequest::LoadTheme(name) => {
                    theme_reads.spawn_blocking(move || Msg::Theme(Look::theme(&name, &setup).map(Box::new)));
                }
            }
        }
        if Instant::now() >= due && !terminal.is_behind() {
            let is_idle = !std::mem::take(&mut has_undrawn_change)
                && changed_at.elapsed() >= IDLE_AFTER
                && !console.session.engine().has_work_open();
            if is_idle && Timestamp::now().as_second() % IDLE_FRAME_SECONDS != 0 {
                terminal.show_top_row(|row| console.draw_header(row))?;
            } else {
                let mut frame = terminal.next_frame();
                console.draw(&mut frame);
                let bytes = terminal.show(frame)?;
                let sending = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
                rested = rested.max(Instant::now() + sending.max(NEWS_FRAME));
                console.app.screens.results.start_analysis(console.session.engine());
            }
            // Ages and the clock change on the second.
            due =
                rested.max(Instant::now() + Duration::from_millis(1000 - Timestamp::now().subsec_millisecond() as u64));
            if std::mem::take(&mut console.app.screens.answers_key) {
                due = Instant::now() + SECOND_FRAME;
            }
        }
        // While the bus is flooded, no await above ever blocks, so yield to let the timers and sockets run.
        tokio::task::yield_now().await;
    }
}
