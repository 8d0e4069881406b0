//! Copies a value without its secrets. Every entry and the shape of every container stay, so a masked result still
//! counts the same.

mod changes;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use super::embedded::{self, Origin};
use super::learned::Learned;
use super::literals::Literals;
use super::ordinary::{is_attribute, is_namesake, is_setting};
use super::rotation::OLD_AND_NEW;
use super::spans::{MASK, Span, cover};
use super::words::SecretWords;
use super::{arguments, diffs, targets};
use crate::salt::json::pack::Packer;
use crate::salt::{Call, Data, KEY_SEPARATOR, Kind, Value, args};

const ARGUMENT_LISTS: [&str; 3] = ["arg", "fun_args", "Arguments"];
/// What says which job an event belongs to. A recording could not be replayed if a pillar value blanked these.
#[rustfmt::skip]
const ENVELOPE: &[&str] = &[
    "Function", "Minions", "StartTime", "Target-type", "User", "_stamp", "cmd", "fun", "id", "jid", "minions",
    "missing", "out", "tag", "tgt_type", "user",
];
/// The keys that we read a return by. A pillar value that happens to equal one does not blank it.
#[rustfmt::skip]
const STRUCTURE: &[&str] = &[
    "__id__", "__run_num__", "__sls__", "changes", "comment", "data", "diff", "duration", "len", "name", "pid",
    "result", "ret", "retcode", "return", "start_time", "stderr", "stdout", "success", "warnings",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Secrecy {
    /// Inline pillar under keys that do not look secret. A number or a boolean there is often the very change.
    Strings,
    /// Under a secret-looking key, where a null or a boolean only says whether there is a secret.
    Values,
    All,
}

pub(super) struct Walk<'a> {
    words: &'a SecretWords,
    known: Vec<&'a Literals>,
    learned: Option<&'a Learned>,
    /// Where set, it gets each value that is hidden by its key or its place.
    taken: Option<&'a RefCell<Vec<Taken>>>,
}

pub(super) struct Taken {
    pub text: String,
    /// It is hidden only for being inline pillar.
    pub is_plain_pillar: bool,
}

impl<'a> Walk<'a> {
    pub fn new(words: &'a SecretWords, known: impl IntoIterator<Item = &'a Literals>) -> Self {
        let known = known.into_iter().filter(|literals| !literals.is_empty()).collect();
        Self { words, known, learned: None, taken: None }
    }

    pub fn with_learned(self, learned: &'a Learned) -> Self {
        Self { learned: Some(learned), ..self }
    }

    /// The values that `mask` hides.
    pub fn taken_by<T>(words: &SecretWords, mask: impl FnOnce(&Walk) -> T) -> Vec<Taken> {
        let taken = RefCell::default();
        mask(&Walk { taken: Some(&taken), ..Walk::new(words, []) });
        taken.into_inner()
    }

    /// The values in a call that a minion could echo.
    pub fn secrets_of(words: &SecretWords, call: &Call) -> Vec<Taken> {
        let mut taken = Self::taken_by(words, |walk| walk.call(call));
        // `shadow.set_password ann …` hides its every argument, as we cannot tell which is the password.
        let is_subject = arguments::first_secret(call, words) == 0 && call.args.len() > 1;
        if is_subject && let Some(subject) = call.args.first() {
            taken.retain(|secret| secret.text != subject.value().text());
        }
        if arguments::looks_up_by_key(&call.function)
            && let Some(key) = call.get("key")
        {
            taken.retain(|secret| secret.text != key.text());
        }
        taken
    }

