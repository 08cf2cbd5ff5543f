//! Cleans up after this run or after an earlier one, and says what stays.

use std::time::Duration;

use super::{Error, Event, Result, Tell};
use crate::{
    cluster::{
        self,
        dev::{Cleanup, Link, Workspace},
    },
    kube::Olm,
    wording,
};

const NOTHING_TO_DO: &str = "There was nothing to clean up";
const TRIES: usize = 3;
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The command that cleans a workspace up.
pub fn command(workspace: &Workspace) -> String {
    let Workspace {
        namespace, package, ..
    } = workspace;
    let flags = workspace.cluster_flags();
    format!("olmcat dev --cleanup -n {namespace} --package {package}{flags}")
}

pub fn unfinished(
    workspace: &Workspace,
    deletes_crds: bool,
    cause: Option<cluster::dev::Error>,
) -> Error {
    let flag = if deletes_crds { " --delete-crds" } else { "" };
    Error::Unfinished {
        command: command(workspace) + flag,
        source: cause.map(Box::new),
    }
}

/// Unless it `takes_over`, it leaves alone what another run has come to be in charge of.
pub async fn clean_up(
    workspace: &mut Workspace,
    deletes_crds: bool,
    takes_over: bool,
    tell: Tell<'_>,
) -> Result<()> {
    let namespace = workspace.namespace.clone();
    let hint = if takes_over {
        ""
    } else {
        "; Ctrl-C again leaves the rest"
    };
    tell(Event::Step(&format!(
        "Cleaning up in namespace {namespace}{hint}"
    )));
    let progress = |awaited: &str| tell(Event::Detail(&format!("waiting for {awaited}")));
    let mut tries = 0;
    let outcome = loop {
        let cleanup = Cleanup {
            workspace,
            deletes_crds,
            takes_over,
            progress: &progress,
        };
        tries += 1;
        match cleanup.run().await {
            Ok(outcome) => break outcome,
            Err(error) if tries < TRIES && (error.is_race() || error.is_lost_connection()) => {
                tokio::time::sleep(RETRY_INTERVAL).await;
                workspace.reconnect().await;
            }
            Err(error) if error.is_dismissal() => return Err(error.into()),
            Err(error) => return Err(unfinished(workspace, deletes_crds, Some(error))),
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
        return Err(unfinished(workspace, deletes_crds, None));
    }
    tell(Event::Done(match outcome.has_removed {
        true => "Cleaned up",
        false => NOTHING_TO_DO,
    }));
    Ok(())
}

/// Cleans up after runs that have ended. Without a namespace, they must all lie in the same one,
/// since the others may be a colleague's.
pub async fn clean_up_after_others(
    link: Link,
    namespace: Option<&str>,
    package: Option<&str>,
    deletes_crds: bool,
    tell: Tell<'_>,
) -> Result<()> {
    let runs = link.find_runs(namespace, package, deletes_crds).await?;
    let mut namespaces = Vec::from_iter(runs.iter().map(|(name, _)| name.clone()));
    namespaces.dedup();
    match namespaces.len() {
        0 => tell(Event::Done(NOTHING_TO_DO)),
        1 => {}
        _ => return Err(Error::SeveralNamespaces(namespaces)),
    }
    for (namespace, package) in runs {
        let mut workspace = Workspace::new(link.clone(), &namespace, &package, Olm::V0);
        clean_up(&mut workspace, deletes_crds, true, tell).await?;
    }
    Ok(())
}
