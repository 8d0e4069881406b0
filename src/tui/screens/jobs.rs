//! Jobs: the master's job cache and the runs in memory, newest first.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::document::Link;
use crate::document::words::{counted, folded_first};
use crate::engine::busy::busy_cause;
use crate::engine::pace::parse_duration;
use crate::engine::results::{Cause, Status};
use crate::engine::{Engine, Phase, Run, Tally, elapsed};
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::salt::{Call, Client, Jid, MinionId};
use crate::tui::canvas::{Line, Para, pad};
use crate::tui::keys::Keymap;
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Tree, revision_of};
use crate::tui::words::{self, Sign};

const FILTER_HELP: &str =
    "Filter with words, or user:NAME fun:GLOB minion:GLOB since:2h outcome:failed|changed|ok|running.";

const CAUSES_SHOWN: usize = 5;
const MINIONS_FOLDED: usize = 2_000;
const IDS_WIDTH: usize = 400;

#[derive(Default)]
pub struct JobsScreen {
    pub filter: String,
    /// Jobs whose outcome the last frame would have liked to show.
    pub unread: RefCell<BTreeSet<Jid>>,
    tree: Tree<Jid>,
}

impl JobsScreen {
    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, JobsOutline<'a>> {
        let terms = self.filter.split_whitespace().map(JobTerm::parse).collect();
        Bound { tree: &mut self.tree, outline: JobsOutline { view, filter: &self.filter, terms, unread: &self.unread } }
    }
}

/// A row, from a run in memory or else from the cache's listing.
struct JobRow<'a> {
    call: Option<&'a Call>,
    user: &'a str,
    target: &'a str,
    target_type: &'a str,
    time: Option<Timestamp>,
    tally: Option<Tally>,
    run: Option<&'a Run>,
    listed_minions: &'a [MinionId],
}

impl<'a> JobRow<'a> {
    fn of(jid: &Jid, engine: &'a Engine) -> Option<Self> {
        if let Some(run) = engine.runs.by_jid(jid) {
            let call = run.call.as_ref();
            let tally = Some(run.tally());
            return Some(Self {
                call,
                user: &run.user,
                target: &run.target,
                target_type: &run.target_type,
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
            target_type: &job.target_type,
            time: jid.time(),
            tally: listed.tally,
            run: None,
            listed_minions: &job.minions,
        })
    }

    fn minions(&self) -> impl Iterator<Item = &'a MinionId> {
        self.run.into_iter().flat_map(|run| run.minion_slots().map(|(minion, _)| minion)).chain(self.listed_minions)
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

    fn signs(&self) -> Vec<(Sign, String)> {
        if let Some(run) = self.run {
            return words::run_signs(run, busy_cause(run).map_or(0, |cause| cause.minions.len()));
        }
        let is_runner = self.call.is_some_and(|call| call.function.starts_with(Client::Runner.prefix()));
        let signs = self.tally.into_iter().flat_map(|tally| words::tally_signs(tally, self.is_preview()));
        // A survey counts a runner's own row with the minions', so only the worst outcome is certain.
        let worded = signs.take(if is_runner { 1 } else { usize::MAX }).map(|(sign, count)| {
            let text = if is_runner { sign.word.to_owned() } else { format!("{count} {}", sign.word) };
            (sign, text)
        });
        worded.collect()
    }

    fn outcome(&self) -> Option<&'static str> {
        let tally = self.tally?;
        Some(if tally.open() > 0 {
            "running"
        } else if tally.bad() > 0 {
            "failed"
        } else if tally.of(Phase::Done(Status::Changed)) > 0 {
            "changed"
        } else {
            "ok"
        })
    }
}

enum JobTest {
    User(Glob),
    Function(Glob),
    Minion(Glob),
    Since(Duration),
    Outcome(String),
    Text(String),
}

/// A test, and whether a job must pass it or fail it.
struct JobTerm(JobTest, bool);

impl JobTerm {
    fn parse(word: &str) -> Result<Self, String> {
        let (word, wanted) = word.strip_prefix('!').map_or((word, true), |word| (word, false));
        let test = match word.split_once(':') {
            Some(("user", glob)) => JobTest::User(Glob::new(glob)),
            Some(("fun", glob)) => JobTest::Function(Glob::new(glob)),
            Some(("minion", glob)) => JobTest::Minion(Glob::new(glob)),
            Some(("since", time)) => JobTest::Since(parse_duration(time)?),
            Some(("outcome", outcome)) => JobTest::Outcome(outcome.to_owned()),
            _ => JobTest::Text(word.to_lowercase()),
        };
        Ok(Self(test, wanted))
    }

