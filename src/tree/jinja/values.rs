//! Jinja's values. Each operation gives `None` where Python would fail, or where we are not sure what it would give.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::salt::{self, Kind, MAX_DEPTH, yaml};
use crate::tree::text::UNKNOWN;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Text(Rc<str>),
    Int(i64),
}

#[derive(Debug, Clone, Default)]
pub struct Map {
    pub entries: IndexMap<Key, Value>,
    /// Its number among the rendering's tables.
    pub table: Option<usize>,
}

#[derive(Debug, Clone)]
pub enum Value {
    Unknown,
    /// Salt lets a template only test this, or replace it with a default.
    Undefined,
    None,
    Bool(bool),
    Int(i64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    /// Also a range, or the keys or items of a map. None of them equals a list.
    Tuple(Rc<[Value]>),
    Map(Rc<Map>),
    Loop {
        index: i64,
        length: i64,
    },
    /// `salt` or `opts`, and as much of a name as has been spelled: `salt['grains.get']` and `salt.grains.get` are one.
    Salt(Rc<str>),
}

impl Key {
    pub fn value(&self) -> Value {
        match self {
            Self::Text(text) => Value::Text(text.clone()),
            Self::Int(number) => Value::Int(*number),
        }
    }
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn map(pairs: impl IntoIterator<Item = (Self, Self)>) -> Option<Self> {
        let entries = pairs.into_iter().map(|(key, value)| Some((key.key()?, value))).collect::<Option<_>>()?;
        Some(Self::Map(Rc::new(Map { entries, table: None })))
    }

    pub fn of_salt(value: salt::Value) -> Self {
        match value.kind() {
            Kind::Null => Self::None,
            Kind::Bool(flag) => Self::Bool(flag),
            Kind::Int(number) => number.try_into().map_or(Self::Unknown, Self::Int),
            Kind::Text(text) if !text.contains(UNKNOWN) => Self::text(&text),
            Kind::Text(_) | Kind::Float(_) => Self::Unknown,
            Kind::List(items) => Self::List(items.map(Self::of_salt).collect()),
            Kind::Map(entries) => Self::map(entries.map(|(key, value)| (Self::of_salt(key), Self::of_salt(value))))
                .unwrap_or(Self::Unknown),
        }
    }

    /// JSON is YAML too.
    pub fn of_yaml(text: &str) -> Self {
        yaml::parse(text, MAX_DEPTH).map_or(Self::Unknown, |data| Self::of_salt(data.value()))
    }

    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Text(text) => Some(Key::Text(text.clone())),
            Self::Int(number) => Some(Key::Int(*number)),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_collection(&self) -> bool {
        matches!(self, Self::List(_) | Self::Tuple(_) | Self::Map(_))
    }

    pub fn is_data(&self) -> bool {
        !matches!(self, Self::Unknown | Self::Undefined | Self::Loop { .. } | Self::Salt(_))
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.chars().count()),
            Self::List(items) | Self::Tuple(items) => Some(items.len()),
            Self::Map(map) => Some(map.entries.len()),
            _ => None,
        }
    }

    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::None => Some(false),
            Self::Bool(flag) => Some(*flag),
            Self::Int(number) => Some(*number != 0),
            other => Some(other.length()? > 0),
        }
    }

    /// What a `for` goes over.
    pub fn items(&self) -> Option<Rc<[Self]>> {
        match self {
            Self::List(items) | Self::Tuple(items) => Some(items.clone()),
            Self::Map(map) => Some(map.entries.keys().map(Key::value).collect()),
            _ => None,
        }
    }

    pub fn equals(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            _ if !self.is_data() || !other.is_data() => None,
            (Self::Text(a), Self::Text(b)) => Some(a == b),
            (Self::Int(a), Self::Int(b)) => Some(a == b),
            (Self::Bool(a), Self::Bool(b)) => Some(a == b),
            (Self::Bool(flag), Self::Int(number)) | (Self::Int(number), Self::Bool(flag)) => {
                Some(i64::from(*flag) == *number)
            }
            (Self::None, Self::None) => Some(true),
            (Self::List(_), Self::List(_)) | (Self::Map(_), Self::Map(_)) => match (self.length()?, other.length()?) {
                (0, 0) => Some(true),
                (a, b) if a == b => None,
                _ => Some(false),
            },
            _ if self.is_collection() && other.is_collection() => None,
            _ => Some(false),
        }
    }

    /// As Python's `str`.
    pub fn printed(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.to_string()),
            Self::Int(number) => Some(number.to_string()),
            Self::Bool(flag) => Some(if *flag { "True" } else { "False" }.to_owned()),
            Self::None => Some("None".to_owned()),
            _ => None,
        }
    }

    /// As JSON, which YAML reads as it does the output of Salt's filters. A part that is no data is `UNKNOWN`.
    pub fn json(&self) -> String {
        match self {
            Self::Map(map) => {
                let pairs = map.entries.iter().map(|(key, value)| format!("{}: {}", key.value().json(), value.json()));
                format!("{{{}}}", Vec::from_iter(pairs).join(", "))
            }
            Self::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(Self::json)).join(", ")),
            Self::Text(text) => serde_json::Value::from(&**text).to_string(),
            Self::None => "null".to_owned(),
            other => other.printed().map_or(UNKNOWN.to_string(), |text| text.to_lowercase()),
        }
    }

    /// Follows `a:b:0`, as `grains.get` and `pillar.get` do. What is missing is `Undefined`.
    pub fn traverse(&self, path: &str) -> Option<Self> {
        let mut value = self;
        for step in path.split(':') {
            let number = step.parse::<i64>().ok();
            let found = match value {
                Self::Map(map) => {
                    map.entries.get(&Key::Text(step.into())).or_else(|| map.entries.get(&Key::Int(number?)))
                }
                // Salt also searches the maps within a list.
                Self::List(items) if items.iter().all(|item| item.printed().is_some()) => {
                    items.get(usize::try_from(number?).ok()?)
                }
                other => other.printed().map(|_| None)?,
            };
            let Some(found) = found else { return Some(Self::Undefined) };
            value = found;
        }
        Some(value.clone())
    }

    /// Maps merge key by key, and anything else is replaced. Whether two lists are joined may depend on a setting of
    /// the minion, which is what `lists_may_join` says.
    pub fn merged(&self, over: &Self, lists_may_join: bool) -> Self {
        match (self, over) {
            (Self::Map(base), Self::Map(over)) => {
                let mut entries = base.entries.clone();
                for (key, value) in &over.entries {
                    let below = entries.get(key).unwrap_or(&Self::None);
                    entries.insert(key.clone(), below.merged(value, lists_may_join));
                }
                Self::Map(Rc::new(Map { entries, table: None }))
            }
            (Self::List(_), Self::List(_)) if lists_may_join => Self::Unknown,
            (Self::Unknown, Self::Map(_) | Self::List(_)) => Self::Unknown,
            _ => over.clone(),
        }
    }
}
