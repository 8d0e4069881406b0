//! Nests a template's tags into blocks.

use std::iter::Peekable;
use std::rc::Rc;

use super::expressions::split_first;
use crate::tree::text::{JinjaTag, TagKind, tags};

const DEEPEST: usize = 64;
const WITH_A_BODY: [&str; 11] =
    ["if", "for", "macro", "call", "with", "filter", "block", "raw", "load_yaml", "load_json", "load_text"];

pub enum TemplatePart {
    Text {
        text: String,
        line: usize,
    },
    Expression {
        code: String,
        line: usize,
    },
    /// A statement, and each `elif` or `else` that belongs to it.
    Statement(Vec<Clause>),
}

pub struct Clause {
    pub keyword: String,
    /// What follows the keyword, on one line.
    pub code: String,
    pub line: usize,
    pub body: Rc<[TemplatePart]>,
}

pub fn blocks(template: &str) -> Vec<TemplatePart> {
    let mut tags = tags(template);
    // A minus inside a tag's braces removes the white space beside it.
    for at in 0..tags.len() {
        if tags[at].kind == TagKind::Text {
            let is_tag = |tag: &&JinjaTag| tag.kind != TagKind::Text;
            let before = at.checked_sub(1).map(|at| &tags[at]).filter(is_tag);
            let trims_start = before.is_some_and(|tag| tag.source[..tag.source.len() - 2].ends_with('-'));
            let trims_end = tags.get(at + 1).filter(is_tag).is_some_and(|tag| tag.source[2..].starts_with('-'));
            let source = tags[at].source;
            let kept = if trims_start { source.trim_start() } else { source };
            tags[at].line += source[..source.len() - kept.len()].matches('\n').count();
            tags[at].source = if trims_end { kept.trim_end() } else { kept };
        }
    }
    body(&mut tags.into_iter().peekable(), 0)
}

fn keyword<'a>(tag: &JinjaTag<'a>) -> &'a str {
    let code = if tag.kind == TagKind::Statement { tag.code() } else { "" };
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default()
}

fn continues(tag: &JinjaTag) -> bool {
    matches!(keyword(tag), "elif" | "else")
}

fn ends(tag: &JinjaTag) -> bool {
    keyword(tag).starts_with("end")
}

fn body<'a>(tags: &mut Peekable<impl Iterator<Item = JinjaTag<'a>>>, depth: usize) -> Vec<TemplatePart> {
    let mut parts = Vec::new();
    while let Some(tag) = tags.next_if(|tag| depth == 0 || !continues(tag) && !ends(tag)) {
        let line = tag.line;
        parts.push(match tag.kind {
            TagKind::Comment => continue,
            TagKind::Text => TemplatePart::Text { text: tag.source.to_owned(), line },
            TagKind::Expression => TemplatePart::Expression { code: tag.code().replace('\n', " "), line },
            TagKind::Statement => TemplatePart::Statement(clauses(tag, tags, depth)),
        });
    }
    parts
}

fn clauses<'a>(
    first: JinjaTag<'a>,
    tags: &mut Peekable<impl Iterator<Item = JinjaTag<'a>>>,
    depth: usize,
) -> Vec<Clause> {
    let clause = |tag: &JinjaTag, body: Vec<TemplatePart>| {
        let code = tag.code()[keyword(tag).len()..].trim().trim_end_matches(':').replace('\n', " ");
        Clause { keyword: keyword(tag).to_owned(), code, line: tag.line, body: body.into() }
    };
    let captures = keyword(&first) == "set" && split_first(first.code(), "=").is_none();
    if depth > DEEPEST || !captures && !WITH_A_BODY.contains(&keyword(&first)) {
        return vec![clause(&first, Vec::new())];
    }
    let mut clauses = vec![clause(&first, body(tags, depth + 1))];
    while let Some(next) = tags.next_if(continues) {
        clauses.push(clause(&next, body(tags, depth + 1)));
    }
    tags.next_if(ends);
    clauses
}
