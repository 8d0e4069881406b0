//! Sets a run against earlier ones of its kind. Each minion is judged by its own past, so that a run on other
//! minions, or one that a minion never answered, is neither a fix nor a regression.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::summary::{StoredCause, StoredState, Summary, WHOLE_RUN};
use crate::engine::results::{Cause, ID_SCHEME};
use crate::salt::{Jid, MinionId};

/// How far back a minion's past is followed.
pub const RUNS_FOLLOWED: usize = 30;
/// These count the current run.
const FLAPPING_WINDOW: usize = 5;
const CHANGING_WINDOW: usize = 3;
/// Much slower is both this many times as long and this much longer.
const SLOWER_FACTOR: f32 = 3.0;
const SLOWER_MS: f32 = 1000.0;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Comparison {
    /// The latest earlier run that shares a minion with this one. Without one there is nothing to compare.
    pub previous: Option<Jid>,
    /// In the order of [`Trend`], then largest first.
    pub findings: Vec<StateTrend>,
    standings: BTreeMap<String, FailureAge>,
    cause_ages: BTreeMap<u64, FailureAge>,
}

impl Comparison {
    /// A cause of a known kind is followed by its id. Any other is as old as the oldest failure among its states.
    pub fn age(&self, cause: &Cause) -> Option<FailureAge> {
        let states = cause.states.iter().chain(cause.states.is_empty().then_some(WHOLE_RUN));
        self.cause_ages.get(&cause.key).copied().or_else(|| states.filter_map(|state| self.standing(state)).max())
    }

    /// `None` where the state does not fail now, or only on minions with no earlier run.
    pub fn standing(&self, state: &str) -> Option<FailureAge> {
        self.standings.get(state).copied()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FailureAge {
    New,
    /// This many runs in a row, counting this one, on the minion that has failed longest.
    FailingFor(usize),
}

#[derive(Debug, Clone, PartialEq)]
pub struct StateTrend {
    pub change: Trend,
    pub state: String,
    pub minions: Vec<MinionId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trend {
    NewlyFailing,
    Flapping,
    Slower { before_ms: f32, now_ms: f32 },
    AlwaysChanging,
    Fixed,
}

impl Trend {
    fn rank(self) -> u8 {
        match self {
            Self::NewlyFailing => 0,
            Self::Flapping => 1,
            Self::Slower { .. } => 2,
            Self::AlwaysChanging => 3,
            Self::Fixed => 4,
        }
    }
}

pub fn compare(current: &Summary, earlier: &[impl Borrow<Summary>]) -> Comparison {
    let past = ComparedRuns::of(current, earlier);
    let mut comparison =
        Comparison { previous: past.runs.first().map(|run| run.summary.jid.clone()), ..Comparison::default() };
    for state in &current.states {
        let history =
            StateHistory { past: &past, now: state, then: past.runs.iter().map(|run| run.state(&state.id)).collect() };
        let mut changes = history.results();
        if !current.preview {
            changes.push((Trend::AlwaysChanging, history.always_changing()));
        }
        changes.extend(history.slower());
        for (change, positions) in changes.into_iter().filter(|(_, positions)| !positions.is_empty()) {
            let minions = positions.iter().filter_map(|&at| current.minions.get(at)).map(|minion| minion.id.clone());
            comparison.findings.push(StateTrend { change, state: state.id.clone(), minions: minions.collect() });
        }
        comparison.standings.extend(history.standing().map(|standing| (state.id.clone(), standing)));
    }
    for cause in current.causes.iter().flat_map(|causes| &causes.known) {
        comparison.cause_ages.extend(past.age_of(cause).map(|age| (cause.id, age)));
    }
    comparison.findings.sort_by_key(|finding| (finding.change.rank(), Reverse(finding.minions.len())));
    comparison
}

struct ComparedRun<'a> {
    summary: &'a Summary,
    states: HashMap<&'a str, &'a StoredState>,
}

impl<'a> ComparedRun<'a> {
    fn state(&self, id: &str) -> Option<&'a StoredState> {
        self.states.get(id).copied()
    }
}

/// One minion's answer to an earlier run.
#[derive(Clone, Copy)]
struct Turn {
    run: usize,
    position: usize,
    ran_states: bool,
}

struct ComparedRuns<'a> {
    /// Both newest first. The turns are by position in the current run.
    runs: Vec<ComparedRun<'a>>,
    turns: Vec<Vec<Turn>>,
}

impl<'a> ComparedRuns<'a> {
    fn of(current: &Summary, earlier: &'a [impl Borrow<Summary>]) -> Self {
        let is_of_kind = |run: &&Summary| run.title == current.title && run.preview == current.preview;
        let mut earlier: Vec<&Summary> =
            earlier.iter().map(Borrow::borrow).filter(is_of_kind).filter(|run| run.time < current.time).collect();
        earlier.sort_by_key(|run| Reverse(run.time));
        let positions: HashMap<&str, usize> = current.minions.iter().map(|minion| &*minion.id).zip(0..).collect();
        let mut past = Self { runs: Vec::new(), turns: vec![Vec::new(); current.minions.len()] };
        for summary in earlier {
            let Some(whole) = summary.states.iter().find(|state| state.id == WHOLE_RUN) else { continue };
            let mut is_shared = false;
            for (position, minion) in summary.minions.iter().enumerate() {
                let ran_states = whole.passing.contains(position);
                if let Some(&now) = positions.get(&*minion.id)
                    && (ran_states || whole.failing.contains(position))
                    && past.turns[now].len() < RUNS_FOLLOWED
                {
                    past.turns[now].push(Turn { run: past.runs.len(), position, ran_states });
                    is_shared = true;
                }
            }
            if is_shared {
                let states = summary.states.iter().map(|state| (state.id.as_str(), state)).collect();
                past.runs.push(ComparedRun { summary, states });
            }
        }
        past
    }

