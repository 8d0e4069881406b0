//! A report for people, as plain text or Markdown.

use super::outline::{Block, outline};
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

pub fn text(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    let mut out = String::new();
    let mut put = |before: &str, line: &str| out.extend([before, clean_line(line).trim_end(), "\n"]);
    for block in outline(run, fleet, masker) {
        match block {
            Block::Title(line) => put("", &line),
            Block::Heading(line) => put("\n", &line),
            Block::Fact(line) => put("  ", &line),
            Block::Verbatim(lines) => lines.iter().for_each(|line| put("    ", line)),
            // It is for a report that is passed on, and would end nearly every run in a terminal.
            Block::Footnote(_) => {}
        }
    }
    out
}

pub fn markdown(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    let paragraphs = outline(run, fleet, masker).into_iter().filter_map(|block| match block {
        Block::Title(line) => Some(format!("# {}\n", inline(&line))),
        Block::Heading(line) => Some(format!("## {}\n", inline(&line))),
        Block::Fact(line) => Some(format!("{}\n", inline(&line))),
        Block::Verbatim(lines) => (!lines.is_empty()).then(|| fenced(&lines)),
        Block::Footnote(line) => Some(format!("> {line}\n")),
    });
    paragraphs.collect::<Vec<_>>().join("\n")
}

/// Puts each word that is more than letters and digits in a code span. Backslashes would stop markup too, but not a
/// ticket system's own links and mentions.
fn inline(line: &str) -> String {
    let line = clean_line(line);
    let is_plain = |word: &str| {
        let word = word.trim_start_matches('(').trim_end_matches([',', ':', ';', '.', ')']);
        word.starts_with(char::is_alphanumeric)
            && !word.starts_with("www.")
            && word.chars().all(|letter| letter.is_alphanumeric() || "-.'/".contains(letter))
    };
    let words: Vec<&str> = line.split_whitespace().collect();
    let runs = words.chunk_by(|left, right| is_plain(left) == is_plain(right)).enumerate().map(|(index, run)| {
        let text = run.join(" ");
        let starts_list =
            index == 0 && run[0].strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u64>().is_ok());
        if is_plain(run[0]) && !starts_list {
            return text;
        }
        let ticks = "`".repeat(most_backticks(&text) + 1);
        let pad = if text.contains('`') { " " } else { "" };
        format!("{ticks}{pad}{text}{pad}{ticks}")
    });
    runs.collect::<Vec<_>>().join(" ")
}

fn fenced(lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| clean_line(line).into_owned() + "\n").collect();
    let fence = "`".repeat(most_backticks(&body).max(2) + 1);
    format!("{fence}text\n{body}{fence}\n")
}

fn most_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}
