//! Tells from OLM v1's words why an extension makes no progress. It marks no cause in any other way.

use serde_json::json;

use super::{Case, rights};
use crate::{
    catalog::WantedVersions,
    cluster::{
        diagnose::{between, trouble::Trouble},
        v1,
    },
    finding::{Code, Finding, Fix},
    kube::olm::{Condition, v1::SINGLE_NAMESPACE_GATE},
    plan, wording,
};

/// OLM's words for one cause run to many lines, and the first few say enough.
const MOST_QUOTED: usize = 600;

pub fn explain(case: &Case, progress: &Condition) -> Trouble {
    let bundle = between(&progress.message, "bundle \"", "\"");
    let words = progress
        .message
        .split_once("\": ")
        .filter(|_| progress.message.starts_with("error for resolved bundle"));
    let words = words.map_or(&*progress.message, |(_, cause)| cause);
    let place = |finding: Finding| {
        let finding = case.blame("/status/conditions", finding);
        bundle.into_iter().fold(finding, Finding::in_bundle)
    };
    let lead = match (case.extension.installed(), bundle) {
        (Some(old), Some(new)) if old.name != new => format!(
            "{} cannot upgrade from {} to {new}",
            case.subject(),
            old.name
        ),
        (_, Some(new)) => format!("{} cannot install {new}", case.subject()),
        (_, None) => format!("{} is stuck", case.subject()),
    };
    let led = |finding: Finding| Finding {
        message: format!("{lead}: {}", finding.message),
        ..finding
    };
    // Objects that are applied together reach the cluster one by one, and OLM does not wait for the rest.
    let may_pass = rights::explain(case, words)
        .or_else(|| of_resolution(case, words).map(led))
        .or_else(|| of_the_cluster(case, words).map(led));
    if let Some(finding) = may_pass {
        return Trouble::settling(place(finding), case.stirred_at);
    }
    if let Some(finding) = of_the_bundle(case, words).or_else(|| of_the_upgrade(case, words)) {
        return Trouble::lasting(place(led(finding)));
    }
    let message = format!("{lead}; OLM says {}: {}", progress.reason, quoted(words));
    match progress.status == "False" {
        true => Trouble::lasting(place(
            Finding::error(Code::Stuck, message).help(case.see_log()),
        )),
        false => Trouble::patient(
            place(Finding::warning(Code::Installing, message).help(case.see_log())),
            case.stirred_at,
        ),
    }
}

fn quoted(words: &str) -> String {
    let line = Vec::from_iter(words.lines().map(str::trim)).join("; ");
    match line.floor_char_boundary(MOST_QUOTED) {
        end if end < line.len() => format!("{}...", &line[..end]),
        _ => line,
    }
}

fn of_resolution(case: &Case, words: &str) -> Option<Finding> {
    let wanted = case.extension.wanted();
    if let Some(names) = between(words, "in multiple catalogs with the same priority [", "]") {
        return Some(plan::tie(
            &wanted.package_name,
            &wording::list(names.split(' ')),
        ));
    }
    if let Some(name) = between(words, "from catalog \"", "\"") {
        let message = format!(
            "OLM cannot read the ClusterCatalog {name} ({})",
            quoted(words)
        );
        return Some(
            Finding::error(Code::CatalogUnreachable, message)
                .help("check that catalogd runs, or leave that catalog out with a selector"),
        );
    }
    if !words.contains("no bundles found for package") {
        return None;
    }
    let by_content = || {
        let catalogs = case.content.catalogs(case, false).ok()??;
        let route = v1::describe(case.extension).route(&catalogs).ok()?;
        route
            .findings
            .into_iter()
            .find(Finding::is_error)
            .filter(|_| route.steps.is_empty())
    };
    Some(
        case.without_catalog()
            .or_else(by_content)
            .unwrap_or_else(|| without_content(case)),
    )
}

