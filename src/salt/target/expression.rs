//! A target as it is typed, and as it is sent to the master.

use std::collections::BTreeSet;

use super::compound;
use super::kind::{TargetError, TargetKind};
use super::matcher::{Condition, Matcher};
use super::nodegroup::{self, Nodegroups};
use crate::salt::args::shell_quote;
use crate::salt::ids::MinionId;
use crate::salt::value::{Data, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
}

/// A target as the master takes it: `tgt` and `tgt_type`.
#[derive(Debug, Clone, PartialEq)]
pub struct WireTarget {
    pub target: Data,
    pub kind: &'static str,
}

impl WireTarget {
    /// Exactly these ids, as a list value, so that no id is ever read as syntax.
    pub fn list(ids: &[MinionId]) -> Self {
        Self { target: Data::of(ids), kind: "list" }
    }
}

impl Target {
    pub fn names_nodegroup(&self) -> bool {
        self.kind == TargetKind::Nodegroup || self.expression.contains("N@")
    }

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
            TargetKind::List => Ok(Condition::Ids(self.listed_ids()?.into_iter().collect())),
            kind => Condition::new(kind, &self.expression, ':'),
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

    /// The words that make the `salt` command target the same minions, safe to paste into a shell.
    ///
    /// `salt -L` splits at commas, and drops or splits at spaces, so such ids go in a regular expression.
    pub fn salt_words(&self) -> String {
        let is_odd =
            |id: &String| id.starts_with('-') || id.contains(|letter: char| letter.is_whitespace() || letter == ',');
        let (flag, expression) = match (self.kind == TargetKind::List).then(|| self.listed_ids().ok()).flatten() {
            Some(ids) if ids.iter().any(is_odd) => {
                let choices: Vec<String> = ids.iter().map(|id| regex::escape(id)).collect();
                (TargetKind::Pcre.names().1, format!(r"({})\Z", choices.join("|")))
            }
            Some(ids) => (self.flag(), ids.join(",")),
            None => (self.flag(), self.expression.clone()),
        };
        format!("{}{}", flag.map(|flag| format!("{flag} ")).unwrap_or_default(), shell_quote(&expression))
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
