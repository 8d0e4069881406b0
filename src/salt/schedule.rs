//! The scheduled state runs that never reach the master's job cache, because of their `return_job`.

use std::time::Duration;

use super::{Call, Value};

const SECONDS_IN: [(&str, f64); 4] = [("seconds", 1.0), ("minutes", 60.0), ("hours", 3_600.0), ("days", 86_400.0)];

#[derive(Debug, Clone)]
pub struct UnreportedJob {
    pub name: String,
    /// None for one that goes by `cron`, `when` or `once`.
    pub interval: Option<Duration>,
    pub is_preview: bool,
    /// Its results do go somewhere, if not to the master.
    pub has_returner: bool,
}

impl UnreportedJob {
    /// `schedule` is as pillar or `schedule.list` has it.
    pub fn all_in(schedule: Value) -> Vec<Self> {
        if is_disabled(schedule) {
            return Vec::new();
        }
        schedule.entries().filter_map(|(name, settings)| Self::of(&name.text(), settings)).collect()
    }

    pub fn of(name: &str, settings: Value) -> Option<Self> {
        let return_job = settings.find("return_job")?;
        // With `nocache`, the return crosses the bus under no job id, and is stored nowhere.
        if return_job.is_truthy() && return_job.text() != "nocache" || is_disabled(settings) {
            return None;
        }
        // `schedule.list` drops the two shorter spellings, so a job with no function may still run states.
        let function = ["function", "func", "fun"].into_iter().find_map(|key| settings.find(key));
        let function = function.map_or("state.apply".into(), Value::text);
        if !Call::is_state_function(&function) {
            return None;
        }
        let mut call = Call::new(&function);
        for (key, value) in ["kwargs", "job_kwargs"].into_iter().flat_map(|key| settings.get(key).entries()) {
            call.set(&key.text(), value.to_data());
        }
        let mut seconds = 0.0;
        for (unit, length) in SECONDS_IN {
            seconds += settings.get(unit).text().parse().unwrap_or(0.0) * length;
        }
        Some(Self {
            name: name.to_owned(),
            interval: Duration::try_from_secs_f64(seconds).ok().filter(|interval| !interval.is_zero()),
            is_preview: call.is_preview(),
            has_returner: settings.get("returner").is_truthy(),
        })
    }
}

fn is_disabled(settings: Value) -> bool {
    settings.get("enabled").as_bool() == Some(false)
}
