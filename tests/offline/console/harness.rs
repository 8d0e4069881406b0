//! The console with no terminal and no session: keys and messages go in, and commands and a screen come out.
//!
//! ```ignore
//! let mut console = Harness::new(3);
//! console.press("amotd<enter>").answer_ping().sees("yes, on 3 minions").press("y");
//! assert!(matches!(console.take_commands()[..], [.., Command::Send(_)]));
//! ```

use std::path::PathBuf;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use saltdeck::engine::{Aim, Engine, Link, Settings};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{self, Data, MinionId};
use saltdeck::session::{Command, History, Label, News, PingResult, PingTarget, Pings, View};
use saltdeck::store::config::Config;
use saltdeck::store::{Paths, Setup};
use saltdeck::tui::{App, Look, Msg, Start, draw, lay_out, update};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

/// The engine's clock at the start. It moves only when a test moves it.
pub const START: &str = "2026-03-10T09:00:00Z";

pub struct Harness {
    pub engine: Engine,
    pub label: Label,
    pub setup: Setup,
    pub locked_folder: Option<PathBuf>,
    pub buffer: Buffer,
    pub history: History,
    pings: Pings,
    app: App,
    commands: Vec<Command>,
}

/// A view of every field but `app`, which `update` borrows beside it.
macro_rules! view {
    ($harness:ident) => {
        &View {
            engine: &$harness.engine,
            label: &$harness.label,
            setup: &$harness.setup,
            history: &$harness.history,
            pings: &$harness.pings,
            pillar_verdicts: &Default::default(),
            replay: None,
            is_recording: false,
            locked_folder: $harness.locked_folder.as_deref(),
        }
    };
}

impl Harness {
    /// An 80x24 console on a master whose minions are `web001`, `web002`…
    pub fn new(minions: usize) -> Self {
        Self::with_config(minions, "")
    }

    pub fn with_config(minions: usize, yaml: &str) -> Self {
        let home = tempfile::TempDir::new().unwrap();
        let in_home = |name| home.path().join(name);
        let paths =
            Paths { config_file: in_home("config.yaml"), themes_dir: in_home("themes"), state_dir: in_home("state") };
        std::fs::write(&paths.config_file, yaml).unwrap();
        let config = Config::load(&paths.config_file).unwrap();
        let setup = Setup { masker: Masker::new(&config.secret_words), config, paths };
        let settings = Settings {
            user: "ops".to_owned(),
            nodegroups: Default::default(),
            timeout: Duration::from_secs(5),
            gather_timeout: Duration::from_secs(10),
            syndic_wait: None,
            follow_all: true,
            progress_minions: 2,
            history_bytes: 1 << 28,
            event_log_bytes: 1 << 16,
        };
        let mut engine = Engine::new(settings, Link::Live, START.parse::<Timestamp>().unwrap());
        let ids: Vec<MinionId> = (1..=minions).map(|number| MinionId::new(format!("web{number:03}"))).collect();
        engine.on_keys(&ids, Vec::new());
        let mut harness = Self {
            app: App::new(&setup, Look { ascii: false, ..Look::load("dark", &setup).unwrap() }),
            engine,
            label: Label { name: "salt1".to_owned(), ..Label::default() },
            setup,
            locked_folder: None,
            buffer: Buffer::empty(Rect::new(0, 0, 80, 24)),
            history: History::default(),
            pings: Pings::default(),
            commands: Vec::new(),
        };
        harness.send(Msg::Start(Start::Fleet)).take_commands();
        harness
    }

    pub fn minions(&self) -> Vec<MinionId> {
        self.engine.fleet.minions().iter().map(|minion| minion.id.clone()).collect()
    }

    /// Delivers one message, and draws the next frame as the real loop does.
    pub fn send(&mut self, msg: Msg) -> &mut Self {
        self.engine.settle();
        for msg in [msg, Msg::SessionChanged] {
            self.commands.extend(update(&mut self.app, view!(self), msg));
        }
        if let Some(msg) = lay_out(&mut self.app, view!(self), self.buffer.area) {
            self.commands.extend(update(&mut self.app, view!(self), msg));
        }
        draw(&self.app, view!(self), &mut self.buffer);
        self
    }

    /// For after a test has changed one of the public fields.
    pub fn redraw(&mut self) -> &mut Self {
        self.send(Msg::SessionChanged)
    }

    pub fn news(&mut self, news: News) -> &mut Self {
        self.send(Msg::News(news))
    }

