//! The kinds of target that Salt knows, and why an expression can be invalid.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    Glob,
    List,
    Pcre,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    Subnet,
    Nodegroup,
    Compound,
}

impl TargetKind {
    pub(super) const ALL: [Self; 10] = [
        Self::Glob,
        Self::List,
        Self::Pcre,
        Self::Grain,
        Self::GrainPcre,
        Self::Pillar,
        Self::PillarPcre,
        Self::Subnet,
        Self::Nodegroup,
        Self::Compound,
    ];

    /// Its `tgt_type` and its `salt` option, whose letter is also its prefix in a compound target.
    pub(super) fn names(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Glob => ("glob", None),
            Self::List => ("list", Some("-L")),
            Self::Pcre => ("pcre", Some("-E")),
            Self::Grain => ("grain", Some("-G")),
            Self::GrainPcre => ("grain_pcre", Some("-P")),
            Self::Pillar => ("pillar", Some("-I")),
            Self::PillarPcre => ("pillar_pcre", Some("-J")),
            Self::Subnet => ("ipcidr", Some("-S")),
            Self::Nodegroup => ("nodegroup", Some("-N")),
            Self::Compound => ("compound", Some("-C")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(pub String);
