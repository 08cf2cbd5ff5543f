//! The HTTP port: the page, OLM v1's catalog API, health and metrics.

mod advice;
mod bundle;
mod catalog_api;
mod findings;
mod install;
mod markdown;
mod package;
mod packages;
mod pages;
mod picture;
mod plan;
mod question;
mod rights;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::Semaphore;
use tokio_util::either::Either;
use tower::ServiceExt;

use super::{Certificate, ServeError, Server, accept::accept};

/// The page may use no inline script or style, and may load nothing from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; \
                      frame-ancestors 'none'";

/// How long a client may take over a handshake, or over the headers of a request.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Settings {
    pub listener: std::net::TcpListener,
    /// The catalog's name in OLM v1's API.
    pub name: String,
    /// With one, the port speaks only TLS.
    pub certificate: Option<Certificate>,
    /// If it is set, an open page refreshes itself after each reload.
    pub is_watching: bool,
}

/// What every route can reach.
struct Site {
    server: Arc<Server>,
    name: String,
    is_watching: bool,
    grpc_port: u16,
    /// It limits the pages that are made at once, since each takes a thread and holds a package.
    renderers: Arc<Semaphore>,
    /// It does the same for pages with a plan, which holds the manifests of all its steps.
    planners: Arc<Semaphore>,
    /// It limits the downloads of the whole catalog that run at once.
    exporters: Arc<Semaphore>,
    last_layout: catalog_api::LastLayout,
    last_search: packages::LastSearch,
}

type Shared = State<Arc<Site>>;

/// Serves HTTP until the server stops.
pub async fn serve(
    server: Arc<Server>,
    settings: Settings,
    grpc_port: u16,
) -> Result<Infallible, ServeError> {
    let site = Site {
        server: server.clone(),
        name: settings.name,
        is_watching: settings.is_watching,
        grpc_port,
        renderers: Semaphore::new(2).into(),
        planners: Semaphore::new(1).into(),
        exporters: Semaphore::new(16).into(),
        last_layout: Default::default(),
        last_search: Default::default(),
    };
    let routes = routes(site);
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_header_size(64 << 10)
        .max_buf_size(128 << 10);
    accept(
        settings.listener,
        &server.connections,
        |stream, activity| {
            let routes = routes.clone();
            let stopping = server.stopping.clone();
            let service = service_fn(move |request| {
                activity.touch();
                routes.clone().oneshot(request)
            });
            let builder = builder.clone();
            let acceptor = settings.certificate.as_ref().map(Certificate::acceptor);
            async move {
                let stream = match acceptor {
                    None => Either::Left(stream),
                    Some(acceptor) => {
                        let handshake = tokio::time::timeout(PATIENCE, acceptor.accept(stream));
                        let Some(Ok(Ok(secured))) = stopping.run_until_cancelled(handshake).await
                        else {
                            return;
                        };
                        Either::Right(Box::new(secured))
                    }
                };
                let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
                let ended = stopping.run_until_cancelled(&mut connection).await;
                if ended.is_none() {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            }
        },
    )
    .await
}

fn routes(site: Site) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    Router::new()
        .route("/", get(packages::page))
        .route("/findings", get(findings::page))
        .route("/codes/{code}", get(findings::explanation))
        .route("/packages/{package}", get(package::page))
        .route("/packages/{package}/icon", get(package::icon))
        .route("/packages/{package}/bundles/{bundle}", get(bundle::page))
        .route(
            "/packages/{package}/bundles/{bundle}/manifests/{place}",
            get(bundle::manifest),
        )
        .route(
            "/assets/style.css",
            asset("text/css", include_str!("assets/style.css")),
        )
        .route(
            "/assets/page.js",
            asset("text/javascript", include_str!("assets/page.js")),
        )
        .route(
            "/favicon.ico",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .route("/revision", get(revision))
        .route("/catalogs/{name}/api/v1/all", get(catalog_api::all))
        .route("/catalogs/{name}/api/v1/metas", get(catalog_api::metas))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .fallback(pages::not_found)
        .layer(axum::middleware::map_response(secure))
        .with_state(Arc::new(site))
}

/// Adds the headers that keep a browser safe, unless the route has set its own.
async fn secure(mut response: Response) -> Response {
    let defaults: [(HeaderName, &str); 4] = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    for (name, value) in defaults {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn ready(State(site): Shared) -> (StatusCode, &'static str) {
    if site.server.is_serving() {
        (StatusCode::OK, "ok\n")
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "loading, stopping, or the index is damaged\n",
        )
    }
}

/// An open page polls this, and refreshes when it changes. It is empty during the first load.
async fn revision(State(site): Shared) -> String {
    match site.server.snapshots.current() {
        Some(snapshot) => pages::revision(&snapshot),
        None => String::new(),
    }
}

async fn metrics(State(site): Shared) -> Response {
    const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";
    let snapshot = site.server.snapshots.current();
    match site.server.metrics.render(snapshot.as_deref()) {
        Ok(text) => ([(header::CONTENT_TYPE, PROMETHEUS_TEXT)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
