//! Events: the live bus.

use std::collections::VecDeque;

use regex::bytes::{Regex, RegexBuilder};

use super::event_words::{is_noise, say};
use crate::document::Link;
use crate::engine::event_log::{Body, EventLog, LoggedEvent};
use crate::questions::reactors::{LoggedError, ReactorMap};
use crate::salt::target::Glob;
use crate::salt::{Jid, JobEvent, MinionId};
use crate::tui::canvas::{Line, Para, pad, pad_id};
use crate::tui::keys::{self, Action, Keymap};
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::pending::Pending;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Pin, Tree, revision_of};
use crate::tui::words;

const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LOG_ERRORS_SHOWN: usize = 2;

pub struct EventsScreen {
    pub filter: String,
    /// While frozen, the number of the first line that is held back.
    pub frozen_at: Option<u64>,
    pub reactors: ReactorMap,
    pub next_reactors: Pending<ReactorMap>,
    tree: Tree<u64>,
    filtered: FilteredEvents,
}

/// The lines that pass the filter. Each is looked at once, as it arrives.
#[derive(Default)]
struct FilteredEvents {
    filter: String,
    terms: Vec<Term>,
    shown: VecDeque<u64>,
    next: u64,
}

/// One word of the filter, and whether a line must have it or lack it.
enum Term {
    Tag(Glob, bool),
    Content(Regex, bool),
}

impl Term {
    fn parse(word: &str) -> Option<Self> {
        let (word, wanted) = word.strip_prefix('!').map_or((word, true), |word| (word, false));
        if word.contains(['*', '?']) {
            return Some(Self::Tag(Glob::new(word), wanted));
        }
        if word.is_empty() {
            return None;
        }
        let text = RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build().ok()?;
        Some(Self::Content(text, wanted))
    }
}

impl FilteredEvents {
    fn passes(&self, line: &LoggedEvent) -> bool {
        // A gap is never filtered out: it is about every event.
        let Body::Event(event) = &line.body else { return true };
        let tag = event.tag();
        let asked_for = self.filter.is_empty() || self.terms.iter().any(|term| matches!(term, Term::Tag(_, true)));
        (asked_for || !is_noise(event))
            && self.terms.iter().all(|term| match term {
                Term::Tag(glob, wanted) => glob.matches(&tag) == *wanted,
                Term::Content(text, wanted) => {
                    (text.is_match(tag.as_bytes()) || text.is_match(event.data.bytes())) == *wanted
                }
            })
    }
}

impl Default for EventsScreen {
    fn default() -> Self {
        let mut tree = Tree::default();
        tree.pin = Pin::Bottom;
        Self {
            filter: "!find_job".to_owned(),
            frozen_at: None,
            reactors: ReactorMap::default(),
            next_reactors: Pending::default(),
            tree,
            filtered: FilteredEvents::default(),
        }
    }
}

impl EventsScreen {
    pub fn freeze_or_thaw(&mut self, log: &EventLog) {
        self.frozen_at = if self.frozen_at.is_some() { None } else { Some(log.end()) };
    }

    /// Filters the lines that are new. It is done as they arrive, or turning to this screen would search megabytes.
    pub fn filter_new_lines(&mut self, log: &EventLog) {
        let filtered = &mut self.filtered;
        // The log starts over when a recording is rewound.
        if filtered.filter != self.filter || filtered.next > log.end() {
            *filtered = FilteredEvents {
                filter: self.filter.clone(),
                terms: self.filter.split_whitespace().filter_map(Term::parse).collect(),
                ..FilteredEvents::default()
            };
        }
        let end = self.frozen_at.unwrap_or(u64::MAX).min(log.end());
        for line in (filtered.next.max(log.expired)..end).filter_map(|number| log.line(number)) {
            if filtered.passes(line) {
                filtered.shown.push_back(line.number);
            }
        }
        filtered.next = end;
        filtered.shown.drain(..filtered.shown.partition_point(|number| *number < log.expired));
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, EventsOutline<'a>> {
        self.filter_new_lines(&view.engine().events);
        let filtered = &self.filtered;
        let following = self.tree.pin == Pin::Bottom;
        Bound {
            tree: &mut self.tree,
            outline: EventsOutline { view, filtered, reactors: &self.reactors, frozen_at: self.frozen_at, following },
        }
    }
}

pub struct EventsOutline<'a> {
    view: Viewport<'a>,
    filtered: &'a FilteredEvents,
    reactors: &'a ReactorMap,
    frozen_at: Option<u64>,
    following: bool,
}

impl EventsOutline<'_> {
    fn at(&self, number: u64) -> Option<&LoggedEvent> {
        self.view.engine().events.line(number)
    }

    fn reactions(&self, line: &LoggedEvent) -> Vec<String> {
        match &line.body {
            Body::Event(event) => self.reactors.files_for(&event.tag()),
            Body::Mark(_) => Vec::new(),
        }
    }
}

impl Branches for EventsOutline<'_> {
    type Node = u64;

    fn revision(&self) -> u64 {
        revision_of((&self.filtered.filter, self.filtered.shown.front(), self.filtered.shown.back()))
    }

    fn children(&self, _: Option<&u64>, _: usize) -> Vec<u64> {
        self.filtered.shown.iter().copied().collect()
    }

    fn is_failure(&self, number: &u64) -> bool {
        self.at(*number).is_some_and(|line| line.bad)
    }
}

