//! Splits a line into words, and tells the English that any failure could use from the names of things.

use std::sync::LazyLock;

use foldhash::HashMap;
use smol_str::StrExt;

use crate::engine::results::normalize::without_passing;

const WARNINGS: &str = "warning warn deprecation deprecated notice info debug";
const ALARMS: &str = "error errors err fatal emerg alert severe crit critical panic panicked exception abort traceback";
const INABILITIES: &str = "cannot can't couldn't unable failed failure failures fail fails problem problems";
const REASONS: &str = "denied refused undefined undeclared unbound unknown invalid missing expired rejected expected \
    expecting unexpected unmet conflict conflicts conflicting mismatch timed timeout corrupt corrupted damaged truncated \
    unsupported unrecognized must exceeded exceeds forbidden unauthorized unavailable unreachable illegal bad wrong \
    incorrect already locked killed segmentation insufficient incompatible malformed duplicate violates needs requires \
    required untrusted self-signed revoked premature absent declined unreadable unsafe insecure dubious ambiguous deadlock overwritten authentication \
    authorization syntax unterminated exhausted overflow unresolved outdated obsolete disabled prohibited unmerged \
    nonexistent non-existent";
const NEGATIONS: &str = "no not never nothing doesn't isn't don't didn't wasn't won't hasn't";
const CONSEQUENCES: &str = "exit exiting exited terminated terminating aborted aborting giving stopping shutting non-zero \
    nonzero recoverable encountered occurred incomplete";
/// Plurals and forms in -ed and -ing count too.
const COMMONPLACE: &str = "a an the is are was were has have had be been to of in on at for with without and or but it its \
    this that these there some any all one more other could can did do does will may you your from by as into while when \
    because due than then so if up out after before now still only again here above below following follows please try see \
    such found find exist available present known defined set named name match command state step job task script check \
    check_cmd health test build run running execution execute process sub-process child program code status return result \
    log detail additional something went determined second permission operation connection connect contact fault core dump \
    line column position char near argument option input output ready false true null file directory folder path open read \
    write written load create access stat get got fetch download install start stop make target rule remote repository \
    server host port address request response url http https index package list source config configuration setting value \
    key type format data database archive user group password certificate id version default main master base parse parser \
    token end character property string number object valid correct held broken destination processing system errno \
    cause caused reason message unit scope service manage use used apply update complete finish done stdin stdout stderr \
    thread application internal external resolve verify verification too many time attempt retry recipe compilation \
    json yaml xml zip gzip tar ssl tls tcp i/o os entity section daemon pid pidfile memory heap space";
/// A file with such an ending is a program's own, so it says where a fault showed and not what it is about.
const SCRIPT_ENDINGS: &str = "sh bash py rb js mjs cjs ts pl pm php lua tcl jar java go rs c cc cpp";
/// What we write for a thing that differs by chance. Any other word in such brackets is the program's.
const PLACEHOLDERS: &str = "<address> <duration> <hash> <id> <jid> <n> <name> <pid> <pointer> <thread> <time> <tmp>";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WordClass {
    Warning,
    /// It says that something is wrong.
    Alarm,
    /// It says what could not be done, and not why.
    Inability,
    Reason,
    Negation,
    /// It says what came of an error.
    Consequence,
    Commonplace,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Word<'a> {
    /// Without quotes and punctuation.
    pub text: &'a str,
    /// Its offset in the line.
    pub at: usize,
    pub is_quoted: bool,
    /// A colon follows it.
    pub ends_clause: bool,
    /// The state's command has it too, as an argument.
    pub is_given: bool,
    /// None for a word that we do not know.
    pub class: Option<WordClass>,
}

