//! Says what went wrong in one failure, apart from where it showed.

use std::cmp::Reverse;
use std::sync::Arc;

use super::absence::{PILLAR_KEY, SOURCE};
use super::circumstances::Circumstances;
use super::excerpts::{self, unwrapped};
use super::failure_text::{CommandOutput, FailureText, general};
use super::line_mark::line_mark;
use super::lines::{OutputLine, Stream};
use super::order::Order;
use super::reason::Reason;
use super::salt_errors;
use super::scoring;
use super::subjects;
use super::template::{Location, TemplateError, template_error};
use super::traceback::folded_traceback;
use super::troubles::{Scope, Trouble};
use super::variation::{Comparable, MayVary};
use super::weights::LineFeature;
use super::words::file_name;
use crate::engine::results::normalize::{
    holds_plain_id, without_distinct_id, without_line_numbers, without_particulars, without_passing, without_word,
};
use crate::salt::fault::{Fault, PILLAR_HEADING};
use crate::salt::text::clean_line;

const LONGEST_LINE: usize = 1000;
const LONG_SUMMARY: usize = 200;
const MOST_LINES: usize = 24;
/// A comment of at most this many lines is Salt's own sentence, and is shown whole.
const SHORT_COMMENT: usize = 2;
/// How many of a command's complaints may turn out to be harmless.
const MOST_ALTERNATIVES: usize = 3;

/// Safe to show: it holds no control codes. The wording that explains best sorts first.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wording {
    /// That of the explaining line.
    pub score: Reverse<i32>,
    pub summary: String,
    /// Such as ` (exit 1)`, which follows the summary.
    pub ending: String,
    /// What stands for the summary where the failures of one cause are worded in several ways.
    pub gist: Option<String>,
    pub evidence: Arc<[String]>,
    pub detail: Arc<[String]>,
    pub location: Option<Location>,
    pub missing_source: Option<String>,
    pub fault: Arc<Fault>,
    pub reason: Arc<Reason>,
    pub is_health_check: bool,
}

impl Wording {
    pub fn heap_bytes(&self) -> usize {
        let lines = self.detail.iter().chain(self.evidence.iter());
        size_of::<Self>()
            + self.fault.heap_bytes()
            + self.reason.heap_bytes()
            + self.summary.len()
            + lines.map(|line| line.len() + size_of::<String>()).sum::<usize>()
    }
}

#[derive(Clone)]
pub(super) struct FaultDiagnosis {
    pub what: Comparable,
    pub wording: Arc<Wording>,
    /// The mark of the explaining line, and what holds if the state prints that line where it passes too.
    otherwise: Option<(u64, Arc<FaultDiagnosis>)>,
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
        let detail = std::iter::once(clean_line(call).into_owned()).chain(answer).map(|line| shorten(&line)).collect();
        let reason = Arc::new(Reason { is_explained: true, ..Reason::default() });
        let wording = Wording { summary, detail, reason, is_health_check: true, ..Wording::default() };
        Self { what, wording: Arc::new(wording), otherwise: None }
    }

    pub fn of(text: &FailureText) -> Self {
        let fault = Arc::new(Fault::parse(&text.comment));
        let order = Order::new(&text.name, text.command.is_some());
        let Some(command) = &text.command else { return of_comment(text, &fault, &order).finish(text, &fault) };
        let said = if command.stderr.is_empty() { &command.stdout } else { &command.stderr };
        let inner = Fault::parse(said);
        if let Some(error) = template_error(&inner) {
            return of_template(error, &inner).of_command(text, command).finish(text, &fault);
        }
        let streams = [(Stream::Output, command.stdout.as_str()), (Stream::Errors, command.stderr.as_str())];
        of_output(text, command, scoring::scored(&streams, &order), &order, &fault, MOST_ALTERNATIVES)
    }

    /// Each explaining line in turn, with the diagnosis that holds if it is harmless.
    pub fn alternatives(&self) -> impl Iterator<Item = (u64, &Arc<Self>)> {
        std::iter::successors(self.otherwise.as_ref(), |(_, next)| next.otherwise.as_ref())
            .map(|(mark, next)| (*mark, next))
    }
}

/// A diagnosis in the making.
#[derive(Default)]
struct Explanation {
    summary: String,
    score: i32,
    evidence: Vec<String>,
    detail: Vec<String>,
    /// What is compared if the fault is of no known kind.
    compared: String,
    /// What else must be the same then: the files and servers that the command was given.
    tried: String,
    has_settings: bool,
    reason: Reason,
    location: Option<Location>,
}

