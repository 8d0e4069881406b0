//! What a template can learn of a minion without running anything: its grains, its pillar and a few of Salt's functions.

use minijinja::machinery::ast::{Call, CallArg, Expr};

use super::expressions::Arguments;
use super::run::Run;
use super::values::{Key, Map, Value};
use crate::salt::target::{Glob, Verdict};

/// Compiling a target or a glob is dear beside other steps.
const STEPS_PER_MATCH: usize = 50;

impl<'a> Run<'a> {
    pub fn option(&self, name: &str) -> Option<Value> {
        (name == "opts.id" && !self.facts.id.is_empty()).then(|| Value::text(&self.facts.id))
    }

    pub fn salt_function(&mut self, name: &str, arguments: &Arguments, call: &Call) -> Option<Value> {
        if arguments.has_undefined() {
            return None;
        }
        let grains = self.grains;
        let pillar = self.pillar;
        let or_default = |found: Value, default: &Value| match (found, default) {
            (Value::Undefined, Value::Undefined) => Value::text(""),
            (Value::Undefined, _) => default.clone(),
            (found, _) => found,
        };
        match name.strip_prefix("salt.")? {
            "grains.get" => {
                let [key, default] = &arguments.bind(&["key", "default"])?[..] else { return None };
                Some(or_default(grains.traverse(key.as_str()?)?, default))
            }
            "pillar.get" => {
                let [key, default, merge] = &arguments.bind(&["key", "default", "merge"])?[..] else { return None };
                match (pillar.traverse(key.as_str()?)?, default, merge) {
                    (found, _, Value::Undefined | Value::Bool(false)) => Some(or_default(found, default)),
                    (Value::Undefined, Value::Map(_), Value::Bool(true)) => Some(default.clone()),
                    (found, _, Value::Bool(true)) => self.merge(default, &found, true),
                    _ => None,
                }
            }
            // The minion's config comes first, and we cannot see it.
            "config.get" => {
                let [key, default] = &arguments.bind(&["key", "default"])?[..] else { return None };
                self.note_unknown();
                match grains.traverse(key.as_str()?)? {
                    Value::Undefined => Some(or_default(pillar.traverse(key.as_str()?)?, default)),
                    found => Some(found),
                }
            }
            "grains.filter_by" => self.filter_by(arguments, call),
            other => {
                let [target] = &arguments.bind(&["tgt"])?[..] else { return None };
                self.spend(STEPS_PER_MATCH)?;
                match self.facts.matches(target.as_str()?, other.strip_prefix("match.")?) {
                    Verdict::Unknown => None,
                    verdict => Some(Value::Bool(verdict == Verdict::Yes)),
                }
            }
        }
    }

    fn merge(&mut self, base: &Value, over: &Value, lists_may_join: bool) -> Option<Value> {
        let (Value::Map(_), Value::Map(_)) = (base, over) else { return None };
        let merged = base.merged(over, lists_may_join);
        self.weigh(&merged, 0)?;
        Some(merged)
    }

    /// Picks the first row whose key, which is a glob, matches the grain or one of its items.
    fn filter_by(&mut self, arguments: &Arguments, call: &Call) -> Option<Value> {
        let bound = arguments.bind(&["lookup_dict", "grain", "merge", "default", "base"])?;
        let [Value::Map(table), grain, merge, default, base] = &bound[..] else { return None };
        let key_or = |given: &Value, unset: &str| match given {
            Value::Undefined => Some(Key::Text(unset.into())),
            given => given.key(),
        };
        let grains = match self.grains.traverse(key_or(grain, "os_family")?.value().as_str()?)? {
            Value::Undefined => [].into(),
            Value::List(items) => items,
            one => [one].into(),
        };
        self.spend(grains.len() * table.entries.len() * STEPS_PER_MATCH / 10)?;
        let mut picked = None;
        for grain in grains.iter() {
            let grain = grain.printed()?;
            let matches =
                |key: &Key| key.value().printed().is_some_and(|key| key == grain || Glob::new(&key).matches(&grain));
            if let Some((key, row)) = table.entries.iter().find(|(key, _)| matches(key))
                && !matches!(row, Value::None)
            {
                picked = Some(key.clone());
                break;
            }
        }
        let mut result = Value::None;
        for key in [key_or(base, "")?, picked.or(key_or(default, "default"))?] {
            self.note_row(table, &key);
            result = match (table.entries.get(&key), &result) {
                (None | Some(Value::None), _) => result,
                (Some(row), Value::None) => row.clone(),
                (Some(row), _) => self.merge(&result, row, false)?,
            };
        }
        if matches!(merge, Value::Undefined) || !merge.truth()? {
            return Some(result);
        }
        // Salt merges into the row itself, which a variable may hold too.
        let is_literal = |expression: &Expr| matches!(expression, Expr::Map(_));
        if !matches!(call.args.first(), Some(CallArg::Pos(Expr::Map(rows))) if rows.values.iter().all(is_literal)) {
            self.scopes.changes += 1;
        }
        if matches!(result, Value::None) {
            result = Value::map([])?;
        }
        self.merge(&result, merge, false)
    }

    fn note_row(&mut self, map: &Map, key: &Key) {
        if let Some(table) = map.table.and_then(|number| self.tables.get_mut(number))
            && let Some(row) = map.entries.get(key).and(key.value().printed())
            && !table.rows.contains(&row)
        {
            table.rows.push(row);
        }
    }

    /// Notes a lookup such as `osmap[grains.os]`.
    pub fn note_row_of_grain(&mut self, owner: &Value, key: &Value) {
        if let (Value::Map(map), Value::Map(grains)) = (owner, self.grains)
            && map.table.is_some()
            && grains.entries.values().any(|grain| grain.equals(key) == Some(true))
            && let Some(key) = key.key()
        {
            self.note_row(map, &key);
        }
    }
}
