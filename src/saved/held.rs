//! The lines of one return, in one buffer. A fleet's output has millions of lines, too many for a `String` each.

#[derive(Default)]
pub(super) struct HeldLines {
    /// Each line has its break.
    text: String,
    starts: Vec<usize>,
}

impl HeldLines {
    pub fn push(&mut self, line: &str) {
        self.starts.push(self.text.len());
        self.text.push_str(line);
        self.text.push('\n');
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Empty past the last line.
    pub fn line(&self, at: usize) -> &str {
        let Some(&start) = self.starts.get(at) else { return "" };
        let end = self.starts.get(at + 1).copied().unwrap_or(self.text.len());
        &self.text[start..end - 1]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        (0..self.len()).map(|at| self.line(at))
    }

    /// The lines from this one on, each with its break.
    pub fn text_from(&self, at: usize) -> &str {
        self.starts.get(at).map_or("", |&start| &self.text[start..])
    }
}
