//! Opens a session on a master.

use std::sync::Arc;

use jiff::Timestamp;

use super::state::Session;
use crate::engine::{Engine, Link, Settings};
use crate::history::collector::Archive;
use crate::history::feed::HistoryFeed;
use crate::lookup::PillarCache;
use crate::master::{Error, Keys, Master};
use crate::session::connection::Connection;
use crate::session::context::Context;
use crate::session::disk::journals::Journals;
use crate::session::gate::Gate;
use crate::session::label::Label;
use crate::session::link::live::Live;
use crate::session::link::tasks::Tasks;
use crate::session::link::watch::{LinkWatch, learn_nodegroups};
use crate::session::message::Stream;
use crate::store::{Setup, forgotten, mutes};

impl Session {
    /// Only the master's files and its history can be read. That needs no key, and on its machine no running master.
    pub async fn without_bus(connection: &Connection, setup: Arc<Setup>) -> Result<Self, Error> {
        let master = connection.master(&setup).await?;
        Ok(Self::on_master(master, connection, setup, false))
    }

    /// Subscribes before anything can be published. `follow_all` is for the console, which shows every job.
    pub async fn connect(connection: &Connection, setup: Arc<Setup>, follow_all: bool) -> Result<Self, Error> {
        let master = connection.master(&setup).await?;
        let is_api = connection.is_api();
        let (bus, stream) = match master.subscribe().await {
            Ok(bus) => (Some(bus), Stream::Open),
            Err(Error::Unavailable(why)) if is_api => (None, Stream::Blocked(why)),
            Err(error) => return Err(error),
        };
        master.probe().await?;
        let (keys, syndic_wait) = tokio::join!(master.keys(), master.syndic_wait());

        let mut session = Self::on_master(master.clone(), connection, setup, follow_all);
        session.engine.settings.syndic_wait = syndic_wait;
        if let Stream::Blocked(why) = &stream {
            session.complain(format!("reading returns from the job cache: {why}"));
        }
        for warning in &master.info().warnings {
            session.complain(warning);
        }
        session.load_own_files();
        match keys {
            Ok(keys) => session.learn_keys(keys).await,
            Err(error) => session.engine.fleet.keys_hidden = Some(error.to_string()),
        }
        session.update_link(|live| {
            live.link = LinkWatch::new(is_api, stream);
            live.link.follow_bus(&mut live.tasks, bus);
            if is_api && follow_all {
                live.tasks.read(|gate| async move { gate.nodegroups().await.ok().map(learn_nodegroups) });
            }
        });
        Ok(session)
    }

    fn on_master(master: Master, connection: &Connection, setup: Arc<Setup>, follow_all: bool) -> Self {
        let info = master.info();
        let settings = Settings {
            user: info.user.clone(),
            nodegroups: info.nodegroups.clone(),
            timeout: connection.timeout.unwrap_or(info.timeout),
            gather_timeout: info.gather_job_timeout,
            ..super::offline::settings(&setup, follow_all)
        };
        let label = Label { name: info.name.clone(), demo: info.demo, ..connection.label.clone() };
        let mut session = Self::new(Engine::new(settings, Link::Live, Timestamp::now()), label, setup.clone());

        let paths = connection.paths(&setup);
        let dir = paths.master_dir(&info.identity);
        let audit_path = paths.state_dir.join("audit.jsonl");
        let gate = Gate::new(master.clone(), connection.label.read_only, setup.masker.clone(), audit_path);
        let archive = Archive::new(master.clone(), setup.clone(), dir.clone(), gate.secrets().clone());
        session.history.is_collected = follow_all && archive.is_collected();
        session.live = Some(Live {
            history: HistoryFeed::new(archive.clone()),
            history_pause: None,
            tasks: Tasks::new(gate.clone(), session.sender.clone()),
            link: LinkWatch::new(connection.is_api(), Stream::Closed("not subscribed".to_owned())),
            journals: Journals::new(dir.join("rollouts")),
            is_api: connection.is_api(),
            fetched_grains_live: false,
            context: Context {
                // The built-in demo is in a new folder each time, and is the same fleet.
                master_id: connection.scratch_dir.as_ref().map_or(&*info.identity, |_| "demo").to_owned(),
                gate,
                pillars: PillarCache(master),
                setup,
                dir,
                archive,
                session: session.request_sender.clone(),
                grains_read: Arc::default(),
                progress: Arc::new(|_, _| {}),
            },
        });
        session
    }

    fn load_own_files(&mut self) {
        let Some(live) = &self.live else { return };
        let taught = forgotten::teach(&live.context.dir, &self.setup.masker);
        match mutes::load(&live.mutes_file()) {
            Ok(mutes) => self.engine.fleet.set_mutes(mutes),
            Err(error) => self.complain(error.to_string()),
        }
        if let Err(error) = taught {
            self.complain(format!("what was forgotten can show again: {error}"));
        }
    }

    async fn learn_keys(&mut self, keys: Keys) {
        let behind_syndics = keys.behind_syndics.clone();
        let keys = keys.without_syndics();
        self.engine.on_keys(&keys.accepted, keys.pending);
        // A headless command learns of the resources that it targets from its ping, and lists only minions.
        if self.engine.settings.follow_all {
            self.engine.fleet.set_resources(keys.resources);
        }
        if self.engine.settings.syndic_wait.is_some() {
            // The engine tells a minion from a syndic by its entry in the master's files.
            if self.live.as_ref().is_some_and(|live| !live.is_api) {
                let _ = self.load_fleet().await;
            }
            self.engine.on_behind_syndics(&behind_syndics);
        }
    }
}
