//! Sends HTTP requests, and gives up on one only if its connection falls silent.
//!
//! It puts hyper's parts together itself, because it needs the socket. The kernel would otherwise take
//! megabytes of an upload at once, and a slow link would look silent while those drain.

use std::{
    cell::LazyCell,
    io::{self, Read},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Uri, header};
use http_body::Frame;
use http_body_util::{BodyExt, Empty, StreamBody, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, client::conn::http1};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::ClientConfig;
use socket2::SockRef;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt};
use url::{Origin, Position, Url};

use super::trust::Trust;
use crate::{
    oci::blob::Blob,
    runtime::{NoRuntime, Runtime},
};

/// An upload is read and handed to the kernel in pieces of this size.
const CHUNK_BYTES: u32 = 64 << 10;
/// Nothing attends to a connection between requests, so one that has rested longer is not trusted.
const LONGEST_REST: Duration = Duration::from_secs(2);
const MOST_REDIRECTS: usize = 10;

type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Response = http::Response<Incoming>;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Blob>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
        }
    }

    /// A text that no header can hold is left out, and the server then says what it misses.
    pub fn header(mut self, name: header::HeaderName, text: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(text) {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn body(self, blob: Blob, media_type: &str) -> Self {
        let body = Some(blob);
        Self { body, ..self }.header(header::CONTENT_TYPE, media_type)
    }
}

/// The text of one header of a response.
pub fn header_text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Where the `Location` header of the answer to `url` leads.
pub fn location(response: &Response, url: &Url) -> Option<Url> {
    let next = url.join(header_text(response, "location")?).ok()?;
    ["http", "https"].contains(&next.scheme()).then_some(next)
}

struct Connection {
    origin: Origin,
    sender: http1::SendRequest<Body>,
    last_use: Instant,
}

type MakeConfig = Box<dyn FnOnce() -> Arc<ClientConfig> + Send>;

/// Its methods block, so they must not be called from async code.
pub struct Transport {
    runtime: Runtime,
    /// Reading the system's authorities takes time, and an image in the cache needs none of them.
    tls: LazyCell<Arc<ClientConfig>, MakeConfig>,
    proxies: Matcher,
    silence: Duration,
    open: Vec<Connection>,
}

impl Transport {
    pub fn new(trust: Trust, verifies: bool, silence: Duration) -> Result<Self, NoRuntime> {
        Ok(Self {
            runtime: Runtime::new()?,
            tls: LazyCell::new(Box::new(move || trust.config(verifies).into())),
            proxies: Matcher::from_env(),
            silence,
            open: Vec::new(),
        })
    }

    /// Follows redirects, and leaves `request` as it was last sent. Credentials go to no other origin.
    pub fn send(&mut self, request: &mut Request) -> Result<Response, BoxError> {
        for _ in 0..MOST_REDIRECTS {
            let response = self.runtime.clone().block_on(self.send_once(request))?;
            let is_redirect = match response.status().as_u16() {
                301..=303 => request.method.is_safe(),
                status => matches!(status, 307 | 308),
            };
            let Some(next) = location(&response, &request.url).filter(|_| is_redirect) else {
                return Ok(response);
            };
            if next.origin() != request.url.origin() {
                // The only POST with a body is the form that holds an identity token.
                if request.method == Method::POST && request.body.is_some() {
                    return Ok(response);
                }
                request.headers.remove(header::AUTHORIZATION);
            }
            request.url = next;
        }
        Err(format!("it redirects more than {MOST_REDIRECTS} times").into())
    }

    /// The next piece of a body, or nothing at its end.
    pub fn next_chunk(&self, response: &mut Response) -> Result<Option<Bytes>, BoxError> {
        let frame = self.runtime.block_on(response.body_mut().frame());
        Ok(frame.transpose()?.and_then(|frame| frame.into_data().ok()))
    }

    async fn send_once(&mut self, request: &Request) -> Result<Response, BoxError> {
        let url = &request.url;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let server: Uri = format!("{}://{host}", url.scheme()).parse()?;
        let proxy = self.proxies.intercept(&server);
        let mut target = url[Position::BeforePath..Position::AfterQuery].to_owned();
        let mut message = http::Request::builder()
            .method(&request.method)
            .header(header::HOST, host)
            .header(
                header::USER_AGENT,
                concat!("olmcat/", env!("CARGO_PKG_VERSION")),
            );
        // A proxy is given a plain request whole. One with TLS goes through a tunnel.
        if let Some(proxy) = proxy.as_ref().filter(|_| url.scheme() == "http") {
            target.insert_str(0, &format!("http://{host}"));
            if let Some(login) = proxy.basic_auth() {
                message = message.header(header::PROXY_AUTHORIZATION, login);
            }
        }
        if !request.method.is_safe() {
            let size = request.body.as_ref().map_or(0, |blob| blob.size);
            message = message.header(header::CONTENT_LENGTH, size);
        }
        let mut message = message.uri(target).body(body_of(request)?)?;
        message.headers_mut().extend(request.headers.clone());

        let origin = url.origin();
        let mut sender = match self.take_open(&origin).await {
            Some(sender) => sender,
            None => self.connect(server, proxy).await?,
        };
        let response = sender.send_request(message).await?;
        self.open.push(Connection {
            origin,
            sender,
            last_use: Instant::now(),
        });
        Ok(response)
    }

    async fn take_open(&mut self, origin: &Origin) -> Option<http1::SendRequest<Body>> {
        self.open
            .retain(|open| open.last_use.elapsed() < LONGEST_REST);
        let place = self.open.iter().position(|open| open.origin == *origin)?;
        let sender = self.open.swap_remove(place).sender;
        // The connection's task gets a turn, in which it sees whether the server has closed its end.
        tokio::task::yield_now().await;
        sender.is_ready().then_some(sender)
    }

    async fn connect(
        &self,
        server: Uri,
        proxy: Option<Intercept>,
    ) -> Result<http1::SendRequest<Body>, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tcp = tcp.map_response(|stream: TokioIo<TcpStream>| {
            // Without this, uploads still work, and only a slow one may be taken for silent.
            let _ = SockRef::from(stream.inner()).set_tcp_notsent_lowat(2 * CHUNK_BYTES);
            stream
        });
        let to_proxy = HttpsConnector::from((tcp.clone(), self.tls.clone()));
        let dial = tower::service_fn(move |server: Uri| {
            let (tcp, to_proxy, proxy) = (tcp.clone(), to_proxy.clone(), proxy.clone());
            async move {
                let Some(proxy) = proxy else {
                    return Ok(MaybeHttpsStream::Http(tcp.oneshot(server).await?));
                };
                if server.scheme_str() == Some("http") {
                    return to_proxy.oneshot(proxy.uri().clone()).await;
                }
                let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                Ok::<_, BoxError>(tunnel.oneshot(server).await?)
            }
        });
        let mut connector = TimeoutConnector::new(HttpsConnector::from((dial, self.tls.clone())));
        connector.set_connect_timeout(Some(self.silence));
        connector.set_read_timeout(Some(self.silence));
        connector.set_write_timeout(Some(self.silence));
        connector.set_reset_reader_on_write(true);
        let (sender, connection) = http1::handshake(connector.oneshot(server).await?).await?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

fn body_of(request: &Request) -> io::Result<Body> {
    let Some(blob) = &request.body else {
        return Ok(Empty::new().map_err(|never| match never {}).boxed_unsync());
    };
    let mut reader = blob.open()?;
    let next_chunk = move || {
        let mut chunk = Vec::new();
        let mut piece = reader.by_ref().take(CHUNK_BYTES.into());
        match piece.read_to_end(&mut chunk) {
            Ok(0) => None,
            outcome => Some(outcome.map(|_| Frame::data(chunk.into()))),
        }
    };
    let chunks = futures_util::stream::iter(std::iter::from_fn(next_chunk));
    Ok(StreamBody::new(chunks).boxed_unsync())
}
