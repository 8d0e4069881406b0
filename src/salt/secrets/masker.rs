//! What the rest of saltdeck asks to have masked.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock};

use super::embedded::Origin;
use super::literals::Literals;
use super::masked::{Masked, MaskedData};
use super::walk::Walk;
use super::words::{DEFAULT_WORDS, SecretWords};
use super::{arguments, pillar};
use crate::salt::{Call, Data, Event, Value, args};

/// Past this many bytes of pillar secrets, private keys are no longer held: their armour gives them away too.
const ROOM_FOR_PRIVATE_KEYS: usize = 2 << 20;

/// Cloning is cheap, and all clones share what any of them [learns](Masker::learn).
#[derive(Debug, Clone)]
pub struct Masker {
    words: Arc<SecretWords>,
    /// From the minions' cached pillars. An old value stays, as the diff of a changed password shows that too.
    learned: Arc<RwLock<Literals>>,
    /// From one job's call. These stay with that job, since inline pillar is often an ordinary word.
    of_job: Arc<Literals>,
}

impl Default for Masker {
    fn default() -> Self {
        Self::new(&DEFAULT_WORDS.map(str::to_owned))
    }
}

impl Masker {
    /// `words`: a key that contains one looks secret.
    pub fn new(words: &[String]) -> Self {
        Self { words: Arc::new(SecretWords::new(words)), learned: Arc::default(), of_job: Arc::default() }
    }

    /// `api_key`, `dbPass` and `PGPASSWORD` do; `keyboard`, `bypass` and the key of a state's result do not.
    pub fn looks_secret(&self, key: &str) -> bool {
        self.words.looks_secret(key)
    }

    /// Masks the values that we know, and what stands in the place of a password in a command line or a file.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.walk(|walk| walk.text(text, Origin::Output))
    }

    /// As [`Masker::text`], for whatever stores or exports the text, or splits it into words.
    pub fn mask(&self, text: &str) -> Masked {
        Masked::new(self.text(text))
    }

    /// As [`Masker::value`], for whatever stores or exports the value.
    pub fn mask_value(&self, value: Value) -> MaskedData {
        MaskedData::new(self.value(value))
    }

    /// As [`Masker::returned`], for whatever stores or exports the return.
    pub fn mask_returned(&self, call: Option<&Call>, value: Value) -> MaskedData {
        MaskedData::new(self.returned(call, value))
    }

    /// Masks the values of keys that look secret, every value under a `pillar` key, and each [text](Masker::text).
    pub fn value(&self, value: Value) -> Data {
        self.walk(|walk| walk.value(value))
    }

    /// Masks every scalar, and keeps the keys: for pillar.
    pub fn everything(value: Value) -> Data {
        Walk::new(&SecretWords::new(&[]), []).everything(value)
    }

    /// Masks inline pillar and secret arguments, also where another argument repeats one.
    pub fn call(&self, call: &Call) -> Call {
        let secrets = Walk::secrets_of(&self.words, call).into_iter();
        let named = Literals::new(secrets.filter(|secret| !secret.is_plain_pillar).map(|secret| secret.text));
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        Walk::new(&self.words, [&named, &*learned]).call(call)
    }

    /// Masks the value in a target that matches on a secret grain or pillar key.
    pub fn target<'t>(&self, expression: &'t str) -> Cow<'t, str> {
        Walk::new(&self.words, []).target(expression)
    }

    /// Masks what `call` returned: all of it for `pillar.*`, and for a secret key asked for by name.
    pub fn returned(&self, call: Option<&Call>, value: Value) -> Data {
        match call {
            Some(call) if arguments::returns_secret(call, &self.words) => Self::everything(value),
            Some(call) if self.of_job.is_empty() => self.for_call(call).value(value),
            _ => self.value(value),
        }
    }

    /// A return names its own arguments. A progress event does not, and needs an [`EventMasker`](super::EventMasker).
    pub fn event(&self, event: &Event) -> Event {
        let data = event.data.value();
        let masked = self.walk(|walk| (!walk.has_nothing_to_mask(data)).then(|| walk.value(data)));
        masked.map_or_else(|| event.clone(), |data| Event::new(event.tag().into_owned(), data))
    }

    /// Whether a typed target, call or list of arguments must stay off the disk.
    pub fn holds_secret(&self, line: &str) -> bool {
        let words = args::split(line).unwrap_or_else(|_| line.split_whitespace().map(str::to_owned).collect());
        let functions = words.iter().enumerate().filter(|(_, word)| word.contains('.')).take(3);
        let calls = functions.map(|(at, function)| args::parse(function, &words[at + 1..]));
        calls.chain([args::parse("", &words)]).any(|call| self.call(&call) != call)
            || words.iter().map(String::as_str).chain([line]).any(|word| self.target(word) != word)
    }

    /// A masker for the output of `call`, where a minion can echo its secrets.
    #[must_use]
    pub fn for_call(&self, call: &Call) -> Self {
        self.knowing(self.secrets_of(call))
    }

    /// A masker that hides `values` too. Other clones do not.
    #[must_use]
    pub fn knowing(&self, values: impl IntoIterator<Item = String>) -> Self {
        let mut masker = self.clone();
        values.into_iter().for_each(|value| Arc::make_mut(&mut masker.of_job).add(&value));
        masker
    }

    /// Hides `values` from now on, in every clone.
    pub fn learn(&self, values: impl IntoIterator<Item = String>) {
        let mut learned = self.learned.write().unwrap_or_else(PoisonError::into_inner);
        for value in values {
            if learned.bytes() < ROOM_FOR_PRIVATE_KEYS || !value.contains("PRIVATE KEY-----") {
                learned.add(&value);
            }
        }
    }

    /// The values that [`Masker::call`] hides.
    pub fn secrets_of(&self, call: &Call) -> Vec<String> {
        Walk::secrets_of(&self.words, call).into_iter().map(|secret| secret.text).collect()
    }

    /// The values that [`Masker::returned`] hides by their keys or their place.
    pub fn secrets_returned(&self, call: Option<&Call>, value: Value) -> Vec<String> {
        let is_secret = call.is_some_and(|call| arguments::returns_secret(call, &self.words));
        let hide = |walk: &Walk| if is_secret { walk.everything(value) } else { walk.value(value) };
        Walk::taken_by(&self.words, hide).into_iter().map(|secret| secret.text).collect()
    }

    /// The values that [`Masker::target`] hides.
    pub fn secrets_in_target(&self, expression: &str) -> Vec<String> {
        Walk::taken_by(&self.words, |walk| walk.target(expression)).into_iter().map(|secret| secret.text).collect()
    }

    /// The values of the secret-looking keys in a minion's pillar.
    pub fn secrets_in_pillar(&self, pillar: Value) -> Vec<String> {
        let mut found = Vec::new();
        pillar::collect("", pillar, false, &self.words, &mut found);
        found
    }

    fn walk<T>(&self, mask: impl FnOnce(&Walk) -> T) -> T {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        mask(&Walk::new(&self.words, [&*self.of_job, &*learned]))
    }
}
