//! The calls that are timed. Each cycles through everything that the catalog can be asked.

use std::{
    cell::Cell,
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::ensure;
use futures_util::TryStreamExt;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    api,
    process::{Client, Server},
    report::median,
};

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Health,
    GetPackage,
    GetBundleForChannel,
    GetBundle,
    ListBundles,
    GetChannelEntriesThatProvide,
}

pub struct Questions {
    pub listing: Vec<api::Bundle>,
    packages: Vec<String>,
    channels: Vec<(String, String)>,
    apis: Vec<(String, String, String)>,
    /// Each round goes on where the last one ended.
    asked: Cell<usize>,
}

pub async fn list(client: &mut Client) -> anyhow::Result<Vec<api::Bundle>> {
    Ok(client
        .list_bundles(api::ListBundlesRequest {})
        .await?
        .into_inner()
        .try_collect()
        .await?)
}

/// Reads a listing without keeping it.
pub async fn drain(client: &mut Client) -> anyhow::Result<usize> {
    Ok(client
        .list_bundles(api::ListBundlesRequest {})
        .await?
        .into_inner()
        .try_fold(0, async |count, _| Ok(count + 1))
        .await?)
}

/// JSON text by its value, and lists that have no order as sets.
fn comparable(mut bundle: api::Bundle) -> String {
    let canonical = |text: &mut String| {
        let mut value: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        value.sort_all_objects();
        *text = value.to_string();
    };
    bundle
        .properties
        .iter_mut()
        .map(|found| &mut found.value)
        .chain(bundle.dependencies.iter_mut().map(|found| &mut found.value))
        .for_each(canonical);
    // A made CSV differs in which empty fields it spells out.
    let csv: serde_json::Value = serde_json::from_str(&bundle.csv_json).unwrap_or_default();
    bundle.csv_json = ["/metadata/name", "/spec/version", "/spec/description"]
        .map(|pointer| {
            csv.pointer(pointer)
                .and_then(|text| text.as_str())
                .unwrap_or_default()
        })
        .concat();
    bundle.object.iter_mut().for_each(String::clear);
    bundle.skips.sort();
    format!("{bundle:?}")
}

impl Questions {
    pub async fn of(server: &Server) -> anyhow::Result<Self> {
        let listing = list(&mut server.client().await?).await?;
        let channels: BTreeSet<_> = listing
            .iter()
            .map(|bundle| (bundle.package_name.clone(), bundle.channel_name.clone()))
            .collect();
        let packages: BTreeSet<_> = channels
            .iter()
            .map(|(package, _)| package.clone())
            .collect();
        let apis: BTreeSet<_> = listing
            .iter()
            .flat_map(|bundle| &bundle.provided_apis)
            .map(|api| (api.group.clone(), api.version.clone(), api.kind.clone()))
            .collect();
        Ok(Self {
            listing,
            packages: Vec::from_iter(packages),
            channels: Vec::from_iter(channels),
            apis: Vec::from_iter(apis),
            asked: Cell::new(0),
        })
    }

