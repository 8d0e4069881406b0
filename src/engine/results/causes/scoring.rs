//! Scores the lines of a failure beside each other, and picks the one that explains it.

use super::absence::PACKAGE;
use super::lines::{OutputLine, Stream};
use super::order::Order;
use super::troubles::Scope;
use super::weights::LineFeature::{self, *};
use super::words::{Word, WordClass, file_name, is_program, is_script};

/// The lines of a longer output that are read, from its start and from its end.
const FIRST_LINES: usize = 200;
const LAST_LINES: usize = 2000;
/// A line of prose that is this long, and has no full stop, goes on in the next.
const WRAPPED: std::ops::Range<usize> = 55..100;
const LONGEST_PARAGRAPH: usize = 400;

/// The lines of a text, with a wrapped sentence as one, and with two messages on one line as two.
fn messages(text: &str) -> Vec<&str> {
    let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
    let mut start = 0;
    let mut is_open = false;
    for line in text.split('\n') {
        let end = start + line.len();
        let said = line.trim();
        let is_frame = said.starts_with("File \"") || said.starts_with("at ") && said.ends_with(')');
        let is_prose = said.split(' ').nth(2).is_some() && !said.contains(": ") && !is_frame;
        let goes_on =
            is_open && is_prose && said.starts_with(|first: char| first.is_lowercase() || "\"/".contains(first));
        let has_same_margin = |last: &std::ops::Range<usize>| {
            text[last.clone()].split(' ').next() == line.split(' ').next() && !line.starts_with(' ')
        };
        match spans.last_mut() {
            Some(last) if goes_on && !has_same_margin(last) && last.len() < LONGEST_PARAGRAPH => last.end = end,
            _ if said.is_empty() => {}
            // Salt joins a command's stdout and stderr with a space.
            _ => match line.find(" ERROR: ").filter(|&at| at > WRAPPED.start && !line[..at].ends_with([':', ']'])) {
                Some(at) => spans.extend([start..start + at, start + at + 1..end]),
                None => spans.push(start..end),
            },
        }
        let ends_in_word = said.ends_with(|last: char| last.is_lowercase() || last == ',');
        is_open = said.split(' ').nth(5).is_some()
            && !is_frame
            && ends_in_word
            && WRAPPED.contains(&line.len())
            && !said.contains("...")
            && !said.contains(" -");
        start = end + 1;
    }
    if spans.len() > FIRST_LINES + LAST_LINES {
        spans.drain(FIRST_LINES..spans.len() - LAST_LINES);
    }
    spans.into_iter().map(|span| &text[span]).collect()
}

/// The scored lines of the streams, in their order.
pub(super) fn scored<'a>(streams: &[(Stream, &'a str)], order: &Order) -> Vec<OutputLine<'a>> {
    let mut all = Vec::new();
    for &(stream, text) in streams {
        let mut lines: Vec<_> = messages(text).into_iter().map(|line| OutputLine::new(line, stream, order)).collect();
        mark_tracebacks(&mut lines);
        mark_usage(&mut lines);
        mark_by_neighbours(&mut lines);
        mark_survived(&mut lines, order);
        all.append(&mut lines);
    }
    let is_reason = |line: &OutputLine| line.is_verdict() && line.gives_reason() && line.stream == Stream::Errors;
    if all.iter().any(is_reason) {
        for line in &mut all {
            line.mark(BesideErrors, line.stream == Stream::Output);
        }
    }
    all
}

fn mark_tracebacks(lines: &mut [OutputLine]) {
    let mut frame: Option<(usize, String)> = None;
    let mut last_exception = None;
    let mut is_in_box = false;
    for at in 0..lines.len() {
        let line = &mut lines[at];
        // Python's `rich` draws a box around the frames.
        is_in_box = line.text.starts_with('╭') && line.text.contains("Traceback")
            || is_in_box && line.text.starts_with(['│', '╰']);
        if is_in_box {
            line.mark(Quoted, true);
        } else if let Some((file, place)) = line.text.strip_prefix("File \"").and_then(|rest| rest.split_once('"')) {
            frame =
                Some((line.indent, format!("{}, {}", file_name(file), place.rsplit(", ").next().unwrap_or_default())));
        } else if frame.as_ref().is_some_and(|(indent, _)| line.indent > *indent) {
            line.mark(Quoted, true);
        } else if let Some((_, place)) = frame.take() {
            line.frame = Some(place);
            line.mark(Alarm, true);
            last_exception = Some(at);
        } else if let Some(inner) = last_exception {
            let is_cause = line.text.starts_with("The above exception was the direct cause");
            let was_handled = line.text.starts_with("During handling of the above");
            let has_trouble = lines[inner].trouble.is_some();
            // A library often catches the system's error, and raises one in its own words.
            let is_reworded = was_handled && has_trouble && lines[at..].iter().all(|later| later.trouble.is_none());
            lines[inner].mark(Inner, is_cause || is_reworded);
            lines[inner].mark(Consequence, was_handled && !has_trouble);
        }
    }
}

