//! Makes the body of a response on a thread of its own, as the client reads it.

use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
    time::Duration,
};

use axum::body::Body;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, mpsc},
};

use crate::{
    index::{self, Index},
    load::Snapshot,
};

/// A client that reads nothing for this long is cut off, so that it gives up its thread.
const LONGEST_STALL: Duration = Duration::from_secs(30);
const CHUNK_BYTES: usize = 64 << 10;

/// A function that writes a body from an index.
pub trait Writer:
    FnOnce(&Index, &mut dyn Write) -> Result<(), index::Error> + Send + 'static
{
}

impl<F: FnOnce(&Index, &mut dyn Write) -> Result<(), index::Error> + Send + 'static> Writer for F {}

/// What the exporting thread sends to the response.
enum Piece {
    Chunk(Bytes),
    End,
}

/// The `permit` is held until the body is written, or the client has gone.
pub fn start(
    snapshot: Arc<Snapshot>,
    permit: Option<OwnedSemaphorePermit>,
    is_compressed: bool,
    write: impl Writer,
) -> Body {
    let (sender, receiver) = mpsc::channel(1);
    let stream = snapshot.streams.token();
    let pipe = Pipe {
        sender,
        runtime: Handle::current(),
        snapshot,
    };
    tokio::task::spawn_blocking(move || {
        // The client learns of a failure from the end of the body, which is then an error.
        let _ = export(&pipe, is_compressed, write);
        drop((permit, stream));
    });
    body(receiver)
}

/// The body of an answer to HEAD. It states no length, as an empty one would.
pub fn none() -> Body {
    body(mpsc::channel(1).1)
}

/// A body that lacks its [`Piece::End`] ends in an error, so that half a catalog never looks whole.
fn body(mut receiver: mpsc::Receiver<Piece>) -> Body {
    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|piece| match piece {
            Some(Piece::Chunk(bytes)) => Some(Ok(bytes)),
            Some(Piece::End) => None,
            None => Some(Err(io::Error::other("the export was cut short"))),
        })
    });
    Body::from_stream(chunks)
}

fn export(pipe: &Pipe, is_compressed: bool, write: impl Writer) -> Result<(), index::Error> {
    let index = &pipe.snapshot.index;
    let mut out = BufWriter::with_capacity(CHUNK_BYTES, pipe);
    let outcome = if is_compressed {
        write_compressed(index, &mut out, write)
    } else {
        write(index, &mut out)
    };
    let outcome = outcome.and_then(|()| Ok(out.flush()?));
    // A buffer that is dropped whole writes once more, and would wait again for a stalled client.
    drop(out.into_parts());
    outcome?;
    Ok(pipe.send(Piece::End)?)
}

fn write_compressed(
    index: &Index,
    out: impl Write,
    write: impl Writer,
) -> Result<(), index::Error> {
    let mut buffered = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    write(index, &mut buffered)?;
    let encoder = buffered.into_inner().map_err(io::Error::from)?;
    encoder.finish()?;
    Ok(())
}

/// Lets a blocking thread write to the response. A write fails once the client has gone or
/// stalled, or the snapshot's streams are cut.
struct Pipe {
    sender: mpsc::Sender<Piece>,
    runtime: Handle,
    snapshot: Arc<Snapshot>,
}

impl Pipe {
    fn send(&self, piece: Piece) -> io::Result<()> {
        let sending = self.sender.send_timeout(piece, LONGEST_STALL);
        let sending = self.snapshot.cut.run_until_cancelled(sending);
        match self.runtime.block_on(sending) {
            Some(Ok(())) => Ok(()),
            Some(Err(_)) | None => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

impl Write for &Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.send(Piece::Chunk(Bytes::copy_from_slice(chunk)))?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
