//! The plan and the install YAML, which the pages of a package and of a bundle both show.

use std::slice;

use super::{
    install::Install,
    pages::PageError,
    plan::Foresight,
    question::{Place, Question},
};
use crate::{
    catalog::{Bundle, Channel, Package},
    finding::Finding,
    load::{OpenCatalog, Snapshot},
    plan::Wish,
};

/// The bundle that a page is about, and what its visitor has asked.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub package: &'a Package,
    pub channel: &'a Channel,
    /// It has its manifests.
    pub bundle: &'a Bundle,
    pub question: &'a Question,
    /// Where the visitor reaches the gRPC port.
    pub address: &'a str,
}

/// Either part may be missing, and then has a clause that says why.
pub struct Advice {
    pub plan: Result<Foresight, String>,
    pub install: Result<Install, String>,
    /// How many errors the bundle has, for any cluster.
    pub errors: usize,
}

impl<'a> Subject<'a> {
    /// To install the bundle. Any but the channel's head is pinned.
    pub fn wish(&self, place: &'a Place) -> Wish<'a> {
        let head = self.channel.graph().head();
        let is_head = head.is_some_and(|head| head.name == self.bundle.name);
        Wish {
            package: &self.package.name,
            channels: slice::from_ref(&self.channel.name),
            version: (!is_head).then_some(&self.bundle.name),
            namespace: Some(&place.namespace),
            watched: &place.watched,
            ..Wish::default()
        }
    }
}

impl Advice {
    /// `findings` are those of the bundle.
    pub fn new(
        snapshot: &Snapshot,
        subject: &Subject,
        findings: &[Finding],
    ) -> Result<Self, PageError> {
        let catalog = OpenCatalog::of_index(snapshot.index.clone(), None);
        let plan = or_why_not(Foresight::new(&catalog, subject))?;
        let planned = plan.as_ref().ok().map(|plan| &plan.place);
        Ok(Self {
            install: or_why_not(Install::new(&catalog, subject, planned))?,
            plan,
            errors: findings.iter().filter(|one| one.is_error()).count(),
        })
    }
}

/// A wrong answer in the form costs only the part that needs it, so that the visitor can correct it.
fn or_why_not<T>(outcome: Result<T, PageError>) -> Result<Result<T, String>, PageError> {
    match outcome {
        Err(PageError::NotFound(miss)) => Ok(Err(miss.0)),
        other => other.map(Ok),
    }
}
