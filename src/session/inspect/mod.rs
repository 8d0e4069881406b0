//! Gathers what the checks and the on-call pages need.

mod actions;
mod doctor;
mod files;
mod keys;
mod minion;
mod past;
mod reactors;
mod states;
mod versions;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

pub use doctor::examine;
pub use reactors::reactor_watch;

use super::{Context, Handle, Session};
use crate::engine::checks::{AuthAttempts, Gathered, PageRequest, good_value};
use crate::engine::event_log::Body;
use crate::engine::page::{Link, Node, Page, Tone};
use crate::engine::{Minion, Mute, Presence, elapsed};
use crate::salt::{Call, Data, MinionId, Value, yaml};

/// What the session already holds, copied for a task.
pub struct Known {
    context: Arc<Context>,
    /// Sorted by id.
    minions: Vec<Minion>,
    mutes: Vec<Mute>,
    auth: AuthAttempts,
    /// Where the summaries of earlier runs are kept.
    runs_dir: Option<PathBuf>,
    /// They have only just missed a ping, so doctor does not wait for them again. Sorted.
    pub just_silent: Vec<MinionId>,
}

impl Known {
    pub fn of(session: &Session) -> Self {
        let (fleet, now) = (&session.engine.fleet, Timestamp::now());
        let mut auth = AuthAttempts::default();
        let lately = session.engine.events.lines().iter().rev();
        for line in lately.take_while(|line| elapsed(line.time, now) < AuthAttempts::WINDOW) {
            if let Body::Event(event) = &line.body {
                auth.count(event, line.count);
            }
        }
        Self {
            context: session.context.clone(),
            minions: fleet.minions().to_vec(),
            mutes: fleet.minions().iter().filter_map(|minion| fleet.mute(&minion.id, now).cloned()).collect(),
            auth,
            just_silent: Vec::new(),
            runs_dir: session.live.as_ref().map(|live| live.dir.join("runs")),
        }
    }

    fn minion(&self, id: &MinionId) -> Option<&Minion> {
        self.minions.get(self.minions.binary_search_by(|minion| minion.id.cmp(id)).ok()?)
    }

    fn ids(&self) -> Vec<MinionId> {
        self.minions.iter().map(|minion| minion.id.clone()).collect()
    }

    /// Those most likely to answer first.
    fn liveliest(&self) -> Vec<&MinionId> {
        let mut minions: Vec<&Minion> = self.minions.iter().filter(|it| it.presence() != Presence::Silent).collect();
        minions.sort_by_key(|minion| std::cmp::Reverse(minion.last_seen()));
        minions.into_iter().map(|minion| &minion.id).collect()
    }

    /// A value as lines, with what looks secret masked until revealed.
    fn lines(&self, value: Value) -> Vec<Node> {
        masked_lines(value, &self.context.masker.value(value))
    }
}

pub async fn page(handle: &Handle, known: &Known, query: PageRequest) -> Result<Page, String> {
    match query {
        PageRequest::Doctor(minions) if minions.is_empty() => Ok(examine(handle, known, &known.ids()).await.page()),
        PageRequest::Doctor(minions) => Ok(examine(handle, known, &minions).await.page()),
        PageRequest::Keys => keys::page(handle).await,
        PageRequest::Reactors => reactors::page(handle).await,
        PageRequest::Files => files::overview(handle).await,
        PageRequest::Environment(saltenv) => files::environment(handle, &saltenv).await,
        PageRequest::File { path, saltenv } => files::file(handle, known, &path, &saltenv).await,
        PageRequest::MissingSource { url, saltenv } => files::missing(handle, &url, &saltenv).await,
        PageRequest::Sls { name, saltenv, minion } => {
            states::sls(handle, known, &name, &saltenv, minion.as_ref()).await
        }
        PageRequest::Top(minion) => states::top(handle, known, &minion).await,
        PageRequest::Versions => Ok(versions::page(handle, known).await),
        PageRequest::Minion(minion) => minion::page(handle, known, &minion).await,
        PageRequest::Pillar(minion) => minion::pillar(handle, &minion).await,
        PageRequest::Actions(minions) => actions::page(&minions),
    }
}

/// Only on the master do we hold its config, and can look at the paths in it.
fn is_on_master(handle: &Handle) -> bool {
    handle.gate.info().config.value().is_map()
}

async fn runner(handle: &Handle, call: Call) -> Gathered<Data> {
    handle.gate.runner(&call).await.map_err(|error| error.to_string())
}

async fn master_setting(handle: &Handle, key: &str) -> Gathered<Data> {
    match is_on_master(handle) {
        true => Ok(handle.gate.info().config.get(key).to_data()),
        false => runner(handle, Call::new("config.get").kwarg("key", key)).await,
    }
}

async fn ask(handle: &Handle, minion: &MinionId, call: Call) -> Gathered<Data> {
    let answers = handle.ask(std::slice::from_ref(minion), &call).await?;
    let silent = || format!("{minion} did not answer {}; check that salt-minion runs there", call.function);
    good_value(&call.function, answers.returns.get(minion).ok_or_else(silent)?).map(Value::to_data)
}

/// The runtime has one thread, and it draws the screen.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Gathered<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())
}

fn heading(text: impl Into<String>) -> Node {
    Node::new(text, Tone::Heading)
}

fn muted(text: impl Into<String>) -> Node {
    Node::new(text, Tone::Muted)
}

fn opens(text: impl Into<String>, query: PageRequest) -> Node {
    Node::plain(text).linked(Link::Page(query))
}

/// One part of a page, which says why where it is empty or could not be had.
fn section(title: &str, lines: Gathered<Vec<Node>>, if_empty: &str) -> Node {
    heading(title).unfolded(match lines {
        Ok(lines) if lines.is_empty() => vec![muted(if_empty)],
        Ok(lines) => lines,
        Err(why) => vec![Node::new(why, Tone::Warning)],
    })
}

/// One node for each key, so that a secret of many lines stays behind a single mask.
fn masked_lines(value: Value, masked: &Data) -> Vec<Node> {
    fn node(label: &str, value: Value, masked: Value) -> Node {
        let children = members(value, masked);
        if !children.is_empty() {
            return Node::plain(label).unfolded(children);
        }
        let line = |value: Value| match &yaml::lines(value)[..] {
            [only] => format!("{label} {only}").trim_start().to_owned(),
            _ => format!("{label}\n{}", value.text()),
        };
        Node { revealed: (value != masked).then(|| line(value)), ..Node::plain(line(masked)) }
    }
    fn members(value: Value, masked: Value) -> Vec<Node> {
        let entries = value.entries().zip(masked.entries());
        let entries = entries.map(|((key, value), (_, masked))| node(&format!("{}:", key.text()), value, masked));
        entries.chain(value.items().zip(masked.items()).map(|(value, masked)| node("-", value, masked))).collect()
    }
    match value.is_map() || value.is_list() {
        true => members(value, masked.value()),
        false => vec![node("", value, masked.value())],
    }
}
