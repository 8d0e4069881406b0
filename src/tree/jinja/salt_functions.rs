//! What a template can learn of a minion without running anything: its grains, its pillar and a few of Salt's functions.

use std::sync::Arc;

use minijinja::value::{Kwargs, Object};
use minijinja::{Error, State, Value};

use super::values::{cannot_know, entries, from_salt, merged, traverse, unknown};
use crate::salt::target::{Glob, Nodegroups, Subject, Target, Verdict};
use crate::salt::{Data, Grains};

/// What the master knows of a minion. `None` is unknown for the grains and the pillar, and unset for the environments.
#[derive(Debug, Clone, Default)]
pub struct MinionFacts {
    pub id: String,
    pub grains: Option<Grains>,
    pub pillar: Option<Grains>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub nodegroups: Nodegroups,
}

impl MinionFacts {
    /// `kind` is Salt's name for the matcher. An invalid target is unknown, as our parser may be the stricter one.
    pub(in crate::tree) fn matches(&self, target: &str, kind: &str) -> Verdict {
        let target = Target::from_wire(Data::of(target).value(), kind);
        let matcher = target.and_then(|target| target.compile(&self.nodegroups).ok());
        let subject = Subject { id: &self.id, grains: self.grains.as_ref(), pillar: self.pillar.as_ref() };
        matcher.map_or(Verdict::Unknown, |matcher| matcher.matches(subject))
    }
}

/// The variables that Salt gives every template.
pub fn globals(facts: &MinionFacts) -> [(&'static str, Value); 4] {
    let known = |part: &Option<Grains>| part.as_ref().map_or_else(unknown, |part| from_salt(part.all()));
    let (grains, pillar) = (known(&facts.grains), known(&facts.pillar));
    let data = Arc::new((facts.clone(), grains.clone(), pillar.clone()));
    let salt = Value::from_object(SaltFunction { name: String::new(), data });
    [("grains", grains), ("pillar", pillar), ("salt", salt), ("opts", Value::from_object(MinionOptions(facts.clone())))]
}

/// `opts`, of which we know three.
#[derive(Debug)]
struct MinionOptions(MinionFacts);

impl Object for MinionOptions {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "id" if !self.0.id.is_empty() => self.0.id.as_str().into(),
            "saltenv" => self.0.saltenv.clone().into(),
            "pillarenv" => self.0.pillarenv.clone().into(),
            _ => unknown(),
        })
    }
}

/// `salt`, or the part of a name that has been spelled so far: `salt['grains.get']` and `salt.grains.get` are one.
#[derive(Debug)]
struct SaltFunction {
    name: String,
    /// The facts, and their grains and pillar as Jinja's values.
    data: Arc<(MinionFacts, Value, Value)>,
}

impl SaltFunction {
    fn further(&self, step: &str) -> Self {
        let name = if self.name.is_empty() { step.to_owned() } else { format!("{}.{step}", self.name) };
        Self { name, data: self.data.clone() }
    }

    fn result(&self, arguments: &[Value]) -> Option<Value> {
        let (facts, grains, pillar) = &*self.data;
        let keywords =
            arguments.last().filter(|last| last.is_kwargs()).and_then(|it| Kwargs::try_from(it.clone()).ok());
        let argument = |at: usize, name: &str| {
            let named = || keywords.as_ref().filter(|all| all.has(name))?.peek::<Value>(name).ok();
            arguments.get(at).filter(|it| !it.is_kwargs()).cloned().or_else(named)
        };
        let text = |at, name, default: &str| argument(at, name).map_or(default.to_owned(), |it| it.to_string());
        let find = |within, delimiter_at| traverse(within, &text(0, "key", ""), &text(delimiter_at, "delimiter", ":"));
        let default = || argument(1, "default").unwrap_or("".into());
        match self.name.as_str() {
            "grains.get" => Some(find(grains, 2).unwrap_or_else(default)),
            "pillar.get" => Some(match find(pillar, 4) {
                Some(found) if argument(2, "merge").is_some_and(|it| it.is_true()) => merged(&default(), &found, true),
                found => found.unwrap_or_else(default),
            }),
            // The minion's config comes first and we cannot see it, so only a key that is found here is trusted.
            "config.get" => find(grains, 2).or_else(|| find(pillar, 2)),
            "slsutil.merge" => Some(merged(&argument(0, "obj_a")?, &argument(1, "obj_b")?, true)),
            "grains.filter_by" => {
                let table = argument(0, "lookup_dict")?;
                let grain = traverse(grains, &text(1, "grain", "os_family"), ":").unwrap_or_default();
                let row = filter_by(&table, &grain, &text(3, "default", "default"))?;
                let base = argument(4, "base").and_then(|key| table.get_item(&key).ok());
                let layers = [base, Some(row), argument(2, "merge")].into_iter().flatten().filter(Value::is_true);
                Some(layers.reduce(|below, over| merged(&below, &over, true)).unwrap_or(().into()))
            }
            name => match facts.matches(&text(0, "tgt", ""), name.strip_prefix("match.")?) {
                Verdict::Unknown => None,
                verdict => Some((verdict == Verdict::Yes).into()),
            },
        }
    }
}

/// The first row whose key, which is a glob, matches the grain or one of its items.
fn filter_by(table: &Value, grain: &Value, default: &str) -> Option<Value> {
    let values: Vec<Value> = match grain.kind() {
        minijinja::value::ValueKind::Invalid => return None,
        minijinja::value::ValueKind::Seq => grain.try_iter().ok()?.collect(),
        _ => vec![grain.clone()],
    };
    let rows = entries(table);
    let row_of = |value: &Value| rows.iter().find(|(key, _)| Glob::new(&key.to_string()).matches(&value.to_string()));
    values.iter().find_map(row_of).map(|(_, row)| row.clone()).or_else(|| table.get_item(&default.into()).ok())
}

impl Object for SaltFunction {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(Value::from_object(self.further(key.as_str()?)))
    }

    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
        self.result(arguments).ok_or_else(cannot_know)
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, arguments: &[Value]) -> Result<Value, Error> {
        self.further(name).result(arguments).ok_or_else(cannot_know)
    }
}
