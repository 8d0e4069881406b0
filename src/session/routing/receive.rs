//! Routes each message of a task, and each notice of the engine, to the part that it is for.

use std::sync::Arc;

use super::state::Session;
use crate::engine::{Notice, Run, RunId, Sent, Snapshot};
use crate::history::feed::{HistoryAnswers, recorded};
use crate::master::{BusItem, Error};
use crate::salt::{Call, Job};
use crate::session::context::{Request, RunWaiter, StartRun};
use crate::session::disk::changes::Written;
use crate::session::gap::Gap;
use crate::session::message::Message;
use crate::session::news::News;
use crate::store::journal::Contents;

impl Session {
    pub(super) fn receive(&mut self, message: Message) {
        match message {
            Message::ToEngine(work) => work(&mut self.engine),
            Message::Bus(member, items) => self.receive_events(member, &items),
            Message::Stream(member, stream) => self.update_link(member, |link, _| link.on_stream(stream)),
            Message::Probed(member, outcome) => self.update_link(member, |link, tasks| link.on_probe(tasks, outcome)),
            Message::Published(jid, sent) => {
                if let (Some(live), Sent::Unknown(_) | Sent::Unreachable(_)) = (&mut self.live, &sent) {
                    for link in live.links.values_mut() {
                        link.probe(&mut live.tasks);
                    }
                }
                self.engine.on_published(&jid, sent);
            }
            Message::Journal(found) => self.receive_journal(*found),
            Message::Listing(listing) => self.receive_listing(listing),
            Message::GrainsUnreadable(why) => self.fetch_grains_live(&why.to_string()),
            Message::Printed(run, item) => self.receive_printed(&run, item),
            Message::PrintedEnd(run, end) => self.receive_printed_end(&run, end),
            Message::News(news) => self.news.push(news),
        }
    }

    pub(super) fn receive_written(&mut self, Written::Change(change, outcome): Written) {
        let outcome = outcome.map(|mutes| {
            if let Some(all) = mutes {
                self.engine.fleet.set_mutes(all);
            }
        });
        if let Some(live) = &self.live {
            live.history.refresh();
        }
        self.news.push(News::Saved(change, outcome));
    }

    pub(super) fn serve(&mut self, request: Request) {
        match request {
            Request::WithEngine(work) => work(&mut self.engine),
            Request::Query(start, answer) => match start(&mut self.engine) {
                Ok(id) => drop(self.askers.insert(id, answer)),
                Err(gap) => drop(answer.send(Err(gap))),
            },
            Request::Run(start, ended) => self.launch_for_task(start, ended),
            Request::Warn(problem) => self.complain(problem),
        }
    }

    fn launch_for_task(&mut self, start: StartRun, waiter: RunWaiter) {
        let newest = self.engine.runs.iter().map(|run| run.id).max();
        let id = match start(&mut self.engine) {
            Ok(id) => id,
            Err(why) => return drop(waiter.send(Err(Gap::request(why)))),
        };
        // A preview that is sent again to busy minions does not take the screen again.
        if Some(id) > newest && self.engine.runs.get(id).is_some_and(Run::runs_states) {
            self.engine.runs.watched = Some(id);
            self.news.push(News::Launched(id));
        }
        self.run_waiters.insert(id, waiter);
    }

    fn wake_run_waiter(&mut self, id: RunId) {
        let (Some(waiter), Some(run)) = (self.run_waiters.remove(&id), self.engine.runs.get(id)) else { return };
        let _ = waiter.send(match &run.error {
            Some(why) if run.jids.is_empty() => Err(Gap::request(why)),
            _ => Ok((id, Snapshot::of(run))),
        });
        // Digests are nothing to look at, and those of a large fleet would push its preview out of memory.
        if run.call.as_ref().and_then(Call::digested_rendering).is_some() {
            self.engine.runs.remove(id);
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
                            let _ = asker.send(Ok(query));
                        }
                        continue;
                    }
                }
                Notice::RunEnded(id) => self.wake_run_waiter(*id),
                _ => {}
            }
            self.news.push(News::Engine(notice));
        }
    }

    fn receive_events(&mut self, member: usize, items: &[BusItem]) {
        let Some(live) = &mut self.live else { return };
        if let Some(link) = live.links.get_mut(&member) {
            link.on_events();
        }
        live.history.offer(member, items, &self.engine);
        for item in items {
            match item {
                BusItem::Event(event) if live.links.len() > 1 && live.echoes.is_echo(member, event) => {}
                BusItem::Event(event) => {
                    self.engine.ingest(event);
                    self.recording.write(self.engine.now(), event);
                }
                BusItem::Dropped { tag, why } => self.engine.on_dropped(tag.as_deref(), why),
            }
        }
        self.news.extend(self.recording.flush());
    }

    fn receive_listing(&mut self, listing: Result<Vec<Job>, Error>) {
        let is_api = self.live.as_ref().is_some_and(|live| live.is_api);
        let to_read = self.history.on_listing(listing, is_api, &mut self.engine);
        // The newest may still be under way, and is what Run and Triage first show.
        if let Some((latest, older)) = to_read.split_first() {
            self.open_job(latest);
            self.survey(older.to_vec());
        }
    }

    pub(super) fn receive_history(&mut self, answers: HistoryAnswers) {
        let shown = |answers: &HistoryAnswers| (answers.status.as_ref().map(Arc::as_ptr), answers.problem().is_some());
        if shown(&answers) != shown(&self.history.answers) {
            let mut minions = Vec::new();
            if let (Some(status), None) = (&answers.status, answers.problem()) {
                minions.extend(status.minions.iter().map(|(id, minion)| (id, recorded(minion))));
            }
            self.engine.fleet.set_recorded(minions);
        }
        if let Some(mutes) = &answers.mutes
            && self.history.answers.mutes.as_ref().is_none_or(|earlier| !Arc::ptr_eq(earlier, mutes))
        {
            self.engine.fleet.set_mutes(mutes.to_vec());
        }
        self.history.answers = answers;
    }

    fn receive_journal(&mut self, found: Contents) {
        if let Some(live) = &mut self.live
            && !found.account.health_checks().is_empty()
        {
            let task = live.history.record_checks(found.call.clone(), found.account.health_checks().to_vec());
            live.tasks.spawn(|_, _| task);
        }
        self.engine.on_journal(found.call, found.withheld, &found.account);
    }
}