    /// None where it takes the job's returns to tell.
    fn holds(&self, jid: &Jid, entry: &JobRow, now: Timestamp, masker: &Masker) -> Option<bool> {
        let function = entry.call.map_or("", |call| &call.function);
        let passes = match &self.0 {
            JobTest::User(glob) => glob.matches(entry.user),
            JobTest::Function(glob) => glob.matches(function),
            JobTest::Minion(_) if entry.tally.is_none() && entry.listed_minions.is_empty() => return None,
            JobTest::Minion(glob) => entry.minions().any(|minion| glob.matches(minion)),
            JobTest::Since(time) => entry.time.is_some_and(|at| elapsed(at, now) <= *time),
            JobTest::Outcome(outcome) => entry.outcome()?.starts_with(outcome),
            JobTest::Text(text) => {
                let has = |field: &str| field.to_lowercase().contains(text);
                [jid, entry.user, function, &entry.title(), entry.target].into_iter().any(has)
                    || entry.call.is_some_and(|call| has(&masker.call(call).typed_line()))
            }
        };
        Some(passes == self.1)
    }
}

pub struct JobsOutline<'a> {
    view: Viewport<'a>,
    filter: &'a str,
    terms: Result<Vec<JobTerm>, String>,
    unread: &'a RefCell<BTreeSet<Jid>>,
}

impl JobsOutline<'_> {
    /// A list of ids is folded. A long one is only counted, as it is split anew for each frame.
    fn target(&self, job: &JobRow, width: usize) -> String {
        match job.target_type {
            "list" if job.target.len() > IDS_WIDTH => {
                counted(memchr::memchr_iter(b',', job.target.as_bytes()).count() + 1, "minion")
            }
            "list" => {
                let ids: Vec<MinionId> = job.target.split(',').map(MinionId::new).collect();
                folded_first(&ids, ids.len(), width)
            }
            _ => self.view.masker().target(job.target).into_owned(),
        }
    }

    /// The widths of the function and the target.
    fn widths(&self) -> (usize, usize) {
        let spare = self.view.width.saturating_sub(48).clamp(16, 80);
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
        let listed = listed.filter(|(_, listed)| {
            let call = listed.job.call.as_ref();
            !terms.is_empty() || !is_ping(call) && !is_own_read(call, &listed.job.target, &listed.job.target_type)
        });
        let is_shown = |run: &&Run| {
            !terms.is_empty() || run.rollout.is_some() || !is_own_read(run.call.as_ref(), &run.target, &run.target_type)
        };
        let in_memory = engine.runs.iter().filter(is_shown).filter_map(|run| run.jids.first());
        let mut jids: Vec<&Jid> = listed.map(|(jid, _)| jid).chain(in_memory).collect();
        jids.sort_by(|a, b| b.cmp(a));
        let passes = |jid: &&Jid| {
            if terms.is_empty() {
                return true;
            }
            let Some(entry) = JobRow::of(jid, engine) else { return true };
            let verdicts: Vec<Option<bool>> =
                terms.iter().map(|term| term.holds(jid, &entry, engine.now(), self.view.masker())).collect();
            if verdicts.contains(&None) && !verdicts.contains(&Some(false)) {
                self.unread.borrow_mut().insert((*jid).clone());
            }
            verdicts.iter().all(|verdict| *verdict == Some(true))
        };
        jids.into_iter().filter(passes).cloned().collect()
    }

    fn is_failure(&self, jid: &Jid) -> bool {
        JobRow::of(jid, self.view.engine()).and_then(|entry| entry.tally).is_some_and(|tally| tally.bad() > 0)
    }
}