/// OLM's words are the same whether the package, the channel, the version or an edge is missing.
fn without_content(case: &Case) -> Finding {
    const MORE: &str = "with --pull or --catalog, `doctor` says which it is";
    let wanted = case.extension.wanted();
    let package = &wanted.package_name;
    let channels = match &wanted.channels[..] {
        [] => String::new(),
        names => format!(" in the channel {}", wording::few(names, "or")),
    };
    let versions = match &*wanted.version {
        "" => String::new(),
        range => format!(" that matches \"{range}\""),
    };
    if let Some(installed) = case.extension.installed() {
        let message = format!(
            "no version of {package}{channels}{versions} is the installed {}, or has an edge from it",
            installed.version
        );
        let range = wanted.version.parse::<WantedVersions>().ok();
        let help = match range.as_ref().and_then(WantedVersions::pin) {
            Some(pin) => {
                let patch = json!({"spec": {"source": {"catalog": {"version": WantedVersions::up_to(pin)}}}});
                format!(
                    "a pin can be only one edge away. If the catalog has that version, a range goes there edge by edge: {}",
                    case.state.kubectl.patch(case.extension, &patch)
                )
            }
            None => format!("the channel or the version may be gone, or an edge missing; {MORE}"),
        };
        return Finding::error(Code::Stranded, message).help(help);
    }
    let catalogs = wording::few(case.catalogs.iter().map(|one| one.name()), "or");
    let catalogs = if case.catalogs.is_empty() {
        "its catalogs".to_owned()
    } else {
        format!("the ClusterCatalog {catalogs}")
    };
    let (code, help) = match (channels.is_empty(), versions.is_empty()) {
        (true, true) => (
            Code::UnknownPackage,
            "a packageName cannot change, so make the extension anew with the right one".to_owned(),
        ),
        (false, true) => (
            Code::UnknownChannel,
            format!("the package or the channel is mistyped; {MORE}"),
        ),
        (_, false) => (
            Code::UnknownStartingCsv,
            format!(
                "a name or the version is mistyped, and a range takes prereleases only if it names one; {MORE}"
            ),
        ),
    };
    Finding::error(
        code,
        format!("there is no version of {package}{channels}{versions} in {catalogs}"),
    )
    .help(help)
}

fn of_the_cluster(case: &Case, words: &str) -> Option<Finding> {
    let (kubectl, account) = (&case.state.kubectl, v1::installer(case.extension));
    if words.contains(&format!("service account {:?} not found", account.name)) {
        let message = format!(
            "its ServiceAccount {}/{} does not exist",
            account.namespace, account.name
        );
        let fix = Fix {
            command: kubectl.run(
                account.namespace,
                &["create", "serviceaccount", "--", account.name],
            ),
            destroys: None,
        };
        return Some(Finding::error(Code::MissingServiceAccount, message).fix(
            "create it, in a namespace that exists; `doctor` then names its rights",
            fix,
        ));
    }
    let unserved = words
        .split("no matches for kind \"")
        .skip(1)
        .filter_map(|rest| {
            let (kind, rest) = rest.split_once('"')?;
            Some(format!("{kind} of {}", between(rest, "version \"", "\"")?))
        });
    let unserved = Vec::from_iter(unserved.collect::<indexmap::IndexSet<_>>());
    if !unserved.is_empty() {
        let help = match unserved.iter().any(|one| one.contains("cert-manager.io")) {
            true => "install cert-manager, from which OLM v1 gets the certificates of webhooks",
            false => "install what brings that API, or choose a version that does without it",
        };
        return Some(
            Finding::error(
                Code::ApiNotServed,
                format!("the cluster serves no {}", wording::few(unserved, "or")),
            )
            .help(help),
        );
    }
    let is_pull = [
        "creating image source",
        "copying image",
        "error getting manifest",
    ]
    .iter()
    .any(|one| words.contains(one));
    is_pull.then(|| {
        Finding::error(Code::BundleUnpacking, format!("its image cannot be pulled ({})", quoted(words)))
            .help("push the image; OLM pulls it itself, with its own pull secret and certificates, and not the nodes'")
    })
}

