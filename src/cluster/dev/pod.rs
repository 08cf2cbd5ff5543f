//! The pod that serves the catalog. It starts from a stock image, and gets olmcat and each index
//! through the API server, so that no registry is needed and no route back to the user's machine.

use std::net::{IpAddr, SocketAddr};

use futures_util::future::{OptionFuture, join};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1;
use kube::{Api, api::AttachParams};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{Error, Look, Result, Workspace};
use crate::{
    cluster::{
        contents::PORT,
        diagnose::PodReport,
        object::Object,
        requests::{Collection, Selector},
        writes::Address,
    },
    finding::{Code, Finding},
    json::edit,
    kube::{
        Gvk,
        olm::{Kind, Pod, marks},
    },
};

const CONTAINER: &str = "catalog";
/// The label that holds a digest of a pod's settings, so that a pod with other ones is replaced.
const BUILD: &str = "olmcat.dev.build";
/// The restricted profile needs a user that is not root, and busybox names none.
const USER: u32 = 65532;
/// A pull or the scheduler may fail once and then succeed.
const PATIENCE: SignedDuration = SignedDuration::from_secs(20);

// These scripts run in the pod's one writable folder.

/// The folder outlives the container, so a server that has crashed starts again with what it had.
const WAIT_AND_SERVE: &str = "trap exit TERM
until [ -e index.db ]; do sleep 0.1; done
exec sh program/run serve index.db";
/// It fails for an image that lacks one of the tools.
const DESCRIBE: &str = "set -e
for tool in head wc tar seq sleep; do type $tool >&2; done
uname -m
ls";
/// Stores the input in the file `$in`. `$1` is its length, since an older API server cannot close a
/// command's input, and a broken connection must not pass for its end. The empty lines keep the
/// client from giving up on a slow connection from which nothing comes.
const RECEIVE: &str = r#"set -e
in=in.$$
while sleep 5 >/dev/null 2>&1; do echo; done &
trap "kill $!; rm -rf $in $in.d" EXIT
head -c "$1" >"$in"
[ "$(wc -c <"$in")" -eq "$1" ]"#;
const TAKE_PROGRAM: &str = r#"mkdir "$in.d"
tar -xzf "$in" -C "$in.d"
sh "$in.d/run" --version
mv "$in.d" program"#;
/// SIGHUP makes the server load the new index. Before it has started, the shell ignores that signal.
const TAKE_INDEX: &str = r#"mv "$in" index.db
kill -HUP 1
for try in $(seq 100); do sh program/run probe 127.0.0.1:50051 >/dev/null 2>&1 && exit; sleep 0.1; done
sh program/run probe 127.0.0.1:50051"#;

pub struct PodSettings {
    pub image: String,
    /// Those that there is a program for, as Kubernetes names them.
    pub architectures: Vec<String>,
    /// It differs whenever the programs do.
    pub digest: String,
}

pub enum PodState {
    Starting,
    Failing(Box<Finding>),
    Running { name: String, address: String },
}

impl PodSettings {
    fn build(&self) -> String {
        let all = format!("{} {}", self.image, self.digest);
        blake3::hash(all.as_bytes()).to_hex()[..16].to_owned()
    }
}

fn policy_api() -> Gvk {
    Gvk::new("networking.k8s.io", "v1", "NetworkPolicy")
}

impl Workspace {
    /// Makes sure that there is one pod with these settings, and says how far it has come.
    pub async fn keep_pod(&self, look: &Look, settings: &PodSettings) -> Result<PodState> {
        let (cluster, build) = (self.cluster(), settings.build());
        let mut kept = None;
        for pod in look.pods.iter().filter(|pod| pod.deleted_at().is_none()) {
            // A pod that its node has evicted stays, in one of these phases.
            let has_ended = matches!(&*pod.status.phase, "Failed" | "Succeeded");
            if kept.is_none() && !has_ended && pod.label(BUILD) == Some(&build) {
                kept = Some(pod);
            } else {
                cluster.delete(&Address::of(pod)).await?;
            }
        }
        let Some(pod) = kept else {
            self.let_olm_in().await;
            cluster.create(&self.pod(settings).await).await?;
            return Ok(PodState::Starting);
        };
        let containers = pod.status.container_statuses.iter();
        let mut own = containers.filter(|one| one.name == CONTAINER);
        let is_running = own.any(|one| {
            one.state
                .as_ref()
                .is_some_and(|state| state.running.is_some())
        });
        Ok(match pod.status.ip.parse::<IpAddr>() {
            // A Service would only add the delays of DNS. OLM follows a new address at once.
            Ok(ip) if is_running => PodState::Running {
                name: pod.name().to_owned(),
                address: SocketAddr::new(ip, PORT).to_string(),
            },
            _ => fault(look, pod).map_or(PodState::Starting, |one| PodState::Failing(one.into())),
        })
    }

