//! The errors that belong to no program: those of the kernel, the resolver, TLS and HTTP.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::words::{Word, WordClass};

/// What a trouble is about, and so what tells two cases of it apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Machine,
    Path,
    Port,
    /// A name that does not resolve.
    Host,
    /// A host and a port.
    Server,
    /// One URL.
    Resource,
    /// A missing thing whose name means the same to every program on a machine, such as a user.
    Named,
    /// Any other missing thing, such as a column or a directive.
    Local,
    /// A file that is damaged or does not parse.
    Content,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trouble {
    pub scope: Scope,
    /// It goes into the ids of causes, so changing one needs a new `ID_SCHEME`.
    pub name: Cow<'static, str>,
}

pub(super) const NO_SUCH_PATH: &str = "No such file or directory";
pub(super) const NOT_A_FOLDER: &str = "Not a directory";
pub(super) const DENIED: &str = "Permission denied";
pub(super) const NOT_PERMITTED: &str = "Operation not permitted";
/// A client that says only this may have met any trouble with its server.
pub(super) const NO_CONNECTION: &str = "Cannot connect";
pub(super) const UNTRUSTED: &str = "Certificate not trusted";
const DISK_FULL: &str = "No space left on device";
const UNRESOLVED: &str = "Name does not resolve";
pub(super) const TIMED_OUT: &str = "Connection timed out";
const PORT_IN_USE: &str = "Address already in use";
pub(super) const LOCK: &str = "lock";

/// Each error's text, and its symbol and other spellings in lower case. Earlier ones win.
const SYSTEM_ERRORS: &[(Scope, &str, &[&str])] = &[
    (Scope::Machine, DISK_FULL, &["enospc", "no space left", "disk full", "disk is full", "out of space"]),
    (Scope::Machine, DISK_FULL, &["free space", "disk space", "enough space"]),
    (Scope::Machine, "Disk quota exceeded", &["edquot"]),
    (Scope::Machine, "Read-only file system", &["erofs", "read-only filesystem"]),
    (Scope::Machine, "Input/output error", &[]),
    (Scope::Machine, "Stale file handle", &["estale", "stale nfs file handle"]),
    (Scope::Machine, "Structure needs cleaning", &[]),
    (Scope::Machine, "Transport endpoint is not connected", &[]),
    (Scope::Machine, "File too large", &["efbig"]),
    (Scope::Machine, "Cannot allocate memory", &["enomem"]),
    (Scope::Machine, "Too many open files", &["emfile"]),
    (
        Scope::Host,
        UNRESOLVED,
        &["enotfound", "eai_again", "service not known", "name resolution", "no address associated"],
    ),
    (Scope::Server, "No route to host", &["ehostunreach"]),
    (Scope::Server, "Network is unreachable", &["enetunreach"]),
    (Scope::Server, "Connection refused", &["econnrefused", "connection_refused"]),
    (Scope::Server, TIMED_OUT, &["etimedout", "timed out", "i/o timeout", "timeout while", "timeout during"]),
    (Scope::Server, "Connection reset", &["econnreset", "empty reply"]),
    (Scope::Port, PORT_IN_USE, &["eaddrinuse", "address in use", "is already in use"]),
    (Scope::Path, NO_SUCH_PATH, &["enoent", "directory nonexistent"]),
    (Scope::Path, DENIED, &["eacces"]),
    (Scope::Path, NOT_PERMITTED, &["eperm"]),
    (Scope::Path, NOT_A_FOLDER, &["enotdir"]),
    (Scope::Path, "Is a directory", &["eisdir"]),
    (Scope::Path, "Text file busy", &["etxtbsy"]),
    (Scope::Path, "Device or resource busy", &["ebusy"]),
    (Scope::Path, "File exists", &["eexist"]),
    (Scope::Path, "Directory not empty", &["enotempty"]),
    (Scope::Path, "File name too long", &["enametoolong"]),
    (Scope::Path, "Too many levels of symbolic links", &["eloop"]),
    (Scope::Path, "Exec format error", &["enoexec"]),
];

/// Some clients give a status only by its name.
const HTTP_PHRASES: [(&str, u16); 6] = [
    (": unauthorized", 401),
    ("too many requests", 429),
    ("bad gateway", 502),
    ("service unavailable", 503),
    ("serviceunavailable", 503),
    ("gateway time", 504),
];

impl Trouble {
    pub fn new(scope: Scope, name: impl Into<Cow<'static, str>>) -> Self {
        Self { scope, name: name.into() }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.scope, Scope::Host | Scope::Server | Scope::Resource)
    }

    /// Whether no client can get anything from a server with this trouble.
    pub fn stops_every_client(&self) -> bool {
        self.scope == Scope::Host
            || ["Connection refused", "No route to host", UNTRUSTED, "HTTP 503"].contains(&&*self.name)
    }

    pub fn is_absence(&self) -> bool {
        matches!(self.scope, Scope::Named | Scope::Local) || self.name == NO_SUCH_PATH
    }

    /// Whether its name and subject say all. The others have several reasons, which only the program's words give.
    pub fn speaks_for_itself(&self) -> bool {
        matches!(self.scope, Scope::Machine | Scope::Path | Scope::Port | Scope::Server | Scope::Resource)
            && ![UNTRUSTED, NO_CONNECTION, LOCK].contains(&&*self.name)
    }
}

