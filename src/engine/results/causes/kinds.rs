//! The kinds of fault that we know. Each is told apart by its subject, whichever state or program reports it.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::lines::{OutputLine, Weight, heaviest};
use super::remote::trouble_in;

/// Faults of a whole machine, whichever path the error names. Each has its usual name, and its wordings in lower case.
const OF_THE_MACHINE: &[(&str, &str)] = &[
    ("No space left on device", "no space left|enospc|disk full|disk is full|don't have enough free space"),
    ("Disk quota exceeded", "disk quota exceeded"),
    ("Read-only file system", "read-only file system|read-only filesystem"),
    ("Input/output error", "input/output error"),
    ("Stale file handle", "stale file handle|stale nfs file handle"),
    ("Structure needs cleaning", "structure needs cleaning"),
    ("Transport endpoint is not connected", "transport endpoint is not connected"),
    ("File too large", "file too large"),
    ("Cannot allocate memory", "cannot allocate memory"),
    ("Too many open files", "too many open files"),
    ("Another state run is in progress", "\" is running as pid"),
    ("dpkg was interrupted", "dpkg was interrupted"),
    ("The host key needs to be accepted", "host key needs to be accepted"),
];

/// System errors that concern one path.
const OF_A_PATH: &[&str] = &[
    NO_SUCH_PATH,
    "Directory nonexistent",
    DENIED,
    "Operation not permitted",
    "Not a directory",
    "Is a directory",
    "Text file busy",
    "Device or resource busy",
    "File exists",
    "Directory not empty",
    "File name too long",
    "Too many levels of symbolic links",
];
const NO_SUCH_PATH: &str = "No such file or directory";
const DENIED: &str = "Permission denied";
const PACKAGE: &str = "package";

