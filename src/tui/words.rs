//! How statuses, times and values read. Colour is never the only signal, so each status has a glyph and a word.

use std::time::Duration;

use jiff::Timestamp;

use super::canvas::Para;
use super::theme::Role;
use crate::document::diff;
use crate::engine::busy::BlockingJob;
use crate::engine::results::{Counts, Outcome, Status};
use crate::engine::{Engine, Phase, Run, Tally, elapsed};
use crate::salt::{Data, Kind, Value, yaml};

/// Worst first, as the lists show them.
pub const PHASES: [Phase; 9] = [
    Phase::Done(Status::Failed),
    Phase::Done(Status::Incomplete),
    Phase::Done(Status::NoResponse),
    Phase::Done(Status::Previewed),
    Phase::Running,
    Phase::Done(Status::NotSent),
    Phase::Done(Status::Changed),
    Phase::Done(Status::Ok),
    Phase::Queued,
];

pub struct Sign {
    pub glyph: &'static str,
    pub role: Role,
    pub word: &'static str,
}

/// It refused a state run because it was in the middle of another.
pub const BUSY: Sign = Sign { glyph: "◔", role: Role::Warning, word: "busy" };

pub fn phase_sign(phase: Phase, preview: bool) -> Sign {
    let (glyph, role, word) = match phase {
        Phase::Done(Status::Failed) => ("✗", Role::Failed, if preview { "would fail" } else { "failed" }),
        Phase::Done(Status::Incomplete) => ("!", Role::Failed, "incomplete"),
        Phase::Done(Status::NoResponse) => ("?", Role::Warning, "no reply"),
        Phase::Done(Status::Previewed) => ("!", Role::Warning, "previewed only"),
        Phase::Done(Status::NotSent) => ("○", Role::Warning, "not sent"),
        Phase::Done(Status::Changed) => ("~", Role::Changed, if preview { "would change" } else { "changed" }),
        Phase::Done(Status::Ok) => ("✓", Role::Good, "ok"),
        Phase::Running => ("●", Role::Running, "running"),
        Phase::Queued => ("·", Role::Muted, "queued"),
    };
    Sign { glyph, role, word }
}

pub fn outcome_sign(outcome: Outcome, preview: bool) -> Sign {
    match outcome {
        Outcome::Failed => phase_sign(Phase::Done(Status::Failed), preview),
        Outcome::Blocked => Sign { glyph: "⊘", role: Role::Warning, word: "blocked" },
        Outcome::Changed => phase_sign(Phase::Done(Status::Changed), preview),
        Outcome::Unchanged => Sign { glyph: "=", role: Role::Good, word: "unchanged" },
    }
}

pub fn rank(phase: Phase) -> usize {
    PHASES.iter().position(|ranked| *ranked == phase).unwrap_or(0)
}

/// The phases that any minion is in, with how many.
pub fn tally_signs(tally: Tally, preview: bool) -> impl Iterator<Item = (Sign, usize)> {
    PHASES.into_iter().map(move |phase| (phase_sign(phase, preview), tally.of(phase))).filter(|(_, count)| *count > 0)
}

/// How a run stands, such as `3 failed` and `181 busy`. A runner's own result is told apart from those of minions.
pub fn run_signs(run: &Run, busy: usize) -> Vec<(Sign, String)> {
    let tally = run.minion_tally();
    let preview = run.is_preview();
    let mut signs = Vec::new();
    for phase in PHASES {
        let busy = if phase == Phase::Done(Status::Failed) { busy } else { 0 };
        let counts = [(phase_sign(phase, preview), tally.of(phase).saturating_sub(busy)), (BUSY, busy)];
        for (sign, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            let text = format!("{count} {}", sign.word);
            signs.push((sign, text));
        }
    }
    signs.extend(run.master_row().and_then(|master| run.phase(master)).map(|phase| {
        let sign = phase_sign(phase, preview);
        let text = format!("{} on the master", sign.word);
        (sign, text)
    }));
    signs
}

/// `highstate by ann, started 2m ago`.
pub fn blocking_job(job: &BlockingJob, engine: &Engine) -> String {
    let what = engine.runs.by_jid(&job.jid).map_or_else(|| job.function.clone(), Run::title);
    let by = job.user(engine).map_or_else(|| format!(", job {}", job.jid), |user| format!(" by {user}"));
    let started = job.jid.time().map(|at| format!(", started {} ago", age(at, engine.now())));
    format!("{what}{by}{}", started.unwrap_or_default())
}

/// `1 failed, 4 blocked, 9 changed`, or `200 unchanged`.
pub fn counts(counts: Counts, preview: bool) -> String {
    let notable = [
        (counts.failed.saturating_sub(counts.blocked), Outcome::Failed),
        (counts.blocked, Outcome::Blocked),
        (counts.changed, Outcome::Changed),
    ];
    let notable = notable.into_iter().filter(|(count, _)| *count > 0);
    let parts: Vec<String> =
        notable.map(|(count, outcome)| format!("{count} {}", outcome_sign(outcome, preview).word)).collect();
    if parts.is_empty() { format!("{} unchanged", counts.succeeded) } else { parts.join(", ") }
}

pub fn age(then: Timestamp, now: Timestamp) -> String {
    match elapsed(then, now).as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn stopwatch(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..3_600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60),
    }
}

pub fn millis(ms: impl Into<f64>) -> String {
    match ms.into() {
        ms @ ..1_000.0 => format!("{ms:.0}ms"),
        ms @ ..60_000.0 => format!("{:.1}s", ms / 1_000.0),
        ms => stopwatch(Duration::try_from_secs_f64(ms / 1_000.0).unwrap_or_default()),
    }
}

/// UTC, as job ids and the master's events are.
pub fn clock(time: Timestamp) -> String {
    time.strftime("%H:%M:%S").to_string()
}

pub fn bar(done: usize, total: usize, width: usize) -> String {
    let filled = (width * done).checked_div(total).unwrap_or(0).min(width);
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// A value as YAML-like lines, with any diff in it coloured.
pub fn value_paras(value: Value) -> Vec<Para> {
    diff::coloured(yaml::lines(value), Role::Text)
}

/// The start of a value, about `room` bytes of it, so that showing a huge one costs what is shown.
pub fn clipped(value: Value, room: &mut usize) -> Data {
    if let Some(left) = room.checked_sub(value.bytes().len()) {
        *room = left;
        return value.to_data();
    }
    if let Some(text) = value.raw_text() {
        return Data::of(&String::from_utf8_lossy(&text[..std::mem::take(room).min(text.len())]));
    }
    let mut clip = |inner| (*room > 0).then(|| clipped(inner, room));
    match value.kind() {
        Kind::List(items) => Data::list(items.map_while(clip).collect::<Vec<_>>().iter().map(Data::value)),
        Kind::Map(entries) => {
            let entries: Vec<_> = entries.map_while(|(key, inner)| Some((key.text(), clip(inner)?))).collect();
            Data::map(entries.iter().map(|(key, inner)| (key, inner.value())))
        }
        _ => {
            *room = 0;
            value.to_data()
        }
    }
}

/// The letters that an id begins with, such as `web`.
pub fn start_of(id: &str) -> &str {
    id.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default()
}