/// Each system error that the line has as whole words, as its place in the table and its offset.
fn system_errors(lower: &str) -> Vec<(usize, usize)> {
    static SEARCH: LazyLock<(Option<AhoCorasick>, Vec<usize>)> = LazyLock::new(|| {
        let mut texts = Vec::new();
        let mut rows = Vec::new();
        for (row, (_, name, spellings)) in SYSTEM_ERRORS.iter().enumerate() {
            texts.push(*name);
            texts.extend(*spellings);
            rows.resize(texts.len(), row);
        }
        (AhoCorasick::builder().ascii_case_insensitive(true).build(texts).ok(), rows)
    });
    let (search, rows) = &*SEARCH;
    let mut errors = Vec::new();
    for found in search.iter().flat_map(|search| search.find_overlapping_iter(lower)) {
        if !lower[..found.start()].ends_with(char::is_alphabetic)
            && !lower[found.end()..].starts_with(char::is_alphabetic)
        {
            errors.push((rows[found.pattern()], found.start()));
        }
    }
    errors.sort_unstable();
    errors
}

/// The trouble that a line tells of, and the offset at which it does. `lower` is the line in lower case.
pub(super) fn trouble_in(lower: &str, words: &[Word]) -> Option<(Trouble, usize)> {
    let is_complaint = words.iter().any(|word| word.class.is_some_and(|class| class != WordClass::Commonplace));
    // A resolver that cannot be reached is not the server that was wanted.
    if lower.contains("lookup ") && lower.contains(":53") {
        return Some((Trouble::new(Scope::Host, UNRESOLVED), 0));
    }
    for (row, at) in system_errors(lower) {
        let (scope, name, _) = SYSTEM_ERRORS[row];
        // A line such as "checking the free space" is progress.
        if is_complaint || scope != Scope::Machine || !lower[at..].contains("space") {
            return Some((Trouble::new(scope, name), at));
        }
    }
    if let Some(status) = http_status(words) {
        let is_of_server = status.text.starts_with('5') || status.is("401 403 407 429");
        let scope = if is_of_server { Scope::Server } else { Scope::Resource };
        return Some((Trouble::new(scope, format!("HTTP {}", status.text)), status.at));
    }
    if !is_complaint {
        return None;
    }
    let named_status = HTTP_PHRASES.iter().find_map(|(phrase, status)| Some((status, lower.find(phrase)?)));
    let named_status = named_status.map(|(status, at)| (Trouble::new(Scope::Server, format!("HTTP {status}")), at));
    in_any_words(lower, words).or(named_status)
}

/// The troubles that have no text of the system's, and that every program words in its own way from the same few terms.
fn in_any_words(lower: &str, words: &[Word]) -> Option<(Trouble, usize)> {
    let has = |parts: &str| parts.split(' ').any(|part| lower.contains(part));
    let word_of = |list: &str| words.iter().find(|word| word.is(list)).map(|word| word.at);
    let follows = |first: &str, second: &str| words.windows(2).any(|pair| pair[0].is(first) && pair[1].is(second));
    let is_unable = words.iter().any(|word| word.says(WordClass::Inability) || word.says(WordClass::Negation));
    let is_unknown_host = follows("unknown such server", "host") && has("unknown such") || follows("lookup", "error");
    if is_unknown_host
        || has("unknownhost getaddrinfo")
        || is_unable
            && (follows("resolve translate", "host hostname proxy")
                || lower.contains("resolve '")
                || lower.contains("resolving '"))
    {
        Some((Trouble::new(Scope::Host, UNRESOLVED), 0))
    } else if (has("certificat handshake") || word_of("cert").is_some())
        && (has("verif trust expired signed issuer authorit certification")
            || follows("not", "valid")
            || has("match") && !has("key"))
    {
        Some((Trouble::new(Scope::Server, UNTRUSTED), 0))
    } else if is_unable && follows("not cannot can't couldn't to", "connect contact")
        || follows("connection", "failure")
        || has("notconnect connectionerror")
    {
        Some((Trouble::new(Scope::Server, NO_CONNECTION), 0))
    } else if word_of("port").is_some() && follows("in already", "use used allocated") {
        Some((Trouble::new(Scope::Port, PORT_IN_USE), 0))
    } else {
        let at = word_of(LOCK)?;
        word_of("held acquire get obtain another").map(|_| (Trouble::new(Scope::Path, LOCK), at))
    }
}

fn http_status<'a>(words: &'a [Word<'a>]) -> Option<&'a Word<'a>> {
    const PHRASES: &str =
        "not file error unauthorized forbidden service bad gateway internal too client server proxy gone";
    for (at, word) in words.iter().enumerate() {
        if word.text.len() != 3 || !matches!(word.text.parse(), Ok(400..=431 | 500..=511)) {
            continue;
        }
        let before = &words[at.saturating_sub(2)..at];
        let is_announced = |it: &Word| {
            it.is("http status error response returned code unauthorized forbidden unavailable gateway")
                || it.text.ends_with("Error")
                || it.text.starts_with("HTTP/")
        };
        let is_a_place = before.last().is_some_and(|it| it.is("line column port pid process exit"));
        if !is_a_place && (before.iter().any(is_announced) || words.get(at + 1).is_some_and(|next| next.is(PHRASES))) {
            return Some(word);
        }
    }
    None
}

/// Whether a line says that something is not in the form that it should have.
pub(super) fn tells_of_bad_content(words: &[Word]) -> bool {
    const DAMAGE: &str = "syntax syntaxerror parse parser parsing expected expecting unexpected malformed corrupt \
        corrupted damaged truncated premature magic unterminated";
    const FORMS: &str = "format archive zip zipfile gzip tar json yaml xml database signature contents header";
    let has = |list: &str| words.iter().any(|word| word.is(list));
    let is_of_access = has("create write open") && !has("as");
    let is_misplaced = words.windows(2).any(|pair| pair[0].is("invalid illegal") && pair[1].is("character token"));
    has(DAMAGE)
        || is_misplaced
        || has("not invalid bad cannot can't unable unrecognized") && has(FORMS) && !is_of_access
}
