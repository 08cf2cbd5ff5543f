//! Makes the calls that OLM 0.10, today's catalog operator and the package server make, against any registry.

use std::{collections::HashSet, time::Duration};

use prost::Message;
use serde_json::Value;
use tokio::time::timeout;
use tonic::{Status, transport::Channel};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    api::{self, RegistryClient},
    catalog::{Code, Finding, MESSAGE_LIMIT, ValueExt, kinds, suggest},
};

/// What the pod's probe, the catalog operator and the package server each allow.
const PROBE: Duration = Duration::from_secs(5);
const LISTING: Duration = Duration::from_secs(60);
const PACKAGE_SERVER: Duration = Duration::from_secs(300);

struct Player {
    client: RegistryClient<Channel>,
    findings: Vec<Finding>,
}

/// The findings, and whether the server lists its bundles at all.
pub async fn play_olm(address: &str) -> (Vec<Finding>, bool) {
    let connection = match api::connect(address, PROBE).await {
        Ok(connection) => connection,
        Err(error) => {
            let code = if error.to_string().contains("is not an address") {
                Code::InvalidAddress
            } else {
                Code::CatalogUnreachable
            };
            return (
                vec![
                    Finding::error(code, error.to_string())
                        .help("check the host and the port, and that the server runs; an IPv6 address needs brackets"),
                ],
                false,
            );
        }
    };
    let findings = Vec::from_iter(health(connection.clone()).await);
    let mut player = Player {
        client: RegistryClient::new(connection).max_decoding_message_size(256 << 20),
        findings,
    };
    let problem = match timeout(LISTING, player.catalog_operator()).await {
        Ok(Ok(())) => match timeout(PACKAGE_SERVER, player.package_server()).await {
            Ok(Ok(())) => return (player.findings, true),
            Ok(Err(status)) => format!("ListPackages fails ({}), so consoles show no packages", words(&status)),
            Err(_) => "it does not answer the package server within 5 minutes".to_owned(),
        },
        Ok(Err(status)) => {
            format!("ListBundles fails ({}), which stops every Subscription that can see this catalog", words(&status))
        }
        Err(_) => {
            "it does not list its bundles within OLM's 60 s, which stops every Subscription that can see it".to_owned()
        }
    };
    let finding = Finding::error(
        Code::CatalogUnreachable,
        format!("{address} accepts connections, but {problem}"),
    );
    (
        vec![finding.help(
            "check that this is the registry's port, in plain text, and read the server's log",
        )],
        false,
    )
}

fn words(status: &Status) -> String {
    format!("{:?}: {}", status.code(), status.message())
}

async fn health(connection: Channel) -> Option<Finding> {
    for (service, effect) in [
        ("", "its pod never turns Ready"),
        (
            "Registry",
            "OLM 0.10 logs \"client hasn't yet become healthy\" for ever",
        ),
    ] {
        let problem = match timeout(
            PROBE,
            HealthClient::new(connection.clone()).check(HealthCheckRequest {
                service: service.to_owned(),
            }),
        )
        .await
        {
            Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving => continue,
            Ok(Ok(answer)) => format!("answers {}", answer.get_ref().status().as_str_name()),
            Ok(Err(status)) => format!("fails ({})", words(&status)),
            Err(_) => "gets no answer within 5 s".to_owned(),
        };
        let finding = Finding::error(
            Code::CatalogUnreachable,
            format!("the health check for service {service:?} {problem}, so {effect}"),
        );
        return Some(
            finding
                .help("if the server is still loading, wait; otherwise it must answer SERVING for every service name"),
        );
    }
    None
}

