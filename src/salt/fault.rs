//! Reads Salt's account of a failure: what it says is wrong, and in which SLS, file and line.
//!
//! This is the only reader of those texts. The engine groups failures by what it finds, and `tree` looks for the place.

use std::sync::LazyLock;

use regex::Regex;

pub const TRACEBACK: &str = "Traceback (most recent call last):";
/// How Salt points at the faulty line of the text that it quotes.
const LINE_MARK: &str = "<======================";
const RENDERING: &str = "Rendering SLS '";
pub const PILLAR_HEADING: &str = "Pillar failed to render with the following messages:";
const UNMANAGED: &str = "Unable to manage file: ";
/// Of a text that is no render error, which can be a command's whole output.
const MOST_LINES_KEPT: usize = 4;
const MOST_URLS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// In Salt's order, without blank lines of its own and without the frames of a traceback.
    pub lines: Vec<FaultLine>,
    /// A Jinja or YAML error, in an SLS or in a state's template.
    pub is_render_error: bool,
    /// Otherwise the quoted lines, and their numbers, are of the text that Jinja made.
    pub is_jinja: bool,
    pub is_of_pillar: bool,
    /// Salt keeps this pillar error from the minion, as it may quote secrets. The master's log has it.
    pub is_withheld: bool,
    pub saltenv: Option<String>,
    pub sls: Option<String>,
    /// The state that a compiler's error is about.
    pub state_id: Option<String>,
    /// A file that the error names outright, as a path on the minion or the master.
    pub path: Option<String>,
    /// In that file, or else in the SLS or the template.
    pub line: Option<usize>,
    /// The last line of the rendered text that a YAML error mentions.
    pub rendered_line: Option<usize>,
    /// An SLS that a top file or an include lists, and that does not exist.
    pub missing_sls: Option<String>,
    pub missing_template: Option<String>,
    /// The `salt://` URLs that it names.
    pub urls: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultLine {
    /// Salt's own words.
    Said(String),
    Quoted(String),
    /// The quoted line that Salt points at.
    Marked(String),
}

/// The lines around an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct QuotedLines {
    pub lines: Vec<String>,
    /// Which of them is the faulty one, from 0.
    pub marked: usize,
    /// Whether they are of the text that Jinja made, as for a YAML error, and not of a file.
    pub is_rendered: bool,
    /// Salt quoted nothing, and these are from our own rendering.
    pub is_ours: bool,
}

impl Fault {
    pub fn parse(text: &str) -> Self {
        let unwrapped = as_an_apply_says_it(text);
        let text = unwrapped.as_deref().unwrap_or(text);
        let is_render_error =
            text.contains(LINE_MARK) || text.starts_with(RENDERING) || text.contains("' failed, render error:");
        let mut fault = Self {
            lines: read_lines(text),
            is_render_error,
            is_of_pillar: text.contains("Pillar failed to render"),
            missing_template: after(text, "TemplateNotFound: ").and_then(|rest| rest.lines().next()).map(String::from),
            ..Self::default()
        };
        let message: Vec<&str> = fault.lines.iter().map_while(FaultLine::said).collect();
        let message = message.join("\n");
        fault.is_jinja = message.contains("Jinja");
        fault.read_place();
        fault.read_names(&message);
        if let Some((before, _)) = text.split_once("' failed. Please see master log") {
            fault.is_withheld = true;
            fault.sls = before.rsplit_once(RENDERING).map(|(_, sls)| sls.to_owned());
        }
        let words = text.split_whitespace().map(|word| word.trim_matches(['\'', '"', ',', '[', ']', '(', ')']));
        fault.urls = words.filter(|word| word.starts_with("salt://")).take(MOST_URLS).map(String::from).collect();
        if !is_render_error {
            fault.lines.truncate(MOST_LINES_KEPT);
        }
        fault
    }

    fn read_place(&mut self) {
        for line in self.lines.iter().filter_map(FaultLine::said) {
            // An error in an imported file is followed by that file's path, as `…/files/base/a/map.jinja(3):`.
            if let Some((path, number)) = line.strip_suffix("):").and_then(|line| line.rsplit_once('('))
                && let Ok(number) = number.parse()
                && self.path.is_none()
            {
                self.path = Some(path.trim_start().replace('\\', "/"));
                self.line = Some(number);
            }
            if self.line.is_none() {
                self.line = line.rsplit_once("; line ").and_then(|(_, rest)| leading_number(rest));
            }
            if line.contains("in \"<") {
                self.rendered_line = after(line, ">\", line ").and_then(leading_number).or(self.rendered_line);
            }
        }
    }

