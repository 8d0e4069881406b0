//! A parsed template, with Salt's own tags.

use std::cell::OnceCell;
use std::rc::Rc;

use minijinja::machinery::{self, Span, Token, ast};
use minijinja::syntax::SyntaxConfig;

use super::output::RenderGap;
use crate::tree::files::TreeFile;

/// The parser recurses for each operator of an expression and for each `elif`, and has no limit of its own for those.
const LONGEST_CHAIN: usize = 500;

pub struct Template<'a> {
    pub path: Rc<str>,
    pub root: ast::Stmt<'a>,
    written: &'a str,
    parsed: &'a str,
    line_ends: Vec<usize>,
}

/// Keeps a template's text for as long as its macros may be called: as it is written, and as it is parsed.
pub type TextSlot = OnceCell<(String, String)>;

impl<'a> Template<'a> {
    /// The error is `None` for a syntax that MiniJinja does not take, which Salt may.
    pub fn parse(file: &TreeFile, slot: &'a TextSlot) -> Result<Self, Option<RenderGap>> {
        let respelled = with_plain_tags(&file.text)?;
        let (written, parsed) = slot.get_or_init(|| (file.text.clone(), respelled));
        let root = machinery::parse(parsed, "", SyntaxConfig::default()).map_err(|_| None)?;
        let line_ends = written.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { path: file.path.as_str().into(), root, written, parsed, line_ends })
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    /// Where a piece of text between two tags begins.
    pub fn offset_of(&self, piece: &str) -> usize {
        piece.as_ptr().addr().saturating_sub(self.parsed.as_ptr().addr())
    }

    pub fn code(&self, span: Span) -> &'a str {
        self.written.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default()
    }

    /// Whether a statement ends with `with context` or `without context`, which the parser drops.
    pub fn has_context(&self, span: Span) -> Option<bool> {
        let code = self.code(span).strip_suffix("context")?.trim_end();
        Some(code.ends_with("with"))
    }
}

/// Turns `import_yaml` into `import` and `load_yaml as` into `set`, each padded so that every offset stays the same.
fn with_plain_tags(text: &str) -> Result<String, Option<RenderGap>> {
    let mut plain = text.to_owned();
    let mut open_ifs = Vec::new();
    let mut branches = 0;
    let mut operators = 0;
    let mut keyword = "";
    let mut is_keyword = false;
    for token in machinery::tokenize(text, false, SyntaxConfig::default()) {
        let (token, span) = token.map_err(|_| None)?;
        let mut respell = |word: &str, new: &str| {
            let start = span.start_offset as usize;
            if plain.get(start..start + word.len()) == Some(word) {
                plain.replace_range(start..start + word.len(), &format!("{new:width$}", width = word.len()));
            }
        };
        match token {
            Token::Ident(word) if is_keyword => {
                keyword = word;
                match word {
                    "import_yaml" | "import_json" | "import_text" => respell(word, "import"),
                    "load_yaml" | "load_json" | "load_text" => respell(word, "set"),
                    "endload" => respell(word, "endset"),
                    "if" => open_ifs.push(branches),
                    "elif" => branches += 1,
                    "endif" => branches = open_ifs.pop().unwrap_or(0),
                    _ => {}
                }
            }
            Token::Ident("as") if keyword.starts_with("load_") => respell("as", ""),
            Token::BlockEnd | Token::VariableEnd => operators = 0,
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Comma | Token::Colon => {}
            Token::BraceOpen | Token::BraceClose | Token::BracketClose | Token::ParenClose => {}
            _ => operators += 1,
        }
        if branches > LONGEST_CHAIN || operators > LONGEST_CHAIN {
            return Err(Some(RenderGap::OverLimit));
        }
        is_keyword = matches!(token, Token::BlockStart);
    }
    Ok(plain)
}

pub fn variable<'a>(expression: &ast::Expr<'a>) -> Option<&'a str> {
    if let ast::Expr::Var(variable) = expression { Some(variable.id) } else { None }
}
