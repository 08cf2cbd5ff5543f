//! The HTTP port: the page, OLM v1's catalog API, health and metrics.

mod bundle;
mod catalog_api;
mod markdown;
mod package;
mod pages;
mod picture;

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
use tower::ServiceExt;

use super::{Server, accept::accept};

/// No inline script or style, and nothing from elsewhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Settings {
    pub listener: std::net::TcpListener,
    /// The catalog's name in OLM v1's API.
    pub name: String,
    /// Pages refresh themselves.
    pub is_watching: bool,
}

struct Site {
    server: Arc<Server>,
    name: String,
    is_watching: bool,
    grpc_port: u16,
    /// Each takes a thread and holds a package.
    renderers: Semaphore,
    exporters: Arc<Semaphore>,
}

type Shared = State<Arc<Site>>;

pub async fn serve(
    server: Arc<Server>,
    Settings {
        listener,
        name,
        is_watching,
    }: Settings,
    grpc_port: u16,
) -> anyhow::Result<Infallible> {
    let site = Site {
        server: server.clone(),
        name,
        is_watching,
        grpc_port,
        renderers: Semaphore::new(2),
        exporters: Semaphore::new(16).into(),
    };
    let asset = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    let routes = Router::new()
        .route("/", get(pages::packages))
        .route("/findings", get(pages::findings))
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
        .route(
            "/revision",
            get(async |State(site): Shared| {
                site.server
                    .snapshots
                    .current()
                    .map(|now| pages::revision(&now))
                    .unwrap_or_default()
            }),
        )
        .route("/catalogs/{name}/api/v1/all", get(catalog_api::all))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .fallback(pages::not_found)
        .layer(axum::middleware::map_response(secure))
        .with_state(Arc::new(site));
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(Duration::from_secs(30))
        .max_header_size(64 << 10)
        .max_buf_size(128 << 10);
    accept(listener, &server.connections, |stream, activity| {
        let (routes, stopping) = (routes.clone(), server.stopping.clone());
        let service = service_fn(move |request| {
            activity.touch();
            routes.clone().oneshot(request)
        });
        let connection = builder.serve_connection(TokioIo::new(stream), service);
        async move {
            let mut connection = pin!(connection);
            if stopping
                .run_until_cancelled(&mut connection)
                .await
                .is_none()
            {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    })
    .await
}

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
        (StatusCode::SERVICE_UNAVAILABLE, "loading or stopping\n")
    }
}

async fn metrics(State(site): Shared) -> Response {
    match site
        .server
        .metrics
        .render(site.server.snapshots.current().as_deref())
    {
        Ok(text) => (
            [(
                header::CONTENT_TYPE,
                "text/plain; version=0.0.4; charset=utf-8",
            )],
            text,
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
