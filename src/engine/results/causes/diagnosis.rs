//! Says what went wrong in one failure, apart from where it showed.

use std::borrow::Cow;
use std::sync::Arc;

use super::kinds::{FaultScope, Recognised, recognise};
use super::lines::{self, OutputLine, Weight};
use super::remote::needs_own_words;
use super::template::{Location, template_error};
use super::traceback::traceback;
use super::variation::{Comparable, MayVary};
use crate::engine::results::normalize::{
    holds_plain_id, without_distinct_id, without_particulars, without_passing, without_word,
};
use crate::engine::results::rows::{State, prose};
use crate::engine::results::verdict::Expect;
use crate::salt::Value;
use crate::salt::fault::Fault;
use crate::salt::text::{clean, clean_line};

const LONGEST_LINE: usize = 1000;
const LONG_SUMMARY: usize = 200;
const MOST_LINES: usize = 24;
/// A comment of at most this many lines is Salt's own sentence, and is shown whole.
const SHORT_COMMENT: usize = 2;

/// What a failure said, with `<id>` for the minion's id. Equal evidence gives an equal diagnosis.
#[derive(Default, Hash)]
pub(super) struct FailureText<'a> {
    id: Cow<'a, str>,
    function: &'a str,
    name: String,
    comment: String,
    command: Option<CommandOutput>,
    /// The minion's id, where it is an ordinary word that stands in the text and may or may not mean the minion.
    plain_id: Option<&'a str>,
}

#[derive(Hash)]
struct CommandOutput {
    exit: String,
    stdout: String,
    stderr: String,
}

/// Safe to show: it holds no control codes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wording {
    pub summary: String,
    /// Such as ` (exit 1)`, which follows the summary.
    pub ending: String,
    /// What stands for the summary where the failures of one cause are worded in several ways.
    pub gist: Option<String>,
    pub detail: Arc<[String]>,
    pub location: Option<Location>,
    pub missing_source: Option<String>,
    pub fault: Arc<Fault>,
    pub is_health_check: bool,
}

impl Wording {
    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>()
            + self.fault.heap_bytes()
            + self.summary.len()
            + self.detail.iter().map(|line| line.len() + size_of::<String>()).sum::<usize>()
    }
}

#[derive(Clone)]
pub(super) struct FaultDiagnosis {
    pub what: Comparable,
    pub wording: Arc<Wording>,
    /// For trouble with a remote end: its name, and whether the failure says which end.
    pub remote: Option<(String, bool)>,
}

impl FaultDiagnosis {
    /// The same words from two different health calls are two faults. The first line of `detail` names the call.
    pub fn of_health_check(minion: &str, summary: &str, detail: &[String]) -> Self {
        let summary = shorten(&clean_line(&general(summary, minion)));
        let call = detail.first().map_or("", String::as_str);
        let plain_id = holds_plain_id(&summary, minion).then_some(minion);
        let what = Comparable::new("health check", call, &without_particulars(&summary), MayVary::Anything, plain_id);
        // The call is the same for all minions, even where it names one.
        let answer = detail.iter().skip(1).map(|line| without_distinct_id(&clean_line(line), minion).into_owned());
        let detail = std::iter::once(clean_line(call).into_owned()).chain(answer);
        let wording = Wording {
            summary,
            ending: String::new(),
            gist: None,
            detail: detail.map(|line| shorten(&line)).collect(),
            location: None,
            missing_source: None,
            fault: Arc::default(),
            is_health_check: true,
        };
        Self { what, wording: Arc::new(wording), remote: None }
    }
}

/// A diagnosis in the making.
#[derive(Default)]
struct Explanation {
    summary: String,
    detail: Vec<String>,
    /// What is compared if the fault is of no known kind.
    compared: String,
    known: Option<Recognised>,
    location: Option<Location>,
}

fn general(text: &str, minion: &str) -> String {
    without_distinct_id(clean(text).trim(), minion).into_owned()
}

impl<'a> FailureText<'a> {
    pub fn of_state(minion: &'a str, state: &State<'a>) -> Self {
        let name = general(&state.name.get(), minion);
        let comment = general(last_attempt(&state.comment.get()), minion);
        let command = CommandOutput::of(state.changes, minion);
        let comment =
            if comment.is_empty() && command.is_none() { format!("{} {name} failed", state.function) } else { comment };
        let id = without_word(state.id, minion);
        Self { id, function: state.function, name, comment, command, plain_id: None }.on(minion)
    }

