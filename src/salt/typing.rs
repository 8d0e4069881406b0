//! The type that Salt gives one word of a command line.

use super::{Data, Kind, MAX_DEPTH, yaml};

/// The keyword and typed value of a `key=value` word.
pub fn keyword(word: &str) -> Option<(String, Data)> {
    let (key, value) = word.split_once('=')?;
    let value = value.strip_suffix('\n').unwrap_or(value);
    let is_name = key.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && key.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
    (is_name && !value.starts_with('=') && !value.contains('\n')).then(|| (key.to_owned(), typed(value)))
}

/// One value: YAML, except where Salt judges that reading it so would lose what was typed.
pub fn typed(word: &str) -> Data {
    as_yaml(word).unwrap_or_else(|| Data::of(word))
}

fn as_yaml(word: &str) -> Option<Data> {
    let bare = word.trim();
    let is_grouped_digits = bare.contains('_') && bare.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if matches!(bare, "" | "---" | "...")
        || matches!(word, "|" | "!")
        || is_grouped_digits
        || word.contains(char::is_control)
    {
        return None;
    }
    if word == "None" {
        return Some(Data::default());
    }
    let data = yaml::parse(word, MAX_DEPTH).ok()?;
    let is_meant = match data.value().kind() {
        // `#` may have begun a comment, so only a value that is plainly not text is trusted.
        kind if word.contains('#') => !matches!(kind, Kind::Text(_) | Kind::Null),
        Kind::Map(_) => word.starts_with('{'),
        Kind::List(_) => word.starts_with('['),
        _ => !bare.starts_with("!!binary"),
    };
    is_meant.then_some(data)
}
