//! Opens a session on a master, or on several.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::timeout;

use super::state::Session;
use crate::engine::{Engine, Link, Settings};
use crate::history::collector::Archive;
use crate::history::feed::HistoryFeed;
use crate::lookup::PillarCache;
use crate::master::{Bus, Error, Keys, Master, Members};
use crate::session::connection::{Connection, FIRST_FRAME};
use crate::session::context::Context;
use crate::session::disk::journals::Journals;
use crate::session::gate::Gate;
use crate::session::label::Label;
use crate::session::link::echoes::Echoes;
use crate::session::link::live::Live;
use crate::session::link::tasks::Tasks;
use crate::session::link::watch::{LinkWatch, learn_nodegroups};
use crate::session::message::{Message, Stream};
use crate::store::{Setup, forgotten, mutes};

impl Session {
    /// Only the master's files and its history can be read. That needs no key, and on its machine no running master.
    pub async fn without_bus(connection: &Connection, setup: Arc<Setup>) -> Result<Self, Error> {
        let master = connection.master(&setup).await?;
        if let Some(members) = master.members() {
            let _ = members.keys_at_hand().await;
        }
        let mut session = Self::on_master(master.clone(), connection, setup, false);
        session.teach_forgotten(&connection.folders_of(&master, &session.setup)[1..]);
        Ok(session)
    }

    /// Subscribes before anything can be published. `follow_all` is for the console, which shows every job.
    pub async fn connect(connection: &Connection, setup: Arc<Setup>, follow_all: bool) -> Result<Self, Error> {
        let master = connection.master(&setup).await?;
        let (links, (keys, syndic_wait)) = match master.members() {
            None => (vec![Ok(open_link(&master).await?)], tokio::join!(master.keys(), master.syndic_wait())),
            Some(members) => open_members(&master, members, follow_all).await?,
        };

        let mut session = Self::on_master(master.clone(), connection, setup, follow_all);
        session.engine.settings.syndic_wait = syndic_wait;
        for warning in &master.info().warnings {
            session.complain(warning);
        }
        session.load_mutes();
        session.teach_forgotten(&connection.folders_of(&master, &session.setup));
        match keys {
            Ok(keys) => session.learn_keys(keys).await,
            Err(error) => session.engine.fleet.keys_hidden = Some(error.to_string()),
        }
        for (member, link) in master.in_view().iter().zip(links) {
            session.follow_link(member, &master.member(member), link);
        }
        if let Some(live) = session.live.as_mut().filter(|live| live.is_api && follow_all) {
            live.tasks.read(|gate| async move { gate.nodegroups().await.ok().map(learn_nodegroups) });
            if master.members().is_some() {
                live.tasks.read(super::effects::read_keys);
                live.tasks.read(|gate| async move {
                    let wait = gate.syndic_wait().await;
                    Some(Message::to_engine(move |engine| engine.settings.syndic_wait = wait))
                });
            }
        }
        Ok(session)
    }

    fn follow_link(&mut self, member: usize, master: &Master, link: Result<OpenLink, Error>) {
        let (bus, stream, absence) = match link {
            Ok((bus, stream)) => (bus, stream, None),
            Err(error) => (None, Stream::Closed(error.to_string()), Some(error.to_string())),
        };
        if let Stream::Blocked(why) = &stream {
            self.complain(format!("reading returns from the job cache: {why}"));
        }
        if let (Some(why), false) = (&absence, self.engine.settings.follow_all) {
            self.complain(format!("{} is away: {why}", master.name()));
        }
        if let Some(live) = &mut self.live {
            live.links.insert(member, LinkWatch::new(member, master.is_api(), stream));
        }
        self.update_link(member, |link, tasks| {
            link.follow_bus(tasks, bus);
            if absence.is_some() {
                link.on_probe(tasks, absence);
                link.probe(tasks);
            }
        });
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
        let membership = master.membership();
        let name =
            if membership.has_members() { membership.named(master.in_view()).join(", ") } else { info.name.clone() };
        let label = Label { name, demo: info.demo, ..connection.label.clone() };
        let mut session = Self::new(Engine::new(settings, Link::Live, Timestamp::now()), label, setup.clone());
        session.engine.set_membership(membership);

        let paths = connection.paths(&setup);
        let dir = paths.master_dir(master.identity());
        let audit_path = paths.state_dir.join("audit.jsonl");
        let gate = Gate::new(master.clone(), connection.label.read_only, setup.masker.clone(), audit_path);
        let archive = Archive::new(master.clone(), setup.clone(), dir.clone(), gate.secrets().clone());
        session.history.is_collected = follow_all && archive.is_collected();
        session.live = Some(Live {
            history: HistoryFeed::new(archive.clone()),
            history_pause: None,
            tasks: Tasks::new(gate.clone(), session.sender.clone()),
            links: BTreeMap::new(),
            echoes: Echoes::default(),
            journals: Journals::new(dir.join("rollouts")),
            is_api: master.is_api(),
            fetched_grains_live: false,
            context: Context {
                // The built-in demo is in a new folder each time, and is the same fleet.
                master_id: connection.scratch_dir.as_ref().map_or(master.identity(), |_| "demo").to_owned(),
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

    fn load_mutes(&mut self) {
        let Some(live) = &self.live else { return };
        match mutes::load(&live.mutes_file()) {
            Ok(mutes) => self.engine.fleet.set_mutes(mutes),
            Err(error) => self.complain(error.to_string()),
        }
    }

    fn teach_forgotten(&mut self, folders: &[PathBuf]) {
        for folder in folders {
            if let Err(error) = forgotten::teach(folder, &self.setup.masker) {
                self.complain(format!("what was forgotten can show again: {error}"));
            }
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

type OpenLink = (Option<Bus>, Stream);
/// The keys, and how long syndics are waited for.
type FirstAnswers = (Result<Keys, Error>, Option<Duration>);

async fn open_link(master: &Master) -> Result<OpenLink, Error> {
    let link = match master.subscribe().await {
        Ok(bus) => (Some(bus), Stream::Open),
        Err(Error::Unavailable(why)) if master.is_api() => (None, Stream::Blocked(why)),
        Err(error) => return Err(error),
    };
    master.probe().await?;
    Ok(link)
}

/// A command waits for each member that shows that it is there. The console opens without those that are slow. It is an
/// error only if no member can be reached.
async fn open_members(
    master: &Master,
    members: &Members,
    is_console: bool,
) -> Result<(Vec<Result<OpenLink, Error>>, FirstAnswers), Error> {
    let patience = if is_console { FIRST_FRAME } else { Duration::MAX };
    let open = async |member: usize| timeout(patience, open_link(&master.member(member))).await;
    let first_answers = async {
        if is_console {
            (members.keys_at_hand().await, master.info().syndic_wait)
        } else {
            tokio::join!(master.keys(), master.syndic_wait())
        }
    };
    let (links, answers) = tokio::join!(join_all(master.in_view().iter().map(open)), first_answers);
    let mut failures = Vec::new();
    for (member, link) in master.in_view().iter().zip(&links) {
        if let Ok(Err(error)) = link {
            failures.push(format!("{}: {error}", master.member(member).name()));
        }
    }
    if failures.len() == links.len() {
        return Err(Error::Unreachable(format!("no member can be reached\n  {}", failures.join("\n  "))));
    }
    let not_yet = |_| Err(Error::Unanswered("no answer yet".to_owned()));
    Ok((links.into_iter().map(|link| link.unwrap_or_else(not_yet)).collect(), answers))
}
