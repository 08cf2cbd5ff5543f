//! Works out the ClusterExtension for a wish, and looks ahead to all that its installer will need.

use super::subscription::deprecations;
use crate::{
    catalog::{Catalogs, Miss, QueryError, WantedVersions, graph::Installed},
    finding::{Code, Finding, Severity},
    install::installer::Rights,
    kube::{Csv, Olm, OpenShiftVersion, Target, is_dns_subdomain, olm::v1::SINGLE_NAMESPACE_GATE},
    plan::{Extension, Plan, Setting, Wish, extension_name, only_watched},
};

/// What OLM v1 is asked for, and what it will make of that.
pub struct Outlook {
    pub extension: Extension,
    /// The bundle at which OLM rests, before any pin is lifted.
    pub goal: String,
    /// They cover every later version too.
    pub rights: Rights,
    /// What may go wrong after the first step.
    pub warnings: Vec<Finding>,
    /// What a user should know before applying it, as clauses.
    pub cautions: Vec<String>,
    /// Whether OLM deletes a CRD on the way to the goal.
    pub deletes_crd: bool,
}

/// If OLM would not even make the first step, there is no outlook, and these are the reasons.
pub type Obstacles = Vec<Finding>;

impl Outlook {
    /// The cluster to look ahead in. Only OpenShift makes a difference to an installer's rights.
    pub fn target(openshift: Option<OpenShiftVersion>, has_bundle_images: bool) -> Target {
        Target {
            olm: Olm::V1,
            kube_version: openshift.map(OpenShiftVersion::kubernetes),
            openshift,
            has_bundle_images,
            ..Target::default()
        }
    }

    /// `present` is the extension that the cluster has for this package already.
    pub fn new(
        wish: &Wish,
        catalogs: &Catalogs,
        target: &Target,
        present: Option<&Extension>,
    ) -> Result<Result<Self, Obstacles>, QueryError> {
        let (mut extension, mut cautions) = wanted(wish, catalogs, present)?;
        let route = extension.route(catalogs)?;
        let on_the_way = Vec::from_iter(extension.names_along(&route).cloned());
        let is_lost = route.steps.is_empty() && route.findings.iter().any(Finding::is_error);
        let Some(goal) = on_the_way.last().filter(|_| !is_lost) else {
            return Ok(Err(route.findings));
        };
        let csv = extension.first_csv(catalogs)?;
        let csv = csv.ok_or_else(|| Miss(format!("the catalog shows no CSV of {goal}")))?;
        place_it(wish, &mut extension, &csv.view::<Csv>().value, present)?;

        let target = Target {
            has_single_namespace_gate: extension.watched.is_some(),
            ..target.clone()
        };
        extension.is_lifted = true;
        let mut plan = Plan::of_extension(catalogs, &extension, &Setting::imagined(&target))?;
        let is_fatal = |one: &Finding| {
            let is_of_install = extension.installed.is_none() && one.bundle.as_ref() == Some(goal);
            one.is_error() && (is_of_install || one.code == Code::LimitExceeded)
        };
        if plan.findings.iter().any(is_fatal) {
            plan.findings.retain(is_fatal);
            return Ok(Err(plan.findings));
        }

        let rights = plan.all_installer_rights();
        if extension.watched.is_some() {
            cautions.push(format!(
                "to watch one namespace, OLM v1 needs the feature gate {SINGLE_NAMESPACE_GATE}"
            ));
        }
        if rights.can_escalate() {
            cautions.push(
                "the installer needs `escalate`, with which it can give itself any right".into(),
            );
        }
        // A later step may never be taken, so what stops it is no reason to print nothing.
        let mut warnings = plan.findings;
        warnings.retain(|one| {
            one.is_error() || matches!(one.code, Code::OlmV1 | Code::NotChecked | Code::CrdDeleted)
        });
        for one in &mut warnings {
            one.severity = Severity::Warning;
        }
        let deletes = |one: &Finding| {
            let is_on_the_way = |name| on_the_way.contains(name);
            one.code == Code::CrdDeleted && one.bundle.as_ref().is_some_and(is_on_the_way)
        };
        Ok(Ok(Self {
            deletes_crd: warnings.iter().any(deletes),
            goal: goal.clone(),
            extension,
            rights,
            warnings,
            cautions,
        }))
    }
}

/// OLM v1 knows no default channel, so it is named. Otherwise a version from any channel would do.
fn wanted(
    wish: &Wish,
    catalogs: &Catalogs,
    present: Option<&Extension>,
) -> Result<(Extension, Vec<String>), QueryError> {
    let (_, package) = catalogs.find_package(wish.package, None)?;
    let asked = wish.request().channel;
    let (channel, bundle, versions) = match (package.choose(asked, wish.version), wish.version) {
        (Ok((channel, bundle)), version) => {
            let pin = version.and_then(|_| bundle.version.to_string().parse().ok());
            (channel, Some(bundle), pin)
        }
        (Err(miss), text) => {
            let range = text.and_then(|text| text.parse::<WantedVersions>().ok());
            let range = range.filter(|range| range.pin().is_none()).ok_or(miss)?;
            (package.find_channel(asked)?, None, Some(range))
        }
    };
    let mut cautions = deprecations(&package, channel, bundle);
    if let Some(pin) = versions.as_ref().filter(|one| one.pin().is_some()) {
        cautions.push(format!(
            "the version is pinned, so OLM stays at {pin} until you change the ClusterExtension"
        ));
    }
    let can_be_named = is_dns_subdomain(&channel.name);
    if !can_be_named && package.channels.len() > 1 {
        cautions.push(format!(
            "no ClusterExtension can name the channel {:?}, so this one follows all channels",
            channel.name
        ));
    }
    let from = wish
        .from
        .map(|text| Installed::parse(text, &package, channel));
    let present = present.cloned().unwrap_or_default();
    let extension = Extension {
        name: extension_name(&package.name),
        package: package.name.clone(),
        channels: Vec::from_iter(can_be_named.then(|| channel.name.clone())),
        versions,
        installed: present.installed.clone().or(from),
        ..present
    };
    Ok((extension, cautions))
}

fn place_it(
    wish: &Wish,
    extension: &mut Extension,
    csv: &Csv,
    present: Option<&Extension>,
) -> Result<(), Miss> {
    let present = present.map(|one| &*one.namespace);
    if let Some(present) = present
        && wish.namespace.is_some_and(|asked| asked != present)
    {
        return Err(Miss(format!(
            "the ClusterExtension {} is in the namespace {present}, which cannot change; leave out -n",
            extension.name
        )));
    }
    let suggested = csv.default_namespace(&extension.package);
    extension.namespace = wish.namespace.or(present).unwrap_or(suggested).to_owned();
    extension.watched = only_watched(wish.watched)?
        .or(extension.watched.take())
        .or(extension.own_namespace_if_needed(csv));
    Ok(())
}