    fn age_of(&self, cause: &StoredCause) -> Option<FailureAge> {
        // For each run: the cause's states, and, if the run kept its causes, the minions that had this one.
        let then = self.runs.iter().map(|run| {
            let kept = run.summary.causes.as_ref().filter(|causes| causes.scheme == ID_SCHEME);
            let states: Vec<_> = cause.states.iter().filter_map(|id| run.state(id)).collect();
            (states, kept.map(|causes| causes.known.iter().find(|known| known.id == cause.id)))
        });
        let then: Vec<_> = then.collect();
        // None where the minion did not get as far as these states.
        let struck = |Turn { run, position, .. }: Turn| {
            let (states, kept) = &then[run];
            let failed = states.iter().any(|state| state.failing.contains(position));
            let struck = kept.map_or(failed, |same| same.is_some_and(|same| same.minions.contains(position)));
            (struck || failed || states.iter().any(|state| state.passing.contains(position))).then_some(struck)
        };
        let has_past =
            |&minion: &usize| self.turns(minion).any(|turn| turn.ran_states || cause.states.contains(WHOLE_RUN));
        let spell = |minion| self.turns(minion).filter_map(struck).take_while(|&struck| struck).count();
        let longest = cause.minions.positions().filter(has_past).map(spell).max()?;
        Some(if longest == 0 { FailureAge::New } else { FailureAge::FailingFor(longest + 1) })
    }

    fn turns(&self, minion: usize) -> impl Iterator<Item = Turn> {
        self.turns.get(minion).into_iter().flatten().copied()
    }
}

/// One state, now and in each of the past's runs.
struct StateHistory<'a> {
    past: &'a ComparedRuns<'a>,
    now: &'a StoredState,
    then: Vec<Option<&'a StoredState>>,
}

impl StateHistory<'_> {
    /// The state in each earlier run in which it passed or failed on this minion, with the minion's position there.
    fn attempts(&self, minion: usize) -> impl Iterator<Item = (&StoredState, usize)> {
        let seen = self.past.turns(minion).filter_map(|turn| Some((self.then[turn.run]?, turn.position)));
        seen.filter(|(state, at)| state.passing.contains(*at) || state.failing.contains(*at))
    }

    fn failures(&self, minion: usize) -> impl Iterator<Item = bool> {
        self.attempts(minion).map(|(state, at)| state.failing.contains(at))
    }

    /// A state that is new to a minion is newly failing too, if the minion has run other states before.
    fn has_past(&self, minion: usize) -> bool {
        self.now.id == WHOLE_RUN && self.past.turns(minion).next().is_some()
            || self.past.turns(minion).any(|turn| turn.ran_states)
    }

    fn results(&self) -> Vec<(Trend, Vec<usize>)> {
        let (mut broken, mut flapping, mut fixed) = (Vec::new(), Vec::new(), Vec::new());
        let ever_failed = self.then.iter().flatten().any(|state| !state.failing.is_empty());
        let passing = ever_failed.then(|| self.now.passing.positions()).into_iter().flatten();
        for minion in self.now.failing.positions().chain(passing).filter(|&minion| self.has_past(minion)) {
            let fails = self.now.failing.contains(minion);
            if self.failures(minion).next().unwrap_or(false) == fails {
                continue;
            }
            let recent: Vec<bool> = [fails].into_iter().chain(self.failures(minion)).take(FLAPPING_WINDOW).collect();
            match recent.chunk_by(|a, b| a == b).filter(|spell| spell[0]).count() {
                2.. => flapping.push(minion),
                _ if fails => broken.push(minion),
                _ => fixed.push(minion),
            }
        }
        flapping.sort_unstable();
        vec![(Trend::NewlyFailing, broken), (Trend::Flapping, flapping), (Trend::Fixed, fixed)]
    }

    fn always_changing(&self) -> Vec<usize> {
        let always = |&minion: &usize| {
            let mut changed =
                self.attempts(minion).take(CHANGING_WINDOW - 1).map(|(state, at)| state.changing.contains(at));
            changed.next() == Some(true) && changed.all(|changed| changed)
        };
        self.now.changing.positions().filter(always).collect()
    }

    /// Only medians are kept, so the earlier run must have had at least half of this one's minions.
    fn slower(&self) -> Option<(Trend, Vec<usize>)> {
        let now_ms = self.now.median_ms.filter(|&ms| ms >= SLOWER_MS)?;
        let mut shared: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for minion in self.now.passing.positions() {
            let passed = |turn: &Turn| self.then[turn.run].is_some_and(|state| state.passing.contains(turn.position));
            self.past.turns(minion).filter(passed).for_each(|turn| shared.entry(turn.run).or_default().push(minion));
        }
        let needed = self.now.passing.positions().count().div_ceil(2);
        let (run, minions) = shared.into_iter().find(|(_, minions)| minions.len() >= needed)?;
        let before_ms = self.then[run]?.median_ms?;
        let is_slower = now_ms >= before_ms * SLOWER_FACTOR && now_ms - before_ms >= SLOWER_MS;
        is_slower.then_some((Trend::Slower { before_ms, now_ms }, minions))
    }

    fn standing(&self) -> Option<FailureAge> {
        let known = self.now.failing.positions().filter(|&minion| self.has_past(minion));
        let longest = known.map(|minion| self.failures(minion).take_while(|&failed| failed).count()).max()?;
        Some(if longest == 0 { FailureAge::New } else { FailureAge::FailingFor(longest + 1) })
    }
}
