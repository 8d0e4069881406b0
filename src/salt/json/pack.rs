//! Writes msgpack whose containers' sizes are known only once they end.
//!
//! Every value takes its shortest form, as in [`Data::of`], so that equal values have equal bytes.

use rmp::encode::{self, ByteBuf};

use crate::salt::Data;

#[derive(Default)]
pub struct Packer(ByteBuf);

impl Packer {
    pub fn position(&self) -> usize {
        self.0.as_slice().len()
    }

    pub fn since(&self, position: usize) -> &[u8] {
        &self.0.as_slice()[position..]
    }

    pub fn truncate(&mut self, position: usize) {
        self.0.as_mut_vec().truncate(position);
    }

    /// Appends what is msgpack already.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.0.as_mut_vec().extend_from_slice(bytes);
    }

    pub fn null(&mut self) {
        let Ok(()) = encode::write_nil(&mut self.0);
    }

    pub fn flag(&mut self, flag: bool) {
        let Ok(()) = encode::write_bool(&mut self.0, flag);
    }

    /// msgpack ends at 64 bits; past that Salt sends the digits as text.
    pub fn int(&mut self, number: i128) {
        if let Ok(number) = u64::try_from(number) {
            let Ok(_) = encode::write_uint(&mut self.0, number);
        } else if let Ok(number) = i64::try_from(number) {
            let Ok(_) = encode::write_sint(&mut self.0, number);
        } else {
            self.text(number.to_string().as_bytes());
        }
    }

    pub fn float(&mut self, number: f64) {
        let Ok(()) = encode::write_f64(&mut self.0, number);
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        let length = u32::try_from(text.len()).unwrap_or(u32::MAX);
        let Ok(_) = encode::write_str_len(&mut self.0, length);
        self.raw(&text[..length as usize]);
    }

    /// The first `length` bytes of `source` as text. Most are short, and a copy of fixed size needs no call.
    #[inline(always)]
    pub fn text_from(&mut self, source: &[u8], length: usize) {
        let block = match source.first_chunk::<32>() {
            Some(block) if length < 32 => block,
            _ => return self.text(&source[..length]),
        };
        let bytes = self.0.as_mut_vec();
        let end = bytes.len() + 1 + length;
        bytes.push(0xa0 | length as u8);
        bytes.extend_from_slice(block);
        bytes.truncate(end);
    }

    pub fn binary(&mut self, bytes: &[u8]) {
        let Ok(()) = encode::write_bin(&mut self.0, bytes);
    }

    /// Starts a container, and gives the position to close it with.
    #[inline]
    pub fn open(&mut self) -> usize {
        self.0.as_mut_vec().push(0);
        self.position() - 1
    }

    pub fn close_list(&mut self, head: usize, items: usize) {
        self.close(head, items, [0x90, 0xdc, 0xdd]);
    }

    pub fn close_map(&mut self, head: usize, entries: usize) {
        self.close(head, entries, [0x80, 0xde, 0xdf]);
    }

    fn close(&mut self, head: usize, count: usize, [short, medium, long]: [u8; 3]) {
        let size = (count as u32).to_be_bytes();
        let (marker, size) = match count {
            0..16 => (short | count as u8, &size[4..]),
            16..0x1_0000 => (medium, &size[2..]),
            _ => (long, &size[..]),
        };
        let bytes = self.0.as_mut_vec();
        bytes[head] = marker;
        if !size.is_empty() {
            bytes.splice(head + 1..head + 1, size.iter().copied());
        }
    }

    pub fn finish(self) -> Data {
        let mut bytes = self.0.into_vec();
        bytes.shrink_to_fit();
        Data::from_written(bytes)
    }
}
