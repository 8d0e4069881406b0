//! The reactor map, and what the master's log says of it.

use jiff::Timestamp;

#[derive(Debug, Clone, Default)]
pub struct ReactorWatch {
    pub log_errors: Vec<(Option<Timestamp>, String)>,
}

impl ReactorWatch {
    /// The reactor files that an event with this tag would run, marked where missing.
    pub fn matching(&self, _tag: &str) -> Vec<String> {
        Vec::new()
    }
}
