//! Asks a running registry server as a catalog, in few calls: one listing has every graph and property.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tonic::{Status, transport::Channel as Connection};

use super::server::{self, Listed};
use crate::{
    api::{self, RegistryClient},
    catalog::{
        Bundle, Catalog, Format, Miss, Package, QueryError,
        graph::{self, Draft},
    },
    finding::Origin,
    kube::Gvk,
    runtime::Runtime,
};

/// The longest wait for one answer, or for one message of the listing.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Served<'a> {
    runtime: &'a Runtime,
    client: RegistryClient<Connection>,
    /// By package. Each bundle stands once for each of its channels, without its manifests.
    listing: OnceCell<Result<BTreeMap<String, Vec<api::Bundle>>, Status>>,
    outlines: RefCell<HashMap<String, Arc<Package>>>,
}

impl<'a> Served<'a> {
    /// `connection` must have been made on this `runtime`.
    pub fn new(runtime: &'a Runtime, connection: Connection) -> Self {
        Self {
            runtime,
            client: server::client_of(connection),
            listing: OnceCell::new(),
            outlines: RefCell::default(),
        }
    }

    /// The name of the head of a channel, or else of the default one. It takes one small call.
    pub fn head(&self, package: &str, channel: Option<&str>) -> Result<Option<String>, QueryError> {
        let served = match self.package(package) {
            Err(status) if is_miss(&status) => return Ok(None),
            outcome => outcome.map_err(unreadable)?,
        };
        let wanted = channel.unwrap_or(&served.default_channel_name);
        let found = served.channels.iter().find(|one| one.name == wanted);
        Ok(found.map(|channel| channel.csv_name.clone()))
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
        let outcome = self
            .runtime
            .block_on(async { tokio::time::timeout(TIMEOUT, call).await });
        outcome.unwrap_or_else(|_| Err(Status::deadline_exceeded("it does not answer")))
    }

    fn package(&self, name: &str) -> Result<api::Package, Status> {
        let name = name.to_owned();
        let answer = self.wait(
            self.client
                .clone()
                .get_package(api::GetPackageRequest { name }),
        );
        Ok(answer?.into_inner())
    }

    fn listing(&self) -> Result<&BTreeMap<String, Vec<api::Bundle>>, QueryError> {
        let list = || {
            let answer = self.wait(self.client.clone().list_bundles(api::ListBundlesRequest {}));
            let mut stream = answer?.into_inner();
            let mut packages: BTreeMap<String, Vec<api::Bundle>> = BTreeMap::new();
            while let Some(mut bundle) = self.wait(stream.message())? {
                (bundle.csv_json, bundle.object) = Default::default();
                let package = packages.entry(bundle.package_name.clone());
                package.or_default().push(bundle);
            }
            Ok(packages)
        };
        let outcome = self.listing.get_or_init(list).as_ref();
        outcome.map_err(|status| unreadable(status.clone()))
    }
}

/// opm answers a miss with the code UNKNOWN.
fn is_miss(status: &Status) -> bool {
    status.code() == tonic::Code::NotFound || status.message().contains("not found")
}

fn unreadable(status: Status) -> QueryError {
    QueryError::Unreadable(server::CallError::Status(status).into())
}

impl Catalog for Served<'_> {
    fn package_names(&self) -> Result<Vec<String>, QueryError> {
        Ok(self.listing()?.keys().cloned().collect())
    }

    fn outline(&self, name: &str) -> Result<Option<Arc<Package>>, QueryError> {
        if let Some(known) = self.outlines.borrow().get(name) {
            return Ok(Some(known.clone()));
        }
        let Some(bundles) = self.listing()?.get(name) else {
            return Ok(None);
        };
        let mut draft = Draft::from(Package::new(name, Format::Server, Origin::default()));
        let (mut listed, mut seen) = (Listed::default(), BTreeSet::new());
        for served in bundles {
            listed.add(served.clone());
            if seen.insert(&served.csv_name) {
                let bundle = server::bundle(served.clone(), &mut draft.package);
                draft.package.bundles.extend(bundle.ok());
            }
        }
        listed.add_channels(self.package(name).map_err(unreadable)?, &mut draft.package);
        let package = Arc::new(graph::settle(draft).0);
        let mut outlines = self.outlines.borrow_mut();
        outlines.insert(name.to_owned(), package.clone());
        Ok(Some(package))
    }

    fn whole_bundles(&self, package: &str, names: &[&str]) -> Result<Vec<Bundle>, QueryError> {
        let outline = self.find_package(package)?;
        let whole = |name: &&str| {
            let miss = || QueryError::from(Miss::of_bundle(&outline, name));
            let request = api::GetBundleRequest {
                pkg_name: package.to_owned(),
                channel_name: outline
                    .channels_holding(name)
                    .pop()
                    .ok_or_else(miss)?
                    .name
                    .clone(),
                csv_name: (*name).to_owned(),
            };
            let answer = self.wait(self.client.clone().get_bundle(request));
            let mut holder = Package::new(package, Format::Server, Origin::default());
            let bundle = server::bundle(answer.map_err(unreadable)?.into_inner(), &mut holder);
            bundle.map_err(|finding| QueryError::Unreadable(finding.message.into()))
        };
        names.iter().map(whole).collect()
    }

    fn packages_providing(&self, api: &Gvk) -> Result<Vec<String>, QueryError> {
        let provides = |bundle: &api::Bundle| {
            let mut provided = bundle.provided_apis.iter();
            provided.any(|one| Gvk::new(&one.group, &one.version, &one.kind) == *api)
        };
        let packages = self.listing()?.iter();
        let providers = packages.filter(|(_, bundles)| bundles.iter().any(provides));
        Ok(providers.map(|(name, _)| name.clone()).collect())
    }
}
