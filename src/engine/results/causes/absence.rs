//! Reads a sentence that says that something is not there: what kind of thing it is, and its name.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::HashMap;
use smol_str::StrExt;

use super::troubles::{NO_SUCH_PATH, Scope, Trouble};
use super::words::{Word, WordClass, is_absolute, is_one_of, is_program};

/// The kind of a missing thing where the sentence gives none.
pub(super) const SOMETHING: &str = "something";
pub(super) const COMMAND: &str = "command";
pub(super) const PACKAGE: &str = "package";
pub(super) const PILLAR_KEY: &str = "pillar key";
pub(super) const SOURCE: &str = "source";

/// Kinds of things, each with the nouns for it.
const NOUNS: &[(Scope, &str, &str)] = &[
    (Scope::Named, "user", "user username uid user/group getpwnam"),
    (Scope::Named, "group", "group groups gid getgrnam"),
    (Scope::Named, PACKAGE, "package packages distribution requirement depends gem gems crate match provides"),
    (Scope::Named, "module", "module"),
    (Scope::Named, "service", "service unit"),
    (Scope::Named, COMMAND, "command executable program exec"),
    (Scope::Named, "database", "database"),
    (Scope::Named, "role", "role"),
    (Scope::Named, "table", "table relation"),
    (Scope::Named, "file system", "filesystem"),
    (Scope::Named, "signing key", "no_pubkey"),
    (Scope::Named, PILLAR_KEY, "pillar"),
    (Scope::Local, "revision", "revision branch ref tag pathspec"),
    (Scope::Local, "key", "key keyerror variable parameter"),
];
/// After a negation, these say that it is about being there.
const PRESENCE: &str = "found find locate exist exists such available present known defined declared installed \
    installable named matching provides candidate resolve";
const ABSENCE: &str = "unknown undefined undeclared unbound unset missing unrecognized nonexistent non-existent \
    keyerror getpwnam getgrnam";
/// These may stand between a noun and its name.
const LINKS: &str = "name named for from of id matching found argument type key file s";
const FURTHEST: usize = 5;

/// Whether the same name on two servers is two things.
pub(super) fn is_kept_on_server(kind: &Trouble) -> bool {
    [PACKAGE, "database", "role", "table"].contains(&&*kind.name)
}

/// The words that say "is not there".
fn cue(words: &[Word]) -> Option<RangeInclusive<usize>> {
    for (at, word) in words.iter().enumerate() {
        let next_is = |list: &str| words.get(at + 1).is_some_and(|next| next.is(list));
        if word.says(WordClass::Negation) || word.says(WordClass::Inability) {
            let is_unset = word.is("not") && next_is("set") && at > 0 && !words[at - 1].is("could can");
            let is_of_any = word.is("no") || words.get(at + 2).is_some_and(|next| next.is("any"));
            if is_unset || is_of_any && next_is("match") {
                return Some(at..=at + 1);
            }
            // An account that a program cannot get is not there.
            let is_of_account = |pair: &[Word]| pair[0].is("get") && pair[1].is("uid gid user group user/group");
            if let Some(found) = words[at + 1..].windows(2).take(2).position(is_of_account) {
                return Some(at..=at + 1 + found);
            }
            let mut ahead = words.iter().enumerate().skip(at + 1).take(3);
            if let Some((last, _)) = ahead.find(|(_, it)| it.is(PRESENCE)).filter(|_| !word.ends_clause) {
                return Some(at..=last);
            }
        } else if word.says(WordClass::Alarm) && next_is("finding locating resolving") {
            return Some(at..=at + 1);
        } else if word.is(ABSENCE)
            || word.says(WordClass::Alarm) && word.text.contains("NotFound") && words.len() == at + 2
            || word.is("required") && at > 0 && words[at - 1].is("is")
            || word.is("invalid bad") && next_is("user group")
        {
            return Some(at..=at);
        }
    }
    None
}

