//! Says what went wrong: one line, a few lines of detail, and the part that tells this fault from others.

use crate::engine::results::normalize::{fingerprint, without_id, without_particulars};
use crate::engine::results::rows::{State, prose};
use crate::engine::results::verdict::Expect;
use crate::salt::Value;
use crate::salt::text::{clean, clean_line};

const TRACEBACK: &str = "Traceback (most recent call last):";
/// How Salt points at the faulty line of a template.
const LINE_MARK: &str = "<======================";
const LONGEST_LINE: usize = 1000;
const MOST_LINES: usize = 24;

/// Safe to show: it holds no control codes.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wording {
    pub summary: String,
    pub detail: Vec<String>,
    pub missing_source: Option<String>,
}

impl Wording {
    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self.summary.len()
            + self.detail.iter().map(|line| line.len() + size_of::<String>()).sum::<usize>()
    }
}

struct Explanation {
    summary: String,
    detail: Vec<String>,
    /// Equal for two failures with one cause, once the particulars are out.
    identity: String,
}

impl Explanation {
    fn finish(self) -> (u64, Wording) {
        let mut detail = self.detail;
        if detail.len() > MOST_LINES {
            // An error is mostly at the start or the end of a long output.
            let left_out = MOST_LINES / 3..detail.len() - MOST_LINES * 2 / 3;
            detail.splice(left_out.clone(), [format!("... {} more lines ...", left_out.len())]);
        }
        let wording = Wording {
            missing_source: missing_source(&self.identity),
            summary: shorten(&clean_line(self.summary.trim())),
            detail: detail.iter().map(|line| shorten(line)).collect(),
        };
        let identity = without_particulars(&self.identity);
        (fingerprint(identity.split_whitespace().collect::<Vec<_>>()), wording)
    }
}

