//! The text that a template made, with the source of each of its lines.

use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct LineSource {
    pub path: Rc<str>,
    pub line: usize,
    /// False inside an `if` or a `for` that we could not evaluate.
    pub is_certain: bool,
}

/// Why a rendering may differ from Salt's.
#[derive(Debug, Clone)]
pub enum RenderGap {
    /// The first tag that we do not fully know.
    Unknown(LineSource),
    OtherRenderer,
    OverLimit,
}

/// Data that a template loads or spells out, such as a formula's `osfamilymap.yaml`.
#[derive(Debug, Clone)]
pub struct Table {
    pub contents: Rendering,
    /// It is a dictionary in the template's own code.
    pub is_literal: bool,
    /// The top-level keys that were picked by one of the minion's grains.
    pub rows: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Rendering {
    pub text: String,
    /// For each line, where its first visible character came from.
    sources: Vec<Option<LineSource>>,
    pub gap: Option<RenderGap>,
    /// The files that it imported or included.
    pub templates: Vec<String>,
    /// It also imports a file whose name we could not work out.
    pub has_unknown_import: bool,
    pub tables: Vec<Table>,
}

impl Rendering {
    /// A file's own text, or that of its lines from `line` on.
    pub(super) fn of_text(text: &str, source: LineSource) -> Self {
        let mut rendering = Self::default();
        rendering.push(text, source, true);
        rendering
    }

    /// `line` counts from 1. A blank line has no source.
    pub fn source_of(&self, line: usize) -> Option<&LineSource> {
        self.sources.get(line.checked_sub(1)?)?.as_ref()
    }

    /// For a file that Salt may read in another syntax than we did.
    pub fn doubt_every_line(&mut self) {
        for source in self.sources.iter_mut().flatten() {
            source.is_certain = false;
        }
    }

    pub(super) fn is_inside_a_line(&self) -> bool {
        self.sources.last().is_some_and(Option::is_some)
    }

    /// Each line of a template's own text has the next number. All lines of an expression's output share one.
    pub(super) fn push(&mut self, text: &str, mut source: LineSource, is_own_text: bool) {
        self.text.push_str(text);
        for (at, line) in text.split('\n').enumerate() {
            if at > 0 || self.sources.is_empty() {
                self.sources.push(None);
            }
            if !line.trim().is_empty()
                && let Some(last @ None) = self.sources.last_mut()
            {
                *last = Some(source.clone());
            }
            source.line += usize::from(is_own_text);
        }
    }
}