impl Outline for JobsOutline<'_> {
    fn summary(&self, _: usize) -> Vec<Line> {
        let line = if self.filter.is_empty() {
            Line::of(Role::Muted, "/ all but pings and our own reads")
        } else {
            Line::of(Role::Key, "/ ").add(Role::Heading, self.filter)
        };
        let listed = self.view.engine().listed.len();
        vec![match &self.view.session.history.listed {
            _ if !self.view.has_master() => line,
            None => line.right(Role::Running, "reading the job cache…"),
            Some(Err(why)) => line.right(Role::Warning, format!("no job cache: {why}")),
            Some(Ok(())) if listed >= self.view.session.setup.config.limits.jobs_listed => {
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

    fn line(&self, jid: &Jid, width: usize) -> Line {
        let Some(entry) = JobRow::of(jid, self.view.engine()) else { return Line::default() };
        let day = |time: Timestamp| time.as_second().div_euclid(86_400);
        let is_today = |at: &Timestamp| day(*at) == day(self.view.engine().now());
        let time =
            entry.time.map(|at| if is_today(&at) { words::clock(at) } else { at.strftime("%b %d %H:%M").to_string() });
        let signs = entry.signs();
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
                pad(&self.target(&entry, target), target)
            ),
        );
        if line.width() + signs.iter().map(|(_, text)| text.len() + 2).sum::<usize>() > width + 2 {
            // The signs alone say as much, where the words would be cut off.
            let count =
                |text: &str| text.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default().to_owned();
            return signs
                .iter()
                .fold(line, |line, (sign, text)| line.add(sign.role, format!("{}{} ", sign.glyph, count(text))));
        }
        signs.iter().enumerate().fold(line, |line, (index, (sign, text))| {
            line.add(Role::Muted, if index > 0 { ", " } else { "" }).add(sign.role, text)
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
        let Some((jid, entry)) = path.first().and_then(|jid| Some((*jid, JobRow::of(jid, self.view.engine())?))) else {
            return Focus::default();
        };
        Focus { minions: entry.minions().cloned().collect(), link: Some(Link::Job(jid.clone())), ..Focus::default() }
    }

    fn detail(&self, path: &[&Jid], _: usize, _: usize) -> Vec<Para> {
        let Some((jid, entry)) = path.first().and_then(|jid| Some((*jid, JobRow::of(jid, self.view.engine())?))) else {
            return Vec::new();
        };
        let call = entry.call.map(|call| if self.view.reveal { call.clone() } else { self.view.masker().call(call) });
        let mut paras = vec![(Role::Heading, format!("Job {jid}"))];
        paras.extend(call.map(|call| (Role::Running, call.typed_line())));
        if entry.target_type != "list" {
            paras.push((Role::Text, format!("on {} ({})", self.view.masker().target(entry.target), entry.target_type)));
        }
        let when = entry.time.map(|at| at.strftime(" at %Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default();
        paras.push((
            Role::Text,
            format!("by {}{when}\n", Some(entry.user).filter(|it| !it.is_empty()).unwrap_or("nobody known")),
        ));
        paras.extend(entry.signs().into_iter().map(|(sign, text)| (sign.role, format!("{} {text}", sign.glyph))));
        if let Some(run) = entry.run {
            let masker = run.screen_masker(self.view.masker());
            let said = |cause: &Cause| {
                format!("\n{}: {}", counted(cause.minions.len(), "minion"), masker.text(&cause.summary))
            };
            paras.extend(run.results.causes().into_iter().take(CAUSES_SHOWN).map(|cause| (Role::Text, said(cause))));
        }
        let count = entry.run.map_or(entry.listed_minions.len(), |run| run.minion_tally().total());
        paras
            .push((Role::Muted, format!("\n{}", folded_first(entry.minions().take(MINIONS_FOLDED), count, IDS_WIDTH))));
        paras
    }
}

/// Every apply has a ping or two before it, which would double the list.
fn is_ping(call: Option<&Call>) -> bool {
    call.is_some_and(|call| call.function == "test.ping" || call.function.starts_with("match."))
}

/// `doctor`, the pages and completion ask the master, or minions by a list of ids, and only with calls that read.
/// Nothing else in a job tells who made it. People seldom send a read to a list.
fn is_own_read(call: Option<&Call>, target: &str, target_type: &str) -> bool {
    let Some(call) = call.filter(|call| !call.runs_states()) else { return false };
    let is_on_master = [Client::Runner, Client::Wheel].iter().any(|client| call.function.starts_with(client.prefix()));
    // The runner that tells us the master's version sends this on its way.
    let is_version_survey = call.function == "test.version" && target == "*";
    (is_on_master || is_version_survey || target_type == "list") && call.facts().reads.is_some()
}
