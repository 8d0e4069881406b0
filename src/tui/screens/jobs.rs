//! Jobs: the master's job cache and the runs in memory, newest first.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::engine::pace::parse_duration;
use crate::engine::{Engine, Run, Tally, elapsed};
use crate::salt::target::Glob;
use crate::salt::{Call, Jid, MinionId};
use crate::session::named;
use crate::tui::canvas::{Line, Para, pad};
use crate::tui::keys::Keymap;
use crate::tui::pages::PageLink;
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Tree, revision_of};
use crate::tui::words;

const FILTER_HELP: &str =
    "Filter with words, or user:NAME fun:GLOB minion:GLOB since:2h outcome:failed|changed|ok|running.";

#[derive(Default)]
pub struct JobsScreen {
    pub filter: String,
    /// Jobs whose outcome the last frame would have liked to show.
    pub unread: RefCell<BTreeSet<Jid>>,
    tree: Tree<Jid>,
}

impl JobsScreen {
    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, JobsOutline<'a>> {
        let terms = self.filter.split_whitespace().map(Term::parse).collect();
        Bound { tree: &mut self.tree, outline: JobsOutline { view, filter: &self.filter, terms, unread: &self.unread } }
    }
}

/// A row, from a run in memory or else from the cache's listing.
struct Entry<'a> {
    call: Option<&'a Call>,
    user: &'a str,
    target: &'a str,
    time: Option<Timestamp>,
    tally: Option<Tally>,
    run: Option<&'a Run>,
    listed_minions: &'a [MinionId],
}

impl<'a> Entry<'a> {
    fn of(jid: &Jid, engine: &'a Engine) -> Option<Self> {
        if let Some(run) = engine.runs.by_jid(jid) {
            let (call, tally) = (run.call.as_ref(), Some(run.tally()));
            return Some(Self {
                call,
                user: &run.user,
                target: &run.target,
                time: run.started,
                tally,
                run: Some(run),
                listed_minions: &[],
            });
        }
        let listed = engine.listed.get(jid)?;
        let job = &listed.job;
        Some(Self {
            call: job.call.as_ref(),
            user: &job.user,
            target: &job.target,
            time: jid.time(),
            tally: listed.tally,
            run: None,
            listed_minions: &job.minions,
        })
    }

    fn minions(&self) -> impl Iterator<Item = &'a MinionId> {
        self.run.into_iter().flat_map(|run| run.slots().keys()).chain(self.listed_minions)
    }

    fn is_preview(&self) -> bool {
        self.call.is_some_and(Call::is_preview)
    }

    fn title(&self) -> String {
        format!(
            "{}{}",
            self.call.map(Call::title).unwrap_or_default(),
            if self.is_preview() { " (preview)" } else { "" }
        )
    }

    fn outcome(&self) -> Option<&'static str> {
        self.tally.map(|tally| match () {
            () if tally.open() > 0 => "running",
            () if tally.bad() > 0 => "failed",
            () if tally.of(crate::engine::Phase::Done(crate::engine::results::Status::Changed)) > 0 => "changed",
            () => "ok",
        })
    }
}

enum Test {
    User(Glob),
    Function(Glob),
    Minion(Glob),
    Since(Duration),
    Outcome(String),
    Text(String),
}

/// A test, and whether a job must pass it or fail it.
struct Term(Test, bool);

impl Term {
    fn parse(word: &str) -> Result<Self, String> {
        let (word, wanted) = word.strip_prefix('!').map_or((word, true), |word| (word, false));
        let test = match word.split_once(':') {
            Some(("user", glob)) => Test::User(Glob::new(glob)),
            Some(("fun", glob)) => Test::Function(Glob::new(glob)),
            Some(("minion", glob)) => Test::Minion(Glob::new(glob)),
            Some(("since", time)) => Test::Since(parse_duration(time)?),
            Some(("outcome", outcome)) => Test::Outcome(outcome.to_owned()),
            _ => Test::Text(word.to_lowercase()),
        };
        Ok(Self(test, wanted))
    }

