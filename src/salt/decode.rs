//! Turns the bytes of a file into text. Every reader of a file starts here, so none of them sees a byte-order mark.

use std::io::{self, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// `source` as UTF-8, without its byte-order mark. Bytes that are not valid UTF-8 may pass through.
pub fn stream<R: Read>(mut source: R) -> io::Result<impl Read + use<R>> {
    let mut start = Vec::new();
    source.by_ref().take(4).read_to_end(&mut start)?;
    let unmarked = match start[..] {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => {
            let advice = "it is in UTF-32; convert it with `iconv -f UTF-32 -t UTF-8`";
            return Err(io::Error::new(io::ErrorKind::InvalidData, advice));
        }
        // Some Windows tools write UTF-16 without a mark, and its zero bytes give it away.
        [1..0x80, 0, ..] => Some(UTF_16LE),
        [0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    };
    Ok(DecodeReaderBytesBuilder::new().encoding(unmarked).strip_bom(true).build(io::Cursor::new(start).chain(source)))
}

/// All of `source`, with U+FFFD for bytes that are not text.
pub fn text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream(source)?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn marked_text_and_unmarked_utf_16_read_alike() {
        for mark in ["", "\u{feff}"] {
            let saved = format!("{mark}a: é\n");
            let wide = |bytes: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
            for bytes in [saved.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                assert_eq!(text(&bytes[..]).ok().as_deref(), Some("a: é\n"), "{bytes:?}");
            }
        }
    }

    #[test]
    fn utf_32_is_refused_with_a_remedy() {
        let bytes: Vec<u8> = "\u{feff}a".chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect();
        assert!(text(&bytes[..]).is_err_and(|error| error.to_string().contains("iconv")));
    }
}