fn shorten(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

fn general(text: &str, minion: &str) -> String {
    without_id(clean(text).trim(), minion).into_owned()
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// The key of a failed state's cause, and its words.
pub(super) fn of_state(minion: &str, state: &State) -> (u64, Wording) {
    let said = state.comment.get();
    let comment = general(last_attempt(&said), minion);
    let account = if let Some(account) = command(&comment, state.changes, minion) {
        account
    } else if comment.is_empty() {
        message(&general(&format!("{} {} failed", state.function, state.name), minion))
    } else {
        message(&comment)
    };
    account.finish()
}

/// The same for a return that is no set of states.
pub(super) fn of_value(minion: &str, value: Value, expect: Expect, retcode: Option<i64>) -> (u64, Wording) {
    let is_prose = value.raw_text().is_some() || value.is_list() && value.items().all(|item| item.raw_text().is_some());
    let text = general(&if is_prose { prose(value) } else { value.text().into_owned() }, minion);
    let account = command("", value, minion).unwrap_or_else(|| match retcode {
        Some(code) if text.is_empty() => message(&format!("Exit {code} with no output")),
        _ if text.is_empty() => message("The return is empty"),
        _ if is_prose => message(&text),
        _ if expect == Expect::Function => message(&format!("Returned {text}")),
        _ => message(&format!("Not a set of states: {text}")),
    });
    account.finish()
}

/// With `retry`, Salt quotes the comment of each earlier attempt before the last one's.
fn last_attempt(comment: &str) -> &str {
    if !comment.starts_with("Attempt 1: Returned a result of") {
        return comment;
    }
    let Some((_, quoted)) = comment.rsplit_once(", with the following comment: \"") else { return comment };
    // The two are mostly the same text, which finds the closing quote even where the comment has quotes of its own.
    let repeated = quoted.get(quoted.len() / 2 + 1..).filter(|last| quoted.starts_with(last));
    repeated.or_else(|| Some(quoted.split_once("\"\n")?.1)).unwrap_or(comment)
}

/// A command's comment says only that it ran: the fault is in its exit code and output.
fn command(comment: &str, changes: Value, minion: &str) -> Option<Explanation> {
    let [retcode, stdout, stderr] = changes.pick(["retcode", "stdout", "stderr"]);
    if retcode.is_null() || stdout.is_null() && stderr.is_null() {
        return None;
    }
    let mut outputs = [stderr, stdout].into_iter().map(|text| general(&text.as_str().unwrap_or_default(), minion));
    let output = outputs.find(|text| !text.is_empty()).unwrap_or_default();
    let exit = format!("exit {}", clean_line(&retcode.text()));
    let mut account = message(&output);
    account.summary = if output.is_empty() {
        format!("No output ({exit}): {}", comment.strip_suffix(" run").unwrap_or(comment))
    } else if output.contains(TRACEBACK) {
        format!("{} ({exit})", account.summary)
    } else {
        format!("{} ({exit})", telling_line(&output))
    };
    account.detail.splice(..0, lines(format!("{comment}, {exit}").trim_start_matches(", ")));
    account.identity = format!("{comment}\n{exit}\n{}", account.identity);
    Some(account)
}

fn telling_line(output: &str) -> &str {
    let sounds_bad = |line: &&str| {
        let line = line.to_lowercase();
        line.starts_with("e: ") || ["error", "fatal", "fail", "denied", "cannot"].iter().any(|word| line.contains(word))
    };
    output.lines().find(sounds_bad).or(output.lines().next_back()).unwrap_or_default().trim()
}

fn message(text: &str) -> Explanation {
    template_error(text).or_else(|| traceback(text)).unwrap_or_else(|| {
        let words = |text: &str| text.split_whitespace().take(LONGEST_LINE).collect::<Vec<_>>().join(" ");
        let summary = match text.split_once('\n') {
            Some(("Pillar failed to render with the following messages:", rest)) => format!("Pillar: {}", words(rest)),
            _ => words(text),
        };
        Explanation { summary, detail: lines(text), identity: text.to_owned() }
    })
}

/// A Jinja or YAML error. Its context is rendered text, which differs by minion, so it is shown but not compared.
fn template_error(text: &str) -> Option<Explanation> {
    if !text.contains(LINE_MARK) {
        return None;
    }
    let (mut detail, mut heads, mut in_context) = (Vec::new(), String::new(), false);
    let mut in_traceback = false;
    for line in text.lines() {
        in_traceback = line.starts_with(TRACEBACK) || in_traceback && line.starts_with(' ');
        if line == "---" {
            in_context = !in_context;
        } else if in_context {
            detail.push(match line.strip_suffix(LINE_MARK) {
                Some(marked) => format!("> {}", marked.trim_end()),
                None => format!("  {line}"),
            });
        } else if !in_traceback && !line.trim().is_empty() {
            detail.push(line.to_owned());
            heads.extend([line, "\n"]);
        }
    }
    let first = heads.lines().next()?;
    let number = heads.split_once("; line ").and_then(|(_, rest)| rest.split_whitespace().next());
    let problem = first.split_once("; line ").map_or(first, |(problem, _)| problem);
    let summary = match (problem.strip_prefix("Rendering SLS '").and_then(|rest| rest.split_once("' failed: ")), number)
    {
        (Some((file, problem)), Some(number)) => format!("{file} line {number}: {problem}"),
        _ => first.to_owned(),
    };
    Some(Explanation { summary, detail, identity: heads })
}

/// Folds a traceback to its exception and last frame. Paths and line numbers differ between Salt versions.
fn traceback(text: &str) -> Option<Explanation> {
    let (_, last) = text.rsplit_once(TRACEBACK)?;
    let opening = text.split(TRACEBACK).next().unwrap_or_default().trim();
    let all: Vec<&str> = last.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_frame = |line: &&str| line.trim_start().starts_with("File \"");
    let frame_at = all.iter().rposition(is_frame)?;
    let indent = |line: &str| line.len() - line.trim_start().len();
    let source = all[frame_at + 1..].iter().take_while(|line| indent(line) > indent(all[frame_at])).count();
    let exception = &all[frame_at + 1 + source..];
    let frame = all[frame_at].trim();
    let file = frame.split('"').nth(1)?.rsplit(['/', '\\']).next()?;
    let function = frame.rsplit_once(", in ").map_or("", |(_, function)| function);

    let mut detail = lines(opening);
    detail.push(format!("Traceback, last of {} frames:", all.iter().copied().filter(is_frame).count()));
    detail.extend(all[frame_at..].iter().map(|&line| line.to_owned()));
    Some(Explanation {
        summary: format!("{} ({file}, in {function})", exception.first()?.trim()),
        detail,
        identity: format!("{}\n{file} {function}", exception.join("\n")),
    })
}

fn missing_source(text: &str) -> Option<String> {
    let line = text.lines().find(|line| line.contains("salt://") && line.contains("not found"))?;
    let source = line[line.find("salt://")?..].split([' ', '\'', '"', ',']).next()?;
    Some(shorten(source))
}