    /// None where it takes the job's returns to tell.
    fn holds(&self, jid: &Jid, entry: &Entry, now: Timestamp) -> Option<bool> {
        let function = entry.call.map_or("", |call| &call.function);
        let passes = match &self.0 {
            Test::User(glob) => glob.matches(entry.user),
            Test::Function(glob) => glob.matches(function),
            Test::Minion(_) if entry.tally.is_none() && entry.listed_minions.is_empty() => return None,
            Test::Minion(glob) => entry.minions().any(|minion| glob.matches(minion)),
            Test::Since(time) => entry.time.is_some_and(|at| elapsed(at, now) <= *time),
            Test::Outcome(outcome) => entry.outcome()?.starts_with(outcome),
            Test::Text(text) => [jid, entry.user, function, &entry.title(), entry.target]
                .iter()
                .any(|field| field.to_lowercase().contains(text)),
        };
        Some(passes == self.1)
    }
}

pub struct JobsOutline<'a> {
    view: Viewport<'a>,
    filter: &'a str,
    terms: Result<Vec<Term>, String>,
    unread: &'a RefCell<BTreeSet<Jid>>,
}

impl JobsOutline<'_> {
    /// The widths of the function and the target.
    fn widths(&self) -> (usize, usize) {
        let spare = self.view.width.saturating_sub(50).clamp(16, 80);
        (spare * 3 / 5, spare * 2 / 5)
    }
}

impl Branches for JobsOutline<'_> {
    type Node = Jid;

    fn revision(&self) -> u64 {
        revision_of((self.filter, self.view.revision))
    }

    fn children(&self, _: Option<&Jid>, _: usize) -> Vec<Jid> {
        let (engine, Ok(terms)) = (self.view.engine(), &self.terms) else { return Vec::new() };
        // The waves of one run are one row, under its first job.
        let listed = engine.listed.iter().filter(|(jid, _)| engine.runs.by_jid(jid).is_none());
        let listed =
            listed.filter(|(_, listed)| !terms.is_empty() || !is_ping(listed.job.call.as_ref())).map(|(jid, _)| jid);
        let mut jids: Vec<&Jid> = listed.chain(engine.runs.iter().filter_map(|run| run.jids.first())).collect();
        jids.sort_by(|a, b| b.cmp(a));
        let passes = |jid: &&Jid| {
            let Some(entry) = Entry::of(jid, engine).filter(|_| !terms.is_empty()) else { return true };
            let verdicts: Vec<Option<bool>> = terms.iter().map(|term| term.holds(jid, &entry, engine.now())).collect();
            if verdicts.contains(&None) && !verdicts.contains(&Some(false)) {
                self.unread.borrow_mut().insert((*jid).clone());
            }
            verdicts.iter().all(|verdict| *verdict == Some(true))
        };
        jids.into_iter().filter(passes).cloned().collect()
    }

    fn is_failure(&self, jid: &Jid) -> bool {
        Entry::of(jid, self.view.engine()).and_then(|entry| entry.tally).is_some_and(|tally| tally.bad() > 0)
    }
}

