//! Reads a cluster or its saved objects, and has them diagnosed.

use std::time::{Duration, Instant};

use super::{Diagnosis, OpenImage, diagnose, v1::Content};
use crate::{
    cluster::{
        client::Cluster,
        contents::{Contents, Dialler, Reading, Unknown},
        error::Error,
        kubectl::Kubectl,
        state::{Scope, State},
    },
    finding::{Code, Finding},
    runtime::Runtime,
    source::Saved,
};

/// A fault that nothing dates is watched for this long before it is believed.
const SECOND_LOOK: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// A step that has made no progress for longer than this is stuck.
    pub patience: Duration,
    /// OLM's global namespace, if the user has named it.
    pub global_namespace: Option<&'a str>,
    pub catalogs: Reading<'a>,
    /// Whether the images of ClusterCatalogs are pulled even if no fault calls for that.
    pub pulls: bool,
    pub open_image: OpenImage<'a>,
}

/// Diagnoses one namespace of a running cluster, or all of them. It changes nothing.
pub fn diagnose_cluster(
    runtime: &Runtime,
    cluster: &Cluster,
    scope: Scope,
    options: Options,
) -> Result<Diagnosis, Error> {
    let (started, namespace) = (Instant::now(), scope.namespace());
    loop {
        let state = runtime.block_on(State::of_both(cluster, scope, options.global_namespace))?;
        let contents: &dyn Contents = match options.catalogs {
            Reading::Nowhere => &Unknown,
            Reading::Given(catalogs) => catalogs,
            Reading::Cluster => &Dialler::new(runtime, cluster, &state),
        };
        let content = Content::new(&state, &options, Some((runtime, cluster)));
        let mut diagnosis = diagnose(&state, contents, &content, options.patience.into());
        if diagnosis.has_doubts && started.elapsed() < SECOND_LOOK.min(options.patience) {
            runtime.block_on(async { tokio::time::sleep(POLL_INTERVAL).await });
            continue;
        }
        if let Some(name) = namespace.filter(|name| is_unused(&state, name)) {
            if !runtime.block_on(cluster.has_namespace(name)) {
                return Err(Error::NoNamespace(name.to_owned()));
            }
            let message = format!("the namespace {name} has no operator and no catalog");
            let help = "name the operator's namespace with -n, or look at all of them with -A";
            diagnosis
                .findings
                .push(Finding::note(Code::NotChecked, message).help(help));
        }
        diagnosis.subject += &match scope {
            Scope::Usual(_) if state.lacks_v0 => String::new(),
            Scope::Usual(name) if state.extensions.len() > 0 => {
                format!(" in {name} and in the cluster")
            }
            _ => format!(" in {}", namespace.unwrap_or("all namespaces")),
        };
        return Ok(diagnosis);
    }
}

fn is_unused(state: &State, namespace: &str) -> bool {
    let are_known = state.subscriptions.is_complete() && state.csvs.is_complete();
    are_known
        && state.extensions.len() + state.cluster_catalogs.len() == 0
        && state.subscriptions.len() + state.csvs.len() + state.catalogs.within(namespace).len()
            == 0
}

/// Diagnoses objects that were saved from a cluster. The findings of reading them come first.
pub fn diagnose_files(
    files: &Saved,
    kubectl: Kubectl,
    options: Options,
) -> Result<Diagnosis, Error> {
    let (mut state, mut findings) = State::from_saved(files, options.global_namespace);
    state.kubectl = kubectl;
    // A file that does not parse may well hold OLM's objects, and its error says more.
    let is_empty =
        state.subscriptions.len() + state.extensions.len() + state.cluster_catalogs.len() == 0
            && !state.is_saved_listing();
    if is_empty && !findings.iter().any(Finding::is_error) {
        return Err(Error::NothingSaved);
    }
    let contents: &dyn Contents = match options.catalogs {
        Reading::Given(catalogs) => catalogs,
        // The addresses in a saved CatalogSource belong to another network.
        Reading::Nowhere | Reading::Cluster => &Unknown,
    };
    let content = Content::new(&state, &options, None);
    let mut diagnosis = diagnose(&state, contents, &content, options.patience.into());
    drop(state);
    findings.append(&mut diagnosis.findings);
    files.locate(&mut findings);
    diagnosis.findings = findings;
    Ok(diagnosis)
}