impl Outline for EventsOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        let engine = self.view.engine();
        let log = &self.view.engine().events;
        let mut line = Line::of(Role::Key, "/ ").add(Role::Heading, &self.filtered.filter);
        line = match self.frozen_at {
            Some(at) => line.right(Role::Warning, format!("FROZEN, {} newer  ", log.end().saturating_sub(at))),
            None => line.right(Role::Muted, if self.following { "following  " } else { "" }),
        };
        let rates = log.rates(engine.now(), if width >= 120 { 30 } else { 10 });
        let most = rates.iter().copied().max().unwrap_or(0).max(1);
        let sparks: String = rates.iter().map(|rate| SPARKS[(rate * 7).div_ceil(most) as usize]).collect();
        let hidden =
            (self.filtered.next.saturating_sub(log.expired) as usize).saturating_sub(self.filtered.shown.len());
        line = line
            .right(Role::Running, sparks)
            .right(Role::Text, format!(" {}/s  ", rates.last().unwrap_or(&0)))
            .right(if log.dropped > 0 { Role::Failed } else { Role::Muted }, format!("{} dropped", log.dropped))
            .right(Role::Muted, format!("  {hidden} hidden"))
            .right(Role::Muted, if log.expired > 0 { format!("  {} expired", log.expired) } else { String::new() });
        let logged =
            self.reactors.log_errors.iter().rev().take(LOG_ERRORS_SHOWN).rev().map(|LoggedError { time, message }| {
                let when = time.map(|at| format!(" {} ago", words::age(at, engine.now()))).unwrap_or_default();
                Line::default().wrapping().add(Role::Warning, format!("master log{when}: ")).add(Role::Text, message)
            });
        std::iter::once(line).chain(logged).collect()
    }

    fn line(&self, number: &u64, _: usize) -> Line {
        let Some(line) = self.at(*number) else { return Line::default() };
        let said = say(line, self.view.engine(), self.view.masker());
        let (glyph, role) = match line.body {
            Body::Mark(_) => ("! ", Role::Warning),
            Body::Event(_) if line.bad => ("✗ ", Role::Failed),
            Body::Event(_) => ("  ", Role::Text),
        };
        let repeats = if line.count > 1 { format!("x{} ", line.count) } else { String::new() };
        let reactions = self.reactions(line);
        let reactor = if reactions.is_empty() { String::new() } else { format!("reactor {}", reactions.join(" ")) };
        let who = if said.who.is_empty() { said.who } else { pad_id(&said.who, said.who.len().clamp(9, 24)) + " " };
        let row = Line::of(role, glyph).add(Role::Muted, format!("{} {} ", words::clock(line.time), pad(said.kind, 6)));
        row.add(Role::Text, who).add(Role::Key, repeats).add(role, said.what).right(Role::Changed, reactor)
    }

    fn empty(&self, keymap: &Keymap) -> String {
        match self.view.engine().events.lines().len() {
            0 if self.view.has_master() => format!(
                "No event since we connected. The bus has no replay; {} has the past.",
                keymap.screen(keys::JOBS)
            ),
            0 => "There are no events here.".to_owned(),
            _ => format!(
                "No event passes the filter. Words match the tag or the content, salt/job/* the tag alone. {} clears it.",
                keymap.name(Action::Back)
            ),
        }
    }

    fn focus(&self, path: &[&u64]) -> Focus {
        let Some(Body::Event(event)) = path.first().and_then(|number| self.at(**number)).map(|line| &line.body) else {
            return Focus::default();
        };
        let link = event.job_event().map(|job_event| {
            let (JobEvent::New { jid }
            | JobEvent::Progress { jid, .. }
            | JobEvent::Return { jid, .. }
            | JobEvent::RunnerNew { jid }
            | JobEvent::RunnerReturn { jid }) = job_event;
            Link::Job(Jid::new(jid))
        });
        let [id, minions] = event.data.value().pick(["id", "minions"]);
        Focus { minions: minions.strings().chain(id.as_str()).map(MinionId::new).collect(), link, ..Focus::default() }
    }

    fn detail(&self, path: &[&u64], _: usize, mut room: usize) -> Vec<Para> {
        let Some(line) = path.first().and_then(|number| self.at(**number)) else { return Vec::new() };
        let event = match &line.body {
            Body::Event(event) => event,
            Body::Mark(text) => return vec![(Role::Warning, text.clone())],
        };
        let mut paras = vec![(Role::Heading, event.tag().into_owned())];
        if line.count > 1 {
            let last = words::clock(line.last);
            paras.push((Role::Muted, format!("The first of {}; the last was at {last}.", line.count)));
        }
        paras.extend(self.reactions(line).into_iter().map(|file| (Role::Changed, format!("reactor {file}"))));
        // Masking comes first, as it needs the function's name, which may lie beyond what is shown.
        let run = match event.job_event() {
            Some(JobEvent::Progress { jid, .. }) => self.view.engine().runs.by_jid(jid),
            _ => None,
        };
        let masker = run.map_or_else(|| self.view.masker().clone(), |run| run.screen_masker(self.view.masker()));
        let event = if self.view.reveal { event.clone() } else { masker.event(event) };
        paras.extend(words::value_paras(words::clipped(event.data.value(), &mut room).value()));
        paras
    }
}
