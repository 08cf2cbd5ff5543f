//! Makes the calls that are timed, and checks that two servers answer them alike.
//!
//! Each kind of call cycles through everything that the catalog can be asked.

use std::{
    cell::Cell,
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::ensure;
use futures_util::{TryStreamExt, future::try_join_all};
use serde::Deserialize;
use tonic::Streaming;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    api,
    server::{Client, Server},
};

/// The cost of a call is the median of this many rounds.
pub const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(700);
/// Stepping through a list by a large prime keeps neighbours from being asked for in turn.
const STRIDE: usize = 7919;

/// The kinds of call that are timed.
#[derive(Clone, Copy, Debug)]
pub enum Call {
    Health,
    GetPackage,
    GetBundleForChannel,
    GetBundle,
    ListBundles,
    GetChannelEntriesThatProvide,
}

/// A server, with all that it can be asked.
pub struct Target {
    pub server: Server,
    questions: Questions,
    /// Counts the calls so far, so that each round goes on where the last one ended.
    asked: Cell<usize>,
}

impl Target {
    /// Lists the server's bundles to learn what it holds.
    pub async fn new(server: Server) -> anyhow::Result<Self> {
        Ok(Self {
            questions: Questions::of(&mut server.client().await?).await?,
            server,
            asked: Cell::new(0),
        })
    }

    /// The number of messages in a whole listing.
    pub fn entries(&self) -> usize {
        self.questions.bundles.len()
    }

    /// Fails if the other server answers this one's questions differently.
    pub async fn check_agreement(&self, other: &Server) -> anyhow::Result<()> {
        let questions = &self.questions;
        let mut own_client = self.server.client().await?;
        let mut other_client = other.client().await?;
        for (call, count) in [
            (Call::ListBundles, 1),
            (Call::GetPackage, questions.packages.len()),
            (Call::GetBundleForChannel, questions.channels.len()),
            (Call::GetBundle, 200),
            (Call::GetChannelEntriesThatProvide, 10),
        ] {
            for number in 0..count {
                let own = questions.ask(&mut own_client, call, number).await?;
                let others = questions.ask(&mut other_client, call, number).await?;
                let own = own.comparable().await?;
                let others = others.comparable().await?;
                if let Some(message) = own.symmetric_difference(&others).next() {
                    anyhow::bail!("only one server has this answer to {call:?}: {message:.600}");
                }
            }
        }
        Ok(())
    }

    /// Makes calls for one round, `at_once` of them at a time on one connection. It returns the
    /// CPU seconds that the server took for each.
    pub async fn cpu_per_call(&self, call: Call, at_once: usize) -> anyhow::Result<f64> {
        let client = self.server.client().await?;
        let health = HealthClient::new(self.server.channel().await?);
        let asked_before = self.asked.get();
        let cpu_before = self.server.cpu()?;
        let start = Instant::now();
        let keep_calling = async |_| {
            let mut client = client.clone();
            let mut health = health.clone();
            while start.elapsed() < ROUND {
                let number = self.asked.replace(self.asked.get() + 1);
                if let Call::Health = call {
                    health.check(HealthCheckRequest::default()).await?;
                } else {
                    let answer = self.questions.ask(&mut client, call, number).await?;
                    answer.discard().await?;
                }
            }
            anyhow::Ok(())
        };
        try_join_all((0..at_once).map(keep_calling)).await?;
        let calls = self.asked.get() - asked_before;
        Ok((self.server.cpu()? - cpu_before) / calls as f64)
    }
}

/// Calls ListBundles, and returns when the answer has begun.
pub async fn start_listing(client: &mut Client) -> anyhow::Result<Streaming<api::Bundle>> {
    let answer = client.list_bundles(api::ListBundlesRequest {}).await?;
    Ok(answer.into_inner())
}

/// Reads a stream to its end without keeping it, and returns the number of its messages.
pub async fn count<T>(stream: Streaming<T>) -> anyhow::Result<usize> {
    Ok(stream.try_fold(0, async |count, _| Ok(count + 1)).await?)
}

/// The requests that a catalog has an answer to.
struct Questions {
    packages: Vec<api::GetPackageRequest>,
    channels: Vec<api::GetBundleInChannelRequest>,
    bundles: Vec<api::GetBundleRequest>,
    apis: Vec<api::GetAllProvidersRequest>,
}

