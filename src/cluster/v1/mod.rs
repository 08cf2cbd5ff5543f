//! Puts OLM v1's objects into the terms of a plan.

mod install;
pub mod rights;

pub use self::install::{Presence, changes, install_extension, is_settled, related_extensions};
use super::{
    client::Cluster, error::Error, install::InstallError, object::Object, requests::Collection,
};
use crate::{
    catalog::{Catalogs, Member, graph::Installed},
    install::installer::Account,
    kube::olm::{
        Kind,
        v1::{ClusterCatalog, ClusterExtension},
    },
    plan::Extension,
};

impl Cluster {
    pub(super) async fn is_openshift(&self) -> Result<bool, Error> {
        self.serves("config.openshift.io", "v1").await
    }

    /// Whether it serves this version of an API group. Every user may ask that.
    pub(super) async fn serves(&self, group: &str, version: &str) -> Result<bool, Error> {
        match self.read(&format!("/apis/{group}/{version}")).await {
            Err(error) if error.is_not_found() || error.is_forbidden() => Ok(false),
            outcome => outcome
                .map(|_| true)
                .map_err(|error| self.unreadable(error)),
        }
    }
}

/// Without the gate's CRD, a cluster silently drops the field that names the watched namespace.
pub async fn refuse_watch_without_gate(
    cluster: &Cluster,
    extension: &Extension,
) -> Result<(), InstallError> {
    const FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let Some(watched) = &extension.watched else {
        return Ok(());
    };
    // If the user may not read it, OLM has the last word.
    let crd = cluster
        .get(&Collection::crds(), &ClusterExtension::resource())
        .await
        .ok()
        .flatten();
    match crd.as_ref().and_then(|crd| crd.pointer(FIELDS)) {
        Some(fields) if fields.get("config").is_none() => {
            Err(InstallError::NoGate(watched.clone()))
        }
        _ => Ok(()),
    }
}

pub fn describe(object: &Object<ClusterExtension>) -> Extension {
    let wanted = object.wanted();
    Extension {
        name: object.name().to_owned(),
        package: wanted.package_name.clone(),
        channels: wanted.channels.clone(),
        versions: wanted.version.parse().ok(),
        is_self_certified: object.is_self_certified(),
        skips_crd_check: !object.checks_crds(),
        installed: object.installed().map(|bundle| Installed {
            name: bundle.name.clone(),
            version: bundle.version.parse().ok(),
        }),
        namespace: object.spec.namespace.clone(),
        watched: object.watched().map(str::to_owned),
        ..Extension::default()
    }
}

pub fn installer(extension: &ClusterExtension) -> Account<'_> {
    Account {
        namespace: &extension.spec.namespace,
        name: extension.installer(),
    }
}

/// The catalogs that OLM resolves an extension with. If one of them is not served, that fails.
pub fn selected<'a>(
    extension: &ClusterExtension,
    all: &'a [Object<ClusterCatalog>],
) -> Vec<&'a Object<ClusterCatalog>> {
    let counts = |one: &&Object<ClusterCatalog>| extension.selects(one) && !one.is_switched_off();
    all.iter().filter(counts).collect()
}

/// The sources that stand for an extension's catalogs. One that has the name of a ClusterCatalog
/// takes its priority, and the first without a name stands for the foremost of the others.
pub fn catalogs_of<'a>(
    extension: &ClusterExtension,
    all: &[Object<ClusterCatalog>],
    members: &[Member<'a>],
) -> Catalogs<'a> {
    let selected = selected(extension, all);
    let is_given = |name: &str| members.iter().any(|member| member.name == name);
    let others = selected.iter().filter(|one| !is_given(one.name()));
    let mut foremost = Some(others.max_by_key(|one| one.spec.priority));
    let mut ranked = Vec::new();
    for mut member in members.iter().cloned() {
        if let Some(own) = selected.iter().find(|one| one.name() == member.name) {
            member.priority = own.spec.priority;
        } else if all.iter().any(|one| one.name() == member.name) {
            continue;
        } else if let Some(meant) = foremost.take() {
            member.priority = meant.map_or(i32::MAX, |one| one.spec.priority);
            member.name = meant.map_or(member.name, |one| one.name().to_owned());
        } else {
            member.priority += i32::MIN / 2;
        }
        ranked.push(member);
    }
    Catalogs::new(ranked)
}
