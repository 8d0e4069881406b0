//! What the text of a failure says about its place, and the pillar errors of the master's log.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex::Regex;

/// How Salt points at the faulty line of the text that it quotes.
pub const LINE_MARK: &str = "    <======================";
const TRACEBACK: &str = "\nTraceback (most recent call last):";

/// One minion's failure, as Salt told it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FailureAccount {
    /// Where it is unknown, each environment is tried.
    pub saltenv: Option<String>,
    /// Both are unset where the whole run failed.
    pub sls: Option<String>,
    pub state_id: Option<String>,
    pub error: String,
}

impl FailureAccount {
    pub fn is_of_pillar(&self) -> bool {
        self.error.contains("Pillar failed to render")
    }

    /// The pillar SLS whose error Salt keeps from the minion, as it may quote secrets.
    pub fn withheld_sls(&self) -> Option<&str> {
        let (before, _) = self.error.split_once("' failed. Please see master log")?;
        Some(before.rsplit_once("Rendering SLS '")?.1)
    }
}

/// The lines that Salt quotes around an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct QuotedLines {
    pub lines: Vec<String>,
    /// Which of them it marks, from 0.
    pub marked: usize,
    /// Whether they are of the text that Jinja made, as for a YAML error, and not of a file.
    pub is_rendered: bool,
    /// Salt quoted nothing, and these are from our own rendering.
    pub is_ours: bool,
}

#[derive(Debug, Clone, Default)]
pub struct FaultClue {
    pub environment: Option<String>,
    pub sls: Option<String>,
    pub state_id: Option<String>,
    /// A file that the error names outright, as a path on the minion or the master.
    pub path: Option<String>,
    pub line: Option<usize>,
    /// The last line of the rendered text that a YAML error mentions.
    pub rendered_line: Option<usize>,
    pub quoted: Option<QuotedLines>,
    /// An SLS that a top file or an include lists, and that does not exist.
    pub missing_sls: Option<String>,
    pub error: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

impl FaultClue {
    pub fn read(account: &FailureAccount) -> Self {
        static MISSING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:No matching sls found for|Specified SLS(?: [\w-]+:)?) '?([^\s']+)"));
        // The compiler's errors name a state and its SLS in many wordings, such as `State 'a' in SLS 'base:b' is not …`.
        static SLS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bSLS '?(?:([\w-]+):)?([\w./-]*\w)"));
        static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:ID|[Ss]tate)(?: is)? (?:'([^']+)'|(\S+) in SLS)"));
        static FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(\S.*)\((\d+)\):$"));
        static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"; line (\d+)"));
        static YAML_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"in "<[a-z ]+>", line (\d+)"#));

        let FailureAccount { saltenv, sls, state_id, error } = account.clone();
        let file = FILE.captures(&error);
        let line = file.as_ref().map(|found| found[2].parse()).or(LINE.captures(&error).map(|found| found[1].parse()));
        let mut clue = Self {
            environment: saltenv.filter(|_| !account.is_of_pillar()),
            path: file.map(|found| found[1].replace('\\', "/")),
            line: line.and_then(Result::ok),
            rendered_line: YAML_LINE.captures_iter(&error).last().and_then(|found| found[1].parse().ok()),
            quoted: quoted(&error),
            missing_sls: MISSING.captures(&error).map(|found| found[1].to_owned()),
            sls,
            state_id,
            error: error.clone(),
        };
        if clue.sls.is_none() && clue.missing_sls.is_none() {
            let message = error.split("\n---\n").next().unwrap_or_default();
            // Of two conflicting declarations, the second is the newcomer.
            let named = SLS.captures_iter(message).nth(usize::from(message.contains("conflicting IDs")));
            clue.sls = named.as_ref().map(|found| found[2].to_owned());
            clue.environment = named.and_then(|found| Some(found.get(1)?.as_str().to_owned())).or(clue.environment);
            let id = ID.captures(message).filter(|_| clue.line.is_none());
            clue.state_id = id.and_then(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()));
        }
        clue
    }
}

fn quoted(error: &str) -> Option<QuotedLines> {
    let (before, after) = error.split_once(LINE_MARK)?;
    let (message, above) = before.rsplit_once("\n---\n")?;
    let below = after.split("\n---").next().unwrap_or_default();
    let is_quoted = |line: &&str| *line != "[...]";
    Some(QuotedLines {
        marked: above.split('\n').filter(is_quoted).count().checked_sub(1)?,
        lines: above.split('\n').chain(below.split('\n').skip(1)).filter(is_quoted).map(String::from).collect(),
        is_rendered: !message.contains("Jinja"),
        is_ours: false,
    })
}

/// What the master logged when a pillar SLS failed to render. The log does not say for which minion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedPillarError {
    pub time: Option<Timestamp>,
    /// Salt's sentence, without the lines that it quotes.
    pub message: String,
    /// The whole entry, which may quote pillar values.
    pub(super) entry: String,
}

/// The last entry for `sls` that was logged by `until`. `zone` is the master's, as its log is in local time.
pub fn logged_pillar_error(
    log: &str,
    sls: &str,
    until: Option<Timestamp>,
    zone: &TimeZone,
) -> Option<LoggedPillarError> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\n\d{4}-\d\d-\d\d[ T]\d\d:|\n\[[A-Z]+ *\]"));
    let opening = format!("Rendering SLS '{sls}' failed, render error:\n");
    let read = |(at, _): (usize, &str)| {
        let stamp = log[..at].rsplit('\n').next().and_then(|head| head.get(..19));
        let time = stamp.and_then(|stamp| DateTime::strptime("%Y-%m-%d %H:%M:%S", stamp).ok());
        let entry = &log[at..at + ENTRY.find(&log[at..]).map_or(log.len() - at, |next| next.start())];
        let message = entry[opening.len().min(entry.len())..].split(TRACEBACK).next()?.split("\n---\n").next()?;
        let message = message.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        Some(LoggedPillarError {
            time: time.and_then(|time| zone.to_timestamp(time).ok()),
            message,
            entry: entry.to_owned(),
        })
    };
    log.rmatch_indices(&opening)
        .filter_map(read)
        .find(|error| error.time.zip(until).is_none_or(|(time, until)| time <= until))
}
