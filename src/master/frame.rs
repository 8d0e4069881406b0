//! Salt's framing: `{head, body}` maps on the event bus and on the TCP transport.

use bytes::{Buf, Bytes, BytesMut};
use memchr::memmem;
use rmp::Marker;

use super::bus_item::BusItem;
use super::limits::{Limits, over_limit};
use crate::salt::json::JsonError;
use crate::salt::{Data, Event, Malformed, Value};

const OPENING: &[u8] = b"\x82\xa4head";
const BODY_KEY: &[u8] = b"\xa4body";
const TAG_END: &[u8] = b"\n\n";
const PREFIX: usize = 4;
/// Salt leaves `head` empty on the bus, so a long one is garbage and not worth waiting for.
const LONGEST_HEAD: usize = 256;
/// How much of a dropped event is searched for its tag.
pub(super) const LONGEST_TAG: usize = 1024;
/// One read is one batch of events, and a key waits until the console has taken that in.
const READ_SIZE: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("an event with no tag")]
    NoTag,
    #[error("an event with bytes after its data")]
    BytesLeftOver,
    #[error("{}", over_limit(*.0))]
    TooLarge(usize),
    #[error(transparent)]
    Msgpack(#[from] Malformed),
    #[error(transparent)]
    Json(#[from] JsonError),
}

/// Patch releases differ in this, so readers take both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// 3007.16 and 3008.4.
    Bare,
    /// 3006.29: four bytes of big-endian length come first.
    Prefixed,
}

/// Appends one event as a master sends it on its bus.
pub fn write_event(out: &mut Vec<u8>, framing: Framing, tag: &str, data: Value) {
    let body = tag.len() + TAG_END.len() + data.bytes().len();
    let mut header = [OPENING, b"\x80", BODY_KEY].concat();
    let _ = rmp::encode::write_bin_len(&mut header, body as u32);
    if framing == Framing::Prefixed {
        out.extend_from_slice(&((header.len() + body) as u32).to_be_bytes());
    }
    for part in [&header, tag.as_bytes(), TAG_END, data.bytes()] {
        out.extend_from_slice(part);
    }
}

/// A request or reply of the TCP transport. A reply carries its request's `mid`.
pub fn tcp_message(mid: i64, body: Value) -> Data {
    Data::map([("head", crate::data!({ "mid": mid }).value()), ("body", body)])
}

/// Turns the bus's bytes into events, however they are cut. Events share the read buffer instead of copying it.
pub struct EventScanner {
    buffer: BytesMut,
    limits: Limits,
    /// The size of the frame that has begun to arrive.
    awaited: usize,
    /// What is still to come of a frame that we dropped.
    skipping: usize,
    /// We are in garbage that has been reported.
    lost: bool,
}

enum FrameHeader {
    Incomplete,
    Garbage,
    Whole { size: usize, body: usize },
}

impl EventScanner {
    pub fn new(limits: Limits) -> Self {
        Self { buffer: BytesMut::new(), limits, awaited: 0, skipping: 0, lost: false }
    }

    /// Where to append what arrives. It has room for a large read.
    pub fn buffer(&mut self) -> &mut BytesMut {
        let rest_of_frame = self.awaited.saturating_sub(self.buffer.len());
        if self.buffer.capacity() - self.buffer.len() < rest_of_frame.max(READ_SIZE / 4) {
            self.buffer.reserve(rest_of_frame + READ_SIZE);
        }
        &mut self.buffer
    }

    /// The next item, or none until more bytes arrive.
    pub fn scan(&mut self) -> Option<BusItem> {
        let skipped = self.skipping.min(self.buffer.len());
        self.buffer.advance(skipped);
        self.skipping -= skipped;
        loop {
            if self.lost {
                let found = memmem::find(&self.buffer, OPENING);
                self.buffer.advance(found.unwrap_or(self.buffer.len().saturating_sub(OPENING.len() - 1)));
                found?;
            }
            match header(&self.buffer) {
                FrameHeader::Incomplete => return None,
                FrameHeader::Whole { size, body } => return self.take_frame(size, body),
                FrameHeader::Garbage => {
                    self.buffer.advance(1);
                    if !std::mem::replace(&mut self.lost, true) {
                        return Some(BusItem::Dropped { tag: None, why: "bytes that are not an event".to_owned() });
                    }
                }
            }
        }
    }

    /// A bad frame is passed over whole. Looking inside it for the next would let a minion forge events.
    fn take_frame(&mut self, header: usize, body: usize) -> Option<BusItem> {
        self.lost = false;
        if body > self.limits.event_bytes {
            let tag = tag_of(self.buffer.get(header..header + body.min(LONGEST_TAG))?);
            self.skipping = header + body;
            return Some(BusItem::oversized(tag, self.limits));
        }
        if self.buffer.len() < header + body {
            self.awaited = header + body;
            return None;
        }
        self.awaited = 0;
        self.buffer.advance(header);
        let body = self.buffer.split_to(body).freeze();
        Some(match event(&body, self.limits.depth) {
            Ok(event) => BusItem::Event(event),
            Err(why) => BusItem::Dropped { tag: tag_of(&body), why: why.to_string() },
        })
    }
}