pub(super) fn is_one_of(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

pub(super) fn class_of(word: &str) -> Option<WordClass> {
    use WordClass::{Alarm, Commonplace, Consequence, Inability, Negation, Reason, Warning};
    static CLASSES: LazyLock<HashMap<&str, WordClass>> = LazyLock::new(|| {
        let lists = [
            (COMMONPLACE, Commonplace),
            (WARNINGS, Warning),
            (ALARMS, Alarm),
            (INABILITIES, Inability),
            (REASONS, Reason),
            (NEGATIONS, Negation),
            (CONSEQUENCES, Consequence),
        ];
        lists.into_iter().flat_map(|(list, class)| list.split(' ').map(move |word| (word, class))).collect()
    });
    let lower = word.to_ascii_lowercase_smolstr();
    if let Some(class) = CLASSES.get(lower.as_str()) {
        return Some(*class);
    }
    if !word.starts_with('-') && !word.contains([' ', '/']) {
        if word.starts_with("ERR_") || word.ends_with("Error") || word.ends_with("Exception") {
            return Some(Alarm);
        } else if word.ends_with("Warning") {
            return Some(Warning);
        }
    }
    if let Some((one, other)) = lower.split_once('/')
        && [one, other].iter().all(|part| CLASSES.get(part) == Some(&Commonplace))
        && lower != "user/group"
    {
        return Some(Commonplace);
    }
    let mut stems = ["s", "d", "ed", "ing"].into_iter().filter_map(|ending| lower.strip_suffix(ending));
    let is_errno = word.len() > 3 && word.starts_with('E') && word.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_errno || stems.any(|stem| stem.len() > 1 && CLASSES.get(stem) == Some(&Commonplace))).then_some(Commonplace)
}

/// Whether it is a word of the sentence, where a host's name might stand.
pub(super) fn is_english(word: &str) -> bool {
    is_one_of("host hostname for of", word) || class_of(word).is_some_and(|class| class != WordClass::Commonplace)
}

/// The length of the quotation that `text` starts with, and what it quotes.
fn quotation(text: &str) -> Option<(usize, &str)> {
    const LONGEST: usize = 300;
    let opening = text.chars().next()?;
    let closing: &[char] = match opening {
        '"' | '“' => &['"', '”'],
        '\'' | '‘' | '`' => &['\'', '’', '`'],
        _ => return None,
    };
    let inner = &text[opening.len_utf8()..text.floor_char_boundary(LONGEST)];
    let (end, mark) = inner.match_indices(closing).next()?;
    // A whole sentence in quotes is a message that another program passes on.
    let is_sentence = inner[..end].split(' ').nth(3).is_some() || inner[..end].contains(": ");
    (!is_sentence).then(|| (opening.len_utf8() + end + mark.len(), &inner[..end]))
}

/// The length of the unquoted word that `text` starts with.
fn word_length(text: &str) -> usize {
    let mut before = ' ';
    for (at, letter) in text.char_indices() {
        let after = &text[at + letter.len_utf8()..];
        let is_break = match letter {
            '\'' => !["t", "s", "re"].contains(&after.split(|it: char| !it.is_alphanumeric()).next().unwrap_or("")),
            // A pinned version, as in `shop==2.1`, belongs to its name.
            '=' => !"<>=~!".contains(before) && !after.starts_with('='),
            ':' => at < 10 && is_one_of("error failed fatal user", &text[..at]),
            _ => letter.is_whitespace() || "\"`‘’“”()[]{},;|".contains(letter),
        };
        if is_break {
            return at;
        }
        before = letter;
    }
    text.len()
}

pub(super) fn words(line: &str) -> Vec<Word<'_>> {
    let mut found: Vec<Word> = Vec::new();
    let mut at = 0;
    while let Some(first) = line[at..].chars().next() {
        let rest = &line[at..];
        let quoted = quotation(rest);
        let (length, text) = quoted.unwrap_or_else(|| {
            let whole = &rest[..word_length(rest)];
            (whole.len(), whole.trim_end_matches(['.', ':', '!', '?', '*']).trim_start_matches([':', '*']))
        });
        let ends_clause = rest[..length].ends_with(':') || rest[length..].trim_start_matches(' ').starts_with(':');
        // The function of a frame such as ``job.rb:1:in `load':`` is a part of its place.
        if let Some(place) = found.last_mut().filter(|last| quoted.is_some() && last.text.ends_with(":in")) {
            place.ends_clause = ends_clause;
        } else if quoted.is_some() && ends_clause && line[..at].trim_end().ends_with(['{', ',']) {
            // The key of a field in a structured log line is the program's own word.
            let class = Some(WordClass::Commonplace);
            found.push(Word { text, at, is_quoted: false, ends_clause, is_given: false, class });
        } else if quoted.is_some() || text.contains(char::is_alphanumeric) {
            let is_level = found.last().is_some_and(|key| key.ends_clause && key.is("level severity"));
            found.push(Word {
                text,
                at,
                is_quoted: quoted.is_some() && !is_level,
                ends_clause,
                is_given: false,
                class: class_of(text),
            });
        }
        at += length.max(first.len_utf8());
    }
    found
}

