//! A document as Markdown: the verdict first, each section folded, and all of it short enough for a comment.

use super::model::{Document, Form, Node, for_print};
use super::words::counted;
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

/// The document with `nodes` in the place of its own. They are gone through twice: to measure them, and to print those
/// that fit.
pub fn markdown(document: &Document, nodes: impl Iterator<Item = Node> + Clone, masker: &Masker) -> String {
    let summary = masker.text(&document.summary);
    let mut sizes = Vec::new();
    for (index, nodes) in sections(for_print(nodes.clone(), masker)).enumerate() {
        sizes.push(section(&blocks(index, &summary, &nodes), usize::MAX).len() + 1);
    }
    let share = fair_share(sizes.clone());
    let mut parts = Vec::new();
    let mut room = MOST_BYTES;
    for (index, nodes) in sections(for_print(nodes, masker)).enumerate() {
        let most_bytes = if sizes.get(index).is_some_and(|&size| size <= share) { usize::MAX } else { share };
        let text = section(&blocks(index, &summary, &nodes), most_bytes);
        let Some(left) = room.checked_sub(text.len() + 1) else { break };
        room = left;
        parts.push(text);
    }
    if parts.len() < sizes.len() {
        let left_out = counted(sizes.len() - parts.len(), "more section");
        parts.push(format!("{left_out} did not fit a comment. The text report has them.\n"));
    }
    if let Some(footnote) = document.footnote {
        parts.push(format!("> {footnote}\n"));
    }
    parts.join("\n")
}

/// One paragraph of Markdown, which has no deeper nesting than sections.
enum Block<'a> {
    Summary(&'a str),
    Heading(&'a Node),
    Body(&'a Node),
}

/// The nodes of each section. The first has those that stand under the summary, which may be none.
fn sections(nodes: impl Iterator<Item = Node>) -> impl Iterator<Item = Vec<Node>> {
    let mut nodes = nodes.peekable();
    let mut is_first = true;
    std::iter::from_fn(move || {
        let mut section = if is_first { Vec::new() } else { vec![nodes.next()?] };
        is_first = false;
        while let Some(node) = nodes.next_if(|node| !node.is_section()) {
            section.push(node);
        }
        Some(section)
    })
}

fn blocks<'a>(section: usize, summary: &'a str, nodes: &'a [Node]) -> Vec<Block<'a>> {
    let mut blocks = if section == 0 { vec![Block::Summary(summary)] } else { Vec::new() };
    flatten(nodes, true, &mut blocks);
    blocks
}

fn flatten<'a>(nodes: &'a [Node], is_top: bool, blocks: &mut Vec<Block<'a>>) {
    for node in nodes {
        blocks.push(if is_top && node.is_section() { Block::Heading(node) } else { Block::Body(node) });
        flatten(&node.children, false, blocks);
    }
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
fn section(blocks: &[Block], most_bytes: usize) -> String {
    let is_shortened = most_bytes < usize::MAX;
    let mut room = most_bytes.saturating_sub(FOLD_START.len() + FOLD_END.len() + SHORTENED.len() + 4);
    let mut paragraphs = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        // One long diff must not crowd out the states after it.
        let own_room = if is_shortened { room / (blocks.len() - index).min(4) } else { usize::MAX };
        let text = paragraph(block, own_room);
        if index > 0 && text.len() >= room {
            break;
        }
        room = room.saturating_sub(text.len() + 1);
        paragraphs.push(text);
    }
    if is_shortened {
        paragraphs.push(SHORTENED.to_owned());
    }
    if blocks.len() > 2 && matches!(blocks[0], Block::Heading(_)) {
        paragraphs.insert(1, FOLD_START.to_owned());
        paragraphs.push(FOLD_END.to_owned());
    }
    paragraphs.join("\n")
}

/// `room` is about the most bytes that it should take.
fn paragraph(block: &Block, room: usize) -> String {
    let longest_line = if room == usize::MAX { room } else { LONGEST_LINE };
    match block {
        Block::Summary(text) => format!("# {}\n", inline(&cut(text, longest_line))),
        Block::Heading(node) => format!("## {}\n", line(node, longest_line, quote)),
        Block::Body(node) if node.form == Form::Verbatim => verbatim(&node.text, longest_line, room),
        Block::Body(node) => format!("{}\n", line(node, longest_line, |text| code_span(clean_line(text).trim()))),
    }
}

/// `protect` marks up each piece that the node quotes. Without such pieces, any word of it may be a minion's.
fn line(node: &Node, longest: usize, protect: fn(&str) -> String) -> String {
    if node.quotes.is_empty() {
        return inline(&cut(&node.text, longest));
    }
    node.with_quotes_rewritten(|quoted| protect(&cut(quoted, longest))).0
}

fn verbatim(text: &str, longest_line: usize, mut room: usize) -> String {
    let mut shown = Vec::new();
    for line in text.split('\n') {
        let line = cut(line, longest_line);
        let Some(left) = room.checked_sub(line.len() + 1) else { break };
        room = left;
        shown.push(line);
    }
    let more = text.split('\n').count() - shown.len();
    if more > 0 {
        shown.push(format!("... {}", counted(more, "more line")));
    }
    fenced(&shown)
}

fn cut(text: &str, longest: usize) -> String {
    let end = text.floor_char_boundary(longest);
    if end < text.len() { format!("{} ...", &text[..end]) } else { text.to_owned() }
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
