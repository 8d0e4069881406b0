//! Masks secrets. Masking keeps every key and the shape of every container, so a masked result still counts the same.

mod literals;

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::json::pack::Packer;
use super::{Call, Data, Event, Kind, Value, args};

pub use literals::Literals;

pub const MASK: &str = "********";
pub const DEFAULT_WORDS: [&str; 5] = ["password", "passwd", "token", "key", "secret"];

/// A word this long is a secret wherever it stands in a key; a shorter one only at the end of a word.
const DISTINCT_LENGTH: usize = 6;
const INNOCENT_WORDS: [&str; 5] = ["monkey", "turkey", "donkey", "hockey", "hotkey"];
const STATE_KEY_MARK: &str = "_|-";

/// `name=value` within a command line, and the password in a URL.
static EMBEDDED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?<name>[\w.-]+)=(?:"[^"]*"|'[^']*'|[^\s=]\S*)|(?<url>://[^\s/:@]*:)[^\s/]+@"#).ok()
});

#[derive(Debug, Clone)]
pub struct Masker {
    /// In lower case, with only their letters and digits.
    words: Vec<String>,
    /// [`letters_in`] each of them.
    letters: Vec<u32>,
}

impl Default for Masker {
    fn default() -> Self {
        Self::new(&DEFAULT_WORDS.map(str::to_owned))
    }
}

impl Masker {
    /// `words`: a key that contains one looks secret.
    pub fn new(words: &[String]) -> Self {
        let words: Vec<String> = words.iter().map(|word| squashed(word)).filter(|word| !word.is_empty()).collect();
        Self { letters: words.iter().map(|word| letters_in(word.as_bytes())).collect(), words }
    }

    /// `api_key`, `apiKeys` and `PGPASSWORD` do; `keyboard`, `keycloak01` and the key of a state's result do not.
    pub fn looks_secret(&self, key: &str) -> bool {
        if !self.may_hold_word(key.as_bytes()) || key.contains(STATE_KEY_MARK) {
            return false;
        }
        let whole = squashed(key);
        let mut present = self.words.iter().filter(|word| whole.contains(*word));
        present.any(|word| word.len() >= DISTINCT_LENGTH || whole == *word || ends_a_word(key, word))
    }

    /// Masks the values of keys that look secret, and every value under a `pillar` key.
    pub fn value(&self, value: Value) -> Data {
        packed(|out| self.write(value, out))
    }

    /// Masks every scalar, and keeps the keys: for pillar.
    pub fn everything(value: Value) -> Data {
        packed(|out| write_hidden(value, out, |_| false))
    }

    /// Masks inline pillar and secret-looking arguments.
    pub fn call(&self, call: &Call) -> Call {
        let secret_from = self.first_secret_argument(call);
        let positional = |(index, value): (usize, &Data)| {
            packed(|out| self.write_argument(value.value(), index >= secret_from, out))
        };
        let named = |(key, value): &(String, Data)| (key.clone(), self.keyword(key, value.value()));
        Call {
            function: call.function.clone(),
            args: call.args.iter().enumerate().map(positional).collect(),
            kwargs: call.kwargs.iter().map(named).collect(),
        }
    }

    /// Masks what `function` returned: all of it for `pillar.*`, and for a secret key asked for by name.
    pub fn returned(&self, call: Option<&Call>, value: Value) -> Data {
        if call.is_some_and(|call| self.returns_secret(call)) { Self::everything(value) } else { self.value(value) }
    }

    pub fn event(&self, event: &Event) -> Event {
        if self.has_nothing_to_mask(event.data.value()) {
            return event.clone();
        }
        Event::new(event.tag().into_owned(), self.value(event.data.value()))
    }

    /// True of most progress events, which come in floods. It must know every key that [`Masker::write`] acts on.
    fn has_nothing_to_mask(&self, value: Value) -> bool {
        let is_plain = |key: &[u8]| {
            !matches!(key, b"arg" | b"fun_args" | b"Arguments" | b"return" | b"Result" | b"pillar")
                && !self.may_hold_word(key)
        };
        if value.is_map() {
            value.entries().all(|(key, inner)| key.raw_text().is_some_and(is_plain) && self.has_nothing_to_mask(inner))
        } else {
            !value.is_list() || value.items().all(|item| self.has_nothing_to_mask(item))
        }
    }

