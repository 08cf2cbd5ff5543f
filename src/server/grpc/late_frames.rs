//! Keeps a call that starts just as its connection is sent away from failing the others on it.
//!
//! Once the client answers the PING that follows GOAWAY, h2 ignores new streams, and the client
//! retries them elsewhere. But gRPC's C core opens a stream with a WINDOW_UPDATE, and h2 0.4 takes
//! one for an ignored stream as an error of the whole connection. So it is not shown those.

use std::io;

use bytes::{Buf, BytesMut};
use tokio::io::AsyncRead;
use tokio_util::{
    codec::{Decoder, FramedRead},
    io::StreamReader,
};

const PREFACE_BYTES: usize = 24;
const HEADER_BYTES: usize = 9;
const HEADERS: u8 = 1;
const PING: u8 = 6;
const WINDOW_UPDATE: u8 = 8;
const ACK: u8 = 1;

pub fn without_late_frames(reader: impl AsyncRead) -> impl AsyncRead {
    let filter = Filter {
        passing: PREFACE_BYTES,
        last_stream: 0,
        is_closed: false,
    };
    StreamReader::new(FramedRead::new(reader, filter))
}

struct Filter {
    /// How many bytes there are before the next frame.
    passing: usize,
    last_stream: u32,
    /// To new streams. The server sends no other PING.
    is_closed: bool,
}

impl Decoder for Filter {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        while let Some(&[a, b, c, kind, flags, d, e, f, g]) =
            input.get(self.passing..).and_then(<[u8]>::first_chunk)
        {
            let len = HEADER_BYTES + u32::from_be_bytes([0, a, b, c]) as usize;
            let stream = u32::from_be_bytes([d & 0x7f, e, f, g]);
            match kind {
                HEADERS if !self.is_closed => self.last_stream = self.last_stream.max(stream),
                PING if flags & ACK != 0 => self.is_closed = true,
                WINDOW_UPDATE
                    if self.is_closed && stream > self.last_stream && len == HEADER_BYTES + 4 =>
                {
                    if self.passing > 0 || input.len() < len {
                        break;
                    }
                    input.advance(len);
                    continue;
                }
                _ => {}
            }
            self.passing += len;
        }
        let ready = self.passing.min(input.len());
        self.passing -= ready;
        Ok((ready > 0).then(|| input.split_to(ready)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn only_the_late_update_is_dropped_however_the_bytes_arrive(chunk in 1..120_usize) {
            let frame = |kind, flags, stream| [0, 0, 4, kind, flags, 0, 0, 0, stream, 1, 2, 3, 4];
            let early = [frame(HEADERS, 0, 1), frame(WINDOW_UPDATE, 0, 1), frame(PING, ACK, 0), frame(HEADERS, 0, 3)];
            let start = [&[0; PREFACE_BYTES], early.as_flattened()].concat();
            let end = [frame(WINDOW_UPDATE, 0, 0), frame(WINDOW_UPDATE, 0, 1)].concat();
            let sent = [&start[..], &frame(WINDOW_UPDATE, 0, 3), &end].concat();
            let reader = StreamReader::new(futures_util::stream::iter(sent.chunks(chunk).map(io::Result::Ok)));
            let mut shown = Vec::new();
            crate::runtime::block_on(async { Ok(tokio::io::copy(&mut without_late_frames(reader), &mut shown).await?) }).unwrap();
            prop_assert_eq!(shown, [start, end].concat());
        }
    }
}
