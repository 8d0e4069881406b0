//! Saves a target or a run by changing only its own lines, so that the user's comments and layout stay.

use std::path::Path;

use super::load::{self, ConfigError};
use super::settings::{Config, SavedRun};
use crate::engine::pace::duration_text;
use crate::salt::{Data, MAX_DEPTH, Value, yaml};
use crate::store::error::StoreError;
use crate::store::private;
use crate::store::typed::{normalised, read_decoded, unix_lines};

pub fn save_target(file: &Path, name: &str, expression: &str) -> Result<(), ConfigError> {
    let expect = |config: &mut Config| drop(config.targets.insert(name.to_owned(), expression.to_owned()));
    save(file, "targets", name, &Data::of(expression), expect)
}

pub fn save_run(file: &Path, name: &str, run: &SavedRun) -> Result<(), ConfigError> {
    if run.states.contains("pillar=") {
        return Err(ConfigError("inline pillar is never written to disk; save the run without it".into()));
    }
    let time = |duration| Data::of(&duration_text(duration));
    let fields = [
        ("target", Some(Data::of(&run.target))),
        ("states", Some(Data::of(&run.states))),
        ("waves", run.waves.as_ref().map(Data::of)),
        ("max_failures", run.max_failures.as_ref().map(Data::of)),
        ("wait", run.wait.map(time)),
        ("pause_after_canary", run.pause_after_canary.then(|| Data::of(&true))),
        ("spread", run.spread.as_ref().map(Data::of)),
        ("health", run.health.as_ref().map(Data::of)),
        ("wait_for", run.wait_for.as_ref().map(Data::of)),
        ("before", run.before.as_ref().map(Data::of)),
        ("after", run.after.as_ref().map(Data::of)),
        ("health_timeout", run.health_timeout.map(time)),
    ];
    let fields: Vec<_> = fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let value = Data::map(fields.iter().map(|(key, value)| (key, value.value())));
    save(file, "runs", name, &value, |config| drop(config.runs.insert(name.to_owned(), run.clone())))
}

fn save(
    file: &Path,
    section: &str,
    name: &str,
    value: &Data,
    expect: impl FnOnce(&mut Config),
) -> Result<(), ConfigError> {
    let _lock = private::lock(file).map_err(StoreError::io("write", file))?;
    let old = read_decoded(file).or_else(|error| if error.is_not_found() { Ok(String::new()) } else { Err(error) })?;
    let mut expected = load::parse(file, &normalised(&old))?;
    expect(&mut expected);
    let entry = entry(Data::of(name).value(), value.value());
    // The line itself must be valid, whatever the file's layout.
    load::parse(file, &format!("{section}:\n  {entry}\n"))?;
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let new = with_entry(&old, section, name, &entry).join(line_end) + line_end;
    // Anchors and other rare layouts can defeat a line edit, so it counts only if it changed just what was asked.
    if old.contains(char::REPLACEMENT_CHARACTER) || load::parse(file, &normalised(&new)).ok() != Some(expected) {
        let file = file.display();
        return Err(ConfigError(format!("cannot edit {file} safely; add this under `{section}:` by hand: {entry}")));
    }
    Ok(private::write_atomic(file, new.as_bytes()).map_err(StoreError::io("write", file))?)
}

fn entry(name: Value, value: Value) -> String {
    format!("{}: {}", yaml::flow(name), yaml::flow(value))
}

fn with_entry(old: &str, section: &str, name: &str, new_entry: &str) -> Vec<String> {
    let mut lines: Vec<String> = unix_lines(old).lines().map(str::to_owned).collect();
    let text = normalised(old);
    let Some(heading) = yaml::place_of(&text, &[section]).map(|place| place.line - 1) else {
        let end = lines.iter().position(|line| line.trim_end() == "...").unwrap_or(lines.len());
        lines.splice(end..end, [format!("{section}:"), format!("  {new_entry}")]);
        return lines;
    };
    let end = end_of_entry(&lines, heading);
    let deeper = format!("{}  ", indentation(&lines[heading]));
    if without_comment(&lines[heading]).trim() != format!("{section}:") {
        // It is written on one line, as in `targets: {}`.
        let data = yaml::parse(&text, MAX_DEPTH).unwrap_or_default();
        let others =
            data.get(section).entries().filter(|(key, _)| key.text() != name).map(|(key, value)| entry(key, value));
        replace_entry(&mut lines, heading, &format!("{section}:"));
        let at = end_of_entry(&lines, heading);
        lines.splice(at..at, others.chain([new_entry.to_owned()]).map(|entry| format!("{deeper}{entry}")));
    } else if let Some(place) = yaml::place_of(&text, &[section, name]).filter(|place| place.depth == 2) {
        replace_entry(&mut lines, place.line - 1, new_entry);
    } else {
        let sibling = lines[heading + 1..end].iter().find(|line| is_content(line));
        let indent = sibling.map_or(deeper, |line| indentation(line).to_owned());
        lines.insert(end, format!("{indent}{new_entry}"));
    }
    lines
}

/// Puts `new` in place of the entry that starts at line `at`, and keeps the comments that were on its lines.
fn replace_entry(lines: &mut Vec<String>, at: usize, new: &str) {
    let end = end_of_entry(lines, at);
    let comment = |line: &str| line[without_comment(line).len()..].to_owned();
    let first = format!("{}{new}{}", indentation(&lines[at]), comment(&lines[at]));
    let kept = lines[at + 1..end].iter().map(|line| format!("{}{}", indentation(line), comment(line).trim_start()));
    let kept: Vec<String> = kept.filter(|line| !line.trim().is_empty()).collect();
    lines.splice(at..end, [first].into_iter().chain(kept));
}

/// The line after the last one that is indented under line `at`.
fn end_of_entry(lines: &[String], at: usize) -> usize {
    let width = |line: &str| normalised(indentation(line)).len();
    let content = lines.iter().enumerate().skip(at + 1).filter(|(_, line)| is_content(line));
    content.take_while(|(_, line)| width(line) > width(&lines[at])).last().map_or(at, |(last, _)| last) + 1
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// A `#` starts a comment if the line reads the same without what follows.
fn without_comment(line: &str) -> &str {
    let read = |part: &str| yaml::parse(part.trim(), MAX_DEPTH).ok();
    let whole = read(line);
    let mut heads = line.match_indices('#').map(|(at, _)| &line[..at]);
    let head = heads.find(|head| (head.is_empty() || head.ends_with([' ', '\t'])) && read(head) == whole);
    head.unwrap_or(line).trim_end()
}