    /// Rules out nearly every key of every event, without allocating.
    fn may_hold_word(&self, key: &[u8]) -> bool {
        let present = letters_in(key);
        !key.is_ascii() || self.letters.iter().any(|wanted| wanted & !present == 0)
    }

    fn returns_secret(&self, call: &Call) -> bool {
        let function = call.function.strip_prefix("runner.").unwrap_or(&call.function);
        let (module, name) = function.split_once('.').unwrap_or((function, ""));
        let is_getter = name.starts_with("get") || matches!(name, "fetch" | "option");
        let asked_for = call.args.first().map(Data::value).or(call.get("key")).and_then(Value::as_str);
        matches!(module, "pillar" | "sdb" | "vault")
            || name == "pillar"
            || self.looks_secret(name)
            || is_getter && asked_for.is_some_and(|key| self.looks_secret(&key))
    }

    /// Positional arguments have no names, so go by the function: `shadow.set_password`, `grains.setval api_key …`.
    fn first_secret_argument(&self, call: &Call) -> usize {
        let name = call.function.rsplit('.').next().unwrap_or_default();
        let names_secret =
            call.args.first().and_then(|key| key.value().as_str()).is_some_and(|key| self.looks_secret(&key));
        match name {
            _ if self.looks_secret(name) => 0,
            "set" | "setval" | "append" | "put" | "update" if names_secret || call.function.contains("sdb.") => 1,
            _ => usize::MAX,
        }
    }

    fn keyword(&self, key: &str, value: Value) -> Data {
        if key == "pillar" {
            Self::everything(value)
        } else {
            packed(|out| self.write_argument(value, self.looks_secret(key), out))
        }
    }

    fn write(&self, value: Value, out: &mut Packer) {
        if !value.is_map() {
            return rebuild(value, out, |_, item, out| self.write(item, out));
        }
        // Jobs turn up at any depth: in events, in `saltutil.find_job` and in what the jobs runner returns.
        let [fun, function, arg, fun_args, arguments] = value.pick(["fun", "Function", "arg", "fun_args", "Arguments"]);
        let list = [arg, fun_args, arguments].into_iter().find(|list| list.is_list()).unwrap_or(Value::NULL);
        let names = fun.as_str().into_iter().chain(function.as_str()).chain(fun.strings());
        let (mut call, mut secret_from, mut secret_return) = (None, usize::MAX, false);
        for name in names {
            let call = call.get_or_insert_with(|| Call::from_wire("", list));
            call.function = name.into_owned();
            secret_from = secret_from.min(self.first_secret_argument(call));
            secret_return |= self.returns_secret(call);
        }
        rebuild(value, out, |key, inner, out| match &*key.text() {
            "arg" | "fun_args" | "Arguments" if inner.is_list() => {
                let mut open = secret_from;
                rebuild(inner, out, |_, item, out| {
                    self.write_argument(item, open == 0 && item.find("__kwarg__").is_none(), out);
                    open = open.saturating_sub(1);
                });
            }
            "return" | "Result" if secret_return => write_hidden(inner, out, |_| false),
            // The key is then a minion's id, whatever it looks like.
            _ if is_state_results(inner) => self.write(inner, out),
            "pillar" => write_hidden(inner, out, |_| false),
            key if self.looks_secret(key) => write_hidden(inner, out, tells_nothing),
            _ => self.write(inner, out),
        });
    }

    fn write_argument(&self, value: Value, is_secret: bool, out: &mut Packer) {
        match value.as_str() {
            _ if is_secret => write_hidden(value, out, tells_nothing),
            Some(word) => out.text(self.word(&word).as_bytes()),
            None if value.is_list() => rebuild(value, out, |_, item, out| self.write_argument(item, false, out)),
            None => rebuild(value, out, |key, inner, out| out.raw(self.keyword(&key.text(), inner).bytes())),
        }
    }

