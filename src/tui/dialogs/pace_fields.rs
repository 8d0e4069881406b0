//! The fields of a confirmation that set a rollout's pace.

use std::time::Duration;

use super::form::{Editor, Field, Form};
use crate::engine::pace::{Pace, duration_text, parse_duration};
use crate::engine::{Pacing, WaveChoice};
use crate::salt::{MinionId, args};
use crate::store::config::RolloutDefaults;
use crate::tui::refused::{ActionResult, Refused};

pub const WAVES: &str = "Waves";
pub const HEALTH: &str = "Health";
const STOP_AFTER: &str = "Stop after";
const WAIT: &str = "Wait";
const PAUSE: &str = "Go-ahead";
const SPREAD: &str = "One per";
const PROGRESS: &str = "Progress";
const CANARY: &str = "Canary";
const HEALTH_TIMEOUT: &str = "Keep trying";

/// These show only once the operator steps into the fields.
pub fn is_rare(field: &Field) -> bool {
    [WAIT, PAUSE, SPREAD, PROGRESS, CANARY, HEALTH_TIMEOUT].contains(&field.label)
        && field.chosen == 0
        && field.editor.text().is_empty()
}

/// `kept` is the pace that the run starts from, in place of the config's.
pub fn fields(defaults: &RolloutDefaults, kept: Option<&Pace>) -> [Field; 9] {
    let time = |duration: Duration| if duration.is_zero() { String::new() } else { duration_text(duration) };
    let stop_after = kept.map_or_else(|| defaults.max_failures.clone(), |pace| pace.max_failures.to_string());
    let unsaid = Pace { wait: defaults.wait, ..Pace::default() };
    let pace = kept.unwrap_or(&unsaid);
    let pause = Field::choice(PAUSE, ["no", "wait for me after the canary"], "space changes it");
    let health = Field::text(HEALTH, &pace.health_line(), "after each wave, such as service.status nginx");
    [
        Field::text(WAVES, &pace.shape.to_string(), "all; 5 or 10% at a time; or 1, 10%, rest"),
        Field::text(STOP_AFTER, &stop_after, "failed or silent minions; 0 never stops"),
        Field { secret: pace.health_withheld, ..health },
        Field::text(WAIT, &time(pace.wait), "between waves, such as 30s"),
        Field { chosen: usize::from(pace.pause_after_canary), ..pause },
        Field::text(SPREAD, pace.spread.as_deref().unwrap_or_default(), "a grain, such as rack"),
        Field::choice(PROGRESS, ["by the size of a wave", "on", "off"], "state by state; slows a large run"),
        Field::text(CANARY, "", "the id of the minion that goes first"),
        Field::text(HEALTH_TIMEOUT, &time(pace.health_timeout), "repeat the health check for this long, such as 5m"),
    ]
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
    let health = match kept {
        // A field holds one line, and a health call can have several.
        Some(pace) if form.text(HEALTH) == Editor::new(&pace.health_line()).text() => pace.health.clone(),
        _ => args::split(form.text(HEALTH)).map_err(in_field(HEALTH))?,
    };
    Ok(Pacing {
        waves,
        max_failures: Some(form.text(STOP_AFTER).parse().map_err(in_field(STOP_AFTER))?),
        wait: Some(time(WAIT)?.unwrap_or_default()),
        pause_after_canary: form.chosen(PAUSE) == 1,
        spread: filled(SPREAD).map(str::to_owned),
        canary: filled(CANARY).map(MinionId::new),
        health,
        health_timeout: time(HEALTH_TIMEOUT)?.unwrap_or_default(),
        progress: [None, Some(true), Some(false)][form.chosen(PROGRESS)],
        started_from: kept.cloned(),
        resends_to_unhealthy: false,
    })
}

fn in_field<E: std::fmt::Display>(label: &str) -> impl FnOnce(E) -> Refused {
    move |why| Refused(format!("{label}: {why}"))
}