fn of_output(
    text: &FailureText,
    command: &CommandOutput,
    mut lines: Vec<OutputLine>,
    order: &Order,
    fault: &Arc<Fault>,
    alternatives: usize,
) -> FaultDiagnosis {
    let best = scoring::explaining(&lines);
    let mut explanation = of_lines(&lines, best, order);
    let reads_stdout = best.is_some_and(|best| lines[best].stream == Stream::Output);
    let shown = [if reads_stdout { command.stdout.as_str() } else { "" }, &command.stderr];
    explanation.detail = shown.into_iter().flat_map(detail_of).collect();
    if let Some(signal) = signal_of(&command.exit)
        && best.is_none_or(|best| !lines[best].is_complaint())
    {
        // Whatever it printed last is only how far it had come.
        explanation.summary = format!("Killed by {signal}: {}", text.name.lines().next().unwrap_or_default());
        explanation.compared = signal.to_owned();
        explanation.reason = Reason::of_order(order);
    }
    let mut diagnosis = explanation.of_command(text, command).finish(text, fault);
    if let Some(best) = best
        && alternatives > 0
    {
        let mark_of = |line: &OutputLine| line_mark(&text.id, line.text.lines().next().unwrap_or_default());
        let mark = mark_of(&lines[best]);
        lines.retain(|line| !line.is_complaint() || mark_of(line) != mark);
        let is_reason = |line: &OutputLine| {
            line.is_complaint()
                && !line.has(LineFeature::Consequence)
                && (line.gives_reason() || !line.has(LineFeature::Vague))
        };
        let last_word = lines.get(best..).and_then(<[_]>::last).filter(|line| line.stream == Stream::Errors);
        if lines.iter().any(is_reason) || last_word.is_some_and(|line| !line.is_aside() && !line.is_complaint()) {
            diagnosis.otherwise =
                Some((mark, Arc::new(of_output(text, command, lines, order, fault, alternatives - 1))));
        }
    }
    diagnosis
}

/// A shell gives 128 more than the signal, and Python its negative.
fn signal_of(exit: &str) -> Option<&'static str> {
    match exit {
        "134" | "-6" => Some("SIGABRT"),
        "137" | "-9" => Some("SIGKILL"),
        "139" | "-11" => Some("SIGSEGV"),
        "143" | "-15" => Some("SIGTERM"),
        _ => None,
    }
}

fn of_lines(lines: &[OutputLine], best: Option<usize>, order: &Order) -> Explanation {
    let Some(best) = best else {
        return Explanation { reason: Reason::of_order(order), ..Explanation::default() };
    };
    let line = &lines[best];
    let compared = excerpts::compared(lines, best);
    let summary = excerpts::in_context(lines, best);
    let mut texts: Vec<&str> = compared.iter().map(|line| line.text).collect();
    texts.extend(line.frame.as_deref());
    let texts = texts.join("\n");
    let finding = subjects::find(lines, best, order);
    let circumstances = Circumstances::new(lines, best, &compared, finding.as_ref(), order);
    Explanation {
        score: line.score(),
        evidence: excerpts::evidence(lines, &summary),
        summary,
        tried: circumstances.beyond(&texts),
        has_settings: !circumstances.settings.is_empty() || !circumstances.arguments.is_empty(),
        compared: texts,
        reason: Reason::of_line(line, &compared, finding, &circumstances, order),
        ..Explanation::default()
    }
}

fn of_comment(text: &FailureText, fault: &Fault, order: &Order) -> Explanation {
    if let Some(error) = template_error(fault) {
        return of_template(error, fault);
    }
    let comment = text.comment.as_str();
    let of_pillar = comment.strip_prefix(PILLAR_HEADING);
    let lines = scoring::scored(&[(Stream::Comment, of_pillar.unwrap_or(comment))], order);
    let best = scoring::explaining(&lines);
    let mut explanation = of_lines(&lines, best, order);
    explanation.detail = detail_of(comment);
    let is_checked = comment.starts_with("check_cmd execution failed\n");
    let is_salts_own = !is_checked && lines.iter().all(|line| line.frame.is_none());
    let whole: Vec<String> = lines.iter().map(unwrapped).collect();
    if of_pillar.is_some() {
        explanation.summary = format!("Pillar: {}", whole.join(" "));
    } else if is_salts_own && lines.len() <= SHORT_COMMENT {
        let said =
            lines.iter().filter(|line| !line.has(LineFeature::Advice) || line.text == lines[best.unwrap_or(0)].text);
        explanation.summary = said.map(unwrapped).collect::<Vec<_>>().join(" ");
    } else if explanation.reason.is_vague
        && explanation.reason.subject.is_empty()
        && !text.name.is_empty()
        && is_salts_own
    {
        // Such as apt's "you have held broken packages", which is the same whatever is broken.
        explanation.summary = format!("{} ({})", explanation.summary, text.name);
    }
    // Salt prints no progress, so all of a comment counts unless it quotes a long output.
    if is_salts_own && lines.len() <= MOST_LINES / 3 {
        explanation.compared = whole.join("\n");
    }
    explanation.summary = first_sentences(&explanation.summary).to_owned();
    if let Some((finding, summary)) = salt_errors::recognise(comment, &text.name, fault) {
        explanation.reason = Reason::of_subject(finding.trouble, &finding.subject);
        if let Some(summary) = summary {
            explanation.summary = summary;
            explanation.evidence.clear();
        }
    }
    explanation
}

