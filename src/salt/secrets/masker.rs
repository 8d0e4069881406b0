//! What the rest of saltdeck asks to have masked.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::HashSet;

use super::embedded::Origin;
use super::forgotten::Traces;
use super::learned::{Learned, Secret};
use super::literals::Literals;
use super::masked::{Masked, MaskedData};
use super::ordinary::is_plain_word;
use super::spans::{by_line, cover, merged};
use super::walk::Walk;
use super::words::SecretWords;
use super::{arguments, pillar, rotation};
use crate::salt::{Call, Data, Event, Value, args, inputs};

/// A minion chooses what its diffs say, so past this many bytes of secrets none is learned from one.
const ROOM_FOR_REPLACED: usize = 16 << 20;
/// Shorter parts of a secret, such as `db01` and `5432` in a database's address, also stand elsewhere by right.
const SHORTEST_TELLING_WORD: usize = 6;

/// Cloning is cheap, and all clones share what any of them [learns](Masker::learn).
#[derive(Debug, Clone)]
pub struct Masker {
    words: Arc<SecretWords>,
    /// From the minions' cached pillars, and from the diffs in which those values replace others.
    learned: Arc<RwLock<Learned>>,
    /// From one job's call. These stay with that job, since inline pillar is often an ordinary word.
    of_job: Arc<Literals>,
}

impl Default for Masker {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Masker {
    /// `words` make a key look secret, as the default ones do.
    pub fn new(words: &[String]) -> Self {
        Self { words: Arc::new(SecretWords::new(words)), learned: Arc::default(), of_job: Arc::default() }
    }

    /// `api_key`, `dbPass` and `PGPASSWORD` do; `keyboard`, `bypass` and the key of a state's result do not.
    pub fn looks_secret(&self, key: &str) -> bool {
        self.words.looks_secret(key)
    }

    /// Stricter than [`Masker::looks_secret`]: `password_file` and `public_key` only describe a secret.
    pub fn names_secret(&self, key: &str) -> bool {
        self.words.names_secret(key)
    }

    /// Masks the values that we know, and what stands in the place of a password in a command line or a file.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.walk(|walk| walk.text(text, Origin::Output))
    }

    /// As [`Masker::text`], for whatever stores or exports the text, or splits it into words.
    pub fn mask(&self, text: &str) -> Masked {
        Masked::new(self.text(text))
    }

    /// As [`Masker::mask`], line for line, so that the lines of a file keep their numbers.
    pub fn mask_lines(&self, text: &str) -> Vec<Masked> {
        let spans = self.walk(|walk| walk.spans(text, Origin::Output, Vec::new()));
        cover(text, by_line(text, spans)).lines().map(Masked::new).collect()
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

    /// Masks inline pillar and secret arguments, also where another argument repeats one. Our own templates are too
    /// long to show or to log with each job, and are only named.
    pub fn call(&self, call: &Call) -> Call {
        let short = inputs::without_templates(call);
        let call = short.as_ref().unwrap_or(call);
        let secrets = Walk::secrets_of(&self.words, call).into_iter();
        let named = Literals::new(secrets.filter(|secret| !secret.is_plain_pillar).map(|secret| secret.text));
        Walk::new(&self.words, [&named]).with_learned(&self.learned()).call(call)
    }

    /// Masks the value in a target that matches on a secret grain or pillar key.
    pub fn target<'t>(&self, expression: &'t str) -> Cow<'t, str> {
        Walk::new(&self.words, []).with_learned(&self.learned()).target(expression)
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
        self.walk(|walk| {
            if walk.has_nothing_to_mask(data) {
                event.clone()
            } else {
                Event::new(event.tag().into_owned(), walk.value(data))
            }
        })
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
        for value in values {
            Arc::make_mut(&mut masker.of_job).add(&value);
        }
        masker
    }

    /// Hides `secrets` from now on, in every clone.
    pub fn learn(&self, secrets: impl IntoIterator<Item = impl Into<Secret>>) {
        let mut learned = self.learned_mut();
        for secret in secrets {
            learned.add(&secret.into());
        }
    }

    /// Learns each value that a return shows being replaced by a secret that we know.
    pub fn learn_replaced(&self, returned: Value) {
        let mut found = Vec::new();
        {
            let learned = self.learned();
            if !learned.is_empty() && learned.bytes() < ROOM_FOR_REPLACED {
                rotation::collect(returned, &learned, &mut found);
            }
        }
        if !found.is_empty() {
            self.learn(found);
        }
    }

    /// Hides the texts that were forgotten for a master from now on, in every clone.
    pub fn learn_forgotten(&self, traces: Traces) {
        self.learned_mut().set_forgotten(traces);
    }

    /// How many of the learned secrets are [doubtful](Secret::is_doubtful).
    pub fn doubtful_count(&self) -> usize {
        self.learned().doubtful_count()
    }

    /// Takes the names that the state tree uses in the open. A doubtful secret that is among them is shown.
    pub fn set_open_names(&self, names: HashSet<String>) {
        self.learned_mut().set_open_names(names);
    }

    /// The values that [`Masker::call`] hides.
    pub fn secrets_of(&self, call: &Call) -> Vec<String> {
        let short = inputs::without_templates(call);
        let call = short.as_ref().unwrap_or(call);
        Walk::secrets_of(&self.words, call).into_iter().map(|secret| secret.text).collect()
    }

    /// The values that [`Masker::returned`] hides by their keys or their place.
    pub fn secrets_returned(&self, call: Option<&Call>, value: Value) -> Vec<String> {
        let is_secret = call.is_some_and(|call| arguments::returns_secret(call, &self.words));
        let hide = |walk: &Walk| if is_secret { walk.everything(value) } else { walk.value(value) };
        Walk::taken_by(&self.words, hide).into_iter().map(|secret| secret.text).collect()
    }

    /// What a masker must know to mask any excerpt of `text`: each secret that only its place there gives away, and
    /// each word of a secret that is no plain word.
    pub fn secrets_in_excerpts(&self, text: &str) -> Vec<String> {
        let mut found = Vec::new();
        for span in merged(text, self.walk(|walk| walk.spans(text, Origin::Output, Vec::new()))) {
            let secret = &text[span];
            if self.text(secret) == secret {
                found.push(secret.to_owned());
            }
            for word in secret.split(|letter: char| !letter.is_alphanumeric()) {
                let is_telling = word.len() >= SHORTEST_TELLING_WORD || word.contains(char::is_alphabetic);
                let is_name =
                    is_plain_word(word) && (word.len() < SHORTEST_TELLING_WORD || !word.contains(char::is_numeric));
                if word != secret && is_telling && !is_name {
                    found.push(word.to_owned());
                }
            }
        }
        found
    }

    /// The values that [`Masker::target`] hides.
    pub fn secrets_in_target(&self, expression: &str) -> Vec<String> {
        Walk::taken_by(&self.words, |walk| walk.target(expression)).into_iter().map(|secret| secret.text).collect()
    }

    /// The values of the secret-looking keys in a minion's pillar.
    pub fn secrets_in_pillar(&self, pillar: Value) -> Vec<Secret> {
        pillar::secrets(pillar, &self.words)
    }

    fn walk<T>(&self, mask: impl FnOnce(&Walk) -> T) -> T {
        mask(&Walk::new(&self.words, [&*self.of_job]).with_learned(&self.learned()))
    }

    fn learned(&self) -> RwLockReadGuard<'_, Learned> {
        self.learned.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn learned_mut(&self) -> RwLockWriteGuard<'_, Learned> {
        self.learned.write().unwrap_or_else(PoisonError::into_inner)
    }
}
