//! Decodes state results into rows of 24 bytes.

use foldhash::HashMap;

use super::pool::{BlobId, Blobs, TextId, Texts};
use super::text::{Text, host_of};
use super::verdict::Outcome;
use crate::salt::Value;

/// How Salt's comment on a blocked state begins. The failed requisites follow, as `sls.id`.
pub(in crate::engine) const BLOCKED: &str = "One or more requisite failed";
const SEPARATOR: &[u8] = b"_|-";

#[derive(Debug, Clone, Copy)]
pub struct State<'a> {
    pub id: &'a str,
    pub name: Text<'a>,
    /// Such as `file.managed`; empty for a progress event.
    pub function: &'a str,
    pub sls: &'a str,
    pub outcome: Outcome,
    pub comment: Text<'a>,
    pub changes: Value<'a>,
    pub warnings: Value<'a>,
    pub duration_ms: Option<f32>,
    /// Milliseconds after the minion's midnight.
    pub start_ms: Option<u32>,
}

/// What a state has in common on every minion that runs it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Declaration {
    pub id: TextId,
    function: TextId,
    sls: TextId,
    warnings: Option<BlobId>,
    layout: Layout,
}

/// How a row's name and comment are stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Layout {
    /// Where the comment quotes the name, as most do, it stands for both. This much of it lies before and after the name.
    margins: Option<(u8, u8)>,
    /// Where in the name the minion's host name was cut out.
    host_at: Option<u8>,
}

impl Declaration {
    /// Whether the rows' texts lack something that only their minion has.
    pub fn names_host(&self) -> bool {
        self.layout.host_at.is_some()
    }
}

#[derive(Clone, Copy)]
pub(in crate::engine) struct StateRow {
    pub declaration: u32,
    /// The name, or a comment that quotes it.
    pub name: TextId,
    pub comment: TextId,
    pub changes: BlobId,
    /// NaN where Salt gave none.
    duration_ms: f32,
    /// The start time, then one bit for a null result, then two for the outcome.
    packed: u32,
}

const NO_START: u32 = u32::MAX >> 3;
const NULL_RESULT: u32 = 0b100;

impl StateRow {
    pub fn outcome(self) -> Outcome {
        Outcome::ALL[self.packed as usize & 0b11]
    }

    pub fn is_untried(self) -> bool {
        self.packed & NULL_RESULT != 0
    }

    pub fn duration_ms(self) -> Option<f32> {
        Some(self.duration_ms).filter(|duration| duration.is_finite())
    }
}

/// The text and values that the rows of one run share.
#[derive(Default)]
pub(in crate::engine) struct Shared {
    pub texts: Texts,
    pub blobs: Blobs,
    pub decoded: usize,
    declarations: Vec<Declaration>,
    numbers: HashMap<Declaration, u32>,
    /// For each declaration, the one that last came after it. Minions run the same states in the same order.
    successors: Vec<u32>,
    latest: u32,
    scratch: Vec<u8>,
}

/// Whether a return is a map from `module_|-id_|-name_|-function` to results.
pub fn is_state_set(value: Value) -> bool {
    value.entries().any(|(key, _)| key.raw_text().and_then(Key::split).is_some())
}

#[derive(Default)]
struct Key<'a> {
    module: &'a [u8],
    id_and_name: &'a [u8],
    function: &'a [u8],
}

impl<'a> Key<'a> {
    /// An id or a name may itself hold the separator, so only the two ends are certain.
    fn split(key: &'a [u8]) -> Option<Self> {
        let first = key.windows(SEPARATOR.len()).position(|window| window == SEPARATOR)?;
        let rest = &key[first + SEPARATOR.len()..];
        let last = rest.windows(SEPARATOR.len()).rposition(|window| window == SEPARATOR)?;
        Some(Self { module: &key[..first], id_and_name: &rest[..last], function: &rest[last + SEPARATOR.len()..] })
    }

    fn id_and_name(&self) -> (&'a [u8], &'a [u8]) {
        let both = self.id_and_name;
        memchr::memmem::find(both, SEPARATOR).map_or((both, both), |at| (&both[..at], &both[at + SEPARATOR.len()..]))
    }
}

/// One state's result, read in one scan.
#[derive(Default)]
pub(in crate::engine) struct Fields<'a> {
    id: Option<Value<'a>>,
    name: Option<Value<'a>>,
    sls: Option<Value<'a>>,
    result: Option<Value<'a>>,
    comment: Option<Value<'a>>,
    changes: Option<Value<'a>>,
    warnings: Option<Value<'a>>,
    duration_ms: Option<f32>,
    start_ms: Option<u32>,
    pub run_number: Option<i64>,
}

