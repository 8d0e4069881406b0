//! Jobs: the master's job cache and the runs in memory, newest first. What minions begin by themselves is folded.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::job_row::JobRow;
use super::job_series::{SeriesName, SeriesOutcome};
use crate::document::Link;
use crate::document::words::{counted, folded, folded_first};
use crate::engine::pace::{BadPace, parse_duration};
use crate::engine::results::Cause;
use crate::engine::{Run, elapsed};
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::salt::{Call, Client, Jid, MinionId};
use crate::tui::canvas::{Line, Para, pad};
use crate::tui::keys::Keymap;
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, Tree, revision_of};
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
    tree: Tree<JobNode>,
    table: JobTable,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JobNode {
    Job(Jid),
    Series(SeriesName),
    /// One of a series' runs.
    Member(Jid),
}

/// The jobs that pass the filter, as of `revision`.
#[derive(Default)]
struct JobTable {
    revision: Option<u64>,
    /// A series stands at the place of its newest run.
    rows: Vec<JobNode>,
    /// Each with its runs, newest first.
    series: HashMap<SeriesName, (Vec<Jid>, SeriesOutcome)>,
}

impl JobsScreen {
    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, JobsOutline<'a>> {
        let terms: Result<Vec<_>, _> = self.filter.split_whitespace().map(JobTerm::parse).collect();
        let revision = Some(revision_of((&self.filter, view.revision)));
        if self.table.revision != revision {
            let jids = terms.as_ref().map(|terms| passing(terms, view, self.unread.get_mut())).unwrap_or_default();
            self.table = JobTable { revision, ..JobTable::of(jids, view) };
        }
        let Self { filter, unread, tree, table } = self;
        Bound { tree, outline: JobsOutline { view, filter, problem: terms.err(), unread, table } }
    }
}

impl JobTable {
    fn of(jids: Vec<Jid>, view: Viewport) -> Self {
        let mut table = Self::default();
        for jid in jids {
            let Some(name) = JobRow::of(&jid, view.engine()).and_then(|row| SeriesName::of(&row)) else {
                table.rows.push(JobNode::Job(jid));
                continue;
            };
            if !table.series.contains_key(&name) {
                table.rows.push(JobNode::Series(name.clone()));
            }
            table.series.entry(name).or_default().0.push(jid);
        }
        // One `salt-call` is somebody's own job, and no series.
        for row in &mut table.rows {
            if let JobNode::Series(name @ SeriesName::OnMinions(_)) = row
                && let [only] = &table.series[name].0[..]
            {
                let only = only.clone();
                table.series.remove(name);
                *row = JobNode::Job(only);
            }
        }
        for (jids, outcome) in table.series.values_mut() {
            *outcome = SeriesOutcome::of(jids, view.engine());
        }
        table
    }
}

/// Newest first. A job that only its returns can decide is added to `unread`.
fn passing(terms: &[JobTerm], view: Viewport, unread: &mut BTreeSet<Jid>) -> Vec<Jid> {
    let engine = view.engine();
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
            terms.iter().map(|term| term.holds(jid, &entry, engine.now(), view.masker())).collect();
        if verdicts.contains(&None) && !verdicts.contains(&Some(false)) {
            unread.insert((*jid).clone());
        }
        verdicts.iter().all(|verdict| *verdict == Some(true))
    };
    jids.into_iter().filter(passes).cloned().collect()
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
    fn parse(word: &str) -> Result<Self, BadPace> {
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
    /// Why the filter cannot be read.
    problem: Option<BadPace>,
    unread: &'a RefCell<BTreeSet<Jid>>,
    table: &'a JobTable,
}

