//! Finds what a failure's trouble is about: in its line, in the lines around, or else in the command.

use super::lines::OutputLine;
use super::order::Order;
use super::remote::{ends_in, ends_in_command, is_download_by_salt, port_in};
use super::troubles::{DENIED, LOCK, NO_SUCH_PATH, NOT_A_FOLDER, Scope, TIMED_OUT, Trouble, tells_of_bad_content};
use super::weights::LineFeature::{Advice, Quoted, Survived, Warning};
use super::words::{WordClass, is_absolute, is_program, is_temporary, parent};

/// How many lines around the explaining one are searched for a server.
const NEARBY: usize = 200;

pub(super) struct Finding {
    pub trouble: Trouble,
    /// Empty where the trouble says it all, or where the failure does not say.
    pub subject: String,
}

/// The trouble that the line at `at` tells of, with its subject.
pub(super) fn find(lines: &[OutputLine], at: usize, order: &Order) -> Option<Finding> {
    let line = &lines[at];
    // One program that says the same of several things is one cause with another only if that names the same.
    let fellows = lines.iter().filter(|it| it.is_complaint() && !it.has(Survived) && it.speaker() == line.speaker());
    if let Some((trouble, _)) = &line.trouble {
        let subject = match trouble.scope {
            Scope::Port => port(lines, at, order),
            Scope::Path => {
                let alike = fellows.filter(|it| it.trouble.as_ref().is_some_and(|(its, _)| its == trouble));
                let paths: Vec<&str> = [line].into_iter().chain(alike).filter_map(|it| path_in(it, order)).collect();
                let path = listed(paths).or_else(|| path_nearby(lines, at, order).map(str::to_owned));
                path.map(|path| whole_path(path, line, order))
            }
            _ if trouble.is_remote() => server(lines, at, order, trouble),
            _ => None,
        };
        return Some(Finding { trouble: trouble.clone(), subject: subject.unwrap_or_default() });
    }
    if !line.is_complaint() && !line.has(Warning) {
        return None;
    }
    let asks_for_login = line.words.iter().any(|word| word.is("authentication authorization username"));
    let is_of_http = order.text.contains("http") || line.text.contains("http") || line.text.contains("HTTP");
    if asks_for_login && is_of_http {
        let trouble = Trouble::new(Scope::Server, "HTTP 401");
        return Some(Finding { subject: server(lines, at, order, &trouble)?, trouble });
    }
    if let Some((trouble, name)) = line.missing.clone() {
        let mut names = vec![name];
        if trouble.scope == Scope::Named {
            let others = fellows.filter_map(|it| it.missing.clone());
            names.extend(others.filter(|(kind, _)| *kind == trouble).map(|(_, name)| name));
        }
        return Some(Finding { trouble, subject: listed(names)? });
    }
    if tells_of_bad_content(&line.words) {
        let mut named = line.words.iter().filter_map(|word| word.place().or(word.is_path().then_some(word.text)));
        let file = named
            .rfind(|path| is_absolute(path) && !is_program(path) && !is_temporary(path))
            .or_else(|| order.only_file())?;
        return Some(Finding { trouble: Trouble::new(Scope::Content, "Bad content"), subject: file.to_owned() });
    }
    None
}

/// A file's whole path, if the command starts by going to its folder. Headers and libraries are sought elsewhere.
fn whole_path(path: String, line: &OutputLine, order: &Order) -> String {
    let is_sought = line.words.iter().any(|word| word.place().is_some()) || path.contains(".so") || !path.contains('.');
    match &order.words[..] {
        [cd, folder, ..] if cd.is("cd") && is_absolute(folder.text) && !is_absolute(&path) && !is_sought => {
            format!("{}/{}", folder.text.trim_end_matches('/'), path.trim_start_matches("./"))
        }
        _ => path,
    }
}

fn listed(mut subjects: Vec<&str>) -> Option<String> {
    const MOST_FILES: usize = 4;
    subjects.sort_unstable();
    subjects.dedup();
    let first = *subjects.first()?;
    let last = *subjects.last()?;
    // Which files of a whole folder fail, and how many, differs from minion to minion.
    let mut folders = std::iter::successors(parent(first), |folder| parent(folder));
    match folders.find(|folder| last.starts_with(&format!("{folder}/")) && parent(folder).is_some()) {
        Some(folder) if subjects.len() > MOST_FILES => Some(format!("{folder}/*")),
        _ => Some(subjects.join(", ")),
    }
}

/// The lines around one, nearest first.
fn around<'a>(lines: &'a [OutputLine<'a>], at: usize, reach: usize) -> impl Iterator<Item = &'a OutputLine<'a>> {
    let places = (1..=reach).flat_map(move |distance| [at.checked_sub(distance), Some(at + distance)]);
    places.filter_map(|place| lines.get(place?)).filter(|line| !line.has(Advice) && !line.has(Survived))
}