    /// The compiler's errors name a state and its SLS in many wordings, such as `State 'a' in SLS 'base:b' is not …`.
    fn read_names(&mut self, message: &str) {
        fn pattern(text: &str) -> Regex {
            Regex::new(text).expect("the pattern is valid")
        }
        static MISSING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:No matching sls found for|Specified SLS(?: [^\s:]+:)?) '?([^\s']+)"));
        static SLS: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\bSLS '?(?:([^\s:']+):)?((?:[\w./-]|<id>)*(?:\w|<id>))"));
        static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:ID|[Ss]tate)(?: is)? (?:'([^']+)'|(\S+) in SLS)"));

        // Most failures name no SLS, and a report on them should not pay for compiling the patterns.
        if !message.contains("SLS") && !message.contains(" sls ") {
            return;
        }
        if let Some(missing) = MISSING.captures(message) {
            self.missing_sls = Some(missing[1].to_owned());
            return;
        }
        // Of two conflicting declarations, the second is the newcomer.
        if let Some(named) = SLS.captures_iter(message).nth(usize::from(message.contains("conflicting IDs"))) {
            self.saltenv = named.get(1).map(|name| name.as_str().to_owned());
            self.sls = Some(named[2].to_owned());
        }
        if self.line.is_none() {
            let id = ID.captures(message).and_then(|found| found.get(1).or(found.get(2)));
            self.state_id = id.map(|id| id.as_str().to_owned());
        }
    }

    pub fn said(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter_map(FaultLine::said)
    }

    pub fn says(&self, words: &str) -> bool {
        self.said().any(|line| line.contains(words))
    }

    /// Whether it is the error of an SLS that did not render, and not that of a state's template.
    pub fn is_of_sls(&self) -> bool {
        self.says(RENDERING)
    }

    /// Salt's first line, and the line that says what is wrong if that is a later one.
    pub fn opening(&self) -> String {
        let first = self.said().find(|line| !line.starts_with(PILLAR_HEADING)).unwrap_or_default().trim();
        match self.reason() {
            reason if reason == first => first.to_owned(),
            reason => format!("{}: {reason}", first.trim_end_matches(':')),
        }
    }

    /// A pillar's error follows two headings, and YAML says what it was doing before it says what it found.
    fn reason(&self) -> &str {
        let is_lead = |line: &&str| {
            let is_doing = line.starts_with("while ") || line.contains("' failed: while ");
            is_doing
                || line.starts_with("in \"<")
                || line.starts_with(PILLAR_HEADING)
                || line.ends_with("render error:")
        };
        let mut lines = self.said().map(str::trim);
        lines.find(|line| !is_lead(line)).or_else(|| self.said().next()).unwrap_or_default()
    }

    /// What Salt says is wrong, without the SLS and the line.
    pub fn problem(&self) -> &str {
        let reason = self.reason();
        let sentence = reason.split_once("; line ").map_or(reason, |(sentence, _)| sentence);
        let of_sls = sentence.strip_prefix(RENDERING).and_then(|rest| after(rest, "' failed: "));
        of_sls.unwrap_or(sentence.trim_start_matches(UNMANAGED))
    }

    /// The first excerpt that has a marked line.
    pub fn quoted(&self) -> Option<QuotedLines> {
        let mut excerpts = self.lines.split(|line| line.said().is_some());
        let excerpt = excerpts.find(|lines| lines.iter().any(|line| matches!(line, FaultLine::Marked(_))))?;
        let mut quoted = QuotedLines { is_rendered: !self.is_jinja, ..QuotedLines::default() };
        for line in excerpt {
            match line {
                FaultLine::Quoted(text) if text == "[...]" => {}
                FaultLine::Marked(text) => {
                    quoted.marked = quoted.lines.len();
                    quoted.lines.push(text.clone());
                }
                FaultLine::Quoted(text) | FaultLine::Said(text) => quoted.lines.push(text.clone()),
            }
        }
        Some(quoted)
    }

    /// A cause holds its fault with `<id>` for each minion's own id. This gives it as one of them has it.
    #[must_use]
    pub fn on(mut self, minion: &str) -> Self {
        let lines = self.lines.iter_mut().map(FaultLine::text_mut);
        let names =
            [&mut self.sls, &mut self.state_id, &mut self.path, &mut self.missing_sls, &mut self.missing_template];
        for text in lines.chain(names.into_iter().flatten()).chain(&mut self.urls) {
            *text = text.replace("<id>", minion);
        }
        self
    }

    /// An estimate.
    pub fn heap_bytes(&self) -> usize {
        let line_bytes = |(FaultLine::Said(text) | FaultLine::Quoted(text) | FaultLine::Marked(text)): &FaultLine| {
            size_of::<FaultLine>() + text.len()
        };
        size_of::<Self>() + self.lines.iter().map(line_bytes).sum::<usize>()
    }
}