/// A program that has complained often prints its help, which is full of words such as "fail" and "not".
fn mark_usage(lines: &mut [OutputLine]) {
    let is_heading = |line: &OutputLine| {
        line.words.first().is_some_and(|first| first.is("usage") && first.ends_clause)
            || line.words.last().is_some_and(|last| last.is("usage syntax") && last.ends_clause)
    };
    let Some(heading) = lines.iter().position(is_heading) else { return };
    let (before, help) = lines.split_at_mut(heading);
    if !before.iter().any(OutputLine::is_complaint) {
        return;
    }
    let has_level = |line: &OutputLine| line.words.iter().take(3).any(|it| it.says(WordClass::Alarm) && it.ends_clause);
    for line in help.iter_mut().take_while(|line| !has_level(line) && !line.has(SystemError)) {
        line.mark(Advice, true);
    }
}

fn mark_by_neighbours(lines: &mut [OutputLine]) {
    let mut has_alarm = false;
    let mut has_placed_error = false;
    // The last line that was not indented: what stands below it is of its kind.
    let mut head = 0;
    for at in 0..lines.len() {
        let is_pointed_at = lines.get(at + 1).is_some_and(|next| next.words.is_empty() && next.text.contains('^'));
        let is_under = lines[at].indent > lines[head].indent;
        let is_passed_on = |feature: &LineFeature| *feature != Quoted || lines[head].text.ends_with(':');
        let of_head = [Warning, Advice, Quoted].into_iter().filter(|it| is_under && lines[head].has(*it));
        let inherited: Vec<LineFeature> = of_head.filter(is_passed_on).collect();
        let is_under_heading = at > 0 && lines[at - 1].has(Alarm) && lines[at - 1].text.ends_with(':');
        let is_cause = is_under && lines[head].has(Inner) && lines[head].text.ends_with(':');
        if !is_under {
            head = at;
        }
        let line = &mut lines[at];
        for feature in inherited {
            line.mark(feature, !line.has(Alarm) || line.text.starts_with("http"));
        }
        let is_place =
            |word: &Word| word.place().is_some() || word.ends_clause && word.text.contains('/') && is_script(word.text);
        let opens_with_place = line.words.iter().take(2).any(is_place);
        line.mark(Quoted, is_pointed_at && !opens_with_place && !line.text.contains(": "));
        line.mark(Alarm, is_under_heading && line.gives_reason());
        line.mark(Inner, is_cause);
        if !line.is_complaint() || line.has(Consequence) {
            continue;
        }
        let is_placed_error = opens_with_place && line.has(Alarm);
        let is_telling_alarm = line.has(Alarm) && !line.has(Vague);
        let is_salts_own = line.gives_reason() || !line.has(Alarm);
        line.mark(Place, is_placed_error);
        line.mark(LaterError, is_placed_error && has_placed_error);
        line.mark(FirstAlarm, is_telling_alarm && !has_alarm);
        line.mark(OpensComment, at == 0 && line.stream == Stream::Comment && !line.has(Vague) && is_salts_own);
        has_placed_error |= is_placed_error;
        has_alarm |= is_telling_alarm;
    }
}

