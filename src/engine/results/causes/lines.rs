//! Finds, in a comment or a command's output, the line that explains the failure.

/// The lines of a longer output that are read, from its start and from its end.
const FIRST_LINES: usize = 200;
const LAST_LINES: usize = 2000;
const MOST_COMPARED: usize = 12;
/// A line that ends in a colon takes in the lines after it, until it is this long.
const CONTINUED_UP_TO: usize = 100;

/// What tools print around any failure. Each is compared with the start of a line, in lower case.
const BOILERPLATE: &str = "+ |a complete log|check_cmd execution failed|collect2:|compilation terminated|dmesg(1)|\
    dpkg: error processing|e: some index files|e: sub-process|e: unable to correct problems|errors were encountered|\
    emitted 'error' event|throw er;|fatal: could not read from remote|giving up|hint:|note:|[notice]|npm error a complete log|npm error code|npm error errno|npm err! code|\
    please make sure you have|and the repository exists|problem encountered installing|running as unit|\
    running scope as unit|see \"|see '|see system logs|tar: error is not recoverable|tar: exiting with|\
    tar: child returned|try '|usage:";
const WARNINGS: &str = "warning warn w deprecation deprecated notice info debug";
const ALARMS: &str = "error errors err e fatal failed failure failures fail fails emerg crit critical panic exception \
    aborted aborting abort";
const REASONS: &str = "cannot can't couldn't unable denied refused undefined unknown invalid missing expired rejected \
    unexpected unmet conflict conflicts conflicting mismatch timed timeout corrupt corrupted unsupported unrecognized \
    must exceeded forbidden unauthorized unavailable unreachable illegal bad wrong already locked killed segmentation \
    insufficient incompatible malformed duplicate doesn't isn't needs requires";
const NEGATIONS: &str = "no not never";
/// With the lists above, the words that could be said of any failure.
const COMMONPLACE: &str = "a an the is was has have be been to of in on at for with and or but it this that could did \
    does found command state step job task script check check_cmd health test tests build run running execution exit \
    exited code status returned return non-zero see log logs above details occurred something went determined out \
    after seconds permission operation connection fault core dumped syntax line near argument input output ready false \
    file directory such please try again result";

/// How much a line says about why something failed, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Boilerplate,
    Warning,
    Plain,
    /// Such as "Build failed".
    BareAlarm,
    Negation,
    Alarm,
    Reason,
    AlarmWithReason,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct OutputLine<'a> {
    pub text: &'a str,
    pub weight: Weight,
    indent: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WordClass {
    Warning,
    Alarm,
    Reason,
    Negation,
    Commonplace,
}

fn class_of(word: &str) -> Option<WordClass> {
    use WordClass::{Alarm, Commonplace, Negation, Reason, Warning};
    static CLASSES: std::sync::LazyLock<foldhash::HashMap<&str, WordClass>> = std::sync::LazyLock::new(|| {
        let lists = [
            (WARNINGS, Warning),
            (ALARMS, Alarm),
            (REASONS, Reason),
            (NEGATIONS, Negation),
            (COMMONPLACE, Commonplace),
        ];
        lists.into_iter().flat_map(|(list, class)| list.split(' ').map(move |word| (word, class))).collect()
    });
    CLASSES.get(word).copied()
}

/// Only white space and colons part words, so that `-Werror` and `error_log.c` do not read as "error".
fn words(lower_case: &str) -> impl Iterator<Item = &str> {
    let words = lower_case.split([' ', ':', '=', '\n', '[']);
    words.map(|word| word.trim_matches(|letter: char| "()]'\",.;!*".contains(letter))).filter(|word| !word.is_empty())
}

/// Whether the text could be said of unrelated failures, as "Health check failed" could.
pub(super) fn is_vague(text: &str) -> bool {
    let is_particular = |word: &&str| class_of(word).is_none() && word.contains(char::is_alphabetic);
    words(&text.to_lowercase()).filter(is_particular).nth(1).is_none()
}

fn weigh(line: &str) -> Weight {
    let lower = line.to_lowercase();
    let is_make = lower.starts_with("make") && (lower.contains("] error ") || lower.contains("ing directory"));
    let is_stack_frame = lower.starts_with("at ") && lower.contains('(') && lower.ends_with([')', '{']);
    if is_make
        || is_stack_frame
        || lower == "errors:"
        || BOILERPLATE.split('|').any(|opening| lower.starts_with(opening))
    {
        return Weight::Boilerplate;
    }
    let words: Vec<&str> = words(&lower).collect();
    let mut alarm = false;
    let mut reason = false;
    let mut negation = false;
    for (at, &word) in words.iter().enumerate() {
        let before = at.checked_sub(1).map_or("", |at| words[at]);
        let is_zero = ["0", "no", "without"].contains(&before)
            || [": 0", "=0"]
                .iter()
                .any(|zero| words.get(at + 1) == Some(&"0") && lower.contains(&format!("{word}{zero}")));
        let next = words.get(at + 1).copied().unwrap_or_default();
        match class_of(word) {
            // apt's "E:" and "W:" count only at the start.
            _ if word.len() == 1 && at > 0 => {}
            Some(WordClass::Warning) if !alarm && !reason && !negation => return Weight::Warning,
            Some(WordClass::Alarm) => alarm |= !is_zero,
            Some(WordClass::Reason) => reason |= before != "0",
            Some(WordClass::Negation) if ["found", "such", "exist"].contains(&next) || before == "could" => {
                reason = true
            }
            Some(WordClass::Negation) => negation |= class_of(next) != Some(WordClass::Alarm),
            // The name of an exception, such as `ValueError`.
            None if word.ends_with("error") || word.ends_with("exception") => alarm |= !word.starts_with('-'),
            _ => {}
        }
    }
    match (alarm, reason, negation) {
        (true, true, _) | (true, _, true) => Weight::AlarmWithReason,
        (false, true, _) => Weight::Reason,
        (true, false, false) if is_vague(line) => Weight::BareAlarm,
        (true, false, false) => Weight::Alarm,
        (false, false, true) => Weight::Negation,
        (false, false, false) => Weight::Plain,
    }
}

