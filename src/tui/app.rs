//! The console's state, and how input and news change it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use nix::sys::signal::Signal;
use ratatui::layout::{Position, Rect};

use super::canvas::Para;
use super::dialogs::form::Form;
use super::dialogs::{Dialog, states};
use super::keys::{self, Action, Scope, key_name};
use super::pane::{Pane, View};
use super::screens::events::EventsScreen;
use super::screens::fleet::FleetScreen;
use super::screens::jobs::JobsScreen;
use super::screens::page::PageScreen;
use super::screens::pager::Pager;
use super::screens::run::RunScreen;
use super::theme::Role;
use super::tree::Move;
use super::{Exit, Look, Start};
use crate::engine::checks::ReactorWatch;
use crate::engine::{Notice, QueryId, RunId};
use crate::salt::Jid;
use crate::session::interrupts::Interrupt;
use crate::session::{News, Session, inspect};
use crate::store::config::{Notify, SavedRun};
use crate::store::recall::Recall;

const WHEEL_ROWS: isize = 3;
/// Reading them takes a runner on the master, which switching between screens should not start each time.
const REACTORS_KEPT: Duration = Duration::from_secs(10);

/// What only the loop around the console can do.
pub enum Request {
    Exit(Exit),
    Write(Vec<u8>),
    Mouse(bool),
}

/// What lies over a screen until Esc.
pub(super) enum Layer {
    Page(Box<PageScreen>),
    Pager(Pager),
}

/// Whether Run moves on to newer state runs by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Follow {
    /// `saltdeck watch`.
    Always,
    /// Until the operator has turned to a run, which must not then change under their hands.
    WhileUnseen,
    No,
}

/// Names to complete from, fetched when first needed. An empty entry is one that has been asked for.
#[derive(Default)]
pub(super) struct Vocabulary {
    pub states: BTreeMap<String, Result<Vec<String>, String>>,
    pub functions: Option<Vec<String>>,
    pub docs: BTreeMap<String, String>,
}

/// Where the last frame put things, for the mouse and for wrapping.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Layout {
    pub screen: Rect,
    pub rows: Rect,
    pub detail: Option<Rect>,
}

pub struct App {
    pub look: Look,
    pub(super) screen: Scope,
    pub(super) fleet: FleetScreen,
    pub(super) results: RunScreen,
    pub(super) events: EventsScreen,
    pub(super) jobs: JobsScreen,
    pub(super) layers: Vec<Layer>,
    pub(super) dialog: Option<Dialog>,
    /// Stands in for the key hints until the next key.
    pub(super) message: Option<Para>,
    pub(super) reveal: bool,
    /// How far the detail pane is scrolled, while it has the keys.
    pub(super) detail_scroll: Option<usize>,
    pub(super) layout: Layout,
    pub(super) follow: Follow,
    pub(super) opening: Option<Jid>,
    pub(super) pinging: Option<QueryId>,
    pub(super) states_form: Form,
    /// The waves of the saved run that was last loaded.
    pub(super) saved_waves: Option<String>,
    pub(super) saved_targets: BTreeMap<String, String>,
    pub(super) saved_runs: BTreeMap<String, SavedRun>,
    pub(super) vocabulary: Vocabulary,
    pub(super) recall: Option<Recall>,
    pub(super) pages_fetched: u64,
    pub(super) requests: Vec<Request>,
    /// The run on screen, if we have seen it under way and so should announce its end.
    awaited: Option<RunId>,
    revision: u64,
    reactors: Option<BoxFuture<'static, ReactorWatch>>,
    reactors_read: Option<Instant>,
}

