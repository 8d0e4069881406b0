//! Folds a Python traceback to its exception and last frame. Paths and line numbers differ between Salt versions.

use crate::salt::fault::TRACEBACK;

pub(super) struct Traceback {
    /// The exception's type and message, which may run over several lines.
    pub exception: String,
    /// Such as `odd.py, in _port`.
    pub frame: String,
    pub detail: Vec<String>,
}

pub(super) fn traceback(text: &str) -> Option<Traceback> {
    // Python prints no heading for a syntax error in the script that it was started on.
    let (opening, last) = match text.rsplit_once(TRACEBACK) {
        Some((_, last)) => (text.split(TRACEBACK).next().unwrap_or_default().trim(), last),
        None if text.starts_with("File \"") => ("", text),
        None => return None,
    };
    let all: Vec<&str> = last.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_frame = |line: &&str| line.trim_start().starts_with("File \"");
    let frame_at = all.iter().rposition(is_frame)?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let source = all[frame_at + 1..].iter().take_while(|line| indent(line) > indent(all[frame_at])).count();
    let exception = Some(all[frame_at + 1 + source..].join("\n")).filter(|exception| !exception.is_empty())?;
    let frame = all[frame_at].trim();
    let file = frame.split('"').nth(1)?.rsplit(['/', '\\']).next()?;
    let place = frame.rsplit_once(", ").map_or("", |(_, place)| place);

    let mut detail: Vec<String> = opening.lines().map(str::to_owned).collect();
    detail.push(format!("Traceback, last of {} frames:", all.iter().copied().filter(is_frame).count()));
    detail.extend(all[frame_at..].iter().map(|&line| line.to_owned()));
    Some(Traceback { exception, frame: format!("{file}, {place}"), detail })
}