    async fn pod(&self, settings: &PodSettings) -> Value {
        // OpenShift chooses a user from the namespace's own range, and refuses any other.
        let is_openshift = self.cluster().read("/apis/security.openshift.io").await;
        let user = is_openshift.is_err().then_some(USER);
        let nodes = json!({"matchExpressions": [
            {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]},
            {"key": "kubernetes.io/arch", "operator": "In", "values": settings.architectures},
        ]});
        let spec = json!({
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 1,
            "affinity": {"nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [nodes]},
            }},
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": user,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [{"name": "work", "emptyDir": {}}],
            "containers": [{
                "name": CONTAINER,
                "image": settings.image,
                "command": ["sh", "-c", WAIT_AND_SERVE],
                "workingDir": "/work",
                "env": [{"name": "TMPDIR", "value": "/work"}],
                "ports": [{"name": "grpc", "containerPort": PORT}],
                "volumeMounts": [{"name": "work", "mountPath": "/work"}],
                // Where a node's bridge changes its address as other pods go, only a packet from the
                // node tells the pod of it. Until then, its GOAWAY would not get out.
                "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
                "terminationMessagePolicy": "FallbackToLogsOnError",
                // A namespace with a quota refuses a pod that states none.
                "resources": {
                    "requests": {"cpu": "10m", "memory": "64Mi"},
                    "limits": {"cpu": "1", "memory": "256Mi"},
                },
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        });
        let mut pod = self.object(&Pod::api(), &format!("{}-", self.name()), ("spec", spec));
        edit::mapping_at(&mut pod, &["metadata", "labels"])
            .insert(BUILD.to_owned(), settings.build().into());
        pod
    }

    /// A namespace that has NetworkPolicies may keep OLM from the pod, so it gets one more. If the
    /// user may not see or make any, the diagnosis will say whether that has mattered.
    async fn let_olm_in(&self) {
        let cluster = self.cluster();
        let policies = Collection::of_api(&policy_api(), Some(&self.namespace));
        let present = cluster.metadata(&policies, &Selector::default()).await;
        if present.is_ok_and(|present| !present.is_empty()) {
            let spec = json!({
                "podSelector": {"matchLabels": {marks::DEV: self.package}},
                "ingress": [{"ports": [{"port": PORT}]}],
            });
            let policy = self.object(&policy_api(), &self.name(), ("spec", spec));
            let _ = cluster.create(&policy).await;
        }
    }

    pub(super) async fn delete_pods(&self, look: &Look) -> Result<()> {
        let cluster = self.cluster();
        for pod in look.pods.iter().filter(|pod| pod.deleted_at().is_none()) {
            cluster.delete(&Address::of(pod)).await?;
        }
        let policies = Collection::of_api(&policy_api(), Some(&self.namespace));
        let own = cluster.metadata(&policies, &self.selector()).await;
        for name in own.into_iter().flatten().filter_map(|one| one.name) {
            cluster.delete(&self.address(&policy_api(), &name)).await?;
        }
        Ok(())
    }

    /// Gives the pod's processor as `uname` names it, if the pod has no program yet.
    pub async fn program_wanted_by(&self, pod: &str) -> Result<Option<String>> {
        let answer = self.run_in(pod, DESCRIBE, &[]).await?;
        let mut lines = answer.lines();
        let machine = lines.next().unwrap_or("").to_owned();
        Ok((!lines.any(|name| name == "program")).then_some(machine))
    }

    /// `archive` is a gzipped tar. Its shell script `run` starts olmcat.
    pub async fn send_program(&self, pod: &str, archive: &[u8]) -> Result<()> {
        let script = format!("{RECEIVE}\n{TAKE_PROGRAM}");
        self.run_in(pod, &script, archive).await.map(drop)
    }

    /// Returns once the pod answers calls.
    pub async fn send_index(&self, pod: &str, index: &[u8]) -> Result<()> {
        let script = format!("{RECEIVE}\n{TAKE_INDEX}");
        self.run_in(pod, &script, index).await.map(drop)
    }

    /// Gives what the script has printed.
    async fn run_in(&self, pod: &str, script: &str, input: &[u8]) -> Result<String> {
        let pods = Api::<v1::Pod>::namespaced(self.cluster().client.clone(), &self.namespace);
        let params = AttachParams::default()
            .container(CONTAINER)
            .stdin(!input.is_empty())
            .max_stdin_buf_size(64 << 10);
        let length = input.len().to_string();
        let started = pods.exec(pod, ["sh", "-c", script, "sh", &length], &params);
        let mut process = started.await.map_err(|error| Error::Exec {
            pod: pod.to_owned(),
            source: error.into(),
        })?;
        let mut stdin = process.stdin();
        let feed = async {
            if let Some(stdin) = &mut stdin {
                // The status says why a script has stopped reading.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending().await
        };
        let listen = async {
            let texts = join(text_of(process.stdout()), text_of(process.stderr())).await;
            (
                texts,
                OptionFuture::from(process.take_status()).await.flatten(),
            )
        };
        let ((answer, complaint), status) = tokio::select! {
            outcome = listen => outcome,
            never = feed => never,
        };
        let pod = pod.to_owned();
        match status {
            Some(status) if status.status.as_deref() == Some("Success") => Ok(answer),
            // A pod that is being deleted ends the script without a word.
            Some(_) if !complaint.is_empty() => Err(Error::Delivery {
                pod,
                said: complaint.lines().last().unwrap_or("").to_owned(),
            }),
            _ => Err(Error::BrokenDelivery(pod)),
        }
    }
}

/// Whatever has come before the stream ends or breaks.
async fn text_of(stream: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        let _ = stream.read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

fn fault(look: &Look, pod: &Object<Pod>) -> Option<Finding> {
    let age = look.state.now.duration_since(pod.created_at()?);
    let ailment = PodReport::of(&look.state, &[pod]).ailment?;
    let message = format!("the catalog's pod {}", ailment.clause);
    let help = "name a busybox image that the cluster can pull with --pod-image, \
                or an olmcat for its nodes' architecture with --binary";
    (ailment.is_fault() && age >= PATIENCE).then(|| {
        pod.blame(
            "",
            Finding::error(Code::CatalogUnreachable, message).help(help),
        )
    })
}