fn server(lines: &[OutputLine], at: usize, order: &Order, trouble: &Trouble) -> Option<String> {
    let said = lines[at].text;
    let is_alike = |line: &&OutputLine| line.trouble.as_ref().is_some_and(|(its, _)| its == trouble);
    let alike = around(lines, at, NEARBY).filter(is_alike).map(|line| line.text);
    let ordered = ends_in_command(order.text, trouble.scope);
    // A line that complains of nothing may be a banner with a home page, so the command's one server outranks it.
    let is_credible = |line: &&OutputLine| !line.has(Advice) && (line.is_complaint() || ordered.len() != 1);
    let earlier = lines[..at].iter().rev().take(NEARBY).filter(is_credible).map(|line| line.text);
    let later =
        lines[at + 1..].iter().take(NEARBY).filter(|line| line.has(Quoted) || line.has(Warning) || line.is_complaint());
    let ends_of = |text: &str| ends_in(text, trouble.scope);
    let said_before = [said].into_iter().chain(alike).chain(earlier).map(ends_of);
    let mut candidates = said_before.chain([ordered.clone()]).chain(later.map(|line| ends_of(line.text)));
    let lower = said.to_ascii_lowercase();
    // A query or a whole command can take too long although its server answers.
    let is_of_network = ["connect", "operation", "read", "request", "socket", "etimedout", "i/o"]
        .iter()
        .any(|part| lower.contains(part));
    if trouble.name == TIMED_OUT && !is_of_network && ends_in(said, trouble.scope).is_empty() {
        return None;
    }
    // A bare word where a host is expected may be the sentence's own, so the command's server outranks it.
    let is_sure = |end: &String| {
        let host = end.split([':', '/']).next().unwrap_or_default();
        ordered.is_empty() || order.text.contains(host) || host.contains('.') && !is_program(host)
    };
    let Some(mut ends) = candidates.find(|ends| ends.iter().any(is_sure)) else {
        let socket = lines[at].words.iter().find(|word| is_absolute(word.text) && word.text.contains(".s"));
        return socket.filter(|_| !is_download_by_salt(said)).map(|word| word.text.to_owned());
    };
    // A text that names several leaves it open.
    if ends.len() == 1 { ends.pop() } else { None }
}

fn port(lines: &[OutputLine], at: usize, order: &Order) -> Option<String> {
    let nearby = around(lines, at, 3).filter(|line| !line.is_aside());
    let said = [&lines[at]].into_iter().chain(nearby).find_map(|line| port_in(line.text));
    // If the error omits the port, take it from the command line.
    let numbers = order.words.iter().filter(|word| word.text.parse::<u16>().is_ok_and(|port| port >= 20));
    let only_number = match numbers.collect::<Vec<_>>()[..] {
        [number] => Some(number.text.to_owned()),
        _ => None,
    };
    said.or_else(|| port_in(order.text)).or(only_number)
}

/// The path that stands nearest to the system's error. Python puts it after the error, and C programs before.
fn path_in<'a>(line: &OutputLine<'a>, order: &Order<'a>) -> Option<&'a str> {
    let (trouble, offset) = line.trouble.as_ref()?;
    let words = &line.words;
    let start = words.iter().rposition(|word| word.at <= *offset).unwrap_or(0);
    let end = start + trouble.name.split(' ').count() - 1;
    let mut best: Option<(usize, &str)> = None;
    for (at, word) in words.iter().enumerate() {
        let distance = start.saturating_sub(at) + at.saturating_sub(end);
        let is_place = word.place().is_some() || words[at + 1..].iter().take(2).any(|next| next.is("line"));
        let is_speaker = at == 0 && word.ends_clause && (!word.is_path() || is_program(word.text) && distance > 1);
        let is_named = word.is_path()
            || word.is_given
            || word.is_quoted && word.text.contains(char::is_alphanumeric) && !word.text.contains(' ');
        let is_beside = word.is_rare()
            && !word.text.contains(['*', ':'])
            && trouble.name != LOCK
            && (at + 1 == start || at == end + 1 && line.text[..word.at].ends_with("- "));
        if is_place || is_speaker || !is_named && !is_beside || word.text.contains('@') && !word.is_path() {
            continue;
        }
        let mut doubt = distance + if is_absolute(word.text) { 0 } else { 4 } + if is_named { 0 } else { 4 };
        if is_program(word.text) && !word.is_quoted {
            doubt += 8;
        }
        // The folder that a program was started in is where it failed, and not why.
        if line.text[..word.at].ends_with("in directory ") {
            doubt += 12;
        }
        // Of a file that is moved, it is the target that fails.
        if line.text[..word.at].ends_with("-> ") {
            doubt = 0;
        }
        if best.is_none_or(|(least, _)| doubt < least) {
            best = Some((doubt, word.text));
        }
    }
    let (_, mut path) = best?;
    // Salt writes to the file's name with eight random characters added, and other programs try it with an ending.
    let is_derived = |file: &&&str| {
        path.strip_prefix(**file).is_some_and(|rest| !rest.contains('/') && (rest.len() == 8 || rest.starts_with('.')))
    };
    path = order.files.iter().find(is_derived).unwrap_or(&path);
    let lower = line.text.to_ascii_lowercase();
    let creates = ["create ", "touch ", "mkdir", "unable to manage file"].iter().any(|verb| lower.contains(verb))
        || line.frame.as_ref().is_some_and(|frame| frame.ends_with("makedirs") || frame.contains("mkstemp"));
    // What cannot be created has its fault in the folder.
    let blames_folder = creates && [NO_SUCH_PATH, DENIED].contains(&&*trouble.name)
        || trouble.name == NOT_A_FOLDER && !["mkdir", "cd", "chdir"].iter().any(|verb| lower.contains(verb));
    Some(if blames_folder { parent(path).unwrap_or(path) } else { path.trim_end_matches('/') })
}

/// For an error that stands on a line of its own.
fn path_nearby<'a>(lines: &'a [OutputLine<'a>], at: usize, order: &Order<'a>) -> Option<&'a str> {
    if lines[at].innermost().iter().any(|word| word.is_rare() || word.says(WordClass::Commonplace) && word.is("for")) {
        return None;
    }
    let words = around(lines, at, 2).filter(|line| !line.is_aside() || line.has(Warning)).flat_map(|line| &line.words);
    let mut paths = words
        .filter(|word| (is_absolute(word.text) || word.is_given) && word.place().is_none() && !is_program(word.text));
    paths.next().map(|word| word.text).or_else(|| order.only_file())
}
