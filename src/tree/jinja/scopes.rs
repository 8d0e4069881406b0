//! The variables and macros that a template has defined so far.

use std::collections::HashMap;
use std::rc::Rc;

use minijinja::Value;

use super::blocks::TemplatePart;
use super::values::unknown;

#[derive(Clone)]
pub enum JinjaName {
    Value(Value),
    Macro(Rc<Macro>),
}

pub struct Macro {
    /// Each as it is written, with its default.
    pub parameters: Vec<String>,
    pub body: Rc<[TemplatePart]>,
    pub path: Rc<str>,
    /// The names that its file had defined before it.
    pub around: JinjaScopes,
}

/// The innermost scope is last.
#[derive(Clone, Default)]
pub struct JinjaScopes(Vec<Rc<HashMap<String, JinjaName>>>);

impl JinjaScopes {
    pub fn open(&mut self) {
        self.0.push(Rc::default());
    }

    pub fn close(&mut self) -> HashMap<String, JinjaName> {
        self.0.pop().map(Rc::unwrap_or_clone).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&JinjaName> {
        self.0.iter().rev().find_map(|scope| scope.get(name))
    }

    pub fn value(&self, name: &str) -> Option<Value> {
        self.get(name).map(|found| if let JinjaName::Value(value) = found { value.clone() } else { unknown() })
    }

    pub fn define(&mut self, name: &str, meaning: JinjaName) {
        if let Some(scope) = self.0.last_mut() {
            Rc::make_mut(scope).insert(name.to_owned(), meaning);
        }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.define(name, JinjaName::Value(value));
    }

    /// Changes a list or a map in the scope that holds it, as `append` and `update` do from inside a loop.
    pub fn change(&mut self, name: &str, value: Value) {
        if let Some(scope) = self.0.iter_mut().rev().find(|scope| scope.contains_key(name)) {
            Rc::make_mut(scope).insert(name.to_owned(), JinjaName::Value(value));
        }
    }

    /// After a branch that may not have run, whatever it set is unknown.
    pub fn doubt_changes_in(&mut self, branch: &Self) {
        for (own, changed) in self.0.iter_mut().zip(&branch.0).filter(|(own, changed)| !Rc::ptr_eq(own, changed)) {
            for (name, meaning) in changed.iter() {
                let is_same = match (own.get(name), meaning) {
                    (Some(JinjaName::Value(before)), JinjaName::Value(after)) => before == after,
                    (before, _) => before.is_some(),
                };
                if !is_same {
                    Rc::make_mut(own).insert(name.clone(), JinjaName::Value(unknown()));
                }
            }
        }
    }
}
