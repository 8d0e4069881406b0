//! What a failure's reason is said of. Two failures that differ in this are two faults, however alike their words.

use super::absence::kind_of;
use super::excerpts::{first_call, naming_neighbour, quoted_source};
use super::lines::{OutputLine, is_vague};
use super::order::Order;
use super::remote::{ends_in, ends_in_command};
use super::subjects::Finding;
use super::troubles::Scope;
use super::weights::LineFeature::{OfArgument, Quoted, Survived, Warning};
use super::words::{Word, WordClass, file_name, is_absolute, is_program, is_temporary};

/// A reason with one of these words is about whatever the program was given.
const OF_THE_INPUT: &str = "file line column position archive input key password passphrase certificate signature";
/// Exceptions that only carry a message.
const CARRIERS: &str = "error exception runtimeerror java.lang.runtimeexception java.lang.illegalstateexception";

pub(super) struct Circumstances<'a> {
    pub things: Vec<&'a str>,
    pub files: Vec<&'a str>,
    pub servers: Vec<String>,
    /// The rest of what was said. One program says the same there of one fault.
    pub context: Vec<&'a str>,
    /// These count as context too, but only between two states: one state may give each minion its own.
    pub settings: Vec<&'a str>,
    /// So does all that the command was given, where the failure does not say what it is about.
    pub arguments: Vec<&'a str>,
}

impl<'a> Circumstances<'a> {
    /// The line at `at` explains, and `compared` are all that tell the failure from others.
    pub fn new(
        lines: &'a [OutputLine],
        at: usize,
        compared: &[&'a OutputLine],
        finding: Option<&Finding>,
        order: &Order<'a>,
    ) -> Self {
        let line = &lines[at];
        let subject = finding.map_or("", |found| found.subject.as_str());
        let is_absence = finding.is_some_and(|found| found.trouble.is_absence());
        let mut things = names_in(line);
        let names_nothing = things.is_empty();
        if names_nothing && line.trouble.is_none() {
            things.extend(compared.iter().copied().chain(naming_neighbour(lines, at)).flat_map(names_in));
        }

        let mut files = Vec::new();
        // One missing name is one fault, in whichever files it is missed.
        if is_absence && !is_vague(line.innermost()) {
            things.retain(|name| !name.starts_with('/'));
        } else {
            files.extend(line.words.iter().filter_map(Word::place).chain(frame_of(lines, at)));
        }
        // Which file has bad content is a guess, where only the command names it.
        let is_guessed = finding.is_some_and(|it| it.trouble.scope == Scope::Content) && !line.text.contains(subject);
        let is_general = (subject.is_empty() || is_guessed) && !line.words.iter().any(is_specific_name);
        if is_of_input(line, names_nothing || is_general) || is_general && line.frame.is_some() {
            files.extend(&order.files);
        }

        // A failure that names nothing may be about any setting that the command was given, such as a login.
        let is_open = subject.is_empty() && (names_nothing || line.trouble.is_some());
        let call = || first_call(lines, at).into_iter().flat_map(|source| &source.words);
        let mut arguments = if is_open && !line.has(OfArgument) { order.arguments() } else { Vec::new() };
        if is_open || finding.is_some_and(|it| it.trouble.scope == Scope::Server && !subject.contains(':')) {
            let values = call().filter(|word| word.is_quoted || word.text.parse::<u16>().is_ok());
            arguments.extend(values.map(|word| word.text));
        }
        // Or it may be about anything else that the program has named.
        let mut settings = Vec::new();
        if is_general && !order.program.is_empty() {
            settings.extend(line.innermost().iter().filter(|word| word.is_rare()).map(|word| word.text));
            settings.extend(names_elsewhere(lines, order));
            settings.extend(call().filter(|word| word.is_quoted).map(|word| word.text));
        }
        let context = context_of(lines, at, compared, finding, order);

        let mut servers = ends_in(line.text, Scope::Server);
        if servers.is_empty() {
            servers = ends_in_command(order.text, Scope::Server);
        }
        Self { things, files, servers, context, settings, arguments }
    }

    /// Those that the `compared` text does not hold, or holds only as an address that is taken for chance.
    pub fn beyond(&self, compared: &str) -> String {
        let mut unsaid = [&self.things[..], &self.files, &self.context].concat();
        unsaid.retain(|word| !compared.contains(word));
        unsaid.extend(self.servers.iter().map(String::as_str));
        unsaid.join(" ")
    }
}

fn context_of<'a>(
    lines: &'a [OutputLine],
    at: usize,
    compared: &[&'a OutputLine],
    finding: Option<&Finding>,
    order: &Order,
) -> Vec<&'a str> {
    let line = &lines[at];
    let subject = finding.map_or("", |found| found.subject.as_str());
    let is_settled =
        !subject.is_empty() && finding.is_some_and(|it| it.trouble.is_absence() || it.trouble.scope == Scope::Path);
    // Where nothing sets the missing thing's name off, it may be another word of the sentence.
    let is_bare = |name: &str| line.words.iter().any(|word| word.text == name && !word.is_quoted && !word.is_given);
    let is_guess = line.missing.as_ref().is_some_and(|(kind, name)| kind.scope == Scope::Named && is_bare(name));
    let mut context: Vec<&Word> = Vec::new();
    for other in compared.iter().filter(|other| !std::ptr::eq(**other, line)) {
        // A file that is missing or forbidden may be harmless, and a further line have the real reason.
        let is_about_it = other.text.contains(file_name(subject)) || other.indent > line.indent;
        let is_second_fault = line.trouble.is_some() && other.trouble.is_none() && other.gives_reason() && !is_about_it;
        if !is_settled || is_second_fault {
            let counts = |word: &&Word| word.is_name() || word.is_quoted || other.gives_reason() && word.is_rare();
            context.extend(other.innermost().iter().filter(counts));
        }
    }
    if is_guess {
        let others = line.innermost().iter().filter(|word| word.is_rare() && !subject.contains(word.text));
        context.extend(others.filter(|word| kind_of(word).is_none()));
        let elsewhere = lines.iter().filter(|other| !other.is_aside()).flat_map(|other| &other.words);
        context.extend(elsewhere.filter(|word| word.is_given && word.is_path()));
    }
    if !is_settled
        && let Some(source) = quoted_source(lines, at)
        && names_in(line).is_empty()
    {
        context.extend(source.innermost().iter().filter(|word| word.class.is_none()));
    }
    if line.trouble.is_none() {
        for word in compared.iter().flat_map(|line| line.innermost()) {
            let is_argument = word.is_given && !order.program.is_empty() && !is_program(word.text);
            if (is_argument || is_version(word.text)) && !subject.contains(word.text) {
                context.push(word);
            }
        }
    }
    // Where the error gives no reason, a warning may.
    if !line.gives_reason() {
        let warnings = lines.iter().filter(|other| other.has(Warning) && other.gives_reason());
        context.extend(warnings.flat_map(OutputLine::innermost).filter(|word| word.is_name()));
    }
    context.iter().map(|word| word.text).collect()
}

