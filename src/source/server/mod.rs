//! Reads the catalog of a running registry server through its gRPC API.
//!
//! One ListBundles call finds the packages and their graphs. The manifests of a package are fetched
//! only when that package is read.

mod lookout;

use std::{collections::BTreeMap, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use tonic::transport::Channel as Connection;

pub use self::lookout::Lookout;
use super::objects;
use crate::{
    api::{self, RegistryClient},
    catalog::{
        Bundle, Channel, Entry, Format, Meaning, Package, Property, from_csv, graph::Draft,
        made_csv, property,
    },
    document,
    finding::{Code, Finding, Origin},
    json,
    runtime::{NoRuntime, block_on},
    wording,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a server's content cannot be fetched.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Runtime(#[from] NoRuntime),
    #[error(transparent)]
    Connect(#[from] api::ConnectError),
    /// ListBundles failed, so not even the packages are known.
    #[error("grpc://{address} did not list its bundles")]
    NoListing {
        address: String,
        #[source]
        cause: CallError,
    },
    /// A call about one package failed.
    #[error(transparent)]
    Call(#[from] CallError),
}

/// Why one call has no answer.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The server kept silent.
    #[error("no answer within {}", wording::span(.0.as_secs()))]
    TimedOut(Duration),
    /// The server answered with an error.
    #[error("{} ({:?}){}", .0.message(), .0.code(), wrong_port(.0))]
    Status(tonic::Status),
}

/// This is all that tonic says of a server that speaks HTTP/1 or TLS.
fn wrong_port(status: &tonic::Status) -> &'static str {
    match status.message() {
        "transport error" => "; check that this port speaks gRPC without TLS",
        _ => "",
    }
}

/// A package's channels, as ListBundles gave them.
#[derive(Default)]
pub struct Listed {
    address: String,
    channels: BTreeMap<String, Vec<Entry>>,
}

async fn client(address: &str) -> Result<RegistryClient<Connection>, Error> {
    Ok(client_of(api::connect(address, CONNECT_TIMEOUT).await?))
}

pub(super) fn client_of(connection: Connection) -> RegistryClient<Connection> {
    RegistryClient::new(connection).max_decoding_message_size(4 * document::MAX_DOCUMENT_BYTES)
}

/// Waits for one answer, or one message of a stream.
async fn answer<T>(call: impl Future<Output = Result<T, tonic::Status>>) -> Result<T, CallError> {
    answer_within(Duration::from_secs(120), call).await
}

async fn answer_within<T>(
    silence: Duration,
    call: impl Future<Output = Result<T, tonic::Status>>,
) -> Result<T, CallError> {
    let outcome = tokio::time::timeout(silence, call).await;
    let outcome = outcome.map_err(|_| CallError::TimedOut(silence))?;
    outcome.map_err(CallError::Status)
}

/// Asks the server at `address` for its packages, and gives them by name.
pub fn list(address: &str) -> Result<BTreeMap<String, Listed>, Error> {
    let failed = |cause| Error::NoListing {
        address: address.to_owned(),
        cause,
    };
    block_on(async {
        let mut client = client(address).await?;
        let call = client.list_bundles(api::ListBundlesRequest {});
        let mut stream = answer(call).await.map_err(failed)?.into_inner();
        let mut packages: BTreeMap<String, Listed> = BTreeMap::new();
        while let Some(bundle) = answer(stream.message()).await.map_err(failed)? {
            let package = packages.entry(bundle.package_name.clone());
            package.or_insert_with(|| Listed::new(address)).add(bundle);
        }
        Ok(packages)
    })
}

impl Listed {
    fn new(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            channels: BTreeMap::new(),
        }
    }

    pub(super) fn add(&mut self, mut bundle: api::Bundle) {
        bundle.skips.retain(|skip| !skip.is_empty());
        let entry = Entry {
            name: bundle.csv_name,
            replaces: bundle.replaces,
            skips: bundle.skips,
            skip_range: bundle.skip_range,
            origin: self.origin(),
            ..Entry::default()
        };
        let entries = self.channels.entry(bundle.channel_name).or_default();
        entries.push(entry);
    }

    /// Findings point to the server as a whole, because it has no files.
    pub fn origin(&self) -> Origin {
        Origin::file(format!("grpc://{}", self.address))
    }

    /// Fetches the package `name`. If that fails, the package has a finding and no channels.
    pub fn read(&self, name: &str) -> Draft {
        let mut draft = Draft::from(Package::new(name, Format::Server, self.origin()));
        if let Err(error) = block_on(self.fetch(&mut draft)) {
            draft.package.channels.clear();
            let cause = wording::with_causes(&error);
            let message = format!("package {name} could not be fetched: {cause}");
            let finding = Finding::loss(Code::CatalogUnreachable, message)
                .help("check that the server is still running");
            draft.findings.push(finding.at(self.origin()));
        }
        draft
    }

    async fn fetch(&self, draft: &mut Draft) -> Result<(), Error> {
        /// This many bundles are fetched at the same time.
        const PARALLEL_CALLS: usize = 8;
        let package = &mut draft.package;
        let mut client = client(&self.address).await?;
        let name = package.name.clone();
        let call = client.get_package(api::GetPackageRequest { name });
        self.add_channels(answer(call).await?.into_inner(), package);

        let calls = futures_util::stream::iter(bundle_requests(package)).map(|request| {
            let mut client = client.clone();
            async move { answer(client.get_bundle(request)).await }
        });
        let mut answers = calls.buffered(PARALLEL_CALLS);
        while let Some(served) = answers.try_next().await? {
            let name = served.get_ref().csv_name.clone();
            match bundle(served.into_inner(), package) {
                Ok(bundle) => package.bundles.push(bundle),
                Err(finding) => {
                    draft.findings.push(finding.in_bundle(&name));
                    draft.lost.insert(name);
                }
            }
        }
        Ok(())
    }

    /// Joins what ListBundles said of the channels with what GetPackage has `served`.
    pub(super) fn add_channels(&self, served: api::Package, package: &mut Package) {
        package.default_channel = served.default_channel_name;
        package.deprecation = message(served.deprecation);
        for (name, entries) in &self.channels {
            let served = served.channels.iter().find(|channel| channel.name == *name);
            let mut entries = entries.clone();
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            package.channels.push(Channel {
                name: name.clone(),
                entries,
                deprecation: served.and_then(|channel| message(channel.deprecation.clone())),
                origin: self.origin(),
                ..Channel::default()
            });
        }
    }
}

