//! Installs an operator through OLM: applies its objects, and follows OLM to the end.

mod apply;
mod approve;
mod error;
mod takeover;
mod vigil;

use std::time::Duration;

use self::apply::Applied;
pub use self::{apply::check_fit, error::InstallError, vigil::Vigil};
use super::{client::Cluster, diagnose::causes, object::reference, state::State};
use crate::{
    convert::subscription::Installation,
    finding::{Code, Finding},
    json::Decoded,
    kube::{
        Csv,
        olm::{Kind, Subscription},
    },
    wording,
};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct InstallOptions<'a> {
    /// Allows changing what others have made, and approving the operators of other Subscriptions.
    pub force: bool,
    /// How long to wait for the CSV to succeed.
    pub timeout: Duration,
    /// Is given a sentence for each change that is made, and for each step that OLM takes.
    pub report: &'a dyn Fn(&str),
}

/// Returns no findings if `csv` has succeeded. Otherwise they say why it has not.
pub async fn install(
    cluster: &Cluster,
    installation: &Installation<'_>,
    csv: &Decoded<Csv>,
    options: InstallOptions<'_>,
) -> Result<Vec<Finding>, InstallError> {
    let installer = Installer {
        cluster,
        installation,
        namespace: installation.placement.namespace,
        csv,
        csv_name: csv.value.metadata.name.as_deref().unwrap_or(""),
        options,
    };
    match installer.apply().await? {
        Applied::Subscription(name) => installer.follow(&name).await,
        Applied::Nothing(findings) => Ok(findings),
    }
}

struct Installer<'a> {
    cluster: &'a Cluster,
    installation: &'a Installation<'a>,
    namespace: &'a str,
    /// The CSV that is to be installed, as the catalog has it.
    csv: &'a Decoded<Csv>,
    csv_name: &'a str,
    options: InstallOptions<'a>,
}

/// How far OLM has come.
struct Progress {
    description: String,
    has_succeeded: bool,
}

impl Installer<'_> {
    fn report(&self, sentence: impl AsRef<str>) {
        (self.options.report)(sentence.as_ref());
    }

    /// Polls until the CSV succeeds, an error has lasted, or the time is up.
    async fn follow(&self, subscription_name: &str) -> Result<Vec<Finding>, InstallError> {
        let mut vigil = Vigil::new(self.options.timeout);
        let mut last_reported = String::new();
        loop {
            let state = State::read(self.cluster, Some(self.namespace), None).await?;
            let subscription = state.subscriptions.find(self.namespace, subscription_name);
            let subscription = subscription.map(|object| &**object);
            if let Some(subscription) = subscription
                && let Some(plan) = state.plans.find(self.namespace, subscription.plan_name())
            {
                self.approve_if_pinned(plan).await?;
            }

            let progress = self.progress(&state, subscription);
            if progress.description != last_reported {
                self.report(&progress.description);
                last_reported = progress.description;
            }
            if progress.has_succeeded {
                return Ok(Vec::new());
            }

            let mut findings = causes(&state);
            findings.retain(|finding| !self.is_about_another_operator(finding));
            let timed_out = || self.timed_out(subscription_name, &last_reported);
            if let Some(findings) = vigil.verdict(findings, timed_out) {
                return Ok(findings);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn progress(&self, state: &State, subscription: Option<&Subscription>) -> Progress {
        let waiting = |description| Progress {
            description,
            has_succeeded: false,
        };
        let current = subscription.map_or("", |found| &found.status.current_csv);
        if current.is_empty() {
            return waiting("Waiting for OLM to resolve the Subscription".to_owned());
        }
        // A Subscription that was there already may have to pass through older versions first.
        let has_arrived = state.csvs.find(self.namespace, self.csv_name).is_some();
        let name = if has_arrived || self.installation.pinned.is_some() {
            self.csv_name
        } else {
            current
        };
        match state.csvs.find(self.namespace, name) {
            Some(csv) if !csv.status.phase.is_empty() => Progress {
                description: format!("{name}: {}", csv.status.phase),
                has_succeeded: name == self.csv_name && csv.status.phase == "Succeeded",
            },
            _ => waiting(format!("Waiting for the InstallPlan of {name}")),
        }
    }

    /// Only a finding about another package's CSV can be ignored. Catalogs, the OperatorGroup,
    /// resolution and InstallPlans are shared by the whole namespace.
    fn is_about_another_operator(&self, finding: &Finding) -> bool {
        let package = finding.package.as_deref();
        finding.bundle.is_some() && package.is_some_and(|name| name != self.installation.package)
    }

    fn timed_out(&self, subscription_name: &str, progress: &str) -> Finding {
        let message = format!(
            "{} has not succeeded after {:?}: {progress}",
            self.csv_name, self.options.timeout
        );
        let namespace = wording::word(self.namespace);
        let help = format!("OLM goes on trying; look again with `olmcat doctor -n {namespace}`");
        let subscription = reference(Subscription::KIND, self.namespace, subscription_name);
        Finding::error(Code::InstallFailed, message)
            .help(help)
            .in_package(self.installation.package)
            .about(subscription)
    }
}
