//! The certificate that a Deployment serves its webhooks with, and who issues it.

use std::collections::HashSet;

use k8s_openapi::{
    api::core::v1::{KeyToPath, PodSpec, SecretVolumeSource, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::json;

use super::{Maker, Objects, named, objects::with_suffix};
use crate::{json::edit::without_empty, kube::csv::all_containers};

/// cert-manager refuses a longer one, as X.509 does.
const LONGEST_COMMON_NAME: usize = 64;

/// A folder in which OLM gives a pod its certificate.
pub struct CertificateMount {
    /// OLM replaces any volume that has this name.
    pub volume: &'static str,
    folder: &'static str,
    certificate_file: &'static str,
    key_file: &'static str,
}

/// This is where controller-runtime looks for a certificate.
pub const WEBHOOK_MOUNT: CertificateMount = CertificateMount {
    volume: "webhook-cert",
    folder: "/tmp/k8s-webhook-server/serving-certs",
    certificate_file: "tls.crt",
    key_file: "tls.key",
};

/// OLM makes both of these in every container of a Deployment that serves webhooks.
pub const CERTIFICATE_MOUNTS: [CertificateMount; 2] = [
    WEBHOOK_MOUNT,
    CertificateMount {
        volume: "apiservice-cert",
        folder: "/apiserver.local.config/certificates",
        certificate_file: "apiserver.crt",
        key_file: "apiserver.key",
    },
];

impl CertificateMount {
    /// Whether `mount` puts something in the same folder.
    pub fn shares_folder_with(&self, mount: &VolumeMount) -> bool {
        mount.mount_path.trim_end_matches('/') == self.folder
    }

    fn to_volume_mount(&self) -> VolumeMount {
        VolumeMount {
            name: self.volume.to_owned(),
            mount_path: self.folder.to_owned(),
            ..VolumeMount::default()
        }
    }

    fn to_volume(&self, secret: &str) -> Volume {
        let file = |key: &str, path: &str| KeyToPath {
            key: key.to_owned(),
            path: path.to_owned(),
            ..KeyToPath::default()
        };
        let files = vec![
            file("tls.crt", self.certificate_file),
            file("tls.key", self.key_file),
        ];
        Volume {
            name: self.volume.to_owned(),
            secret: Some(SecretVolumeSource {
                secret_name: Some(secret.to_owned()),
                items: Some(files),
                ..SecretVolumeSource::default()
            }),
            ..Volume::default()
        }
    }
}

/// The name of the Service in front of a Deployment's webhooks. It is cut to fit a DNS label.
pub fn service_name(deployment: &str) -> String {
    let stem = deployment.replace('.', "-");
    format!("{}-service", &stem[..stem.floor_char_boundary(55)])
}

/// The Secret in which OLM v0 keeps the certificate of a Deployment's webhooks.
pub fn certificate_secret(deployment: &str) -> String {
    format!("{}-cert", service_name(deployment))
}

/// The same under OLM v1, which cuts a long name. The Certificate has this name too.
pub fn secret_under_v1(deployment: &str) -> String {
    with_suffix(&service_name(deployment), "cert")
}

fn host(deployment: &str, namespace: &str) -> String {
    format!("{}.{namespace}", service_name(deployment))
}

/// The common name that OLM v1 asks cert-manager for, if that is too long to be granted.
pub fn common_name_fault(deployment: &str, namespace: &str) -> Option<String> {
    Some(host(deployment, namespace)).filter(|name| name.len() > LONGEST_COMMON_NAME)
}

/// The annotation that has the authority of the Deployment's certificate written into an object.
pub fn injection(deployment: &str, namespace: &str, maker: Maker) -> (String, String) {
    let (key, value) = match maker {
        Maker::OlmV1OnOpenShift => ("service.beta.openshift.io/inject-cabundle", "true".into()),
        Maker::Kubectl | Maker::OlmV1 => (
            "cert-manager.io/inject-ca-from",
            format!("{namespace}/{}", secret_under_v1(deployment)),
        ),
    };
    (key.to_owned(), value)
}

/// Asks for the Deployment's Secret to be filled: by a mark on its `service`, or with cert-manager's objects.
pub fn request(deployment: &str, service: &mut ObjectMeta, maker: Maker, objects: &mut Objects) {
    let name = secret_under_v1(deployment);
    if maker == Maker::OlmV1OnOpenShift {
        let key = "service.beta.openshift.io/serving-cert-secret-name";
        service.annotations = Some([(key.to_owned(), name)].into());
        return;
    }
    let namespace = service.namespace.as_deref().unwrap_or_default();
    let (host, issuer) = (
        host(deployment, namespace),
        with_suffix(&name, "selfsigned-issuer"),
    );
    let has_common_name = maker == Maker::OlmV1 || host.len() <= LONGEST_COMMON_NAME;
    objects.push_if_new(&json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Issuer",
        "metadata": named(&issuer, Some(namespace)),
        "spec": {"selfSigned": {}},
    }));
    objects.push(&json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Certificate",
        "metadata": named(&name, Some(namespace)),
        "spec": without_empty(json!({
            "secretName": name,
            "issuerRef": {"name": issuer},
            "commonName": has_common_name.then_some(&host),
            "dnsNames": [host, format!("{host}.svc"), format!("{host}.svc.cluster.local")],
            "usages": ["server auth"],
            "duration": "17520h0m0s",
            "renewBefore": "24h0m0s",
        })),
    }));
}

