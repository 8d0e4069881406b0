//! The filter of a list that is searched for plain text.

/// Case does not count, and a leading `!` hides what is found.
pub struct TextFilter {
    pub needle: String,
    pub hides: bool,
}

impl TextFilter {
    pub fn new(typed: &str) -> Self {
        let needle = typed.strip_prefix('!');
        Self { needle: needle.unwrap_or(typed).to_lowercase(), hides: needle.is_some() }
    }

    /// Whether a row with these texts is shown.
    pub fn shows<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> bool {
        self.needle.is_empty() || texts.into_iter().any(|text| text.to_lowercase().contains(&self.needle)) != self.hides
    }

    /// Whether there is text to look for, and not only to hide.
    pub fn finds(&self) -> bool {
        !self.needle.is_empty() && !self.hides
    }
}
