//! The session's own loop: one step at a time, then suspending and closing.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::state::Session;
use crate::session::disk::replay::Replay;
use crate::session::message::Stream;

const TICK: Duration = Duration::from_millis(125);
/// How long one step may work before the front end gets its turn.
const STEP_BUDGET: Duration = Duration::from_millis(1);
/// How long leaving waits for a disk.
const LONGEST_WRITE: Duration = Duration::from_secs(5);

impl Session {
    /// Waits until something may have changed, and takes it in. It can be cancelled at any point without loss.
    pub async fn step(&mut self) {
        self.act();
        if !self.news.is_empty() {
            return;
        }
        let playing = self.replay.as_ref().is_some_and(Replay::is_playing);
        let ticking = playing || self.live.is_some() && self.engine.needs_ticks();
        let history_answers = async { self.live.as_mut()?.history.next_answers().await };
        let first = tokio::select! {
            message = self.inbox.recv() => message,
            Some(request) = self.requests.recv() => {
                self.refresh_clock();
                self.serve(request);
                None
            }
            () = sleep_until(self.next_tick), if ticking => None,
            Some(judged) = self.pillar_targets.next() => {
                self.learn_pillar_verdicts(judged);
                None
            }
            written = self.files.next() => {
                if let Some(written) = written {
                    self.receive_written(written);
                }
                None
            }
            Some(answers) = history_answers => {
                self.receive_history(answers);
                None
            }
        };
        let started = Instant::now();
        self.refresh_clock();
        let mut next = first;
        while let Some(message) = next {
            self.receive(message);
            next = if started.elapsed() < STEP_BUDGET { self.inbox.try_recv().ok() } else { None };
        }
        if started >= self.next_tick {
            self.next_tick = started + TICK;
            if let Some(replay) = &mut self.replay {
                replay.play(TICK, &mut self.engine);
            }
            if self.engine.has_work_open() {
                self.check_master();
            }
            self.engine.tick();
        }
        self.act();
    }

    /// Brings the engine's clock up to date. A front end calls it before it acts on a key.
    pub fn refresh_clock(&mut self) {
        if let Some(live) = &mut self.live {
            self.engine.set_time(Timestamp::now());
            for (member, link) in &mut live.links {
                if let Some(lost) = link.notice_sleep(&mut live.tasks) {
                    self.engine.set_link_of(*member, lost);
                    live.history.set_bus_open(*member, false);
                }
            }
        }
    }

    /// Carries out what the engine has been told to do, without waiting for anything.
    pub fn act(&mut self) {
        self.engine.settle();
        self.deliver_notices();
        self.carry_out_effects();
        self.watch_journals();
        if let Some(live) = &mut self.live {
            live.history.follow(&self.engine);
        }
    }

    /// Checks that the master still answers, if it has been quiet. An idle session never polls, so the console calls
    /// this when the operator comes back to it.
    pub fn check_master(&mut self) {
        if let Some(live) = &mut self.live {
            for link in live.links.values_mut() {
                link.probe_if_quiet(&mut live.tasks);
            }
        }
    }

    /// Lets go of the bus, as the master's buffer for a subscriber that does not read has no limit.
    pub async fn suspend(&mut self) {
        let Some(live) = &mut self.live else { return };
        let mut left = Vec::new();
        for (member, link) in &mut live.links {
            if link.leave_bus().await {
                left.push(*member);
            }
        }
        if left.is_empty() {
            return;
        }
        while let Ok(message) = self.inbox.try_recv() {
            self.receive(message);
        }
        for member in left {
            self.update_link(member, |link, _| link.on_stream(Stream::Closed("suspended".to_owned())));
        }
        // A stopped process must not hold the lock that other consoles save under.
        self.finish_writes().await;
        if let Some(live) = &mut self.live {
            live.history_pause = Some(live.history.archive().pause().await);
        }
    }

    /// Subscribes anew, after [`Session::suspend`].
    pub fn wake(&mut self) {
        if let Some(live) = &mut self.live {
            live.history_pause = None;
            for link in live.links.values_mut() {
                link.follow_bus(&mut live.tasks, None);
            }
        }
    }

    /// Cancels every task, which closes its socket. It waits for nothing on the network.
    pub async fn close(&mut self) {
        self.news.extend(self.recording.flush());
        if let Some(live) = &mut self.live {
            live.tasks.shut_down().await;
            live.history_pause = None;
            if let Err(error) = live.history.close().await {
                self.warnings.push(format!("this run is not in the history yet: {error}"));
            }
            let _ = timeout(LONGEST_WRITE, live.journals.flush()).await;
        }
        self.finish_writes().await;
    }

    /// Waits for the writes that are under way. Another process's lock can hold one up, but only for so long.
    async fn finish_writes(&mut self) {
        let deadline = Instant::now() + LONGEST_WRITE;
        while self.files.is_writing()
            && let Ok(written) = timeout_at(deadline, self.files.next()).await
        {
            if let Some(written) = written {
                self.receive_written(written);
            }
        }
    }
}