fn of_template(error: TemplateError, fault: &Fault) -> Explanation {
    let reason = match &error.missing {
        Some(("variable", path)) if path.starts_with("pillar.") => {
            Reason::of_subject(Trouble::new(Scope::Named, PILLAR_KEY), &path["pillar.".len()..].replace('.', ":"))
        }
        Some((kind, name)) => Reason::of_subject(Trouble::new(Scope::Named, *kind), name),
        None => {
            // A function that a template calls can fail as a state does.
            let order = Order::new("", false);
            let lines = scoring::scored(&[(Stream::Comment, fault.problem())], &order);
            let finding = lines.first().and_then(|_| subjects::find(&lines, 0, &order));
            match finding.filter(|found| found.trouble.scope < Scope::Local) {
                Some(found) => Reason::of_subject(found.trouble, &found.subject),
                None => Reason { is_explained: true, ..Reason::default() },
            }
        }
    };
    let TemplateError { summary, evidence, detail, compared, location, .. } = error;
    Explanation { summary, evidence, detail, compared, reason, location, ..Explanation::default() }
}

impl Explanation {
    /// A command's comment says only that it ran: the fault is in its exit code and output.
    fn of_command(mut self, text: &FailureText, command: &CommandOutput) -> Self {
        let exit = &command.exit;
        if self.summary.is_empty() {
            self.summary =
                format!("No output (exit {exit}): {}", text.comment.strip_suffix(" run").unwrap_or(&text.comment));
        }
        self.detail.splice(..0, split(format!("{}, exit {exit}", text.comment).trim_start_matches(", ")));
        self
    }

    fn comparable(&self, text: &FailureText) -> Comparable {
        let name = text.plain_id.map_or(text.name.as_str().into(), |id| without_word(&text.name, id));
        let site = (&text.id, text.function, without_particulars(&name));
        if let Some(trouble) = self.reason.known_trouble() {
            let may_vary = if trouble.scope == Scope::Path { MayVary::RandomNames } else { MayVary::OwnNames };
            return Comparable::new(site, &trouble.name, &self.reason.subject, may_vary, text.plain_id);
        }
        // An address or a setting may be each minion's own, but two states that name two mean two things.
        let may_be_own = self.has_settings || without_particulars(&self.tried) != self.tried;
        // Words that any failure could say are one fault only where the same thing was tried.
        let tried = if self.reason.is_vague {
            let exit = text.command.as_ref().map(|command| &command.exit);
            let state = if self.has_settings { &*text.id } else { "" };
            format!("{} {} {exit:?}{state}", text.name, without_line_numbers(&self.tried))
        } else if may_be_own {
            format!("{} {}", self.tried, text.id)
        } else {
            format!("{} {}", self.tried, self.reason.subject)
        };
        let compared = without_particulars(&self.compared);
        Comparable::new(
            site,
            &without_particulars(&tried),
            &without_line_numbers(&compared),
            MayVary::Anything,
            text.plain_id,
        )
    }

    fn finish(self, text: &FailureText, fault: &Arc<Fault>) -> FaultDiagnosis {
        let what = self.comparable(text);
        let Self { mut summary, score, evidence, detail, reason, location, .. } = self;
        let subject = reason.subject.as_str();
        let gist =
            reason.known_trouble().filter(|trouble| trouble.speaks_for_itself()).map(|trouble| match trouble.scope {
                _ if subject.is_empty() => trouble.name.to_string(),
                Scope::Port => format!("{}: port {subject}", trouble.name),
                _ => format!("{}: {subject}", trouble.name),
            });
        if reason.trouble.as_ref().is_some_and(|trouble| !is_named_in(&summary, trouble, subject))
            && !fault.is_render_error
        {
            summary = format!("{} ({subject})", summary.trim_end());
        }
        let printed = text.command.as_ref().filter(|command| !command.stdout.is_empty() || !command.stderr.is_empty());
        let is_source = reason.trouble.as_ref().is_some_and(|trouble| trouble.name == SOURCE);
        let wording = Wording {
            score: Reverse(score),
            summary: shorten(&clean_line(summary.trim())),
            ending: printed.map(|command| format!(" (exit {})", command.exit)).unwrap_or_default(),
            gist: gist.map(|gist| shorten(&clean_line(&gist))),
            evidence: evidence.iter().map(|line| shorten(&clean_line(line))).collect(),
            detail: abridged(detail),
            fault: Arc::clone(fault),
            location,
            missing_source: is_source.then(|| shorten(subject)),
            reason: Arc::new(reason),
            is_health_check: false,
        };
        FaultDiagnosis { what, wording: Arc::new(wording), otherwise: None }
    }
}

fn is_named_in(summary: &str, trouble: &Trouble, subject: &str) -> bool {
    let summary = without_passing(summary);
    match trouble.scope {
        Scope::Resource | Scope::Content => summary.contains(file_name(subject)),
        _ => subject.split([':', ',']).all(|part| summary.contains(part.trim()) || ["80", "443"].contains(&part)),
    }
}

fn detail_of(text: &str) -> Vec<String> {
    folded_traceback(text).unwrap_or_else(|| split(text))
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
    if line.len() <= LONGEST_LINE {
        return line.to_owned();
    }
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}
