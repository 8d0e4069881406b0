//! The keys and items of a YAML text with their lines.
//!
//! A YAML parser will not do: the text may hold both branches of an `if`, holes where expressions stood, or the very
//! mistake that we are looking for. So this goes by indentation, and never fails.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};

use super::tags::UNKNOWN;

const DEEPEST: usize = 64;
/// Aliases are copied, and a small file can ask for billions of copies.
const MOST_COPIED: usize = 100_000;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct YamlNode {
    /// `None` for an item of a list, and for a line that is only a value.
    pub key: Option<String>,
    pub is_item: bool,
    /// The scalar on the same line, without quotes.
    pub value: String,
    /// Both count from 1, and `last_line` includes the children.
    pub line: usize,
    pub last_line: usize,
    pub children: Vec<YamlNode>,
}

impl YamlNode {
    /// The children with this key, also those inside list items, where a state has its arguments.
    pub fn named<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Self> {
        self.members().filter(move |child| child.key.as_deref() == Some(key))
    }

    /// The children, with each list item that holds keys replaced by those keys.
    pub fn members(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().flat_map(|child| match &child.children[..] {
            inner @ [_, ..] if child.is_item => inner,
            _ => std::slice::from_ref(child),
        })
    }

    pub fn spans(&self, line: usize) -> bool {
        (self.line..=self.last_line).contains(&line)
    }

    /// This node and all below it, in the order of the text.
    pub fn descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::descendants)).collect()
    }
}

/// Whether `written`, where each `UNKNOWN` stands for any text, can be `actual`.
pub fn fits(written: &str, actual: &str) -> bool {
    let mut parts = written.split(UNKNOWN);
    let Some(mut rest) = parts.next().and_then(|first| actual.strip_prefix(first)) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.all(|part| rest.split_once(part).map(|(_, after)| rest = after).is_some()) && rest.ends_with(last)
}

/// The root has no key and no line of its own.
pub fn outline(text: &str) -> YamlNode {
    let lines = text.lines().map(|line| (line.len() - line.trim_start().len(), line.trim())).collect();
    let mut reader = OutlineReader { lines, at: 0, anchors: HashMap::new(), copied: 0 };
    let children = reader.block(None, false, 0);
    YamlNode { last_line: reader.lines.len(), children, ..YamlNode::default() }
}

struct OutlineReader<'a> {
    /// Each line's indentation and what follows it.
    lines: Vec<(usize, &'a str)>,
    at: usize,
    anchors: HashMap<&'a str, YamlNode>,
    copied: usize,
}

fn is_item(text: &str) -> bool {
    text == "-" || text.starts_with("- ")
}

impl<'a> OutlineReader<'a> {
    /// The nodes indented further than `parent`. A key's list may also stand level with it.
    fn block(&mut self, parent: Option<usize>, under_key: bool, depth: usize) -> Vec<YamlNode> {
        let mut nodes = Vec::new();
        while let Some(&(indent, text)) = self.lines.get(self.at) {
            let is_inside =
                parent.is_none_or(|parent| indent > parent || indent == parent && under_key && is_item(text));
            if text.is_empty() || text.starts_with('#') || text == "---" || is_inside && depth > DEEPEST {
                self.at += 1;
            } else if is_inside {
                let node = self.node(indent, text, depth);
                if node.key.as_deref() == Some("<<") {
                    nodes.splice(0..0, node.members().cloned());
                } else if text.starts_with(['{', '[']) && !node.children.is_empty() {
                    // A flow collection on a line of its own, as a `json` or `yaml` filter prints it.
                    nodes.extend(node.children);
                } else {
                    nodes.push(node);
                }
            } else {
                break;
            }
        }
        nodes
    }

    fn node(&mut self, indent: usize, text: &'a str, depth: usize) -> YamlNode {
        let mut node = YamlNode { line: self.at + 1, is_item: is_item(text), ..YamlNode::default() };
        let mut value = if node.is_item { text[1..].trim_start() } else { text };
        if node.is_item && (is_item(value) || split_key(value).is_some()) {
            // The rest of the line is the item's first child.
            self.lines[self.at] = (indent + text.len() - value.len(), value);
            value = "";
        } else {
            if let Some((key, rest)) = split_key(value) {
                node.key = Some(unquoted(key));
                value = rest;
            }
            self.at += 1;
        }
        let anchor = value.strip_prefix('&').map(|named| named.split_once(' ').unwrap_or((named, "")));
        self.fill(&mut node, indent, anchor.map_or(value, |(_, rest)| rest.trim()), depth);
        let is_filled = |(_, text): &(usize, &str)| !text.is_empty() && !text.starts_with('#');
        node.last_line = self.lines[..self.at].iter().rposition(is_filled).map_or(node.line, |at| at + 1);
        if let Some((name, _)) = anchor {
            self.anchors.insert(name, node.clone());
        }
        node
    }