/// A name that the program cannot have had in its own source.
fn is_specific_name(word: &Word) -> bool {
    let is_data = word.is_quoted || word.is_given || is_absolute(word.text);
    is_data && word.place().is_none() && !is_program(word.text)
}

/// What the whole output names, other than the command's arguments, stack frames and times.
fn names_elsewhere<'a>(lines: &'a [OutputLine], order: &Order) -> Vec<&'a str> {
    let mut names = Vec::new();
    for line in lines.iter().filter(|line| !line.has(Quoted) && !line.has(Survived)) {
        for word in line.words.iter().filter(|word| word.is_name() && word.place().is_none()) {
            let is_passing = word.text.starts_with(char::is_numeric) || is_temporary(word.text);
            if !is_passing && !is_program(word.text) && !order.text.contains(word.text) {
                names.push(word.text);
            }
        }
    }
    names.sort_unstable();
    names.dedup();
    names
}

/// The things that a line names, other than places and the program that speaks.
fn names_in<'a>(line: &OutputLine<'a>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (at, word) in line.words.iter().enumerate() {
        let is_named = if at == 0 && word.ends_clause {
            (word.is_path() || word.is_given || word.text.contains('@')) && !is_program(word.text)
        } else if word.is_quoted {
            word.is_name()
                || word.class == Some(WordClass::Commonplace)
                || word.text.contains(|letter: char| letter.is_ascii_digit())
        } else {
            // A word of capitals and digits is an error's code.
            word.is_name() && (word.text.contains(char::is_lowercase) || word.text.contains(['_', '/']))
        };
        if is_named && word.place().is_none() {
            names.push(word.text);
        }
    }
    names
}

/// A program's own message says what is wrong wherever it is raised. The runtime's says so only with its place.
fn frame_of<'a>(lines: &'a [OutputLine], at: usize) -> Option<&'a str> {
    let line = &lines[at];
    let is_own_message = line.words.iter().any(|word| word.is_rare_name() || word.ends_clause && word.is(CARRIERS));
    if is_own_message && !is_vague(line.innermost()) {
        return None;
    }
    let below = lines.get(at + 1).filter(|next| next.has(Quoted) && next.text.starts_with("at "));
    line.frame.as_deref().or(below.and_then(|next| next.text.split(':').next()))
}

/// Whether the line is about a file of the command's that it does not name.
fn is_of_input(line: &OutputLine, names_nothing: bool) -> bool {
    let names_file = line.words.iter().any(|word| word.is_path() && !is_program(word.text) && !is_temporary(word.text));
    let speaks_of_input = names_nothing && line.innermost().iter().any(|word| word.is(OF_THE_INPUT));
    !names_file && (line.trouble.is_some() || speaks_of_input || is_vague(line.innermost()))
}

/// Such as `2.1` or `v3.0.4`, and not an address.
fn is_version(word: &str) -> bool {
    let number = word.trim_start_matches(['v', '>', '<', '=', '~', '^']);
    (1..3).contains(&number.matches('.').count()) && number.split('.').all(|part| part.parse::<u16>().is_ok())
}
