//! The console. [`App`] holds its state and draws it; this file is the loop that feeds it.

mod actions;
mod app;
mod background;
mod canvas;
mod chrome;
mod commands;
mod dialogs;
mod help;
mod keys;
mod look;
mod pane;
mod screens;
mod share;
mod terminal;
pub mod theme;
mod tree;
mod words;

use std::io;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::Timestamp;
use nix::sys::signal::Signal;
use tokio::time::{Instant, sleep_until};

pub use app::App;
pub use help::manual;
pub use look::Look;

use self::app::Request;
use self::terminal::{Input, Terminal};
use crate::salt::Jid;
use crate::session::Session;
use crate::session::interrupts::{Interrupt, Interrupts, stop_until_continued};

/// A key is answered at once; news from the fleet is drawn no more often than this.
const NEWS_FRAME: Duration = Duration::from_millis(50);
/// Three quarters of a 256 kbit/s link. SSH buffers far more than that, and the screen would fall behind.
const BYTES_PER_SECOND: f64 = 24_000.0;
/// After this long with no key, no news and no job, only the ages change. They are then redrawn every few seconds.
const IDLE_AFTER: Duration = Duration::from_secs(3);
const IDLE_FRAME_SECONDS: i64 = 5;

pub enum Start {
    Fleet,
    File,
    Watch(Option<Jid>),
    /// After a switch of master that failed, with why.
    Back(String),
}

pub enum Exit {
    Quit,
    /// To the profile of this name.
    Switch(String),
    Interrupted(Interrupt),
}

/// The terminal is restored when this returns, however it ends.
pub async fn run(session: &mut Session, start: Start, look: Look, interrupts: &mut Interrupts) -> io::Result<Exit> {
    let console = async {
        let mut app = App::new(session, start, look);
        loop {
            let mut terminal = Terminal::enter()?;
            match attend(&mut app, session, &mut terminal, interrupts).await? {
                Exit::Interrupted(Interrupt::Suspend) => {
                    session.suspend().await;
                    terminal.hand_back();
                    stop_until_continued();
                    session.wake();
                }
                Exit::Switch(profile) => {
                    terminal.hand_back();
                    return Ok(Exit::Switch(profile));
                }
                exit => {
                    session.close().await;
                    return Ok(exit);
                }
            }
        }
    };
    let outcome = AssertUnwindSafe(console).catch_unwind().await;
    outcome.unwrap_or_else(|_| Ok(Exit::Interrupted(interrupts.take_panic())))
}

async fn attend(
    app: &mut App,
    session: &mut Session,
    terminal: &mut Terminal,
    interrupts: &mut Interrupts,
) -> io::Result<Exit> {
    terminal.set_mouse(app.look.mouse);
    // When the next frame is due, and the earliest that news alone may bring it.
    let (mut due, mut rested) = (Instant::now(), Instant::now());
    let mut changed_at = Instant::now();
    let mut has_undrawn_change = true;
    loop {
        let changed_for = tokio::select! {
            biased;
            interrupt = interrupts.next() => return Ok(Exit::Interrupted(interrupt)),
            input = terminal.next() => match input {
                Input::Closed => return Ok(Exit::Interrupted(Interrupt::Signal(Signal::SIGHUP))),
                Input::Written => None,
                Input::Event(event) => {
                    app.on_input(session, event);
                    Some(Instant::now())
                }
            },
            () = sleep_until(due), if !terminal.is_behind() => None,
            () = app.background() => Some(rested),
            () = session.step() => Some(rested),
        };
        if let Some(frame_time) = changed_for {
            (due, changed_at, has_undrawn_change) = (due.min(frame_time), Instant::now(), true);
            app.catch_up(session);
        }
        for request in app.take_requests() {
            match request {
                Request::Exit(exit) => return Ok(exit),
                Request::Write(bytes) => terminal.write(bytes),
                Request::Mouse(on) => terminal.set_mouse(on),
            }
        }
        if Instant::now() >= due && !terminal.is_behind() {
            let is_idle = !std::mem::take(&mut has_undrawn_change) && changed_at.elapsed() >= IDLE_AFTER;
            if is_idle && !session.engine.has_work_open() && Timestamp::now().as_second() % IDLE_FRAME_SECONDS != 0 {
                terminal.show_top_row(|row| app.draw_header(session, row))?;
            } else {
                let mut frame = terminal.next_frame();
                app.draw(session, &mut frame);
                let bytes = terminal.show(frame)?;
                rested = Instant::now() + NEWS_FRAME.max(Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND));
                app.results.start_analysis(&session.engine);
            }
            // Ages and the clock change on the second.
            due =
                rested.max(Instant::now() + Duration::from_millis(1000 - Timestamp::now().subsec_millisecond() as u64));
        }
        // Nothing above has to wait while the bus is flooded, and the timers and sockets need their turn too.
        tokio::task::yield_now().await;
    }
}
