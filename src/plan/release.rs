//! What follows from OLM v1's way to apply a bundle: as a Helm release, with the rights of an account.

use std::collections::BTreeMap;

use super::{
    Extension, Route,
    cast::Cast,
    hop::{Fault, Hop, Parts},
    live::{Inspector, Live},
};
use crate::{
    catalog::QueryError,
    finding::{Code, Finding, Fix},
    install::{self, Maker, installer::Rights},
    kube::{
        Manifest, Target,
        olm::marks::{self, MANAGED_BY},
    },
    wording,
};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The objects of one version. They are not known if the catalog lacks some, or if OLM refuses the bundle.
pub fn objects(extension: &Extension, parts: &Parts, target: &Target) -> Option<Vec<Manifest>> {
    let made = || install::objects(parts.bundle, &extension.placement(), Maker::of(target)).ok();
    parts.is_whole().then(made).flatten()
}

/// The installer's rights for each version whose objects are known, from the installed one on.
pub fn rights(
    extension: &Extension,
    route: &Route,
    cast: &Cast,
    target: &Target,
    findings: &mut Vec<Finding>,
) -> Vec<(String, Rights)> {
    let mut all = Vec::new();
    for name in extension.names_along(route) {
        let parts = cast.parts(&extension.package, name);
        let Some(objects) = parts.and_then(|parts| objects(extension, &parts, target)) else {
            continue;
        };
        let mut rights = Rights::default();
        match rights.add_version(&objects) {
            Ok(()) => all.push((name.clone(), rights)),
            Err(cause) => {
                let message = format!("the rights to install {name} are not worked out: {cause}");
                let finding = Finding::error(Code::LimitExceeded, message)
                    .help("name fewer things in each rule");
                findings.push(finding.in_package(&extension.package).in_bundle(name));
            }
        }
    }
    all
}

/// A lack of AllNamespaces is told by a rule, and a mode that an upgrade drops by the hop.
pub fn unsupported_mode(hop: &Hop, extension: &Extension) -> Option<Fault> {
    let (supported, needed) = (hop.new.install_modes()?, hop.group.needed_modes()[0]);
    if supported.contains(&needed) || hop.old.is_some() {
        return None;
    }
    let clause = format!(
        "supports only {}, and to watch {} takes {needed}",
        wording::list(supported),
        extension.watched.as_ref()?
    );
    let finding = Finding::error(Code::UnsupportedInstallMode, clause)
        .help("watch a namespace that fits one of its modes");
    Some(Fault::in_csv(hop.new, "/spec/installModes", finding))
}

/// OLM v1 touches no object that is not marked as a part of the extension's own release.
pub fn foreign_objects(
    extension: &Extension,
    new: &Parts,
    objects: &[Manifest],
    inspector: &mut Inspector,
) -> Result<Option<Fault>, QueryError> {
    let (mut foreign, mut owner, mut keeper) = (Vec::new(), None, None);
    for object in objects.iter().filter(|_| !extension.takes_over) {
        let Some(found) = inspector.counterpart(object)? else {
            continue;
        };
        let metadata = found.metadata();
        let marked = |key| metadata.annotations.as_ref()?.get(key);
        let manager = metadata.labels.as_ref().and_then(|all| all.get(MANAGED_BY));
        let is_own = manager.is_some_and(|name| name == "Helm")
            && marked(RELEASE_NAME) == Some(&extension.name)
            && marked(RELEASE_NAMESPACE) == Some(&extension.namespace);
        if !is_own {
            foreign.push(object);
            let mut owners = metadata.owner_references.iter().flatten();
            let release = marked(RELEASE_NAME).filter(|name| **name != extension.name);
            keeper = keeper
                .or(owners
                    .next()
                    .map(|one| format!("the {} {}", one.kind, one.name)))
                .or(release.map(|name| format!("the Helm release {name}")));
            owner = owner.or_else(|| metadata.labels.as_ref()?.get(marks::EXTENSION).cloned());
        }
    }
    if foreign.is_empty() {
        return Ok(None);
    }
    let names = wording::few(foreign.iter().map(|one| one.description()), "and");
    let finding = match (owner, keeper) {
        (Some(owner), _) => Finding::error(Code::DependencyConflict, format!("brings {names}, which the ClusterExtension {owner} has too"))
            .help("an object has one owner: delete one of the two extensions, which deletes its CRDs with their resources"),
        (None, Some(keeper)) => Finding::error(Code::ForeignObject, format!("brings {names}, which the cluster has already"))
            .help(format!("some of that belongs to {keeper}; remove that first, in a way that keeps your CRDs")),
        (None, None) => Finding::error(Code::ForeignObject, format!("brings {names}, which the cluster has already"))
            .fix(
                "if nothing else manages that any more, hand it over; it is then deleted with the extension",
                hand_over(&foreign, extension, inspector.live),
            ),
    };
    Ok(Some(Fault::in_csv(new, "/metadata/name", finding)))
}

fn hand_over(objects: &[&Manifest], extension: &Extension, live: &dyn Live) -> Fix {
    let mut places: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for object in objects {
        let api = object.api();
        let resource = format!("{}.{}", api.plural(), api.group);
        let target = format!("{}/{}", resource.trim_end_matches('.'), object.name());
        places
            .entry(object.namespace().unwrap_or(""))
            .or_default()
            .push(target);
    }
    let label = format!("{MANAGED_BY}=Helm");
    let name = format!("{RELEASE_NAME}={}", extension.name);
    let namespace = format!("{RELEASE_NAMESPACE}={}", extension.namespace);
    let mut commands = Vec::new();
    for (place, targets) in &places {
        for (verb, marks) in [
            ("label", &[&*label][..]),
            ("annotate", &[&name, &namespace]),
        ] {
            let mut arguments = vec![verb, "--overwrite"];
            arguments.extend(targets.iter().map(String::as_str));
            arguments.extend(marks);
            commands.push(live.kubectl(place, &arguments));
        }
    }
    Fix {
        command: commands.join(" && "),
        destroys: None,
    }
}
