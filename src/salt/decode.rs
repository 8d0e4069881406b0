//! Turns the bytes of a file into text. Every reader of a file starts here, so none of them sees a byte-order mark.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `source` as UTF-8, without its byte-order mark. Bytes that are not valid UTF-8 may pass through.
pub fn stream<R: Read>(source: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().strip_bom(true).build(source)
}

/// All of `source`, with U+FFFD for bytes that are not text.
pub fn text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream(source).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_is_dropped() {
        let marked = "\u{feff}a: é\n";
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for bytes in ["a: é\n".into(), marked.into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(text(&bytes[..]).ok().as_deref(), Some("a: é\n"), "{bytes:?}");
        }
    }
}