    pub fn text<'t>(&self, text: &'t str, origin: Origin) -> Cow<'t, str> {
        cover(text, self.spans(text, origin, Vec::new()))
    }

    pub fn target<'t>(&self, expression: &'t str) -> Cow<'t, str> {
        let mut spans = Vec::new();
        targets::find(expression, self.words, &mut spans);
        // Inline pillar often names the targeted minion, and that is no reason to hide the target.
        let walk = Walk { taken: self.taken, ..Walk::new(self.words, []) };
        if let Some(learned) = self.learned {
            learned.find_forgotten(expression, &mut spans);
        }
        cover(expression, walk.spans(expression, Origin::Argument, spans))
    }

    /// Adds the secrets of `text` to those in `spans`.
    pub fn spans(&self, text: &str, origin: Origin, mut spans: Vec<Span>) -> Vec<Span> {
        embedded::find(text, self.words, origin, &mut spans);
        for span in &spans {
            self.take(text.get(span.clone()).unwrap_or_default(), false);
        }
        for literals in &self.known {
            literals.find(text, &mut spans);
        }
        if let Some(learned) = self.learned {
            learned.find(text, &mut spans);
        }
        let has_secret = !spans.is_empty() || text.len() > MASK.len() && text.contains(MASK);
        if has_secret && diffs::is_diff(text) {
            let replaced = diffs::replaced_in_diff(text, &spans);
            spans.extend(replaced.into_iter().map(|replaced| replaced.span));
        }
        spans
    }

    fn take(&self, text: &str, is_plain_pillar: bool) {
        if let Some(taken) = self.taken
            && (is_plain_pillar || !is_setting(text))
        {
            taken.borrow_mut().push(Taken { text: text.to_owned(), is_plain_pillar });
        }
    }

    /// True of most progress events, which come in floods. It must know every key that [`Walk::write`] acts on.
    pub fn has_nothing_to_mask(&self, value: Value) -> bool {
        if value.is_map() {
            let is_plain = |key: &[u8]| {
                !matches!(key, b"arg" | b"fun_args" | b"Arguments" | b"return" | b"Result" | b"pillar")
                    && !matches!(key, b"tgt" | b"Target")
                    && !self.words.may_be_in(key)
            };
            value.entries().all(|(key, inner)| {
                let is_key_plain = key.raw_text().is_some_and(is_plain) && self.has_nothing_to_mask(key);
                is_key_plain && self.has_nothing_to_mask(inner)
            })
        } else if value.is_list() {
            value.items().all(|item| self.has_nothing_to_mask(item))
        } else if let Some(text) = value.as_str() {
            matches!(self.text(&text, Origin::Output), Cow::Borrowed(_))
        } else {
            !self.is_known_number(value)
        }
    }

    fn is_known_number(&self, value: Value) -> bool {
        let Some(number @ 1000..) = value.as_i64() else { return false };
        if self.known.is_empty() && self.learned.is_none_or(Learned::is_empty) {
            return false;
        }
        let digits = number.to_string();
        self.known.iter().any(|literals| literals.contains(&digits))
            || self.learned.is_some_and(|learned| learned.contains(&digits))
    }

    pub fn call(&self, call: &Call) -> Call {
        let secret_from = arguments::first_secret(call, self.words);
        let positional = |(index, value): (usize, &Data)| {
            packed(|out| self.write_positional(call, index, index >= secret_from, value.value(), out))
        };
        let named = |(key, value): &(String, Data)| {
            (key.clone(), packed(|out| self.write_keyword(call, key, value.value(), out)))
        };
        Call {
            function: call.function.clone(),
            args: call.args.iter().enumerate().map(positional).collect(),
            kwargs: call.kwargs.iter().map(named).collect(),
        }
    }

    pub fn value(&self, value: Value) -> Data {
        packed(|out| self.write(value, out))
    }

    pub fn everything(&self, value: Value) -> Data {
        packed(|out| self.write_hidden(value, Secrecy::All, out))
    }

    fn write(&self, value: Value, out: &mut Packer) {
        if value.is_map() {
            self.write_map(value, out);
        } else if value.is_list() {
            rebuild(value, out, |_, item, out| self.write(item, out));
        } else {
            self.write_scalar(value, Origin::Output, out);
        }
    }

    fn write_scalar(&self, value: Value, origin: Origin, out: &mut Packer) {
        match value.as_str() {
            Some(text) => write_if_changed(value, self.text(&text, origin), out),
            None if self.is_known_number(value) => out.text(MASK.as_bytes()),
            None => out.raw(value.bytes()),
        }
    }

    /// Jobs turn up at any depth: in events, in `saltutil.find_job` and in what the jobs runner returns.
    fn write_map(&self, map: Value, out: &mut Packer) {
        let calls = calls_in(map);
        let secrets: Vec<Taken> = calls.iter().flat_map(|call| Self::secrets_of(self.words, call)).collect();
        let echoed = Literals::new(secrets.iter().map(|secret| &secret.text));
        let named = Literals::new(secrets.iter().filter(|it| !it.is_plain_pillar).map(|secret| &secret.text));
        let knowing = |more| Walk {
            known: self.known.iter().copied().chain([more]).filter(|it| !it.is_empty()).collect(),
            ..*self
        };
        let of_output = knowing(&echoed);
        let of_arguments = knowing(&named);
        let is_job = map.find("jid").is_some() || !calls.is_empty() && map.find("__run_num__").is_none();
        let mut renamed = BTreeMap::new();
        let head = out.open();
        for (key, inner) in map.entries() {
            let name = key.text();
            let is_envelope = is_job && ENVELOPE.contains(&&*name);
            // The key is then a minion's id, whatever it looks like.
            let holds_states = is_state_results(inner);
            if is_envelope || holds_states || STRUCTURE.contains(&&*name) || ARGUMENT_LISTS.contains(&&*name) {
                out.raw(key.bytes());
            } else {
                write_if_changed(key, of_output.key(&name, &mut renamed), out);
            }
            match &*name {
                "cmd" if is_envelope => Walk::new(self.words, []).write(inner, out),
                _ if is_envelope && !inner.is_map() => out.raw(inner.bytes()),
                "pid" | "retcode" | "__run_num__" | "duration" | "len" if inner.as_f64().is_some() => {
                    out.raw(inner.bytes());
                }
                "arg" | "fun_args" | "Arguments" if inner.is_list() => of_arguments.write_arguments(&calls, inner, out),
                "tgt" | "Target" => self.write_target(inner, out),
                "return" | "Result" if calls.iter().any(|call| arguments::returns_secret(call, self.words)) => {
                    self.write_hidden(inner, Secrecy::All, out);
                }
                _ if holds_states => of_output.write(inner, out),
                "pillar" => self.write_hidden(inner, Secrecy::All, out),
                name if self.hides(if inner.is_map() { file_name(name) } else { name }, inner) => {
                    of_output.write_below_secret_key(name, inner, out)
                }
                name if let Some(new) = successor(map, name) => of_output.write_replaced(inner, new, out),
                _ => of_output.write(inner, out),
            }
        }
        out.close_map(head, map.entries().len());
    }

    fn hides(&self, key: &str, value: Value) -> bool {
        self.words.looks_secret(key) && !(is_scalar(value) && is_namesake(key, &value.text()))
    }

    /// A state's key holds its id and its name. Two that differ only in a secret must stay two keys.
    fn key<'k>(&self, key: &'k str, renamed: &mut BTreeMap<String, usize>) -> Cow<'k, str> {
        let start = key.find(KEY_SEPARATOR).map_or(0, |at| at + KEY_SEPARATOR.len());
        let end = key.rfind(KEY_SEPARATOR).filter(|end| *end >= start).unwrap_or(key.len());
        let parts: Vec<_> = key[start..end].split(KEY_SEPARATOR).map(|part| self.text(part, Origin::Output)).collect();
        if parts.iter().all(|part| matches!(part, Cow::Borrowed(_))) {
            return key.into();
        }
        let opening = format!("{}{}", &key[..start], parts.join(KEY_SEPARATOR));
        let count = renamed.entry(format!("{opening}{}", &key[end..])).and_modify(|count| *count += 1).or_insert(1);
        let number = if *count > 1 { format!(" ({count})") } else { String::new() };
        format!("{opening}{number}{}", &key[end..]).into()
    }

    fn write_target(&self, target: Value, out: &mut Packer) {
        match target.as_str() {
            Some(expression) => write_if_changed(target, self.target(&expression), out),
            None => rebuild(target, out, |_, word, out| self.write_target(word, out)),
        }
    }

    /// A job of several functions has a list of arguments for each.
    fn write_arguments(&self, calls: &[Call], list: Value, out: &mut Packer) {
        let mut index = 0;
        if calls.len() > 1 && list.items().len() == calls.len() && list.items().all(Value::is_list) {
            return rebuild(list, out, |_, own, out| {
                self.write_arguments(&calls[index..=index], own, out);
                index += 1;
            });
        }
        let unknown = Call::default();
        let secret_from = calls.iter().map(|call| arguments::first_secret(call, self.words)).min();
        rebuild(list, out, |_, item, out| {
            let is_secret = secret_from.is_some_and(|first| index >= first) && item.find("__kwarg__").is_none();
            self.write_positional(calls.first().unwrap_or(&unknown), index, is_secret, item, out);
            index += 1;
        });
    }

    fn write_positional(&self, call: &Call, index: usize, is_secret: bool, value: Value, out: &mut Packer) {
        let is_first_word = index == 0 && value.as_str().is_some_and(|word| !word.contains('='));
        if is_secret {
            self.write_hidden(value, Secrecy::Values, out);
        } else if is_first_word && call.takes_state_events() {
            // The SLS names are the run's title, even where a secret happens to equal one.
            out.raw(value.bytes());
        } else if index == 0 && arguments::takes_target(&call.function) && value.raw_text().is_some() {
            self.write_target(value, out);
        } else {
            self.write_argument(call, value, out);
        }
    }

    fn write_keyword(&self, call: &Call, key: &str, value: Value, out: &mut Packer) {
        match key {
            "pillar" => self.write_pillar(value, out),
            "tgt" => self.write_target(value, out),
            _ if self.is_secret_keyword(call, key, value) => self.write_hidden(value, Secrecy::Values, out),
            _ => self.write_argument(call, value, out),
        }
    }

    fn is_secret_keyword(&self, call: &Call, key: &str, value: Value) -> bool {
        self.hides(key, value) || matches!(key, "val" | "value") && arguments::sets_secret(call, self.words)
    }

    /// A pillar that is no map is mistyped or encrypted, and so has no keys to judge by.
    fn write_pillar(&self, pillar: Value, out: &mut Packer) {
        self.write_hidden(pillar, if pillar.is_map() { Secrecy::Strings } else { Secrecy::All }, out);
    }

    fn write_argument(&self, call: &Call, value: Value, out: &mut Packer) {
        match value.as_str() {
            Some(word) => write_if_changed(value, self.word(call, &word), out),
            None if value.is_list() => rebuild(value, out, |_, item, out| self.write_argument(call, item, out)),
            None => rebuild(value, out, |key, inner, out| self.write_keyword(call, &key.text(), inner, out)),
        }
    }

    /// A minion reads a `key=value` string as a keyword, and a command line may hold more of them.
    fn word<'w>(&self, call: &Call, word: &'w str) -> Cow<'w, str> {
        let keyword = match word.strip_prefix("pillar=") {
            Some(pillar) => Some(("pillar".to_owned(), args::typed(pillar))),
            None => args::keyword(word),
        };
        let Some((key, value)) = keyword else { return self.text(word, Origin::Argument) };
        // `TOKEN=hunter2 ./deploy` is one keyword to Salt, and to a shell a secret that ends at the space.
        let as_text = self.text(word, Origin::Argument);
        let is_special = matches!(&*key, "pillar" | "tgt") || self.is_secret_keyword(call, &key, value.value());
        if !is_special && value.value().raw_text().is_some() {
            return as_text;
        }
        let masked = packed(|out| self.write_keyword(call, &key, value.value(), out));
        if masked == value { as_text } else { format!("{key}={}", masked.value().text()).into() }
    }

    fn write_hidden(&self, value: Value, secrecy: Secrecy, out: &mut Packer) {
        match value.kind() {
            Kind::List(_) | Kind::Map(_) => rebuild(value, out, |key, inner, out| {
                let is_named = secrecy == Secrecy::Strings && !key.is_null() && self.hides(&key.text(), inner);
                let is_plain = secrecy == Secrecy::Strings && !is_named && inner.raw_text().is_some();
                if is_plain && self.taken.is_some() && is_attribute(&key.text(), &inner.text()) {
                    // A mode, an owner or a version is not looked for in the output, where a reviewer needs it.
                    out.text(MASK.as_bytes());
                } else {
                    self.write_hidden(inner, if is_named { Secrecy::All } else { secrecy }, out);
                }
            }),
            Kind::Null | Kind::Bool(_) if secrecy != Secrecy::All => out.raw(value.bytes()),
            Kind::Int(_) | Kind::Float(_) if secrecy == Secrecy::Strings => out.raw(value.bytes()),
            Kind::Null | Kind::Bool(_) => out.text(MASK.as_bytes()),
            _ => {
                if self.taken.is_some() {
                    self.take(&value.text(), secrecy == Secrecy::Strings);
                }
                out.text(MASK.as_bytes());
            }
        }
    }
}

