//! Target expressions, matched as a minion matches them.

mod complete;
mod compound;
mod glob;
mod lookup;
mod nodegroup;
mod pcre;
mod subnet;

use std::collections::{BTreeMap, BTreeSet};

use super::{Data, Grains, Value};
use lookup::{Lookup, Syntax};
use pcre::Pcre;
use subnet::Subnet;

pub use complete::complete;
pub use glob::Glob;

pub type Nodegroups = BTreeMap<String, Data>;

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
    const ALL: [Self; 10] = [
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
    fn names(self) -> (&'static str, Option<&'static str>) {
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(pub String);

/// What we hold of a minion. `None` is not cached.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: Option<&'a Grains>,
    pub pillar: Option<&'a Grains>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    No,
    /// We lack the data, or cannot match it as Python would.
    Unknown,
}

impl Verdict {
    fn of(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }

    fn negated(self) -> Self {
        if self == Self::Unknown { self } else { Self::of(self == Self::No) }
    }

    fn or(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Yes => self,
            Self::No => other(),
            Self::Unknown if other() == Self::Yes => Self::Yes,
            Self::Unknown => self,
        }
    }

    fn any(verdicts: impl IntoIterator<Item = Self>) -> Self {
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

/// A target as the master takes it: `tgt` and `tgt_type`.
#[derive(Debug, Clone, PartialEq)]
pub struct WireTarget {
    pub target: Data,
    pub kind: &'static str,
}

impl WireTarget {
    /// Exactly these ids, as a list value, so that no id is ever read as syntax.
    pub fn list(ids: &[super::MinionId]) -> Self {
        Self { target: Data::of(ids), kind: "list" }
    }
}

impl Target {
    /// What an operator types in the console: compound syntax, with a lone glob kept a glob and `a,b` a list.
    pub fn typed(text: &str) -> Self {
        let text = text.trim();
        let kind = if is_quoted_list(text) {
            TargetKind::List
        } else if text.split_whitespace().any(compound::is_syntax) {
            TargetKind::Compound
        } else if text.contains(',') && !text.contains('[') && text.split(',').all(|id| !id.trim().contains(' ')) {
            TargetKind::List
        } else if text.contains(char::is_whitespace) {
            TargetKind::Compound
        } else {
            TargetKind::Glob
        };
        Self { kind, expression: text.to_owned() }
    }

    /// Exactly these ids. Where one holds a comma or a space, the expression is a JSON list.
    pub fn of_ids(ids: &[impl std::ops::Deref<Target = str>]) -> Self {
        let ids: Vec<&str> = ids.iter().map(|id| &**id).collect();
        let is_plain = |id: &&str| !id.contains(|letter: char| letter.is_whitespace() || ",\"".contains(letter));
        let expression = if ids.iter().all(is_plain) { ids.join(",") } else { Data::of(&ids).value().text().into() };
        Self { kind: TargetKind::List, expression }
    }

    /// From a job's `tgt` and `tgt_type`.
    pub fn from_wire(target: Value, kind: &str) -> Option<Self> {
        let kind = TargetKind::ALL.into_iter().find(|known| known.names().0 == kind)?;
        let words: Vec<_> = target.items().map(Value::text).collect();
        match kind {
            TargetKind::List if target.is_list() => Some(Self::of_ids(&words)),
            TargetKind::Compound if target.is_list() => Some(Self { kind, expression: words.join(" ") }),
            _ => Some(Self { kind, expression: target.as_str()?.into_owned() }),
        }
    }

    /// An expression that Salt would log as invalid, and then match nothing with, is an error here.
    pub fn compile(&self, nodegroups: &Nodegroups) -> Result<Matcher, TargetError> {
        if self.expression.trim().is_empty() {
            return Err(TargetError("the target is empty; `*` means every minion".into()));
        }
        let test = match self.kind {
            TargetKind::Nodegroup | TargetKind::Compound => compound::parse(&self.expanded(nodegroups)?),
            TargetKind::List => Ok(Test::Ids(self.listed_ids()?.into_iter().collect())),
            kind => Test::new(kind, &self.expression, ':'),
        };
        test.map(Matcher)
    }

    /// With nodegroups expanded, as Salt's client does.
    pub fn to_wire(&self, nodegroups: &Nodegroups) -> Result<WireTarget, TargetError> {
        self.compile(nodegroups)?;
        let (target, kind) = match self.kind {
            TargetKind::Nodegroup | TargetKind::Compound => {
                (Data::of(&self.expanded(nodegroups)?), TargetKind::Compound)
            }
            TargetKind::List => (Data::of(&self.listed_ids()?), self.kind),
            kind => (Data::of(&self.expression), kind),
        };
        Ok(WireTarget { target, kind: kind.names().0 })
    }

    /// The `salt` option for this kind, such as `-G`; none for a glob.
    pub fn flag(&self) -> Option<&'static str> {
        self.kind.names().1
    }

    fn expanded(&self, nodegroups: &Nodegroups) -> Result<String, TargetError> {
        match self.kind {
            TargetKind::Nodegroup => nodegroup::expand([format!("N@{}", self.expression).as_str()], nodegroups),
            _ => nodegroup::expand(self.expression.split_whitespace(), nodegroups),
        }
    }

    /// Split as `salt -L` splits them.
    fn listed_ids(&self) -> Result<Vec<String>, TargetError> {
        let text = &self.expression;
        let mut ids: Vec<String> = if is_quoted_list(text) {
            serde_json::from_str(text).map_err(|error| TargetError(format!("not a JSON list of ids: {error}")))?
        } else if text.contains(',') {
            text.split(',').map(|id| id.replace(' ', "")).collect()
        } else {
            text.split_whitespace().map(str::to_owned).collect()
        };
        let mut seen = BTreeSet::new();
        ids.retain(|id| !id.is_empty() && seen.insert(id.clone()));
        if ids.is_empty() { Err(TargetError("the list names no minion".into())) } else { Ok(ids) }
    }
}

fn is_quoted_list(text: &str) -> bool {
    text.starts_with("[\"")
}

#[derive(Debug, Clone)]
pub struct Matcher(Test);

impl Matcher {
    pub fn matches(&self, minion: Subject) -> Verdict {
        self.0.matches(minion)
    }

    /// True where ids alone decide and we match them exactly as Salt does, so no ping is needed to resolve it.
    pub fn needs_only_ids(&self) -> bool {
        self.0.every_term(&|term| matches!(term, Test::Glob(_) | Test::Ids(_)))
    }

    /// The ids that a list target names, to report those that the master does not know.
    pub fn named_ids(&self) -> Vec<&str> {
        match &self.0 {
            Test::Ids(ids) => ids.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone)]
enum Test {
    Glob(Glob),
    Ids(BTreeSet<String>),
    Pcre(Pcre),
    Grain(Lookup),
    Pillar(Lookup),
    Subnet(Subnet),
    /// Range clusters and 3008's resources, which only Salt can resolve.
    Foreign,
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Test {
    fn new(kind: TargetKind, pattern: &str, delimiter: char) -> Result<Self, TargetError> {
        Ok(match kind {
            TargetKind::Glob => Self::Glob(Glob::new(pattern)),
            TargetKind::List => Self::Ids(pattern.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect()),
            TargetKind::Pcre => Self::Pcre(Pcre::new(pattern)?),
            TargetKind::Grain => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::GrainPcre => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Pillar => Self::Pillar(Lookup::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::PillarPcre => Self::Pillar(Lookup::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Subnet => Self::Subnet(Subnet::new(pattern)?),
            // A nodegroup left after expansion is looked up in each minion's own config.
            TargetKind::Nodegroup | TargetKind::Compound => Self::Foreign,
        })
    }

    fn matches(&self, minion: Subject) -> Verdict {
        match self {
            Self::Glob(glob) => Verdict::of(glob.matches(minion.id)),
            Self::Ids(ids) => Verdict::of(ids.contains(minion.id)),
            Self::Pcre(pcre) => pcre.matches(minion.id),
            Self::Grain(lookup) => minion.grains.map_or(Verdict::Unknown, |grains| lookup.matches(grains)),
            Self::Pillar(lookup) => minion.pillar.map_or(Verdict::Unknown, |pillar| lookup.matches(pillar)),
            Self::Subnet(subnet) => minion.grains.map_or(Verdict::Unknown, |grains| Verdict::of(subnet.holds(grains))),
            Self::Foreign => Verdict::Unknown,
            Self::Not(test) => test.matches(minion).negated(),
            Self::All(tests) => Verdict::any(tests.iter().map(|test| test.matches(minion).negated())).negated(),
            Self::Any(tests) => Verdict::any(tests.iter().map(|test| test.matches(minion))),
        }
    }

    fn every_term(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(test) => test.every_term(holds),
            Self::All(tests) | Self::Any(tests) => tests.iter().all(|test| test.every_term(holds)),
            term => holds(term),
        }
    }
}
