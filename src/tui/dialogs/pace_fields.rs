//! The fields of a confirmation that set a rollout's pace.

use super::form::{Field, Form};
use crate::engine::pace::parse_duration;
use crate::engine::{Pacing, WaveChoice};
use crate::salt::{MinionId, args};
use crate::store::config::RolloutDefaults;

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
    [WAIT, PAUSE, SPREAD, HEALTH, PROGRESS, CANARY, HEALTH_TIMEOUT].contains(&field.label)
        && !field.secret
        && field.chosen == 0
        && field.editor.text().is_empty()
}

pub fn fields(defaults: &RolloutDefaults) -> [Field; 9] {
    let wait = if defaults.wait.is_zero() { String::new() } else { format!("{}s", defaults.wait.as_secs_f64()) };
    [
        Field::text(WAVES, "all", "all; 5 or 10% at a time; or 1, 10%, rest"),
        Field::text(STOP_AFTER, &defaults.max_failures, "failed or silent minions; 0 never stops"),
        Field::text(WAIT, &wait, "between waves, such as 30s"),
        Field::choice(PAUSE, ["no", "wait for me after the canary"], "space changes it"),
        Field::text(SPREAD, "", "a grain, such as rack"),
        Field::text(HEALTH, "", "after each wave, such as service.status nginx"),
        Field::choice(PROGRESS, ["by the size of a wave", "on", "off"], "state by state; slows a large run"),
        Field::text(CANARY, "", "the id of the minion that goes first"),
        Field::text(HEALTH_TIMEOUT, "", "repeat the health check for this long, such as 5m"),
    ]
}

/// `proposed` is what we put into the Waves field. While it stands there, the waves follow the number of minions.
pub fn read(form: &Form, proposed: Option<&str>) -> Result<Pacing, String> {
    if form.field(WAVES).is_none() {
        return Ok(Pacing::default());
    }
    let in_field = |label: &'static str| move |why: String| format!("{label}: {why}");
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
        canary: filled(CANARY).map(MinionId::new),
        health: args::split(form.text(HEALTH)).map_err(in_field(HEALTH))?,
        health_timeout: time(HEALTH_TIMEOUT)?.unwrap_or_default(),
        progress: [None, Some(true), Some(false)][form.chosen(PROGRESS)],
    })
}
