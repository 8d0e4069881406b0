//! The operators, filters, tests and methods that we know. Each gives `None` for any other type or argument.

use minijinja::machinery::ast::BinOpKind;

use super::values::Value::{self, Bool, Int, List, Map, Text, Tuple, Undefined};
use crate::tree::files::LARGEST_TEXT;
use crate::tree::text::UNKNOWN;

/// Jinja finds these of a map in place of its keys, or where it has no such key.
const METHODS_OF_MAPS: [&str; 12] = [
    "clear",
    "copy",
    "fromkeys",
    "get",
    "items",
    "keys",
    "move_to_end",
    "pop",
    "popitem",
    "setdefault",
    "update",
    "values",
];

pub fn is_method_of_maps(name: &str) -> bool {
    METHODS_OF_MAPS.contains(&name) || name.starts_with('_')
}

pub fn operator(kind: BinOpKind, left: &Value, right: &Value) -> Option<Value> {
    let order = || match (left, right) {
        (Int(a), Int(b)) => Some(a.cmp(b)),
        (Text(a), Text(b)) => Some(a.cmp(b)),
        _ => None,
    };
    let printed = |value: &Value| value.printed().unwrap_or(UNKNOWN.to_string());
    Some(match (kind, left, right) {
        (BinOpKind::Eq, ..) => Bool(left.equals(right)?),
        (BinOpKind::Ne, ..) => Bool(!left.equals(right)?),
        (BinOpKind::Lt, ..) => Bool(order()?.is_lt()),
        (BinOpKind::Lte, ..) => Bool(order()?.is_le()),
        (BinOpKind::Gt, ..) => Bool(order()?.is_gt()),
        (BinOpKind::Gte, ..) => Bool(order()?.is_ge()),
        (BinOpKind::In, Text(part), Text(whole)) => Bool(whole.contains(&**part)),
        (BinOpKind::In, _, Map(map)) => Bool(map.entries.contains_key(&left.key()?)),
        (BinOpKind::In, _, List(items) | Tuple(items)) if left.is_data() => {
            Bool(items.iter().map(|item| item.equals(left)).collect::<Option<Vec<_>>>()?.contains(&true))
        }
        (BinOpKind::Concat, ..) | (BinOpKind::Add, Text(_), Text(_)) => Value::text(&(printed(left) + &printed(right))),
        (BinOpKind::Add, List(a), List(b)) => List(a.iter().chain(b.iter()).cloned().collect()),
        (BinOpKind::Add, Int(a), Int(b)) => Int(a.checked_add(*b)?),
        (BinOpKind::Sub, Int(a), Int(b)) => Int(a.checked_sub(*b)?),
        (BinOpKind::Mul, Int(a), Int(b)) => Int(a.checked_mul(*b)?),
        (BinOpKind::FloorDiv, Int(a), Int(b @ 1..)) => Int(a.div_euclid(*b)),
        (BinOpKind::Rem, Int(a), Int(b @ 1..)) => Int(a.rem_euclid(*b)),
        _ => return None,
    })
}

/// `owner[key]`.
pub fn item(owner: &Value, key: &Value) -> Option<Value> {
    Some(match (owner, key) {
        (Map(map), _) => match map.entries.get(&key.key()?) {
            Some(found) => found.clone(),
            None if key.as_str().is_some_and(is_method_of_maps) => return None,
            None => Undefined,
        },
        (List(items) | Tuple(items), Int(at)) => {
            let at = if *at < 0 { at + items.len() as i64 } else { *at };
            usize::try_from(at).ok().and_then(|at| items.get(at)).cloned().unwrap_or(Undefined)
        }
        (Value::Loop { index, length }, Text(name)) => match &**name {
            "index0" => Int(*index),
            "index" => Int(index + 1),
            "first" => Bool(*index == 0),
            "last" => Bool(index + 1 == *length),
            _ => return None,
        },
        (Value::Salt(name), Text(step)) => Value::Salt(format!("{name}.{step}").into()),
        _ => return None,
    })
}

pub fn test(name: &str, value: &Value) -> Option<bool> {
    if !value.is_data() {
        return match (name, value) {
            ("defined", Undefined) => Some(false),
            ("undefined", Undefined) => Some(true),
            _ => None,
        };
    }
    Some(match name {
        "defined" => true,
        "undefined" => false,
        "none" => matches!(value, Value::None),
        "string" => matches!(value, Text(_)),
        "mapping" => matches!(value, Map(_)),
        "number" => matches!(value, Int(_) | Bool(_)),
        "iterable" => value.length().is_some(),
        _ => return None,
    })
}

pub fn filter(name: &str, value: &Value, arguments: &[Value]) -> Option<Value> {
    Some(match (name, value, arguments) {
        ("default" | "d", Undefined, [default] | [default, Bool(_)]) => default.clone(),
        ("default" | "d", _, [_]) if value.is_data() => value.clone(),
        ("default" | "d", _, [default, Bool(true)]) => if value.truth()? { value } else { default }.clone(),
        ("length" | "count", _, []) => Int(value.length()?.try_into().ok()?),
        ("string", _, []) => Value::text(&value.printed()?),
        ("int", Int(_), []) => value.clone(),
        ("int", Text(text), []) => Int(text.parse().ok()?),
        ("list", _, []) => List(value.items()?),
        ("first", _, []) => value.items()?.first()?.clone(),
        ("last", _, []) => value.items()?.last()?.clone(),
        ("lower" | "upper" | "replace", Text(_), _) => method(name, value, arguments)?,
        ("trim", Text(text), []) => Value::text(text.trim()),
        ("join", _, [Text(between)]) => {
            let parts = value.items()?.iter().map(Value::printed).collect::<Option<Vec<_>>>()?;
            within_limit(parts.len(), between)?;
            Value::text(&parts.join(between))
        }
        ("load_yaml", Text(text), []) => Value::of_yaml(text),
        ("traverse", _, [Text(path), default @ ..]) if default.len() < 2 => match value.traverse(path)? {
            Undefined => default.first().cloned().unwrap_or(Value::None),
            found => found,
        },
        _ => return None,
    })
}

pub fn method(name: &str, owner: &Value, arguments: &[Value]) -> Option<Value> {
    Some(match (name, owner, arguments) {
        ("get", Map(map), [key, default @ ..]) if default.len() < 2 => {
            map.entries.get(&key.key()?).or(default.first()).cloned().unwrap_or(Value::None)
        }
        ("keys", Map(_), []) => Tuple(owner.items()?),
        ("values", Map(map), []) => Tuple(map.entries.values().cloned().collect()),
        ("items", Map(map), []) => {
            Tuple(map.entries.iter().map(|(key, value)| Tuple([key.value(), value.clone()].into())).collect())
        }
        ("startswith", Text(text), [Text(start)]) => Bool(text.starts_with(&**start)),
        ("endswith", Text(text), [Text(end)]) => Bool(text.ends_with(&**end)),
        ("lower", Text(text), []) => Value::text(&text.to_lowercase()),
        ("upper", Text(text), []) => Value::text(&text.to_uppercase()),
        ("split", Text(text), [Text(between)]) if !between.is_empty() => {
            List(text.split(&**between).map(Value::text).collect())
        }
        ("replace", Text(text), [Text(old), Text(new)]) => {
            within_limit(text.matches(&**old).count(), new)?;
            Value::text(&text.replace(&**old, new))
        }
        _ => return None,
    })
}

/// These two operations can square a length, so it is checked before the text is made.
fn within_limit(count: usize, text: &str) -> Option<()> {
    (count.checked_mul(text.len())? as u64 <= LARGEST_TEXT).then_some(())
}