    fn fill(&mut self, node: &mut YamlNode, indent: usize, value: &str, depth: usize) {
        if value.starts_with(['{', '[']) {
            return self.flow(node, value);
        }
        node.value = unquoted(value);
        if let Some(original) = node.value.strip_prefix('*').and_then(|name| self.anchors.get(name)) {
            if self.copied < MOST_COPIED {
                self.copied += original.descendants().len();
                node.value = original.value.clone();
                node.children = original.children.clone();
            }
        } else if node.value.is_empty() || node.value.starts_with(UNKNOWN) {
            node.children = self.block(Some(indent), node.key.is_some(), depth + 1);
            // A scalar may stand on the line after its key.
            if matches!(&node.children[..], [only] if only.key.is_none() && !only.is_item) {
                node.value = node.children.remove(0).value;
            }
        } else if node.key.is_some() || node.is_item {
            // A scalar goes on over the lines that are indented further.
            while self.lines.get(self.at).is_some_and(|(further, text)| *further > indent || text.is_empty()) {
                self.at += 1;
            }
        }
    }

    /// `{a: 1}` or `[a, b]`, which may go on over several lines.
    fn flow(&mut self, node: &mut YamlNode, start: &str) {
        let balance =
            |text: &str| text.matches(['{', '[']).count() as isize - text.matches(['}', ']']).count() as isize;
        let mut text = start.to_owned();
        let mut open = balance(start);
        let mut end = self.at;
        while open > 0
            && end < self.at + 1_000
            && let Some((_, line)) = self.lines.get(end)
        {
            text.extend(["\n ", line]);
            open += balance(line);
            end += 1;
        }
        if open <= 0 {
            self.at = end;
        }
        // The collections that are open, each with whether it is a map, and the key that waits for its value.
        let mut stack: Vec<(YamlNode, bool)> = Vec::new();
        let mut key: Option<(String, usize)> = None;
        for (event, span) in Parser::new_from_str(&text).map_while(Result::ok) {
            let line = node.line + span.start.line().saturating_sub(1);
            let in_map = stack.last().is_some_and(|(_, is_map)| *is_map);
            let begin = |key: Option<(String, usize)>| {
                let (key, line) = key.map_or((None, line), |(key, line)| (Some(key), line));
                YamlNode { key, is_item: !in_map, line, last_line: line, ..YamlNode::default() }
            };
            let ended = match event {
                Event::Scalar(name, ..) if in_map && key.is_none() => {
                    key = Some((name.into_owned(), line));
                    continue;
                }
                Event::Scalar(value, ..) => YamlNode { value: value.into_owned(), ..begin(key.take()) },
                Event::MappingStart(..) | Event::SequenceStart(..) if stack.len() < DEEPEST => {
                    stack.push((begin(key.take()), matches!(event, Event::MappingStart(..))));
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd if let Some((open, _)) = stack.pop() => {
                    YamlNode { last_line: line, ..open }
                }
                _ => continue,
            };
            match stack.last_mut() {
                Some((parent, _)) => parent.children.push(ended),
                None if ended.children.is_empty() => return node.value = start.trim().to_owned(),
                None => return node.children = ended.children,
            }
        }
        node.value = start.to_owned();
    }
}

/// The key as it is written, and what follows its colon.
pub fn split_key(text: &str) -> Option<(&str, &str)> {
    let from = match text.chars().next()? {
        '{' | '[' | '#' | '|' | '>' => return None,
        quote @ ('"' | '\'') => text[1..].find(quote)? + 1,
        _ => 0,
    };
    let ends_key = |at: &usize| text[at + 1..].chars().next().is_none_or(char::is_whitespace);
    let colon = text[from..].match_indices(':').map(|(at, _)| from + at).find(ends_key)?;
    (!text[from..colon].contains(" #")).then(|| (text[..colon].trim_end(), text[colon + 1..].trim()))
}

fn unquoted(text: &str) -> String {
    match text.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let is_end = |at: &usize| text[at + 1..].trim_start().chars().next().is_none_or(|next| next == '#');
            let end = text.match_indices(quote).skip(1).map(|(at, _)| at).find(is_end).unwrap_or(text.len());
            let quoted = format!("{}{quote}", &text[..end]);
            let scalar = |(event, _)| if let Event::Scalar(text, ..) = event { Some(text.into_owned()) } else { None };
            Parser::new_from_str(&quoted)
                .map_while(Result::ok)
                .find_map(scalar)
                .unwrap_or_else(|| text[1..end].to_owned())
        }
        Some('#') => String::new(),
        _ => text.split(" #").next().unwrap_or_default().trim_end().to_owned(),
    }
}
