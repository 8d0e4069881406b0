//! A failure to look for in the trees, and the pillar errors of the master's log.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex::Regex;

use crate::salt::fault::{Fault, TRACEBACK};

/// One minion's failure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Failure {
    /// Where it is unknown, each environment is tried.
    pub saltenv: Option<String>,
    /// The run named its SLS files, so the top files had no say in the environment.
    pub is_by_name: bool,
    pub sls: Option<String>,
    pub state_id: Option<String>,
    pub fault: Fault,
}

impl Failure {
    /// A state that failed, in a run of `saltenv`.
    pub fn of_state(saltenv: Option<String>, sls: Option<String>, id: String, fault: Fault) -> Self {
        Self { saltenv, is_by_name: false, sls, state_id: Some(id), fault }
    }

    /// A whole run of `saltenv` that failed. Only Salt's own words say where.
    pub fn of_run(saltenv: Option<String>, fault: Fault) -> Self {
        // A pillar has environments of its own.
        let of_run = if fault.is_of_pillar { None } else { saltenv };
        Self {
            saltenv: fault.saltenv.clone().or(of_run),
            is_by_name: false,
            sls: fault.sls.clone(),
            state_id: fault.state_id.clone(),
            fault,
        }
    }

    /// The pillar SLS whose error is only in the master's log.
    pub fn withheld_sls(&self) -> Option<&str> {
        if self.fault.is_withheld { self.fault.sls.as_deref() } else { None }
    }
}

/// What the master logged when a pillar SLS failed to render. The log does not say for which minion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedPillarError {
    pub time: Option<Timestamp>,
    /// Salt's sentence, without the lines that it quotes.
    pub message: String,
    /// It may quote pillar values.
    pub(super) fault: Fault,
}

/// The last entry for `sls` that was logged by `until`. `zone` is the master's, as its log is in local time.
pub fn logged_pillar_error(
    log: &str,
    sls: &str,
    until: Option<Timestamp>,
    zone: &TimeZone,
) -> Option<LoggedPillarError> {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\n\d{4}-\d\d-\d\d[ T]\d\d:|\n\[[A-Z]+ *\]").expect("the pattern is valid"));
    let opening = format!("Rendering SLS '{sls}' failed, render error:\n");
    let read = |(at, _): (usize, &str)| {
        let stamp = log[..at].rsplit('\n').next().and_then(|head| head.get(..19));
        let time = stamp.and_then(|stamp| DateTime::strptime("%Y-%m-%d %H:%M:%S", stamp).ok());
        let entry = &log[at..at + ENTRY.find(&log[at..]).map_or(log.len() - at, |next| next.start())];
        let message = entry[opening.len().min(entry.len())..].split(TRACEBACK).next()?.split("\n---\n").next()?;
        let message = message.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        Some(LoggedPillarError {
            time: time.and_then(|time| zone.to_timestamp(time).ok()),
            message,
            fault: Fault::parse(entry),
        })
    };
    log.rmatch_indices(&opening)
        .filter_map(read)
        .find(|error| error.time.zip(until).is_none_or(|(time, until)| time <= until))
}
