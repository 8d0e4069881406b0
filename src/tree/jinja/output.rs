//! The text that a template made, with the source of each of its lines.

use std::rc::Rc;

#[derive(Debug, Clone)]
pub struct LineSource {
    pub path: Rc<str>,
    pub line: usize,
    /// False inside an `if` or a `for` that we could not evaluate.
    pub is_certain: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Rendering {
    pub text: String,
    /// For each line, where its first visible character came from.
    sources: Vec<Option<LineSource>>,
}

impl Rendering {
    /// `line` counts from 1. A blank line has no source.
    pub fn source_of(&self, line: usize) -> Option<&LineSource> {
        self.sources.get(line.checked_sub(1)?)?.as_ref()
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
            if let Some(last @ None) = self.sources.last_mut().filter(|_| !line.trim().is_empty()) {
                *last = Some(source.clone());
            }
            source.line += usize::from(is_own_text);
        }
    }
}