/// The lines that say anything of their own. If all are boilerplate, then those.
pub(super) fn weighed(text: &str) -> Vec<OutputLine<'_>> {
    let mut all: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    if all.len() > FIRST_LINES + LAST_LINES {
        all.drain(FIRST_LINES..all.len() - LAST_LINES);
    }
    let weighed = all.into_iter().map(|line| {
        let text = line.trim().trim_start_matches("- ");
        OutputLine { text, weight: weigh(text), indent: line.len() - line.trim_start().len() }
    });
    let mut lines: Vec<_> = weighed.collect();
    if heaviest(&lines) > Weight::Boilerplate {
        lines.retain(|line| line.weight > Weight::Boilerplate);
    }
    lines
}

pub(super) fn heaviest(lines: &[OutputLine]) -> Weight {
    lines.iter().map(|line| line.weight).max().unwrap_or(Weight::Boilerplate)
}

/// The lines of stderr, unless the reason is more likely in stdout.
pub(super) fn of_streams<'a>(stdout: &'a str, stderr: &'a str) -> Vec<OutputLine<'a>> {
    let errors = weighed(stderr);
    if heaviest(&errors) >= Weight::Negation {
        return errors;
    }
    let printed = weighed(stdout);
    if heaviest(&errors) >= Weight::Plain && heaviest(&printed) < Weight::Alarm {
        return errors;
    }
    [printed, errors].concat()
}

/// The first of several errors is the reason for the rest. Where nothing is called an error, the last word counts.
pub(super) fn explaining(lines: &[OutputLine]) -> Option<usize> {
    let weight = heaviest(lines);
    let is_it = |line: &OutputLine| line.weight == weight;
    if matches!(weight, Weight::Alarm | Weight::AlarmWithReason) {
        lines.iter().position(is_it)
    } else {
        lines.iter().rposition(is_it)
    }
}

/// One line, with its neighbours where it cannot be understood alone.
pub(super) fn in_context(lines: &[OutputLine], at: usize) -> String {
    let mut said = lines[at].text.to_owned();
    if said.ends_with(':') {
        for next in &lines[at + 1..] {
            if said.len() < CONTINUED_UP_TO {
                said.extend([" ", next.text]);
            }
        }
    } else if lines[at].weight == Weight::BareAlarm && at > 0 && lines[at - 1].weight == Weight::Plain {
        said = format!("{} / {said}", lines[at - 1].text);
    }
    said
}

fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_digit())
}

/// The lines that tell this failure from others: all that sound bad, what continues them, and, unless the explaining
/// line is beyond doubt, its neighbour and the last line. Progress and warnings are left out.
pub(super) fn compared(lines: &[OutputLine], explaining: usize) -> String {
    const LAST_PLAIN_LINES: usize = 4;
    let weight = lines[explaining].weight;
    let mut kept: Vec<&str> = Vec::new();
    let mut continued: Option<&OutputLine> = None;
    for (at, line) in lines.iter().enumerate() {
        continued = continued.filter(|head| line.indent > head.indent || head.text.ends_with(':'));
        let is_near = match weight {
            Weight::AlarmWithReason => false,
            Weight::Reason => at + 1 == lines.len(),
            Weight::Alarm | Weight::Negation => at + 1 == lines.len() || at + 1 == explaining,
            _ => at + LAST_PLAIN_LINES >= lines.len() || at + 1 == explaining,
        };
        let is_telling = line.weight >= Weight::BareAlarm || at == explaining;
        let is_wanted = is_telling || continued.is_some() || is_near && line.weight >= Weight::Plain;
        // Of "attempt 1 failed", "attempt 2 failed" and so on, the first stands for all.
        let is_repeat = || kept.iter().any(|earlier| letters(earlier).eq(letters(line.text)));
        if at == explaining || is_wanted && kept.len() < MOST_COMPARED && !is_repeat() {
            kept.push(line.text);
        }
        if is_telling && continued.is_none() {
            continued = Some(line);
        }
    }
    kept.join("\n")
}
