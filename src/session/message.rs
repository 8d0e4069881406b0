//! What the session's tasks report, and how each report reaches the engine.

use std::sync::{Arc, OnceLock};

use tokio::sync::oneshot;

use super::files::Written;
use super::link::Stream;
use super::summarising::Saved;
use super::{News, Session};
use crate::engine::summaries::Summary;
use crate::engine::{ClearedCall, Notice, Query, RunId, Sent, Survey};
use crate::master::{BusItem, CachedMinion, Keys};
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Return};
use crate::saved::{SavedEnd, SavedError, SavedItem};

pub(super) enum Message {
    Bus(Vec<BusItem>),
    Stream(Stream),
    Probed(Result<(), String>),
    Published(Jid, Sent),
    Cached(Jid, Result<Option<JobRecord>, String>),
    CachedStart(Jid, JobRecord),
    CachedReturns(Jid, Vec<Return>),
    RunnerStarted(Call, Result<Jid, String>),
    WholeReturn(Jid, MinionId, Result<Return, String>),
    Listing(Result<Vec<Job>, String>),
    Surveyed(Jid, Survey, Option<Summary>),
    Summaries(Vec<Summary>),
    Summarised(Saved),
    Written(Written),
    Keys(Keys),
    Nodegroups(crate::salt::target::Nodegroups),
    Minions(Result<Vec<CachedMinion>, String>),
    Ask {
        minions: Vec<MinionId>,
        call: ClearedCall,
        answer: oneshot::Sender<Query>,
    },
    /// From the thread that reads saved output, with the run that its returns go to once there is one.
    Printed(Arc<OnceLock<RunId>>, SavedItem),
    PrintedEnd(Arc<OnceLock<RunId>>, Result<SavedEnd, SavedError>),
    News(News),
}

impl Session {
    pub(super) fn receive(&mut self, message: Message) {
        match message {
            Message::Bus(items) => self.receive_events(&items),
            Message::Stream(stream) => self.update_link(|live| live.stream = stream),
            Message::Probed(outcome) => self.receive_probe(outcome),
            Message::Published(jid, sent) => {
                if matches!(sent, Sent::Unknown(_) | Sent::Unreachable(_)) {
                    self.probe();
                }
                self.engine.on_published(&jid, sent);
            }
            Message::Cached(jid, record) => self.engine.on_cached(&jid, record),
            Message::CachedStart(jid, record) => self.engine.on_cached_start(&jid, &record),
            Message::CachedReturns(jid, returns) => self.engine.on_cached_returns(&jid, &returns),
            Message::RunnerStarted(call, jid) => {
                self.engine.on_runner_started(&call, jid.as_ref().ok());
                self.news.push(jid.map_or_else(News::problem, News::RunnerStarted));
            }
            Message::WholeReturn(jid, minion, answer) => self.engine.on_whole_return(&jid, &minion, answer),
            Message::Listing(listing) => self.receive_listing(listing),
            Message::Surveyed(jid, survey, summary) => {
                self.engine.on_survey(&jid, survey);
                self.history.learn(summary);
            }
            Message::Summaries(summaries) => self.history.learn(summaries),
            Message::Summarised(saved) => self.receive_summary(saved),
            Message::Written(Written::Change(change, outcome)) => {
                let outcome = outcome.map(|mutes| mutes.into_iter().for_each(|all| self.engine.fleet.set_mutes(all)));
                self.news.push(News::Saved(change, outcome));
            }
            Message::Nodegroups(nodegroups) => {
                self.engine.settings.nodegroups = nodegroups;
                self.engine.fleet.revision += 1;
            }
            Message::Keys(keys) => self.engine.on_keys(&keys.accepted, keys.pending),
            Message::Minions(Ok(minions)) => self.learn_minions(minions),
            Message::Minions(Err(why)) => self.fetch_grains_live(&why),
            Message::Ask { minions, call, answer } => {
                let settings = &self.engine.settings;
                let slow = if call.function == "test.ping" { Default::default() } else { settings.gather_timeout };
                let id = self.engine.ask(&minions, call, settings.timeout + slow);
                self.askers.insert(id, answer);
            }
            Message::Printed(run, item) => self.receive_printed(&run, item),
            Message::PrintedEnd(run, end) => self.receive_printed_end(&run, end),
            Message::News(news) => self.news.push(news),
        }
    }

    /// Hands the engine's notices to whoever waits for them.
    pub(super) fn deliver_notices(&mut self) {
        for notice in self.engine.take_notices() {
            match &notice {
                Notice::QueryDone(id) => {
                    if let Some((ticket, outcome)) = self.pings.finish(*id, &mut self.engine) {
                        self.news.push(News::Pinged(ticket, outcome));
                        continue;
                    }
                    if let Some(asker) = self.askers.remove(id) {
                        if let Some(query) = self.engine.take_query(*id) {
                            let _ = asker.send(query);
                        }
                        continue;
                    }
                }
                Notice::RunEnded(id) => self.summarise(*id),
                _ => {}
            }
            self.news.push(News::Engine(notice));
        }
    }

    pub(super) fn learn_minions(&mut self, minions: Vec<CachedMinion>) {
        for minion in minions {
            self.engine.fleet.set_data(&minion.id, minion.grains, minion.pillar, minion.cached_at);
        }
    }

    fn receive_events(&mut self, items: &[BusItem]) {
        if let Some(live) = &mut self.live {
            live.last_sign = tokio::time::Instant::now();
        }
        for item in items {
            match item {
                BusItem::Event(event) => {
                    self.engine.ingest(event);
                    self.record_event(event);
                }
                BusItem::Dropped { tag, why } => self.engine.on_dropped(tag.as_deref(), why),
            }
        }
        self.flush_recording();
    }
}
