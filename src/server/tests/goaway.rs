//! What happens around a GOAWAY, as a client sees it that writes its own HTTP/2 frames.

use futures_util::FutureExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Running, on_a_stopped_clock};

// These are the types of frame.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;

// These are the flags of a frame.
const ACK: u8 = 1;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u8, payload: &[u8]) -> Vec<u8> {
    let length = u8::try_from(payload.len()).unwrap();
    let header = [0, 0, length, kind, flags, 0, 0, 0, stream];
    [&header, payload].concat()
}

fn ping_ack(payload: &[u8]) -> Vec<u8> {
    frame(PING, ACK, 0, payload)
}

/// Starts a ListPackages call as gRPC's C core does: with its headers, then room for the answer.
fn start_call(stream: u8) -> Vec<u8> {
    // In HPACK, this is the method POST, the scheme http, and the path.
    let headers = b"\x83\x86\x04\x1a/api.Registry/ListPackages";
    let mut frames = frame(HEADERS, END_HEADERS, stream, headers);
    frames.extend(frame(WINDOW_UPDATE, 0, stream, &4096_u32.to_be_bytes()));
    frames
}

/// Sends the call's request, which is an empty message.
fn finish_call(stream: u8) -> Vec<u8> {
    frame(DATA, END_STREAM, stream, &[0; 5])
}

/// A connection on which no answer is sent before the stream's WINDOW_UPDATE has reached h2.
struct Connection(TcpStream);

impl Connection {
    async fn open(server: &Running) -> Self {
        let mut connection = Self(server.connect().await);
        let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
        let initial_window_of_zero = frame(SETTINGS, 0, 0, &[0, 4, 0, 0, 0, 0]);
        connection.send([preface, initial_window_of_zero]).await;
        // This is the last frame of the server's side of the handshake.
        connection.next(WINDOW_UPDATE).await;
        connection
    }

    async fn send<const N: usize>(&mut self, frames: [Vec<u8>; N]) {
        self.0.write_all(&frames.concat()).await.unwrap();
    }

    /// Returns the payload of the next frame of that type.
    async fn next(&mut self, kind: u8) -> Vec<u8> {
        loop {
            let mut header = [0; 9];
            self.0.read_exact(&mut header).await.unwrap();
            let length = u32::from_be_bytes([0, header[0], header[1], header[2]]);
            let mut payload = vec![0; length as usize];
            self.0.read_exact(&mut payload).await.unwrap();
            if header[3] == kind {
                return payload;
            }
        }
    }

    async fn assert_answered(&mut self) {
        let packages = self.next(DATA).await;
        assert!(String::from_utf8_lossy(&packages).contains("p0"));
    }
}

#[test]
fn a_connection_that_is_still_being_set_up_gets_no_goaway() {
    on_a_stopped_clock(async {
        let server = Running::new(1);
        let mut connection = Connection::open(&server).await;
        server.change_catalog();
        server.catch_up().await;
        let mut goaway = Box::pin(connection.next(GOAWAY));
        assert!((&mut goaway).now_or_never().is_none());
        server.pass_seconds(2).await;
        goaway.await;
    });
}

/// If this passes without `late_frames`, h2 has been mended and that module can go.
#[test]
fn a_call_that_comes_too_late_does_not_fail_an_earlier_one() {
    on_a_stopped_clock(async {
        let server = Running::new(1);
        let mut connection = Connection::open(&server).await;
        connection.send([start_call(1)]).await;
        server.change_catalog();
        let ping = connection.next(PING).await;
        let frames = [ping_ack(&ping), start_call(3), finish_call(1)];
        connection.send(frames).await;
        connection.assert_answered().await;
    });
}

#[test]
fn a_stray_ping_acknowledgement_stalls_no_call() {
    on_a_stopped_clock(async {
        let server = Running::new(1);
        // Another connection shows what the server's own PING holds.
        let mut other = Connection::open(&server).await;
        other.send([start_call(1)]).await;
        server.change_catalog();
        let servers_ping = other.next(PING).await;

        for payload in [b"whatever", &servers_ping[..]] {
            let mut connection = Connection::open(&server).await;
            let frames = [ping_ack(payload), start_call(1), finish_call(1)];
            connection.send(frames).await;
            connection.assert_answered().await;
        }
    });
}

#[test]
fn a_stray_ping_acknowledgement_after_goaway_stalls_no_call_that_is_in_time() {
    on_a_stopped_clock(async {
        let server = Running::new(1);
        let mut connection = Connection::open(&server).await;
        connection.send([start_call(1)]).await;
        server.change_catalog();
        connection.next(PING).await;
        let frames = [ping_ack(b"whatever"), start_call(3), finish_call(3)];
        connection.send(frames).await;
        connection.assert_answered().await;
    });
}
