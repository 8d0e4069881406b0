//! Splits a template into its text and its Jinja tags.

/// Stands in for the output of an expression that we cannot evaluate.
pub const UNKNOWN: char = '\u{fffc}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TagKind {
    Text,
    Expression,
    Statement,
    Comment,
}

#[derive(Debug, Clone, Copy)]
pub struct JinjaTag<'a> {
    pub kind: TagKind,
    /// All of it, with its braces.
    pub source: &'a str,
}

impl<'a> JinjaTag<'a> {
    /// What stands between the braces.
    pub fn code(&self) -> &'a str {
        let inner = self.source.get(2..self.source.len() - 2).unwrap_or_default();
        let inner = inner.strip_prefix(['-', '+']).unwrap_or(inner);
        inner.strip_suffix(['-', '+']).unwrap_or(inner).trim()
    }
}

/// A tag that is never closed is left as text.
pub fn tags(template: &str) -> Vec<JinjaTag<'_>> {
    let mut tags = Vec::<JinjaTag>::new();
    let mut rest = template;
    let mut unbalanced = 0;
    while !rest.is_empty() {
        let is_raw = tags.last().is_some_and(|tag| tag.kind == TagKind::Statement && tag.code() == "raw");
        let (kind, length) = match rest.as_bytes() {
            _ if is_raw => (TagKind::Text, rest.find("endraw").and_then(|end| rest[..end].rfind("{%"))),
            [b'{', b'{', ..] => (TagKind::Expression, tag_length(rest, b"}}", &mut unbalanced)),
            [b'{', b'%', ..] => (TagKind::Statement, tag_length(rest, b"%}", &mut unbalanced)),
            [b'{', b'#', ..] => (TagKind::Comment, rest[2..].find("#}").map(|at| at + 4)),
            bytes => (TagKind::Text, bytes.windows(2).position(|pair| matches!(pair, b"{{" | b"{%" | b"{#"))),
        };
        let (source, after) = rest.split_at(length.unwrap_or(rest.len()));
        tags.push(JinjaTag { kind: if length.is_some() { kind } else { TagKind::Text }, source });
        rest = after;
    }
    tags
}

/// The closing braces do not count inside a string or a dictionary.
fn tag_length(text: &str, end: &[u8], unbalanced: &mut usize) -> Option<usize> {
    // Each tag with a quote or a brace missing costs a pass over the rest of the text.
    const MOST_UNBALANCED: usize = 100;
    let bytes = text.as_bytes();
    let mut at = 2;
    let mut quote = None;
    let mut depth = 0_usize;
    while *unbalanced < MOST_UNBALANCED
        && let Some(&byte) = bytes.get(at)
    {
        match (quote, byte) {
            (Some(_), b'\\') => at += 1,
            (Some(open), _) if open == byte => quote = None,
            (Some(_), _) => {}
            _ if depth == 0 && bytes[at..].starts_with(end) => return Some(at + 2),
            (_, b'\'' | b'"') => quote = Some(byte),
            (_, b'{') => depth += 1,
            (_, b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    *unbalanced += 1;
    // With a quote or a brace missing, the first closing braces are the best guess.
    bytes[2..].windows(2).position(|pair| pair == end).map(|at| at + 4)
}

/// The text for a reader, with `{{ … }}` for each part that we cannot evaluate.
pub fn shown_unknowns(text: &str) -> String {
    text.replace(UNKNOWN, "{{ … }}")
}

/// Every branch of the template at once, line for line, with `UNKNOWN` for each expression.
pub fn without_jinja(template: &str) -> String {
    let mut text = String::with_capacity(template.len());
    for tag in tags(template) {
        if tag.kind == TagKind::Text {
            text.push_str(tag.source);
        } else {
            if tag.kind == TagKind::Expression {
                text.push(UNKNOWN);
            }
            text.extend(tag.source.matches('\n'));
        }
    }
    text
}