impl App {
    pub fn new(session: &mut Session, start: Start, look: Look) -> Self {
        let context = session.context.clone();
        let recall = Recall::load(&context.paths.state_dir.join("recall.json"));
        let mut app = Self {
            look,
            screen: keys::FLEET,
            fleet: FleetScreen::new(context.config.columns.clone()),
            results: RunScreen::default(),
            events: EventsScreen::new(),
            jobs: JobsScreen::default(),
            layers: Vec::new(),
            dialog: None,
            message: recall.as_ref().err().map(|error| (Role::Warning, error.to_string())),
            reveal: false,
            detail_scroll: None,
            layout: Layout::default(),
            follow: Follow::WhileUnseen,
            opening: None,
            pinging: None,
            states_form: states::blank_form(),
            saved_waves: None,
            saved_targets: context.config.targets.clone(),
            saved_runs: context.config.runs.clone(),
            vocabulary: Vocabulary::default(),
            recall: recall.ok().map(|recall| recall.with_masker(context.masker.clone())),
            pages_fetched: 0,
            requests: Vec::new(),
            awaited: None,
            revision: 0,
            reactors: None,
            reactors_read: None,
        };
        session.load_history();
        match start {
            Start::Fleet if !session.label.read_only => session.look_for_unfinished(),
            Start::Fleet => {}
            Start::Back(why) => app.complain(why),
            Start::Watch(Some(jid)) => {
                app.screen = keys::RUN;
                app.open_job(session, &jid);
            }
            Start::Watch(None) => (app.screen, app.follow) = (keys::RUN, Follow::Always),
            Start::File if session.replay.is_some() => (app.screen, app.follow) = (keys::RUN, Follow::Always),
            Start::File => {
                if let Some((id, has_causes)) = session.main_run().map(|run| (run.id, !run.results.causes().is_empty()))
                {
                    app.show_run(session, id);
                    app.screen = if has_causes { keys::TRIAGE } else { keys::RUN };
                }
            }
        }
        app
    }

    pub fn take_requests(&mut self) -> Vec<Request> {
        std::mem::take(&mut self.requests)
    }

    /// Ends when something that the console fetches or works out by itself has arrived.
    pub async fn background(&mut self) {
        tokio::select! {
            Some(watch) = OptionFuture::from(self.reactors.as_mut()) => {
                (self.events.reactors, self.reactors) = (watch, None);
            }
            () = self.results.studied() => {}
        }
    }

