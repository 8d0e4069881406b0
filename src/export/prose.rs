//! A report for people, as plain text or Markdown.

use super::onsets::KnownOnsets;
use super::outline::{ReportBlock, outline};
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

pub fn text(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_text(run, None, fleet, masker)
}

pub fn dated_text(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    let mut out = String::new();
    let mut put = |before: &str, line: &str| out.extend([before, clean_line(line).trim_end(), "\n"]);
    for block in outline(run, onsets, fleet, masker) {
        match block {
            ReportBlock::Title(line) => put("", &line),
            ReportBlock::Heading(line) => put("\n", &line),
            ReportBlock::Fact(line) => put("  ", &line),
            ReportBlock::QuotingHeading(lead, quoted) => put("\n", &(lead + &quoted)),
            ReportBlock::QuotingFact(lead, quoted, between, tail) => {
                put("  ", &[lead, quoted.join(between), tail].concat())
            }
            ReportBlock::Verbatim(lines) => lines.iter().for_each(|line| put("    ", line)),
            // It is for a report that is passed on, and would end nearly every run in a terminal.
            ReportBlock::Footnote(_) => {}
        }
    }
    out
}

pub fn markdown(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_markdown(run, None, fleet, masker)
}

pub fn dated_markdown(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    let paragraphs = outline(run, onsets, fleet, masker).into_iter().filter_map(|block| match block {
        ReportBlock::Title(line) => Some(format!("# {}\n", inline(&line))),
        ReportBlock::Heading(line) => Some(format!("## {}\n", inline(&line))),
        ReportBlock::Fact(line) => Some(format!("{}\n", inline(&line))),
        ReportBlock::QuotingHeading(lead, quoted) => Some(format!("## {lead}{}\n", quote(&quoted))),
        ReportBlock::QuotingFact(lead, quoted, between, tail) => {
            let quoted: Vec<String> = quoted.iter().map(|text| code_span(clean_line(text).trim())).collect();
            Some(format!("{lead}{}{tail}\n", quoted.join(between)))
        }
        ReportBlock::Verbatim(lines) => (!lines.is_empty()).then(|| fenced(&lines)),
        ReportBlock::Footnote(line) => Some(format!("> {line}\n")),
    });
    paragraphs.collect::<Vec<_>>().join("\n")
}

/// Whether a word is no more than letters and digits, and so means nothing to Markdown or to a ticket system.
fn is_plain(word: &str) -> bool {
    let word = word.trim_start_matches('(').trim_end_matches([',', ':', ';', '.', ')']);
    word.starts_with(char::is_alphanumeric)
        && !word.starts_with("www.")
        && word.chars().all(|letter| letter.is_alphanumeric() || "-.'/".contains(letter))
}

/// Puts one code span around everything from the first word that is not plain to the last. Backslashes would stop
/// markup too, but not a ticket system's own links and mentions.
fn inline(line: &str) -> String {
    let line = clean_line(line);
    let words: Vec<&str> = line.split_whitespace().collect();
    let starts_list = |word: &str| word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u64>().is_ok());
    let needs_span = |at: &usize| !is_plain(words[*at]) || *at == 0 && starts_list(words[0]);
    let Some((first, last)) = (0..words.len()).find(needs_span).zip((0..words.len()).rfind(needs_span)) else {
        return words.join(" ");
    };
    let span = code_span(&words[first..=last].join(" "));
    [&words[..first], &[&span], &words[last + 1..]].concat().join(" ")
}

/// Salt's own sentence, which may be or hold a command. It is all plain text, or all one code span.
fn quote(text: &str) -> String {
    let text = clean_line(text);
    if text.split_whitespace().all(is_plain) { text.trim().to_owned() } else { code_span(text.trim()) }
}

fn code_span(text: &str) -> String {
    let ticks = "`".repeat(most_backticks(text) + 1);
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn fenced(lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| clean_line(line).into_owned() + "\n").collect();
    let fence = "`".repeat(most_backticks(&body).max(2) + 1);
    format!("{fence}text\n{body}{fence}\n")
}

fn most_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