    /// For a return that is no set of states.
    pub fn of_value(minion: &'a str, value: Value, expect: Expect, retcode: Option<i64>) -> Self {
        let is_prose =
            value.raw_text().is_some() || value.is_list() && value.items().all(|item| item.raw_text().is_some());
        let text = general(&if is_prose { prose(value) } else { value.text().into_owned() }, minion);
        let command = CommandOutput::of(value, minion);
        let comment = match retcode {
            _ if command.is_some() => String::new(),
            Some(code) if text.is_empty() => format!("Exit {code} with no output"),
            _ if text.is_empty() => "The return is empty".to_owned(),
            _ if is_prose => text,
            _ if expect == Expect::Function => format!("Returned {text}"),
            _ => format!("Not a set of states: {text}"),
        };
        Self { comment, command, ..Self::default() }.on(minion)
    }

    fn on(mut self, minion: &'a str) -> Self {
        let outputs = self.command.iter().flat_map(|command| [&command.stdout, &command.stderr]);
        let is_held = [&self.name, &self.comment].into_iter().chain(outputs).any(|text| holds_plain_id(text, minion));
        self.plain_id = is_held.then_some(minion);
        self
    }

    pub fn diagnose(&self) -> FaultDiagnosis {
        let fault = Fault::parse(&self.comment);
        let explanation = match &self.command {
            Some(command) => self.of_command(command),
            None => self.of_comment(&fault),
        };
        let Explanation { mut summary, detail, compared, known, location } = explanation;
        let exit = self.command.as_ref().map(|command| command.exit.as_str());
        let name = self.plain_id.map_or(self.name.as_str().into(), |id| without_word(&self.name, id));
        let site = (&self.id, self.function, without_particulars(&name));
        let what = if let Some(known) = &known {
            let may_vary = if known.scope == FaultScope::Path { MayVary::RandomNames } else { MayVary::OwnNames };
            Comparable::new(site, &known.kind, &without_passing(&known.subject), may_vary, self.plain_id)
        } else {
            // Words that any failure could say are one fault only where the same thing was tried.
            let tried = if lines::is_vague(&compared) {
                format!("{} {exit:?}", without_particulars(&self.name))
            } else {
                String::new()
            };
            Comparable::new(site, &tried, &without_particulars(&compared), MayVary::Anything, self.plain_id)
        };
        let gist = known.as_ref().and_then(|known| match known.scope {
            FaultScope::Named => None,
            _ if needs_own_words(&known.kind) => None,
            _ if known.subject.is_empty() => Some(known.kind.clone()),
            _ => Some(format!("{}: {}", known.kind, known.subject)),
        });
        if let Some(known) = known.as_ref().filter(|known| !is_named_in(&summary, known)) {
            summary = format!("{} ({})", summary.trim_end(), known.subject);
        }
        let has_output = self.command.as_ref().is_some_and(|it| !it.stdout.is_empty() || !it.stderr.is_empty());
        let wording = Wording {
            summary: shorten(&clean_line(summary.trim())),
            ending: match exit {
                Some(exit) if has_output => format!(" (exit {exit})"),
                _ => String::new(),
            },
            gist: gist.as_deref().map(shorten),
            detail: abridged(detail),
            fault: Arc::new(fault),
            location,
            missing_source: known.as_ref().filter(|known| known.kind == "source").map(|known| shorten(&known.subject)),
            is_health_check: false,
        };
        let remote = known.filter(|known| known.scope == FaultScope::Remote);
        FaultDiagnosis { what, wording: Arc::new(wording), remote: remote.map(|it| (it.kind, !it.subject.is_empty())) }
    }

    fn of_comment(&self, fault: &Fault) -> Explanation {
        let text = &self.comment;
        self.of_python(text, fault).unwrap_or_else(|| {
            let lines = lines::weighed(text);
            let mut explanation = self.of_lines(&lines);
            let whole: Vec<&str> = lines.iter().map(|line| line.text).collect();
            let heaviest = lines::heaviest(&lines);
            if text.starts_with("check_cmd execution failed\n") {
                // The rest is the checking command's output.
                return Explanation { detail: split(text), ..explanation };
            } else if text.starts_with("Pillar failed to render with the following messages:\n") {
                explanation.summary = format!("Pillar: {}", whole.get(1..).unwrap_or_default().join(" "));
            } else if lines.len() <= SHORT_COMMENT
                && (explanation.known.is_none() || text.lines().count() <= SHORT_COMMENT)
            {
                explanation.summary = whole.join(" ");
            } else if explanation.known.is_none()
                && lines[0].weight >= heaviest.min(Weight::Reason)
                && heaviest > Weight::Warning
            {
                // Salt gives its reason first, and advice after it.
                explanation.summary = lines::in_context(&lines, 0);
            }
            explanation.summary = first_sentences(&explanation.summary).to_owned();
            // Salt prints no progress, so all of a comment counts unless it quotes a long output.
            if lines.len() <= MOST_LINES / 3 {
                explanation.compared = whole.join("\n");
            }
            if heaviest == Weight::Boilerplate && !self.name.is_empty() {
                // Such as apt's "you have held broken packages", which is the same whatever is broken.
                explanation.summary = format!("{} ({})", whole.last().unwrap_or(&""), self.name);
                explanation.compared.clone_from(&explanation.summary);
            }
            Explanation { detail: split(text), ..explanation }
        })
    }

