//! The sentences for what triage finds, which the console and the reports share.

use std::fmt;

use crate::engine::results::{Cause, FailedState};
use crate::engine::triage::{MissedSource, SharedGrain};
use crate::history::{StateTrend, Trend, WHOLE_RUN};
use crate::salt::text::clean_line;

impl Cause {
    /// A line for each state in which a cause showed, such as `conf  file.managed  /etc/app.conf  (3 times)`.
    pub fn affected_lines(&self, most: usize) -> Vec<String> {
        let line = |(state, times): (&FailedState, usize)| {
            let name = if *state.name == *state.id { "" } else { &state.name };
            let times = if times > 1 { format!("({times} times)") } else { String::new() };
            let parts: Vec<&str> =
                [&state.id, &*state.function, name, &times].into_iter().filter(|part| !part.is_empty()).collect();
            parts.join("  ")
        };
        let more = self.affected.len().saturating_sub(most);
        self.affected.counted().take(most).map(line).chain((more > 0).then(|| format!("and {more} more"))).collect()
    }
}

impl fmt::Display for SharedGrain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { failing_with, failing, passing_with, passing, .. } = self;
        let grain = clean_line(&self.grain);
        let value = clean_line(&self.value);
        write!(out, "{failing_with} of {failing} failing have {grain} {value}; {passing_with} of {passing} passing")
    }
}

impl fmt::Display for MissedSource {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { source, missed, served } = self;
        write!(
            out,
            "The master's file server is the suspect: {source} was missing on {missed} of {} minions that ran the \
             state. Retry in small batches.",
            missed + served
        )
    }
}

/// The sentence holds a minion's text, and so must be cleaned before it is shown.
impl fmt::Display for StateTrend {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.state == WHOLE_RUN { "the whole run" } else { &self.state };
        let minions = match &self.minions[..] {
            [one] => one.to_string(),
            many => format!("{} minions", many.len()),
        };
        let time = |ms: f32| if ms < 1000.0 { format!("{ms:.0} ms") } else { format!("{:.1} s", ms / 1000.0) };
        match self.change {
            Trend::NewlyFailing => write!(out, "{state} is newly failing on {minions}"),
            Trend::Flapping => write!(out, "{state} is flapping between runs on {minions}"),
            Trend::Slower { before_ms, now_ms } => {
                write!(out, "{state} is much slower on {minions}: {}, up from {}", time(now_ms), time(before_ms))
            }
            Trend::AlwaysChanging => write!(out, "{state} changes on every run on {minions}"),
            Trend::Fixed => write!(out, "{state} is fixed on {minions}"),
        }
    }
}
