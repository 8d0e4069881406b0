//! A value in the config that knows where it stands, so that every mistake names its line.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ConfigError;
use crate::engine::pace::parse_duration;
use crate::salt::{Kind, Value, text, yaml};
use crate::store::nearest;

pub type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Clone)]
pub struct Node<'a> {
    file: &'a Path,
    source: &'a str,
    path: Vec<String>,
    pub value: Value<'a>,
}

/// A key, and how to store its value.
pub type Field<T> = (&'static str, fn(&mut T, &Node) -> Result<()>);

pub fn mistake_at(file: &Path, line: usize, message: &str) -> ConfigError {
    ConfigError(text::clean_line(&format!("{}, line {line}: {message}", file.display())).into_owned())
}

impl<'a> Node<'a> {
    pub fn root(file: &'a Path, source: &'a str, value: Value<'a>) -> Self {
        Self { file, source, path: Vec::new(), value }
    }

    pub fn child(&self, key: &str) -> Self {
        self.entry(key, self.value.get(key))
    }

    fn entry(&self, key: &str, value: Value<'a>) -> Self {
        Self { path: [&self.path[..], &[key.to_owned()]].concat(), value, ..*self }
    }

    pub fn mistake(&self, message: &str) -> ConfigError {
        let path: Vec<&str> = self.path.iter().map(String::as_str).collect();
        let line = yaml::place_of(self.source, &path).map_or(1, |place| place.line);
        let name = if path.is_empty() { "the config".to_owned() } else { format!("`{}`", path.join(".")) };
        mistake_at(self.file, line, &format!("{name} {message}"))
    }

    pub fn must_be(&self, expected: &str) -> ConfigError {
        let found = match self.value.kind() {
            Kind::Null => "empty".to_owned(),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "a map".to_owned(),
            _ => format!("`{}`", self.value.text().chars().take(60).collect::<String>()),
        };
        self.mistake(&format!("must be {expected}, but is {found}"))
    }

    /// A section with everything commented out is null, and so empty.
    fn entries(&self) -> Result<impl Iterator<Item = (String, Self)>> {
        if !self.value.is_map() && !self.value.is_null() {
            return Err(self.must_be("a map of `name: value` lines"));
        }
        Ok(self.value.entries().map(|(key, value)| (key.text().into_owned(), self.entry(&key.text(), value))))
    }

    pub fn fields<T: Default>(&self, fields: &[Field<T>]) -> Result<T> {
        let mut read = T::default();
        for (key, node) in self.entries()? {
            let Some((_, store)) = fields.iter().find(|(name, _)| *name == key) else {
                return Err(
                    node.mistake(&format!("is not a setting; {}", advice(&key, fields.iter().map(|field| field.0))))
                );
            };
            store(&mut read, &node)?;
        }
        Ok(read)
    }

    pub fn named<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<BTreeMap<String, T>> {
        self.entries()?.map(|(name, node)| Ok((name, read(&node)?))).collect()
    }

    pub fn optional<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Option<T>> {
        (!self.value.is_null()).then(|| read(self)).transpose()
    }

    /// YAML would turn the id `007` into 7, so a number is refused here.
    pub fn text(&self) -> Result<String> {
        match self.value.as_str() {
            Some(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.mistake("is not UTF-8; save the file as UTF-8"))
            }
            Some(text) => Ok(text.into_owned()),
            None => Err(self.must_be("text (put it in quotes)")),
        }
    }

    /// Text, or a whole number as text.
    pub fn word(&self) -> Result<String> {
        self.value.as_i64().map_or_else(|| self.text(), |number| Ok(number.to_string()))
    }

    /// A list, or one word for a list of one.
    pub fn words(&self) -> Result<Vec<String>> {
        if !self.value.is_list() {
            return Ok(vec![self.word()?]);
        }
        self.value.items().map(|value| Self { value, ..self.clone() }.word()).collect()
    }

    /// As `words`, for names that hold no comma, so that `a, b` without brackets is a list too.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.words()?.iter().flat_map(|words| words.split(',')).map(|name| name.trim().to_owned()).collect())
    }

    pub fn flag(&self) -> Result<bool> {
        match self.value.text().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" | "1" => Ok(true),
            "false" | "no" | "off" | "n" | "0" => Ok(false),
            _ => Err(self.must_be("true or false")),
        }
    }

    pub fn count(&self, allowed: RangeInclusive<usize>) -> Result<usize> {
        self.value.text().parse().ok().filter(|count| allowed.contains(count)).ok_or_else(|| {
            match allowed.into_inner() {
                (least, usize::MAX) => self.must_be(&format!("a whole number, {least} or more")),
                (least, most) => self.must_be(&format!("a whole number from {least} to {most}")),
            }
        })
    }

    pub fn size<T: TryFrom<u64>>(&self) -> Result<T> {
        let text = self.value.text().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|letter: char| letter.is_alphabetic()).unwrap_or(text.len()));
        let base: f64 = if unit.len() == 2 && unit.ends_with('b') { 1000.0 } else { 1024.0 };
        let prefix = unit.strip_suffix("ib").or(unit.strip_suffix(['b', 'i'])).unwrap_or(unit);
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
        let bytes =
            number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * base.powi(power as i32));
        // Anything smaller is a number whose unit was forgotten.
        let bytes = bytes.filter(|&bytes| bytes >= 1024.0).and_then(|bytes| T::try_from(bytes as u64).ok());
        bytes.ok_or_else(|| self.must_be("a size of 1KiB or more, such as 256MiB"))
    }

    /// A bare number is seconds.
    pub fn duration(&self) -> Result<Duration> {
        let duration = parse_duration(&self.value.text()).ok();
        let day = Duration::from_secs(24 * 60 * 60);
        duration.filter(|&duration| duration <= day).ok_or_else(|| self.must_be("a time up to 24h, such as 30s or 5m"))
    }

    /// A length of time that nothing waits for, so it may be days.
    pub fn age(&self) -> Result<Duration> {
        parse_duration(&self.value.text()).map_err(|_| self.must_be("a time such as 30s, 5m or 7d"))
    }

    /// A relative path starts at the config's own folder, so it means the same wherever saltdeck is started.
    pub fn file_path(&self) -> Result<PathBuf> {
        let path = PathBuf::from(self.text()?);
        match path.strip_prefix("~") {
            Ok(rest) => {
                Ok(std::env::home_dir().ok_or_else(|| self.mistake("starts with ~, but HOME is not set"))?.join(rest))
            }
            Err(_) => Ok(self.file.parent().unwrap_or(Path::new("")).join(path)),
        }
    }
}

pub fn advice<'a>(word: &str, valid: impl Iterator<Item = &'a str> + Clone) -> String {
    match nearest(word, valid.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if valid.clone().next().is_none() => "there is none yet".to_owned(),
        None => format!("choose from {}", valid.collect::<Vec<_>>().join(", ")),
    }
}
