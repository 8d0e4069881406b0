//! Finds the secret in a target that matches on one, such as `-I 'db:password:hunter2'`.

use super::spans::Span;
use super::words::SecretWords;

/// It needs no target type: a job, a journal and a typed line do not always give one.
pub(super) fn find(expression: &str, words: &SecretWords, found: &mut Vec<Span>) {
    let mut is_compound = false;
    let mut start = 0;
    for word in expression.split(char::is_whitespace) {
        start += expression[start..].find(word).unwrap_or(0);
        if let Some((delimiter, pattern)) = matcher_of(word) {
            is_compound = true;
            let end = start + word.len();
            found.extend(value_length(pattern, delimiter, words).map(|length| end - length..end));
        }
        start += word.len();
    }
    if !is_compound {
        let end = expression.len();
        found.extend(value_length(expression, ':', words).map(|length| end - length..end));
    }
}

/// A grain or pillar word of a compound target. A delimiter of its own may stand before the `@`, as in `I|@a|b`.
fn matcher_of(word: &str) -> Option<(char, &str)> {
    let rest = word.trim_start_matches(['(', '\'', '"']).strip_prefix(['G', 'P', 'I', 'J'])?;
    let mut letters = rest.chars();
    match letters.next()? {
        '@' => Some((':', letters.as_str())),
        delimiter if delimiter.is_alphanumeric() => None,
        delimiter => Some((delimiter, letters.as_str().strip_prefix('@')?)),
    }
}

/// Salt tries every split between key and value, so all that follows the first secret-looking key may be the value.
fn value_length(pattern: &str, delimiter: char, words: &SecretWords) -> Option<usize> {
    let mut rest = pattern;
    while let Some((key, value)) = rest.split_once(delimiter) {
        if words.names_secret(key) {
            return (!matches!(value, "" | "*" | ".*" | ".+")).then_some(value.len());
        }
        rest = value;
    }
    None
}
