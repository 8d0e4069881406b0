//! Scores two failures by whether they have one fix.

use super::absence::{COMMAND, PACKAGE, PILLAR_KEY, SOMETHING, is_kept_on_server};
use super::reason::{Reason, fingerprint, kind_key, subject_key};
use super::troubles::{DENIED, NO_CONNECTION, NO_SUCH_PATH, NOT_A_FOLDER, NOT_PERMITTED, Scope, Trouble, UNTRUSTED};
use super::weights::PairFeature::{self, *};
use super::words::{file_name, is_absolute, is_identifier, parent};

/// The fewest words of a reason that another failure can be said to quote. A failure is filed under that many last ones.
const ENDING: usize = 3;
const MOST_NAMES: usize = 8;
/// The key under which faults of a whole machine are filed.
const OF_A_MACHINE: u64 = 0;

/// How two failures stand to each other.
#[derive(Default)]
pub(super) struct Pair(Vec<PairFeature>);

impl Pair {
    /// `leader` is the one that says more. `has_same_minions` is asked only where it can matter.
    pub fn new(leader: &Reason, other: &Reason, has_same_minions: impl FnOnce() -> bool) -> Self {
        let mut pair = Self::default();
        pair.compare_troubles(leader, other);
        pair.compare_phrases(leader, other);
        if pair.score() > 0 && has_same_minions() {
            pair.0.push(SameMinions);
        }
        pair
    }

    pub fn score(&self) -> i32 {
        self.0.iter().map(|feature| feature.weight()).sum()
    }

    pub fn is_conflict(&self) -> bool {
        self.0.contains(&Conflict) || self.0.contains(&OtherCircumstances)
    }

    fn mark(&mut self, feature: PairFeature, is_so: bool) {
        if is_so && !self.0.contains(&feature) {
            self.0.push(feature);
        }
    }

    fn compare_troubles(&mut self, leader: &Reason, other: &Reason) {
        let Some(trouble) = &leader.trouble else { return };
        let subject = leader.subject.as_str();
        let has_subject = |keys: &[u64]| !subject.is_empty() && keys.binary_search(&subject_key(subject)).is_ok();
        let is_in_its_words = has_subject(&other.mentions);
        let is_named_by_other = is_in_its_words || has_subject(&other.inputs);
        let is_common = is_common_subject(trouble, subject) && !(trouble.scope == Scope::Port && is_in_its_words);
        if !is_common && is_named_by_other && is_explained_by(leader, trouble, is_in_its_words, other) {
            self.0.extend([NamesSubject, NoReason]);
            self.mark(SameTrouble, other.trouble.as_ref().is_some_and(|its| are_alike(trouble, its, false)));
            return;
        }
        let Some(its_trouble) = &other.trouble else {
            if is_in_its_words && is_of_kind(other, trouble) {
                self.0.extend([SameSubject, SameTrouble]);
                return;
            }
            self.mark(NamesSubject, is_named_by_other);
            self.mark(InItsWords, is_in_its_words);
            self.mark(
                CommonSubject,
                is_named_by_other && (is_common || trouble.scope == Scope::Named && !is_in_its_words),
            );
            self.mark(OfMachine, trouble.scope == Scope::Machine);
            self.mark(NearSubject, trouble.scope == Scope::Machine && share(&leader.folders, &other.folders));
            self.mark(NoReason, !other.is_explained && !self.0.is_empty());
            return;
        };
        let is_alike = are_alike(trouble, its_trouble, is_common)
            || its_trouble.is_absence() && (is_of_kind(other, trouble) || is_of_kind(leader, its_trouble));
        self.mark(SameTrouble, is_alike && trouble.scope < Scope::Local);
        self.mark(Conflict, !is_alike);
        if other.subject.is_empty() || subject.is_empty() {
            self.mark(NamesSubject, is_named_by_other);
            self.mark(UnnamedServer, is_alike && other.is_download_by_salt && !subject.is_empty());
        } else if is_same_subject(trouble, subject, &other.subject) {
            let is_reworded = !holds(leader, other) && !holds(other, leader);
            let is_one_reader = trouble.scope == Scope::Content && leader.program == other.program;
            let is_of_two_programs = subject.starts_with("--") && leader.program != other.program;
            let is_local = trouble.scope == Scope::Local || is_one_reader;
            self.mark(SameSubject, true);
            self.mark(SameTrouble, is_alike);
            self.mark(SameProgram, is_one_reader && is_reworded);
            self.mark(
                CommonSubject,
                is_common && (is_reworded || other.is_vague || is_of_two_programs) && trouble.scope >= Scope::Local,
            );
            let is_elsewhere = is_kept_on_server(trouble) && differ(&leader.servers, &other.servers);
            let is_other = if is_local && was_asked_for_alike(leader, other) {
                differ(&leader.servers, &other.servers) || differ(&leader.folders, &other.folders)
            } else {
                is_elsewhere || is_local && differ_in_circumstances(leader, other) || differ_in_context(leader, other)
            };
            self.mark(OtherCircumstances, is_other);
        } else {
            // One resolver or one CA may be at fault, and a name and an address may be one server.
            let has_same_port = subject.rsplit(':').next() == other.subject.rsplit(':').next();
            let is_shared_fault = trouble.scope == Scope::Host
                || trouble.name == UNTRUSTED
                || trouble.scope == Scope::Server && has_same_port;
            let is_near = surroundings(leader).is_some_and(|around| Some(around) == surroundings(other));
            self.mark(Conflict, true);
            self.mark(NamesSubject, is_named_by_other && !is_common);
            self.mark(NearSubject, is_alike && (is_near || is_shared_fault));
        }
    }

