//! A small image registry on loopback, with as much of the distribution specification as olmcat uses.
//!
//! Like a real one, it refuses a blob with a wrong digest, a manifest whose parts it lacks, and a token for
//! another repository. A test can make it fail, and can count the requests that it got.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::DefaultBodyLimit,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::StreamExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// It serves until the test's process ends.
pub struct Registry {
    /// `127.0.0.1:PORT`
    pub address: String,
    state: Arc<Mutex<State>>,
}

/// A way for one request to go wrong.
#[derive(Clone)]
pub enum Fault {
    /// The request is not carried out, and the answer has this status.
    Status(u16),
    /// The connection breaks after half of the answer.
    CutOff,
    /// The answer has the right size, and wrong content.
    Corrupt,
    /// Nothing more comes after half of the answer.
    Stall,
    /// The answer is 429, with this `Retry-After`.
    RetryAfter(&'static str),
    /// The client is sent to this URL, with a 307.
    Redirect(String),
    /// The answer is 202, with this `Location` to upload to.
    UploadTo(String),
}

#[derive(Default)]
struct State {
    address: String,
    /// The `user:password` that a token requires. Without one, no request needs a token.
    login: Option<String>,
    /// If it is set, `login` is a token that must come in a form, as OAuth 2 has it.
    speaks_oauth: bool,
    /// A header that answers go without, except that which opens an upload.
    left_out: Option<&'static str>,
    /// The address of the server that requests for blobs are sent on to.
    storage: Option<String>,
    logins_seen: usize,
    /// The scope of each token that was handed out.
    tokens: HashMap<String, String>,
    /// Blobs and manifests by their URL path. A manifest is here under its tag and under its digest.
    content: HashMap<String, Bytes>,
    /// Each fault waits for the next request whose line starts with its text.
    faults: Vec<(String, Fault)>,
    /// The line of each request, such as `GET /v2/name/manifests/v1`.
    requests: Vec<String>,
}

struct Request {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl Registry {
    /// Starts a registry that anyone may read and write.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(Mutex::new(State {
            address: address.clone(),
            ..State::default()
        }));
        let shared = state.clone();
        std::thread::spawn(move || serve(listener, shared));
        Self { address, state }
    }

    /// Starts a registry that wants a bearer token, and gives one for this `user:password`.
    pub fn with_login(login: &str) -> Self {
        let registry = Self::start();
        registry.state().login = Some(login.to_owned());
        registry
    }

    /// Starts a registry that gives its bearer tokens only for this identity token.
    pub fn with_identity_token(token: &str) -> Self {
        let registry = Self::with_login(token);
        registry.state().speaks_oauth = true;
        registry
    }

    pub fn leave_out(&self, header: &'static str) {
        self.state().left_out = Some(header);
    }

    pub fn redirect_blobs_to(&self, storage: &Self) {
        self.state().storage = Some(storage.address.clone());
    }

    /// How many requests so far had an `Authorization` header.
    pub fn logins_seen(&self) -> usize {
        self.state().logins_seen
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The content of a file like Docker's `config.json`, with this `user:password` for the registry.
    pub fn auth_file(&self, login: &str) -> String {
        let auth = BASE64_STANDARD.encode(login);
        json!({"auths": {&self.address: {"auth": auth}}}).to_string()
    }

    /// Spoils the next request whose line starts with `start`, such as `PUT /v2/name/blobs/`.
    pub fn fail_once(&self, start: &str, fault: Fault) {
        self.state().faults.push((start.to_owned(), fault));
    }

    /// How many requests so far had a line that starts with `start`.
    pub fn requests(&self, start: &str) -> usize {
        let state = self.state();
        let lines = state.requests.iter();
        lines.filter(|line| line.starts_with(start)).count()
    }

    pub fn requests_other_than(&self, line: &str) -> usize {
        let state = self.state();
        state.requests.iter().filter(|other| *other != line).count()
    }

    /// Stores a blob, and gives its descriptor.
    pub fn put_blob(&self, repository: &str, media_type: &str, bytes: impl Into<Bytes>) -> Value {
        let bytes = bytes.into();
        let descriptor = descriptor(media_type, &bytes);
        let path = format!("/v2/{repository}/blobs/{}", digest_of(&bytes));
        self.state().content.insert(path, bytes);
        descriptor
    }

    /// Stores a manifest or an index with no checks, and gives its descriptor.
    pub fn put_manifest(&self, repository: &str, tag: &str, manifest: &Value) -> Value {
        let bytes = Bytes::from(manifest.to_string());
        let media_type = manifest["mediaType"].as_str().unwrap_or("");
        let descriptor = descriptor(media_type, &bytes);
        self.state().store_manifest(repository, tag, bytes);
        descriptor
    }

    /// The manifest or the index with this tag or digest.
    pub fn manifest(&self, repository: &str, reference: &str) -> Value {
        let path = format!("/v2/{repository}/manifests/{reference}");
        serde_json::from_slice(&self.state().content[&path]).unwrap()
    }

    /// The configuration that `manifest` names.
    pub fn config(&self, repository: &str, manifest: &Value) -> Value {
        serde_json::from_slice(&self.blob(repository, &manifest["config"])).unwrap()
    }

    /// The text of each regular file in the layer with this `descriptor`, by its path.
    pub fn files(&self, repository: &str, descriptor: &Value) -> BTreeMap<String, String> {
        let layer = self.blob(repository, descriptor);
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&layer[..]));
        let mut files = BTreeMap::new();
        for entry in archive.entries().unwrap() {
            let mut entry = entry.unwrap();
            if entry.header().entry_type().is_file() {
                let mut bytes = Vec::new();
                io::copy(&mut entry, &mut bytes).unwrap();
                let path = entry.path().unwrap().display().to_string();
                files.insert(path, String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        files
    }

    fn blob(&self, repository: &str, descriptor: &Value) -> Bytes {
        let digest = descriptor["digest"].as_str().unwrap();
        self.state().content[&format!("/v2/{repository}/blobs/{digest}")].clone()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve(listener: TcpListener, state: Arc<Mutex<State>>) {
    let answer = async move |method, uri, headers, body| {
        let request = Request {
            method,
            uri,
            headers,
            body,
        };
        let mut state = state.lock().unwrap();
        let mut response = state.answer(&request);
        if let Some(name) = state.left_out.filter(|_| request.method != Method::POST) {
            response.headers_mut().remove(name);
        }
        response
    };
    let router = Router::new()
        .fallback(answer)
        .layer(DefaultBodyLimit::disable());
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    axum::serve(listener, router).await.unwrap();
}

impl Request {
    fn parameter(&self, name: &str) -> Option<String> {
        let text = match self.method {
            Method::POST => &self.body[..],
            _ => self.uri.query()?.as_bytes(),
        };
        let found = url::form_urlencoded::parse(text).find(|(key, _)| key == name);
        Some(found?.1.into_owned())
    }

    /// What follows `scheme` in the `Authorization` header.
    fn authorization(&self, scheme: &str) -> Option<&str> {
        let value = self.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        value.strip_prefix(scheme)?.strip_prefix(' ')
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let path = request.uri.path();
        let line = format!("{} {path}", request.method);
        let fault = self.take_fault(&line);
        self.requests.push(line);
        match fault {
            Some(Fault::Status(status)) => {
                return (StatusCode::from_u16(status).unwrap(), "try later").into_response();
            }
            Some(Fault::RetryAfter(time)) => {
                let headers = [(header::RETRY_AFTER, time)];
                return (StatusCode::TOO_MANY_REQUESTS, headers).into_response();
            }
            Some(Fault::Redirect(url)) => return Redirect::temporary(&url).into_response(),
            Some(Fault::UploadTo(url)) => {
                return (StatusCode::ACCEPTED, [(header::LOCATION, url)]).into_response();
            }
            _ => {}
        }
        self.logins_seen += usize::from(request.headers.contains_key(header::AUTHORIZATION));
        if path == "/token" {
            return self.issue_token(request);
        }

        let parts: Vec<&str> = path.split('/').skip(2).collect();
        let [repository @ .., kind, reference] = &parts[..] else {
            // This is `/v2/`, which a client asks to learn whether it needs a token.
            return match self.login {
                Some(_) => self.challenge(),
                None => StatusCode::OK.into_response(),
            };
        };
        let repository = repository.join("/");
        let repository = repository.trim_end_matches("/blobs");
        if !self.allows(request, repository) {
            return self.challenge();
        }
        match (request.method.as_str(), *kind) {
            ("POST", "uploads") => {
                let location = [(header::LOCATION, format!("{path}session"))];
                (StatusCode::ACCEPTED, location).into_response()
            }
            ("PUT", "uploads") => self.accept_blob(repository, request),
            ("PUT", "manifests") => self.accept_manifest(repository, reference, request),
            ("GET", "blobs") if let Some(storage) = &self.storage => {
                Redirect::temporary(&format!("http://{storage}{path}")).into_response()
            }
            ("GET" | "HEAD", _) if let Some(bytes) = self.content.get(path) => send(bytes, fault),
            ("GET" | "HEAD", "manifests") => error(StatusCode::NOT_FOUND, "MANIFEST_UNKNOWN"),
            ("GET" | "HEAD", "blobs") => error(StatusCode::NOT_FOUND, "BLOB_UNKNOWN"),
            _ => error(StatusCode::METHOD_NOT_ALLOWED, "UNSUPPORTED"),
        }
    }

    fn take_fault(&mut self, line: &str) -> Option<Fault> {
        let mut faults = self.faults.iter();
        let place = faults.position(|(start, _)| line.starts_with(start))?;
        Some(self.faults.remove(place).1)
    }

    /// Refuses a request, and says where to get a token.
    fn challenge(&self) -> Response {
        let challenge = format!(
            r#"Bearer realm="http://{}/token",service="test""#,
            self.address
        );
        let refusal = error(StatusCode::UNAUTHORIZED, "UNAUTHORIZED");
        ([(header::WWW_AUTHENTICATE, challenge)], refusal).into_response()
    }

    fn issue_token(&mut self, request: &Request) -> Response {
        let expected = self
            .login
            .as_ref()
            .map(|login| BASE64_STANDARD.encode(login));
        let is_known = match self.speaks_oauth {
            true => {
                request.parameter("grant_type").as_deref() == Some("refresh_token")
                    && request.parameter("refresh_token") == self.login
            }
            false => request.authorization("Basic") == expected.as_deref(),
        };
        if !is_known {
            return error(StatusCode::UNAUTHORIZED, "UNAUTHORIZED");
        }
        let token = format!("token-{}", self.tokens.len());
        let scope = request.parameter("scope").unwrap();
        self.tokens.insert(token.clone(), scope);
        let field = if self.speaks_oauth {
            "access_token"
        } else {
            "token"
        };
        json!({field: token, "expires_in": 3600})
            .to_string()
            .into_response()
    }

    fn allows(&self, request: &Request, repository: &str) -> bool {
        if self.login.is_none() {
            return true;
        }
        let needed = match request.method.as_str() {
            "GET" | "HEAD" => format!("repository:{repository}:pull"),
            _ => format!("repository:{repository}:pull,push"),
        };
        let token = request.authorization("Bearer");
        let scope = token.and_then(|token| self.tokens.get(token));
        scope.is_some_and(|scope| scope.starts_with(&needed))
    }

    fn accept_blob(&mut self, repository: &str, request: &Request) -> Response {
        let digest = digest_of(&request.body);
        if request.parameter("digest").as_ref() != Some(&digest) {
            return error(StatusCode::BAD_REQUEST, "DIGEST_INVALID");
        }
        let path = format!("/v2/{repository}/blobs/{digest}");
        self.content.insert(path.clone(), request.body.clone());
        (StatusCode::CREATED, [(header::LOCATION, path)]).into_response()
    }

    fn accept_manifest(
        &mut self,
        repository: &str,
        reference: &str,
        request: &Request,
    ) -> Response {
        let manifest: Value = serde_json::from_slice(&request.body).unwrap();
        if manifest["mediaType"] != request.headers[header::CONTENT_TYPE].to_str().unwrap() {
            return error(StatusCode::BAD_REQUEST, "MANIFEST_INVALID");
        }
        let has = |kind: &str, descriptor: &Value| {
            let digest = descriptor["digest"].as_str().unwrap();
            let stored = self
                .content
                .get(&format!("/v2/{repository}/{kind}/{digest}"));
            stored.is_some_and(|bytes| descriptor["size"] == bytes.len())
        };
        let is_whole = match manifest["manifests"].as_array() {
            Some(children) => children.iter().all(|child| has("manifests", child)),
            None => {
                let layers = manifest["layers"].as_array().unwrap();
                has("blobs", &manifest["config"]) && layers.iter().all(|layer| has("blobs", layer))
            }
        };
        if !is_whole {
            return error(StatusCode::BAD_REQUEST, "MANIFEST_BLOB_UNKNOWN");
        }
        self.store_manifest(repository, reference, request.body.clone());
        let location = [(header::LOCATION, request.uri.path())];
        (StatusCode::CREATED, location).into_response()
    }

    fn store_manifest(&mut self, repository: &str, reference: &str, bytes: Bytes) {
        for name in [reference, &digest_of(&bytes)] {
            let path = format!("/v2/{repository}/manifests/{name}");
            self.content.insert(path, bytes.clone());
        }
    }
}

fn send(bytes: &Bytes, fault: Option<Fault>) -> Response {
    let headers = [
        ("docker-content-digest", digest_of(bytes)),
        ("content-length", bytes.len().to_string()),
    ];
    let body = match fault {
        Some(Fault::CutOff) => {
            let half = bytes.slice(..bytes.len() / 2);
            let chunks = [Ok(half), Err(io::Error::other("cut off"))];
            Body::from_stream(futures_util::stream::iter(chunks))
        }
        Some(Fault::Stall) => {
            let half = [io::Result::Ok(bytes.slice(..bytes.len() / 2))];
            Body::from_stream(
                futures_util::stream::iter(half).chain(futures_util::stream::pending()),
            )
        }
        Some(Fault::Corrupt) => Body::from(vec![b'x'; bytes.len()]),
        _ => Body::from(bytes.clone()),
    };
    (headers, body).into_response()
}

/// An error in the form that the distribution specification gives.
fn error(status: StatusCode, code: &str) -> Response {
    let body = json!({"errors": [{"code": code, "message": code}]});
    (status, body.to_string()).into_response()
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest_of(bytes), "size": bytes.len()})
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
