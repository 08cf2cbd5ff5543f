//! Collects and writes the Prometheus metrics.
//!
//! Every label comes from this program and never from a request, so clients cannot add series.

use std::time::{Duration, UNIX_EPOCH};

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

/// The names that Go gives the gRPC status codes, in the order of their numbers.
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

/// Counts and times the gRPC calls. The figures of the catalog are read when they are asked for.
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

    /// Counts a call that has ended with `code`.
    pub fn record(&self, rpc: &'static str, code: tonic::Code, took: Duration) {
        let outcome = [("rpc", rpc), ("code", CODES[code as usize])];
        self.calls.get_or_create(&outcome).inc();
        let latency = self.latency.get_or_create(&[("rpc", rpc)]);
        latency.observe(took.as_secs_f64());
    }

    /// Writes every metric in Prometheus's text format. There is no snapshot during the first load.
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
        Ok(to_prometheus_text(&open_metrics))
    }
}

/// The library writes OpenMetrics, but every scraper reads Prometheus's older format. For these
/// metrics there is one difference: the older format declares a counter with its `_total` suffix.
fn to_prometheus_text(open_metrics: &str) -> String {
    let counters = open_metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    let mut text = open_metrics.to_owned();
    for name in counters {
        text = text.replace(&format!(" {name} "), &format!(" {name}_total "));
    }
    text
}

fn register_catalog(registry: &mut Registry, snapshot: &Snapshot) {
    let totals = snapshot.index.totals;
    let gauge = |count: usize| ConstGauge::new(count as i64);
    registry.register("packages", "Packages being served", gauge(totals.packages));
    registry.register("bundles", "Bundles being served", gauge(totals.bundles));
    registry.register(
        "left_out",
        "Errors that left a file, bundle, channel or package out",
        gauge(totals.losses),
    );
    let since_epoch = snapshot.last_good.duration_since(UNIX_EPOCH);
    registry.register(
        "last_good_load_timestamp_seconds",
        "When the sources were last loaded with nothing held back",
        ConstGauge::new(since_epoch.map_or(0, |time| time.as_secs() as i64)),
    );

    let findings = Family::<Labels<1>, Gauge>::default();
    for (severity, count) in [("error", totals.errors), ("warning", totals.warnings)] {
        let labels = [("severity", severity)];
        findings.get_or_create(&labels).set(count as i64);
    }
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

    registry.register(
        "out_of_date",
        "1 while a source cannot be read, or some of its latest state is held back",
        gauge(usize::from(!snapshot.held.is_empty())),
    );

    let info = Family::<[(&str, String); 2], Gauge>::default();
    let labels = [
        ("digest", snapshot.index.digest.clone()),
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
    ];
    info.get_or_create(&labels).set(1);
    registry.register(
        "catalog_info",
        "The digest of the content being served",
        info,
    );
}
