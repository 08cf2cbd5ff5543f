//! Cleans up after this run or after an earlier one, and says what stays.

use std::time::Duration;

use super::{Error, Event, Result, Tell};
use crate::{
    cluster::dev::{Cleanup, Link, Workspace},
    wording,
};

const TRIES: usize = 3;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The command that cleans a workspace up.
pub fn command(workspace: &Workspace) -> String {
    let mut command = format!("olmcat dev --cleanup -n {}", workspace.namespace);
    if !workspace.package.is_empty() {
        command += &format!(" --package {}", workspace.package);
    }
    command + &workspace.cluster_flags()
}

pub fn broken_off(workspace: &Workspace) -> Error {
    Error::Unfinished {
        command: command(workspace),
        source: None,
    }
}

pub async fn clean_up(
    workspace: &mut Workspace,
    deletes_crds: bool,
    tell: Tell<'_>,
) -> Result<bool> {
    let namespace = workspace.namespace.clone();
    tell(Event::Step(&format!(
        "Cleaning up in namespace {namespace}"
    )));
    let progress = |awaited: &str| tell(Event::Detail(&format!("waiting for {awaited}")));
    let mut tries = 0;
    let outcome = loop {
        let cleanup = Cleanup {
            workspace,
            deletes_crds,
            progress: &progress,
        };
        tries += 1;
        match cleanup.run().await {
            Ok(outcome) => break outcome,
            Err(error) if tries < TRIES && (error.is_race() || error.is_lost_connection()) => {
                tokio::time::sleep(RETRY_INTERVAL).await;
                workspace.reconnect().await;
            }
            Err(error) => {
                return Err(Error::Unfinished {
                    command: command(workspace),
                    source: Some(error.into()),
                });
            }
        }
    };
    for sentence in &outcome.kept {
        tell(Event::Note(sentence));
    }
    if !outcome.stuck.is_empty() {
        let stuck = wording::list(outcome.stuck);
        tell(Event::Warning(&format!(
            "{stuck} will not go; a finalizer may be waiting for something"
        )));
        return Err(broken_off(workspace));
    }
    tell(Event::Done(match outcome.has_removed {
        true => "Cleaned up",
        false => "There was nothing to clean up",
    }));
    Ok(true)
}

/// Cleans up after runs that have ended. Without a namespace, they must all lie in the same one,
/// since the others may be a colleague's.
pub async fn clean_up_after_others(
    link: Link,
    namespace: Option<&str>,
    package: Option<&str>,
    deletes_crds: bool,
    tell: Tell<'_>,
) -> Result<bool> {
    let mut runs = link.find_runs(namespace, package).await?;
    let mut namespaces = Vec::from_iter(runs.iter().map(|(name, _)| name.clone()));
    namespaces.dedup();
    if namespaces.len() > 1 {
        return Err(Error::SeveralNamespaces(namespaces));
    }
    if runs.is_empty() {
        // A cleanup that has finished may have left CRDs, and a namespace that `dev` had made.
        let Some(namespace) = namespace.or(package) else {
            tell(Event::Done("There was nothing to clean up"));
            return Ok(true);
        };
        runs.push((namespace.to_owned(), package.unwrap_or("").to_owned()));
    }
    for (namespace, package) in runs {
        let mut workspace = Workspace::new(link.clone(), &namespace, &package);
        clean_up(&mut workspace, deletes_crds, tell).await?;
    }
    Ok(true)
}