pub(super) fn kind_of(word: &Word) -> Option<Trouble> {
    static KINDS: LazyLock<HashMap<&str, Trouble>> = LazyLock::new(|| {
        let each = |&(scope, kind, nouns): &(Scope, &'static str, &'static str)| {
            nouns.split(' ').map(move |noun| (noun, Trouble::new(scope, kind)))
        };
        NOUNS.iter().flat_map(each).collect()
    });
    if word.is_quoted { None } else { KINDS.get(word.text.to_ascii_lowercase_smolstr().as_str()).cloned() }
}

/// The kind that the words just before this one give it, as in `user name shop`.
fn kind_before(words: &[Word], at: usize) -> Option<Trouble> {
    let before = words[..at].iter().rev().take(3);
    for word in before {
        if let Some(kind) = kind_of(word) {
            return Some(kind);
        } else if !word.is(LINKS) {
            break;
        }
    }
    None
}

/// How unlikely the word at `at` is to be the missing thing's name. None if it cannot be.
fn doubt_of(words: &[Word], at: usize, cue: &RangeInclusive<usize>) -> Option<usize> {
    let distance = cue.start().saturating_sub(at) + at.saturating_sub(*cue.end());
    if distance > FURTHEST + 2 {
        return None;
    }
    let word = &words[at];
    let next = words.get(at + 1);
    let is_last_of_clause = word.ends_clause || next.is_none();
    let is_clause = at > 0 && words[at - 1].ends_clause && is_last_of_clause;
    let follows_noun = kind_before(words, at).is_some();
    // Between a noun and its verb stands the name, however much it looks like another word.
    let is_subject = at > 0 && next.is_some_and(|next| next.is("is does was")) && kind_of(&words[at - 1]).is_some();
    let is_passive = *cue.start() > 0 && words[cue.start() - 1].is("is are was does");
    let is_plain_name = match word.class {
        _ if is_subject => !word.is(LINKS) && !word.is("path directory version list") || word.text.len() == 1,
        None if word.is_given || is_passive && at + 2 == *cue.start() => word.is_rare(),
        None => word.is_rare() && (follows_noun || is_clause || word.text.contains('-') && is_last_of_clause),
        Some(WordClass::Commonplace) if word.is_quoted => true,
        // A user may well be called `backup` or `build`.
        Some(WordClass::Commonplace) if follows_noun && !word.is(LINKS) && !word.is(PRESENCE) => {
            let ends_subject = next.is_none_or(|next| next.is("is does was"));
            ends_subject && !word.is("is does was path directory version list")
        }
        Some(_) => false,
    };
    let is_speaker = at == 0 && word.ends_clause && at + 2 < *cue.start();
    let is_place =
        word.place().is_some() || word.is_path() && next.is_some_and(|next| next.text.parse::<u32>().is_ok());
    if !word.is_name() && !is_plain_name || is_place || is_speaker || word.is("user/group getpwnam getgrnam") {
        return None;
    }
    // In "cannot find X" and "unknown X", what stands before is where the thing was missed.
    let has_object = words[*cue.end()].is("find locate resolve unknown undefined missing unrecognized")
        && words[cue.end() + 1..].iter().any(|later| kind_of(later).is_none());
    // In "X is not found in Y", it is what stands after.
    let has_subject = is_passive || words[..*cue.start()].last().is_some_and(|before| before.is_quoted);
    let is_where = has_subject && at > *cue.end() && words.get(cue.end() + 1).is_some_and(|next| next.is("in on at"));
    if has_object && at < *cue.start() && !is_passive || is_where {
        return None;
    }
    let by_form = match (word.is_given, word.is_quoted) {
        (true, _) => 0,
        (false, true) if word.class.is_some() => 2,
        (false, true) => 1,
        (false, false) => 3,
    };
    let doubt = distance + by_form + if follows_noun { 0 } else { 3 };
    (distance <= FURTHEST + 2 * usize::from(follows_noun)).then_some(doubt)
}