    /// A command's comment says only that it ran: the fault is in its exit code and output.
    fn of_command(&self, command: &CommandOutput) -> Explanation {
        let CommandOutput { exit, stdout, stderr } = command;
        let mut explanation = self
            .of_python(stderr, &Fault::parse(stderr))
            .or_else(|| if stderr.is_empty() { self.of_python(stdout, &Fault::parse(stdout)) } else { None })
            .unwrap_or_else(|| {
                let lines = lines::of_streams(stdout, stderr);
                let reads_stdout = lines.first().is_some_and(|first| !stderr.contains(first.text));
                let shown = [if reads_stdout { stdout.as_str() } else { "" }, stderr];
                Explanation { detail: shown.into_iter().flat_map(split).collect(), ..self.of_lines(&lines) }
            });
        if explanation.summary.is_empty() {
            explanation.summary =
                format!("No output (exit {exit}): {}", self.comment.strip_suffix(" run").unwrap_or(&self.comment));
        }
        explanation.detail.splice(..0, split(format!("{}, exit {exit}", self.comment).trim_start_matches(", ")));
        explanation
    }

    fn of_lines(&self, lines: &[OutputLine]) -> Explanation {
        let known = recognise(lines, &self.name);
        let Some(at) = known.as_ref().map(|known| known.line).or_else(|| lines::explaining(lines)) else {
            return Explanation::default();
        };
        Explanation {
            summary: lines::in_context(lines, at),
            compared: lines::compared(lines, at),
            known,
            ..Explanation::default()
        }
    }

    /// A template's error, or a traceback.
    fn of_python(&self, text: &str, fault: &Fault) -> Option<Explanation> {
        if let Some(error) = template_error(fault) {
            let missing = error.missing.map(|(kind, subject)| Recognised {
                kind: kind.to_owned(),
                subject,
                line: 0,
                scope: FaultScope::Named,
            });
            let known = missing.or_else(|| recognise(&lines::weighed(fault.problem()), ""));
            return Some(Explanation {
                summary: error.summary,
                detail: error.detail,
                compared: error.compared,
                known,
                location: error.location,
            });
        }
        let found = traceback(text)?;
        let (first, rest) = found.exception.split_once('\n').unwrap_or((&found.exception, ""));
        let summary = format!("{} ({})", first.trim(), found.frame);
        Some(Explanation {
            compared: format!("{}\n{}", found.exception, found.frame),
            known: recognise(&lines::weighed(&format!("{summary}\n{rest}")), &self.name),
            summary,
            detail: found.detail,
            location: None,
        })
    }
}

impl CommandOutput {
    fn of(changes: Value, minion: &str) -> Option<Self> {
        let [retcode, stdout, stderr] = changes.pick(["retcode", "stdout", "stderr"]);
        if retcode.is_null() || stdout.is_null() && stderr.is_null() {
            return None;
        }
        let [stdout, stderr] = [stdout, stderr].map(|text| general(&text.as_str().unwrap_or_default(), minion));
        Some(Self { exit: shorten(&clean_line(&retcode.text())), stdout, stderr })
    }
}

fn is_named_in(summary: &str, known: &Recognised) -> bool {
    let name = match known.scope {
        FaultScope::Remote if !known.subject.contains('/') => known.subject.split(':').next(),
        FaultScope::Remote => known.subject.rsplit('/').next(),
        // Jinja names only the last key of `pillar.shop.port`.
        FaultScope::Named if known.kind == "variable" => None,
        _ => Some(known.subject.as_str()),
    };
    name.is_none_or(|name| summary.contains(name))
}

fn first_sentences(text: &str) -> &str {
    if text.len() <= LONG_SUMMARY {
        return text;
    }
    let ends = text.match_indices(". ").map(|(at, _)| at + 1).take_while(|&end| end <= LONG_SUMMARY);
    ends.last().map_or(text, |end| &text[..end])
}

fn split(text: &str) -> Vec<String> {
    text.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// An error is mostly at the start or the end of a long output.
fn abridged(mut detail: Vec<String>) -> Arc<[String]> {
    if detail.len() > MOST_LINES {
        let left_out = MOST_LINES / 3..detail.len() - MOST_LINES * 2 / 3;
        detail.splice(left_out.clone(), [format!("... {} more lines ...", left_out.len())]);
    }
    detail.iter().map(|line| shorten(line)).collect()
}

fn shorten(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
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
