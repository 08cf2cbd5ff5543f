//! Keeps a call that starts just after GOAWAY from failing the other calls on its connection.
//!
//! h2 follows GOAWAY with a PING. Once the client has acknowledged that, h2 ignores new streams,
//! and the client retries them on a new connection. But gRPC's C core sends a WINDOW_UPDATE for
//! each stream that it opens. h2 0.4.21 ignores the HEADERS, DATA and RST_STREAM of a late stream,
//! yet takes its WINDOW_UPDATE for an error of the whole connection (see `recv_window_update` in
//! its `proto/streams/streams.rs`). This filter drops those frames before h2 reads them.
//!
//! It must start to drop them exactly when h2 starts to ignore new streams. If it started earlier,
//! calls that h2 accepts would never get room for their answers.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use bytes::{Buf, BytesMut};
use tokio::io::AsyncRead;
use tokio_util::{
    codec::{Decoder, FramedRead},
    io::StreamReader,
};

/// A client sends a fixed text of this length before its first frame.
const PREFACE_BYTES: usize = 24;
const HEADER_BYTES: usize = 9;
const WINDOW_UPDATE_BYTES: usize = 4;

// These are the types of frame that matter here, and the flag of a PING that answers another.
const HEADERS: u8 = 1;
const PING: u8 = 6;
const WINDOW_UPDATE: u8 = 8;
const ACK: u8 = 1;

/// The payload of the PING that h2 sends after GOAWAY. h2 does not export it, but the server's
/// tests answer the real PING, so they fail if it changes.
const GOAWAY_PING: [u8; 8] = [0x0b, 0x7b, 0xa2, 0xf0, 0x8b, 0x9b, 0xfe, 0x54];

/// Passes on what a client sends, less the late frames. The caller sets `has_sent_goaway` when it
/// tells h2 to shut the connection down.
pub fn without_late_frames(reader: impl AsyncRead, has_sent_goaway: &AtomicBool) -> impl AsyncRead {
    let filter = Filter {
        has_sent_goaway,
        cleared: PREFACE_BYTES,
        last_stream: 0,
        ignores_new_streams: false,
    };
    StreamReader::new(FramedRead::new(reader, filter))
}

struct FrameHeader {
    payload_bytes: usize,
    kind: u8,
    flags: u8,
    stream: u32,
}

impl FrameHeader {
    /// Splits `bytes` into a header and what follows it, unless the header is incomplete.
    fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        const RESERVED_BIT: u32 = 1 << 31;
        let (mut fields, rest) = bytes.split_at_checked(HEADER_BYTES)?;
        let header = Self {
            payload_bytes: fields.get_uint(3) as usize,
            kind: fields.get_u8(),
            flags: fields.get_u8(),
            stream: fields.get_u32() & !RESERVED_BIT,
        };
        Some((header, rest))
    }

    fn is_ping_ack(&self) -> bool {
        self.kind == PING && self.flags & ACK != 0 && self.payload_bytes == GOAWAY_PING.len()
    }
}

struct Filter<'a> {
    has_sent_goaway: &'a AtomicBool,
    /// This many bytes of input go to h2 as they are, and then the next frame starts. Some of them
    /// may not have arrived yet.
    cleared: usize,
    /// The highest stream that the client opened in time.
    last_stream: u32,
    /// Whether h2 does so, once it has read the bytes that are cleared.
    ignores_new_streams: bool,
}

impl Filter<'_> {
    /// A WINDOW_UPDATE of the wrong size is passed on, for h2 to refuse.
    fn is_late(&self, header: &FrameHeader) -> bool {
        self.ignores_new_streams
            && header.kind == WINDOW_UPDATE
            && header.stream > self.last_stream
            && header.payload_bytes == WINDOW_UPDATE_BYTES
    }

    /// Clears or drops frames, until the next one needs more input or has to wait its turn.
    fn examine(&mut self, input: &mut BytesMut) {
        while let Some((header, rest)) = input.get(self.cleared..).and_then(FrameHeader::split) {
            let frame_bytes = HEADER_BYTES + header.payload_bytes;
            let payload = rest.get(..header.payload_bytes);
            if self.is_late(&header) {
                // A frame can be dropped only when it is whole, and at the front of the input.
                if self.cleared > 0 || payload.is_none() {
                    return;
                }
                input.advance(frame_bytes);
                continue;
            }
            if header.is_ping_ack() && self.has_sent_goaway.load(Ordering::Relaxed) {
                let Some(payload) = payload else { return };
                self.ignores_new_streams |= payload == GOAWAY_PING;
            } else if header.kind == HEADERS && !self.ignores_new_streams {
                self.last_stream = self.last_stream.max(header.stream);
            }
            self.cleared += frame_bytes;
        }
    }
}

impl Decoder for Filter<'_> {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        self.examine(input);
        let ready = self.cleared.min(input.len());
        self.cleared -= ready;
        Ok((ready > 0).then(|| input.split_to(ready)))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;
    use tokio::io::AsyncReadExt;

    use super::*;

    fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
        let header = [0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream];
        [&header, payload].concat()
    }

    async fn filtered(sent: &[u8], chunk_bytes: usize, has_sent_goaway: bool) -> Vec<u8> {
        let chunks = stream::iter(sent.chunks(chunk_bytes).map(io::Result::Ok));
        let has_sent_goaway = AtomicBool::new(has_sent_goaway);
        let mut filter = without_late_frames(StreamReader::new(chunks), &has_sent_goaway);
        let mut passed = Vec::new();
        filter.read_to_end(&mut passed).await.unwrap();
        passed
    }

    #[tokio::test]
    async fn only_the_late_update_is_dropped_however_the_bytes_arrive() {
        let headers = |stream| frame(HEADERS, 0, stream, b"abc");
        let update = |stream| frame(WINDOW_UPDATE, 0, stream, &[1, 2, 3, 4]);
        let before = [
            vec![0; PREFACE_BYTES],
            frame(PING, ACK, 0, b"whatever"),
            frame(PING, 0, 0, &GOAWAY_PING),
            headers(1),
            update(1),
            frame(PING, ACK, 0, &GOAWAY_PING),
            headers(3),
        ]
        .concat();
        let after = [update(0), update(1)].concat();
        let sent = [&before[..], &update(3), &after].concat();
        let without_late = [before, after].concat();

        for chunk_bytes in 1..=sent.len() {
            assert_eq!(filtered(&sent, chunk_bytes, true).await, without_late);
            assert_eq!(filtered(&sent, chunk_bytes, false).await, sent);
        }
    }
}