impl<'a> Fields<'a> {
    pub fn read(result: Value<'a>) -> Self {
        let mut fields = Self::default();
        if !result.is_map() {
            fields.comment = Some(result);
        }
        for (key, value) in result.entries() {
            match key.raw_text().unwrap_or_default() {
                b"__id__" => fields.id = Some(value),
                b"name" => fields.name = Some(value),
                b"__sls__" => fields.sls = Some(value),
                b"result" => fields.result = Some(value),
                b"comment" => fields.comment = Some(value),
                b"changes" => fields.changes = Some(value),
                b"warnings" => fields.warnings = Some(value),
                b"duration" => fields.duration_ms = duration_ms(value),
                b"start_time" => fields.start_ms = value.raw_text().and_then(start_ms),
                b"__run_num__" => fields.run_number = value.as_i64().or_else(|| Some(value.as_f64()? as i64)),
                _ => {}
            }
        }
        fields
    }
}

/// Older minions send text such as `12.5 ms`.
fn duration_ms(value: Value) -> Option<f32> {
    let number = match value.as_str() {
        Some(text) => text.strip_suffix("ms").unwrap_or(&text).trim_ascii().parse().ok()?,
        None => value.as_f64()?,
    };
    Some(number as f32).filter(|duration| *duration >= 0.0)
}

fn start_ms(time: &[u8]) -> Option<u32> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u32::from(digit - b'0')))
    };
    let seconds = (number(time.get(..2)?)? * 60 + number(time.get(3..5)?)?) * 60 + number(time.get(6..8)?)?;
    Some(seconds * 1000 + time.get(9..12).and_then(number).unwrap_or(0))
}

#[inline]
fn position(part: &[u8], whole: &[u8]) -> Option<u8> {
    let mut starts = memchr::memchr_iter(*part.first()?, &whole[..whole.len().min(u8::MAX.into())]);
    starts.find(|&at| whole[at..].starts_with(part))?.try_into().ok()
}

#[inline]
fn margins(comment: &[u8], name: &[u8]) -> Option<(u8, u8)> {
    let before = position(name, comment)?;
    Some((before, (comment.len() - usize::from(before) - name.len()).try_into().ok()?))
}

/// A comment or an error as text. Salt gives either as a list at times.
pub(in crate::engine) fn prose(value: Value) -> String {
    if value.is_list() { value.items().map(Value::text).collect::<Vec<_>>().join("\n") } else { value.text().into() }
}

impl Shared {
    pub fn snapshot(&self) -> Self {
        let texts = self.texts.snapshot();
        let blobs = self.blobs.snapshot();
        Self { texts, blobs, declarations: self.declarations.clone(), ..Self::default() }
    }

    /// The rows of a set of states, in the order they ran.
    pub fn decode_set(&mut self, minion: &str, states: Value) -> Vec<StateRow> {
        let mut numbered = Vec::with_capacity(states.entries().len());
        for (key, result) in states.entries() {
            let fields = Fields::read(result);
            let row = self.decode(minion, key.raw_text().unwrap_or_default(), &fields);
            numbered.push((fields.run_number.unwrap_or(i64::MAX), row));
        }
        numbered.sort_by_key(|(number, _)| *number);
        numbered.iter().map(|(_, row)| *row).collect()
    }

    pub fn decode(&mut self, minion: &str, key: &[u8], fields: &Fields) -> StateRow {
        let key = Key::split(key).unwrap_or(Key { id_and_name: key, ..Key::default() });
        self.decoded += 1;
        let (name, comment, layout) = self.compacted(host_of(minion), fields).unwrap_or_else(|| {
            let name = self.text(fields.name).unwrap_or_else(|| self.texts.add(key.id_and_name().1));
            (name, self.text(fields.comment).unwrap_or_else(|| self.texts.add(b"")), Layout::default())
        });
        self.scratch.clear();
        if !key.module.is_empty() {
            for part in [key.module, b".", key.function].iter() {
                self.scratch.extend_from_slice(part);
            }
        }
        let declaration = self.declare(&key, fields, layout);
        let changes = fields.changes.unwrap_or(Value::NULL);

        let untried = fields.result.is_some_and(Value::is_null);
        let outcome = match fields.result.and_then(Value::as_bool) {
            Some(true) if changes.is_truthy() => Outcome::Changed,
            Some(true) => Outcome::Unchanged,
            None if untried => Outcome::Changed,
            _ if fields.comment.is_some_and(|comment| prose(comment).starts_with(BLOCKED)) => Outcome::Blocked,
            _ => Outcome::Failed,
        };
        StateRow {
            declaration,
            name,
            comment,
            changes: self.blobs.add(changes),
            duration_ms: fields.duration_ms.unwrap_or(f32::NAN),
            packed: fields.start_ms.unwrap_or(NO_START) << 3 | if untried { NULL_RESULT } else { 0 } | outcome as u32,
        }
    }

