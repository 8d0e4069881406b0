//! Arguments typed as the `salt` command types them.

use super::{Call, Data, Kind, MAX_DEPTH, text, yaml};

const JID_LENGTH: usize = 20;

/// `function` with `words` typed as `salt` would type them.
pub fn parse(function: &str, words: &[String]) -> Call {
    let mut call = Call::new(function);
    for word in words {
        match keyword(word) {
            Some((key, value)) => call.set(&key, value),
            None => call.args.push(positional(word)),
        }
    }
    call
}

/// A number as long as a job id is sent as text.
fn positional(word: &str) -> Data {
    let value = typed(word);
    match value.value().kind() {
        Kind::Int(number) if number.to_string().len() == JID_LENGTH => Data::of(&number.to_string()),
        _ => value,
    }
}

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

/// The words (not shell-quoted) that `parse` reads back as this call's arguments.
pub fn words(call: &Call) -> Vec<String> {
    let keywords = call.kwargs.iter().map(|(key, value)| {
        spell(&format!("{key}="), value, |word| keyword(word).is_some_and(|(_, read)| read == *value))
    });
    let positionals = call.args.iter().map(|value| {
        // `salt` would take a leading dash for one of its own options.
        spell("", value, |word| !word.starts_with('-') && keyword(word).is_none() && positional(word) == *value)
    });
    positionals.chain(keywords).collect()
}

/// The plainest spelling of `value` that reads back as it.
fn spell(prefix: &str, value: &Data, reads_back: impl Fn(&str) -> bool) -> String {
    let plain = format!("{prefix}{}", value.value().text());
    if !plain.contains(text::is_control) && reads_back(&plain) {
        plain
    } else {
        format!("{prefix}{}", yaml::flow(value.value()))
    }
}

/// Splits a typed line into words as a POSIX shell would, with no expansion. The error is for people.
pub fn split(line: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        if letter.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match letter {
            '\\' => word.push(letters.next().ok_or("the line ends in a backslash; write \\\\ for a real one")?),
            quote @ ('\'' | '"') => loop {
                match letters.next().ok_or_else(|| format!("a {quote} quote is not closed"))? {
                    letter if letter == quote => break,
                    '\\' if quote == '"' => word.push(letters.next_if(|&next| "\"\\$`".contains(next)).unwrap_or('\\')),
                    letter => word.push(letter),
                }
            },
            _ => word.push(letter),
        }
    }
    words.extend(word);
    Ok(words)
}

/// One word, safe to paste into a shell. Control characters are spelled out, in the `$'…'` form of bash and zsh.
pub fn shell_quote(word: &str) -> String {
    let is_inert = |letter: char| letter.is_ascii_alphanumeric() || "_-.,/:=@%+".contains(letter);
    if word.contains(text::is_control) {
        format!("$'{}'", word.as_bytes().escape_ascii())
    } else if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_inert) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
