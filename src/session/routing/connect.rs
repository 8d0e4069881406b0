//! Opens a session on a master.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::state::Session;
use crate::engine::{Engine, Link, Settings};
use crate::master::{Error, Keys, Limits, Master, Source};
use crate::session::collector::Archive;
use crate::session::disk::journals::Journals;
use crate::session::forget::StoredFiles;
use crate::session::gate::Gate;
use crate::session::history_feed::HistoryFeed;
use crate::session::link::LinkWatch;
use crate::session::live::Live;
use crate::session::message::{Message, Stream};
use crate::session::pillars::PillarCache;
use crate::session::setup::{Label, REQUEST_TIMEOUT, Setup, limits};
use crate::session::tasks::Tasks;
use crate::store::{Paths, forgotten, mutes};

#[derive(Debug, Clone)]
pub struct Connection {
    pub source: Source,
    pub label: Label,
    /// In place of the master's own `timeout`.
    pub timeout: Option<Duration>,
    /// Where our files about this master go, in place of the operator's state folder.
    pub scratch_dir: Option<PathBuf>,
}

impl Connection {
    /// The master's history. It needs no key, and on the master's own machine no running master.
    pub async fn archive(&self, setup: Arc<Setup>) -> Result<Archive, Error> {
        let master = Master::connect(&self.source, limits(&setup)).await?;
        let dir = self.paths(&setup).master_dir(&master.info().identity);
        Ok(Archive::new(master, setup, dir))
    }

    /// Where our files about the master are. Like its history, they need no key.
    pub async fn stored_files(&self, setup: &Setup) -> Result<StoredFiles, Error> {
        let master = Master::connect(&self.source, limits(setup)).await?;
        let paths = self.paths(setup);
        Ok(StoredFiles { master_dir: paths.master_dir(&master.info().identity), state_dir: paths.state_dir })
    }

    pub fn paths(&self, setup: &Setup) -> Paths {
        let state_dir = self.scratch_dir.as_ref().unwrap_or(&setup.paths.state_dir).clone();
        Paths { state_dir, ..setup.paths.clone() }
    }
}

impl Session {
    /// Subscribes before anything can be published. `follow_all` is for the console, which shows every job.
    pub async fn connect(connection: &Connection, setup: Arc<Setup>, follow_all: bool) -> Result<Self, Error> {
        Self::connect_within(REQUEST_TIMEOUT, connection, setup, follow_all).await
    }

    /// As [`Session::connect`], with another limit on how long the master may take over a request.
    pub async fn connect_within(
        request_timeout: Duration,
        connection: &Connection,
        setup: Arc<Setup>,
        follow_all: bool,
    ) -> Result<Self, Error> {
        let master = Master::connect(&connection.source, Limits { request_timeout, ..limits(&setup) }).await?;
        let paths = connection.paths(&setup);
        let audit_path = paths.state_dir.join("audit.jsonl");
        let gate = Gate::new(master.clone(), connection.label.read_only, setup.masker.clone(), audit_path);
        let is_api = matches!(connection.source, Source::Api { .. });
        let (bus, stream) = match gate.subscribe().await {
            Ok(bus) => (Some(bus), Stream::Open),
            Err(Error::Unavailable(why)) if is_api => (None, Stream::Blocked(why)),
            Err(error) => return Err(error),
        };
        gate.probe().await?;
        let (keys, syndic_wait) = tokio::join!(gate.keys(), master.syndic_wait());

        let info = gate.info();
        let settings = Settings {
            user: info.user.clone(),
            nodegroups: info.nodegroups.clone(),
            timeout: connection.timeout.unwrap_or(info.timeout),
            gather_timeout: info.gather_job_timeout,
            syndic_wait,
            ..super::offline::settings(&setup, follow_all)
        };
        let label = Label { name: info.name.clone(), demo: info.demo, ..connection.label.clone() };
        let mut session = Self::new(Engine::new(settings, Link::Live, Timestamp::now()), label, setup);
        if let Stream::Blocked(why) = &stream {
            session.complain(format!("reading returns from the job cache: {why}"));
        }
        let dir = paths.master_dir(&info.identity);
        if let Err(error) = forgotten::teach(&dir, &session.setup.masker) {
            session.complain(format!("what was forgotten can show again: {error}"));
        }
        let archive = Archive::new(master.clone(), session.setup.clone(), dir.clone());
        session.history.is_collected = follow_all && archive.is_collected();
        let live = Live {
            history: HistoryFeed::new(archive),
            history_pause: None,
            tasks: Tasks::new(gate.clone(), session.sender.clone()),
            link: LinkWatch::new(is_api, stream),
            journals: Journals::new(dir.join("rollouts")),
            // The built-in demo is in a new folder each time, and is the same fleet.
            master_id: connection.scratch_dir.as_ref().map_or(&*info.identity, |_| "demo").to_owned(),
            gate,
            pillars: PillarCache(master),
            is_api,
            dir,
            fetched_grains_live: false,
        };
        live.gate.info().warnings.iter().for_each(|warning| session.complain(warning));
        match mutes::load(&live.mutes_file()) {
            Ok(mutes) => session.engine.fleet.set_mutes(mutes),
            Err(error) => session.complain(error.to_string()),
        }
        let behind_syndics = keys.as_ref().map(|keys| keys.behind_syndics.clone()).unwrap_or_default();
        match keys.map(Keys::without_syndics) {
            Ok(keys) => {
                session.engine.on_keys(&keys.accepted, keys.pending);
                // A headless command learns of the resources that it targets from its ping, and lists only minions.
                if follow_all {
                    session.engine.fleet.set_resources(keys.resources);
                }
            }
            Err(error) => session.engine.fleet.keys_hidden = Some(error.to_string()),
        }
        session.live = Some(live);
        if syndic_wait.is_some() {
            // The engine tells a minion from a syndic by its entry in the master's files.
            if !is_api {
                let _ = session.load_fleet().await;
            }
            session.engine.on_behind_syndics(&behind_syndics);
        }
        session.update_link(|live| live.link.follow_bus(&mut live.tasks, bus));
        if let Some(live) = session.live.as_mut().filter(|_| is_api && follow_all) {
            live.tasks.read(|gate| async move { gate.nodegroups().await.ok().map(Message::Nodegroups) });
        }
        Ok(session)
    }
}