/// The calls of a map that describes a job: one, or one for each function of a job that has several.
pub(super) fn calls_in(map: Value) -> Vec<Call> {
    let [fun, function, arg, fun_args, arguments] = map.pick(["fun", "Function", "arg", "fun_args", "Arguments"]);
    let list = [arg, fun_args, arguments].into_iter().find(|list| list.is_list());
    let names: Vec<_> = fun.as_str().into_iter().chain(function.as_str()).chain(fun.strings()).collect();
    let Some(list) = list else { return names.iter().map(|name| Call::new(name)).collect() };
    if names.len() > 1 && list.items().len() == names.len() && list.items().all(Value::is_list) {
        names.iter().zip(list.items()).map(|(name, own)| Call::from_wire(name, own)).collect()
    } else if names.is_empty() {
        vec![Call::from_wire("", list)]
    } else {
        names.iter().map(|name| Call::from_wire(name, list)).collect()
    }
}

/// The new value beside an old one.
fn successor<'a>(map: Value<'a>, key: &str) -> Option<Value<'a>> {
    let (_, new_key) = OLD_AND_NEW.iter().find(|(old_key, _)| *old_key == key)?;
    map.find(new_key)
}

/// A folder called `keys` does not make each file below it a secret.
fn file_name(key: &str) -> &str {
    if key.starts_with('/') { key.trim_end_matches('/').rsplit('/').next().unwrap_or(key) } else { key }
}

fn is_scalar(value: Value) -> bool {
    !value.is_map() && !value.is_list()
}

fn is_state_results(value: Value) -> bool {
    value.entries().next().is_some_and(|(key, result)| result.is_map() && key.text().contains(KEY_SEPARATOR))
}

/// Binary data that is no UTF-8 keeps its bytes unless it held a secret.
fn write_if_changed(original: Value, masked: Cow<str>, out: &mut Packer) {
    match masked {
        Cow::Borrowed(_) => out.raw(original.bytes()),
        Cow::Owned(text) => out.text(text.as_bytes()),
    }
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
        for item in value.items() {
            child(Value::NULL, item, out);
        }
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
