//! The volumes of a pod.

use super::{
    container::{RESOURCE_FIELD, is_metadata_field},
    forms::*,
    metadata::{LABELS, SELECTOR},
    table::{Rule, Rule::*, Table},
};

const MODE: Rule = Between(0, 0o777);

/// A volume with no source is an `emptyDir`. The sources that only one storage vendor has are
/// counted, and not looked into.
#[rustfmt::skip]
pub const VOLUME: Table = &[
    ("name", &[Required, Is(DNS_LABEL)]),
    ("", &[AtMostOne(&[
        "awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "configMap", "csi", "downwardAPI",
        "emptyDir", "ephemeral", "fc", "flexVolume", "flocker", "gcePersistentDisk", "gitRepo", "glusterfs",
        "hostPath", "image", "iscsi", "nfs", "persistentVolumeClaim", "photonPersistentDisk", "portworxVolume",
        "projected", "quobyte", "rbd", "scaleIO", "secret", "storageos", "vsphereVolume",
    ])]),
    ("configMap|secret|downwardAPI|projected.defaultMode", &[MODE]),
    ("configMap.name", &[Required]),
    ("secret.secretName", &[Required]),
    ("configMap|secret.items.*", &[Follows(FILE_OF_KEY)]),
    ("downwardAPI.items.*", &[Follows(FILE_OF_FIELD)]),
    ("projected.sources.*", &[Follows(PROJECTION)]),
    ("emptyDir.sizeLimit", &[NotEmpty, Is(QUANTITY), Is(NOT_NEGATIVE)]),
    ("hostPath.path", &[Required, Is(NO_BACKSTEPS)]),
    ("hostPath.type", &[OneOf(&[
        "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice",
    ])]),
    ("persistentVolumeClaim.claimName", &[Required]),
    ("csi.driver", &[Required]),
    ("nfs.server|path", &[Required]),
    ("ephemeral.volumeClaimTemplate", &[Required, Follows(CLAIM)]),
];

#[rustfmt::skip]
const FILE_OF_KEY: Table = &[
    ("key", &[Required]),
    ("path", &[Required, Is(FILE_PATH)]),
    ("mode", &[MODE]),
];

#[rustfmt::skip]
const FILE_OF_FIELD: Table = &[
    ("", &[ExactlyOne(&["fieldRef", "resourceFieldRef"])]),
    ("path", &[Required, Is(FILE_PATH)]),
    ("mode", &[MODE]),
    ("fieldRef.apiVersion", &[OneOf(&["v1"])]),
    ("fieldRef.fieldPath", &[Required, Is(FILE_FIELD)]),
    ("resourceFieldRef", &[Follows(RESOURCE_FIELD)]),
    ("resourceFieldRef.containerName", &[Required]),
];

#[rustfmt::skip]
const PROJECTION: Table = &[
    ("", &[AtMostOne(&["secret", "configMap", "downwardAPI", "serviceAccountToken", "clusterTrustBundle"])]),
    ("secret|configMap.name", &[Required]),
    ("secret|configMap.items.*", &[Follows(FILE_OF_KEY)]),
    ("downwardAPI.items.*", &[Follows(FILE_OF_FIELD)]),
    ("secret|configMap|downwardAPI.items", &[Unique(&["path"])]),
    ("serviceAccountToken.path", &[Required, Is(FILE_PATH)]),
    ("serviceAccountToken.expirationSeconds", &[Between(600, 1 << 32)]),
];

#[rustfmt::skip]
const CLAIM: Table = &[
    ("metadata.labels", &[Follows(LABELS)]),
    ("spec.accessModes", &[Required]),
    ("spec.accessModes.*", &[Required, OneOf(&["ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany"])]),
    ("spec.resources", &[Required]),
    ("spec.resources.requests", &[Required]),
    ("spec.resources.requests.storage", &[Required]),
    ("spec.resources.limits|requests.*", &[Is(QUANTITY), Is(NOT_NEGATIVE)]),
    ("spec.selector", &[Follows(SELECTOR)]),
    ("spec.storageClassName", &[Is(SUBDOMAIN)]),
    ("spec.volumeMode", &[NotEmpty, OneOf(&["Filesystem", "Block"])]),
];

const FILE_FIELD: Form = Form::new(
    "a field of the pod's metadata, such as metadata.name or metadata.labels",
    |text| is_metadata_field(text) || matches!(text, "metadata.labels" | "metadata.annotations"),
);
