//! The certificate that a Deployment serves its webhooks with. As under OLM v1, cert-manager issues it.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{KeyToPath, PodSpec, SecretVolumeSource, Volume, VolumeMount};
use serde_json::json;

use super::{Objects, named};
use crate::kube::csv::all_containers;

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

/// The Secret that holds the certificate of a Deployment's webhooks. Both OLMs give it this name.
pub fn certificate_secret(deployment: &str) -> String {
    format!("{}-cert", service_name(deployment))
}

/// Adds the Issuer and the Certificate that make cert-manager fill the Deployment's Secret. Both
/// have the Secret's name.
pub fn request(deployment: &str, namespace: &str, objects: &mut Objects) {
    let name = certificate_secret(deployment);
    let host = format!("{}.{namespace}", service_name(deployment));
    objects.push(&json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Issuer",
        "metadata": named(&name, Some(namespace)),
        "spec": {"selfSigned": {}},
    }));
    objects.push(&json!({
        "apiVersion": "cert-manager.io/v1",
        "kind": "Certificate",
        "metadata": named(&name, Some(namespace)),
        "spec": {
            "secretName": name,
            "issuerRef": {"name": name},
            "dnsNames": [host, format!("{host}.svc"), format!("{host}.svc.cluster.local")],
        },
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