impl JobsOutline<'_> {
    /// A list of ids is folded. A long one is only counted, as it is split anew for each frame.
    fn target(&self, job: &JobRow, width: usize) -> String {
        match job.target_type {
            // A schedule with a returner leaves no target in the job cache.
            _ if job.target.is_empty() => folded(job.listed_minions, width),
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

    /// A row that stands further in takes its `indent` from the user's column, so that the others stay in line.
    fn columns(&self, time: Option<Timestamp>, [user, function, target]: [&str; 3], indent: usize) -> Line {
        let day = |time: Timestamp| time.as_second().div_euclid(86_400);
        let is_today = |at: &Timestamp| day(*at) == day(self.view.engine().now());
        let time = time.map(|at| if is_today(&at) { words::clock(at) } else { at.strftime("%b %d %H:%M").to_string() });
        let (function_width, target_width) = self.widths();
        let text =
            format!("{} {} {} ", pad(user, 10 - indent), pad(function, function_width), pad(target, target_width));
        Line::of(Role::Muted, pad(&time.unwrap_or_default(), 13)).add(Role::Text, text)
    }

    /// For a series, its newest run.
    fn row<'a>(&'a self, node: &'a JobNode) -> Option<(&'a Jid, JobRow<'a>)> {
        let jid = match node {
            JobNode::Job(jid) | JobNode::Member(jid) => jid,
            JobNode::Series(name) => self.table.series.get(name)?.0.first()?,
        };
        Some((jid, JobRow::of(jid, self.view.engine())?))
    }

    fn job_detail(&self, jid: &Jid, entry: &JobRow) -> Vec<Para> {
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

    fn series(&self, node: &JobNode) -> Option<&(Vec<Jid>, SeriesOutcome)> {
        if let JobNode::Series(name) = node { self.table.series.get(name) } else { None }
    }
}

fn series_detail(newest: &JobRow, jids: &[Jid], outcome: &SeriesOutcome) -> Vec<Para> {
    let (user, function) = newest.user_and_function();
    let runs = format!("{} on {}", counted(jids.len(), "run"), counted(outcome.minions.len(), "minion"));
    let mut paras = vec![(Role::Heading, format!("{user} {function}"))];
    paras.push((Role::Text, format!("{runs}. Each minion's latest:\n")));
    paras.extend(outcome.signs().into_iter().map(|(sign, text)| (sign.role, format!("{} {text}", sign.glyph))));
    if !outcome.failing.is_empty() {
        paras.push((Role::Failed, format!("\n{}", folded(&outcome.failing, IDS_WIDTH))));
    }
    paras
}

/// The row with the worst sign before it, and the outcome after it.
fn with_outcome(columns: Line, signs: &[(Sign, String)], width: usize) -> Line {
    let worst = signs.first().map(|(sign, _)| Line::of(sign.role, format!("{} ", sign.glyph)));
    let mut line = worst.unwrap_or_else(|| Line::of(Role::Text, "  ")).then(columns);
    let fits = line.width() + signs.iter().map(|(_, text)| text.len() + 2).sum::<usize>() <= width + 2;
    for (index, (sign, text)) in signs.iter().enumerate() {
        line = if fits {
            line.add(Role::Muted, if index > 0 { ", " } else { "" }).add(sign.role, text)
        } else {
            // The signs alone say as much, where the words would be cut off.
            let count = text.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
            line.add(sign.role, format!("{}{count} ", sign.glyph))
        };
    }
    line
}

impl Branches for JobsOutline<'_> {
    type Node = JobNode;

    fn revision(&self) -> u64 {
        self.table.revision.unwrap_or_default()
    }

    fn children(&self, parent: Option<&JobNode>, _: usize) -> Vec<JobNode> {
        let Some(parent) = parent else { return self.table.rows.clone() };
        self.series(parent).into_iter().flat_map(|(jids, _)| jids).cloned().map(JobNode::Member).collect()
    }

    fn fold(&self, node: &JobNode) -> Fold {
        if matches!(node, JobNode::Series(_)) { Fold::Closed } else { Fold::Leaf }
    }

    fn is_failure(&self, node: &JobNode) -> bool {
        match self.series(node) {
            Some((_, outcome)) => !outcome.failing.is_empty(),
            None => self.row(node).and_then(|(_, entry)| entry.tally).is_some_and(|tally| tally.bad() > 0),
        }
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
        let lead = if self.nests() { "  " } else { "" };
        let function = pad("FUNCTION", function);
        let target = pad("TARGET", target);
        Some(Line::of(Role::Muted, format!("{lead}  TIME (UTC)   USER       {function} {target} OUTCOME")))
    }

    fn nests(&self) -> bool {
        !self.table.series.is_empty()
    }

    fn line(&self, node: &JobNode, width: usize) -> Line {
        let Some((jid, entry)) = self.row(node) else { return Line::default() };
        let (user, function) = entry.user_and_function();
        let (target, signs) = match self.series(node) {
            Some((_, outcome)) => {
                self.unread.borrow_mut().extend(outcome.unread.iter().cloned());
                (counted(outcome.minions.len(), "minion"), outcome.signs())
            }
            None => {
                if entry.tally.is_none() {
                    self.unread.borrow_mut().insert(jid.clone());
                }
                (self.target(&entry, self.widths().1), entry.signs())
            }
        };
        let columns = match node {
            JobNode::Member(_) => self.columns(entry.time, ["", &entry.title(), &target], 2),
            JobNode::Job(_) | JobNode::Series(_) => self.columns(entry.time, [user, &function, &target], 0),
        };
        with_outcome(columns, &signs, width)
    }

    fn empty(&self, _: &Keymap) -> String {
        match (&self.problem, &self.view.session.history.listed) {
            (Some(why), _) => format!("{why}\n{FILTER_HELP}"),
            _ if !self.filter.is_empty() => format!("No job passes the filter so far.\n{FILTER_HELP}"),
            (_, Some(Err(why))) => {
                format!("The job cache cannot be listed: {why}\nJobs that start from now on appear here.")
            }
            _ => "No job yet. Those that anyone starts from now on appear here.".to_owned(),
        }
    }

    fn focus(&self, path: &[&JobNode]) -> Focus {
        let Some((jid, entry)) = path.first().and_then(|node| self.row(node)) else { return Focus::default() };
        if let Some((_, outcome)) = self.series(path[0]) {
            return Focus { minions: outcome.minions.clone(), ..Focus::default() };
        }
        Focus { minions: entry.minions().cloned().collect(), link: Some(Link::Job(jid.clone())), ..Focus::default() }
    }

    fn detail(&self, path: &[&JobNode], _: usize, _: usize) -> Vec<Para> {
        let Some((jid, entry)) = path.first().and_then(|node| self.row(node)) else { return Vec::new() };
        match self.series(path[0]) {
            Some((jids, outcome)) => series_detail(&entry, jids, outcome),
            None => self.job_detail(jid, &entry),
        }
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
