//! Whether a target matches a minion, where the answer may be unknown.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    No,
    /// We lack the data, or cannot match it as Python would.
    Unknown,
}

impl Verdict {
    pub(super) fn of(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }

    pub(super) fn negated(self) -> Self {
        if self == Self::Unknown { self } else { Self::of(self == Self::No) }
    }

    pub(super) fn or(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Yes => self,
            Self::No => other(),
            Self::Unknown if other() == Self::Yes => Self::Yes,
            Self::Unknown => self,
        }
    }

    pub(super) fn any(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let mut so_far = Self::No;
        for verdict in verdicts {
            so_far = so_far.or(|| verdict);
            if so_far == Self::Yes {
                break;
            }
        }
        so_far
    }
}
