//! What a piece of text means. A theme says how each role looks.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Text,
    Heading,
    Muted,
    Good,
    Changed,
    Warning,
    Failed,
    Running,
    Added,
    Removed,
    Key,
    Border,
    Cursor,
    Header,
    Tab,
    Production,
    Demo,
    Focus,
    AddedWord,
    RemovedWord,
}

impl Role {
    /// As a theme file names them, in the order of the enum.
    pub const NAMES: [&str; 20] = [
        "text",
        "heading",
        "muted",
        "good",
        "changed",
        "warning",
        "failed",
        "running",
        "added",
        "removed",
        "key",
        "border",
        "cursor",
        "header",
        "tab",
        "production",
        "demo",
        "focus",
        "added_word",
        "removed_word",
    ];
}