impl Player {
    fn report(&mut self, bundle: &api::Bundle, finding: Finding, help: &str) {
        let finding = finding
            .help(help)
            .in_package(&bundle.package_name)
            .in_bundle(&bundle.csv_name);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// GetPackage is called while the stream stands open, as OLM does it.
    async fn catalog_operator(&mut self) -> Result<(), Status> {
        let (mut stream, mut seen) = (
            self.client
                .list_bundles(api::ListBundlesRequest {})
                .await?
                .into_inner(),
            HashSet::new(),
        );
        while let Some(bundle) = stream.message().await? {
            let (name, package) = (&bundle.csv_name, &bundle.package_name);
            if seen.insert(package.clone())
                && let Err(status) = self
                    .client
                    .get_package(api::GetPackageRequest {
                        name: package.clone(),
                    })
                    .await
            {
                let message = format!(
                    "GetPackage fails for {package} ({}), so OLM drops its bundles",
                    words(&status)
                );
                self.report(
                    &bundle,
                    Finding::error(Code::UnknownPackage, message),
                    "rebuild the catalog",
                );
            }
            if bundle.encoded_len() > MESSAGE_LIMIT {
                let message = format!(
                    "{name} is listed as a message of {}, over OLM's 4 MiB, which stops every Subscription that can see this catalog",
                    suggest::size(bundle.encoded_len())
                );
                self.report(
                    &bundle,
                    Finding::error(Code::TooLarge, message),
                    "publish it as a bundle image, or serve the catalog with olmcat, which keeps within the limit",
                );
            }
            if let Some(found) = bundle
                .properties
                .iter()
                .find(|found| serde_json::from_str::<serde::de::IgnoredAny>(&found.value).is_err())
            {
                let message = format!(
                    "the {} property of {name} is not JSON, so OLM cannot install it",
                    found.r#type
                );
                self.report(
                    &bundle,
                    Finding::error(Code::InvalidMetadata, message),
                    "correct the property",
                );
            }
        }
        if seen.is_empty() {
            self.findings.push(
                Finding::error(Code::EmptyCatalog, "the server lists no bundles")
                    .help("check what it was given to serve"),
            );
        }
        Ok(())
    }

    async fn package_server(&mut self) -> Result<(), Status> {
        let mut names = self
            .client
            .list_packages(api::ListPackageRequest {})
            .await?
            .into_inner();
        while let Some(api::PackageName { name }) = names.message().await? {
            let package = self
                .client
                .get_package(api::GetPackageRequest { name: name.clone() })
                .await;
            for channel in package
                .map(|package| package.into_inner().channels)
                .unwrap_or_default()
            {
                let request = api::GetBundleInChannelRequest {
                    pkg_name: name.clone(),
                    channel_name: channel.name.clone(),
                };
                #[allow(deprecated, reason = "both of these clients call it")]
                match self.client.get_bundle_for_channel(request).await {
                    Ok(head) => self.check_head(head.get_ref(), &channel.name),
                    Err(status) => {
                        let message = format!(
                            "GetBundleForChannel fails for {name}/{} ({}), so consoles do not show the channel",
                            channel.name,
                            words(&status)
                        );
                        self.findings.push(
                            Finding::error(Code::UnknownChannel, message)
                                .help("rebuild the catalog")
                                .in_package(&name),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn check_head(&mut self, head: &api::Bundle, channel: &str) {
        let (name, csv) = (
            &head.csv_name,
            serde_json::from_str::<Value>(&head.csv_json).unwrap_or_default(),
        );
        let has_csv = head.object.iter().any(|object| {
            *object == head.csv_json
                || serde_json::from_str::<Value>(object)
                    .is_ok_and(|object| object["kind"] == kinds::CSV)
        });
        if !csv.is_object() {
            let finding = Finding::warning(
                Code::MissingCsv,
                format!(
                    "{name} has no CSV to show, so channel {channel} vanishes from consoles and `kubectl get packagemanifests`"
                ),
            );
            self.report(
                head,
                finding,
                "add an olm.csv.metadata property to the head of each channel",
            );
        } else if !csv["spec"]["relatedImages"].items().is_empty()
            && csv["spec"]["install"]["strategy"] != "deployment"
        {
            let finding = Finding::error(
                Code::InvalidCsv,
                format!(
                    "{name} has related images and no `deployment` install strategy, which crashes OLM's package server"
                ),
            );
            self.report(head, finding, "set spec.install.strategy to `deployment`");
        } else if head.encoded_len() > MESSAGE_LIMIT {
            let finding = Finding::warning(
                Code::TooLarge,
                format!("{name} is over 4 MiB, so channel {channel} vanishes from consoles"),
            );
            self.report(
                head,
                finding,
                "serve it with --slim, or publish it as a bundle image",
            );
        } else if !has_csv && head.bundle_path.is_empty() && !head.object.is_empty() {
            let finding = Finding::warning(
                Code::MissingCsv,
                format!("{name} has no CSV among its objects, which crashes OLM 0.10"),
            );
            self.report(
                head,
                finding,
                "put the CSV in `object` as well as in `csvJson`",
            );
        }
    }
}
