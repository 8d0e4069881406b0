//! Jinja's expressions, with the filters of Salt and the methods of Python that state trees commonly use.

use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, Value};

use super::values::{cannot_know, entries, flow, from_yaml, is_unknown, traverse, unknown};
use crate::tree::text::UNKNOWN;

pub struct Evaluator(Environment<'static>);

impl Evaluator {
    pub fn new() -> Self {
        let mut jinja = Environment::new();
        for name in ["json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote"] {
            jinja.add_filter(name, |value: Value, _: Rest<ValueOrKwargs>| flow(&value));
        }
        for name in ["load_yaml", "load_json"] {
            jinja.add_filter(name, |text: &str| from_yaml(text));
        }
        jinja.add_filter("traverse", |value: Value, path: &str, default: Option<Value>| {
            traverse(&value, path, ":").or(default).unwrap_or(().into())
        });
        // We assign to a namespace's attribute as to a key of a map.
        jinja.add_function("namespace", minijinja::functions::dict);
        jinja.set_unknown_method_callback(|_, value, name, arguments| {
            method(value, name, arguments).ok_or_else(cannot_know)
        });
        Self(jinja)
    }

    pub fn value(&self, code: &str, variable: impl Fn(&str) -> Option<Value>) -> Value {
        let evaluate = || -> Result<Value, Error> {
            let expression = self.0.compile_expression_owned(code.to_owned())?;
            let names = expression.undeclared_variables(false);
            expression.eval(Value::from_pairs(names.iter().filter_map(|name| Some((name, variable(name)?)))))
        };
        evaluate().unwrap_or_else(|_| unknown())
    }

    pub fn variables_of(&self, code: &str) -> Vec<String> {
        let expression = self.0.compile_expression_owned(code.to_owned());
        expression.map(|expression| Vec::from_iter(expression.undeclared_variables(false))).unwrap_or_default()
    }
}

fn method(value: &Value, name: &str, arguments: &[Value]) -> Option<Value> {
    let text = |at: usize| arguments.get(at).and_then(Value::as_str);
    if value.kind() == ValueKind::Map {
        let pairs = || entries(value).into_iter();
        return Some(match name {
            "get" => match value.get_item(arguments.first()?).ok()? {
                found if found.is_undefined() => arguments.get(1).cloned().unwrap_or(().into()),
                found => found,
            },
            "items" | "iteritems" => pairs().map(|(key, value)| Value::from([key, value])).collect(),
            "keys" => pairs().map(|(key, _)| key).collect(),
            "values" => pairs().map(|(_, value)| value).collect(),
            "copy" => value.clone(),
            _ => return None,
        });
    }
    let own = value.as_str().filter(|own| !own.contains(UNKNOWN))?;
    let candidates = || match arguments.first()? {
        one if one.as_str().is_some() => Some(vec![one.to_string()]),
        several => Some(several.try_iter().ok()?.map(|one| one.to_string()).collect()),
    };
    let is_stripped = |letter: char| text(0).map_or(letter.is_whitespace(), |set| set.contains(letter));
    let limit = arguments.get(1).and_then(Value::as_usize).map_or(usize::MAX, |limit| limit.saturating_add(1));
    Some(match name {
        "startswith" => candidates()?.iter().any(|start| own.starts_with(start)).into(),
        "endswith" => candidates()?.iter().any(|end| own.ends_with(end)).into(),
        "lower" => own.to_lowercase().into(),
        "upper" => own.to_uppercase().into(),
        "strip" => own.trim_matches(is_stripped).into(),
        "lstrip" => own.trim_start_matches(is_stripped).into(),
        "rstrip" => own.trim_end_matches(is_stripped).into(),
        "replace" if arguments.len() == 2 => own.replace(text(0)?, text(1)?).into(),
        "split" if arguments.is_empty() => own.split_whitespace().collect(),
        "split" => own.splitn(limit, text(0)?).collect(),
        "rsplit" => Vec::from_iter(own.rsplitn(limit, text(0)?)).into_iter().rev().collect(),
        "join" => {
            let items: Vec<Value> = arguments.first()?.try_iter().ok()?.collect();
            let items: Option<Vec<_>> = items.iter().map(|it| (!is_unknown(it)).then(|| it.to_string())).collect();
            items?.join(own).into()
        }
        "format" => {
            let fill = |text: String, (at, value): (usize, &Value)| {
                text.replacen("{}", &value.to_string(), 1).replace(&format!("{{{at}}}"), &value.to_string())
            };
            Some(arguments.iter().enumerate().fold(own.to_owned(), fill)).filter(|text| !text.contains('{'))?.into()
        }
        _ => return None,
    })
}

/// The parts of `code` between the separators that stand outside all brackets and strings.
pub fn split_outside<'a>(code: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut quote, mut is_escaped) = (Vec::new(), 0, 0, None, false);
    for (at, letter) in code.char_indices() {
        match (quote, letter) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| letter != open),
            _ if depth == 0 && at >= start && code[at..].starts_with(separator) => {
                parts.push(code[start..at].trim());
                start = at + separator.len();
            }
            (_, '\'' | '"') => quote = Some(letter),
            (_, '(' | '[' | '{') => depth += 1,
            (_, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    parts.push(code[start..].trim());
    parts
}

/// As `split_once`, outside all brackets and strings.
pub fn split_first<'a>(code: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let first = *split_outside(code, separator).first()?;
    let rest = code.trim_start().get(first.len()..)?.trim_start().strip_prefix(separator.trim_start())?;
    Some((first, rest.trim()))
}

/// `a.b(x, y=1)` as `a.b` and its arguments, if the code is that one call and no more.
pub fn as_call(code: &str) -> Option<(&str, Vec<&str>)> {
    let (name, rest) = code.split_once('(')?;
    let inside = rest.strip_suffix(')').filter(|inside| split_outside(inside, ")").len() == 1)?;
    Some((name.trim(), split_outside(inside, ",").into_iter().filter(|part| !part.is_empty()).collect()))
}

/// `name=code` as its two parts.
pub fn as_keyword(code: &str) -> Option<(&str, &str)> {
    let (name, value) = code.split_once('=')?;
    let is_name = name.trim().chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    (is_name && !value.starts_with('=')).then(|| (name.trim(), value.trim()))
}
