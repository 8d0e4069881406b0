//! Target expressions, matched as a minion matches them.

mod complete;
mod compound;
mod expression;
mod glob;
mod kind;
mod lookup;
mod matcher;
mod nodegroup;
mod pcre;
mod pillar;
mod subnet;
mod verdict;

pub use complete::{complete, pillar_path};
pub use expression::{Target, WireTarget};
pub use glob::Glob;
pub use kind::{TargetError, TargetKind};
pub use matcher::{Matcher, Subject};
pub use nodegroup::Nodegroups;
pub use pillar::{PillarKeys, PillarTerm, PillarVerdicts};
pub use verdict::Verdict;
