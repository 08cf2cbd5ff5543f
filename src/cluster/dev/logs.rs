//! Follows the logs of the operator's containers, through restarts and lost connections.

use std::{
    collections::{BTreeSet, HashSet},
    convert::Infallible,
    pin::pin,
    time::Duration,
};

use futures_util::{AsyncBufReadExt, StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::LogParams};
use tokio::sync::watch;

use super::Workspace;
use crate::cluster::error::RequestError;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A container that has run since an earlier `dev` starts with this many of its lines.
const OLD_LINES: i64 = 200;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Container {
    pub pod: String,
    pub name: String,
}

/// What is to be followed, and the connection to do it with.
type Wanted = watch::Receiver<(Workspace, BTreeSet<Container>)>;

/// Gives `show` each line once.
pub async fn follow_logs(mut wanted: Wanted, show: &dyn Fn(&Container, &str)) -> Infallible {
    let (mut followers, mut followed) = (FuturesUnordered::new(), HashSet::new());
    loop {
        let containers = wanted.borrow_and_update().1.clone();
        for container in containers {
            if followed.insert(container.clone()) {
                followers.push(follow(wanted.clone(), container, show));
            }
        }
        tokio::select! {
            Ok(()) = wanted.changed() => {}
            Some(()) = followers.next() => {}
            else => return std::future::pending().await,
        }
    }
}

/// Ends when the pod is gone.
async fn follow(wanted: Wanted, container: Container, show: &dyn Fn(&Container, &str)) {
    let mut shown_until = None;
    loop {
        let workspace = wanted.borrow().0.clone();
        let pods = Api::<Pod>::namespaced(workspace.cluster().client.clone(), &workspace.namespace);
        let params = LogParams {
            container: Some(container.name.clone()),
            follow: true,
            timestamps: true,
            // The request is rounded to seconds, so it starts early, and repeats are dropped below.
            since_time: shown_until
                .and_then(|time: Timestamp| time.checked_sub(RETRY_INTERVAL).ok()),
            tail_lines: shown_until.is_none().then_some(OLD_LINES),
            ..LogParams::default()
        };
        match pods
            .log_stream(&container.pod, &params)
            .await
            .map_err(RequestError::from)
        {
            Ok(stream) => {
                let (mut stream, mut line, known) = (pin!(stream), Vec::new(), shown_until);
                while stream
                    .read_until(b'\n', &mut line)
                    .await
                    .is_ok_and(|length| length > 0)
                {
                    let text = String::from_utf8_lossy(&line);
                    // The kubelet's own remarks have no time.
                    if let Some((time, text)) = text.split_once(' ')
                        && let Ok(time) = time.parse()
                        && Some(time) > known
                    {
                        shown_until = shown_until.max(Some(time));
                        show(&container, text.trim_end());
                    }
                    line.clear();
                }
            }
            Err(error) if error.is_not_found() => return,
            Err(_) => {}
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}