    /// A minion reads a `key=value` string as a keyword, and a command line may hold more of them.
    fn word(&self, word: &str) -> String {
        match word.split_once('=') {
            Some(("pillar", value)) => {
                return format!("pillar={}", Self::everything(args::typed(value).value()).value().text());
            }
            Some((key, _)) if args::keyword(word).is_some() && self.looks_secret(key) => {
                return format!("{key}={MASK}");
            }
            _ => {}
        }
        if let Some((key, value)) =
            args::keyword(word).filter(|(_, value)| value.value().is_map() || value.value().is_list())
        {
            let masked = self.keyword(&key, value.value());
            return if masked == value { word.to_owned() } else { format!("{key}={}", masked.value().text()) };
        }
        let Some(embedded) = &*EMBEDDED else { return MASK.to_owned() };
        let mask = |found: &Captures| match (found.name("name"), found.name("url")) {
            (Some(name), _) if self.looks_secret(name.as_str()) => format!("{}={MASK}", name.as_str()),
            (Some(name), _) => format!("{}={}", name.as_str(), self.assigned(&found[0][name.len() + 1..])),
            (None, url) => format!("{}{MASK}@", url.map_or("", |url| url.as_str())),
        };
        embedded.replace_all(word, mask).into_owned()
    }

    /// The value of an innocent name may still hold a secret, as in `source=https://user:pass@host/?token=…`.
    fn assigned(&self, value: &str) -> String {
        let parts = value.split_inclusive(['?', '&', ';', ' ']).map(|part| {
            let url = part.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
            match (url, part.split_once('=')) {
                (Some((scheme, (login, host))), _) if login.contains(':') => format!("{scheme}://{MASK}@{host}"),
                (_, Some((name, _))) if self.looks_secret(name) => format!("{name}={MASK} "),
                _ => part.to_owned(),
            }
        });
        parts.collect()
    }
}

/// A bit for each ASCII letter, whatever its case. Other bytes share those bits.
fn letters_in(text: &[u8]) -> u32 {
    text.iter().fold(0, |set, byte| set | 1 << (byte % 32))
}

fn squashed(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `secret` ends one of the words of `key`, which may be in snake, kebab or camel case.
fn ends_a_word(key: &str, secret: &str) -> bool {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for letter in key.chars() {
        if letter.is_uppercase() && after_lower_case {
            spaced.push(' ');
        }
        after_lower_case = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphabetic());
    words
        .flat_map(|word| [word, word.strip_suffix('s').unwrap_or(word)])
        .any(|word| word.ends_with(secret) && !INNOCENT_WORDS.contains(&word))
}

fn is_state_results(value: Value) -> bool {
    value.entries().next().is_some_and(|(key, result)| result.is_map() && key.text().contains(STATE_KEY_MARK))
}

fn tells_nothing(value: Value) -> bool {
    value.is_null() || value.as_bool().is_some()
}

fn packed(write: impl FnOnce(&mut Packer)) -> Data {
    let mut out = Packer::default();
    write(&mut out);
    out.finish()
}

/// Copies `value`, with `child` writing each item or entry's value. An item's key is null.
fn rebuild<'a>(value: Value<'a>, out: &mut Packer, mut child: impl FnMut(Value<'a>, Value<'a>, &mut Packer)) {
    if value.is_list() {
        let head = out.open();
        value.items().for_each(|item| child(Value::NULL, item, out));
        out.close_list(head, value.items().len());
    } else if value.is_map() {
        let head = out.open();
        for (key, inner) in value.entries() {
            out.raw(key.bytes());
            child(key, inner, out);
        }
        out.close_map(head, value.entries().len());
    } else {
        out.raw(value.bytes());
    }
}

fn write_hidden(value: Value, out: &mut Packer, is_kept: fn(Value) -> bool) {
    match value.kind() {
        Kind::List(_) | Kind::Map(_) => rebuild(value, out, |_, inner, out| write_hidden(inner, out, is_kept)),
        _ if is_kept(value) => out.raw(value.bytes()),
        _ => out.text(MASK.as_bytes()),
    }
}
