//! The words in which a state and a whole return are judged.

/// The JSON contract's `status`, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Incomplete,
    NoResponse,
    NotSent,
    Previewed,
    Changed,
    Ok,
}

impl Status {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Ok | Self::Changed)
    }

    /// Whether it passed or failed, the minion's answer is whole.
    pub fn ran_to_its_end(self) -> bool {
        self.is_good() || self == Self::Failed
    }

    /// The contract's word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Incomplete => "incomplete",
            Self::NoResponse => "no_response",
            Self::NotSent => "not_sent",
            Self::Previewed => "previewed",
            Self::Changed => "changed",
            Self::Ok => "ok",
        }
    }
}

/// What the job was, which decides how a return is judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Expect {
    Apply,
    Preview,
    Function,
    /// A file that does not say: read as states, in which a null result is a preview.
    #[default]
    Unknown,
}

/// One state's outcome, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Failed,
    Blocked,
    Changed,
    Unchanged,
}

impl Outcome {
    pub const ALL: [Self; 4] = [Self::Failed, Self::Blocked, Self::Changed, Self::Unchanged];

    pub fn is_failure(self) -> bool {
        self <= Self::Blocked
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub succeeded: u32,
    /** Includes `blocked`. */
    pub failed: u32,
    pub blocked: u32,
    pub changed: u32,
}
