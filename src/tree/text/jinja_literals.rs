//! Hides the strings and numbers that a template spells out inside its Jinja tags.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::tags::{JinjaTag, TagKind, tags};
use crate::salt::secrets::{MASK, Masker};

/// All that a condition on a minion's grains, id or environment is made of. What it compares those with is no secret.
#[rustfmt::skip]
const OPEN_NAMES: &[&str] = &[
    "and", "defined", "elif", "endswith", "get", "grains", "id", "if", "in", "int", "is", "lower", "not", "opts", "or",
    "pillarenv", "saltenv", "startswith", "upper",
];
/// A shorter number is an index, a count or a major version.
const SHORTEST_NUMBER: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literals {
    /// For a pillar file, where any value may be secret.
    All,
    /// Those that are given to a secret-looking name, compared with one, or the default of one.
    NearSecretNames,
}

/// Every line keeps its number. What only looks something up, such as the key in `pillar['db']`, stays.
pub fn without_literals(template: &str, which: Literals, masker: &Masker) -> String {
    let mut shown = String::with_capacity(template.len());
    // The tag is the value of a secret-looking key, as in `password: {{ … }}`.
    let mut follows_secret_key = false;
    let mut is_in_secret_set = false;
    for tag in tags(template) {
        match tag.kind {
            TagKind::Text if is_in_secret_set => push_masks(tag.source, &mut shown),
            TagKind::Text | TagKind::Comment => {
                let line = tag.source.rsplit('\n').next().unwrap_or_default();
                let key = line.trim_end_matches([' ', '"', '\'']).strip_suffix([':', '=']).unwrap_or_default();
                follows_secret_key = key.split_whitespace().next_back().is_some_and(|key| masker.names_secret(key));
                shown.push_str(tag.source);
            }
            TagKind::Expression | TagKind::Statement => {
                let words: Vec<&str> = tag.code().split_whitespace().take(3).collect();
                match words[..] {
                    ["set", name] if !name.contains('=') => is_in_secret_set = masker.names_secret(name),
                    ["endset"] => is_in_secret_set = false,
                    _ => {}
                }
                let mut copied = 0;
                for span in hidden_in(&tag, which, follows_secret_key, masker) {
                    shown.push_str(&tag.source[copied..span.start]);
                    push_masks(&tag.source[span.clone()], &mut shown);
                    copied = span.end;
                }
                shown.push_str(&tag.source[copied..]);
            }
        }
    }
    shown
}

fn hidden_in(tag: &JinjaTag, which: Literals, follows_secret_key: bool, masker: &Masker) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[A-Za-z0-9_]+"#).expect("the pattern is valid")
    });
    let source = tag.source;
    let mut hidden = Vec::new();
    let mut is_near_secret = follows_secret_key;
    let mut reads_only_grains = true;
    let mut has_secret_name = false;
    // How many brackets were open at the key of a map's entry, which governs only that entry.
    let mut entry_depth = None;
    let mut depth = 0_usize;
    let mut previous_end = 0;
    for token in TOKEN.find_iter(source) {
        for mark in source[previous_end..token.start()].bytes() {
            match mark {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                b',' if entry_depth.is_some_and(|at| depth <= at) => {
                    entry_depth = None;
                    is_near_secret = follows_secret_key;
                }
                _ => {}
            }
        }
        previous_end = token.end();
        let is_string = token.as_str().starts_with(['\'', '"']);
        let span = if is_string { token.start() + 1..token.end() - 1 } else { token.range() };
        let text = &source[span.clone()];
        let is_number = !is_string && text.starts_with(|letter: char| letter.is_ascii_digit());
        let before = source[..token.start()].trim_end();
        let after = source[token.end()..].trim_start();
        let is_entry_key = depth > 1 && (after.starts_with(':') || after.starts_with('=') && !after.starts_with("=="));
        if !is_string && !is_number || is_string && (is_entry_key || looks_up(before)) {
            let is_open = OPEN_NAMES.contains(&text) || text == "salt" && after.get(1..).is_some_and(asks_for_grain);
            reads_only_grains &= is_string || is_open;
            if !text.contains('/') && masker.names_secret(text) && !after.starts_with('(') {
                has_secret_name = true;
                if is_entry_key && !is_near_secret {
                    entry_depth = Some(depth);
                }
                is_near_secret = true;
            }
        } else if is_string && !text.is_empty() || text.len() >= SHORTEST_NUMBER {
            hidden.push((span, is_near_secret && !text.contains("://") && !text.starts_with('/')));
        }
    }
    let hides_all = which == Literals::All && (has_secret_name || !reads_only_grains);
    hidden.into_iter().filter(|(_, is_near_secret)| hides_all || *is_near_secret).map(|(span, _)| span).collect()
}

fn asks_for_grain(after_salt: &str) -> bool {
    let function = after_salt.trim_start_matches(['\'', '"']);
    function.starts_with("grains.") || function.starts_with("match.grain")
}

/// Whether a string after this is a subscript, the key that a `get` asks for, or the file that is imported.
fn looks_up(before: &str) -> bool {
    if let Some(subject) = before.strip_suffix('[') {
        let is_list = subject.ends_with(" in")
            || !subject.ends_with(|letter: char| letter.is_alphanumeric() || "_])".contains(letter));
        return !is_list;
    }
    if let Some(function) = before.strip_suffix('(') {
        return function.trim_end_matches([']', '\'', '"']).ends_with("get");
    }
    let statement = before.trim_start_matches(['{', '%', '-', '+', ' ']);
    let file = statement.split_once(' ').map_or("", |(_, file)| file);
    let is_import = ["from", "import", "include"].iter().any(|word| statement.starts_with(word));
    is_import && ["", "tpldir ~", "slspath ~", "tplroot ~"].contains(&file)
}

/// A mask for each line that has text.
fn push_masks(text: &str, shown: &mut String) {
    for (index, line) in text.split('\n').enumerate() {
        if index > 0 {
            shown.push('\n');
        }
        if !line.trim().is_empty() {
            shown.push_str(MASK);
        }
    }
}
