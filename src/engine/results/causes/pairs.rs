//! Scores two failures by whether they have one fix.

use super::absence::{COMMAND, PILLAR_KEY, SOMETHING};
use super::reason::{Reason, subject_key};
use super::troubles::{NO_CONNECTION, NO_SUCH_PATH, NOT_A_FOLDER, Scope, Trouble, UNTRUSTED};
use super::weights::PairFeature::{self, *};
use super::words::{file_name, is_absolute, is_identifier, parent};
use crate::engine::results::normalize::fingerprint;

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
        let is_named_by_other = !subject.is_empty() && other.mentions.binary_search(&subject_key(subject)).is_ok();
        let is_common = match trouble.scope {
            Scope::Path | Scope::Content => !is_absolute(subject),
            Scope::Named | Scope::Local => !is_identifier(subject) && !subject.contains('-'),
            _ => false,
        };
        let Some(its_trouble) = &other.trouble else {
            self.mark(NamesSubject, is_named_by_other);
            self.mark(CommonSubject, is_named_by_other && (is_common || trouble.scope == Scope::Named));
            self.mark(OfMachine, trouble.scope == Scope::Machine);
            // A file or a server that is known to be out of order explains whatever is said by a command that uses it.
            let is_out_of_order = is_named_by_other && trouble.scope < Scope::Named && !other.has_own_reason;
            self.mark(NoReason, is_out_of_order || !other.is_explained && !self.0.is_empty());
            return;
        };
        let is_alike = are_alike(trouble, its_trouble, is_common);
        self.mark(SameTrouble, is_alike && trouble.scope != Scope::Local && trouble.scope != Scope::Content);
        let is_loose =
            trouble.scope == Scope::Path && (its_trouble.scope == Scope::Content || its_trouble.name == NO_SUCH_PATH);
        let is_misreported = !is_alike && is_loose && subject == other.subject;
        self.mark(LooseTrouble, is_misreported);
        self.mark(Conflict, !is_alike && !is_misreported);
        // A word beside the error may be taken for a path, where the command names the real one.
        let is_doubtful =
            its_trouble.scope == Scope::Path && is_absolute(subject) && !other.subject.contains(['/', '.']);
        if other.subject.is_empty() || subject.is_empty() || is_doubtful && is_named_by_other {
            self.mark(NamesSubject, is_named_by_other);
            self.mark(UnnamedServer, is_alike && other.is_download_by_salt && !subject.is_empty());
        } else if is_same_subject(trouble, subject, &other.subject) {
            self.mark(SameSubject, true);
            self.mark(SameTrouble, is_alike);
            let is_reworded = leader.phrase != other.phrase;
            self.mark(SameProgram, trouble.scope == Scope::Content && is_reworded && leader.program == other.program);
            self.mark(CommonSubject, is_common && (is_reworded || other.is_vague) && trouble.scope >= Scope::Local);
            let is_comparable =
                trouble.scope == Scope::Local || trouble.scope == Scope::Content && leader.program == other.program;
            self.mark(OtherCircumstances, is_comparable && differ_in_circumstances(leader, other));
        } else {
            self.mark(Conflict, true);
            self.mark(NamesSubject, is_named_by_other && !is_common);
            // One resolver or one CA may be at fault, and a name and an address may be one server.
            let has_same_port = subject.rsplit(':').next() == other.subject.rsplit(':').next();
            let is_shared_fault = trouble.scope == Scope::Host
                || trouble.name == UNTRUSTED
                || trouble.scope == Scope::Server && has_same_port;
            let is_near = surroundings(leader).is_some_and(|around| Some(around) == surroundings(other));
            self.mark(NearSubject, is_alike && (is_near || is_shared_fault));
        }
    }

    fn compare_phrases(&mut self, leader: &Reason, other: &Reason) {
        let has_subjects = !leader.subject.is_empty() && !other.subject.is_empty();
        let is_same = !leader.phrase.is_empty() && leader.phrase == other.phrase;
        if is_same || !has_subjects && (quotes(leader, other) || quotes(other, leader)) {
            let is_about_the_same = leader.circumstances.iter().zip(&other.circumstances).any(|(a, b)| share(a, b));
            let is_telling = !other.is_vague || is_about_the_same || leader.command == other.command;
            // The system's text is the same for every path and server, so without a subject it ties nothing together.
            let lacks_subject = other.trouble.is_some() && other.subject.is_empty() && !leader.subject.is_empty();
            self.mark(SamePhrase, !self.0.contains(&SameTrouble));
            self.mark(TellingPhrase, is_telling && !lacks_subject);
        } else if other.trouble.is_none()
            && !self.0.contains(&NamesSubject)
            && share(&leader.rare_names, &other.rare_names)
        {
            self.mark(SharedName, true);
            self.mark(SameFault, share(&leader.faults, &other.faults));
            self.mark(NoReason, !other.is_explained);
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

fn ending(reason: &Reason) -> Option<&[u64; ENDING]> {
    reason.phrase.last_chunk()
}

fn share(one: &[u64], other: &[u64]) -> bool {
    one.iter().any(|key| other.contains(key))
}

/// Whether the one has the whole of the other's reason among its own words.
fn quotes(outer: &Reason, inner: &Reason) -> bool {
    let length = inner.phrase.len();
    length >= ENDING
        && inner.is_explained
        && !inner.is_vague
        && outer.phrase.windows(length).any(|part| part == inner.phrase)
}

fn differ_in_circumstances(one: &Reason, other: &Reason) -> bool {
    let has_more = |one: &[u64], other: &[u64]| one.iter().any(|key| !other.contains(key));
    // One command does not change its name, so what stands before its message is what that is about.
    let has_two_labels = one.command == other.command && one.speaker.zip(other.speaker).is_some_and(|(a, b)| a != b);
    let mut lists = one.circumstances.iter().zip(&other.circumstances);
    has_two_labels || lists.any(|(one, other)| has_more(one, other) && has_more(other, one))
}

/// Whether they can be two programs' accounts of one trouble.
fn are_alike(one: &Trouble, other: &Trouble, is_common_subject: bool) -> bool {
    let says_less = |less: &Trouble, more: &Trouble| match &*less.name {
        NO_CONNECTION => more.scope == Scope::Host || more.scope == Scope::Server && !more.name.starts_with("HTTP"),
        // A program that cannot be started is a file that is not there.
        NO_SUCH_PATH => more.name == COMMAND,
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
            fingerprint((phrase, &reason.circumstances)),
            fingerprint((phrase, reason.command)),
        ]);
        keys.extend(ending(reason).map(fingerprint));
        keys.extend(reason.circumstances[0].iter().chain(&reason.rare_names).take(MOST_NAMES).map(fingerprint));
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
    keys.extend(&reason.mentions);
    if !reason.is_explained {
        keys.push(OF_A_MACHINE);
    }
    keys
}
