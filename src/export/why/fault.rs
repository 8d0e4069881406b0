//! Words what the trees and the master's log add to a failure.

use crate::salt::text::clean_line;
use crate::tree::{FaultTrace, TreeKind, shown_lines};

/// The lines that Salt quoted, numbered and with a mark on the faulty one. Those of a pillar file are masked.
pub fn quoted_lines(trace: &FaultTrace, reveals: bool) -> Vec<String> {
    let Some(quoted) = &trace.quoted else { return Vec::new() };
    let tree = if trace.is_of_pillar && !reveals { TreeKind::Pillar } else { TreeKind::States };
    let first = trace.line.unwrap_or(0).saturating_sub(quoted.marked).max(1);
    let line = |(at, text): (usize, String)| {
        format!("{}{:>4}  {}", if at == quoted.marked { '>' } else { ' ' }, first + at, clean_line(&text))
    };
    shown_lines(tree, "", &quoted.lines.join("\n")).into_iter().enumerate().map(line).collect()
}

/// The real error behind "Please see master log for details". `log_gap` is why the log could not be read.
pub fn logged_lines(trace: &FaultTrace, log_gap: Option<&str>) -> Vec<String> {
    let lines = match (&trace.logged, log_gap) {
        (Some(logged), _) => {
            let when = logged.time.map(|time| format!(" at {time}")).unwrap_or_default();
            vec![format!("The master logged{when}, without naming the minion:"), logged.message.clone()]
        }
        (None, Some(why)) => vec![format!("The real error is in the master's log, which is out of reach: {why}")],
        (None, None) => vec!["The end of the master's log has no entry for that SLS; it may have been rotated.".into()],
    };
    lines.iter().map(|line| clean_line(line).into_owned()).collect()
}
