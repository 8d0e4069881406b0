//! What is kept of a failure in order to hold it against others.

use super::excerpts::naming_neighbour;
use super::lines::{OutputLine, is_vague};
use super::remote::{ends_in, is_download_by_salt};
use super::subjects::{Finding, Order};
use super::troubles::{Scope, Trouble};
use super::weights::LineFeature;
use super::words::{Word, WordClass, is_absolute, is_program, is_temporary, words};
use crate::engine::results::normalize::{fingerprint, without_line_numbers, without_particulars, without_passing};

const MOST_KEPT: usize = 32;
const LONGEST_PHRASE: usize = 48;
/// Two faults of one file may well both have such a reason.
const OF_ANY_FAULT: &str = "invalid bad wrong unknown missing expected expecting unexpected must required requires needs \
    already syntax undefined illegal unsupported";
/// A reason with one of these words is about whatever the program was given.
const OF_THE_INPUT: &str = "file line column position archive input key password passphrase certificate signature";

/// Texts are held as fingerprints, and lists are sorted unless they say otherwise.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reason {
    pub trouble: Option<Trouble>,
    /// What the trouble is about. Empty if the failure does not say.
    pub subject: String,
    /// The words of the innermost reason, in their order. Empty where nothing was said.
    pub phrase: Vec<u64>,
    /// Unrelated failures could have that phrase.
    pub is_vague: bool,
    /// The failure says why, and not only what failed.
    pub is_explained: bool,
    /// That is not all put down to what the command was given: it names another thing, or the command has several steps.
    pub has_own_reason: bool,
    /// The words of the phrase that name one kind of fault, such as "expired".
    pub faults: Vec<u64>,
    /// The paths and quoted identifiers of the explaining line, other than places.
    pub rare_names: Vec<u64>,
    /// What the reason is said of: things by name, files and servers. Two failures that differ in any are two faults.
    pub circumstances: [Vec<u64>; 3],
    /// Every rare word and server that the explaining line or the command names.
    pub mentions: Vec<u64>,
    pub speaker: Option<u64>,
    pub program: u64,
    pub command: u64,
    pub is_download_by_salt: bool,
}

/// Equal for the spellings of one subject.
pub(super) fn subject_key(subject: &str) -> u64 {
    fingerprint(subject.strip_prefix("localhost:").or_else(|| subject.strip_prefix("127.0.0.1:")).unwrap_or(subject))
}

fn sorted(keys: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut keys: Vec<u64> = keys.into_iter().take(MOST_KEPT).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// The words of a line's innermost reason, without what differs by chance.
fn phrase_of(line: &OutputLine) -> Vec<u64> {
    let said = &line.text[line.innermost().first().map_or(0, |first| first.at)..];
    let general = without_particulars(said);
    words(&without_line_numbers(&general)).iter().map(|word| fingerprint(word.text.to_lowercase())).collect()
}

/// The things that a line names, other than places and the program that speaks.
fn names_in<'a>(line: &OutputLine<'a>, order: &Order) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (at, word) in line.words.iter().enumerate() {
        let is_named = if at == 0 && word.ends_clause {
            let is_argument = order.words.len() > 1 && order.words.last().is_some_and(|last| last.text == word.text);
            (word.is_path() || is_argument || word.text.contains('@')) && !is_program(word.text)
        } else {
            let is_code = !word.text.contains(char::is_lowercase) && !word.text.contains(['_', '/']);
            word.is_name() && (word.is_quoted || !is_code)
                || word.is_quoted && word.text.contains(|letter: char| letter.is_ascii_digit())
        };
        if is_named && word.place().is_none() {
            names.push(word.text);
        }
    }
    names
}

/// What a reason is said of, by its own words and by the command's.
#[derive(Default)]
pub(super) struct Circumstances<'a> {
    things: Vec<&'a str>,
    files: Vec<&'a str>,
    servers: Vec<String>,
    /// Those of them that the failure's text does not hold, or holds only as an address that is taken for chance.
    pub unsaid: Vec<String>,
}

impl<'a> Circumstances<'a> {
    pub fn new(
        lines: &'a [OutputLine],
        at: usize,
        compared: &[&'a OutputLine],
        finding: Option<&Finding>,
        order: &Order<'a>,
    ) -> Self {
        let line = &lines[at];
        let mut found = Self { things: names_in(line, order), ..Self::default() };
        let inner = line.innermost();
        let names_nothing = found.things.is_empty();
        if names_nothing && line.trouble.is_none() {
            found.things.extend(compared.iter().flat_map(|line| names_in(line, order)));
        }
        // One missing name is one fault, in whichever files it is missed.
        if finding.is_some_and(|found| found.trouble.is_absence()) && !is_vague(inner) {
            found.things.retain(|name| !name.starts_with('/'));
        } else {
            found.files.extend(line.words.iter().filter_map(Word::place).chain(line.frame.as_deref()));
        }
        let names_file =
            line.words.iter().any(|word| word.is_path() && !is_temporary(word.text) && !is_program(word.text));
        let is_of_input = is_vague(inner) || names_nothing && inner.iter().any(|word| word.is(OF_THE_INPUT));
        if names_nothing
            && line.trouble.is_none()
            && let Some(neighbour) = naming_neighbour(lines, at)
        {
            found.things.extend(names_in(neighbour, order));
            found.unsaid.push(neighbour.text.to_owned());
        }
        if !names_file && is_of_input {
            found.files.extend(&order.files);
            found.unsaid.extend(order.files.iter().map(|file| (*file).to_owned()));
        }
        found.servers = ends_in(line.text, Scope::Server);
        if found.servers.is_empty() {
            found.servers = ends_in(order.text, Scope::Server);
        }
        found.unsaid.extend(found.servers.iter().cloned());
        found
    }
}

impl Reason {
    /// For a failure that said nothing.
    pub fn of_order(order: &Order) -> Self {
        Self {
            program: fingerprint(order.program),
            command: fingerprint(without_particulars(order.text)),
            mentions: sorted(mentions_in(order.text, &order.words)),
            is_vague: true,
            ..Self::default()
        }
    }