fn of_the_bundle(case: &Case, words: &str) -> Option<Finding> {
    const VALIDATE: &str =
        "`olmcat validate --olm-v1` on the bundle says what to change; or install it with OLM v0";
    let has = |text| words.contains(text);
    let (code, reason, help) = if has("error parsing image reference \"\"") {
        (
            Code::OlmV1,
            "it has no image, and OLM v1 never uses manifests in a catalog".to_owned(),
            "publish the catalog with `olmcat image --bundle-image`".to_owned(),
        )
    } else if has("has a dependency declared") {
        let help = "choose a version that has none, or install it with OLM v0: no feature gate admits dependencies";
        (
            Code::OlmV1,
            "it declares dependencies, and OLM v1 tries no other version".to_owned(),
            help.to_owned(),
        )
    } else if has("apiServiceDefintions") {
        (
            Code::OlmV1,
            "it owns an APIService".to_owned(),
            "install it with OLM v0: no feature gate admits this".to_owned(),
        )
    } else if has("does not support AllNamespaces") {
        let help = format!(
            "have the feature gate {SINGLE_NAMESPACE_GATE} turned on, and set spec.config.inline.watchNamespace; or install it with OLM v0"
        );
        (
            Code::UnsupportedInstallMode,
            "it does not support the AllNamespaces install mode".to_owned(),
            help,
        )
    } else if has("install modes") && !has("conversion webhook")
        || has("invalid ClusterExtension configuration")
    {
        let help = format!(
            "set spec.config.inline.watchNamespace to fit its install modes; `olmcat subscribe --olm-v1 --package {}` does",
            wording::word(&case.extension.wanted().package_name)
        );
        (Code::UnsupportedInstallMode, quoted(words), help)
    } else if has("unsupported resource") {
        (
            Code::UninstallableObject,
            quoted(words),
            VALIDATE.to_owned(),
        )
    } else if BUNDLE_FAULTS.iter().any(|one| has(one)) {
        (Code::OlmV1, quoted(words), VALIDATE.to_owned())
    } else {
        return None;
    };
    Some(Finding::error(code, reason).help(help))
}

/// Each of OLM's further checks of a bundle says one of these.
const BUNDLE_FAULTS: [&str; 11] = [
    "unsupported bundle",
    "subdirectories are not allowed",
    "cluster service",
    "bundle contains",
    "webhook of type",
    "duplicate webhook",
    "conversion webhook '",
    "conversion webhooks [",
    "contains forbidden rule",
    "no ClusterServiceVersion found",
    "error parsing objects in",
];

fn of_the_upgrade(case: &Case, words: &str) -> Option<Finding> {
    let kubectl = &case.state.kubectl;
    if let Some(crd) = between(words, "validating upgrade for CRD \"", "\"") {
        if let Some(versions) = between(words, "stored versions removed : [", "]") {
            let message = format!(
                "it drops version {} of {crd}, which the cluster lists as stored",
                wording::list(versions.split(' '))
            );
            let help = "migrate the resources to a version that stays, and take the old one out of the CRD's status.storedVersions";
            return Some(Finding::error(Code::StoredVersionDropped, message).help(help));
        }
        let changes = words.split_once(&format!("{crd}\": "))?.1.replace("^.", "");
        let patch = json!({"spec": {"install": {"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}}}});
        let fix = Fix {
            command: kubectl.patch(case.extension, &patch),
            destroys: Some(
                "whatever the resources hold in a field that is removed, now and in later upgrades"
                    .to_owned(),
            ),
        };
        let finding = Finding::error(
            Code::CrdUpgradeUnsafe,
            format!(
                "OLM v1 refuses its changes to the CRD {crd} ({})",
                quoted(&changes)
            ),
        );
        return Some(finding.fix("pin the installed version; or check that your resources fit the new schema, and turn the check off", fix));
    }
    if let Some((before, _)) = words
        .split_once("' already exists in namespace '")
        .filter(|_| words.contains("cannot be managed"))
    {
        let (start, name) = before.rsplit_once(" '")?;
        let message = format!(
            "the {} {name} belongs to another extension, or to none",
            start.rsplit(' ').next()?
        );
        let help = "an object has one owner. `olmcat plan SOURCE --cluster` says who that is, and prints the command that hands over what is only left over";
        return Some(Finding::error(Code::DependencyConflict, message).help(help));
    }
    if words.contains("field is immutable")
        || words.contains("cannot change roleRef")
        || words.contains("may not change once set")
    {
        let finding = Finding::error(
            Code::ImmutableFieldChanged,
            format!(
                "it changes what a cluster never lets change ({})",
                quoted(words)
            ),
        );
        let name = between(words, "cannot patch \"", "\"");
        return Some(
            match name.filter(|_| words.contains("with kind Deployment")) {
                Some(name) => {
                    let fix = Fix {
                        command: kubectl.run(
                            &case.extension.spec.namespace,
                            &["delete", &format!("deployments.apps/{name}")],
                        ),
                        destroys: Some("the operator's pods, until OLM makes them anew".to_owned()),
                    };
                    finding.fix("delete the Deployment", fix)
                }
                None => {
                    finding.help("delete that object, unless it is a CRD, and OLM makes it anew")
                }
            },
        );
    }
    words.contains(" is invalid: ").then(|| {
        Finding::error(
            Code::InvalidObject,
            format!("the cluster refuses one of its objects ({})", quoted(words)),
        )
        .help("`olmcat validate --olm-v1` on the bundle names the file and the line")
    })
}
