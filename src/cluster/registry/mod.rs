//! Diagnoses any registry server by making the calls that OLM makes.
//!
//! It plays the pod's probe, OLM 0.10, today's catalog operator and the package server.

mod bundles;
mod health;

use std::{collections::HashSet, time::Duration};

use tokio::time::timeout;
use tonic::{Status, metadata::MetadataMap, transport::Channel};

use self::health::describe;
pub use self::health::{Probe, ProbeError};
use crate::{
    api::{self, ConnectError, RegistryClient},
    finding::{Code, Finding},
};

/// The time that the pod's probe allows.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// The time that the catalog operator allows for listing every bundle.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);
/// The time that the package server allows for reading every package.
const PACKAGE_SERVER_TIMEOUT: Duration = Duration::from_secs(300);
/// This is far more than OLM takes, so that an oversized bundle can be read and named.
const LARGEST_MESSAGE: usize = 256 << 20;

/// What OLM's calls have shown of a server.
pub struct ServerDiagnosis {
    pub findings: Vec<Finding>,
    /// Whether the server lists its bundles and packages, so that its content can be checked too.
    pub is_readable: bool,
}

impl ServerDiagnosis {
    /// Adds the errors of validating the server's content, except for those that OLM's calls have
    /// shown already, and those that only opm would mind.
    pub fn add_validation(&mut self, mut findings: Vec<Finding>) {
        let is_known = |new: &Finding| {
            self.findings.iter().any(|old| {
                let is_same = old.code == new.code && old.bundle == new.bundle;
                let is_cause = old.code == Code::UnknownPackage && old.package == new.package;
                is_same || is_cause
            })
        };
        let matters_to_olm = |finding: &Finding| {
            !finding.stops_opm || matches!(finding.code, Code::Stranded | Code::DefaultChannel)
        };
        findings
            .retain(|finding| finding.is_error() && matters_to_olm(finding) && !is_known(finding));
        self.findings.extend(findings);
    }

    fn unreadable(finding: Finding) -> Self {
        Self {
            findings: vec![finding],
            is_readable: false,
        }
    }
}

/// Makes OLM's calls against the server at `HOST:PORT`. Whatever goes wrong is a finding.
pub async fn play_olm(address: &str) -> ServerDiagnosis {
    let connection = match api::connect(address, PROBE_TIMEOUT).await {
        Ok(connection) => connection,
        Err(error) => return ServerDiagnosis::unreadable(cannot_connect(&error)),
    };
    let findings = Vec::from_iter(check_health(address, &connection).await);
    let mut player = Player {
        client: RegistryClient::new(connection).max_decoding_message_size(LARGEST_MESSAGE),
        findings,
    };
    if let Err(failure) = player.play().await {
        let message = format!("{address} accepts connections, but {failure}");
        let help =
            "check that this is the registry's port, in plain text, and read the server's log";
        let finding = Finding::error(Code::CatalogUnreachable, message).help(help);
        return ServerDiagnosis::unreadable(finding);
    }
    ServerDiagnosis {
        findings: player.findings,
        is_readable: true,
    }
}

fn cannot_connect(error: &ConnectError) -> Finding {
    let code = match error {
        ConnectError::InvalidAddress { .. } => Code::InvalidAddress,
        _ => Code::CatalogUnreachable,
    };
    Finding::error(code, error.to_string()).help(
        "check the host and the port, and that the server runs; an IPv6 address needs brackets",
    )
}

/// The pod's probe asks about the server as a whole, and OLM 0.10 about the service `Registry`.
async fn check_health(address: &str, connection: &Channel) -> Option<Finding> {
    let old_olm = "OLM 0.10 logs \"client hasn't yet become healthy\" for ever";
    for (service, effect) in [("", "its pod never turns Ready"), ("Registry", old_olm)] {
        let probe = Probe {
            address,
            service,
            headers: MetadataMap::new(),
            connect_timeout: PROBE_TIMEOUT,
            call_timeout: PROBE_TIMEOUT,
        };
        let problem = match probe.run_on(connection.clone()).await {
            Ok(()) => continue,
            Err(ProbeError::Connect(error)) => return Some(cannot_connect(&error)),
            Err(ProbeError::NoAnswer { .. }) => "gets no answer within 5 s".to_owned(),
            Err(ProbeError::Failed { status }) => format!("fails ({})", describe(&status)),
            Err(ProbeError::NotServing { status, .. }) => {
                format!("answers {}", status.as_str_name())
            }
        };
        let message = format!("the health check for service {service:?} {problem}, so {effect}");
        return Some(Finding::error(Code::CatalogUnreachable, message).help(
            "if the server is still loading, wait; \
             otherwise it must answer SERVING for every service name",
        ));
    }
    None
}