    pub fn on_input(&mut self, session: &mut Session, event: Event) {
        session.refresh_clock();
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(session, key),
            Event::Paste(text) => self.paste(session, &text),
            Event::Mouse(mouse) if self.dialog.is_none() => self.on_mouse(session, mouse),
            _ => return,
        }
        session.check_master();
        session.act();
    }

    /// Takes in what the session has learnt since the last call.
    pub fn catch_up(&mut self, session: &mut Session) {
        self.revision += 1;
        for news in session.take_news() {
            self.on_news(session, news);
        }
        self.events.sift(&session.engine.events);
        self.advance_dialog(session);
        self.follow_newest(session);
        let shown = self.results.run().and_then(|id| session.engine.runs.get(id));
        self.awaited = shown.filter(|run| run.is_active()).map(|run| run.id);
    }

    pub(super) fn view<'a>(&self, session: &'a Session) -> View<'a> {
        View {
            session,
            revision: self.revision,
            reveal: self.reveal,
            in_haste: false,
            width: self.layout.rows.width.into(),
            height: self.layout.screen.height.into(),
        }
    }

    /// The screen or layer in front. Run and Triage have none until there is a run.
    pub(super) fn pane<'a>(&'a mut self, session: &'a Session) -> Option<Box<dyn Pane + 'a>> {
        self.pane_in(self.view(session))
    }

    /// As [`App::pane`], to draw or move in.
    pub(super) fn pane_in_haste<'a>(&'a mut self, session: &'a Session) -> Option<Box<dyn Pane + 'a>> {
        self.pane_in(View { in_haste: true, ..self.view(session) })
    }

    fn pane_in<'a>(&'a mut self, view: View<'a>) -> Option<Box<dyn Pane + 'a>> {
        Some(match (self.layers.last_mut(), self.screen) {
            (Some(Layer::Page(page)), _) => Box::new(page.bind(view)),
            (Some(Layer::Pager(pager)), _) => Box::new(pager.bind(view)),
            (None, keys::FLEET) => Box::new(self.fleet.bind(view)),
            (None, keys::EVENTS) => Box::new(self.events.bind(view)),
            (None, keys::JOBS) => Box::new(self.jobs.bind(view)),
            (None, screen) => Box::new(self.results.bind(view, screen == keys::TRIAGE)?),
        })
    }

    pub(super) fn scope(&self) -> Scope {
        if self.layers.is_empty() { self.screen } else { keys::PAGE }
    }

    pub(super) fn filter_mut(&mut self) -> &mut String {
        match (self.layers.last_mut(), self.screen) {
            (Some(Layer::Page(page)), _) => &mut page.filter,
            (Some(Layer::Pager(pager)), _) => &mut pager.filter,
            (None, keys::FLEET) => &mut self.fleet.filter,
            (None, keys::EVENTS) => &mut self.events.filter,
            (None, keys::JOBS) => &mut self.jobs.filter,
            (None, _) => &mut self.results.filter,
        }
    }

    pub(super) fn show(&mut self, session: &mut Session, screen: Scope) {
        (self.screen, self.detail_scroll) = (screen, None);
        self.layers.clear();
        match screen {
            keys::JOBS => session.list_jobs(),
            keys::EVENTS if self.reactors_read.is_none_or(|at| at.elapsed() >= REACTORS_KEPT) => {
                self.reactors_read = Some(Instant::now());
                self.reactors =
                    session.handle().map(|handle| async move { inspect::reactor_watch(&handle).await }.boxed())
            }
            _ => {}
        }
    }

    pub(super) fn show_run(&mut self, session: &mut Session, id: RunId) {
        self.load_run(session, id);
        self.follow = Follow::No;
        self.show(session, keys::RUN);
    }

    pub(super) fn load_run(&mut self, session: &mut Session, id: RunId) {
        if self.results.run() != Some(id) {
            self.results = RunScreen::showing(id);
        }
        session.engine.runs.watched = Some(id);
    }

    pub(super) fn open_job(&mut self, session: &mut Session, jid: &Jid) {
        (self.opening, self.follow) = (Some(jid.clone()), Follow::No);
        self.results.waiting_for = Some(format!("Reading job {jid} from the job cache."));
        session.open_job(jid);
    }

    pub(super) fn tell(&mut self, text: impl Into<String>) {
        self.message = Some((Role::Running, text.into()));
    }

    pub(super) fn complain(&mut self, why: impl Into<String>) {
        self.message = Some((Role::Failed, why.into()));
    }

    fn on_key(&mut self, session: &mut Session, key: KeyEvent) {
        self.message = None;
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return self.requests.push(Request::Exit(Exit::Interrupted(Interrupt::Signal(Signal::SIGINT))));
        }
        let action = self.look.keymap.action(&key_name(key), self.scope());
        // Esc and a key that follows at once arrive as Alt and that key. Only a text field has its own use for Alt.
        let edits = self.dialog.is_some() && matches!(key.code, KeyCode::Char('b' | 'f' | 'd') | KeyCode::Backspace);
        if key.modifiers.contains(KeyModifiers::ALT) && action.is_none() && !edits {
            self.on_key(session, KeyCode::Esc.into());
            return self.on_key(session, KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT));
        }
        let suspends = action == Some(Action::Suspend) && key.modifiers.contains(KeyModifiers::CONTROL);
        let outcome = match action {
            _ if self.dialog.is_some() && !suspends => self.press_in_dialog(session, key),
            Some(action) => self.act(session, action),
            None => Ok(()),
        };
        outcome.unwrap_or_else(|why| self.complain(why));
    }

    fn on_mouse(&mut self, session: &mut Session, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let in_detail = self.layout.detail.is_some_and(|detail| detail.contains(at));
        let actions = match mouse.kind {
            MouseEventKind::ScrollDown => vec![Action::Go(Move::By(WHEEL_ROWS))],
            MouseEventKind::ScrollUp => vec![Action::Go(Move::By(-WHEEL_ROWS))],
            MouseEventKind::Down(MouseButton::Left) if at.y == 0 => {
                Vec::from_iter(super::chrome::tab_at(at.x).map(Action::Show))
            }
            MouseEventKind::Down(MouseButton::Left) if self.layout.rows.contains(at) => {
                vec![Action::Go(Move::ToRow((at.y - self.layout.rows.y).into())), Action::Go(Move::Toggle)]
            }
            _ => return,
        };
        self.detail_scroll = in_detail.then(|| self.detail_scroll.unwrap_or(0));
        actions.into_iter().for_each(|action| drop(self.act(session, action)));
    }

    fn on_news(&mut self, session: &mut Session, news: News) {
        match news {
            News::Engine(Notice::Problem(why)) => self.message = Some((Role::Warning, why)),
            News::Engine(Notice::Opened(jid, opened)) if self.opening.as_ref() == Some(&jid) => {
                self.opening = None;
                self.results.waiting_for = opened.as_ref().err().cloned();
                match opened {
                    Ok(id) if self.screen == keys::TRIAGE && self.layers.is_empty() => self.load_run(session, id),
                    Ok(id) => self.show_run(session, id),
                    Err(why) => self.complain(why),
                }
            }
            News::Engine(Notice::RunEnded(id)) if self.awaited == Some(id) => self.announce_end(session, id),
            News::Engine(Notice::QueryDone(id)) if self.pinging == Some(id) => match session.engine.take_query(id) {
                Some(crate::engine::Query { error: Some(why), .. }) => self.complain(why),
                Some(ping) => {
                    self.tell(format!("{} answered the ping, {} did not.", ping.answers.len(), ping.silent().len()))
                }
                None => {}
            },
            News::Engine(_) => {}
            News::Page(ticket, page) => {
                let waiting = self.layers.iter_mut().find_map(|layer| match layer {
                    Layer::Page(screen) if screen.ticket == Some(ticket) => Some(screen),
                    _ => None,
                });
                waiting.into_iter().zip([page]).for_each(|(screen, page)| screen.loaded(page));
            }
            News::States { saltenv, names } => drop(self.vocabulary.states.insert(saltenv, names)),
            News::Functions(names) => self.vocabulary.functions = Some(names.unwrap_or_default()),
            News::FunctionDoc { function, text } => drop(self.vocabulary.docs.insert(function, text)),
            News::Done(what) => {
                self.tell(what);
                self.reload_page(session);
            }
            News::RunnerStarted(jid) => self.open_job(session, &jid),
            News::Unfinished(unfinished) if self.dialog.is_none() => self.offer_resume(session, unfinished),
            News::Unfinished(unfinished) => self.tell(format!("{} :resume offers it.", unfinished.describe())),
        }
        self.suggest(session);
    }

    fn announce_end(&mut self, session: &Session, id: RunId) {
        let Some(run) = session.engine.runs.get(id) else { return };
        let (title, good) = (crate::salt::text::clean_line(&run.title()).into_owned(), run.tally().good());
        let words = format!("{title} has ended: {good} good, {} not", session.engine.alarms(run));
        match session.context.config.notify {
            Notify::Off => {}
            Notify::Bell => self.requests.push(Request::Write(b"\x07".to_vec())),
            Notify::Desktop => self.requests.push(Request::Write(format!("\x1b]9;saltdeck: {words}\x07").into_bytes())),
        }
        if self.scope() & (keys::RUN | keys::TRIAGE) == 0 && run.rollout.is_some() {
            self.tell(words);
        }
    }

    fn follow_newest(&mut self, session: &mut Session) {
        let runs = &session.engine.runs;
        let shown = self.results.run().and_then(|id| runs.get(id));
        let on_screen = self.screen & (keys::RUN | keys::TRIAGE) != 0 && shown.is_some();
        if self.follow == Follow::No || self.dialog.is_some() || self.follow == Follow::WhileUnseen && on_screen {
            return;
        }
        // One minion's scheduled run does not push aside a fleet's that is still going, nor does a step its orchestration.
        let outweighed = |newest: &crate::engine::Run| {
            shown.is_some_and(|shown| {
                shown.is_active() && (shown.is_runner() || newest.tally().total() == 1 && shown.tally().total() > 1)
            })
        };
        if let Some(id) = runs.newest_state_run().filter(|newest| !outweighed(newest)).map(|newest| newest.id) {
            self.load_run(session, id);
        }
    }
}