    /// Each letter is a key. Other keys go by name, as in `<enter>`, `<esc>` or `<ctrl-r>`.
    pub fn press(&mut self, mut keys: &str) -> &mut Self {
        while let Some(letter) = keys.chars().next() {
            let named = keys.strip_prefix('<').and_then(|rest| rest.split_once('>'));
            let (key, rest) = named
                .and_then(|(name, rest)| Some((named_key(name)?, rest)))
                .unwrap_or((KeyCode::Char(letter).into(), &keys[letter.len_utf8()..]));
            self.send(Msg::Input(Event::Key(key)));
            keys = rest;
        }
        self
    }

    /// Clicks on the first place where `text` stands.
    #[track_caller]
    pub fn click_on(&mut self, text: &str) -> &mut Self {
        let screen = self.sees(text).screen();
        let place = |(row, line): (usize, &str)| Some((line[..line.find(text)?].width() as u16, row as u16));
        let (column, row) = screen.lines().enumerate().find_map(place).unwrap();
        let kind = MouseEventKind::Down(MouseButton::Left);
        self.send(Msg::Input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })))
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
        self.redraw()
    }

    /// The minions of the console's last ping all answer it. An expression counts as every minion.
    #[track_caller]
    pub fn answer_ping(&mut self) -> &mut Self {
        let ping = self.commands.iter().rev().find(|command| matches!(command, Command::Ping(..)));
        let Some(Command::Ping(ticket, target)) = ping else { panic!("the console asked for no ping") };
        let (ticket, alive) = match target {
            PingTarget::Aim(Aim::Minions(ids)) | PingTarget::Stop(ids) | PingTarget::Retry { minions: ids, .. } => {
                (*ticket, ids.clone())
            }
            PingTarget::Aim(Aim::Expression(_)) => (*ticket, self.minions()),
        };
        let alive = alive.into_iter().collect();
        self.news(News::Pinged(ticket, Ok(PingResult { alive, ..PingResult::default() })))
    }

    /// Somebody publishes a job to every minion.
    pub fn job(&mut self, jid: &str, user: &str, function: &str, arguments: Value) -> &mut Self {
        let load = json!({"jid": jid, "user": user, "fun": function, "arg": arguments, "tgt": "*", "tgt_type": "glob",
            "minions": self.minions()});
        self.event(&format!("salt/job/{jid}/new"), &load)
    }

    pub fn returns(&mut self, jid: &str, minion: &str, retcode: u8, value: Value) -> &mut Self {
        self.quietly_returns(jid, minion, retcode, value);
        self.redraw()
    }

    /// As [`Harness::returns`], with no frame after it.
    pub fn quietly_returns(&mut self, jid: &str, minion: &str, retcode: u8, value: Value) {
        let load = json!({"jid": jid, "id": minion, "retcode": retcode, "success": retcode == 0, "return": value});
        self.engine.ingest(&salt::Event::new(format!("salt/job/{jid}/ret/{minion}"), Data::of(&load)));
    }

    pub fn pass(&mut self, time: Duration) -> &mut Self {
        self.engine.set_time(self.engine.now() + time);
        self.redraw()
    }

    pub fn event(&mut self, tag: &str, data: &Value) -> &mut Self {
        self.engine.ingest(&salt::Event::new(tag.to_owned(), Data::of(data)));
        self.redraw()
    }

    /// The commands since the last call.
    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    pub fn screen(&self) -> String {
        text_of(&self.buffer)
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        assert!(self.screen().contains(text), "no '{text}' on:\n{}", self.screen());
        self
    }

    #[track_caller]
    pub fn sees_no(&mut self, text: &str) -> &mut Self {
        assert!(!self.screen().contains(text), "'{text}' is on:\n{}", self.screen());
        self
    }
}

fn named_key(name: &str) -> Option<KeyEvent> {
    if let Some(letter) = name.strip_prefix("ctrl-") {
        return Some(KeyEvent::new(KeyCode::Char(letter.parse().ok()?), KeyModifiers::CONTROL));
    }
    let codes = [KeyCode::Enter, KeyCode::Esc, KeyCode::Tab, KeyCode::Up, KeyCode::Down, KeyCode::Left, KeyCode::Right];
    codes.into_iter().find(|code| format!("{code:?}").eq_ignore_ascii_case(name)).map(KeyEvent::from)
}

pub fn text_of(buffer: &Buffer) -> String {
    let row = |cells: &[Cell]| {
        let mut text = String::new();
        for (column, cell) in cells.iter().enumerate() {
            text += if text.width() > column { "" } else { cell.symbol() };
        }
        assert_eq!(text.width(), cells.len());
        text.trim_end().to_owned()
    };
    buffer.content.chunks(buffer.area.width.into()).map(row).collect::<Vec<_>>().join("\n")
}
