//! Reads one line of a comment or of a command's output, for the features by which it is scored.

use super::absence::missing_in;
use super::order::Order;
use super::stamp::without_stamp;
use super::troubles::{NO_CONNECTION, Scope, Trouble, trouble_in};
use super::weights::LineFeature::{self, *};
use super::words::{Word, WordClass, file_name, is_program, is_script, words};
use crate::salt::fault::TRACEBACK;

/// Of a longer line, only this many bytes are scored.
const LONGEST_READ: usize = 2000;
const OPENS_ADVICE: &str = "hint note help see try please if usage tip consider perhaps did re-run rerun \
    alternatively otherwise maybe suggestion";
const ORDERS: &str = "fix run use check retry add install remove set ensure verify";
const REMOVALS: [&str; 4] = ["remove ", "delete ", "unlink", "kill: "];
/// Under an error, these lead to its reason.
const ARROWS: [&str; 3] = ["-> ", "╰─▶", "├─▶"];
const ADVICE: [&str; 7] = ["for more", "more details", "for help", "to see", "to learn", "can be found", "make sure"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Comment,
    Output,
    Errors,
}

#[derive(Debug, Clone)]
pub(super) struct OutputLine<'a> {
    /// It holds line breaks where a program wrapped a sentence.
    pub text: &'a str,
    pub words: Vec<Word<'a>>,
    /// With the offset at which the line tells of it.
    pub trouble: Option<(Trouble, usize)>,
    /// The kind and the name of what it says is not there, where it tells of no other trouble.
    pub missing: Option<(Trouble, &'a str)>,
    /// For a Python exception, the file and function that raised it.
    pub frame: Option<String>,
    pub stream: Stream,
    pub indent: usize,
    innermost_from: usize,
    features: Vec<LineFeature>,
}

impl<'a> OutputLine<'a> {
    pub fn new(whole: &'a str, stream: Stream, order: &Order) -> Self {
        let (text, level) = without_stamp(whole.trim());
        let text = text.trim_start_matches("- ").trim_start_matches(": ");
        let read = &text[..text.floor_char_boundary(LONGEST_READ)];
        let mut words = words(read);
        for word in &mut words {
            let may_be_name = word.class.is_none() || word.is_quoted;
            word.is_given = may_be_name && word.text.len() > 2 && order.has_argument(word.text);
        }
        let lower = read.to_ascii_lowercase();
        let trouble = trouble_in(&lower, &words);
        let mut indent = whole.len() - whole.trim_start().len();
        // Some programs put their level before every line, and indent after it.
        if let Some(level) = words.iter().take(2).find(|word| word.says(WordClass::Alarm) && !word.ends_clause) {
            let rest = read[level.at + level.text.len()..].trim_start_matches([']', '!']);
            indent += (rest.len() - rest.trim_start().len()).saturating_sub(1);
        }
        let (missing, frame, innermost_from) = Default::default();
        let features = Vec::from_iter(level);
        let mut line = Self { text, words, trouble, missing, frame, stream, indent, innermost_from, features };
        line.innermost_from = line.start_of_innermost();
        line.read_words();
        line.read_form(&lower);
        line
    }

    pub fn has(&self, feature: LineFeature) -> bool {
        self.features.contains(&feature)
    }

    pub fn mark(&mut self, feature: LineFeature, is_so: bool) {
        if is_so && !self.has(feature) {
            self.features.push(feature);
        }
    }

    pub fn score(&self) -> i32 {
        self.features.iter().map(|feature| feature.weight()).sum()
    }

    /// Whether it says why, and not only that or what.
    pub fn gives_reason(&self) -> bool {
        self.has(SystemError) || self.has(Reason) || self.has(Negation)
    }

    fn sounds_bad(&self) -> bool {
        self.gives_reason() || self.has(Alarm) || self.has(Inability) || self.has(Inner)
    }

    pub fn is_aside(&self) -> bool {
        self.has(Warning) || self.has(Advice) || self.has(Quoted)
    }

    pub fn is_complaint(&self) -> bool {
        self.sounds_bad() && !self.is_aside()
    }

