//! A report as Markdown: the verdict first, each section folded, and all of it short enough for a comment.

use super::onsets::KnownOnsets;
use super::outline::{ReportBlock, outline};
use super::words::counted;
use crate::engine::{Fleet, Run};
use crate::salt::secrets::Masker;
use crate::salt::text::clean_line;

/// GitHub takes 65,536 characters in a comment, and other code hosts more. The rest is for a pipeline's own words.
const MOST_BYTES: usize = 60_000;
/// Less of a section than this tells too little, so later sections are left out instead.
const LEAST_OF_A_SECTION: usize = 1_000;
/// A line is cut to this only in a section that has to be shortened.
const LONGEST_LINE: usize = 300;
const FOLD_START: &str = "<details><summary>Details</summary>\n";
const FOLD_END: &str = "</details>\n";
const SHORTENED: &str = "Shortened to fit a comment.\n";

pub fn markdown(run: &Run, fleet: &Fleet, masker: &Masker) -> String {
    dated_markdown(run, None, fleet, masker)
}

pub fn dated_markdown(run: &Run, onsets: KnownOnsets, fleet: &Fleet, masker: &Masker) -> String {
    let mut blocks = outline(run, onsets, fleet, masker);
    let footnote = blocks.pop_if(|block| matches!(block, ReportBlock::Footnote(_)));
    let sections: Vec<&[ReportBlock]> = blocks.chunk_by(|_, next| !is_heading(next)).collect();
    let whole: Vec<String> = sections.iter().map(|blocks| section(blocks, usize::MAX)).collect();
    let share = fair_share(whole.iter().map(|text| text.len() + 1).collect());
    let (mut parts, mut room) = (Vec::new(), MOST_BYTES);
    for (blocks, text) in sections.iter().zip(whole) {
        let text = if text.len() < share { text } else { section(blocks, share) };
        let Some(left) = room.checked_sub(text.len() + 1) else { break };
        room = left;
        parts.push(text);
    }
    if let Some(left_out @ 1..) = sections.len().checked_sub(parts.len()) {
        parts.push(format!("{} did not fit a comment. The text report has them.\n", counted(left_out, "more section")));
    }
    parts.extend(footnote.and_then(|footnote| paragraph(&footnote, usize::MAX)));
    parts.join("\n")
}

fn is_heading(block: &ReportBlock) -> bool {
    matches!(block, ReportBlock::Heading(_) | ReportBlock::QuotingHeading(..))
}

/// The most that one section may take. What the short ones leave goes to the long ones.
fn fair_share(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut room = MOST_BYTES;
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share.max(LEAST_OF_A_SECTION);
        }
        room -= size;
    }
    usize::MAX
}

/// Only our own words stand inside HTML, where Markdown's code spans would not protect a minion's.
fn section(blocks: &[ReportBlock], most_bytes: usize) -> String {
    let is_folded = blocks.len() > 2 && is_heading(&blocks[0]);
    let mut room = most_bytes.saturating_sub(FOLD_START.len() + FOLD_END.len() + SHORTENED.len() + 4);
    let mut paragraphs = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        // One long diff must not crowd out the states after it.
        let own_room = if most_bytes == usize::MAX { most_bytes } else { room / (blocks.len() - index).min(4) };
        let Some(text) = paragraph(block, own_room) else { continue };
        if index > 0 && text.len() >= room {
            break;
        }
        room = room.saturating_sub(text.len() + 1);
        paragraphs.push(text);
    }
    paragraphs.extend((most_bytes < usize::MAX).then(|| SHORTENED.to_owned()));
    if is_folded {
        paragraphs.insert(1, FOLD_START.to_owned());
        paragraphs.push(FOLD_END.to_owned());
    }
    paragraphs.join("\n")
}

/// `room` is about the most bytes that it should take.
fn paragraph(block: &ReportBlock, room: usize) -> Option<String> {
    let cut = |text: &str| match text.floor_char_boundary(if room == usize::MAX { room } else { LONGEST_LINE }) {
        end if end < text.len() => format!("{} ...", &text[..end]),
        _ => text.to_owned(),
    };
    Some(match block {
        ReportBlock::Title(line) => format!("# {}\n", inline(&cut(line))),
        ReportBlock::Heading(line) => format!("## {}\n", inline(&cut(line))),
        ReportBlock::Fact(line) => format!("{}\n", inline(&cut(line))),
        ReportBlock::QuotingHeading(lead, quoted) => format!("## {lead}{}\n", quote(&cut(quoted))),
        ReportBlock::QuotingFact(lead, quoted, between, tail) => {
            let quoted: Vec<String> = quoted.iter().map(|text| code_span(clean_line(&cut(text)).trim())).collect();
            format!("{lead}{}{tail}\n", quoted.join(between))
        }
        ReportBlock::Verbatim(lines) if lines.is_empty() => return None,
        ReportBlock::Verbatim(lines) => {
            let mut left = room;
            let fits = |line: &String| left.checked_sub(line.len() + 1).inspect(|rest| left = *rest).is_some();
            let mut shown: Vec<String> = lines.iter().map(|line| cut(line)).take_while(fits).collect();
            let more = lines.len() - shown.len();
            shown.extend((more > 0).then(|| format!("... {}", counted(more, "more line"))));
            fenced(&shown)
        }
        ReportBlock::Footnote(line) => format!("> {line}\n"),
    })
}

/// Whether a word is no more than letters and digits or a time of day, and so means nothing to Markdown or to a ticket system.
fn is_plain(word: &str) -> bool {
    let word = word.trim_start_matches('(').trim_end_matches([',', ':', ';', '.', ')']);
    let is_time = matches!(word.as_bytes(), [b'0'..=b'2', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']);
    is_time
        || word.starts_with(char::is_alphanumeric)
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
