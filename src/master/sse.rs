//! salt-api's event stream: server-sent events whose data is the JSON `{tag, data}`.

use bytes::Bytes;

use super::bus_item::BusItem;
use super::frame::{FrameError, LONGEST_TAG};
use super::limits::Limits;
use crate::salt::{Event, json};

/// Turns the stream's bytes into events, however they are cut, holding no more than the size limit of any one.
pub struct Decoder {
    limits: Limits,
    /// As much of the current line as is worth keeping.
    line: Vec<u8>,
    data: Vec<u8>,
    tag: Option<String>,
    oversized: bool,
    items: Vec<BusItem>,
}

impl Decoder {
    pub fn new(limits: Limits) -> Self {
        Self { limits, line: Vec::new(), data: Vec::new(), tag: None, oversized: false, items: Vec::new() }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend_line(&bytes[..end]);
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        self.extend_line(bytes);
    }

    /// What has been completed since the last call.
    pub fn take(&mut self) -> Vec<BusItem> {
        std::mem::take(&mut self.items)
    }

    fn extend_line(&mut self, part: &[u8]) {
        // A line that fills this room is past the limit even without its field name, so its rest need not be kept.
        let room = self.limits.event_bytes.saturating_add(LONGEST_TAG) - self.data.len() - self.line.len();
        self.line.extend_from_slice(&part[..part.len().min(room)]);
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        line.pop_if(|last| *last == b'\r');
        if line.is_empty() {
            self.end_event();
        } else if let Some(tag) = line.strip_prefix(b"tag:") {
            self.tag = Some(String::from_utf8_lossy(tag[..tag.len().min(LONGEST_TAG)].trim_ascii()).into_owned());
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.oversized |= self.data.len() + data.len() > self.limits.event_bytes;
            if !self.oversized {
                self.data.extend_from_slice(data);
            }
        }
    }

    fn end_event(&mut self) {
        let tag = self.tag.take();
        let data = std::mem::take(&mut self.data);
        if std::mem::take(&mut self.oversized) {
            self.items.push(BusItem::oversized(tag, self.limits));
        } else if !data.is_empty() {
            self.items.push(
                self.event(&data).map_or_else(|why| BusItem::Dropped { tag, why: why.to_string() }, BusItem::Event),
            );
        }
    }

    fn event(&self, text: &[u8]) -> Result<Event, FrameError> {
        // The envelope is one level that the same event does not have on the bus.
        let envelope = json::parse(text, self.limits.depth.saturating_add(1))?;
        let [tag, data] = envelope.value().pick(["tag", "data"]);
        Ok(Event::new(Bytes::copy_from_slice(tag.raw_text().ok_or(FrameError::NoTag)?), envelope.share(data)))
    }
}
