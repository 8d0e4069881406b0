//! The fields of a confirmation that set a rollout's pace.

use std::time::Duration;

use super::form::{Editor, Field, Form};
use crate::engine::pace::{Pace, StepWords, duration_text, parse_duration};
use crate::engine::results::WaveStep;
use crate::engine::{Pacing, WaveChoice};
use crate::salt::restarts::WaitFor;
use crate::salt::{MinionId, args};
use crate::session::View;
use crate::tui::refused::{ActionResult, Refused};

pub const WAVES: &str = "Waves";
pub const HEALTH: &str = "Health";
const BEFORE: &str = "Before";
const AFTER: &str = "After";
const WAIT_FOR: &str = "Wait for";
const STOP_AFTER: &str = "Stop after";
const WAIT: &str = "Wait";
const PAUSE: &str = "Go-ahead";
const SPREAD: &str = "One per";
const BY_MEMBER: &str = "Masters";
const PROGRESS: &str = "Progress";
const CANARY: &str = "Canary";
const HEALTH_TIMEOUT: &str = "Keep trying";

/// These show only once the operator steps into the fields.
pub fn is_rare(field: &Field) -> bool {
    [WAIT, PAUSE, SPREAD, PROGRESS, CANARY, HEALTH_TIMEOUT, WAIT_FOR, BEFORE, AFTER].contains(&field.label)
        && field.chosen == 0
        && field.editor.text().is_empty()
}

/// `kept` is the pace that the run starts from, in place of the config's.
pub fn fields(view: &View, kept: Option<&Pace>) -> Vec<Field> {
    let defaults = &view.setup.config.rollout;
    let time = |duration: Duration| if duration.is_zero() { String::new() } else { duration_text(duration) };
    let stop_after = kept.map_or_else(|| defaults.max_failures.clone(), |pace| pace.max_failures.to_string());
    let unsaid = Pace { wait: defaults.wait, ..Pace::default() };
    let pace = kept.unwrap_or(&unsaid);
    let pause = Field::choice(PAUSE, ["no", "wait for me after the canary"], "space changes it");
    let call = |step: WaveStep, hint| Field {
        secret: pace.withholds(step),
        ..Field::text(label(step), &pace.line(step), hint)
    };
    let awaited = ["what the call brings"].into_iter().chain(WaitFor::ALL.map(WaitFor::name));
    let chosen = WaitFor::ALL.iter().position(|it| *it == pace.wait_for && !it.is_nothing()).map_or(0, |at| at + 1);
    let mut fields = vec![
        Field::text(WAVES, &pace.shape.to_string(), "all; 5 or 10% at a time; or 1, 10%, rest"),
        Field::text(STOP_AFTER, &stop_after, "failed or silent minions; 0 never stops"),
        call(WaveStep::Health, "after each wave, such as service.status nginx"),
        Field::text(WAIT, &time(pace.wait), "between waves, such as 30s"),
        Field { chosen: usize::from(pace.pause_after_canary), ..pause },
        Field::text(SPREAD, pace.spread.as_deref().unwrap_or_default(), "a grain, such as rack"),
        Field::choice(PROGRESS, ["by the size of a wave", "on", "off"], "state by state; slows a large run"),
        Field::text(CANARY, "", "the id of the minion that goes first"),
        Field::text(HEALTH_TIMEOUT, &time(pace.health_timeout), "a restart, then the health check; such as 5m"),
        Field { chosen, ..Field::choice(WAIT_FOR, awaited, "space changes it") },
        call(WaveStep::Before, "a call that takes a wave out of service"),
        call(WaveStep::After, "a call that puts it back"),
    ];
    if view.engine.fleet.routes.membership.has_members() {
        let by_member = Field::choice(BY_MEMBER, ["all together", "one after another"], "space changes it");
        fields.insert(1, Field { chosen: usize::from(pace.by_member), ..by_member });
    }
    fields
}

pub fn never_stop(form: &mut Form) {
    if let Some(field) = form.field_mut(STOP_AFTER) {
        field.editor = Editor::new("0");
    }
}

/// `proposed` is what we put into the Waves field. While it stands there, the waves follow the number of minions.
pub fn read(form: &Form, proposed: Option<&str>, kept: Option<&Pace>) -> ActionResult<Pacing> {
    if form.field(WAVES).is_none() {
        return Ok(Pacing::default());
    }
    let filled = |label: &str| Some(form.text(label)).filter(|text| !text.is_empty());
    let time = |label| filled(label).map(parse_duration).transpose().map_err(in_field(label));
    let waves = match form.text(WAVES) {
        text if Some(text) == proposed => WaveChoice::BySize,
        text => WaveChoice::Given(text.parse().map_err(in_field(WAVES))?),
    };
    Ok(Pacing {
        waves,
        max_failures: Some(form.text(STOP_AFTER).parse().map_err(in_field(STOP_AFTER))?),
        wait: Some(time(WAIT)?.unwrap_or_default()),
        pause_after_canary: form.chosen(PAUSE) == 1,
        spread: filled(SPREAD).map(str::to_owned),
        by_member: form.chosen(BY_MEMBER) == 1,
        canary: filled(CANARY).map(MinionId::new),
        wait_for: form.chosen(WAIT_FOR).checked_sub(1).map(|at| WaitFor::ALL[at]),
        health_timeout: time(HEALTH_TIMEOUT)?.unwrap_or_default(),
        progress: [None, Some(true), Some(false)][form.chosen(PROGRESS)],
        started_from: kept.cloned(),
        ..read_calls(form, kept)?
    })
}

pub fn read_calls(form: &Form, kept: Option<&Pace>) -> ActionResult<Pacing> {
    let words = |step: WaveStep| match kept {
        // A field holds one line, and a call can have several.
        Some(pace) if form.text(label(step)) == Editor::new(&pace.line(step)).text() => {
            Ok(pace.steps.of(step).to_vec())
        }
        _ => args::split(form.text(label(step))).map_err(in_field(label(step))),
    };
    let steps = StepWords {
        before: words(WaveStep::Before)?,
        health: words(WaveStep::Health)?,
        after: words(WaveStep::After)?,
    };
    Ok(Pacing { steps, ..Pacing::default() })
}

pub fn label(step: WaveStep) -> &'static str {
    match step {
        WaveStep::Before => BEFORE,
        WaveStep::After => AFTER,
        _ => HEALTH,
    }
}

fn in_field<E: std::fmt::Display>(label: &str) -> impl FnOnce(E) -> Refused {
    move |why| Refused(format!("{label}: {why}"))
}
