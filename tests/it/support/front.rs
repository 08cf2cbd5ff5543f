//! A TCP proxy on loopback, which gives the server behind it TLS, an outage, or a slow line.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
    time::Duration,
};

use rustls::ServerConfig;
use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    Good,
    /// Each connection is closed at once.
    Down,
    /// Each connection stays open, and nothing passes.
    Silent,
    /// What the client sends passes at about half a megabyte a second.
    Slow,
    /// Nothing more passes once the client has sent this many bytes on a connection.
    StallsAfter(u64),
}

/// It serves until it is dropped.
pub struct Front {
    /// `127.0.0.1:PORT`
    pub address: String,
    behind: Arc<Mutex<String>>,
    line: watch::Sender<Line>,
}

impl Front {
    pub fn start(behind: &str, tls: Option<ServerConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (line, receiver) = watch::channel(Line::Good);
        let front = Self {
            address: listener.local_addr().unwrap().to_string(),
            behind: Arc::new(Mutex::new(behind.to_owned())),
            line,
        };
        let (behind, tls) = (front.behind.clone(), tls.map(|tls| Arc::new(tls).into()));
        std::thread::spawn(move || serve(listener, behind, tls, receiver));
        front
    }

    /// Ends the connections that are open.
    pub fn set(&self, line: Line) {
        self.line.send_replace(line);
    }

    /// Ends them too, as a restart of the server would.
    pub fn lead_to(&self, behind: &str) {
        *self.behind.lock().unwrap() = behind.to_owned();
        self.set(Line::Good);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve(
    listener: TcpListener,
    behind: Arc<Mutex<String>>,
    tls: Option<TlsAcceptor>,
    mut line: watch::Receiver<Line>,
) {
    // A small buffer lets the client feel a slow line at once.
    let socket = socket2::SockRef::from(&listener);
    socket.set_recv_buffer_size(64 << 10).unwrap();
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    loop {
        let (client, _) = tokio::select! {
            accepted = listener.accept() => accepted.unwrap(),
            changed = line.changed() => if changed.is_ok() { continue } else { return },
        };
        let mut line = line.clone();
        let now = *line.borrow_and_update();
        let (behind, tls) = (behind.lock().unwrap().clone(), tls.clone());
        let connection = async move {
            client.set_nodelay(true)?;
            match tls {
                None => pass(client, &behind, now).await,
                Some(tls) => match tls.accept(client).into_fallible().await {
                    Ok(secured) => pass(secured, &behind, now).await,
                    // Closing with unread input would reset the connection, and lose the alert.
                    Err((_, mut client)) => io::copy(&mut client, &mut io::sink()).await.map(drop),
                },
            }
        };
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                _ = line.changed() => {}
            }
        });
    }
}

async fn pass(client: impl AsyncRead + AsyncWrite, behind: &str, line: Line) -> io::Result<()> {
    let limit = match line {
        Line::Down => return Ok(()),
        Line::Silent => std::future::pending().await,
        Line::StallsAfter(bytes) => bytes,
        Line::Good | Line::Slow => u64::MAX,
    };
    let server = TcpStream::connect(behind).await?;
    server.set_nodelay(true)?;
    let (mut from_server, mut to_server) = server.into_split();
    let (from_client, mut to_client) = io::split(client);
    let upward = async {
        let (mut from_client, mut buffer) = (from_client.take(limit), vec![0; 16 << 10]);
        while let size @ 1.. = from_client.read(&mut buffer).await? {
            to_server.write_all(&buffer[..size]).await?;
            if line == Line::Slow {
                tokio::time::sleep(Duration::from_micros(2 * size as u64)).await;
            }
        }
        if from_client.limit() == 0 {
            std::future::pending::<()>().await;
        }
        Ok(())
    };
    let downward = async {
        let mut buffer = vec![0; 16 << 10];
        while let size @ 1.. = from_server.read(&mut buffer).await? {
            to_client.write_all(&buffer[..size]).await?;
            to_client.flush().await?;
        }
        to_client.shutdown().await
    };
    tokio::select! {
        outcome = upward => outcome,
        outcome = downward => outcome,
    }
}