    /// The answer to the `i`th question of a kind, if `wants_answer`.
    async fn ask(
        &self,
        client: &mut Client,
        call: Call,
        i: usize,
        wants_answer: bool,
    ) -> anyhow::Result<BTreeSet<String>> {
        let one = |answer: &dyn Fn() -> String| wants_answer.then(answer).into_iter().collect();
        Ok(match call {
            Call::Health => BTreeSet::new(),
            Call::GetPackage => {
                let package = client
                    .get_package(api::GetPackageRequest {
                        name: self.packages[i % self.packages.len()].clone(),
                    })
                    .await?
                    .into_inner();
                one(&|| format!("{package:?}"))
            }
            Call::GetBundleForChannel => {
                let (pkg_name, channel_name) = self.channels[i % self.channels.len()].clone();
                #[allow(deprecated, reason = "the package server calls it")]
                let head = client
                    .get_bundle_for_channel(api::GetBundleInChannelRequest {
                        pkg_name,
                        channel_name,
                    })
                    .await?
                    .into_inner();
                one(&|| comparable(head.clone()))
            }
            Call::GetBundle => {
                // A large prime, so that neighbours are not asked for in turn.
                let api::Bundle {
                    package_name,
                    channel_name,
                    csv_name,
                    ..
                } = self.listing[i * 7919 % self.listing.len()].clone();
                let bundle = client
                    .get_bundle(api::GetBundleRequest {
                        pkg_name: package_name,
                        channel_name,
                        csv_name,
                    })
                    .await?
                    .into_inner();
                one(&|| comparable(bundle.clone()))
            }
            Call::ListBundles if wants_answer => {
                list(client).await?.into_iter().map(comparable).collect()
            }
            Call::ListBundles => drain(client).await.map(|_| BTreeSet::new())?,
            Call::GetChannelEntriesThatProvide => {
                let Some((group, version, kind)) =
                    self.apis.get(i * 7919 % self.apis.len().max(1)).cloned()
                else {
                    return Ok(BTreeSet::new());
                };
                let entries = client
                    .get_channel_entries_that_provide(api::GetAllProvidersRequest {
                        group,
                        version,
                        kind,
                        plural: String::new(),
                    })
                    .await?;
                let entries: Vec<api::ChannelEntry> = entries.into_inner().try_collect().await?;
                entries
                    .iter()
                    .filter(|_| wants_answer)
                    .map(|entry| format!("{entry:?}"))
                    .collect()
            }
        })
    }

    pub async fn check_agreement(&self, ours: &Server, theirs: &Server) -> anyhow::Result<()> {
        let (mut ours, mut theirs) = (ours.client().await?, theirs.client().await?);
        let counts = [
            (Call::ListBundles, 1),
            (Call::GetPackage, self.packages.len()),
            (Call::GetBundleForChannel, self.channels.len()),
            (Call::GetBundle, 200),
            (Call::GetChannelEntriesThatProvide, 10),
        ];
        for (call, i) in counts
            .into_iter()
            .flat_map(|(call, count)| (0..count).map(move |i| (call, i)))
        {
            let (a, b) = (
                self.ask(&mut ours, call, i, true).await?,
                self.ask(&mut theirs, call, i, true).await?,
            );
            ensure!(
                a == b,
                "the servers disagree on {call:?}: {:.600}",
                a.symmetric_difference(&b).next().map_or("", String::as_str)
            );
        }
        Ok(())
    }

    /// The server's CPU seconds for one call, with `clients` calls under way on one connection.
    async fn cpu_per_call(
        &self,
        server: &Server,
        call: Call,
        clients: usize,
    ) -> anyhow::Result<f64> {
        let (client, health) = (
            server.client().await?,
            HealthClient::new(server.channel().await?),
        );
        let (start, before, count) = (Instant::now(), server.cpu()?, &self.asked);
        let first = count.get();
        let work = async |_| {
            let (mut client, mut health) = (client.clone(), health.clone());
            while start.elapsed() < Duration::from_millis(700) {
                let i = count.replace(count.get() + 1);
                match call {
                    Call::Health => health
                        .check(HealthCheckRequest::default())
                        .await
                        .map(drop)?,
                    _ => self.ask(&mut client, call, i, false).await.map(drop)?,
                }
            }
            anyhow::Ok(())
        };
        futures_util::future::try_join_all((0..clients).map(work)).await?;
        Ok((server.cpu()? - before) / (count.get() - first) as f64)
    }
}

/// For each server, the median CPU seconds of a call. They take turns, since a shared machine's speed drifts.
pub async fn cpu_per_call(
    servers: &[(&Server, &Questions)],
    call: Call,
    clients: usize,
) -> anyhow::Result<Vec<f64>> {
    let mut rounds = vec![Vec::new(); servers.len()];
    for _ in 0..7 {
        for ((server, questions), own) in servers.iter().zip(&mut rounds) {
            own.push(questions.cpu_per_call(server, call, clients).await?);
        }
    }
    Ok(rounds.into_iter().map(median).collect())
}