impl FaultLine {
    fn said(&self) -> Option<&str> {
        match self {
            Self::Said(text) => Some(text),
            Self::Quoted(_) | Self::Marked(_) => None,
        }
    }

    fn text_mut(&mut self) -> &mut String {
        let (Self::Said(text) | Self::Quoted(text) | Self::Marked(text)) = self;
        text
    }
}

/// Salt puts `---` before and after the lines that it quotes, and a YAML file may have that line of its own.
fn read_lines(text: &str) -> Vec<FaultLine> {
    let mut lines = Vec::new();
    let mut marks_left = text.lines().filter(|line| line.ends_with(LINE_MARK)).count();
    let mut in_quote = false;
    let mut awaits_mark = false;
    let mut in_traceback = false;
    for line in text.lines() {
        in_traceback = line.starts_with(TRACEBACK) || in_traceback && line.starts_with(' ');
        if let Some(marked) = line.strip_suffix(LINE_MARK) {
            lines.push(FaultLine::Marked(marked.trim_end().to_owned()));
            marks_left -= 1;
            awaits_mark = false;
        } else if line == "---" && !awaits_mark {
            in_quote = !in_quote;
            awaits_mark = in_quote && marks_left > 0;
        } else if in_quote && !in_traceback {
            lines.push(FaultLine::Quoted(line.to_owned()));
        } else if !in_traceback && !line.trim().is_empty() {
            lines.push(FaultLine::Said(line.to_owned()));
        }
    }
    lines
}

/// A template's error that nothing caught, as in a preview of `file.managed`, comes at the end of a traceback.
fn as_an_apply_says_it(text: &str) -> Option<String> {
    if !text.lines().next()?.ends_with(TRACEBACK) || text.starts_with(RENDERING) || !text.contains(LINE_MARK) {
        return None;
    }
    let (frames, error) = text.split_once("\nsalt.exceptions.SaltRenderError: ")?;
    Some(if frames.contains("states/file.py") { format!("{UNMANAGED}{error}") } else { error.to_owned() })
}

fn after<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1)
}

fn leading_number(text: &str) -> Option<usize> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_render_error_gives_its_sls_its_line_and_what_it_quotes() {
        let fault = Fault::parse(
            "Rendering SLS 'feature/x:web.<id>' failed: Jinja variable 'port' is undefined; line 3\n\n\
             ---\n---\nsite:\n  {{ port }}    <======================\n[...]\n---",
        )
        .on("web01");
        assert_eq!(
            (fault.saltenv.as_deref(), fault.sls.as_deref(), fault.line),
            (Some("feature/x"), Some("web.web01"), Some(3))
        );
        assert_eq!(fault.problem(), "Jinja variable 'port' is undefined");
        let quoted = fault.quoted().expect("it quotes the file");
        assert_eq!(
            (quoted.lines.join("|").as_str(), quoted.marked, quoted.is_rendered),
            ("---|site:|  {{ port }}", 2, false)
        );
    }

    #[test]
    fn other_errors_give_what_they_name() {
        let names = |text: &str| {
            let Fault { sls, state_id, path, missing_sls, urls, .. } = Fault::parse(text);
            [sls, state_id, path, missing_sls].into_iter().flatten().chain(urls).collect::<Vec<_>>().join(" ")
        };
        for (text, expected) in [
            ("No matching sls found for 'nginx.tls' in env 'base'", "nginx.tls"),
            ("State 'motd' in SLS 'base:common' is not formed as a list", "common motd"),
            ("Source file salt://a/b.conf not found in saltenv 'base'", "salt://a/b.conf"),
            ("Pillar failed to render:\nRendering SLS 'db' failed. Please see master log for details.", "db"),
            (
                "Jinja error: x\nC:\\cache\\files\\base\\map.jinja(3):\n---\n{{ x }}    <======================\n---",
                "C:/cache/files/base/map.jinja",
            ),
            ("Command \"ls\" run", ""),
        ] {
            assert_eq!(names(text), expected, "{text}");
        }
    }
}
