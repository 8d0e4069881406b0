//! Opens the on-call pages of a master and follows their links, as the console does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use saltdeck::document::{Change, Document, Link, Node};
use saltdeck::engine::{Answer, Intent, Notice, RenderedSteps, Run, SendRequest};
use saltdeck::questions::reactors::ReactorMap;
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::target::Target;
use saltdeck::salt::{Call, MinionId};

use saltdeck::session::{Connection, News, Session, Source};
use saltdeck::store::config::Config;
use saltdeck::store::{Paths, Setup};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct Desk {
    session: Session,
    runtime: Runtime,
    _home: TempDir,
}

impl Desk {
    pub fn on(config_dir: &Path) -> Self {
        let source = Source::Local { config_dir: config_dir.to_owned(), login: None, use_token: false };
        let home = TempDir::new().unwrap();
        let paths = Paths { state_dir: home.path().to_owned(), ..Paths::find().unwrap() };
        let setup = Arc::new(Setup { config: Config::default(), paths, masker: Masker::default() });
        let timeout = Some(Duration::from_secs(60));
        let connection = Connection { timeout, ..Connection::to(source) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let session = runtime.block_on(Session::connect(&connection, setup, false)).unwrap();

        Self { session, runtime, _home: home }
    }

    /// Fetches them side by side.
    pub fn pages<const N: usize>(&mut self, queries: [Link; N]) -> [Document; N] {
        let context = self.session.context().unwrap();
        let open = |link| match link {
            Link::Question(question) => question.open(context.clone(), None),
            other => panic!("{other:?} opens no page"),
        };
        let pages = self.runtime.block_on(self.session.drive(futures_util::future::try_join_all(queries.map(open))));
        pages.unwrap().try_into().unwrap()
    }

    pub fn page(&mut self, query: Link) -> Document {
        let [page] = self.pages([query]);
        page
    }

    /// What the minion returns, as text.
    pub fn ask(&mut self, minion: &str, function: &str, words: &[&str]) -> String {
        let words: Vec<String> = words.iter().map(ToString::to_string).collect();
        let (call, minions) = (Call::typed(function, &words).unwrap(), vec![MinionId::new(minion)]);
        let run = self.send(Intent::Launch { call, target: Target::of_ids(&minions), preview: None }, minions);
        run.unwrap().results.value(minion).map(|value| value.text().into_owned()).unwrap_or_default()
    }

    /// Confirms a proposal and waits for its end. A key change has no run.
    fn send(&mut self, intent: Intent, minions: Vec<MinionId>) -> Option<&Run> {
        let (is_key_change, session) = (matches!(intent, Intent::Wheel(_)), &mut self.session);
        let ended = self.runtime.block_on(async {
            session.refresh_clock();
            let proposal = session.view().propose(SendRequest::new(intent).to(minions)).unwrap();
            let sent = session.engine_for_tests().send(&proposal.confirm(Answer::Yes).unwrap()).unwrap();
            // A runner gets its id only later.
            let is_ours = |id| !is_key_change && sent.is_none_or(|sent| sent == id);
            loop {
                session.step().await;
                for news in session.take_news() {
                    match news {
                        News::Engine(Notice::RunEnded(id)) if is_ours(id) => return Some(id),
                        News::WheelAnswered { .. } => return None,
                        News::Engine(Notice::Problem(why)) | News::Failed(why) => panic!("{why}"),
                        _ => {}
                    }
                }
            }
        });
        self.session.engine().runs.get(ended?)
    }

    pub fn reactor_watch(&mut self) -> ReactorMap {
        let context = self.session.context().unwrap();
        self.runtime.block_on(self.session.drive(ReactorMap::as_far_as_readable(context)))
    }

    /// Makes the change that the line at `path` offers.
    #[track_caller]
    pub fn change(&mut self, page: &Document, path: &[&str]) {
        let Some(Link::Action(change)) = &line(page, path).link else { panic!("{path:?} changes nothing") };
        let (intent, minions) = match change.clone() {
            Change::Runner { call, .. } => (Intent::Runner { call, steps: RenderedSteps::Unknown }, Vec::new()),
            Change::Wheel { call, .. } => (Intent::Wheel(call), Vec::new()),
            Change::OnMinions { call, minions } => {
                (Intent::Launch { call, target: Target::of_ids(&minions), preview: None }, minions)
            }
        };
        assert!(self.send(intent, minions).is_none_or(Run::is_success), "{change:?}");
    }
}

/// Each step of `path` is a part of a line's text, one level further in.
#[track_caller]
pub fn line<'a>(page: &'a Document, path: &[&str]) -> &'a Node {
    let (mut level, mut found) = (&page.nodes, None);
    for step in path {
        let Some(node) = level.iter().find(|node| node.text.contains(step)) else {
            panic!("no {step:?} of {path:?} in:\n{}", text(page))
        };
        (level, found) = (&node.children, Some(node));
    }
    found.unwrap()
}

#[track_caller]
pub fn link(page: &Document, path: &[&str]) -> Link {
    line(page, path).link.clone().unwrap_or_else(|| panic!("{path:?} opens no page"))
}

/// The page with everything unfolded and nothing revealed.
pub fn text(page: &Document) -> String {
    fn lines(nodes: &[Node], depth: usize) -> String {
        nodes
            .iter()
            .map(|node| format!("{}{}\n{}", "  ".repeat(depth), node.text, lines(&node.children, depth + 1)))
            .collect()
    }
    format!("{}\n{}\n{}", page.title, page.summary, lines(&page.nodes, 0))
}

/// From doctor's JSON: each check with a finding, and the minions that it names.
pub fn found(report: &serde_json::Value) -> BTreeMap<&str, String> {
    let mut found: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for finding in report["findings"].as_array().unwrap() {
        let minions = finding["minions"].as_array().unwrap().iter().map(|id| id.as_str().unwrap());
        found.entry(finding["check"].as_str().unwrap()).or_default().extend(minions);
    }
    found.into_iter().map(|(check, minions)| (check, Vec::from_iter(minions).join(" "))).collect()
}

pub fn unchecked(report: &serde_json::Value) -> Vec<&str> {
    report["unchecked"].as_array().unwrap().iter().map(|entry| entry["check"].as_str().unwrap()).collect()
}