    /// `line` is the one that explains, and `compared` are all that tell the failure from others.
    pub fn of_line(
        line: &OutputLine,
        compared: &[&OutputLine],
        finding: Option<Finding>,
        circumstances: &Circumstances,
        order: &Order,
    ) -> Self {
        let continues = |other: &&OutputLine| other.indent > line.indent || line.text.ends_with(':');
        let below = compared.iter().copied().skip_while(|other| !std::ptr::eq(*other, line)).skip(1);
        // A line that gives no reason may say the same after any fault, so all that was said counts.
        let telling: Vec<&OutputLine> = match line.gives_reason() {
            true => [line].into_iter().chain(below.take_while(continues)).collect(),
            false => compared.to_vec(),
        };
        let mut phrase: Vec<u64> = telling.iter().flat_map(|line| phrase_of(line)).collect();
        if phrase.len() > LONGEST_PHRASE {
            let rest = fingerprint(phrase.split_off(LONGEST_PHRASE));
            phrase.push(rest);
        }
        let faults = line.innermost().iter().filter(|word| word.says(WordClass::Reason) && !word.is(OF_ANY_FAULT));
        let is_rare_name = |word: &&Word| {
            let is_identifier = word.is_quoted && word.is_name() && word.text.contains(['-', '_', '@', '/']);
            (is_absolute(word.text) || is_identifier)
                && !is_temporary(word.text)
                && word.place().is_none()
                && !is_program(word.text)
        };
        let keys_of = |names: &[&str]| sorted(names.iter().map(|name| fingerprint(without_particulars(name))));
        let servers = sorted(circumstances.servers.iter().map(|server| subject_key(server)));
        let is_explained = line.gives_reason() || !line.has(LineFeature::Inability) && !line.has(LineFeature::Alarm);
        let names_another = line
            .innermost()
            .iter()
            .any(|word| word.is_name() && !order.text.contains(word.text) && !word.text.contains("://"));
        let of_order = Self::of_order(order);
        let mut mentions = sorted(mentions_in(line.text, &line.words));
        mentions.extend(&of_order.mentions);
        mentions.sort_unstable();
        Self {
            subject: finding.as_ref().map(|found| without_passing(&found.subject).into_owned()).unwrap_or_default(),
            trouble: finding.map(|found| found.trouble),
            phrase,
            is_vague: telling.iter().all(|line| is_vague(line.innermost())),
            is_explained,
            has_own_reason: is_explained && (names_another || order.text.trim().contains(['&', ';', '\n'])),
            faults: sorted(faults.map(|word| fingerprint(word.text.to_lowercase()))),
            rare_names: sorted(line.words.iter().filter(is_rare_name).map(|word| fingerprint(word.text))),
            circumstances: [keys_of(&circumstances.things), keys_of(&circumstances.files), servers],
            mentions,
            speaker: line.speaker().map(fingerprint),
            is_download_by_salt: is_download_by_salt(line.text),
            ..of_order
        }
    }

    pub fn of_subject(trouble: Trouble, subject: &str) -> Self {
        Self {
            trouble: Some(trouble),
            subject: subject.to_owned(),
            is_explained: true,
            has_own_reason: true,
            ..Self::default()
        }
    }

    /// Its trouble, if that and the subject alone say which fault this is.
    pub fn known_trouble(&self) -> Option<&Trouble> {
        self.trouble.as_ref().filter(|trouble| match trouble.scope {
            Scope::Machine => true,
            Scope::Local | Scope::Content => false,
            Scope::Server if self.is_download_by_salt => true,
            _ => !self.subject.is_empty(),
        })
    }

    pub fn heap_bytes(&self) -> usize {
        let lists =
            [&self.phrase, &self.faults, &self.rare_names, &self.mentions].into_iter().chain(&self.circumstances);
        size_of::<Self>() + self.subject.len() + lists.map(|list| size_of_val(&list[..])).sum::<usize>()
    }
}

fn mentions_in(text: &str, words: &[Word]) -> Vec<u64> {
    let mut mentions = Vec::new();
    for server in ends_in(text, Scope::Server) {
        mentions.extend([subject_key(&server), subject_key(server.split(':').next().unwrap_or_default())]);
    }
    mentions.extend(ends_in(text, Scope::Resource).iter().map(|url| subject_key(url)));
    mentions
        .extend(words.iter().filter(|word| word.is_rare()).map(|word| subject_key(word.text.trim_end_matches('/'))));
    mentions
}
