//! Prometheus metrics. Every label comes from this program, never from a request.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use prometheus_client::{
    encoding::text,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::load::Snapshot;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// By number.
const CODES: [&str; 17] = [
    "OK",
    "Canceled",
    "Unknown",
    "InvalidArgument",
    "DeadlineExceeded",
    "NotFound",
    "AlreadyExists",
    "PermissionDenied",
    "ResourceExhausted",
    "FailedPrecondition",
    "Aborted",
    "OutOfRange",
    "Unimplemented",
    "Internal",
    "Unavailable",
    "DataLoss",
    "Unauthenticated",
];

pub struct Metrics {
    calls: Family<Labels<2>, Counter>,
    latency: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            calls: Family::default(),
            latency: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.0001, 4.0, 10))
            }),
        }
    }

    pub fn record(&self, rpc: &'static str, code: tonic::Code, took: Duration) {
        self.calls
            .get_or_create(&[("rpc", rpc), ("code", CODES[code as usize])])
            .inc();
        self.latency
            .get_or_create(&[("rpc", rpc)])
            .observe(took.as_secs_f64());
    }

    /// In Prometheus's text format.
    pub fn render(&self, snapshot: Option<&Snapshot>) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("olmcat");
        registry.register(
            "grpc_calls",
            "gRPC calls that have ended",
            self.calls.clone(),
        );
        registry.register(
            "grpc_call_duration_seconds",
            "Time from a call's start to its last message",
            self.latency.clone(),
        );
        if let Some(snapshot) = snapshot {
            register_catalog(&mut registry, snapshot);
        }
        let mut open_metrics = String::new();
        text::encode_registry(&mut open_metrics, &registry)?;
        // The one difference of the older format, which every scraper reads: a counter is declared by its full name.
        let counters: Vec<&str> = open_metrics
            .lines()
            .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"))
            .collect();
        Ok(counters.iter().fold(open_metrics.clone(), |all, name| {
            all.replace(&format!(" {name} "), &format!(" {name}_total "))
        }))
    }
}

fn register_catalog(registry: &mut Registry, snapshot: &Snapshot) {
    let totals = snapshot.index.totals;
    let seconds = |time: SystemTime| {
        time.duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs() as usize
    };
    for (name, help, value) in [
        ("packages", "Packages being served", totals.packages),
        ("bundles", "Bundles being served", totals.bundles),
        (
            "left_out",
            "Errors that left a file, bundle, channel or package out",
            totals.losses,
        ),
        (
            "last_good_load_timestamp_seconds",
            "When the sources were last loaded with nothing held back",
            seconds(snapshot.last_good),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    let findings = Family::<Labels<1>, Gauge>::default();
    findings
        .get_or_create(&[("severity", "error")])
        .set(totals.errors as i64);
    findings
        .get_or_create(&[("severity", "warning")])
        .set(totals.warnings as i64);
    registry.register(
        "findings",
        "Findings about the catalog being served",
        findings,
    );
    registry.register(
        "reloads",
        "Reloads since the start",
        ConstCounter::new(snapshot.generation),
    );
    registry.register(
        "failed_reloads",
        "Reloads that failed or held a package back",
        ConstCounter::new(snapshot.failed_reloads),
    );
    let info = Family::<[(&str, String); 2], Gauge>::default();
    info.get_or_create(&[
        ("digest", snapshot.index.digest.clone()),
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
    ])
    .set(1);
    registry.register(
        "catalog_info",
        "The digest of the content being served",
        info,
    );
}
