//! Where in the trees a failure comes from, with the master's own account of a pillar error.

use jiff::tz::TimeZone;

use super::facts::{facts, is_on_master, with_trees};
use crate::engine::Run;
use crate::session::context::Context;
use crate::session::why_questions::{FaultQuestion, TracedFault};
use crate::tree::logged_pillar_error;

/// Each failed render logs a traceback of some kilobytes, so this reaches back about a thousand of them.
const LOG_BYTES: u64 = 8 << 20;
/// A run with more causes than this is read for its first ones.
const MOST_TRACED: usize = 200;

pub async fn trace(context: &Context, question: FaultQuestion) -> TracedFault {
    let (mut logged, mut log_gap) = (None, None);
    if let Some(sls) = question.account.withheld_sls() {
        match context.gate.log_tail(LOG_BYTES).await {
            Ok(log) => logged = logged_pillar_error(&log, sls, question.until, &TimeZone::system()),
            Err(error) => log_gap = Some(error.to_string()),
        }
    }
    let (facts, account) = (facts(context, &question.minion).await, question.account.clone());
    let trace = with_trees(context, move |trees| trees.trace(&facts, &account, logged)).await;
    TracedFault { question, trace, log_gap }
}

/// Each cause of a finished run by its key, for the run's report.
pub async fn trace_causes(context: &Context, run: &Run) -> Vec<(u64, TracedFault)> {
    let mut traced = Vec::new();
    for cause in run.results.causes().into_iter().take(MOST_TRACED) {
        let can_tell = |question: &FaultQuestion| is_on_master(context) || question.account.withheld_sls().is_some();
        if let Some(question) = FaultQuestion::of_cause(run, cause).filter(can_tell) {
            traced.push((cause.key, trace(context, question).await));
        }
    }
    traced
}