impl<'a> Word<'a> {
    pub fn is(&self, list: &str) -> bool {
        !self.is_quoted && is_one_of(list, self.text)
    }

    /// Its class, unless it is quoted, as the `'error'` of an event or a key is.
    pub fn says(&self, class: WordClass) -> bool {
        !self.is_quoted && self.class == Some(class)
    }

    /// A word that other failures would not have.
    pub fn is_rare(&self) -> bool {
        self.class.is_none() && self.text.chars().filter(|letter| letter.is_alphabetic()).nth(1).is_some()
    }

    pub fn starts_with_placeholder(&self) -> bool {
        self.text.find('>').is_some_and(|end| is_one_of(PLACEHOLDERS, &self.text[..=end]))
    }

    /// It is written as the name of a thing, and not as a word of the sentence.
    pub fn is_name(&self) -> bool {
        let is_set_off = self.is_quoted || self.text.starts_with('<') && self.text.ends_with('>');
        self.is_quoted && self.is_given
            || self.is_rare() && (is_set_off && !self.starts_with_placeholder() || is_identifier(self.text))
    }

    /// An absolute path, or an identifier in quotes.
    pub fn is_rare_name(&self) -> bool {
        let is_identifier = self.is_quoted && self.is_name() && self.text.contains(['-', '_', '@', '/']);
        (is_absolute(self.text) || is_identifier)
            && self.place().is_none()
            && !is_program(self.text)
            && !is_temporary(self.text)
    }

    /// The file of a place such as `site.conf:12`.
    pub fn place(&self) -> Option<&'a str> {
        let is_line = |&(at, _): &(usize, &str)| self.text[at + 1..].starts_with(|first: char| first.is_ascii_digit());
        let file = &self.text[..self.text.match_indices(':').find(is_line)?.0];
        let is_file = file.contains('/') || is_script(file) || self.ends_clause && (self.at == 0 || is_file_name(file));
        (is_file && !file.contains("://") && file.contains(char::is_alphabetic)).then_some(file)
    }

    pub fn is_path(&self) -> bool {
        self.class.is_none() && !self.text.contains("://") && (is_absolute(self.text) || is_file_name(self.text))
    }
}

/// It has a digit or a mark that no English word has.
pub(super) fn is_identifier(text: &str) -> bool {
    text.contains(['/', '\\', '_', '.', '@', '$']) || text.contains(|letter: char| letter.is_ascii_digit())
}

pub(super) fn is_absolute(path: &str) -> bool {
    path.len() > 1 && path.starts_with('/') || path.get(1..3) == Some(":\\")
}

fn is_file_name(text: &str) -> bool {
    let Some((stem, ending)) = text.rsplit_once('.') else { return false };
    let is_ending = ending.len() <= 10 && ending.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    is_ending
        && (ending.contains(char::is_alphabetic) || text.contains(".so."))
        && !stem.contains([' ', '@'])
        && !stem.starts_with('-')
}

pub(super) fn is_script(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| is_one_of(SCRIPT_ENDINGS, ending))
}

/// A script, or a file in a folder of programs.
pub(super) fn is_program(path: &str) -> bool {
    is_script(path) || path.contains("bin/")
}

pub(super) fn is_temporary(path: &str) -> bool {
    path.contains("tmp") && without_passing(path).contains("<tmp>")
}

pub(super) fn parent(path: &str) -> Option<&str> {
    let (parent, _) = path.trim_end_matches(['/', '\\']).rsplit_once(['/', '\\'])?;
    (!parent.is_empty()).then_some(parent)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