/// A failure after which OLM has nothing at all from the server.
#[derive(Debug, thiserror::Error)]
enum ListingFailure {
    #[error(
        "ListBundles fails ({}), which stops every Subscription that can see this catalog",
        describe(.0)
    )]
    Bundles(Status),
    #[error(
        "it does not list its bundles within OLM's 60 s, which stops every Subscription that can see it"
    )]
    BundlesTooSlow,
    #[error("ListPackages fails ({}), so consoles show no packages", describe(.0))]
    Packages(Status),
    #[error("it does not answer the package server within 5 minutes")]
    PackagesTooSlow,
}

/// Plays OLM's clients, and gathers the faults that cost only a part of the catalog.
struct Player {
    client: RegistryClient<Channel>,
    findings: Vec<Finding>,
}

impl Player {
    async fn play(&mut self) -> Result<(), ListingFailure> {
        timeout(LISTING_TIMEOUT, self.play_catalog_operator())
            .await
            .map_err(|_| ListingFailure::BundlesTooSlow)?
            .map_err(ListingFailure::Bundles)?;
        timeout(PACKAGE_SERVER_TIMEOUT, self.play_package_server())
            .await
            .map_err(|_| ListingFailure::PackagesTooSlow)?
            .map_err(ListingFailure::Packages)
    }

    /// Like OLM, this calls GetPackage while the stream of bundles is still open.
    async fn play_catalog_operator(&mut self) -> Result<(), Status> {
        let listing = self.client.list_bundles(api::ListBundlesRequest {}).await?;
        let mut listing = listing.into_inner();
        let mut packages = HashSet::new();
        while let Some(bundle) = listing.message().await? {
            let package = &bundle.package_name;
            if packages.insert(package.clone())
                && let Err(status) = self.get_package(package).await
            {
                let cause = describe(&status);
                let message =
                    format!("GetPackage fails for {package} ({cause}), so OLM drops its bundles");
                let finding = Finding::error(Code::UnknownPackage, message);
                self.report(&bundle, finding.help("rebuild the catalog"));
            }
            for finding in bundles::faults_in_listing(&bundle) {
                self.report(&bundle, finding);
            }
        }
        if packages.is_empty() {
            let finding = Finding::error(Code::EmptyCatalog, "the server lists no bundles")
                .help("check what it was given to serve");
            self.findings.push(finding);
        }
        Ok(())
    }

    async fn play_package_server(&mut self) -> Result<(), Status> {
        let listing = self
            .client
            .list_packages(api::ListPackageRequest {})
            .await?;
        let mut listing = listing.into_inner();
        while let Some(api::PackageName { name }) = listing.message().await? {
            // If this fails for a package that has bundles, it has been reported already.
            let Ok(package) = self.get_package(&name).await else {
                continue;
            };
            for channel in package.channels {
                self.check_head(&name, &channel.name).await;
            }
        }
        Ok(())
    }

    async fn get_package(&mut self, name: &str) -> Result<api::Package, Status> {
        let request = api::GetPackageRequest {
            name: name.to_owned(),
        };
        Ok(self.client.get_package(request).await?.into_inner())
    }

    async fn check_head(&mut self, package: &str, channel: &str) {
        let request = api::GetBundleInChannelRequest {
            pkg_name: package.to_owned(),
            channel_name: channel.to_owned(),
        };
        #[allow(deprecated, reason = "OLM 0.10 and the package server both call it")]
        match self.client.get_bundle_for_channel(request).await {
            Ok(head) => {
                if let Some(finding) = bundles::fault_in_head(head.get_ref(), channel) {
                    self.report(head.get_ref(), finding);
                }
            }
            Err(status) => {
                let message = format!(
                    "GetBundleForChannel fails for {package}/{channel} ({}), \
                     so consoles do not show the channel",
                    describe(&status)
                );
                let finding = Finding::error(Code::UnknownChannel, message)
                    .help("rebuild the catalog")
                    .in_package(package)
                    .in_channel(channel);
                self.findings.push(finding);
            }
        }
    }

    /// A bundle comes by once for each of its channels, and its faults are reported only once.
    fn report(&mut self, bundle: &api::Bundle, finding: Finding) {
        let finding = finding
            .in_package(&bundle.package_name)
            .in_bundle(&bundle.csv_name);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }
}
