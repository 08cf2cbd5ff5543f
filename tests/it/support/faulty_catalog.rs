//! A registry server of one bundle, with faults that olmcat's own server never has.

use std::{convert::Infallible, net::TcpListener, sync::Arc, thread};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::StreamBody;
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tonic::Code;
use tonic_health::pb::{HealthCheckResponse, health_check_response::ServingStatus};

use super::{Desk, Outcome};
use crate::api;

pub struct FaultyCatalog {
    /// The one bundle, which is the head of the one channel. Without it the server has no package.
    pub bundle: Option<api::Bundle>,
    pub health: ServingStatus,
    /// The name of a method that fails, such as `GetPackage`.
    pub failing: &'static str,
}

impl FaultyCatalog {
    /// Holds the first bundle of lighthouse, and has no fault yet.
    pub fn new(desk: &Desk) -> Self {
        let manifest = |name: &str| {
            let text = desk.read(&format!("c/lighthouse/1.0.0/manifests/{name}.yaml"));
            serde_yaml::from_str::<Value>(&text).unwrap().to_string()
        };
        let package = api::Property {
            r#type: "olm.package".into(),
            value: json!({"packageName": "lighthouse", "version": "1.0.0"}).to_string(),
        };
        let bundle = api::Bundle {
            csv_name: "lighthouse.v1.0.0".into(),
            package_name: "lighthouse".into(),
            channel_name: "stable".into(),
            version: "1.0.0".into(),
            csv_json: manifest("csv"),
            object: vec![manifest("csv"), manifest("crd")],
            properties: vec![package],
            ..api::Bundle::default()
        };
        Self {
            bundle: Some(bundle),
            health: ServingStatus::Serving,
            failing: "",
        }
    }

    /// Serves on a free port of loopback while olmcat runs `command`, with the address added.
    pub fn run(self, desk: &Desk, command: &str) -> Outcome {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (_stop, stopped) = oneshot::channel::<()>();
        thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(async {
                tokio::select! {
                    () = self.serve(listener) => {}
                    _ = stopped => {}
                }
            });
        });
        desk.run(&format!("{command} grpc://{address}"))
    }

    async fn serve(self, listener: TcpListener) {
        let catalog = Arc::new(self);
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        while let Ok((stream, _)) = listener.accept().await {
            let catalog = catalog.clone();
            let service = service_fn(move |request: http::Request<_>| {
                let (_, method) = request.uri().path().rsplit_once('/').unwrap();
                let frames = frames(catalog.answer(method));
                let body = StreamBody::new(futures_util::stream::iter(frames));
                let response = http::Response::builder().header("content-type", "application/grpc");
                async { response.body(body) }
            });
            let server = http2::Builder::new(TokioExecutor::new());
            tokio::spawn(server.serve_connection(TokioIo::new(stream), service));
        }
    }

    /// The encoded message of the answer. Only a stream can be without one.
    fn answer(&self, method: &str) -> Result<Option<Vec<u8>>, Code> {
        if method == self.failing {
            return Err(Code::Internal);
        }
        if method == "Check" {
            let status = self.health.into();
            return Ok(Some(HealthCheckResponse { status }.encode_to_vec()));
        }
        let Some(bundle) = &self.bundle else {
            return Ok(None);
        };
        let name = bundle.package_name.clone();
        Ok(Some(match method {
            "ListBundles" | "GetBundle" | "GetBundleForChannel" => bundle.encode_to_vec(),
            "ListPackages" => api::PackageName { name }.encode_to_vec(),
            "GetPackage" => {
                let channel = api::Channel {
                    name: bundle.channel_name.clone(),
                    csv_name: bundle.csv_name.clone(),
                    deprecation: None,
                };
                let package = api::Package {
                    name,
                    channels: vec![channel],
                    default_channel_name: bundle.channel_name.clone(),
                    deprecation: None,
                };
                package.encode_to_vec()
            }
            _ => return Err(Code::Unimplemented),
        }))
    }
}

/// gRPC sends a flag and the length before a message, and the status as a trailer.
fn frames(answer: Result<Option<Vec<u8>>, Code>) -> Vec<Result<Frame<Bytes>, Infallible>> {
    let mut frames = Vec::new();
    if let Ok(Some(message)) = &answer {
        let length = u32::try_from(message.len()).unwrap().to_be_bytes();
        let data = [&[0], &length[..], message].concat();
        frames.push(Ok(Frame::data(data.into())));
    }
    let mut trailers = http::HeaderMap::new();
    let code = answer.err().unwrap_or(Code::Ok);
    trailers.insert("grpc-status", (code as i32).into());
    frames.push(Ok(Frame::trailers(trailers)));
    frames
}
