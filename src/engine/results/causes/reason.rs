//! What is kept of a failure in order to hold it against others.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use smol_str::StrExt;

use super::absence::{is_kept_on_server, kind_of};
use super::circumstances::Circumstances;
use super::lines::{OutputLine, is_vague};
use super::order::Order;
use super::remote::{ends_in, ends_in_command, is_download_by_salt, port_in};
use super::subjects::Finding;
use super::troubles::{Scope, Trouble};
use super::weights::LineFeature;
use super::words::{Word, WordClass, is_absolute, parent, words};
use crate::engine::results::normalize::{without_line_numbers, without_particulars, without_passing};

const MOST_KEPT: usize = 32;
const LONGEST_PHRASE: usize = 48;
/// Two faults of one file may well both have such a reason.
const OF_ANY_FAULT: &str = "invalid bad wrong unknown missing expected expecting unexpected must required requires needs \
    already syntax undefined illegal unsupported";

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
    /// These four are its [`Circumstances`].
    pub things: Vec<u64>,
    pub files: Vec<u64>,
    pub servers: Vec<u64>,
    pub context: Vec<u64>,
    /// Stands for the arguments among its circumstances, if there are any.
    pub arguments: Option<u64>,
    /// The folders of the paths in the explaining line, or else of those in the command.
    pub folders: Vec<u64>,
    /// Every rare word, server and kind of thing that its complaints name.
    pub mentions: Vec<u64>,
    /// And those that its command does.
    pub inputs: Vec<u64>,
    /// Stands for all the files that the command names.
    pub given_files: u64,
    /// The command runs one program, so whatever failed had all those inputs.
    pub is_one_step: bool,
    pub speaker: Option<u64>,
    pub program: u64,
    pub command: u64,
    pub is_download_by_salt: bool,
}

/// A cheap key for a word or a phrase, of which every failure has dozens.
pub(super) fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Equal for the spellings of one subject.
pub(super) fn subject_key(subject: &str) -> u64 {
    fingerprint(subject.strip_prefix("localhost:").or_else(|| subject.strip_prefix("127.0.0.1:")).unwrap_or(subject))
}

pub(super) fn kind_key(kind: &Trouble) -> u64 {
    fingerprint((&kind.name, "kind"))
}

fn sorted(keys: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut keys: Vec<u64> = keys.into_iter().take(MOST_KEPT).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Of a long list, one key stands for the whole too, so that two which differ only near the end still differ.
fn keys_of(names: &[&str]) -> Vec<u64> {
    let keys: Vec<u64> = names.iter().map(|name| fingerprint(without_particulars(name))).collect();
    let of_whole = (keys.len() > MOST_KEPT).then(|| fingerprint(&keys));
    sorted(of_whole.into_iter().chain(keys))
}

fn folders_of(words: &[Word]) -> Vec<u64> {
    let paths = words.iter().filter(|word| word.is_rare_name() && is_absolute(word.text));
    sorted(paths.filter_map(|word| parent(word.text)).map(fingerprint))
}

/// The words of a line's innermost reason, without what differs by chance.
fn phrase_of(line: &OutputLine) -> Vec<u64> {
    let said = &line.text[line.innermost().first().map_or(0, |first| first.at)..];
    let general = without_particulars(said);
    let general = without_line_numbers(&general);
    let key = |word: &Word| fingerprint(word.text.to_lowercase_smolstr());
    if general == said { line.innermost().iter().map(key).collect() } else { words(&general).iter().map(key).collect() }
}

impl Reason {
    /// For a failure that said nothing.
    pub fn of_order(order: &Order) -> Self {
        let ordered = ends_in_command(order.text, Scope::Server);
        Self {
            program: fingerprint(order.program),
            command: fingerprint(without_particulars(order.text)),
            inputs: sorted(
                ordered.iter().map(|server| subject_key(server)).chain(mentions_in(order.text, &order.words)),
            ),
            given_files: fingerprint(&order.files),
            is_one_step: order.is_one_step(),
            folders: folders_of(&order.words),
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
        // One client gives the port and another leaves it out, so the host counts by itself too.
        let with_host =
            |server: &str| [server, server.rsplit_once(':').map_or(server, |(host, _)| host)].map(subject_key);
        let servers = sorted(circumstances.servers.iter().flat_map(|server| with_host(server)));
        let complaints = [line].into_iter().chain(compared.iter().copied().filter(|other| other.is_complaint()));
        let kinds = line.words.iter().filter_map(kind_of).map(|kind| kind_key(&kind));
        let mentions = sorted(kinds.chain(complaints.flat_map(|line| mentions_in(line.text, &line.words))));
        let of_order = Self::of_order(order);
        let mut folders = folders_of(&line.words);
        // Of a command that reads one folder and writes another, the machine's trouble may be with either.
        if folders.is_empty() && (line.trouble.is_none() || of_order.folders.len() == 1) {
            folders.clone_from(&of_order.folders);
        }
        Self {
            folders,
            subject: finding.as_ref().map(|found| without_passing(&found.subject).into_owned()).unwrap_or_default(),
            trouble: finding.map(|found| found.trouble),
            phrase,
            is_vague: telling.iter().all(|line| is_vague(line.innermost())),
            is_explained: line.gives_reason() || !line.has(LineFeature::Inability) && !line.has(LineFeature::Alarm),
            context: keys_of(&[&circumstances.context[..], &circumstances.settings].concat()),
            arguments: (!circumstances.arguments.is_empty())
                .then(|| fingerprint(without_particulars(&circumstances.arguments.join(" ")))),
            faults: sorted(faults.map(|word| fingerprint(word.text.to_lowercase()))),
            rare_names: sorted(line.words.iter().filter(|word| word.is_rare_name()).map(|word| fingerprint(word.text))),
            things: keys_of(&circumstances.things),
            files: keys_of(&circumstances.files),
            servers,
            mentions,
            speaker: line.speaker().map(fingerprint),
            is_download_by_salt: is_download_by_salt(line.text),
            ..of_order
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
            // It says more than what is wrong with one thing, so that may not be all that it is about.
            Scope::Named | Scope::Path if !self.context.is_empty() => false,
            Scope::Named if is_kept_on_server(trouble) => self.servers.is_empty(),
            Scope::Server if self.is_download_by_salt => true,
            Scope::Server if self.arguments.is_some() => false,
            _ => !self.subject.is_empty(),
        })
    }

    pub fn circumstances(&self) -> [&[u64]; 3] {
        [&self.things, &self.files, &self.servers]
    }

    pub fn heap_bytes(&self) -> usize {
        let lists =
            [&self.phrase, &self.faults, &self.rare_names, &self.context, &self.folders, &self.mentions, &self.inputs];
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
    // A quoted setting, such as "user = shop", names its value.
    for quoted in words.iter().filter(|word| word.is_quoted && word.text.contains(' ')) {
        mentions.extend(quoted.text.rsplit([' ', '=']).next().map(subject_key));
    }
    mentions.extend(port_in(text).map(|port| subject_key(&port)));
    mentions.extend(
        words
            .iter()
            .filter(|word| word.is_rare() || word.text.parse::<u16>().is_ok_and(|port| port >= 80))
            .map(|word| subject_key(word.text.trim_end_matches('/'))),
    );
    mentions
}
