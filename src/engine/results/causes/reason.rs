//! What is kept of a failure in order to hold it against others.

use super::absence::is_kept_on_server;
use super::excerpts::{naming_neighbour, quoted_source};
use super::lines::{OutputLine, is_vague};
use super::remote::{ends_in, is_download_by_salt, port_in};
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

/// Exceptions that only carry a message.
const CARRIERS: &str = "error exception runtimeerror java.lang.runtimeexception java.lang.illegalstateexception";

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
    /// The words of the phrase that name one kind of fault, such as "expired".
    pub faults: Vec<u64>,
    /// The paths and quoted identifiers of the explaining line, other than places.
    pub rare_names: Vec<u64>,
    /// These three are what the reason is said of.
    pub things: Vec<u64>,
    pub files: Vec<u64>,
    pub servers: Vec<u64>,
    /// Its versions, the arguments that it repeats, and the rare words of its other reasons and of quoted source.
    /// One program says the same there of one fault.
    pub context: Vec<u64>,
    /// Every rare word and server that its complaints name.
    pub mentions: Vec<u64>,
    /// And those that its command does.
    pub inputs: Vec<u64>,
    /// The command runs one program, so whatever failed had all those inputs.
    pub is_one_step: bool,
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

/// An absolute path, or an identifier in quotes.
fn is_rare_name(word: &Word) -> bool {
    let is_identifier = word.is_quoted && word.is_name() && word.text.contains(['-', '_', '@', '/']);
    (is_absolute(word.text) || is_identifier)
        && word.place().is_none()
        && !is_program(word.text)
        && !is_temporary(word.text)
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

/// The arguments of the command that its complaints repeat, and so are about.
fn echoed_arguments<'a>(lines: &[OutputLine], order: &Order<'a>) -> Vec<&'a str> {
    let is_telling = |line: &&OutputLine| line.is_complaint() && !line.has(LineFeature::Consequence);
    let words = lines.iter().filter(is_telling).take(MOST_KEPT).flat_map(OutputLine::innermost);
    let said: Vec<&str> = words.filter(|word| word.place().is_none()).map(|word| word.text).collect();
    let arguments = order.words.iter().skip(1).filter(|word| word.class.is_none() && word.text.len() > 2);
    let echoed = arguments
        .map(|word| word.text)
        .filter(|text| !order.program.is_empty() && !is_program(text) && said.contains(text));
    echoed.collect()
}

/// Such as `2.1` or `v3.0.4`, and not an address.
fn is_version(word: &str) -> bool {
    let number = word.trim_start_matches(['v', '>', '<', '=', '~', '^']);
    (1..3).contains(&number.matches('.').count()) && number.split('.').all(|part| part.parse::<u16>().is_ok())
}

