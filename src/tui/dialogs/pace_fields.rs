//! The fields of a confirmation that set a rollout's pace.

use super::form::{Field, Form};
use crate::engine::pace::{Pace, parse_duration};
use crate::salt::args;
use crate::store::config::RolloutDefaults;

pub const WAVES: &str = "Waves";
const STOP_AFTER: &str = "Stop after";
const WAIT: &str = "Wait";
const PAUSE: &str = "Go-ahead";
const SPREAD: &str = "One per";
const HEALTH: &str = "Health";
const PROGRESS: &str = "Progress";

/// These show only once the operator steps into the fields.
pub fn is_rare(field: &Field) -> bool {
    [WAIT, PAUSE, SPREAD, HEALTH, PROGRESS].contains(&field.label)
        && field.chosen == 0
        && field.editor.text().is_empty()
}

pub fn fields(defaults: &RolloutDefaults) -> [Field; 7] {
    let wait = if defaults.wait.is_zero() { String::new() } else { format!("{}s", defaults.wait.as_secs_f64()) };
    [
        Field::text(WAVES, "all", "all; 5 or 10% at a time; or 1, 10%, rest"),
        Field::text(STOP_AFTER, &defaults.max_failures, "failed or silent minions; 0 never stops"),
        Field::text(WAIT, &wait, "between waves, such as 30s"),
        Field::choice(PAUSE, ["no", "wait for me after the canary"], "space changes it"),
        Field::text(SPREAD, "", "a grain, such as rack"),
        Field::text(HEALTH, "", "after each wave, such as service.status nginx"),
        Field::choice(PROGRESS, ["by the size of a wave", "on", "off"], "state by state; slows a large run"),
    ]
}

/// The pace, and whether to ask for progress events.
pub fn read(form: &Form) -> Result<(Pace, Option<bool>), String> {
    let in_field = |label: &'static str| move |why: String| format!("{label}: {why}");
    let wait = Some(form.text(WAIT)).filter(|text| !text.is_empty()).map(parse_duration).transpose();
    let pace = Pace {
        shape: form.text(WAVES).parse().map_err(in_field(WAVES))?,
        max_failures: form.text(STOP_AFTER).parse().map_err(in_field(STOP_AFTER))?,
        wait: wait.map_err(in_field(WAIT))?.unwrap_or_default(),
        pause_after_canary: form.chosen(PAUSE) == 1,
        spread: Some(form.text(SPREAD).to_owned()).filter(|grain| !grain.is_empty()),
        health: args::split(form.text(HEALTH)).map_err(in_field(HEALTH))?,
    };
    pace.check()?;
    Ok((pace, [None, Some(true), Some(false)][form.chosen(PROGRESS)]))
}
