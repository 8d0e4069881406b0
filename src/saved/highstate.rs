//! Salt's default text output, turned back into the returns that it shows.

use super::nested::{self, RULE, dedent, heading, indent};
use super::shapes::{self, Collector};
use super::{SavedError, noise};
use crate::data;
use crate::salt::{Data, Malformed};

const COMPILE_FAILURE: &str = "Data failed to compile:";
/// Labels end in this column, and their values start two later.
const LABEL_END: usize = 12;
const VALUE_COLUMN: usize = LABEL_END + 2;
const LABELS: [&str; 9] = ["ID", "Function", "Name", "Result", "Comment", "Started", "Duration", "Changes", "Warnings"];
const NOT_SHOWN: &str = "not shown in this output";
/// How many states the summaries may count without showing them: this many, and this many more for each line.
const MOST_HIDDEN: usize = 100_000;
const MOST_HIDDEN_PER_LINE: usize = 100;

type Entries = Vec<(String, Data)>;

/// Whether a line can only be of this form.
pub(super) fn is_telltale(line: &str) -> bool {
    let line = line.trim();
    [RULE, COMPILE_FAILURE].contains(&line)
        || line.starts_with("Summary for ")
        || line.starts_with("Name: ") && line.contains(" - Function: ")
}

pub(super) fn read(text: &str, max_depth: usize, found: &mut Collector) -> Result<(), SavedError> {
    // Text pasted into a ticket is often indented as a whole.
    let margin = text.lines().filter(|line| line.trim_start().starts_with("Summary for ")).map(indent).min();
    let margin = margin.filter(|&margin| margin < VALUE_COLUMN).unwrap_or(0);
    let lines: Vec<&str> =
        noise::sift(text, |line| found.notice(line)).flatten().map(|line| dedent(line, margin)).collect();
    let mut hidden_left = MOST_HIDDEN + MOST_HIDDEN_PER_LINE * lines.len();
    let mut reader =
        Reader { lines: &lines, at: 0, levels: max_depth, max_depth, hidden_left: &mut hidden_left, cut: None };
    found.document(&nested::map(&reader.hosts()?));
    if let Some(how) = reader.cut {
        found.cut(how);
    } else if ends_midway(text) || found.close_last_return(false) {
        found.cut("it ends in the middle of a return".to_owned());
    }
    Ok(())
}

/// Whether the text stops inside a summary's last lines, or inside the id of the minion that comes next.
fn ends_midway(text: &str) -> bool {
    let mut lines = text.rsplit('\n');
    let (last, previous) = (lines.next().unwrap_or_default().trim(), lines.next().unwrap_or_default());
    if last.starts_with("Total states run:") {
        !last.ends_with(|letter: char| letter.is_ascii_digit())
    } else if previous.starts_with("Total states run:") && last.starts_with('T') {
        !last.ends_with(" ms") && !last.ends_with(" s")
    } else {
        previous.starts_with("Total ")
            && !last.is_empty()
            && last.chars().all(|letter| letter.is_alphanumeric() || "-._".contains(letter))
    }
}

struct Reader<'a> {
    lines: &'a [&'a str],
    at: usize,
    levels: usize,
    max_depth: usize,
    hidden_left: &'a mut usize,
    cut: Option<String>,
}

/// The label's position in `LABELS`, and the text after it.
fn labelled(line: &str) -> Option<(usize, &str)> {
    let (label, rest) = line.split_at_checked(LABEL_END)?;
    Some((LABELS.iter().position(|known| *known == label.trim_start())?, dedent(rest.strip_prefix(':')?, 1)))
}

/// A terse state starts its line, or follows its warnings with nothing between.
fn is_terse(line: &str) -> bool {
    line.starts_with("  Name: ") || indent(line) == 0 && line.contains("  Name: ") && line.contains(" - Result: ")
}

fn is_summary(line: &str) -> bool {
    line.starts_with("Summary for ") || line.trim_end() == "Summary"
}