fn header(bytes: &[u8]) -> FrameHeader {
    let could_be = |at: usize, wanted: &[u8]| bytes.iter().skip(at).zip(wanted).all(|(have, want)| have == want);
    let Some(start) = [0, PREFIX].into_iter().find(|&at| could_be(at, OPENING)) else { return FrameHeader::Garbage };
    let Some(rest) = bytes.get(start + OPENING.len()..) else { return FrameHeader::Incomplete };
    let key = match Extent::default().advance(&rest[..rest.len().min(LONGEST_HEAD)], LONGEST_HEAD) {
        Ok(Some(head)) => start + OPENING.len() + head,
        Ok(None) if rest.len() < LONGEST_HEAD => return FrameHeader::Incomplete,
        _ => return FrameHeader::Garbage,
    };
    if !could_be(key, BODY_KEY) {
        return FrameHeader::Garbage;
    }
    let at = key + BODY_KEY.len();
    match bytes.get(at..).and_then(MsgpackToken::read) {
        None => FrameHeader::Incomplete,
        Some(MsgpackToken { is_text: true, size, payload, .. })
            if start == 0 || big_endian(&bytes[..PREFIX]) == at + size + payload - PREFIX =>
        {
            FrameHeader::Whole { size: at + size, body: payload }
        }
        Some(_) => FrameHeader::Garbage,
    }
}

fn event(body: &Bytes, depth: usize) -> Result<Event, FrameError> {
    let tag = tag_end(body).ok_or(FrameError::NoTag)?;
    let rest = tag + TAG_END.len();
    let data = Data::from_msgpack(body.slice(rest..), depth)?;
    // A minion can put the separator, and data of its choice, in a tag. The real data is then left over.
    if rest + data.bytes().len() < body.len() {
        return Err(FrameError::BytesLeftOver);
    }
    Ok(Event::new(body.slice(..tag), data))
}

fn tag_end(body: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'\n', body).find(|&at| body[at..].starts_with(TAG_END))
}

fn tag_of(body: &[u8]) -> Option<String> {
    let end = tag_end(&body[..body.len().min(LONGEST_TAG)])?;
    Some(String::from_utf8_lossy(&body[..end]).into_owned())
}

/// Reads the TCP transport, whose messages are msgpack values with nothing between them.
pub struct MessageScanner {
    buffer: BytesMut,
    extent: Extent,
    limits: Limits,
}

impl MessageScanner {
    pub fn new(limits: Limits) -> Self {
        Self { buffer: BytesMut::new(), extent: Extent::default(), limits }
    }

    /// Where to append what arrives.
    pub fn buffer(&mut self) -> &mut BytesMut {
        self.buffer.reserve(READ_SIZE / 4);
        &mut self.buffer
    }

    /// The next message, or none until more bytes arrive. After an error the connection is of no more use.
    pub fn scan(&mut self) -> Result<Option<Data>, FrameError> {
        let Some(size) = self.extent.advance(&self.buffer, self.limits.event_bytes)? else { return Ok(None) };
        self.extent = Extent::default();
        let message = Data::from_msgpack(self.buffer.split_to(size).freeze(), self.limits.depth);
        Ok(Some(message?))
    }
}

/// How far one msgpack value reaches. It resumes where it stopped, so no byte is scanned twice.
struct Extent {
    at: usize,
    values_left: usize,
}

impl Default for Extent {
    fn default() -> Self {
        Self { at: 0, values_left: 1 }
    }
}

impl Extent {
    fn advance(&mut self, bytes: &[u8], most: usize) -> Result<Option<usize>, FrameError> {
        while self.values_left > 0 {
            let Some(token) = bytes.get(self.at..).and_then(MsgpackToken::read) else { return Ok(None) };
            self.at += token.size + token.payload;
            self.values_left += token.children;
            self.values_left -= 1;
            if self.at + self.values_left > most {
                return Err(FrameError::TooLarge(most));
            }
        }
        Ok((self.at <= bytes.len()).then_some(self.at))
    }
}

/// A msgpack marker with its length field.
struct MsgpackToken {
    size: usize,
    payload: usize,
    children: usize,
    is_text: bool,
}

impl MsgpackToken {
    #[inline]
    fn read(bytes: &[u8]) -> Option<Self> {
        use Marker::*;
        let marker = Marker::from_u8(*bytes.first()?);
        let width = match marker {
            Str8 | Bin8 | Ext8 => 1,
            Str16 | Bin16 | Ext16 | Array16 | Map16 => 2,
            Str32 | Bin32 | Ext32 | Array32 | Map32 => 4,
            _ => 0,
        };
        let length = match marker {
            FixStr(length) | FixArray(length) | FixMap(length) => length.into(),
            _ => big_endian(bytes.get(1..1 + width)?),
        };
        let is_text = matches!(marker, FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32);
        let (payload, children) = match marker {
            _ if is_text => (length, 0),
            FixArray(_) | Array16 | Array32 => (0, length),
            FixMap(_) | Map16 | Map32 => (0, 2 * length),
            Ext8 | Ext16 | Ext32 => (length + 1, 0),
            U8 | I8 => (1, 0),
            U16 | I16 | FixExt1 => (2, 0),
            U32 | I32 | F32 => (4, 0),
            U64 | I64 | F64 => (8, 0),
            FixExt2 => (3, 0),
            FixExt4 => (5, 0),
            FixExt8 => (9, 0),
            FixExt16 => (17, 0),
            _ => (0, 0),
        };
        Some(Self { size: 1 + width, payload, children, is_text })
    }
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}