impl Questions {
    async fn of(client: &mut Client) -> anyhow::Result<Self> {
        let mut packages = BTreeSet::new();
        let mut channels = BTreeSet::new();
        let mut apis = BTreeSet::new();
        let mut bundles = Vec::new();
        let mut listing = start_listing(client).await?;
        while let Some(bundle) = listing.message().await? {
            packages.insert(bundle.package_name.clone());
            channels.insert((bundle.package_name.clone(), bundle.channel_name.clone()));
            for api in bundle.provided_apis {
                apis.insert((api.group, api.version, api.kind));
            }
            bundles.push(api::GetBundleRequest {
                pkg_name: bundle.package_name,
                channel_name: bundle.channel_name,
                csv_name: bundle.csv_name,
            });
        }
        ensure!(!bundles.is_empty(), "the catalog has no bundles");

        let package = |name| api::GetPackageRequest { name };
        let head = |(pkg_name, channel_name)| api::GetBundleInChannelRequest {
            pkg_name,
            channel_name,
        };
        let providers = |(group, version, kind)| api::GetAllProvidersRequest {
            group,
            version,
            kind,
            plural: String::new(),
        };
        Ok(Self {
            packages: packages.into_iter().map(package).collect(),
            channels: channels.into_iter().map(head).collect(),
            bundles,
            apis: apis.into_iter().map(providers).collect(),
        })
    }

    /// Asks the question of that kind and number. The numbers wrap round.
    async fn ask(&self, client: &mut Client, call: Call, number: usize) -> anyhow::Result<Answer> {
        fn pick<T: Clone>(requests: &[T], number: usize) -> T {
            requests[number % requests.len()].clone()
        }
        Ok(match call {
            // Health is no call of the registry.
            Call::Health => Answer::Nothing,
            Call::GetPackage => {
                let request = pick(&self.packages, number);
                Answer::Package(client.get_package(request).await?.into_inner())
            }
            Call::GetBundleForChannel => {
                let request = pick(&self.channels, number);
                #[allow(deprecated, reason = "OLM's package server calls it")]
                let head = client.get_bundle_for_channel(request).await?;
                Answer::Bundle(head.into_inner())
            }
            Call::GetBundle => {
                let request = pick(&self.bundles, number * STRIDE);
                Answer::Bundle(client.get_bundle(request).await?.into_inner())
            }
            Call::ListBundles => Answer::Bundles(start_listing(client).await?),
            Call::GetChannelEntriesThatProvide if self.apis.is_empty() => Answer::Nothing,
            Call::GetChannelEntriesThatProvide => {
                let request = pick(&self.apis, number * STRIDE);
                let entries = client.get_channel_entries_that_provide(request).await?;
                Answer::Entries(entries.into_inner())
            }
        })
    }
}

/// A stream in it has begun, but has not been read yet.
enum Answer {
    Nothing,
    Package(api::Package),
    Bundle(api::Bundle),
    Bundles(Streaming<api::Bundle>),
    Entries(Streaming<api::ChannelEntry>),
}

impl Answer {
    async fn discard(self) -> anyhow::Result<()> {
        match self {
            Self::Bundles(stream) => count(stream).await.map(drop),
            Self::Entries(stream) => count(stream).await.map(drop),
            Self::Nothing | Self::Package(_) | Self::Bundle(_) => Ok(()),
        }
    }

    /// Its messages as text, in a form that is the same for any server that answers correctly.
    async fn comparable(self) -> anyhow::Result<BTreeSet<String>> {
        let mut messages = BTreeSet::new();
        match self {
            Self::Nothing => {}
            Self::Package(package) => messages.extend([format!("{package:?}")]),
            Self::Bundle(bundle) => messages.extend([comparable_bundle(bundle)?]),
            Self::Bundles(mut stream) => {
                while let Some(bundle) = stream.message().await? {
                    messages.insert(comparable_bundle(bundle)?);
                }
            }
            Self::Entries(mut stream) => {
                while let Some(entry) = stream.message().await? {
                    messages.insert(format!("{entry:?}"));
                }
            }
        }
        Ok(messages)
    }
}

/// The fields of a CSV that are compared. Servers that make a CSV from a bundle's metadata differ
/// in which empty fields they spell out, so the whole text cannot be.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Csv {
    metadata: CsvMetadata,
    spec: CsvSpec,
}

#[derive(Default, Deserialize)]
struct CsvMetadata {
    name: Option<String>,
}

#[derive(Default, Deserialize)]
struct CsvSpec {
    version: Option<String>,
    description: Option<String>,
}

/// Takes out what may differ between servers: the layout of JSON, and the order of `skips`. Of the
/// manifests, only their number is kept.
fn comparable_bundle(mut bundle: api::Bundle) -> anyhow::Result<String> {
    for property in &mut bundle.properties {
        normalize_json(&mut property.value);
    }
    for dependency in &mut bundle.dependencies {
        normalize_json(&mut dependency.value);
    }
    if !bundle.csv_json.is_empty() {
        let Csv { metadata, spec } = serde_json::from_str(&bundle.csv_json)?;
        let fields = [metadata.name, spec.version, spec.description];
        bundle.csv_json = fields.into_iter().flatten().collect();
    }
    bundle.object.iter_mut().for_each(String::clear);
    bundle.skips.sort();
    Ok(format!("{bundle:?}"))
}

/// Text that is not JSON is left as it is.
fn normalize_json(text: &mut String) {
    if let Ok(mut value) = serde_json::from_str::<serde_json::Value>(text) {
        value.sort_all_objects();
        *text = value.to_string();
    }
}