impl Outline for JobsOutline<'_> {
    fn summary(&self, _: usize) -> Vec<Line> {
        let line = if self.filter.is_empty() {
            Line::of(Role::Muted, "/ every job but past pings")
        } else {
            Line::of(Role::Key, "/ ").add(Role::Heading, self.filter)
        };
        let listed = self.view.engine().listed.len();
        vec![match &self.view.session.history.listed {
            _ if !self.view.has_master() => line,
            None => line.right(Role::Running, "reading the job cache…"),
            Some(Err(why)) => line.right(Role::Warning, format!("no job cache: {why}")),
            Some(Ok(())) if listed >= self.view.session.context.config.limits.jobs_listed => {
                line.right(Role::Muted, format!("the newest {listed} in the job cache"))
            }
            Some(Ok(())) => line.right(Role::Muted, format!("{listed} in the job cache")),
        }]
    }

    fn heading(&self) -> Option<Line> {
        let (function, target) = self.widths();
        Some(Line::of(
            Role::Muted,
            format!("  TIME (UTC)   USER       {} {} OUTCOME", pad("FUNCTION", function), pad("TARGET", target)),
        ))
    }

    fn line(&self, jid: &Jid, _: usize) -> Line {
        let Some(entry) = Entry::of(jid, self.view.engine()) else { return Line::default() };
        let is_today = |at: &Timestamp| elapsed(*at, self.view.engine().now()).as_secs() < 20 * 3600;
        let time =
            entry.time.map(|at| if is_today(&at) { words::clock(at) } else { at.strftime("%b %d %H:%M").to_string() });
        let signs: Vec<_> =
            entry.tally.into_iter().flat_map(|tally| words::tally_signs(tally, entry.is_preview())).collect();
        if entry.tally.is_none() {
            self.unread.borrow_mut().insert(jid.clone());
        }
        let (function, target) = self.widths();
        let line = signs
            .first()
            .map_or(Line::of(Role::Text, "  "), |(sign, _)| Line::of(sign.role, format!("{} ", sign.glyph)));
        let line = line.add(Role::Muted, pad(&time.unwrap_or_default(), 13)).add(
            Role::Text,
            format!(
                "{} {} {} ",
                pad(entry.user, 10),
                pad(&entry.title(), function),
                pad(&self.view.masker().target(entry.target), target)
            ),
        );
        signs.iter().enumerate().fold(line, |line, (index, (sign, count))| {
            line.add(Role::Muted, if index > 0 { ", " } else { "" }).add(sign.role, format!("{count} {}", sign.word))
        })
    }

    fn empty(&self, _: &Keymap) -> String {
        match (&self.terms, &self.view.session.history.listed) {
            (Err(why), _) => format!("{why}\n{FILTER_HELP}"),
            _ if !self.filter.is_empty() => format!("No job passes the filter so far.\n{FILTER_HELP}"),
            (_, Some(Err(why))) => {
                format!("The job cache cannot be listed: {why}\nJobs that start from now on appear here.")
            }
            _ => "No job yet. Those that anyone starts from now on appear here.".to_owned(),
        }
    }

    fn focus(&self, path: &[&Jid]) -> Focus {
        let Some((jid, entry)) = path.first().and_then(|jid| Some((*jid, Entry::of(jid, self.view.engine())?))) else {
            return Focus::default();
        };
        Focus {
            minions: entry.minions().cloned().collect(),
            link: Some(PageLink::Job(jid.clone())),
            ..Focus::default()
        }
    }

    fn detail(&self, path: &[&Jid], _: usize, _: usize) -> Vec<Para> {
        let Some((jid, entry)) = path.first().and_then(|jid| Some((*jid, Entry::of(jid, self.view.engine())?))) else {
            return Vec::new();
        };
        let call = entry.call.map(|call| if self.view.reveal { call.clone() } else { self.view.masker().call(call) });
        let mut paras = vec![(Role::Heading, format!("Job {jid} by {}", entry.user))];
        paras.extend(call.map(|call| (Role::Text, call.typed_line())));
        paras.push((Role::Text, format!("target: {}\n", self.view.masker().target(entry.target))));
        let signs = entry.tally.into_iter().flat_map(|tally| words::tally_signs(tally, entry.is_preview()));
        paras.extend(signs.map(|(sign, count)| (sign.role, format!("{} {count} {}", sign.glyph, sign.word))));
        paras.push((Role::Muted, format!("\n{}", named(entry.minions().collect::<Vec<_>>(), 60))));
        paras
    }
}

/// Every apply has a ping or two before it, which would double the list.
fn is_ping(call: Option<&Call>) -> bool {
    call.is_some_and(|call| call.function == "test.ping" || call.function.starts_with("match."))
}
