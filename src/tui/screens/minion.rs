//! One minion: how it stands, its last runs and its grains.

use jiff::Timestamp;

use crate::document::{Document, Link, Node};
use crate::engine::busy::BlockingJob;
use crate::engine::results::{Counts, Outcome, Status};
use crate::engine::{Engine, Minion, Mute, PastRun, Phase, Presence, Run};
use crate::export::mutes;
use crate::questions;
use crate::salt::secrets::Masker;
use crate::salt::{Data, Jid, MinionId, Value, yaml};
use crate::tui::canvas::{Para, pad};
use crate::tui::pane::Viewport;
use crate::tui::theme::Role;
use crate::tui::words::{self, Sign, phase_sign};

/// The grains that say most about a machine, shown first.
const TELLING: [&str; 8] =
    ["role", "roles", "osfinger", "kernelrelease", "saltversion", "ipv4", "num_cpus", "mem_total"];

const FAILURES_SHOWN: usize = 3;
/// On the page of grains: the indent, the name and two gaps.
const BESIDE_A_VALUE: usize = 4 + 18 + 2;
const WIDEST_VALUE: usize = 56;

/// The one thing that a minion's row says of it.
pub enum MinionStanding<'a> {
    Muted(&'a Mute),
    Running(&'a Run),
    Silent,
    Unhealthy(&'a Jid),
    /// Its runs passed, and the history has this reason not to call it good.
    Stale(&'static str),
    /// It refused its last state run. The job that was in the way is known while that run is in memory.
    Busy(&'a Jid, Option<BlockingJob>),
    Ran {
        status: Status,
        counts: Counts,
        preview: bool,
        jid: Option<&'a Jid>,
        started: Option<Timestamp>,
    },
    Nothing,
}

/// As `status` counts it, whether or not the minion is running or silent now.
pub fn is_failing(minion: &Minion) -> bool {
    minion.last_run().is_some_and(|past| past.status == Status::Failed && !past.was_busy)
}

fn failed_only_its_check(minion: &Minion, past: &PastRun, engine: &Engine) -> bool {
    let has_failed_check = minion.recorded.is_unhealthy || engine.fleet.failed_check(&minion.id, &past.jid);
    has_failed_check && past.status == Status::Failed && past.counts.failed == 0
}

impl<'a> MinionStanding<'a> {
    pub fn of(minion: &'a Minion, engine: &'a Engine) -> Self {
        let run = minion.latest_run.and_then(|id| engine.runs.get(id));
        if let Some(mute) = engine.fleet.mute(&minion.id, engine.now()) {
            Self::Muted(mute)
        } else if minion.is_silent() {
            Self::Silent
        } else if let Some(run) = run.filter(|run| run.is_active() && run.phase(&minion.id) == Some(Phase::Running)) {
            Self::Running(run)
        } else if let Some(refused) = minion.last_run().filter(|past| past.was_busy) {
            Self::Busy(&refused.jid, engine.runs.by_jid(&refused.jid).and_then(|run| BlockingJob::of(run, &minion.id)))
        } else if let Some(checked) = minion.last_run().filter(|past| failed_only_its_check(minion, past, engine)) {
            Self::Unhealthy(&checked.jid)
        } else if let (Some(doubt), false) = (minion.recorded.doubt, is_failing(minion)) {
            Self::Stale(doubt)
        } else if let Some(past) = minion.last_run() {
            Self::Ran {
                status: past.status,
                counts: past.counts,
                preview: past.preview,
                jid: Some(&past.jid),
                started: None,
            }
        } else if let Some((run, phase)) = run.and_then(|run| Some((run, run.phase(&minion.id)?))) {
            let counts = run.results.reply(&minion.id).map(|reply| reply.counts).unwrap_or_default();
            Self::Ran { status: phase.status(), counts, preview: run.is_preview(), jid: None, started: run.started }
        } else {
            Self::Nothing
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Silent | Self::Unhealthy(_))
            || matches!(self, Self::Ran { status, .. } if !status.is_good())
    }

    pub fn rank(&self) -> usize {
        match self {
            Self::Ran { status, .. } => words::rank(Phase::Done(*status)),
            Self::Unhealthy(_) => words::rank(Phase::Done(Status::Failed)),
            Self::Stale(_) => words::rank(Phase::Done(Status::Incomplete)),
            Self::Silent => words::rank(Phase::Done(Status::NoResponse)),
            Self::Running(_) | Self::Busy(..) => words::rank(Phase::Running),
            Self::Nothing => words::PHASES.len(),
            Self::Muted(_) => words::PHASES.len() + 1,
        }
    }

    /// Its glyph, role and text, and since when.
    pub fn words(&self, minion: &Minion, engine: &Engine) -> (&'static str, Role, String, Option<Timestamp>) {
        match *self {
            Self::Muted(mute) => ("z", Role::Muted, mutes::reason_first(&mute.terms, engine.now()), None),
            Self::Busy(refused, None) => (words::BUSY.glyph, words::BUSY.role, "was busy".to_owned(), refused.time()),
            Self::Busy(_, Some(ref job)) => {
                let whose = job.user(engine).unwrap_or(&job.function);
                (words::BUSY.glyph, words::BUSY.role, format!("was busy ({whose})"), job.jid.time())
            }
            Self::Unhealthy(jid) => ("✗", Role::Failed, "failed its health check".to_owned(), jid.time()),
            Self::Stale(doubt) => ("○", Role::Warning, doubt.to_owned(), None),
            Self::Silent if is_failing(minion) => ("✗", Role::Failed, "failing, and now silent".to_owned(), None),
            Self::Silent if minion.missed <= 1 => ("?", Role::Warning, "no reply to the last job".to_owned(), None),
            Self::Silent => ("?", Role::Warning, format!("no reply to last {} jobs", minion.missed), None),
            Self::Running(run) => {
                let total = run.results.reply(&minion.id).map_or(0, |reply| reply.expected_states);
                let progress = if total > 0 {
                    format!(" {}/{total}", run.results.states(&minion.id).len())
                } else {
                    String::new()
                };
                ("●", Role::Running, format!("running{progress} ({})", run.user), None)
            }
            Self::Ran { status, counts, preview, jid, started } => {
                let at = jid.and_then(Jid::time).or(started);
                let sign = phase_sign(Phase::Done(status), preview);
                // The row has room for two counts, and what failed matters more.
                let counts = Counts { changed: if counts.blocked > 0 { 0 } else { counts.changed }, ..counts };
                (sign.glyph, sign.role, outcome(status, counts, preview), at)
            }
            Self::Nothing if minion.presence() == Presence::NeverSeen => {
                (" ", Role::Muted, "never seen".to_owned(), None)
            }
            Self::Nothing => (" ", Role::Muted, "-".to_owned(), None),
        }
    }
}

fn sign_of(past: &PastRun) -> Sign {
    if past.was_busy { words::BUSY } else { phase_sign(Phase::Done(past.status), past.preview) }
}

/// It names its states while the job cache lists the job.
fn past_run_node(past: &PastRun, engine: &Engine) -> Node {
    let when = past.jid.time().map(|at| words::age(at, engine.now())).unwrap_or_default();
    let ended = if past.was_busy { "was busy".to_owned() } else { outcome(past.status, past.counts, past.preview) };
    let in_memory = engine.runs.by_jid(&past.jid).and_then(|run| run.call.as_ref());
    let call = in_memory.or_else(|| engine.listed.get(&past.jid)?.job.call.as_ref());
    let title = call.map(|call| format!("{}: ", call.title())).unwrap_or_default();
    let role = if past.status.is_good() || past.was_busy { Role::Text } else { Role::Failed };
    Node::new(format!("{} {when:>3} ago  {title}{ended}", sign_of(past).glyph), role)
        .linked(Link::Job(past.jid.clone()))
}

/// Why its last state run failed, while that run is in memory.
fn last_failure(minion: &Minion, view: Viewport) -> Vec<Para> {
    let engine = view.engine();
    let last = minion.last_run().and_then(|past| engine.runs.by_jid(&past.jid));
    let Some(run) = last.or_else(|| engine.runs.get(minion.latest_run?)) else { return Vec::new() };
    if let Some(job) = BlockingJob::of(run, &minion.id) {
        return vec![(
            words::BUSY.role,
            format!("It refused {}, being busy with {}.\n", run.title(), words::blocking_job(&job, engine)),
        )];
    }
    let failed = run.results.states(&minion.id).filter(|state| state.outcome == Outcome::Failed);
    let mut paras: Vec<Para> =
        failed.take(FAILURES_SHOWN).map(|state| (Role::Failed, format!("✗ {}", state.id))).collect();
    let masker = run.screen_masker(view.masker());
    let causes = run.results.causes().into_iter().filter(|cause| cause.minions.contains(&minion.id));
    paras.extend(causes.take(FAILURES_SHOWN).map(|cause| (Role::Text, format!("{}\n", cause.summary))));
    paras.into_iter().map(|(role, text)| (role, masker.text(&text).into_owned())).collect()
}

fn outcome(status: Status, counts: Counts, preview: bool) -> String {
    match status {
        Status::Ok if preview => format!("{} (preview)", words::counts(counts, preview)),
        Status::Ok | Status::Changed | Status::Failed if counts != Counts::default() => words::counts(counts, preview),
        _ => phase_sign(Phase::Done(status), preview).word.to_owned(),
    }
}

/// Each grain takes at most `width` columns.
pub fn detail(minion: &Minion, view: Viewport, width: usize) -> Vec<Para> {
    let engine = view.engine();
    let mut paras = vec![(Role::Heading, minion.id.to_string())];
    if let Some(mute) = engine.fleet.mute(&minion.id, engine.now()) {
        paras.push((Role::Text, format!("It is {}\n", mutes::note(&mute.terms, engine.now()))));
    }
    paras.extend(last_failure(minion, view));
    if minion.past_runs.len() > 1 {
        let glyphs: Vec<&str> = minion.past_runs.iter().map(|past| sign_of(past).glyph).collect();
        paras.push((Role::Text, format!("Last runs  {}\n", glyphs.join(" "))));
    }
    paras.push((Role::Muted, grains_source(minion, engine)));
    paras.extend(grain_lines(minion, view).map(|(name, value)| {
        let row = format!("{} {value}", pad(&name, 15));
        (Role::Text, if row.len() > width { pad(&row, width) } else { row })
    }));
    paras
}

/// The grains browser. `among` are the minions that its values are counted against.
pub fn page(minion: &Minion, among: &[MinionId], view: Viewport) -> Document {
    let engine = view.engine();
    let value_width = view.width.saturating_sub(BESIDE_A_VALUE + format!("{0} of {0} the same", among.len()).len());
    let value_width = value_width.clamp(8, WIDEST_VALUE);
    let grain = |(name, value): (String, Value)| {
        let same =
            among.iter().filter(|id| engine.fleet.grains(id).and_then(|grains| grains.find(&name)) == Some(value));
        let same: Vec<MinionId> = same.cloned().collect();
        let hidden = masked(&name, value, view.masker(), false);
        let row = |value: Value| {
            format!(
                "{} {} {} of {} the same",
                pad(&name, 18),
                pad(&one_line(value), value_width),
                same.len(),
                among.len()
            )
        };
        let both = |(hidden, plain): (String, String)| Node { revealed: Some(plain), ..Node::plain(hidden) };
        let node = both((row(hidden.value()), row(value))).about(same);
        if one_line(value).len() <= value_width {
            return node;
        }
        node.folded(yaml::lines(hidden.value()).into_iter().zip(yaml::lines(value)).map(both))
    };
    let past = minion.past_runs.iter().rev().map(|past| past_run_node(past, engine));
    let more = Node::new("Pillar, mine, schedule, beacons and top file", Role::Heading);
    let mut nodes = Vec::new();
    if view.has_master() {
        nodes.push(more.linked(Link::to(questions::minion::Minion(minion.id.clone()))));
    }
    if !minion.past_runs.is_empty() {
        nodes.push(Node::new("Last state runs", Role::Heading).unfolded(past));
    }
    nodes.push(Node::new(grains_source(minion, engine), Role::Heading).unfolded(grains(minion).into_iter().map(grain)));
    Document::new(minion.id.to_string(), MinionStanding::of(minion, engine).words(minion, engine).2, nodes)
}

/// Each grain's name and its value on one line, masked unless the operator has revealed secrets.
pub fn grain_lines(minion: &Minion, view: Viewport) -> impl Iterator<Item = (String, String)> {
    grains(minion).into_iter().map(move |(name, value)| {
        let line = one_line(masked(&name, value, view.masker(), view.reveal).value());
        (name, line)
    })
}

fn grains(minion: &Minion) -> Vec<(String, Value<'_>)> {
    let entries = minion.grains.iter().flat_map(|grains| grains.all().entries());
    let mut all: Vec<(String, Value)> = entries.map(|(name, value)| (name.text().into_owned(), value)).collect();
    all.sort_by_cached_key(|(name, _)| {
        (TELLING.iter().position(|first| first == name).unwrap_or(TELLING.len()), name.to_lowercase())
    });
    all
}

fn masked(name: &str, value: Value, masker: &Masker, reveal: bool) -> Data {
    if reveal {
        value.to_data()
    } else if masker.looks_secret(name) {
        Masker::everything(value)
    } else {
        masker.value(value)
    }
}

fn grains_source(minion: &Minion, engine: &Engine) -> String {
    match (&minion.grains, minion.cached_at) {
        (None, _) => "No grains are cached; :grains asks the minions".to_owned(),
        (Some(_), Some(at)) => format!("Grains, {} old", words::age(at, engine.now())),
        (Some(_), None) => "Grains".to_owned(),
    }
}

/// For reading, so without the quotes that YAML would need.
fn one_line(value: Value) -> String {
    match value.as_str() {
        Some(text) => text.into_owned(),
        None if value.is_list() => value.items().map(one_line).collect::<Vec<_>>().join(", "),
        None => yaml::flow(value),
    }
}
