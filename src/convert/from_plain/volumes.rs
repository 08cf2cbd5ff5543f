//! Edits the volumes through which a pod mounts certificates. Each function takes the pod's `spec`.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{KeyToPath, Volume, VolumeMount, VolumeProjection};
use serde_json::Value;

use crate::{
    install::{CERTIFICATE_MOUNTS, WEBHOOK_MOUNT},
    json::edit,
};

/// The Secret that OLM issues has no keys but these.
const OLM_KEYS: [&str; 2] = ["tls.crt", "tls.key"];

/// Removes the mounts at the folder where OLM puts its certificate, and the volumes that only they used.
pub fn leave_webhook_folder_to_olm(pod: &mut Value) {
    let mut unused = HashSet::new();
    for container in edit::mappings_in(pod, "/containers") {
        let removed = edit::take_items(container, "/volumeMounts", |mount| {
            WEBHOOK_MOUNT.shares_folder_with(mount)
        });
        unused.extend(removed.into_iter().map(|mount| mount.name));
    }
    for_each_container(pod, |container| {
        for (mount, _) in edit::items_as::<VolumeMount>(container, "/volumeMounts") {
            unused.remove(&mount.name);
        }
    });
    edit::take_items(pod, "/volumes", |volume: &Volume| {
        unused.contains(&volume.name)
    });
}

/// Makes the pod mount `olms_secret` wherever it mounts a `missing` Secret, and returns the names of those.
pub fn redirect(pod: &mut Value, missing: &HashSet<String>, olms_secret: &str) -> Vec<String> {
    let mut replaced = Vec::new();
    let mut changed_volumes = Vec::new();
    for (volume, written) in edit::items_as::<Volume>(pod, "/volumes") {
        let count_before = replaced.len();
        if let Some(secret) = whole_secret(&volume).filter(|name| missing.contains(*name)) {
            replaced.push(secret.clone());
            point_at(written, "secretName", olms_secret);
        }
        for (source, written) in edit::items_as(written, "/projected/sources") {
            if let Some(secret) = projected_secret(&source).filter(|name| missing.contains(*name)) {
                replaced.push(secret.clone());
                point_at(written, "name", olms_secret);
            }
        }
        if replaced.len() > count_before {
            changed_volumes.push(volume.name);
        }
    }
    // OLM would replace a volume that has the name of one of its own, and remove its mounts.
    for mount in CERTIFICATE_MOUNTS {
        if changed_volumes.iter().any(|name| name == mount.volume) {
            rename(pod, mount.volume, &format!("own-{}", mount.volume));
        }
    }
    replaced
}

/// Takes the `missing` Secrets out of the pod's volumes, and returns the names of those that it found.
/// A volume that has no other source goes too, with its mounts.
pub fn remove(pod: &mut Value, missing: &HashSet<String>) -> Vec<String> {
    let is_missing = |secret: &&String| missing.contains(*secret);
    let mut removed = Vec::new();
    let mut emptied = HashSet::new();
    for (volume, written) in edit::items_as::<Volume>(pod, "/volumes") {
        let count_before = removed.len();
        removed.extend(whole_secret(&volume).filter(is_missing).cloned());
        let sources = edit::take_items(written, "/projected/sources", |source| {
            projected_secret(source).filter(is_missing).is_some()
        });
        removed.extend(sources.iter().filter_map(projected_secret).cloned());

        let other_sources = edit::mappings_in(written, "/projected/sources").count();
        if removed.len() > count_before && other_sources == 0 {
            emptied.insert(volume.name);
        }
    }
    edit::take_items(pod, "/volumes", |volume: &Volume| {
        emptied.contains(&volume.name)
    });
    for_each_container(pod, |container| {
        edit::take_items(container, "/volumeMounts", |mount: &VolumeMount| {
            emptied.contains(&mount.name)
        });
    });
    removed
}

/// The Secret that is the volume's only source.
fn whole_secret(volume: &Volume) -> Option<&String> {
    volume.secret.as_ref()?.secret_name.as_ref()
}

fn projected_secret(source: &VolumeProjection) -> Option<&String> {
    Some(&source.secret.as_ref()?.name)
}

/// Changes the `secret` of a volume or of a projected source, each of which has its own key for the name.
fn point_at(holder: &mut Value, name_key: &str, olms_secret: &str) {
    edit::mapping_at(holder, &["secret"]).insert(name_key.to_owned(), olms_secret.into());
    edit::take_items(holder, "/secret/items", |item: &KeyToPath| {
        !OLM_KEYS.contains(&item.key.as_str())
    });
}

fn rename(pod: &mut Value, old: &str, new: &str) {
    for (volume, written) in edit::items_as::<Volume>(pod, "/volumes") {
        if volume.name == old {
            edit::set(written, "name", new);
        }
    }
    for_each_container(pod, |container| {
        for (mount, written) in edit::items_as::<VolumeMount>(container, "/volumeMounts") {
            if mount.name == old {
                edit::set(written, "name", new);
            }
        }
    });
}

fn for_each_container(pod: &mut Value, mut visit: impl FnMut(&mut Value)) {
    for list in ["/containers", "/initContainers"] {
        edit::mappings_in(pod, list).for_each(&mut visit);
    }
}
