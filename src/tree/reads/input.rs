//! One thing that a state reads, and how two versions of what it reads differ.

use std::collections::HashMap;

use super::keys::{Certainty, is_system};
use crate::salt::target::Verdict;
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::TreeKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// A line of the state, or of an `extend` of it.
    Declaration,
    /// A line of an SLS that failed as a whole.
    Sls,
    /// A line of a file that the state serves or renders.
    Source,
    /// A key of a pillar file.
    Pillar,
    /// A key of an imported YAML file or of a dictionary in Jinja.
    Data,
    /// A variable, a macro or a condition.
    Jinja,
    /// That a file exists.
    File,
    /// That a state which it requires is declared.
    Requisite,
    /// That a top file or an include gives the minion the state's SLS.
    Route,
    /// Any line of an imported file. An error in it stops whatever imports it, also where that does not use the line.
    Imported,
    /// A custom state or execution module.
    Module,
    /// The bytes of a file, which tell what its lines do not: their order, their endings, or that it is binary.
    Bytes,
}

/// Which minions an input is for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    /// An entry of a top file.
    Target { expression: String, matcher: String },
    /// Those with this as their id or as the value of a grain.
    Layer(String),
}

impl Condition {
    pub fn verdict(&self, minion: &MinionFacts) -> Verdict {
        let name = match self {
            Self::Target { expression, matcher } => return minion.matches(expression, matcher),
            Self::Layer(name) => name,
        };
        let Some(grains) = &minion.grains else { return Verdict::Unknown };
        let mut values =
            grains.all().entries().flat_map(|(_, value)| value.as_str().into_iter().chain(value.strings()));
        if *name == minion.id || values.any(|value| value == *name) {
            Verdict::Yes
        } else if is_system(name) {
            Verdict::No
        } else {
            Verdict::Unknown
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Input {
    pub tree: TreeKind,
    pub path: String,
    pub role: Role,
    /// The data's key, the variable, or the state's argument.
    pub key: String,
    /// It can hold a secret, so it is only ever compared.
    pub text: String,
    /// Whatever else makes it another input, such as the condition around its line.
    pub context: String,
    pub certainty: Certainty,
    pub condition: Option<Condition>,
    /// It goes only into the contents of a managed file.
    pub is_content: bool,
}

impl Input {
    pub fn new(tree: TreeKind, path: &str, role: Role, text: impl Into<String>) -> Self {
        Self {
            tree,
            path: path.to_owned(),
            role,
            key: String::new(),
            text: text.into(),
            context: String::new(),
            certainty: Certainty::Sure,
            condition: None,
            is_content: false,
        }
    }

    /// Whether it stands for a value of the pillar, and not for a line of a pillar file that does not render.
    pub fn is_pillar_value(&self) -> bool {
        self.tree == TreeKind::Pillar
            && (self.role == Role::Pillar || self.role == Role::Bytes && !self.context.is_empty())
    }

    /// Whether it decides, by looking at the machine, if the state acts at all.
    pub fn is_guard(&self) -> bool {
        self.role == Role::Declaration && ["creates", "unless", "onlyif"].contains(&&*self.key)
    }

    /// What Salt gets from it. A key or a state that moves to another file is the same input.
    pub fn identity(&self) -> (Role, &str, &str, &str, &str) {
        let has_no_place = matches!(self.role, Role::Pillar | Role::Route | Role::Requisite | Role::Declaration);
        (self.role, if has_no_place { "" } else { &self.path }, &self.key, &self.text, &self.context)
    }
}

/// The inputs that a change takes away and those that it brings.
#[derive(Debug, Clone, Default)]
pub struct Delta {
    pub removed: Vec<Input>,
    pub added: Vec<Input>,
}

impl Delta {
    pub fn between(before: &[Input], after: &[Input]) -> Self {
        Self { removed: surplus(before, after), added: surplus(after, before) }
    }

    pub fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty()
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.removed.iter().chain(&self.added)
    }

    pub fn retain(&mut self, keep: impl Fn(&Input) -> bool) {
        self.removed.retain(&keep);
        self.added.retain(&keep);
    }

    pub fn extend(&mut self, other: Self) {
        self.removed.extend(other.removed);
        self.added.extend(other.added);
    }

    /// What is left of it for one minion. An input that only passes from one of its targets to another is no change.
    pub fn on(&self, minion: &MinionFacts) -> Self {
        let mut verdicts = HashMap::new();
        let [removed, added] = [&self.removed, &self.added].map(|inputs| {
            let mut own = Vec::new();
            for input in inputs {
                let verdict = match &input.condition {
                    Some(condition) => *verdicts.entry(condition).or_insert_with(|| condition.verdict(minion)),
                    None => Verdict::Yes,
                };
                let certainty = if verdict == Verdict::Yes { input.certainty } else { Certainty::Maybe };
                if verdict != Verdict::No {
                    own.push(Input { certainty, condition: None, ..input.clone() });
                }
            }
            own
        });
        Self::between(&removed, &added)
    }
}

/// Those of `these` that `those` has fewer of.
fn surplus(these: &[Input], those: &[Input]) -> Vec<Input> {
    let mut counts: HashMap<_, usize> = HashMap::new();
    for input in those {
        *counts.entry((input.identity(), &input.condition)).or_default() += 1;
    }
    let mut left = Vec::new();
    for input in these {
        match counts.get_mut(&(input.identity(), &input.condition)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => left.push(input.clone()),
        }
    }
    left
}
