//! Talks to one repository at one server: finds out whether that speaks TLS, and logs in when it asks.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Method, StatusCode, header};
use oci_spec::{distribution::Reference, image::MediaType};
use serde::Deserialize;
use url::{Position, Url, form_urlencoded};

use super::{
    RegistryError,
    conf::Endpoint,
    credentials::{Credentials, Secret},
    transport::{Request, Response, Transport},
    trust::Trust,
};
use crate::oci::{Error, Options, Report, blob::Blob};

type Result<T> = std::result::Result<T, RegistryError>;

/// Where a token service takes no `refresh_token`, it may take one as the password of this user.
const REFRESH_TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";
/// The limit for an answer that holds a token, or explains an error.
const MAX_ANSWER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Pull,
    Push,
}

/// How a registry wants to be logged in to.
#[derive(Clone)]
enum Challenge {
    Basic,
    /// A token comes from the service at `realm`, which is told these parameters.
    Bearer {
        realm: Url,
        parameters: Vec<(&'static str, String)>,
    },
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<serde_json::Value>,
}

pub struct Session {
    /// The name that the image has at this server.
    pub reference: Reference,
    pub is_mirror: bool,
    purpose: Purpose,
    transport: Transport,
    silence: Duration,
    is_plain: bool,
    is_insecure: bool,
    /// The URL of the API, once the server has answered there.
    api: Option<Url>,
    challenge: Option<Challenge>,
    /// The value of the `Authorization` header, and when it has to be renewed.
    authorization: Option<(String, Option<Instant>)>,
    helpers: Vec<String>,
    credentials: Credentials,
    warn: Option<Report>,
}

fn host_of(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

impl Session {
    /// Reads certificates, but makes no request yet. `helpers` are those of `registries.conf`.
    pub fn new(
        endpoint: Endpoint,
        purpose: Purpose,
        helpers: &[String],
        options: &Options,
    ) -> std::result::Result<Self, Error> {
        let registry = endpoint.reference.registry();
        let is_insecure = endpoint.is_insecure || options.unverified.contains(registry);
        let trust = Trust::read(registry, options.ca_file.as_deref())?;
        Ok(Self {
            is_mirror: endpoint.is_mirror,
            purpose,
            transport: Transport::new(trust, !is_insecure, options.silence())?,
            silence: options.silence(),
            is_plain: options.plain_http.contains(registry),
            is_insecure,
            api: None,
            challenge: None,
            authorization: None,
            helpers: helpers.to_vec(),
            credentials: Credentials::default(),
            warn: options.warn.clone(),
            reference: endpoint.reference,
        })
    }

    pub fn unusable(&self, fault: impl Into<String>) -> RegistryError {
        RegistryError::Unusable {
            host: self.reference.registry().to_owned(),
            fault: fault.into(),
        }
    }

    /// A request for a path below the repository, such as `manifests/v1`.
    pub fn request(&mut self, method: Method, path: &str) -> Result<Request> {
        let mut url = match &self.api {
            Some(api) => api.clone(),
            None => self.greet()?,
        };
        url.set_path(&format!("/v2/{}/{path}", self.reference.repository()));
        Ok(Request::new(method, url))
    }

    /// Asks for the top of the API, because some registries say nowhere else that they want a login.
    fn greet(&mut self) -> Result<Url> {
        let host = self.reference.resolve_registry().to_owned();
        let mut ask = |scheme: &str| {
            let url = Url::parse(&format!("{scheme}://{host}/v2/"));
            let url = url.map_err(|cause| RegistryError::Unreachable {
                host: host.clone(),
                cause: cause.to_string(),
            })?;
            let mut request = Request::new(Method::GET, url.clone());
            let sent = self.transport.send(&mut request);
            let failed =
                |error: tower::BoxError| RegistryError::of_connection(&host, &*error, self.silence);
            let is_own = request.url.origin() == url.origin();
            Ok((url, sent.map_err(failed)?, is_own))
        };
        let (url, response, is_own) = match ask(if self.is_plain { "http" } else { "https" }) {
            Err(RegistryError::NoTls { .. }) if self.is_insecure => ask("http"),
            // Plain HTTP may be on another port, or its server may hang up on a handshake.
            Err(error) if self.is_insecure && !self.is_plain && error.is_transient() => {
                ask("http").map_err(|_| error)
            }
            outcome => outcome,
        }?;
        self.challenge = self.challenge_in(&response).filter(|_| is_own);
        if let Err(error) = self.accept(response, &url)
            && error.is_transient()
        {
            return Err(error);
        }
        Ok(self.api.insert(url).clone())
    }

    /// Sends a request with the login, and gives an answer that is a success. `request` is left as it
    /// was last sent.
    pub fn send(&mut self, request: &mut Request) -> Result<Response> {
        let original = request.clone();
        let mut may_renew = true;
        loop {
            *request = original.clone();
            if let Some(authorization) = self.authorization()? {
                self.refuse_downgrade(&request.url)?;
                *request = original
                    .clone()
                    .header(header::AUTHORIZATION, &authorization);
            }
            let response = self.exchange(request)?;
            // Only the registry may ask for the login, and not a server that it has sent the client to.
            let is_own = self.api.as_ref().map(Url::origin) == Some(request.url.origin());
            if response.status() == StatusCode::UNAUTHORIZED && is_own {
                // A token may have been revoked, and a password may have been replaced on disk.
                self.authorization = None;
                self.challenge = self.challenge_in(&response).or(self.challenge.take());
                if std::mem::take(&mut may_renew) && self.challenge.is_some() {
                    continue;
                }
            }
            let has_token = matches!(self.challenge, Some(Challenge::Bearer { .. }));
            return match self.accept(response, &request.url) {
                Err(error) if is_own => Err(self.explain_refusal(error, has_token)),
                Ok(response) => Ok(self.after_success(response)),
                outcome => outcome,
            };
        }
    }

    /// Hands each piece of the body to `take`, and fails once that has had more than `limit` bytes.
    pub fn read_with(
        &self,
        mut response: Response,
        limit: u64,
        mut take: impl FnMut(&[u8]) -> std::io::Result<()>,
    ) -> Result<()> {
        let host = self.reference.registry();
        let failed =
            |error: tower::BoxError| RegistryError::of_connection(host, &*error, self.silence);
        let mut received = 0;
        while let Some(bytes) = self.transport.next_chunk(&mut response).map_err(failed)? {
            received += bytes.len() as u64;
            if received > limit {
                return Err(self.unusable(format!("larger than {limit} bytes")));
            }
            take(&bytes)?;
        }
        Ok(())
    }

    pub fn read(&self, response: Response, limit: u64) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        self.read_with(response, limit, |bytes| {
            body.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(body)
    }

    fn exchange(&mut self, request: &mut Request) -> Result<Response> {
        let sent = self.transport.send(request);
        let host = host_of(&request.url);
        sent.map_err(|error| RegistryError::of_connection(host, &*error, self.silence))
    }

    fn accept(&self, mut response: Response, url: &Url) -> Result<Response> {
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        while let Ok(Some(bytes)) = self.transport.next_chunk(&mut response) {
            body.extend_from_slice(&bytes);
            if body.len() as u64 > MAX_ANSWER_BYTES {
                break;
            }
        }
        Err(RegistryError::of_status(host_of(url), &response, &body))
    }

    /// A place for credentials that could not be asked has done no harm this time, but must not go unseen.
    fn after_success(&mut self, response: Response) -> Response {
        for failure in std::mem::take(&mut self.credentials.failures) {
            self.warn.iter().for_each(|warn| warn(failure.clone()));
        }
        response
    }

    /// Gives a 401 or a 403 its likely cause. With a token in hand, the login itself has been accepted.
    fn explain_refusal(&self, error: RegistryError, has_token: bool) -> RegistryError {
        let RegistryError::Status { status, said, .. } = &error else {
            return error;
        };
        let host = self.reference.registry().to_owned();
        let Credentials { found, failures } = &self.credentials;
        let who = match (status.as_u16(), found) {
            (401 | 403, None) if !failures.is_empty() => {
                let failures = failures.join("; and ");
                return RegistryError::CredentialsUnavailable { host, failures };
            }
            (401, None) => return RegistryError::NoCredentials { host },
            (401, Some((secret, origin))) if !has_token => {
                let what = match secret {
                    Secret::Password(_) => "user name and password in",
                    Secret::IdentityToken(_) => "identity token in",
                };
                let origin = origin.clone();
                return RegistryError::WrongCredentials { host, what, origin };
            }
            (401 | 403, Some((_, origin))) => format!("the login from {origin}"),
            (403, None) => "an anonymous user".to_owned(),
            _ => return error,
        };
        let verb = match self.purpose {
            Purpose::Pull => "pull",
            Purpose::Push => "push to",
        };
        RegistryError::Denied {
            host,
            who,
            deed: format!("{verb} {}", self.reference.repository()),
            said: said.clone(),
        }
    }

    fn refuse_downgrade(&self, url: &Url) -> Result<()> {
        let is_allowed = self.is_plain || self.is_insecure || self.credentials.found.is_none();
        if is_allowed || url.scheme() == "https" {
            return Ok(());
        }
        Err(RegistryError::Downgrade {
            registry: self.reference.registry().to_owned(),
            host: host_of(url).to_owned(),
        })
    }

    /// The first challenge in a response that olmcat can meet.
    fn challenge_in(&self, response: &Response) -> Option<Challenge> {
        let headers = response.headers().get_all(header::WWW_AUTHENTICATE);
        let texts = headers.iter().filter_map(|value| value.to_str().ok());
        let mut challenges = texts.flat_map(http_auth::ChallengeParser::new).flatten();
        challenges.find_map(|challenge| {
            let stated = |wanted: &str| {
                let mut all = challenge.params.iter();
                let (_, value) = all.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
                Some(value.to_unescaped())
            };
            if challenge.scheme.eq_ignore_ascii_case("basic") {
                return Some(Challenge::Basic);
            }
            let actions = match self.purpose {
                Purpose::Pull => "pull",
                Purpose::Push => "pull,push",
            };
            let scope = format!("repository:{}:{actions}", self.reference.repository());
            let mut parameters = vec![("scope", scope)];
            parameters.extend(stated("service").map(|service| ("service", service)));
            let realm = stated("realm")?.parse().ok()?;
            let is_bearer = challenge.scheme.eq_ignore_ascii_case("bearer");
            is_bearer.then_some(Challenge::Bearer { realm, parameters })
        })
    }

    /// The value of the `Authorization` header. Credentials are looked up anew for each login, so
    /// that a server which runs for months gets those that have been renewed.
    fn authorization(&mut self) -> Result<Option<String>> {
        let is_fresh = |until: &Option<Instant>| until.is_none_or(|until| Instant::now() < until);
        self.authorization.take_if(|(_, until)| !is_fresh(until));
        if let (None, Some(challenge)) = (&self.authorization, self.challenge.clone()) {
            self.credentials = Credentials::find(&self.reference, &self.helpers);
            self.authorization = match challenge {
                Challenge::Basic => self.basic().map(|value| (value, None)),
                Challenge::Bearer { realm, parameters } => {
                    let token = self.fetch_token(realm, &parameters);
                    Some(token.map_err(|error| self.explain_refusal(error, false))?)
                }
            };
        }
        Ok(self.authorization.clone().map(|(value, _)| value))
    }

    fn basic(&self) -> Option<String> {
        let login = match &self.credentials.found.as_ref()?.0 {
            Secret::Password(login) => login.clone(),
            Secret::IdentityToken(token) => format!("{REFRESH_TOKEN_USER}:{token}"),
        };
        Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
    }

    fn fetch_token(
        &mut self,
        realm: Url,
        parameters: &[(&str, String)],
    ) -> Result<(String, Option<Instant>)> {
        /// The specification's lifetime of a token that states none.
        const USUAL_SECONDS: u64 = 60;
        self.refuse_downgrade(&realm)?;
        let asked_at = Instant::now();
        let response = match self.trade_identity_token(&realm, parameters)? {
            Some(response) => response,
            None => {
                let mut request = Request::new(Method::GET, realm.clone());
                request.url.query_pairs_mut().extend_pairs(parameters);
                if let Some(basic) = self.basic() {
                    request = request.header(header::AUTHORIZATION, &basic);
                }
                self.exchange(&mut request)?
            }
        };
        let body = self.read(self.accept(response, &realm)?, MAX_ANSWER_BYTES)?;
        let no_token = || self.unusable("no token, although a login was asked for");
        let answer: Token = serde_json::from_slice(&body).map_err(|_| no_token())?;
        let mut tokens = [answer.token, answer.access_token].into_iter().flatten();
        let token = tokens.find(|one| !one.is_empty()).ok_or_else(no_token)?;
        let seconds = answer.expires_in.and_then(|stated| stated.as_u64());
        let lifetime = Duration::from_secs(seconds.unwrap_or(0).max(USUAL_SECONDS));
        // A tenth is left for the way to the registry.
        let until = asked_at.checked_add(lifetime - lifetime / 10);
        Ok((format!("Bearer {token}"), until))
    }

    /// Gives no answer if the user has no identity token, or if the service does not speak OAuth 2.
    fn trade_identity_token(
        &mut self,
        realm: &Url,
        parameters: &[(&str, String)],
    ) -> Result<Option<Response>> {
        let Some((Secret::IdentityToken(token), _)) = &self.credentials.found else {
            return Ok(None);
        };
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters)
            .append_pair("grant_type", "refresh_token")
            .append_pair("refresh_token", token)
            .append_pair("client_id", "olmcat")
            .finish();
        const FORM: &str = "application/x-www-form-urlencoded";
        let body = Blob::of_text(MediaType::from(FORM), form);
        let mut request = Request::new(Method::POST, realm.clone()).body(body, FORM);
        let response = self.exchange(&mut request)?;
        Ok(Some(response).filter(|response| !matches!(response.status().as_u16(), 404 | 405)))
    }
}