/// A script often goes on after an error. If another program later fails over something else, that is the fault.
fn mark_survived(lines: &mut [OutputLine], order: &Order) {
    let Some(last) = lines.iter().rposition(OutputLine::is_verdict) else { return };
    let (earlier, later) = lines.split_at_mut(last);
    let verdict = &later[0];
    for line in earlier.iter_mut().filter(|line| line.is_complaint() && !line.has(Inner)) {
        let last_speaker = verdict.words.first().map(|first| file_name(first.text));
        let is_anothers =
            line.speaker().is_some_and(|speaker| speaker != order.program && Some(speaker) != last_speaker);
        let shares_name =
            line.innermost().iter().any(|word| word.is_name() && verdict.text.contains(file_name(word.text)));
        let has_same_reason =
            line.text.rsplit(": ").next() == verdict.text.rsplit(": ").next() && !verdict.has(SystemError);
        // What follows a failed download or a full disk is rarely a fault of its own.
        let has_effects = line.trouble.as_ref().is_some_and(|(trouble, _)| {
            trouble.scope == Scope::Machine
                || trouble.is_remote() && (verdict.has(SystemError) || !verdict.has(Alarm) || verdict.has(Inability))
        });
        // A command of one step has no other step whose argument this could be.
        let is_of_argument = line.words.iter().any(|word| word.is_given && !word.is_path())
            && (order.is_one_step() || line.speaker().is_some_and(|speaker| order.last_step().starts_with(speaker)));
        line.mark(Survived, is_anothers && !shares_name && !has_same_reason && !has_effects && !is_of_argument);
    }
}

/// The first of several errors is the reason for the rest, and the last of several nested ones is the innermost. Where
/// nothing is called an error, the last word counts.
pub(super) fn explaining(lines: &[OutputLine]) -> Option<usize> {
    let best = lines.iter().map(OutputLine::score).max()?;
    let first = lines.iter().position(|line| line.score() == best)?;
    let line = &lines[first];
    let is_first_of_errors =
        (line.has(Alarm) || line.has(SystemError) || line.gives_reason() && line.speaker().is_some())
            && !line.has(Inner);
    // Python prints the innermost exception first.
    let is_first = is_first_of_errors || line.frame.is_some();
    let chosen = if is_first { first } else { lines.iter().rposition(|it| it.score() == best)? };
    let behind = lines.iter().position(|other| is_trouble_behind(other, &lines[chosen]));
    Some(behind.or_else(|| warning_behind(lines, chosen)).unwrap_or(chosen))
}

/// Some programs only warn of what they could not do, and then say no more than that they give up.
fn warning_behind(lines: &[OutputLine], verdict: usize) -> Option<usize> {
    if lines[verdict].gives_reason() || lines[verdict].has(OfArgument) {
        return None;
    }
    let refers_back = lines[verdict].words.iter().any(|word| word.is("above"));
    let is_of_failure = |line: &OutputLine| {
        let is_grave =
            line.trouble.as_ref().is_some_and(|(trouble, _)| trouble.scope != Scope::Path) && !line.has(Survived);
        let has_failed = line.trouble.is_some() || line.words.iter().any(|word| word.says(WordClass::Inability));
        let is_warning = line.words.first().is_some_and(|level| level.is("warn warning"));
        let is_behind = has_failed && (refers_back || line.has(OfArgument))
            || line.has(Reason) && lines[verdict].has(Vague) && line.has(Subject);
        line.has(Warning) && (is_grave || is_warning && is_behind)
    };
    let just_before = (0..verdict).rev().take_while(|&at| lines[at].is_aside());
    just_before.filter(|&at| is_of_failure(&lines[at])).max_by_key(|&at| lines[at].score())
}

/// Many programs only warn of the system's error, or print it among their progress, and then fail for what came of it.
fn is_trouble_behind(line: &OutputLine, verdict: &OutputLine) -> bool {
    let Some((trouble, _)) = &line.trouble else { return false };
    let is_of_argument = !verdict.has(Subject) && line.words.iter().any(|word| word.is_given);
    let is_played_down = line.has(Warning) || line.has(BesideErrors) || line.has(Survived) && is_of_argument;
    if verdict.trouble.is_some() || !is_played_down {
        return false;
    }
    let lacks_package = verdict.missing.as_ref().is_some_and(|(kind, _)| kind.name == PACKAGE);
    let says_no_more =
        !verdict.is_complaint() || verdict.has(Consequence) || verdict.has(Vague) && !verdict.gives_reason();
    let is_about = |word: &Word| word.is_path() && !is_program(word.text) && line.text.contains(word.text);
    match trouble.scope {
        Scope::Path => verdict.words.iter().any(is_about),
        _ => says_no_more || trouble.is_remote() && (lacks_package || is_of_argument),
    }
}