    fn compare_phrases(&mut self, leader: &Reason, other: &Reason) {
        let has_subjects = !leader.subject.is_empty() && !other.subject.is_empty();
        let is_same = !leader.phrase.is_empty() && leader.phrase == other.phrase;
        if is_same || !has_subjects && (quotes(leader, other) || quotes(other, leader)) {
            let is_about_the_same =
                leader.circumstances().into_iter().zip(other.circumstances()).any(|(a, b)| share(a, b));
            let is_telling = !other.is_vague || is_about_the_same || leader.command == other.command;
            let is_telling = is_telling && !self.0.contains(&CommonSubject);
            // The system's text is the same for every path and server, so without a subject it ties nothing together.
            let lacks_subject = other.trouble.is_some() && other.subject.is_empty() && !leader.subject.is_empty();
            self.mark(SamePhrase, !self.0.contains(&SameTrouble));
            self.mark(TellingPhrase, is_telling && !lacks_subject);
        } else if other.trouble.is_none()
            && !self.0.contains(&NamesSubject)
            && (names_input_of(leader, other) || names_input_of(other, leader))
        {
            self.mark(SharedName, true);
            self.mark(SameFault, share(&leader.faults, &other.faults));
            self.mark(NoReason, !other.is_explained);
        } else if !has_subjects && is_reworded(leader, other) {
            self.mark(Reworded, true);
        } else if !has_subjects && !other.is_vague && ending(leader).is_some_and(|it| Some(it) == ending(other)) {
            self.mark(SameEnding, !self.0.contains(&SameTrouble));
        } else {
            return;
        }
        if !self.0.contains(&SameSubject) && !self.0.contains(&NamesSubject) {
            self.mark(OtherCircumstances, differ_in_circumstances(leader, other));
        }
    }
}

/// Whether one program was given the missing name twice, and no other file. It then words each command's error anew.
fn was_asked_for_alike(one: &Reason, other: &Reason) -> bool {
    let was_given = |reason: &Reason| reason.is_one_step && reason.inputs.contains(&subject_key(&one.subject));
    let is_absence = one.trouble.as_ref().is_some_and(Trouble::is_absence);
    is_absence
        && one.program == other.program
        && was_given(one)
        && was_given(other)
        && one.given_files == other.given_files
}

fn is_common_subject(trouble: &Trouble, subject: &str) -> bool {
    match trouble.scope {
        Scope::Path | Scope::Content => !is_absolute(subject),
        Scope::Named | Scope::Local => !is_identifier(subject) && !subject.contains('-') || subject.starts_with("--"),
        Scope::Port => true,
        _ => false,
    }
}

