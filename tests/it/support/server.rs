//! Runs `olmcat serve` for a test, and makes clients for it.
//!
//! Tests run side by side, so none may count on a port being free. A server either gets port 0 and
//! logs the one that it was given, or takes a [`ReservedPort`].

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use futures_util::TryStreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};
use tonic::{
    Code, Streaming,
    transport::{Channel, Endpoint},
};

use super::{DEADLINE, Desk, eventually, in_time};
use crate::api::{self, registry_client::RegistryClient};

pub type Client = RegistryClient<Channel>;

/// A port that refuses connections, and that the kernel gives to no other test while this exists.
///
/// Its socket is bound but does not listen. Linux lets a server that is told the address listen
/// there all the same, because both sockets have `SO_REUSEADDR`.
pub struct ReservedPort(TcpSocket);

impl ReservedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }
}

/// A server's process, which is killed when this is dropped.
pub struct Server {
    pub child: Child,
    /// Where it serves gRPC.
    pub address: String,
    log: Arc<Mutex<String>>,
}

impl Desk {
    /// Runs `olmcat serve` with these arguments, and waits until it has loaded its catalog.
    pub async fn serve(&self, args: &str) -> Server {
        Server::start(&mut self.command(&format!("serve {args} --listen 127.0.0.1:0"))).await
    }

    /// Starts a server that reads its catalog from stdin, and waits until it listens. It stays in
    /// its first load until the test closes that pipe, and it logs no address before then.
    pub async fn serve_stdin(&self, port: &ReservedPort) -> Server {
        let mut command = self.command(&format!("serve - --listen {}", port.address()));
        let mut server = Server::spawn(command.stdin(Stdio::piped()));
        server.address = port.address();
        eventually("the server listened", async || {
            server.assert_running();
            server.endpoint().connect().await.is_ok()
        })
        .await;
        server
    }
}

impl Server {
    /// Starts the process and collects its log, but waits for nothing and knows no address yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let log = Arc::<Mutex<String>>::default();
        let shared_log = log.clone();
        std::thread::spawn(move || {
            for line in stderr.lines().map_while(Result::ok) {
                *shared_log.lock().unwrap() += &format!("{line}\n");
            }
        });
        Self {
            child,
            address: String::new(),
            log,
        }
    }

    /// Starts the process, and waits until it says on which port it serves.
    pub async fn start(command: &mut Command) -> Self {
        let mut server = Self::spawn(command);
        let line = server.logged("Serving ").await;
        let (_, port) = line.rsplit_once(':').unwrap();
        // In a JSON log, the end of the object follows the port.
        let port = port.trim_end_matches(['"', '}']);
        server.address = format!("127.0.0.1:{port}");
        server
    }

    fn assert_running(&mut self) {
        let exit = self.child.try_wait().unwrap();
        assert!(exit.is_none(), "the server ended: {}", self.log());
    }

    /// Waits for a line with these words, and returns what follows them in the first such line.
    pub async fn logged(&mut self, words: &str) -> String {
        eventually(&format!("the server said {words:?}"), async || {
            self.assert_running();
            self.log().contains(words)
        })
        .await;
        let log = self.log();
        let (_, rest) = log.split_once(words).unwrap();
        rest.lines().next().unwrap().to_owned()
    }

    /// All that it has written to stderr so far.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn endpoint(&self) -> Endpoint {
        let endpoint = Endpoint::from_shared(format!("http://{}", self.address)).unwrap();
        endpoint.connect_timeout(DEADLINE).timeout(DEADLINE)
    }

    /// Opens a new connection.
    pub async fn channel(&self) -> Channel {
        self.endpoint().connect().await.unwrap()
    }

    /// A client on a new connection, which takes messages of up to 4 MiB, as OLM does.
    pub async fn client(&self) -> Client {
        RegistryClient::new(self.channel().await)
    }

    /// A client whose streams stall unless they are read.
    pub async fn slow_client(&self) -> Client {
        let endpoint = self
            .endpoint()
            .initial_stream_window_size(1024)
            .initial_connection_window_size(1 << 30);
        RegistryClient::new(endpoint.connect().await.unwrap())
    }

    /// The head of the package's first channel by name. It is empty if there is no such package.
    pub async fn head(&self, package: &str) -> String {
        let mut head = String::new();
        eventually(&format!("GetPackage answered for {package}"), async || {
            let name = package.to_owned();
            let mut client = self.client().await;
            match client.get_package(api::GetPackageRequest { name }).await {
                Ok(package) => head = package.into_inner().channels.remove(0).csv_name,
                Err(status) if status.code() == Code::NotFound => {}
                // tonic fails a call that meets a GOAWAY, which gRPC's own clients send again.
                Err(_) => return false,
            }
            true
        })
        .await;
        head
    }

    /// Waits until the package has that head. An empty `head` stands for a package that is not served.
    pub async fn reaches(&self, package: &str, head: &str) {
        eventually(&format!("the head of {package} was {head:?}"), async || {
            self.head(package).await == head
        })
        .await;
    }

    /// The text at a path of its HTTP port.
    pub async fn get(&mut self, path: &str) -> String {
        let address = self.logged("Browse it at http://").await;
        http_get(TcpStream::connect(address).await.unwrap(), path).await
    }

    /// The value of a metric. `name` lacks the prefix, and has any labels.
    pub async fn metric(&mut self, name: &str) -> usize {
        let (text, start) = (self.get("/metrics").await, format!("olmcat_{name} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&start));
        value
            .unwrap_or_else(|| panic!("no {name} in {text}"))
            .parse()
            .unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Calls ListBundles, and returns when the answer has begun.
pub async fn start_listing(client: &mut Client) -> Streaming<api::Bundle> {
    let answer = client.list_bundles(api::ListBundlesRequest {}).await;
    answer.unwrap().into_inner()
}

/// Calls ListBundles, and reads the whole answer.
pub async fn listing(client: &mut Client) -> Vec<api::Bundle> {
    let stream = start_listing(client).await;
    let bundles = in_time("the listing ended", stream.try_collect()).await;
    bundles.unwrap()
}

/// Makes one request on a connection, and gives the whole response.
pub async fn http_get(mut stream: impl AsyncRead + AsyncWrite + Unpin, path: &str) -> String {
    let (request, mut response) = (format!("GET {path} HTTP/1.0\r\n\r\n"), String::new());
    stream.write_all(request.as_bytes()).await.unwrap();
    in_time("the response ended", stream.read_to_string(&mut response))
        .await
        .unwrap();
    response
}
