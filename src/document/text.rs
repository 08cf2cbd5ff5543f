//! Makes text of bytes. Every reader does that through this module, and so accepts the same files.

use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::{Error, Part};
use crate::finding::{Code, Span};

pub(super) type Decoder<R> = DecodeReaderBytes<R, Vec<u8>>;

/// Reads `bytes` as UTF-8, from whichever encoding their byte-order mark names.
///
/// Bytes that ought to be UTF-8 already are passed on unchecked. The decoder would replace a bad
/// one in silence, whereas [`check_utf8`] names its line.
pub(super) fn decoder<R: Read>(bytes: R) -> Decoder<R> {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// The text in `bytes`, without a check that it is valid.
pub fn to_utf8(bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    decoder(bytes)
        .read_to_end(&mut text)
        .expect("reading from memory cannot fail");
    text
}

/// The text of a whole file. The error gives the first line that is not text.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    String::from_utf8(to_utf8(bytes))
        .map_err(|error| not_utf8(error.as_bytes(), error.utf8_error().valid_up_to(), 1))
}

/// The text of a file's first bytes, which may end in the middle of a character.
///
/// What is not text becomes U+FFFD, so the result is only good for guessing what the file is.
pub fn decode_start(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&to_utf8(bytes)).into_owned()
}

/// Checks a piece of the [`decoder`]'s output that starts on line `first_line` of its file.
pub(super) fn check_utf8(bytes: &[u8], first_line: usize) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| not_utf8(bytes, error.valid_up_to(), first_line))
}

fn not_utf8(bytes: &[u8], offset: usize, first_line: usize) -> Error {
    let part = Part {
        text: &String::from_utf8_lossy(bytes),
        span: Span {
            line: first_line,
            ..Span::default()
        },
    };
    part.error(Code::Syntax, "this is not UTF-8 text", offset)
}
