//! Large, clean JSON, read in two halves at once and through small windows.
//!
//! Filling fresh memory with a whole file takes as long as parsing it. Anything unusual gives None, and is left to the
//! reader that can say what is wrong.

use std::ops::Range;
use std::thread;

use memchr::memmem;

use super::shapes::Collector;
use crate::salt::Data;
use crate::salt::json::parse_prefix;

/// Below this, a second thread costs more than it saves.
pub(super) const LARGE_FROM: usize = 4 * WINDOW;
/// A fuzzer's inputs are small, and must still fill several.
const WINDOW: usize = if cfg!(fuzzing) { 128 } else { 1 << 20 };
/// How much of each end is looked at for the outer braces.
const EDGE: usize = 256;

/// Fills a buffer from an offset.
pub(super) trait Source: Fn(&mut [u8], usize) -> Option<()> + Sync {}

impl<T: Fn(&mut [u8], usize) -> Option<()> + Sync> Source for T {}

/// Either documents one after another, or the one map that `salt --static` prints.
pub(super) fn read(source: &impl Source, size: usize, max_depth: usize, found: &mut Collector) -> Option<()> {
    let middle = Some(size / 2).filter(|_| size >= LARGE_FROM)?;
    let bytes = |at: usize, length: usize| {
        let mut bytes = vec![0; length];
        source(&mut bytes, at).map(|()| bytes)
    };
    let (head, probe, tail) = (bytes(0, EDGE)?, bytes(middle, WINDOW)?, bytes(size - EDGE, EDGE)?);
    let body = head.strip_prefix(b"{")?;
    let end = size - EDGE + tail.trim_ascii_end().strip_suffix(b"}")?.len();
    if let Some(at) = memmem::find(&probe, b"\n{") {
        let documents = in_halves(source, [0..middle + at, middle + at..end + 1], |text, _| document(text, max_depth))?;
        documents.iter().for_each(|document| found.document(document));
    } else {
        let before_key = body.get(..=body.len() - body.trim_ascii_start().len()).filter(|it| it.contains(&b'\n'))?;
        let split = middle + memmem::find(&probe, &[b",", before_key].concat())?;
        let depth = max_depth.checked_sub(1)?;
        found.entries(in_halves(source, [1..split, split + 1..end], |text, is_last| entry(text, is_last, depth))?);
    }
    Some(())
}

enum Parsed<T> {
    /// With the bytes that it took.
    Whole(T, usize),
    /// It goes on beyond the window.
    Cut,
}

fn value(text: &[u8], max_depth: usize) -> Option<Parsed<Data>> {
    match parse_prefix(text, max_depth) {
        Ok((value, size)) => Some(Parsed::Whole(value, size)),
        Err(error) => error.is_cut().then_some(Parsed::Cut),
    }
}

fn document(text: &[u8], max_depth: usize) -> Option<Parsed<Data>> {
    text.trim_ascii_start().first().is_none_or(|first| *first == b'{').then(|| value(text, max_depth))?
}

/// `"key": value`, and the comma after it unless it ends the last window.
fn entry(text: &[u8], is_last: bool, max_depth: usize) -> Option<Parsed<(Data, Data)>> {
    let Parsed::Whole(key, size) = value(text, max_depth)? else { return Some(Parsed::Cut) };
    key.value().raw_text()?;
    let Some((colon, rest)) = text[size..].trim_ascii_start().split_first() else { return Some(Parsed::Cut) };
    let Parsed::Whole(held, size) = value(rest, max_depth).filter(|_| *colon == b':')? else {
        return Some(Parsed::Cut);
    };
    match rest[size..].trim_ascii_start() {
        [] if is_last => Some(Parsed::Whole((key, held), text.len())),
        [] => Some(Parsed::Cut),
        [b',', rest @ ..] if !(is_last && rest.trim_ascii().is_empty()) => {
            Some(Parsed::Whole((key, held), text.len() - rest.len()))
        }
        _ => None,
    }
}

fn in_halves<T: Send>(
    source: &impl Source,
    [first, second]: [Range<usize>; 2],
    parse: impl Fn(&[u8], bool) -> Option<Parsed<T>> + Sync,
) -> Option<Vec<T>> {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, || items(source, second, &parse)).ok()?;
        let mut all = items(source, first, &parse)?;
        all.extend(other.join().ok()??);
        Some(all)
    })
}

fn items<T>(
    source: &impl Source,
    mut left: Range<usize>,
    parse: impl Fn(&[u8], bool) -> Option<Parsed<T>>,
) -> Option<Vec<T>> {
    let (mut found, mut buffer) = (Vec::new(), vec![0; WINDOW]);
    loop {
        let is_last = left.len() <= buffer.len();
        buffer.truncate(left.len());
        source(&mut buffer, left.start)?;
        // Colours have to be taken out first.
        let mut rest = Some(&buffer[..]).filter(|window| memchr::memchr(0x1b, window).is_none())?;
        while let Parsed::Whole(item, size) = parse(rest, is_last)? {
            found.push(item);
            rest = &rest[size..];
        }
        if is_last {
            return rest.trim_ascii().is_empty().then_some(found);
        }
        left.start += buffer.len() - rest.len();
        if rest.len() == buffer.len() {
            buffer.resize(left.len().min(4 * buffer.len()), 0);
        }
    }
}
