//! Installs an operator through OLM v1: applies its objects, and follows OLM to the end.

use serde_json::{Value, json};

use super::{describe, refuse_watch_without_gate};
use crate::{
    cluster::{
        client::{Cluster, FIELD_MANAGER},
        diagnose::causes,
        install::{InstallError, InstallOptions, POLL_INTERVAL, Vigil},
        object::Object,
        state::State,
        writes::Address,
    },
    convert::{
        extension::{Setup, installer_name},
        subscription::catalog_name,
    },
    finding::{Code, Finding, ObjectRef},
    json::edit,
    kube::olm::{
        Kind,
        marks::{self, MANAGED_BY},
        v1::ClusterExtension,
    },
    plan::Extension,
    plan::extension_name,
};

/// What a cluster already has that bears on the objects for a package.
pub struct Presence {
    pub is_openshift: bool,
    /// What an earlier run has made, with all that the user has set in it since.
    pub extension: Option<Extension>,
}

impl Presence {
    pub async fn read(cluster: &Cluster, package: &str) -> Result<Self, InstallError> {
        let related = related_extensions(cluster, package).await?;
        let name = extension_name(package);
        let is_as_made = |one: &&Object<ClusterExtension>| {
            one.name() == name
                && one.wanted().package_name == package
                && one.installer() == installer_name(&name)
                && one.label(marks::DEV).is_none()
        };
        if let Some(other) = related.iter().find(|one| !is_as_made(one)) {
            return Err(InstallError::other_extension(other));
        }
        Ok(Self {
            is_openshift: cluster.is_openshift().await?,
            extension: related.first().map(describe),
        })
    }
}

/// The extensions that have this package, or the name that one for it would get.
pub async fn related_extensions(
    cluster: &Cluster,
    package: &str,
) -> Result<Vec<Object<ClusterExtension>>, InstallError> {
    let all = cluster.list::<ClusterExtension>(None).await?;
    let mut all = all.ok_or(InstallError::MayNotList {
        kind: ClusterExtension::KIND,
        namespace: "the cluster".to_owned(),
    })?;
    let name = extension_name(package);
    all.retain(|one| one.name() == name || one.wanted().package_name == package);
    Ok(all)
}

impl InstallError {
    pub(in crate::cluster) fn other_extension(other: &Object<ClusterExtension>) -> Self {
        match other.label(marks::DEV) {
            Some(_) => Self::OfDev(other.spec.namespace.clone()),
            None => Self::OtherExtension {
                name: other.name().to_owned(),
                package: other.wanted().package_name.clone(),
            },
        }
    }
}

/// Returns no findings if the `bundle` of that name is installed and runs. Otherwise they say why not.
pub async fn install_extension(
    cluster: &Cluster,
    setup: &Setup<'_>,
    bundle: &str,
    options: InstallOptions<'_>,
) -> Result<Vec<Finding>, InstallError> {
    refuse_watch_without_gate(cluster, setup.extension).await?;
    apply(cluster, setup, &options).await?;
    let name = &setup.extension.name;
    let mut vigil = Vigil::new(options.timeout);
    let mut last_reported = String::new();
    loop {
        let state =
            State::of_extension(cluster, name, &catalog_name(&setup.extension.package)).await?;
        let installed = state
            .extensions
            .find("", name)
            .and_then(|one| one.installed());
        let progress = match installed {
            Some(installed) => format!("{}: installed", installed.name),
            None => "Waiting for OLM to install it".to_owned(),
        };
        if progress != last_reported {
            (options.report)(&progress);
            last_reported = progress;
        }
        let findings = causes(&state);
        if installed.is_some_and(|one| one.name == bundle) && is_settled(&findings) {
            (options.report)(&format!("{bundle}: running"));
            return Ok(Vec::new());
        }
        let timed_out = || {
            let message = format!("{bundle} does not run after {:?}", options.timeout);
            Finding::error(Code::InstallFailed, message)
                .help("OLM goes on trying; look again with `olmcat doctor`")
                .in_package(&setup.extension.package)
                .about(ObjectRef::new(ClusterExtension::KIND, name))
        };
        if let Some(findings) = vigil.verdict(findings, timed_out) {
            return Ok(findings);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Whether the causes of a diagnosis leave nothing to wait for.
pub fn is_settled(causes: &[Finding]) -> bool {
    causes
        .iter()
        .all(|one| !one.is_error() && one.code != Code::Installing)
}

/// Looks at all that is there before it changes anything.
async fn apply(
    cluster: &Cluster,
    setup: &Setup<'_>,
    options: &InstallOptions<'_>,
) -> Result<(), InstallError> {
    let (mut actions, mut needs_force) = (Vec::new(), false);
    for mut wanted in setup.objects() {
        let address = Address::of_value(&wanted);
        let subject = format!("{} {}", address.kind, address.name);
        let found = cluster.get(&address.collection, &address.name).await;
        let Some(found) = found.map_err(|error| cluster.unreadable(error))? else {
            let labels = edit::mapping_at(&mut wanted, &["metadata", "labels"]);
            labels.insert(MANAGED_BY.to_owned(), FIELD_MANAGER.into());
            actions.push((subject, None, wanted));
            continue;
        };
        // A run that names no version lifts the pin of an earlier one.
        if let Some(Value::Object(asked)) = wanted.pointer_mut("/spec/source/catalog") {
            asked.entry("version").or_insert(Value::Null);
        }
        // OLM refuses to poll a digest.
        if let Some(Value::Object(image)) = wanted.pointer_mut("/spec/source/image")
            && image["ref"].as_str().is_some_and(|name| name.contains('@'))
        {
            image.insert("pollIntervalMinutes".to_owned(), Value::Null);
        }
        let patch = changes(&found, &wanted);
        if patch == json!({}) {
            (options.report)(&format!("Using the {subject}, which is already there"));
            continue;
        }
        // The rules follow the catalog, so those that an earlier run has written need no permission to change.
        let is_own_role = patch.get("rules").is_some()
            && found["metadata"]["labels"][MANAGED_BY] == FIELD_MANAGER;
        if !is_own_role {
            (options.report)(&format!(
                "The {subject} is already there, and would change: {patch}"
            ));
            needs_force = true;
        }
        actions.push((subject, Some(address), patch));
    }
    if needs_force && !options.force {
        return Err(InstallError::NeedsForce);
    }
    for (subject, address, content) in actions {
        let verb = match address {
            Some(address) => cluster.patch(&address, &content).await.map(|_| "Changed")?,
            None => cluster.create(&content).await.map(|_| "Applied")?,
        };
        (options.report)(&format!("{verb} {subject}"));
    }
    Ok(())
}

/// The merge patch that gives an object what is `wanted`. It leaves what others have added, unless `wanted` has a null there.
pub fn changes(found: &Value, wanted: &Value) -> Value {
    let mut patch = serde_json::Map::new();
    for (key, value) in wanted.as_object().into_iter().flatten() {
        let inner = match (&found[key], value) {
            (present @ Value::Object(_), Value::Object(_)) => {
                Some(changes(present, value)).filter(|inner| *inner != json!({}))
            }
            (present, _) => (present != value).then(|| value.clone()),
        };
        patch.extend(inner.map(|inner| (key.clone(), inner)));
    }
    patch.into()
}
