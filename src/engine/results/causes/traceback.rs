//! Folds a Python traceback to its exception and last frame.

use crate::salt::fault::TRACEBACK;

pub(super) fn folded_traceback(text: &str) -> Option<Vec<String>> {
    let (opening, _) = text.split_once(TRACEBACK)?;
    let (_, last) = text.rsplit_once(TRACEBACK)?;
    let all: Vec<&str> = last.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_frame = |line: &&str| line.trim_start().starts_with("File \"");
    let frame_at = all.iter().rposition(is_frame)?;
    let mut detail: Vec<String> = opening.trim().lines().map(str::to_owned).collect();
    detail.push(format!("Traceback, last of {} frames:", all.iter().copied().filter(is_frame).count()));
    detail.extend(all[frame_at..].iter().map(|&line| line.to_owned()));
    Some(detail)
}
