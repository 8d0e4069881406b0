//! Keeps us connected: reads the bus, reconnects, and notices a master that has stopped answering.

use std::time::Duration;

use tokio::sync::mpsc::Sender;
use tokio::time::{sleep, timeout};

use super::gate::Gate;
use super::message::Message;
use crate::master::{Bus, Error};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A proxy that buffers the stream is a matter of configuration, and will not change in seconds.
const BLOCKED_WAIT: Duration = Duration::from_secs(60);
/// A stream that ends sooner than this is being cut, and does not reset the backoff.
const STEADY: Duration = Duration::from_secs(2);
const MOST_CUTS: u32 = 5;

/// The state of the event stream alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Stream {
    Open,
    /// Something between us and the master holds it back, while requests work.
    Blocked(String),
    Closed(String),
}

/// The wait before the next try: it doubles with each failure, up to a cap.
pub fn backoff(failures: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_WAIT)
}

/// Reads the bus for as long as the session lasts, starting with `first` if that is already open.
pub(super) async fn follow_bus(gate: Gate, mut first: Option<Bus>, is_api: bool, session: Sender<Message>) {
    let (mut failures, mut cuts) = (0, 0);
    loop {
        let subscribed = match first.take() {
            Some(bus) => Ok(bus),
            None => gate.subscribe().await,
        };
        let stream = match subscribed {
            Ok(bus) => {
                let opened = tokio::time::Instant::now();
                let _ = session.send(Message::Stream(Stream::Open)).await;
                let error = pump(&gate, bus, &session).await;
                (failures, cuts) = if opened.elapsed() >= STEADY { (0, 0) } else { (failures, cuts + 1) };
                if is_api && cuts >= MOST_CUTS && gate.probe().await.is_ok() {
                    Stream::Blocked(format!("the event stream keeps being cut, probably by a proxy ({error})"))
                } else {
                    Stream::Closed(error.to_string())
                }
            }
            Err(Error::Unavailable(why)) if is_api => Stream::Blocked(why),
            Err(error) => Stream::Closed(error.to_string()),
        };
        let wait = if matches!(stream, Stream::Blocked(_)) { BLOCKED_WAIT } else { backoff(failures) };
        let _ = session.send(Message::Stream(stream)).await;
        sleep(wait).await;
        failures += 1;
    }
}

async fn pump(gate: &Gate, mut bus: Bus, session: &Sender<Message>) -> Error {
    loop {
        match gate.next_events(&mut bus).await {
            Ok(items) => drop(session.send(Message::Bus(items)).await),
            Err(error) => return error,
        }
        // A flooded bus is always ready, and a key would wait until the whole backlog had been read.
        tokio::task::yield_now().await;
    }
}

/// Asks whether the master answers, and goes on asking until it does. Its sockets stay open while it is frozen, so
/// nothing else would tell.
pub(super) async fn probe_until_answered(gate: Gate, session: Sender<Message>) {
    const PATIENCE: Duration = Duration::from_secs(4);
    for failures in 0.. {
        let why = match timeout(PATIENCE, gate.probe()).await {
            Ok(Err(Error::Unanswered(why) | Error::Unreachable(why))) => why,
            Err(_) => format!("{} does not answer", gate.info().name),
            Ok(_) => break,
        };
        let _ = session.send(Message::Probed(Err(why))).await;
        sleep(backoff(failures)).await;
    }
    let _ = session.send(Message::Probed(Ok(()))).await;
}
