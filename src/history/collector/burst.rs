//! Tells when returns arrive so fast that the console needs the cores for itself.
//!
//! The history then waits, and reads those returns from the job cache afterwards.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// A burst is this much within one window, which is about 80 highstates a second.
const BYTES_IN_WINDOW: usize = 1 << 20;
const WINDOW: Duration = Duration::from_millis(250);
/// Returns come unevenly, so a burst outlasts its last full window by this long.
const LINGERS: Duration = Duration::from_secs(1);
/// A bus that is never calm must still get a history.
const LONGEST_WAIT: Duration = Duration::from_mins(2);

#[derive(Debug, Default)]
pub(super) struct BurstDetector(Mutex<Traffic>);

#[derive(Debug, Default)]
struct Traffic {
    can_wait: bool,
    /// When the window began, and the bytes in it so far.
    window: Option<(Instant, usize)>,
    /// When the last burst began, and when it is over unless more arrives.
    burst: Option<(Instant, Instant)>,
}

impl BurstDetector {
    /// Waiting is only safe where the job cache is in files that we can read. A runner would load the master.
    pub fn allow_waiting(&self, can_wait: bool) {
        self.traffic().can_wait = can_wait;
    }

    pub fn count(&self, bytes: usize) {
        let mut traffic = self.traffic();
        let now = Instant::now();
        let (opened, before) = traffic.window.filter(|(opened, _)| now < *opened + WINDOW).unwrap_or((now, 0));
        traffic.window = Some((opened, before + bytes));
        if before + bytes >= BYTES_IN_WINDOW {
            let began = traffic.burst.filter(|(_, end)| now < *end).map_or(now, |(began, _)| began);
            traffic.burst = Some((began, now + LINGERS));
        }
    }

    pub fn is_on(&self) -> bool {
        self.end().is_some()
    }

    pub async fn over(&self) {
        while let Some(end) = self.end() {
            sleep_until(end).await;
        }
    }

    fn end(&self) -> Option<Instant> {
        let traffic = self.traffic();
        if !traffic.can_wait {
            return None;
        }
        let (began, end) = traffic.burst?;
        Some(end.min(began + LONGEST_WAIT)).filter(|end| Instant::now() < *end)
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    /// For how many tenths of a second the history waits, while this much arrives in each of the first `tenths`.
    async fn tenths_waited(can_wait: bool, bytes: usize, tenths: usize) -> usize {
        let burst = BurstDetector::default();
        let mut waited = 0;
        burst.allow_waiting(can_wait);
        for tenth in 0..tenths + 100 {
            burst.count(if tenth < tenths { bytes } else { 0 });
            waited += usize::from(burst.is_on());
            advance(Duration::from_millis(100)).await;
        }
        waited
    }

    #[tokio::test(start_paused = true)]
    async fn the_history_waits_only_for_a_fast_bus_and_not_for_ever() {
        assert_eq!(tenths_waited(true, 200_000, 600).await, 0);
        assert_eq!(tenths_waited(true, 2_000_000, 300).await, 309);
        assert_eq!(tenths_waited(true, 2_000_000, 3000).await, 1200);
        assert_eq!(tenths_waited(false, 2_000_000, 300).await, 0);
    }
}
