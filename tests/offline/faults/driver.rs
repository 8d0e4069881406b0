//! A real session, stepped by a test in place of a front end.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use saltdeck::engine::pace::Pace;
use saltdeck::engine::{
    Answer, Engine, Force, Intent, Notice, Pacing, Recipients, Refusal, RenderedSteps, Run, RunId, SendRequest,
    SendRules,
};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::target::Target;
use saltdeck::salt::{Call, Jid, MinionId};
use saltdeck::session::{Connection, News, Session, Source};
use saltdeck::store::config::Config;
use saltdeck::store::{Paths, Setup};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::PATIENCE;

pub struct Driver {
    pub session: Session,
    pub news: Vec<News>,
    runtime: Runtime,
    pub home: TempDir,
}

impl Driver {
    pub fn on(config_dir: &Path) -> Self {
        Self::within(Duration::from_secs(30), config_dir)
    }

    pub fn within(request_timeout: Duration, config_dir: &Path) -> Self {
        let (home, config) = (TempDir::new().unwrap(), Config::default());
        let dir = home.path();
        let paths =
            Paths { config_file: dir.join("config"), themes_dir: dir.join("themes"), state_dir: dir.join("state") };
        let setup = Arc::new(Setup { masker: Masker::new(&config.secret_words), config, paths });
        let source = Source::Local { config_dir: config_dir.to_owned(), login: None, use_token: false };
        let connection = Connection { request_timeout, ..Connection::to(source) };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let started = Instant::now();
        let session = loop {
            match runtime.block_on(Session::connect(&connection, setup.clone(), true)) {
                Ok(session) => break session,
                Err(error) => assert!(started.elapsed() < PATIENCE, "{error}"),
            }
        };
        Self { session, news: Vec::new(), runtime, home }
    }

    /// Does what a key would do.
    pub fn act<T>(&mut self, action: impl FnOnce(&mut Session) -> T) -> T {
        let _inside = self.runtime.enter();
        self.session.refresh_clock();
        let outcome = action(&mut self.session);
        self.session.act();
        outcome
    }

    pub fn step(&mut self) {
        let step = async { tokio::time::timeout(Duration::from_millis(20), self.session.step()).await };
        let _ = self.runtime.block_on(step);
        self.news.extend(self.session.take_news());
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !condition(self) {
            let runs = || self.session.engine().runs.iter().map(|run| (run.title(), run.slots(), &run.notes));
            assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}: {:#?}", runs().collect::<Vec<_>>());
            self.step();
        }
    }

    pub fn run(&self, id: RunId) -> &Run {
        self.session.engine().runs.get(id).unwrap()
    }

    pub fn launch(&mut self, launch: Launch) -> RunId {
        self.act(|session| launch.send(session.engine_for_tests()))
    }

    #[track_caller]
    pub fn finish(&mut self, id: RunId) -> &Run {
        self.until("the run ends", |driver| !driver.run(id).is_active());
        self.run(id)
    }

    #[track_caller]
    pub fn open(&mut self, jid: &Jid) -> RunId {
        self.act(|session| session.open_job(jid));
        let opened = |driver: &Self| {
            driver.news.iter().find_map(|news| match news {
                News::Engine(Notice::Opened(of, outcome)) if of == jid => Some(outcome.clone().unwrap()),
                _ => None,
            })
        };
        self.until("the job opens", |driver| opened(driver).is_some() && !driver.session.engine().is_reading());
        opened(self).unwrap()
    }
}

pub fn ids(names: &[&str]) -> Vec<MinionId> {
    names.iter().map(MinionId::new).collect()
}

/// A run as a test describes it. It goes out through a proposal, as any other does.
pub struct Launch {
    pub call: Call,
    pub target: Target,
    pub minions: Vec<MinionId>,
    pub silent: Vec<MinionId>,
    pub pace: Pace,
    pub preview: Option<RunId>,
    pub progress: Option<bool>,
}

impl Launch {
    pub fn send(self, engine: &mut Engine) -> RunId {
        let Self { call, target, minions, silent, pace, preview, progress } = self;
        let pacing = Pacing { progress, ..Pacing::of(&pace) };
        let (intent, recipients) = (Intent::Launch { call, target, preview }, Some(Recipients { minions, silent }));
        send(engine, SendRequest { intent, recipients, pacing }).unwrap().unwrap()
    }
}

pub fn rules(masker: &Masker) -> SendRules<'_> {
    Config::default().send_rules(masker)
}

/// Proposes a request, and confirms it as `--yes` would.
pub fn send(engine: &mut Engine, request: SendRequest) -> Result<Option<RunId>, Refusal> {
    let proposal = engine.propose(request, &rules(&Masker::new(&Config::default().secret_words)))?;
    engine.send(&proposal.confirm(Answer::Waived).unwrap())
}

pub fn retry(engine: &mut Engine, run: RunId, minions: &[MinionId]) {
    send(engine, SendRequest::new(Intent::Retry(run)).to(minions.to_vec())).unwrap();
}

pub fn stop(engine: &mut Engine, run: RunId, minions: &[MinionId], force: Force) {
    send(engine, SendRequest::new(Intent::Stop { run, force }).to(minions.to_vec())).unwrap();
}

/// As for an orchestration that was rendered, and has no step that overrides `test`.
pub fn start_runner(engine: &mut Engine, call: Call) {
    send(engine, SendRequest::new(Intent::Runner { call, steps: RenderedSteps::AllPreview })).unwrap();
}

pub fn plan(call: Call, minions: &[MinionId]) -> Launch {
    let (target, minions) = (Target::of_ids(minions), minions.to_vec());
    Launch { call, target, minions, silent: Vec::new(), pace: Pace::default(), preview: None, progress: None }
}

pub fn apply(sls: &str) -> Call {
    Call::new("state.apply").arg(sls)
}

/// Each minion's status, in the order of their ids.
pub fn statuses(run: &Run) -> String {
    run.statuses().map(|(_, status)| status.name()).collect::<Vec<_>>().join(" ")
}
