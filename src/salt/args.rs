//! Arguments typed as the `salt` command types them.

pub use super::typing::{keyword, typed};
use super::{Call, Data, Kind, text, yaml};

const JID_LENGTH: usize = 20;

/// Why typed words are not a call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadWords {
    #[error("it names no function")]
    NoFunction,
    #[error("'{0}' is not one function's name; it looks like test.ping")]
    NotAFunction(String),
    #[error("an SLS name is empty; give none at all for the highstate")]
    EmptySls,
    #[error("'{0}' is neither an SLS name nor key=value; quote a value, as in pillar='{{\"a\": 1}}'")]
    NotAnSls(String),
    #[error("the line ends in a backslash; write \\\\ for a real one")]
    LastBackslash,
    #[error("a {0} quote is not closed")]
    OpenQuote(char),
}

impl Call {
    /// A function and its arguments as an operator typed them.
    pub fn typed(function: &str, words: &[String]) -> Result<Self, BadWords> {
        let is_name = |part: &str| {
            !part.is_empty() && part.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
        };
        if !function.contains('.') || !function.split('.').all(is_name) {
            return Err(BadWords::NotAFunction(function.to_owned()));
        }
        Ok(parse(function, words))
    }

    /// `state.apply` for SLS names and `key=value` words. With no name it is the highstate.
    pub fn state_apply(words: &[String]) -> Result<Self, BadWords> {
        let (keywords, names): (Vec<String>, Vec<String>) =
            words.iter().cloned().partition(|word| keyword(word).is_some());
        let call = parse("state.apply", &keywords);
        // An unset shell variable must not turn one SLS into the whole highstate.
        let given: Vec<&str> = names.iter().flat_map(|word| word.split(',')).map(str::trim).collect();
        if given.contains(&"") || call.get("mods").is_some_and(|mods| !mods.is_truthy()) {
            return Err(BadWords::EmptySls);
        }
        if let Some(odd) = given.iter().find(|name| name.contains(['=', ' ', '{'])) {
            return Err(BadWords::NotAnSls((*odd).to_owned()));
        }
        Ok(if given.is_empty() { call } else { call.arg(&given.join(",")) })
    }

    /// The function and its arguments, safe to paste into a shell.
    pub fn typed_line(&self) -> String {
        let line = std::iter::once(self.function.clone()).chain(words(self));
        line.map(|word| shell_quote(&word)).collect::<Vec<_>>().join(" ")
    }
}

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

/// Splits a typed line into words as a POSIX shell would, with no expansion.
pub fn split(line: &str) -> Result<Vec<String>, BadWords> {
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
            '\\' => word.push(letters.next().ok_or(BadWords::LastBackslash)?),
            quote @ ('\'' | '"') => loop {
                match letters.next().ok_or(BadWords::OpenQuote(quote))? {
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use crate::generators::{any_json, any_text, seeded};
    use crate::salt::{Call, args, text};

    #[test]
    fn a_line_splits_as_in_a_shell_with_no_expansion() {
        let words = args::split(r#" a\ b  k='x "y"'"\$z\n" '' $HOME *"#).unwrap();
        assert_eq!(words, ["a b", r#"k=x "y"$z\n"#, "", "$HOME", "*"]);
        assert_eq!(args::split("a 'b").unwrap_err().to_string(), "a ' quote is not closed");
    }

    #[test]
    fn a_shell_reads_quoted_words_back_unchanged() {
        let words = ["", "a b", "it's", "$(echo x)", "`echo x`", "*", "~", "{a,b}", "a;b", "é\n'\x1b[0m\\", "!!", "#"];
        let quoted = words.map(args::shell_quote).join(" ");
        assert!(!quoted.contains(text::is_control));
        let output = Command::new("bash").args(["-c", &format!("printf '%s\\0' {quoted}")]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().split_terminator('\0').collect::<Vec<_>>(), words);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_words_of_a_call_read_back_as_that_call(first in any_json(), text in any_text(), named in any_json()) {
            let call = Call::new("test.arg").arg(&first).arg(&text).kwarg("named", &named).kwarg("text", &text);
            prop_assert_eq!(args::parse("test.arg", &args::words(&call)), call);
        }
    }
}