    /// The program that put its name before the line.
    pub fn speaker(&self) -> Option<&'a str> {
        let first = self.words.first()?;
        let is_label = first.class.is_none_or(|class| class == WordClass::Commonplace) && first.text.len() > 1;
        let is_subject =
            first.is_quoted || first.place().is_some() || first.is_given && first.is_path() && !is_program(first.text);
        (first.ends_clause && is_label && !is_subject).then_some(file_name(first.text))
    }

    /// The words after the speaker, the place, the level and any errors that wrap the last.
    pub fn innermost(&self) -> &[Word<'a>] {
        &self.words[self.innermost_from..]
    }

    fn start_of_innermost(&self) -> usize {
        let mut start = 0;
        for (at, word) in self.words.iter().enumerate().take(self.words.len().saturating_sub(2)) {
            let is_level = word.says(WordClass::Alarm) && (word.ends_clause || at < 2 || self.is_bracketed(word));
            let is_stamp = !word.text.contains(char::is_alphabetic) || word.starts_with_placeholder();
            let is_label = word.ends_clause && (at == 0 || word.place().is_some() || is_script(word.text));
            if is_level || at == start && (is_stamp || is_label || word.is("line")) {
                start = at + 1;
            }
        }
        start
    }

    fn is_bracketed(&self, word: &Word) -> bool {
        self.text[..word.at].ends_with('[')
    }

    fn read_words(&mut self) {
        let mut found = Vec::new();
        for (at, word) in self.words.iter().enumerate().filter(|(_, word)| !word.is_quoted) {
            let before_is = |list: &str| at > 0 && self.words[at - 1].is(list);
            let next_is = |list: &str| self.words.get(at + 1).is_some_and(|next| next.is(list));
            let is_counted_as_none = before_is("0 no without") || next_is("0");
            let count = at.checked_sub(1).map(|before| &self.words[before]).filter(|it| !it.ends_clause && at < 4);
            // A line's number or a code is no count.
            let is_labelled =
                |it: &Word| self.text[..it.at].ends_with('=') || at > 1 && self.words[at - 2].is("line code");
            let is_count = |it: &Word| matches!(it.text.parse(), Ok(1..=99_u8)) && !is_labelled(it);
            let is_tally = !word.ends_clause && count.is_some_and(is_count);
            let refers_back = word.is("errors") && before_is("previous earlier above to has have had");
            let is_prose = before_is("this the an any these of") && !word.ends_clause;
            // apt's levels are single letters.
            let is_level = |letter: &str| at == 0 && word.ends_clause && word.text == letter;
            let feature = match word.class {
                _ if is_level("W") => Warning,
                _ if is_level("E") || word.text == "FAILED" && at < 2 => Alarm,
                Some(WordClass::Warning)
                    if found.is_empty() && (at < 3 || word.ends_clause || self.is_bracketed(word)) =>
                {
                    Warning
                }
                Some(WordClass::Alarm | WordClass::Reason) if is_tally || refers_back => Consequence,
                // In the middle of a sentence, "error" is no level.
                Some(WordClass::Alarm) if is_prose && !is_counted_as_none => Inability,
                Some(WordClass::Alarm) if !is_counted_as_none => Alarm,
                Some(WordClass::Inability) if !is_counted_as_none => Inability,
                Some(WordClass::Reason) if found.contains(&Consequence) && word.is("must") => Consequence,
                Some(WordClass::Reason) if !before_is("0 as") => Reason,
                Some(WordClass::Negation)
                    if next_is("found find such exist locate recognized recognised allowed supported") =>
                {
                    Reason
                }
                Some(WordClass::Negation) if before_is("could can did") && !next_is("match") => Inability,
                Some(WordClass::Negation) if next_is("recoverable complete") => Consequence,
                Some(WordClass::Negation) if !next_is("error errors problems failures") => Negation,
                Some(WordClass::Consequence) => Consequence,
                _ if word.is("find locate") && found.last() == Some(&Inability) => Reason,
                _ if word.is("too") && next_is("many few large long big small short open") => Reason,
                _ if word.is("but") && self.text[..word.at].ends_with(", ") => Reason,
                _ if word.is("returned") && next_is("status") => Consequence,
                _ if word.is("ignored ignoring skipping continuing retrying") => Survived,
                _ if at < 2 && (word.is("caused") && next_is("by") || word.is("cause reason") && word.ends_clause) => {
                    Inner
                }
                _ => continue,
            };
            found.push(feature);
        }
        // That a client could not connect is less than a further line may say of why.
        let has_trouble = self.trouble.as_ref().is_some_and(|(trouble, _)| trouble.name != NO_CONNECTION);
        if self.trouble.is_some() && !has_trouble {
            found.push(Negation);
        }
        // One system error is as good a reason as another, whichever words it happens to have.
        if self.trouble.as_ref().is_some_and(|(trouble, _)| trouble.speaks_for_itself()) {
            found.push(Reason);
        }
        let has_reason = found.contains(&Reason);
        let has_negation = found.contains(&Negation);
        for feature in found {
            // Each line counts for the best that it has, so that a wordy one does not outrank a plain one.
            let is_outdone = match feature {
                Negation => has_reason || has_trouble,
                Inability => has_reason || has_negation || has_trouble,
                Consequence => has_reason || has_trouble,
                _ => false,
            };
            self.mark(feature, !is_outdone);
        }
        self.mark(SystemError, has_trouble);
        self.mark(OfMachine, self.trouble.as_ref().is_some_and(|(trouble, _)| trouble.scope == Scope::Machine));
    }

    fn read_form(&mut self, lower: &str) {
        let inner = self.innermost();
        // A level and a name, as in "ERROR: /srv/a.tgz", is a heading for the reason.
        let is_heading = matches!(inner, [level, name] if level.says(WordClass::Alarm) && name.is_path());
        let is_vague = is_heading || is_vague(inner);
        let ends_in_status =
            matches!(inner, [.., label, code] if label.is("error code status") && code.text.parse::<u8>().is_ok());
        let opens_guesses = matches!(inner, [doubt, _] if doubt.is("probable possible likely")) && lower.ends_with(':');
        let has_name = inner.iter().any(|word| word.is_name() && word.place().is_none());
        let first_sentence = lower.split(". ").next().unwrap_or(lower);
        let is_imperative = matches!(inner, [verb, object, ..] if verb.is(ORDERS) && (object.is_quoted || object.is("the a your that it with")));
        let is_addressed = matches!(inner, [you, verb, ..] if you.is("you") && verb.is("can may might should could"));
        let is_advice = is_addressed
            || opens_guesses
            || is_imperative && !self.has(Inability)
            || inner.first().is_some_and(|first| first.is(OPENS_ADVICE))
            || self.words.iter().take(2).any(|word| word.ends_clause && word.is(OPENS_ADVICE))
            || !self.has(Reason) && (lower.ends_with('?') || ADVICE.iter().any(|words| first_sentence.contains(words)));
        // What is to be removed is gone already, or what is to be made is there.
        let is_so_already = lower.contains("no such") && REMOVALS.iter().any(|verb| lower.contains(verb))
            || lower.contains("create directory") && lower.contains("exists");
        self.mark(Consequence, ends_in_status && !self.gives_reason());
        self.mark(Advice, is_advice && self.trouble.is_none());
        let does_otherwise =
            self.words.iter().skip_while(|word| !word.text.ends_with("ing")).any(|word| word.is("instead"))
                || ["falling back", "using default"].iter().any(|words| lower.contains(words));
        self.mark(Survived, is_so_already || does_otherwise && !self.has(Alarm));
        self.mark(Quoted, self.is_quoted_matter());
        let sounds_bad = self.sounds_bad();
        let has_no_connection = self.trouble.as_ref().is_some_and(|(trouble, _)| trouble.name == NO_CONNECTION);
        self.mark(Vague, sounds_bad && is_vague && !has_no_connection);
        if self.trouble.is_none() {
            self.missing = missing_in(self.text, &self.words);
        }
        self.mark(Absence, sounds_bad && self.missing.is_some());
        let is_argument =
            |word: &Word| word.is_given && !word.text.starts_with('-') && Some(word.text) != self.speaker();
        let names_argument = self.words.iter().any(is_argument);
        self.mark(OfArgument, sounds_bad && names_argument);
        self.mark(Inner, sounds_bad && self.indent > 0 && ARROWS.iter().any(|arrow| self.text.starts_with(arrow)));
        self.mark(Subject, sounds_bad && has_name && !is_heading);
    }

    fn is_quoted_matter(&self) -> bool {
        let text = self.text;
        let after_number = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ' ');
        let opens_frame = matches!(self.innermost(), [first, _, ..] if first.text == "at" || first.text == "from");
        let is_frame = opens_frame && (self.indent > 0 || text.ends_with(')')) && text.contains([':', '(']);
        let is_field =
            self.indent > 0 && text.ends_with([',', '\'', '{']) && self.words.len() <= 3 && text.contains(": ");
        let opens_frames = text.ends_with(':')
            && matches!(&self.words[..], [last] | [_, last] if last.is("traceback backtrace trace"));
        let openings = ["+ ", "File \"", "LINE ", "... ", "#0 ", "#1 "];
        is_frame
            || text.contains(":in ") && text.ends_with('\'') && !text.contains("': ")
            || is_field
            || self.words.is_empty()
            || after_number.starts_with('|')
            || text.ends_with(TRACEBACK)
            || opens_frames
            || text.ends_with(" exception:")
            || text.ends_with(" another exception occurred:")
            || openings.iter().any(|opening| text.starts_with(opening))
    }

    /// Whether it says that something is wrong in its own right, and not what could not be done because of it.
    pub fn is_verdict(&self) -> bool {
        let is_statement = self.has(Reason) || self.has(SystemError) || self.has(Alarm) && !self.has(Inability);
        is_statement
            && self.indent == 0
            && !self.is_aside()
            && ![Vague, Consequence, Survived].iter().any(|it| self.has(*it))
    }
}

/// Whether the words could be said of unrelated failures, as "Health check failed" could.
pub(super) fn is_vague(words: &[Word]) -> bool {
    let own = || words.iter().filter(|word| word.place().is_none());
    let ends_in_name = matches!(words, [_, .., label, last] if label.ends_clause && last.is_rare());
    !ends_in_name && !own().any(Word::is_name) && own().filter(|word| word.is_rare()).nth(1).is_none()
}
