//! What a diagnosis can find out beyond OLM v1's objects: what the catalogs hold, and what an account may do.

use std::{cell::OnceCell, collections::HashMap};

use super::Case;
use crate::{
    catalog::{Catalog, Catalogs, Member},
    cluster::{client::Cluster, contents::Reading, diagnose::Options, state::State, v1},
    install::installer::{Account, Rights},
    runtime::Runtime,
};

/// Pulls a catalog's image, and later those of its bundles. An error says why it cannot.
pub type OpenImage<'a> = &'a dyn Fn(&str) -> Result<Box<dyn Catalog>, String>;

type Opened = OnceCell<Result<Box<dyn Catalog>, String>>;

/// By default, nothing can be found out.
#[derive(Default)]
pub struct Content<'a> {
    given: Option<&'a Catalogs<'a>>,
    live: Option<(&'a Runtime, &'a Cluster)>,
    open: Option<OpenImage<'a>>,
    /// An image can be very large, so unless this is set, it is pulled only to mend a fault.
    pulls_always: bool,
    /// By the name of the ClusterCatalog.
    images: HashMap<String, Opened>,
}

impl<'a> Content<'a> {
    pub fn new(
        state: &State,
        options: &Options<'a>,
        live: Option<(&'a Runtime, &'a Cluster)>,
    ) -> Self {
        let names = state
            .cluster_catalogs
            .all()
            .iter()
            .map(|one| one.name().to_owned());
        // Files may name any registry, so nothing is pulled for them unasked.
        let may_pull =
            matches!(options.catalogs, Reading::Cluster) && (live.is_some() || options.pulls);
        Self {
            given: match options.catalogs {
                Reading::Given(catalogs) => Some(catalogs),
                Reading::Nowhere | Reading::Cluster => None,
            },
            live,
            open: may_pull.then_some(options.open_image),
            pulls_always: options.pulls,
            images: names.map(|name| (name, OnceCell::new())).collect(),
        }
    }

    /// The catalogs of an extension. There are none if they are not to be read.
    pub(super) fn catalogs(
        &self,
        case: &Case,
        is_needed: bool,
    ) -> Result<Option<Catalogs<'_>>, String> {
        if let Some(given) = self.given {
            let all = case.state.cluster_catalogs.all();
            return Ok(Some(v1::catalogs_of(case.extension, all, given.members())));
        }
        let Some(open) = self.open.filter(|_| is_needed || self.pulls_always) else {
            return Ok(None);
        };
        let mut members = Vec::new();
        for catalog in case.catalogs.iter().filter(|one| one.is_serving()) {
            let opened = self.images[catalog.name()].get_or_init(|| open(catalog.served_image()));
            members.push(Member {
                name: catalog.name().to_owned(),
                priority: catalog.spec.priority,
                is_global: true,
                catalog: &**opened.as_ref()?,
            });
        }
        Ok(Some(Catalogs::new(members)))
    }

    pub(super) fn held_rights(&self, account: Account, needed: &Rights) -> Option<Rights> {
        let (runtime, cluster) = self.live?;
        runtime
            .block_on(v1::rights::held(cluster, account, needed))
            .ok()
    }

    pub(super) fn is_openshift(&self) -> bool {
        let ask =
            |(runtime, cluster): (&Runtime, &Cluster)| runtime.block_on(cluster.is_openshift());
        self.live
            .map(ask)
            .is_some_and(|answer| answer.unwrap_or(false))
    }
}