/// What a reason is said of, by its own words and by the command's.
#[derive(Default)]
pub(super) struct Circumstances<'a> {
    things: Vec<&'a str>,
    files: Vec<&'a str>,
    servers: Vec<String>,
    context: Vec<&'a str>,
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
            let below = lines.get(at + 1).filter(|next| next.has(LineFeature::Quoted) && next.text.starts_with("at "));
            let frame = line.frame.as_deref().or(below.map(|next| next.text.split(':').next().unwrap_or(next.text)));
            // A program's own message says what is wrong wherever it is raised. The runtime's says so only with its place.
            let is_own_message = line.words.iter().any(is_rare_name)
                || line.words.iter().any(|word| word.ends_clause && word.is(CARRIERS));
            let frame = if is_own_message && !is_vague(inner) { None } else { frame };
            found.files.extend(line.words.iter().filter_map(Word::place).chain(frame));
            found.unsaid.extend(frame.map(str::to_owned));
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
        if !finding.is_some_and(|found| found.trouble.is_absence() && !found.subject.is_empty()) {
            let reasons = compared.iter().copied().filter(|other| other.gives_reason() && !std::ptr::eq(*other, line));
            let source = if names_nothing { quoted_source(lines, at) } else { None };
            for other in reasons.chain(source) {
                found.context.extend(other.innermost().iter().filter(|word| word.is_rare()).map(|word| word.text));
            }
            found.unsaid.extend(source.map(|source| source.text.to_owned()));
        }
        if line.trouble.is_none() {
            let subject = finding.map_or("", |found| found.subject.as_str());
            let mut echoes = echoed_arguments(lines, order);
            echoes.extend(inner.iter().map(|word| word.text).filter(|text| is_version(text)));
            for word in echoes.into_iter().filter(|word| !subject.contains(word)) {
                found.context.push(word);
                found.unsaid.push(word.to_owned());
            }
        }
        if !names_file && (is_of_input || line.trouble.is_some()) {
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
            inputs: sorted(mentions_in(order.text, &order.words)),
            is_one_step: !order.text.trim().contains([';', '\n']) && !order.text.contains("&&"),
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
        let telling: Vec<&OutputLine> = if line.gives_reason() {
            [line].into_iter().chain(below.take_while(continues)).collect()
        } else {
            compared.to_vec()
        };
        let mut phrase: Vec<u64> = telling.iter().flat_map(|line| phrase_of(line)).collect();
        if phrase.len() > LONGEST_PHRASE {
            let rest = fingerprint(phrase.split_off(LONGEST_PHRASE));
            phrase.push(rest);
        }
        let faults = line.innermost().iter().filter(|word| word.says(WordClass::Reason) && !word.is(OF_ANY_FAULT));
        let keys_of = |names: &[&str]| sorted(names.iter().map(|name| fingerprint(without_particulars(name))));
        let servers = sorted(circumstances.servers.iter().map(|server| subject_key(server)));
        let complaints = [line].into_iter().chain(compared.iter().copied().filter(|other| other.is_complaint()));
        let mentions = sorted(complaints.flat_map(|line| mentions_in(line.text, &line.words)));
        Self {
            subject: finding.as_ref().map(|found| without_passing(&found.subject).into_owned()).unwrap_or_default(),
            trouble: finding.map(|found| found.trouble),
            phrase,
            is_vague: telling.iter().all(|line| is_vague(line.innermost())),
            is_explained: line.gives_reason() || !line.has(LineFeature::Inability) && !line.has(LineFeature::Alarm),
            context: keys_of(&circumstances.context),
            faults: sorted(faults.map(|word| fingerprint(word.text.to_lowercase()))),
            rare_names: sorted(line.words.iter().filter(|word| is_rare_name(word)).map(|word| fingerprint(word.text))),
            things: keys_of(&circumstances.things),
            files: keys_of(&circumstances.files),
            servers,
            mentions,
            speaker: line.speaker().map(fingerprint),
            is_download_by_salt: is_download_by_salt(line.text),
            ..Self::of_order(order)
        }
    }

    pub fn of_subject(trouble: Trouble, subject: &str) -> Self {
        Self { trouble: Some(trouble), subject: subject.to_owned(), is_explained: true, ..Self::default() }
    }

    /// Its trouble, if that and the subject alone say which fault this is.
    pub fn known_trouble(&self) -> Option<&Trouble> {
        self.trouble.as_ref().filter(|trouble| match trouble.scope {
            Scope::Machine => true,
            Scope::Local | Scope::Content => false,
            // It says more than that one name is missing, so the name may not be all that it is about.
            Scope::Named if !self.context.is_empty() => false,
            Scope::Named if is_kept_on_server(trouble) => self.servers.is_empty(),
            Scope::Server if self.is_download_by_salt => true,
            _ => !self.subject.is_empty(),
        })
    }

    /// Two failures that differ in any of these are two faults, however alike their words.
    pub fn circumstances(&self) -> [&[u64]; 3] {
        [&self.things, &self.files, &self.servers]
    }

    pub fn heap_bytes(&self) -> usize {
        let lists = [&self.phrase, &self.faults, &self.rare_names, &self.context, &self.mentions, &self.inputs];
        size_of::<Self>()
            + self.subject.len()
            + lists.map(Vec::as_slice).into_iter().chain(self.circumstances()).map(size_of_val).sum::<usize>()
    }
}

fn mentions_in(text: &str, words: &[Word]) -> Vec<u64> {
    let mut mentions = Vec::new();
    for server in ends_in(text, Scope::Server) {
        mentions.extend([subject_key(&server), subject_key(server.split(':').next().unwrap_or_default())]);
    }
    mentions.extend(ends_in(text, Scope::Resource).iter().map(|url| subject_key(url)));
    mentions.extend(port_in(text).map(|port| subject_key(&port)));
    mentions.extend(
        words
            .iter()
            .filter(|word| word.is_rare() || word.text.parse::<u16>().is_ok_and(|port| port >= 80))
            .map(|word| subject_key(word.text.trim_end_matches('/'))),
    );
    mentions
}
