//! Finds the secrets in a list, a map or a block of text that a secret-looking key opens, as in YAML and JSON.

use super::ordinary::{is_attribute, is_outcome, is_setting, is_version, looks_generated};
use super::pillar::only_describes;
use super::spans::{Span, lines};
use super::words::{SecretWords, names_password};

/// Bounds the look for the end of a list that is never closed.
const LONGEST_INLINE: usize = 4096;

/// A secret-looking key whose value is on the lines below it.
struct Block<'a> {
    key: &'a str,
    indent: usize,
    /// All its lines are one text, as after `|`.
    is_text: bool,
    /// That of its own items and entries.
    inner_indent: Option<usize>,
}

/// `is_diff` says that each line begins with a sign.
pub(super) fn find_in_blocks(text: &str, words: &SecretWords, is_diff: bool, found: &mut Vec<Span>) {
    // The outermost first.
    let mut blocks: Vec<Block> = Vec::new();
    for line in lines(text) {
        let has_sign = is_diff && text[line.clone()].starts_with(['+', '-', ' ']);
        let margin = line.start + usize::from(has_sign);
        let content = trimmed(text, margin..line.end);
        let written = &text[content.clone()];
        if written.is_empty() || written.starts_with(['#', '\\']) || written.starts_with("{%") {
            continue;
        }
        let indent = content.start - margin;
        let is_item = written.starts_with("- ");
        while blocks.last().is_some_and(|block| indent < block.indent || indent == block.indent && !is_item) {
            blocks.pop();
        }
        let entry = trimmed(text, content.start + usize::from(is_item)..content.end);
        if let Some(block) = blocks.last_mut() {
            let is_own = *block.inner_indent.get_or_insert(indent) == indent;
            if block.is_text {
                found.push(content);
                continue;
            }
            found.extend(secret_in_entry(text, entry.clone(), block.key, is_own));
        }
        if let Some((key, is_text)) = opened_key(&text[entry.clone()])
            && words.names_secret(key)
        {
            blocks.push(Block { key, indent: entry.start - margin, is_text, inner_indent: None });
        }
    }
}

/// `[a, b]` or `{ann: a}`, which opens at `start` as the value of `key`. Gives where it ends.
pub(super) fn find_inline(text: &str, key: &str, start: usize, found: &mut Vec<Span>) -> usize {
    let mut depth = 0;
    let mut quote = None;
    let mut entry_start = start;
    let mut end = start;
    for (at, &byte) in text.as_bytes().iter().enumerate().skip(start).take(LONGEST_INLINE) {
        end = at;
        match byte {
            b'\n' => break,
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_some() => {}
            b'"' | b'\'' => quote = Some(byte),
            b'[' | b'{' => {
                depth += 1;
                entry_start = at + 1;
            }
            b',' | b']' | b'}' => {
                found.extend(secret_in_entry(text, trimmed(text, entry_start..at), key, depth == 1));
                entry_start = at + 1;
                if byte != b',' {
                    depth -= 1;
                }
                if depth == 0 {
                    break;
                }
            }
            _ => {}
        }
    }
    end
}

/// The key of a line such as `passwords:`, `token: |` or `"tokens": [`, and whether a text follows.
fn opened_key(entry: &str) -> Option<(&str, bool)> {
    let (key, rest) = entry.split_once([':', '='])?;
    let key = key.trim().trim_matches(['"', '\'']);
    if key.contains([' ', '/']) {
        return None;
    }
    match rest.trim() {
        "" | "[" | "{" => Some((key, false)),
        "|" | "|-" | "|+" | ">" | ">-" | ">+" => Some((key, true)),
        _ => None,
    }
}

/// `entry` is `value` or `name: value`, below `outer_key`. All that a password's key itself lists is secret. Elsewhere
/// a value has to look the part, as `keys:` also lists repositories and a state's id can look secret.
fn secret_in_entry(text: &str, entry: Span, outer_key: &str, is_own: bool) -> Option<Span> {
    let written = &text[entry.clone()];
    let name_end = written.find(": ").or_else(|| written.find("\":").map(|at| at + 1));
    let name = name_end.map_or("", |end| written[..end].trim_matches(['"', '\'']));
    let span = trimmed(text, entry.start + name_end.map_or(0, |end| end + 1)..entry.end);
    let value = text[span.clone()].trim_end_matches(',');
    let is_quoted = value.len() >= 2 && value.starts_with(['"', '\'']) && value.ends_with(&value[..1]);
    let span = span.start + usize::from(is_quoted)..span.start + value.len() - usize::from(is_quoted);
    let value = &text[span.clone()];
    let is_structure = value.ends_with(':') || !value.contains(char::is_alphanumeric);
    let is_ordinary = is_setting(value) || is_outcome(value) || is_version(value) || is_attribute(name, value);
    if is_structure || is_ordinary || only_describes(name, outer_key) {
        return None;
    }
    let is_state_function = value.split_once('.').is_some_and(|(module, function)| {
        [module, function].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
    });
    let is_listed = is_own && names_password(outer_key) && !is_state_function;
    let is_one_token = !value.contains(' ') && !value.contains("://");
    (is_listed || is_one_token && looks_generated(value)).then_some(span)
}

fn trimmed(text: &str, span: Span) -> Span {
    let part = &text[span.clone()];
    let start = span.end - part.trim_start().len();
    start..start + part.trim().len()
}
