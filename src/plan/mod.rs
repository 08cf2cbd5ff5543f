//! What OLM will do with a catalog: which bundles it picks, and what each hop changes and breaks.
//!
//! A [`Route`] asks OLM v0's resolver for one InstallPlan after another, or follows an [`Extension`] as
//! OLM v1 does. A [`Plan`] then walks it and judges each hop. Nothing here knows where the description of a cluster came from.

mod blockers;
mod cast;
mod company;
pub mod dependencies;
pub mod edges;
mod extension;
pub mod hop;
mod live;
mod namespace;
mod release;
mod request;
mod resolver;
mod route;
mod walk;
mod wish;

use std::collections::BTreeSet;

use serde::Serialize;

use self::{
    cast::Cast,
    hop::{ObjectChange, Right},
    walk::Walk,
};
pub use self::{
    extension::{Extension, extension_name, tie},
    live::{Failure, Live},
    namespace::{Group, Namespace},
    request::{Refusal, Request},
    resolver::{
        Answer, Cause, Conflict, Elsewhere, Error, Offer, Operator, Pick, Question, Resolver,
        Subscription,
    },
    route::{Aim, Move, Route},
    walk::only_images,
    wish::{Wish, only_watched},
};
use crate::{
    catalog::{Catalogs, QueryError},
    finding::{Code, Finding},
    install::installer::Rights,
    kube::Target,
    wording,
};

/// The cluster that a namespace lies in.
pub struct Setting<'a> {
    pub target: &'a Target,
    /// There is none if the cluster is only imagined.
    pub live: Option<&'a dyn Live>,
    /// The release that the cluster itself is to be upgraded to.
    pub next_release: Option<&'a Target>,
}

impl<'a> Setting<'a> {
    /// An empty cluster that stays at its release.
    pub fn imagined(target: &'a Target) -> Self {
        Self {
            target,
            live: None,
            next_release: None,
        }
    }
}

/// What happens in one namespace, or to one ClusterExtension.
#[derive(Default)]
pub struct Plan {
    /// The name of that extension.
    pub extension: Option<String>,
    /// What its ServiceAccount needs for each bundle on the way whose objects are known, from the installed one on.
    pub installer_rights: Vec<(String, Rights)>,
    /// There is none if nothing is to be installed, and the namespace has none.
    pub group: Option<Group>,
    /// The packages that it has looked at.
    pub packages: BTreeSet<String>,
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
}

/// One InstallPlan, or one version of an extension.
pub struct Step {
    pub bundles: Vec<Planned>,
    /// OLM stops at the first step that has any. The later ones are judged as if that were mended.
    pub errors: Vec<Finding>,
    /// The rest of its findings. Like its errors, they are also among those of the plan.
    pub warnings: Vec<Finding>,
    /// Whether the catalog shows all the objects on both sides of it.
    pub is_fully_checked: bool,
}

/// What can be said of one step, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Safe,
    /// Nothing is wrong with as much as the catalog shows.
    PartlyChecked,
    /// OLM makes the step unless something that olmcat cannot see is in the way, or the result is flawed.
    Risky,
    Fails,
}

impl Step {
    pub fn verdict(&self) -> Verdict {
        if !self.errors.is_empty() {
            Verdict::Fails
        } else if self.warnings.iter().any(|one| one.code != Code::NotChecked) {
            Verdict::Risky
        } else if !self.is_fully_checked || !self.warnings.is_empty() {
            Verdict::PartlyChecked
        } else {
            Verdict::Safe
        }
    }
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::PartlyChecked => "partly checked",
            Self::Risky => "has risks",
            Self::Fails => "fails",
        }
    }
}

pub struct Planned {
    pub action: Move,
    pub changes: Vec<ObjectChange>,
    /// The rights that it gains, if they are known.
    pub rights: Option<Vec<Right>>,
}

impl Plan {
    pub fn make(
        resolver: &mut Resolver,
        start: &Namespace,
        aim: Aim,
        setting: &Setting,
    ) -> Result<Self, QueryError> {
        let route = Route::find(resolver, start, aim)?;
        Self::walk(resolver.catalogs(), start, route, setting, None)
    }

    /// The target of the `setting` must be one with OLM v1.
    pub fn of_extension(
        catalogs: &Catalogs,
        extension: &Extension,
        setting: &Setting,
    ) -> Result<Self, QueryError> {
        let (start, route) = (extension.start(catalogs)?, extension.route(catalogs)?);
        Self::walk(catalogs, &start, route, setting, Some(extension))
    }

    fn walk(
        catalogs: &Catalogs,
        start: &Namespace,
        route: Route,
        setting: &Setting,
        extension: Option<&Extension>,
    ) -> Result<Self, QueryError> {
        // A real cluster says itself which versions it has stored.
        let cast = Cast::fetch(
            catalogs,
            start,
            &route,
            setting.live.is_none(),
            setting.target.olm,
        )?;
        let mut walk = Walk::new(start, &cast, setting, extension);
        walk.prepare(&route);
        let steps = route.steps.iter().map(|moves| walk.step(moves));
        let steps = steps.collect::<Result<_, _>>()?;
        let group = walk.group.take();
        let mut findings = walk.finish();
        if let Some(next) = setting.next_release {
            findings.extend(blockers::find(start, &route, &cast, next));
        }
        let mut installer_rights = Vec::new();
        if let Some(extension) = extension {
            installer_rights =
                release::rights(extension, &route, &cast, setting.target, &mut findings);
        }
        findings.extend(route.findings);
        let moved = route
            .steps
            .iter()
            .flatten()
            .map(|one| &one.offer.package.name);
        let subscribed = start.subscriptions.iter().map(|one| &one.package);
        Ok(Self {
            extension: extension.map(|one| one.name.clone()),
            installer_rights,
            packages: moved.chain(subscribed).cloned().collect(),
            group,
            steps,
            findings,
        })
    }

    /// What an extension's ServiceAccount needs for the whole plan.
    pub fn all_installer_rights(&self) -> Rights {
        let mut all = Rights::to_own(self.extension.as_deref().unwrap_or_default());
        self.installer_rights
            .iter()
            .for_each(|(_, rights)| all.extend(rights));
        all
    }

    /// Words for the CRDs that OLM v1 deletes on the way, if it deletes any.
    pub fn deleted_crds(&self) -> Option<String> {
        let findings = self
            .findings
            .iter()
            .filter(|one| one.code == Code::CrdDeleted);
        let bundles = Vec::from_iter(findings.filter_map(|one| one.bundle.as_ref()));
        let bundles = wording::few(Some(bundles).filter(|all| !all.is_empty())?, "or");
        Some(format!(
            "each CRD that {bundles} drops, with all its resources"
        ))
    }

    /// The plan for a request that cannot even be put to the resolver.
    pub fn refused(refusal: Refusal) -> Result<Self, QueryError> {
        match refusal {
            Refusal::Query(error) => Err(error),
            Refusal::Unknown(finding) => Ok(Self {
                findings: vec![*finding],
                ..Self::default()
            }),
        }
    }
}