/// Whether a file or a server with this trouble accounts for a failure that names it. Programs put such a trouble in many
/// words of their own, and often in wrong ones: a file that may not be read is "missing" or "damaged".
fn is_explained_by(leader: &Reason, trouble: &Trouble, is_in_its_words: bool, other: &Reason) -> bool {
    let is_of_another_thing = other.trouble.as_ref().is_some_and(|its| match its.scope {
        Scope::Machine => true,
        Scope::Local | Scope::Content => false,
        _ if other.subject.is_empty() => false,
        // A server that does not answer cannot have said that it lacks a package.
        Scope::Named => !trouble.is_remote() || its.name != PACKAGE,
        Scope::Path => is_absolute(&other.subject) && !(its.name == NO_SUCH_PATH && other.subject == leader.subject),
        _ => true,
    });
    let is_used = is_in_its_words || other.is_one_step;
    let says_nothing_else = other.is_vague && other.faults.is_empty() || !other.is_explained;
    let lacks_package = other.trouble.as_ref().is_some_and(|its| its.name == PACKAGE);
    match trouble.scope {
        _ if is_of_another_thing || !is_used => false,
        Scope::Host | Scope::Server if trouble.stops_every_client() => true,
        Scope::Host | Scope::Server | Scope::Resource => says_nothing_else || lacks_package,
        // A command can fail in a folder for its own reason, and it may be the one that was to make a missing file.
        Scope::Path => is_in_its_words && file_name(&leader.subject).contains('.') || says_nothing_else,
        Scope::Content => other.trouble.is_none() && says_nothing_else,
        Scope::Port => is_in_its_words && other.trouble.is_none() && other.faults.is_empty(),
        Scope::Machine | Scope::Named | Scope::Local => false,
    }
}

/// Whether a failure speaks of this kind of missing thing, and of no other fault that such a thing can have.
fn is_of_kind(reason: &Reason, kind: &Trouble) -> bool {
    // A program that cannot be started is a file that is not there.
    let command = Trouble::new(Scope::Named, COMMAND);
    let kind = if kind.name == NO_SUCH_PATH { &command } else { kind };
    kind.scope == Scope::Named && reason.faults.is_empty() && reason.mentions.contains(&kind_key(kind))
}

fn names_input_of(one: &Reason, other: &Reason) -> bool {
    share(&one.rare_names, &other.rare_names) || other.is_one_step && share(&one.rare_names, &other.inputs)
}

fn is_reworded(one: &Reason, other: &Reason) -> bool {
    let shared = one.phrase.iter().filter(|word| other.phrase.contains(word)).count();
    let is_mostly_shared = 3 * shared >= 2 * one.phrase.len().max(other.phrase.len());
    let is_of_the_same = one.things == other.things && (!one.things.is_empty() || share(&one.context, &other.context));
    one.program == other.program && shared >= ENDING && is_mostly_shared && is_of_the_same
}

fn ending(reason: &Reason) -> Option<&[u64; ENDING]> {
    reason.phrase.last_chunk()
}

fn share(one: &[u64], other: &[u64]) -> bool {
    one.iter().any(|key| other.contains(key))
}

/// Whether the one has the whole of the other's reason among its own words.
fn holds(outer: &Reason, inner: &Reason) -> bool {
    let length = inner.phrase.len();
    outer.phrase == inner.phrase || length >= ENDING && outer.phrase.windows(length).any(|part| part == inner.phrase)
}

fn quotes(outer: &Reason, inner: &Reason) -> bool {
    inner.is_explained && !inner.is_vague && !inner.phrase.is_empty() && holds(outer, inner)
}

/// Whether each has something that the other lacks.
fn differ(one: &[u64], other: &[u64]) -> bool {
    one.iter().any(|key| !other.contains(key)) && other.iter().any(|key| !one.contains(key))
}

fn differ_in_context(one: &Reason, other: &Reason) -> bool {
    let has_one_form =
        one.phrase.len() == other.phrase.len() && ending(one).is_some_and(|it| Some(it) == ending(other));
    let has_other_arguments = one.arguments.zip(other.arguments).is_some_and(|(ours, theirs)| ours != theirs);
    (one.program == other.program || has_one_form && one.phrase != other.phrase)
        && (has_other_arguments || differ(&one.context, &other.context))
}

