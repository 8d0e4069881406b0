//! The variables and macros that a template has defined so far.

use foldhash::HashMap;
use minijinja::machinery::ast;

use super::template::Template;
use super::values::Value;

pub type ScopeId = usize;

#[derive(Clone)]
pub enum Name<'a> {
    Value(Value),
    /// A list or a map, which is as we know it only while `changes` has this count.
    Changeable(Value, usize),
    /// What the variable would be if nothing that we do not know had a bearing on it.
    Guess(Value),
    Macro(&'a ast::Macro<'a>, &'a Template<'a>, ScopeId),
    Module(ScopeId),
}

#[derive(Default)]
struct Scope<'a> {
    outer: Option<ScopeId>,
    names: HashMap<String, Name<'a>>,
    doubts: usize,
}

#[derive(Default)]
pub struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    pub current: ScopeId,
    /// How many of the branches and loops that we are in may not run.
    pub doubts: usize,
    /// How often a list or a map may have been changed in place. We do not follow which one.
    pub changes: usize,
}

impl<'a> Scopes<'a> {
    /// What Salt gives a template is in the first scope.
    pub const GIVEN: ScopeId = 0;

    pub fn open(&mut self, outer: Option<ScopeId>) -> ScopeId {
        self.all.push(Scope { outer, names: HashMap::default(), doubts: self.doubts });
        self.current = self.all.len() - 1;
        self.current
    }

    /// Drops this scope and all that were opened after it.
    pub fn close(&mut self, scope: ScopeId) {
        self.all.truncate(scope);
    }

    /// Opens a scope with a copy of each name that is visible, and says how many those are.
    pub fn open_copy(&mut self) -> usize {
        let mut names = HashMap::default();
        for scope in self.visible() {
            for (name, meaning) in &scope.names {
                names.entry(name.clone()).or_insert_with(|| meaning.clone());
            }
        }
        let count = names.len();
        let copy = self.open(None);
        self.all[copy].names = names;
        count
    }

    fn visible(&self) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(self.all.get(self.current), |scope| self.all.get(scope.outer?))
    }

    pub fn get(&self, name: &str) -> Option<Name<'a>> {
        self.visible().find_map(|scope| scope.names.get(name)).cloned()
    }

    pub fn get_in(&self, module: ScopeId, name: &str) -> Option<Name<'a>> {
        self.all.get(module)?.names.get(name).cloned()
    }

    /// A name that is set in a branch which may not run is a guess from then on.
    pub fn define(&mut self, name: &str, meaning: Name<'a>) {
        let scope = &mut self.all[self.current];
        let meaning = match meaning {
            Name::Value(value) | Name::Changeable(value, _) if scope.doubts < self.doubts => Name::Guess(value),
            other => other,
        };
        scope.names.insert(name.to_owned(), meaning);
    }

    pub fn set(&mut self, name: &str, value: Value, is_sure: bool) {
        let meaning = match value {
            _ if !is_sure => Name::Guess(value),
            _ if value.is_collection() => Name::Changeable(value, self.changes),
            _ => Name::Value(value),
        };
        self.define(name, meaning);
    }
}