/// Mounts `secret` as OLM v0 does, which leaves every other volume and mount in its place.
pub fn mount_in_place(pod: &mut PodSpec, secret: &str) {
    fn put<T>(list: &mut Option<Vec<T>>, new: T, is_replaced: impl Fn(&T) -> bool) {
        let list = list.get_or_insert_default();
        match list.iter_mut().find(|old| is_replaced(old)) {
            Some(old) => *old = new,
            None => list.push(new),
        }
    }
    for own in &CERTIFICATE_MOUNTS {
        put(&mut pod.volumes, own.to_volume(secret), |old| {
            old.name == own.volume
        });
        for container in &mut pod.containers {
            let mounts = &mut container.volume_mounts;
            if !mounts
                .iter()
                .flatten()
                .any(|mount| mount.name == own.volume)
            {
                put(mounts, own.to_volume_mount(), |old| {
                    old.mount_path == own.folder
                });
            }
        }
    }
}

/// Mounts `secret` in each container, in place of whatever has the names or the folders that OLM uses.
pub fn mount(pod: &mut PodSpec, secret: &str) {
    let is_olms = |name: &str| CERTIFICATE_MOUNTS.iter().any(|own| own.volume == name);
    let is_in_the_way = |mount: &VolumeMount| {
        let shares_folder = |own: &CertificateMount| own.shares_folder_with(mount);
        is_olms(&mount.name) || CERTIFICATE_MOUNTS.iter().any(shares_folder)
    };

    let mut unmounted = HashSet::new();
    for container in &mut pod.containers {
        let mounts = container.volume_mounts.get_or_insert_default();
        let removed = mounts.extract_if(.., |mount| is_in_the_way(mount));
        unmounted.extend(removed.map(|mount| mount.name));
        mounts.extend(CERTIFICATE_MOUNTS.map(|own| own.to_volume_mount()));
    }
    // A volume stays if it is also mounted somewhere else.
    for container in all_containers(pod) {
        for mount in container.volume_mounts.iter().flatten() {
            unmounted.remove(&mount.name);
        }
    }

    let volumes = pod.volumes.get_or_insert_default();
    volumes.retain(|volume| !is_olms(&volume.name) && !unmounted.contains(&volume.name));
    volumes.extend(CERTIFICATE_MOUNTS.map(|own| own.to_volume(secret)));
}