impl<'a> Reader<'a> {
    fn line(&self, at: usize) -> &'a str {
        self.lines.get(at).map_or("", |line| line.trim_end())
    }

    /// The lines from here to the first that `is_end` accepts.
    fn until(&mut self, mut is_end: impl FnMut(&Self, usize) -> bool) -> &'a [&'a str] {
        let start = self.at.min(self.lines.len());
        self.at = (start..self.lines.len()).find(|&at| is_end(self, at)).unwrap_or(self.lines.len());
        &self.lines[start..self.at]
    }

    fn opens_states(&self, at: usize) -> bool {
        let next = self.line(at + 1);
        heading(self.line(at)).is_some_and(|host| host != "Warnings")
            && (next == RULE
                || next == "Warnings:"
                || is_terse(next)
                || is_summary(next)
                || next.is_empty() && is_summary(self.line(at + 2)))
    }

    fn opens_host(&self, at: usize) -> bool {
        self.opens_states(at) || heading(self.line(at)).is_some() && indent(self.line(at + 1)) == 4
    }

    fn hosts(&mut self) -> Result<Entries, SavedError> {
        let mut hosts = Vec::new();
        while self.at < self.lines.len() {
            let (at, line) = (self.at, self.line(self.at));
            self.at += 1;
            let Some(host) = heading(line) else {
                if line.starts_with("Summary for ") || labelled(line).is_some() || is_terse(line) {
                    self.cut = Some("it holds states without the line that names their minion".to_owned());
                }
                continue;
            };
            let value = if self.line(at + 1).trim() == COMPILE_FAILURE {
                self.errors()
            } else if self.opens_states(at) {
                self.states(host)?
            } else if self.opens_host(at) {
                self.plain()?
            } else if at + 2 >= self.lines.len() && !self.line(at + 1).contains(|letter: char| letter != '-') {
                self.cut = Some(format!("it ends before the return of {host}"));
                shapes::unfinished(Data::default().value())
            } else if self.lines[at + 1..].iter().take(1).all(|next| heading(next).is_some()) && !hosts.is_empty() {
                Data::of("")
            } else {
                continue;
            };
            hosts.push((host.to_owned(), value));
        }
        Ok(hosts)
    }

    fn plain(&mut self) -> Result<Data, SavedError> {
        let mut in_key = false;
        let lines = self.until(|reader, at| {
            let line = reader.line(at);
            let is_end = !in_key && !line.is_empty() && indent(line) == 0;
            in_key = (in_key || line.contains("_|-")) && !line.ends_with(':');
            is_end
        });
        nested::value(lines, 4, self.levels, self.max_depth)
    }

    fn errors(&mut self) -> Data {
        self.at += 1;
        let mut errors = Vec::new();
        while self.line(self.at) == RULE {
            self.at += 1;
            // The template that an error quotes, between two `---`, has lines that look like minion ids.
            let mut in_quote = false;
            let lines = self.until(|reader, at| {
                in_quote ^= reader.line(at) == "---";
                reader.line(at) == RULE
                    || !in_quote && reader.opens_host(at)
                    || reader.opens_states(at)
                    || reader.line(at + 1).trim() == COMPILE_FAILURE
            });
            // What follows the last error in the first column is the rest of the log, unless it ends a traceback.
            let is_traceback = lines.iter().any(|line| line.contains("Traceback (most recent"));
            let last = lines.iter().rposition(|line| line.starts_with(' ') || line.trim_end() == "---").unwrap_or(0);
            let lines = &lines[..lines.len().min(last + 1 + usize::from(is_traceback))];
            errors.push(lines.join("\n").trim().to_owned());
        }
        Data::of(&errors)
    }

    fn states(&mut self, host: &str) -> Result<Data, SavedError> {
        let mut states = Vec::new();
        while self.at < self.lines.len() && !is_summary(self.line(self.at)) && !self.opens_states(self.at) {
            let line = self.line(self.at);
            if labelled(line).is_some_and(|(label, _)| label == 0) {
                states.extend(self.full_state()?);
            } else if is_terse(line) {
                states.extend(self.terse_state());
            } else {
                self.at += 1;
            }
        }
        if self.summary(&mut states)? {
            return Ok(nested::map(&states));
        }
        self.cut = Some(format!("the states of {host} have no summary"));
        Ok(shapes::unfinished(nested::map(&states).value()))
    }

    fn full_state(&mut self) -> Result<Option<(String, Data)>, SavedError> {
        let mut fields: [Option<(&str, &[&str])>; LABELS.len()] = [None; LABELS.len()];
        let mut earliest = 0;
        while let Some((label, first)) = labelled(self.line(self.at)).filter(|(label, _)| *label >= earliest) {
            self.at += 1;
            earliest = label + 1;
            // An id or a name goes on in the first column, so only a label or a rule can end it.
            let is_name = label < 3;
            let more = self.until(|reader, at| {
                let line = reader.line(at);
                let is_outside = !line.is_empty() && indent(line) < VALUE_COLUMN && LABELS[label] != "Changes";
                labelled(line).is_some()
                    || line == RULE
                    || is_summary(line)
                    || reader.opens_states(at)
                    || !is_name && (is_terse(line) || line == "Warnings:" || is_outside)
            });
            fields[label] = Some((first, more));
        }
        let [id, function, name, result, comment, started, duration, changes, warnings] = fields;
        let text = |field: Option<(&str, &[&str])>| {
            field.map(|(first, more)| format!("{first}\n{}", nested::text(more, VALUE_COLUMN)).trim_end().to_owned())
        };
        let (Some(id), Some(function), Some(result), Some((first, more))) =
            (text(id), text(function), text(result), changes)
        else {
            return Ok(None);
        };
        let changes = if first.trim().is_empty() { self.changes(more)? } else { Data::of(first) };
        let name = text(name).unwrap_or_else(|| id.clone());
        let fields = [
            ("__id__", Data::of(&id)),
            ("name", Data::of(&name)),
            ("result", nested::scalar(&result)),
            ("comment", Data::of(&text(comment))),
            ("start_time", Data::of(&text(started))),
            ("duration", Data::of(&text(duration))),
            ("warnings", Data::of(&text(warnings).map(|warning| [warning]))),
            ("changes", changes),
        ];
        Ok(Some((key(&function, &id, &name), Data::map(fields.iter().map(|(key, value)| (key, value.value()))))))
    }

    fn changes(&mut self, lines: &[&str]) -> Result<Data, SavedError> {
        let Some(first) = lines.first().filter(|first| indent(first) == VALUE_COLUMN && !first.trim().is_empty())
        else {
            return Ok(data!({}));
        };
        if heading(first.trim()).is_none() {
            return nested::value(lines, VALUE_COLUMN, self.levels, self.max_depth);
        }
        // An orchestration prints its minions' own output here.
        let levels =
            self.levels.checked_sub(4).ok_or_else(|| SavedError(Malformed::TooDeep(self.max_depth).to_string()))?;
        let lines: Vec<&str> = lines.iter().map(|line| dedent(line, VALUE_COLUMN)).collect();
        let mut inner = Reader {
            lines: &lines,
            at: 0,
            levels,
            max_depth: self.max_depth,
            hidden_left: self.hidden_left,
            cut: None,
        };
        Ok(Data::map([("ret", nested::map(&inner.hosts()?).value())]))
    }

    fn terse_state(&mut self) -> Option<(String, Data)> {
        let start = self.at;
        self.until(|reader, at| {
            at > start
                && (reader.line(at - 1).contains(" - Result: ")
                    || is_terse(reader.line(at))
                    || is_summary(reader.line(at)))
        });
        let line = self.lines[start..self.at].join("\n");
        let (name, rest) = line.split_once("  Name: ")?.1.rsplit_once(" - Function: ")?;
        let (function, rest) = rest.split_once(" - Result: ")?;
        let after = |label: &str| rest.split_once(label).and_then(|(_, value)| value.split(' ').next());
        let (result, changes) = match rest.split_whitespace().next()? {
            "Clean" => (Some(true), None),
            "Changed" => (Some(true), Some(NOT_SHOWN)),
            "Differs" => (None, None),
            "Failed" => (Some(false), None),
            _ => return None,
        };
        let name = name.trim_end();
        let state = data!({
            "__id__": name, "name": name, "result": result, "changes": changes,
            "start_time": after("Started: "), "duration": after("Duration: "),
        });
        Some((key(function, name, name), state))
    }

    /// Adds the states that the summary counts and the output mode hid. False if there is no whole summary.
    fn summary(&mut self, states: &mut Entries) -> Result<bool, SavedError> {
        if !is_summary(self.line(self.at)) {
            return Ok(false);
        }
        self.at += 1;
        let lines = self.until(|reader, at| {
            reader.line(at).starts_with("Total states run:") || is_summary(reader.line(at)) || reader.opens_host(at)
        });
        let number = |label: &str| {
            let rest = lines.iter().find_map(|line| Some(line.split_once(label)?.1))?;
            rest.trim_start().split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<usize>().ok()
        };
        let is_whole = self.line(self.at).starts_with("Total states run:");
        let (Some(succeeded), Some(failed), true) = (number("Succeeded:"), number("Failed:"), is_whole) else {
            return Ok(false);
        };
        let shown_failed = states.iter().filter(|(_, state)| state.get("result").as_bool() == Some(false)).count();
        let may_have_changed =
            |state: &Data| state.get("changes").is_truthy() || state.get("result").as_bool() != Some(true);
        let shown_changed = states.iter().filter(|(_, state)| may_have_changed(state)).count();
        let good = succeeded.saturating_sub(states.len() - shown_failed);
        let changed =
            number("(changed=").or_else(|| number(" changed=")).unwrap_or(0).saturating_sub(shown_changed).min(good);
        let hidden = [
            (failed.saturating_sub(shown_failed), false, None),
            (changed, true, Some(NOT_SHOWN)),
            (good - changed, true, None),
        ];
        for (count, result, changes) in hidden {
            let too_many = || {
                SavedError(
                    "the summaries count far more states than the text shows; save it with --out=json".to_owned(),
                )
            };
            *self.hidden_left = self.hidden_left.checked_sub(count).ok_or_else(too_many)?;
            let state = data!({"result": result, "changes": changes, "comment": (!result).then(|| format!("A failure that is {NOT_SHOWN}"))});
            states.extend(std::iter::repeat_n((key(".", "(not shown)", ""), state), count));
        }
        Ok(true)
    }
}

fn key(function: &str, id: &str, name: &str) -> String {
    let (module, function) = function.rsplit_once('.').unwrap_or((function, ""));
    format!("{module}_|-{id}_|-{name}_|-{function}")
}