/// Makes one request for each bundle, however many channels it is in.
fn bundle_requests(package: &Package) -> Vec<api::GetBundleRequest> {
    let mut requests = BTreeMap::new();
    for channel in &package.channels {
        for entry in &channel.entries {
            let request = api::GetBundleRequest {
                pkg_name: package.name.clone(),
                channel_name: channel.name.clone(),
                csv_name: entry.name.clone(),
            };
            requests.insert(&entry.name, request);
        }
    }
    requests.into_values().collect()
}

fn message(deprecation: Option<api::Deprecation>) -> Option<String> {
    deprecation
        .map(|deprecation| deprecation.message)
        .filter(|message| !message.is_empty())
}

/// Makes a bundle of a GetBundle answer. It also sets the icon of `package`, if the answer has it.
pub(super) fn bundle(
    mut served: api::Bundle,
    package: &mut Package,
) -> Result<Bundle, Box<Finding>> {
    let origin = &package.origin;
    let version = from_csv::parse_version(&served.csv_name, &served.version, origin.clone())?;
    let mut bundle = Bundle::new(&served.csv_name, version, origin.clone());
    bundle.properties = properties(&served, package);
    bundle.image = served.bundle_path;
    bundle.deprecation = message(served.deprecation);
    if served.object.is_empty() {
        served.object.push(served.csv_json);
    }
    for text in &served.object {
        bundle
            .manifests
            .extend(objects::embedded(text, &bundle.name, origin)?);
    }
    for property in &bundle.properties {
        if let Meaning::Package(own) = property.meaning() {
            bundle.release = own.value.release.clone();
        }
    }
    if let Some(manifest) = bundle.csv().cloned() {
        let csv = &manifest.as_csv().value;
        // A server makes such a CSV from `olm.csv.metadata`, so that is what its catalog holds.
        let is_made_from_metadata = !bundle.image.is_empty()
            && bundle.manifests.len() == 1
            && csv.spec.install.spec.deployments.is_empty();
        if is_made_from_metadata {
            bundle.related_images = csv.spec.related_images.clone();
            bundle.csv_metadata = Some(made_csv::metadata_of(&manifest.json));
            bundle.manifests.clear();
            package.icon = csv.spec.icon.first().cloned();
        } else {
            bundle.related_images = from_csv::related_images(csv);
        }
    }
    Ok(bundle)
}

/// The properties that were served, and those that a server on an SQLite index leaves unsaid.
///
/// Such a server lists requirements only as dependencies, and may have no `olm.package` property.
fn properties(served: &api::Bundle, package: &Package) -> Vec<Property> {
    let origin = || package.origin.clone();
    let stated =
        |item: &api::Property| Property::new(&item.r#type, json::tree(&item.value), origin());
    let required = |item: &api::Dependency| {
        Property::from_dependency(&item.r#type, json::tree(&item.value), origin())
    };
    let own = Property::package(&package.name, &served.version, "", origin());

    let mut properties: Vec<Property> = served.properties.iter().map(stated).collect();
    for new in served.dependencies.iter().map(required).chain([own]) {
        let is_same = |old: &Property| {
            old.kind == new.kind && (old.value == new.value || old.kind == property::PACKAGE)
        };
        if !properties.iter().any(is_same) {
            properties.push(new);
        }
    }
    properties
}