fn differ_in_circumstances(one: &Reason, other: &Reason) -> bool {
    // One command does not change its name, so what stands before its message is what that is about.
    let has_two_labels = one.command == other.command && one.speaker.zip(other.speaker).is_some_and(|(a, b)| a != b);
    let mut lists = one.circumstances().into_iter().zip(other.circumstances());
    has_two_labels || differ_in_context(one, other) || lists.any(|(one, other)| differ(one, other))
}

/// Whether they can be two programs' accounts of one trouble.
fn are_alike(one: &Trouble, other: &Trouble, is_common_subject: bool) -> bool {
    let says_less = |less: &Trouble, more: &Trouble| match &*less.name {
        NO_CONNECTION => more.scope == Scope::Host || more.scope == Scope::Server && !more.name.starts_with("HTTP"),
        // A program that cannot be started is a file that is not there.
        NO_SUCH_PATH => more.name == COMMAND,
        NOT_PERMITTED => more.name == DENIED,
        SOMETHING => more.is_absence() && !is_common_subject,
        _ => false,
    };
    one.name == other.name || says_less(one, other) || says_less(other, one)
}

fn is_same_subject(trouble: &Trouble, leading: &str, other: &str) -> bool {
    let is_within = |separator: char| other.strip_prefix(leading).is_some_and(|rest| rest.starts_with(separator));
    let is_end_of = |whole: &str, end: &str| {
        is_identifier(end) && whole.strip_suffix(end.trim_start_matches("./")).is_some_and(|start| start.ends_with('/'))
    };
    subject_key(leading) == subject_key(other)
        || match trouble.scope {
            Scope::Host => is_within(':'),
            Scope::Server => leading.strip_prefix(other).is_some_and(|port| port.starts_with(':')),
            Scope::Named => trouble.name == PILLAR_KEY && is_within(':'),
            Scope::Path => {
                [NO_SUCH_PATH, NOT_A_FOLDER].contains(&&*trouble.name) && is_within('/') || is_end_of(leading, other)
            }
            _ => false,
        }
}

/// The folder of a path, the host of a server, or the first part of a pillar key.
fn surroundings(reason: &Reason) -> Option<&str> {
    let trouble = reason.trouble.as_ref()?;
    match trouble.scope {
        Scope::Path | Scope::Resource => parent(&reason.subject),
        Scope::Server => Some(reason.subject.rsplit_once(':')?.0),
        Scope::Named if trouble.name == PILLAR_KEY => Some(reason.subject.split_once(':')?.0),
        _ => None,
    }
}

/// The keys under which a failure is filed, so that those which may share its fix find it without trying every pair.
pub(super) fn filed_under(reason: &Reason) -> Vec<u64> {
    let mut keys = Vec::new();
    let phrase = &reason.phrase;
    if !phrase.is_empty() {
        keys.extend([
            fingerprint(phrase),
            fingerprint((phrase, reason.circumstances())),
            fingerprint((phrase, reason.command)),
        ]);
        keys.extend(ending(reason).map(fingerprint));
        keys.extend(reason.things.iter().chain(&reason.rare_names).take(MOST_NAMES).map(fingerprint));
    }
    if !reason.subject.is_empty() {
        keys.extend([subject_key(&reason.subject), subject_key(file_name(&reason.subject))]);
        keys.extend(surroundings(reason).map(|around| fingerprint((around, "around"))));
    }
    match &reason.trouble {
        Some(trouble) if trouble.scope == Scope::Machine => keys.push(OF_A_MACHINE),
        Some(trouble) if trouble.scope < Scope::Named => keys.push(fingerprint(&trouble.name)),
        _ => {}
    }
    keys
}

/// The keys under which it looks, besides those that it is filed under.
pub(super) fn looks_under(reason: &Reason) -> Vec<u64> {
    let subject = &reason.subject;
    let mut keys: Vec<u64> =
        subject.match_indices(['/', ':']).take(16).map(|(at, _)| subject_key(&subject[..at])).collect();
    keys.extend(reason.mentions.iter().chain(&reason.inputs));
    if !reason.is_explained {
        keys.push(OF_A_MACHINE);
    }
    keys
}
