//! What OLM will do with a catalog: which bundles it picks, and what each hop changes and breaks.
//!
//! A [`Route`] asks the resolver for one InstallPlan after another. A [`Plan`] then walks it and
//! judges each hop. Nothing here knows where the description of a cluster came from.

mod blockers;
mod cast;
mod company;
pub mod dependencies;
pub mod edges;
pub mod hop;
mod live;
mod namespace;
mod request;
mod resolver;
mod route;
mod walk;

use std::collections::BTreeSet;

use self::{
    cast::Cast,
    hop::{ObjectChange, Right},
    walk::Walk,
};
pub use self::{
    live::{Failure, Live},
    namespace::{Group, Namespace},
    request::{Refusal, Request},
    resolver::{
        Answer, Cause, Conflict, Elsewhere, Error, Offer, Operator, Pick, Question, Resolver,
        Subscription,
    },
    route::{Aim, Move, Route},
    walk::only_images,
};
use crate::{catalog::QueryError, finding::Finding, kube::Target};

/// The cluster that a namespace lies in.
pub struct Setting<'a> {
    pub target: &'a Target,
    /// There is none if the cluster is only imagined.
    pub live: Option<&'a dyn Live>,
    /// The release that the cluster itself is to be upgraded to.
    pub next_release: Option<&'a Target>,
}

/// What happens in one namespace.
#[derive(Default)]
pub struct Plan {
    /// There is none if nothing is to be installed, and the namespace has none.
    pub group: Option<Group>,
    /// The packages that it has looked at.
    pub packages: BTreeSet<String>,
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
}

/// One InstallPlan.
pub struct Step {
    pub bundles: Vec<Planned>,
    /// OLM stops at the first step that has any. The later ones are judged as if that were mended.
    pub errors: Vec<Finding>,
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
        // A real cluster says itself which versions it has stored.
        let cast = Cast::fetch(resolver.catalogs(), start, &route, setting.live.is_none())?;
        let mut walk = Walk::new(start, &cast, setting);
        walk.prepare(&route);
        let steps = route.steps.iter().map(|moves| walk.step(moves));
        let steps = steps.collect::<Result<_, _>>()?;
        let group = walk.group.take();
        let mut findings = walk.finish();
        if let Some(next) = setting.next_release {
            findings.extend(blockers::find(start, &route, &cast, next));
        }
        findings.extend(route.findings);
        let moved = route
            .steps
            .iter()
            .flatten()
            .map(|one| &one.offer.package.name);
        let subscribed = start.subscriptions.iter().map(|one| &one.package);
        Ok(Self {
            packages: moved.chain(subscribed).cloned().collect(),
            group,
            steps,
            findings,
        })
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
