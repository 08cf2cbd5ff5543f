//! A running registry server, read through its API.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, anyhow};
use futures_util::{StreamExt, TryStreamExt};
use tonic::transport::Channel as Connection;

use crate::{
    api::{self, RegistryClient},
    catalog::{
        Bundle, Channel, Code, Entry, Finding, Format, Manifest, Origin, Package, Property,
        ValueExt, csv, graph::Draft, made_csv, property,
    },
    document,
    runtime::block_on,
};

/// A package's channels, as ListBundles gave them.
pub struct Listed {
    pub address: String,
    channels: BTreeMap<String, Vec<Entry>>,
}

async fn client(address: &str) -> anyhow::Result<RegistryClient<Connection>> {
    let connection = api::connect(address, Duration::from_secs(10)).await?;
    Ok(RegistryClient::new(connection).max_decoding_message_size(4 * document::MAX_DOCUMENT_BYTES))
}

/// Waits for one answer, or one message of a stream.
async fn answer<T>(call: impl Future<Output = Result<T, tonic::Status>>) -> anyhow::Result<T> {
    let outcome = tokio::time::timeout(Duration::from_secs(120), call)
        .await
        .context("no answer within two minutes")?;
    outcome.map_err(|status| anyhow!("{} ({:?})", status.message(), status.code()))
}

pub fn list(address: &str) -> anyhow::Result<BTreeMap<String, Listed>> {
    let origin = Origin::file(format!("grpc://{address}"));
    block_on(async {
        let mut client = client(address).await?;
        let failed = || format!("{} did not list its bundles", origin.file);
        let mut stream = answer(client.list_bundles(api::ListBundlesRequest {}))
            .await
            .with_context(failed)?
            .into_inner();
        let mut packages: BTreeMap<String, Listed> = BTreeMap::new();
        while let Some(bundle) = answer(stream.message()).await.with_context(failed)? {
            let api::Bundle {
                csv_name: name,
                replaces,
                mut skips,
                skip_range,
                ..
            } = bundle;
            skips.retain(|skip| !skip.is_empty());
            let new = || Listed {
                address: address.to_owned(),
                channels: BTreeMap::new(),
            };
            let entries = packages
                .entry(bundle.package_name)
                .or_insert_with(new)
                .channels
                .entry(bundle.channel_name)
                .or_default();
            entries.push(Entry {
                name,
                replaces,
                skips,
                skip_range,
                origin: origin.clone(),
                ..Entry::default()
            });
        }
        Ok(packages)
    })
}

impl Listed {
    pub fn origin(&self) -> Origin {
        Origin::file(format!("grpc://{}", self.address))
    }

    pub fn read(&self, name: &str) -> Draft {
        let mut draft = Draft::from(Package::new(name, Format::Server, self.origin()));
        if let Err(error) = block_on(self.fetch(&mut draft)) {
            draft.package.channels.clear();
            let finding = Finding::loss(
                Code::CatalogUnreachable,
                format!("package {name} could not be fetched: {error:#}"),
            );
            draft.findings.push(
                finding
                    .help("check that the server is still running")
                    .at(self.origin()),
            );
        }
        draft
    }

    async fn fetch(
        &self,
        Draft {
            package,
            lost,
            findings,
            ..
        }: &mut Draft,
    ) -> anyhow::Result<()> {
        let mut client = client(&self.address).await?;
        let served = answer(client.get_package(api::GetPackageRequest {
            name: package.name.clone(),
        }))
        .await?
        .into_inner();
        package.default_channel = served.default_channel_name;
        package.deprecation = message(served.deprecation);
        let mut requests = BTreeMap::new();
        for (name, entries) in &self.channels {
            let served = served.channels.iter().find(|channel| channel.name == *name);
            let deprecation = served.and_then(|channel| message(channel.deprecation.clone()));
            let mut entries = entries.clone();
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            for entry in &entries {
                let (pkg_name, channel_name, csv_name) =
                    (package.name.clone(), name.clone(), entry.name.clone());
                requests.insert(
                    entry.name.clone(),
                    api::GetBundleRequest {
                        pkg_name,
                        channel_name,
                        csv_name,
                    },
                );
            }
            package.channels.push(Channel {
                name: name.clone(),
                entries,
                deprecation,
                origin: self.origin(),
                ..Channel::default()
            });
        }
        let calls = futures_util::stream::iter(requests.into_values()).map(|request| {
            let mut client = client.clone();
            async move { answer(client.get_bundle(request)).await }
        });
        let mut answers = calls.buffered(8);
        while let Some(served) = answers.try_next().await? {
            let name = served.get_ref().csv_name.clone();
            match bundle(served.into_inner(), package) {
                Ok(bundle) => package.bundles.push(bundle),
                Err(finding) => {
                    findings.push(finding.in_bundle(&name));
                    lost.insert(name);
                }
            }
        }
        Ok(())
    }
}

fn message(deprecation: Option<api::Deprecation>) -> Option<String> {
    deprecation
        .map(|deprecation| deprecation.message)
        .filter(|message| !message.is_empty())
}

fn bundle(mut served: api::Bundle, package: &mut Package) -> Result<Bundle, Box<Finding>> {
    let origin = &package.origin;
    let version = csv::parse_version(&served.csv_name, &served.version, origin.clone())?;
    let mut bundle = Bundle::new(&served.csv_name, version, origin.clone());
    (bundle.image, bundle.deprecation) = (served.bundle_path, message(served.deprecation));
    if served.object.is_empty() {
        served.object.push(served.csv_json);
    }
    for document in served.object.iter().flat_map(|text| document::parse(text)) {
        let unreadable = |error: document::Error| Finding {
            excerpt: None,
            ..error.into_finding(origin.clone(), &bundle.name)
        };
        bundle.manifests.push(Manifest {
            json: document.map_err(unreadable)?.json,
            origin: origin.clone(),
        });
    }
    let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| text.into());
    let stated = served
        .properties
        .iter()
        .map(|item| Property::new(&item.r#type, value(&item.value), origin.clone()));
    bundle.properties = stated.collect();
    // A server on an SQLite index lists requirements only as dependencies.
    let required = served
        .dependencies
        .iter()
        .map(|item| Property::from_dependency(&item.r#type, value(&item.value), origin.clone()));
    let own = Property::package(&package.name, &served.version, "", origin.clone());
    for new in required.chain([own]) {
        let is_same = |old: &Property| {
            old.kind == new.kind && (old.value == new.value || old.kind == property::PACKAGE)
        };
        if !bundle.properties.iter().any(is_same) {
            bundle.properties.push(new);
        }
    }
    let own = bundle
        .properties
        .iter()
        .find(|found| found.kind == property::PACKAGE);
    bundle.release = own
        .map(|own| own.to_value()["release"].text().to_owned())
        .unwrap_or_default();
    if let Some(csv) = bundle.csv().cloned() {
        let spec = &csv.outline()["spec"];
        bundle.related_images = csv::related_images(spec);
        let is_made = !bundle.image.is_empty()
            && bundle.manifests.len() == 1
            && spec["install"]["spec"]["deployments"].is_null();
        if is_made {
            bundle.related_images =
                serde_json::from_value(spec["relatedImages"].clone()).unwrap_or_default();
            bundle.csv_metadata = Some(made_csv::metadata_of(&csv.json));
            bundle.manifests.clear();
            package.icon = serde_json::from_value(spec["icon"][0].clone()).ok();
        }
    }
    Ok(bundle)
}