/// A kind, a word that the line must hold, and a pattern in which `@` stands for the subject. Earlier ones win.
/// The names of kinds go into the ids of causes, so renaming one needs a new `ID_SCHEME`.
const NAMED: &[(&str, &str, &str)] = &[
    (
        "lock",
        "lock",
        r"(?:could not get lock|unable to acquire the dpkg frontend lock|waiting for cache lock: could not get lock) \(?@",
    ),
    ("port", "in use", r"(?::|port )([0-9]{2,5})(?:[^0-9].*)?already in use"),
    ("port", "in use", r"already in use.*(?::|port )([0-9]{2,5})"),
    ("user", "user", r"user @ (?:is not available|does not exist|not found|doesn't exist)"),
    ("user", "user", r"(?:invalid|unknown|no such) user:? @"),
    ("user", "no such user", r"@: no such user"),
    ("user", "getpwnam", r"name not found: @"),
    ("group", "group", r"group @ (?:is not available|does not exist|not found|doesn't exist)"),
    ("group", "group", r"(?:invalid|unknown|no such) group:? @"),
    ("group", "group(s)", r"group\(s\) are not present: @"),
    (PACKAGE, "package", r"(?:unable to locate package|no package matching) @"),
    (PACKAGE, "package", r"package @ (?:has no installation candidate|not found|is not available)"),
    (PACKAGE, "no package", r"no package @ available"),
    (PACKAGE, "match", r"(?:no match for argument:|unable to find a match:|no matching distribution found for) @"),
    (PACKAGE, "satisfies", r"satisfies the requirement @"),
    (PACKAGE, "depends: ", r"depends: @.* but it is not"),
    (PACKAGE, "nothing provides", r"nothing provides @"),
    ("signing key", "no_pubkey", r"no_pubkey @"),
    ("service", "named service", r"the named service @ is not available"),
    ("service", "unit ", r"unit (?:file )?([^ ]+?)(?:\.service)? (?:not found|could not be found|does not exist)"),
    ("python module", "no module named", r"no module named @"),
    ("library", "shared libraries", r"error while loading shared libraries: @"),
    ("state module", "__virtual__", r"reason: @ __virtual__ returned false"),
    ("function", "is not available", r"^(?:reason: |module function )?'?([a-z0-9_]+\.[a-z0-9_]+)'? is not available"),
    ("pillar key", "pillar", r#"pillar (?:key )?['"]?([^ '"]+)['"]? (?:does not exist|not found)"#),
    ("pillar key", "pillar", r#"pillar key not found: ([^ '"]+)"#),
    ("source", "salt://", r#"(salt://[^ '",]+).* not found"#),
    ("command", "not found", r"@: command not found"),
    ("command", "not found", r"sh: (?:[0-9]+: )?@: not found"),
    ("command", "not found", r"(?:command not found: |exec: )@"),
    (
        "command",
        "no such file",
        r"^(?:/usr/bin/)?(?:env|nohup|timeout|xargs): (?:failed to run command )?@: no such file",
    ),
    ("file system", "filesystem type", r"unknown filesystem type @"),
    ("table", "no such table", r"no such table: @"),
    ("table", "relation", r"relation @ does not exist"),
    ("database", "database", r"database @ does not exist"),
    ("database", "unknown database", r"unknown database @"),
    (NO_SUCH_PATH, "file not found", r"^(/.*): file not found"),
    (NO_SUCH_PATH, "does not exist", r"(?:path|device|file|directory|mount point) '?(/[^ ']+)'? does not exist"),
    (NO_SUCH_PATH, "is not", r#"directory "?(/[^ "]*)"? (?:for [a-z]+ )?is not (?:present|available)"#),
    (NO_SUCH_PATH, "no directory to create", r"no directory to create (.*)/[^/]+/? in"),
];
const SUBJECT: &str = r#"['"‘`]?([^ '"‘’`:,;()]+)['"’`]?"#;

/// Words of a line that follows from trouble with a remote end, and so is no fault of its own.
const OF_THE_NETWORK: &str = "fetch download connect remote repo index version distribution package install server \
    url http proxy request npm curl resolve cert retr";

pub(super) struct Recognised {
    pub kind: String,
    /// The missing or unreachable thing. Empty where the kind says it all.
    pub subject: String,
    /// The line that says so.
    pub line: usize,
    pub scope: FaultScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultScope {
    Machine,
    Remote,
    Path,
    Named,
}

/// `name` is the state's, which for a command is the command.
pub(super) fn recognise(lines: &[OutputLine], name: &str) -> Option<Recognised> {
    let lower: Vec<String> = lines.iter().map(|line| line.text.to_ascii_lowercase()).collect();
    let reading = KindSearch { lines, lower, name };
    let named = reading.named();
    let lacks_package = named.as_ref().is_some_and(|found| found.kind == PACKAGE);
    reading
        .of_machine()
        .or_else(|| reading.remote(lacks_package))
        .or(named)
        .or_else(|| reading.port_of_command())
        .or_else(|| reading.of_path())
}

struct KindSearch<'a> {
    lines: &'a [OutputLine<'a>],
    lower: Vec<String>,
    name: &'a str,
}

impl KindSearch<'_> {
    /// A warning is taken for the fault only where there is nothing else.
    fn candidates(&self) -> impl Iterator<Item = (usize, &str)> {
        let least = heaviest(self.lines).min(Weight::Plain);
        self.lower.iter().map(String::as_str).enumerate().filter(move |(at, _)| self.lines[*at].weight >= least)
    }

    /// A script often goes on after an error. If it later fails over something else, the first error was not the fault.
    fn is_overruled(&self, at: usize, is_related: impl Fn(&str) -> bool) -> bool {
        (at + 1..self.lines.len())
            .any(|later| self.lines[later].weight >= Weight::Alarm && !is_related(&self.lower[later]))
    }

    fn of_machine(&self) -> Option<Recognised> {
        self.candidates().find_map(|(line, text)| {
            let is_said = |wordings: &str| wordings.split('|').any(|wording| text.contains(wording));
            let (kind, _) = OF_THE_MACHINE.iter().find(|(_, wordings)| is_said(wordings))?;
            Some(Recognised { kind: (*kind).to_owned(), subject: String::new(), line, scope: FaultScope::Machine })
        })
    }

    /// apt and pip only warn that the server is away, and then fail for want of the package.
    fn remote(&self, lacks_package: bool) -> Option<Recognised> {
        let counts_warnings = lacks_package || heaviest(self.lines) <= Weight::Plain;
        let (line, trouble) = self.lower.iter().enumerate().find_map(|(at, text)| {
            (counts_warnings || self.lines[at].weight > Weight::Warning).then(|| Some((at, trouble_in(text)?)))?
        })?;
        let is_related = |later: &str| OF_THE_NETWORK.split(' ').any(|word| later.contains(word));
        if self.is_overruled(line, |later| {
            is_related(later) || trouble_in(later).is_some() || super::lines::is_vague(later)
        }) {
            return None;
        }
        let said = self.lines[line].text;
        let earlier = self.lines[..line].iter().rev().map(|line| line.text);
        let subject = trouble
            .remote_end([said].into_iter().chain(earlier).chain([self.name]))
            .or_else(|| trouble.is_of_unnamed_server(said).then(String::new))?;
        Some(Recognised { kind: trouble.name, subject, line, scope: FaultScope::Remote })
    }

    fn named(&self) -> Option<Recognised> {
        static PATTERNS: LazyLock<Vec<OnceLock<Option<Regex>>>> =
            LazyLock::new(|| NAMED.iter().map(|_| OnceLock::new()).collect());
        NAMED.iter().zip(&*PATTERNS).find_map(|(&(kind, word, pattern), compiled)| {
            let subject_of = |(at, _): (usize, &str)| {
                let compiled = compiled.get_or_init(|| Regex::new(&pattern.replace('@', SUBJECT)).ok()).as_ref()?;
                // Lower case in ASCII moves no byte, so the subject can be cut from the line as it was written.
                let span = compiled.captures(&self.lower[at])?.get(1)?.range();
                Some((at, self.lines[at].text[span].trim_end_matches(['.', '/'])))
            };
            let found = self.candidates().filter(|(_, text)| text.contains(word)).filter_map(subject_of).collect();
            self.settled(kind, found)
        })
    }

    /// If the error omits the port, take it from the command line.
    fn port_of_command(&self) -> Option<Recognised> {
        let (at, _) = self.candidates().find(|(_, text)| text.contains("address already in use"))?;
        let words = self.name.split(|letter: char| !letter.is_alphanumeric() && !"./-".contains(letter));
        let ports: Vec<&str> = words.filter(|word| word.parse::<u16>().is_ok_and(|port| port >= 20)).collect();
        let [port] = ports[..] else { return None };
        self.settled("port", vec![(at, port)])
    }

    fn of_path(&self) -> Option<Recognised> {
        if let Some((at, _)) = self.candidates().find(|(_, text)| text.starts_with("parent directory not present")) {
            return self.settled(NO_SUCH_PATH, vec![(at, parent(self.name)?)]);
        }
        OF_A_PATH.iter().find_map(|&error| {
            let wording = error.to_ascii_lowercase();
            let kind = if error.ends_with("nonexistent") { NO_SUCH_PATH } else { error };
            let subject_of = |(at, text): (usize, &str)| {
                let start = text.find(&wording)?;
                let line = self.lines[at].text;
                let path = path_beside(&line[..start], &line[start + wording.len()..])?;
                // Salt writes to the file's name with eight random characters added, and then renames.
                let path =
                    if path.len() == self.name.len() + 8 && path.starts_with(self.name) { self.name } else { path };
                let creates = ["create ", "touch ", "mkdir", "makedirs", "mkstemp", "unable to manage file"]
                    .iter()
                    .any(|verb| text.contains(verb));
                // What cannot be created has its fault in the folder.
                let blames_folder = creates && [NO_SUCH_PATH, DENIED].contains(&kind);
                Some((at, if blames_folder { parent(path).unwrap_or(path) } else { path }))
            };
            self.settled(kind, self.candidates().filter_map(subject_of).collect())
        })
    }

    /// Failures with several subjects are one cause only if they name the same subjects.
    fn settled(&self, kind: &str, found: Vec<(usize, &str)>) -> Option<Recognised> {
        let &(line, _) = found.first()?;
        let &(last, subject) = found.last()?;
        let short_name = subject.rsplit('/').next().unwrap_or(subject).to_ascii_lowercase();
        if self.is_overruled(last, |later| later.contains(&short_name)) {
            return None;
        }
        let mut subjects: Vec<&str> = found.iter().map(|(_, subject)| *subject).collect();
        subjects.sort_unstable();
        subjects.dedup();
        let scope = if OF_A_PATH.contains(&kind) { FaultScope::Path } else { FaultScope::Named };
        Some(Recognised { kind: kind.to_owned(), subject: subjects.join(", "), line, scope })
    }
}

fn parent(path: &str) -> Option<&str> {
    Some(path.trim_end_matches(['/', '\\']).rsplit_once(['/', '\\'])?.0).filter(|parent| !parent.is_empty())
}

/// Python puts the path after the error, in quotes. C programs put it before, with or without them.
fn path_beside<'a>(before: &'a str, after: &'a str) -> Option<&'a str> {
    const QUOTES: [char; 5] = ['\'', '"', '‘', '’', '`'];
    let last_quoted = |text: &'a str| {
        let mut parts = text.rsplit(QUOTES).skip(1);
        parts.next().filter(|quoted| !quoted.is_empty() && parts.next().is_some())
    };
    let last_word = |text: &'a str| {
        let word = text.trim_end().strip_suffix(':')?.rsplit(' ').next()?;
        (word.contains(['/', '.']) && !word.contains(['@', ']']) && !word.contains(QUOTES)).then_some(word)
    };
    last_quoted(after)
        .or_else(|| after.split(' ').find(|word| word.starts_with('/')))
        .or_else(|| last_word(before))
        .or_else(|| last_quoted(before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_has_one_subject() {
        for (_, _, pattern) in NAMED {
            assert_eq!(Regex::new(&pattern.replace('@', SUBJECT)).unwrap().captures_len(), 2, "{pattern}");
        }
    }
}
