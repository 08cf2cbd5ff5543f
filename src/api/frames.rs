//! Builds gRPC messages as they go on the wire. Protobuf fields may come in any order, so a stored
//! message is completed by appending to it, without decoding it.

use std::ops::Range;

use prost::{Message, encoding};

/// The fields of `api.Bundle` that are not stored in its summary, with their protobuf numbers.
#[derive(Clone, Copy)]
pub enum Field {
    ChannelName = 3,
    CsvJson = 4,
    Object = 5,
    SkipRange = 10,
    Replaces = 13,
    Skips = 14,
}

/// A sequence of gRPC messages, each with its length in front. Only the last one can be added to.
#[derive(Default)]
pub struct Frames {
    bytes: Vec<u8>,
    /// Where the last message's prefix starts.
    last: usize,
}

/// The prefix is one byte that tells of compression, and four for the length.
const PREFIX: usize = 5;

impl Frames {
    /// The bytes of the one message that `frames` hold.
    pub fn only_message(frames: &[u8]) -> &[u8] {
        &frames[PREFIX..]
    }

    /// Encodes a message and adds it.
    pub fn push(&mut self, message: &impl Message) {
        self.push_encoded(&message.encode_to_vec());
    }

    /// Adds a message that is encoded already, and has no prefix.
    pub fn push_encoded(&mut self, message: &[u8]) {
        self.last = self.bytes.len();
        self.bytes.extend([0; PREFIX]);
        self.bytes.extend_from_slice(message);
        self.set_length();
    }

    /// Adds a text field to the last message, and returns where the text lies among all the bytes.
    /// An empty text adds nothing.
    pub fn append(&mut self, field: Field, text: &[u8]) -> Range<usize> {
        self.add(field, text.len(), |bytes| bytes.extend_from_slice(text));
        self.bytes.len() - text.len()..self.bytes.len()
    }

    /// Adds a field to the last message whose text is a copy of what [`Frames::append`] added.
    pub fn repeat(&mut self, field: Field, text: Range<usize>) {
        self.add(field, text.len(), |bytes| bytes.extend_from_within(text));
    }

    fn add(&mut self, field: Field, len: usize, write: impl FnOnce(&mut Vec<u8>)) {
        if len > 0 {
            let wire_type = encoding::WireType::LengthDelimited;
            encoding::encode_key(field as u32, wire_type, &mut self.bytes);
            encoding::encode_varint(len as u64, &mut self.bytes);
            write(&mut self.bytes);
            self.set_length();
        }
    }

    /// The size of the last message without its prefix, which is what a client's limit applies to.
    pub fn last_len(&self) -> usize {
        self.bytes.len() - self.last - PREFIX
    }

    /// Removes the last message. Another must be pushed before a field is added.
    pub fn pop(&mut self) {
        self.bytes.truncate(self.last);
    }

    /// Makes room for this many more bytes.
    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// The bytes of all messages, with their prefixes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_bytes(self) -> bytes::Bytes {
        self.bytes.into()
    }

    fn set_length(&mut self) {
        let len = u32::try_from(self.last_len()).unwrap_or(u32::MAX);
        self.bytes[self.last + 1..self.last + PREFIX].copy_from_slice(&len.to_be_bytes());
    }
}