    /// A name and a comment in the least room. None unless both are text, and valid where it is cut.
    #[inline]
    fn compacted(&mut self, host: &str, fields: &Fields) -> Option<(TextId, TextId, Layout)> {
        let name = fields.name?.raw_text()?;
        let comment = fields.comment?.raw_text()?;
        let layout = Layout { margins: margins(comment, name), host_at: position(host.as_bytes(), name) };
        let (before, after) = layout.margins.map_or((0, 0), |(before, after)| (before.into(), after.into()));
        let holder = if layout.margins.is_some() { comment } else { name };
        let cut = layout.host_at.map(|at| before + usize::from(at));
        let kept = cut.map_or(holder, |at| {
            self.scratch.clear();
            self.scratch.extend_from_slice(&holder[..at]);
            self.scratch.extend_from_slice(&holder[at + host.len()..]);
            &self.scratch
        });
        let id = self.texts.add_valid(kept)?;
        let stored = self.texts.get(id);
        let is_cut_well =
            [before, cut.unwrap_or(0), stored.len() - after].iter().all(|&at| stored.is_char_boundary(at));
        is_cut_well.then(|| (id, if layout.margins.is_some() { id } else { self.texts.add(comment) }, layout))
    }

    /// The state's function is in `scratch`.
    fn declare(&mut self, key: &Key, fields: &Fields, layout: Layout) -> u32 {
        let is = |text: TextId, value: Option<Value>| {
            value.and_then(Value::raw_text).is_some_and(|bytes| self.texts.is(text, bytes))
        };
        // Salt's text does not name it.
        let has_no_sls = fields.sls.is_none_or(Value::is_null);
        let expected = self.successors.get(self.latest as usize).copied().filter(|&number| {
            let known = self.declarations[number as usize];
            is(known.id, fields.id)
                && (is(known.sls, fields.sls) || has_no_sls && self.texts.is(known.sls, b""))
                && self.texts.is(known.function, &self.scratch)
                && known.layout == layout
                && known.warnings.map(|warnings| self.blobs.get(warnings)) == fields.warnings
        });
        let number = expected.unwrap_or_else(|| {
            let declaration = Declaration {
                layout,
                function: self.texts.add(&self.scratch),
                id: self.text(fields.id).unwrap_or_else(|| self.texts.add(key.id_and_name().0)),
                sls: self.text(fields.sls).unwrap_or_else(|| self.texts.add(b"")),
                warnings: fields.warnings.map(|warnings| self.blobs.add(warnings)),
            };
            *self.numbers.entry(declaration).or_insert_with(|| {
                self.declarations.push(declaration);
                self.successors.push(0);
                self.declarations.len() as u32 - 1
            })
        });
        self.successors[std::mem::replace(&mut self.latest, number) as usize] = number;
        number
    }

    #[inline]
    fn text(&mut self, value: Option<Value>) -> Option<TextId> {
        let value = value.filter(|value| !value.is_null())?;
        Some(match value.raw_text() {
            Some(bytes) => self.texts.add(bytes),
            None => self.texts.add(prose(value).as_bytes()),
        })
    }

    pub fn declaration(&self, row: StateRow) -> Declaration {
        self.declarations[row.declaration as usize]
    }

    /// `minion` is the one that the row was decoded for.
    pub fn state<'a>(&'a self, minion: &'a str, row: StateRow) -> State<'a> {
        let declaration = self.declaration(row);
        let Layout { margins, host_at } = declaration.layout;
        let (before, after) = margins.map_or((0, 0), |(before, after)| (usize::from(before), usize::from(after)));
        let holder = self.texts.get(row.name);
        let host_at = host_at.map(usize::from);
        State {
            id: self.texts.get(declaration.id),
            name: Text::new(&holder[before..holder.len() - after], host_at, minion),
            function: self.texts.get(declaration.function),
            sls: self.texts.get(declaration.sls),
            outcome: row.outcome(),
            comment: Text::new(self.texts.get(row.comment), margins.and(host_at).map(|at| before + at), minion),
            changes: self.blobs.get(row.changes),
            warnings: declaration.warnings.map_or(Value::NULL, |warnings| self.blobs.get(warnings)),
            duration_ms: row.duration_ms(),
            start_ms: Some(row.packed >> 3).filter(|&start| start != NO_START),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        let declarations = self.declarations.capacity() + self.numbers.capacity();
        self.texts.heap_bytes() + self.blobs.heap_bytes() + declarations * size_of::<(Declaration, u32)>()
    }
}