/// The one path of a line that says of a file or a folder, further on or back, that it is not there.
fn far_path<'a>(words: &[Word<'a>], cue: &RangeInclusive<usize>) -> Option<&'a str> {
    let before = &words[cue.start().saturating_sub(2)..*cue.start()];
    let is_of_path = before.iter().any(|word| word.is("file directory folder path repository"));
    let mut paths =
        words.iter().filter(|word| is_absolute(word.text) && word.place().is_none() && !is_program(word.text));
    let path = paths.next()?;
    (is_of_path && paths.next().is_none()).then_some(path.text)
}

/// The kind and the name of what a line says is missing.
pub(super) fn missing_in<'a>(line: &'a str, words: &[Word<'a>]) -> Option<(Trouble, &'a str)> {
    if let Some(at) = words.iter().position(|word| word.is("no_pubkey")) {
        return Some((kind_of(&words[at])?, words.get(at + 1)?.text));
    }
    let cue = cue(words)?;
    if let Some(url) = words.iter().find(|word| word.text.starts_with("salt://")) {
        return Some((Trouble::new(Scope::Named, SOURCE), url.text));
    }
    let Some((_, at)) = (0..words.len()).filter_map(|at| Some((doubt_of(words, at, &cue)?, at))).min() else {
        return Some((Trouble::new(Scope::Path, NO_SUCH_PATH), far_path(words, &cue)?));
    };
    let word = &words[at];
    let mut name = word.text.trim_end_matches('/');
    if at > 0 && words[at - 1].ends_clause && line[word.at..].starts_with(&format!("{name},")) {
        name = line[word.at..].trim_end_matches('.');
    }
    let near = &words[at.min(*cue.start()).saturating_sub(3)..words.len().min(at.max(*cue.end()) + 3)];
    let is_shells = word.ends_clause
        && matches!(&words[at + 1..], [not, _] | [_, _, not, _] if not.is("not"))
        && (at + 3 == words.len() || words[at + 2].is("or"));
    let described = at.checked_sub(1).map(|before| &words[before]).filter(|before| {
        let is_noun = before.class.is_none() || is_one_of("column option property section setting", before.text);
        is_noun && !before.is_name() && (at > 1 || !before.ends_clause)
    });
    let mut kind = if is_absolute(name) {
        Trouble::new(Scope::Path, NO_SUCH_PATH)
    } else if near.iter().any(|it| it.is("pillar")) {
        Trouble::new(Scope::Named, PILLAR_KEY)
    } else if let Some(kind) = kind_before(words, at) {
        kind
    } else if is_shells {
        Trouble::new(Scope::Named, COMMAND)
    } else if let Some(noun) = described.filter(|noun| !noun.ends_clause) {
        Trouble::new(Scope::Local, noun.text.to_lowercase())
    } else if let Some(kind) = near.iter().filter_map(kind_of).min_by_key(|kind| kind.scope) {
        kind
    } else if words[..*cue.start()].iter().rev().take(2).any(|it| it.is("file")) {
        Trouble::new(Scope::Path, NO_SUCH_PATH)
    } else {
        Trouble::new(Scope::Local, SOMETHING)
    };
    // In `column "a" of relation "b" does not exist`, it is not the relation that is missing.
    let beside = if word.is_quoted { &words[at.saturating_sub(3)..at] } else { near };
    if kind.scope == Scope::Named && beside.iter().any(|it| it.is_quoted && it.text != name && it.text != kind.name) {
        kind.scope = Scope::Local;
    }
    // An option is no user or package, though it may be given one that is missing.
    if kind.scope == Scope::Named && name.starts_with('-') {
        return None;
    }
    // Only a variable of the environment is written so, and it means the same to every program.
    let is_of_variable = |letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_';
    if kind.scope == Scope::Local && name.contains('_') && name.chars().all(is_of_variable) {
        kind = Trouble::new(Scope::Named, "variable");
    }
    if kind.name == "service" {
        name = name.trim_end_matches(".service");
    }
    Some((kind, name))
}
