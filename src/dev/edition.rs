//! One state of the sources, as the cluster is to be served it.

use std::{collections::HashMap, sync::Arc};

use super::{Result, order::Order};
use crate::{
    catalog::{
        Package,
        graph::{End, Installed, Upgrades},
    },
    cluster::dev::Wanted,
    index::Index,
    install::Placement,
    json::Json,
    kube::{Csv, Gvk},
};

pub struct Edition {
    /// It holds the package, and those of its dependencies that the sources have.
    pub index: Arc<Index>,
    /// The bytes of that index.
    pub file: Vec<u8>,
    pub goal: Goal,
    /// The CSV of the goal's head.
    pub csv: Json,
    /// The API and the name of each object of the head that OLM v0 does not delete with the CSV.
    pub lingering: Vec<(Gvk, String)>,
    /// The namespaces that the user wants the operator to watch, if any.
    pub watched: Vec<String>,
    /// The value of `--from`, if the edition holds only that version, which is to run first.
    pub starting_point: Option<String>,
    /// There is one under OLM v1, once the edition has been rehearsed.
    pub order: Option<Order>,
}

/// What is to run.
pub struct Goal {
    pub package: Arc<Package>,
    pub channel: String,
    /// The name of the channel's head.
    pub head: String,
    /// The digest in the stamp of each bundle, by its name. Those of dependencies are here too.
    pub digests: HashMap<String, String>,
}

impl Goal {
    /// Whether the sources hold any.
    pub fn has_dependencies(&self) -> bool {
        self.digests.len() > self.package.bundles.len()
    }

    /// Whether OLM would upgrade this CSV, in one step or several, to the head.
    pub fn is_reached_from(&self, installed: &Installed) -> bool {
        self.package.channel(&self.channel).is_some_and(|channel| {
            let (steps, end) = Upgrades::new(&self.package, channel).path(installed);
            end == End::Head && !steps.iter().any(|step| step.is_downgrade)
        })
    }

    /// Whether this CSV is an older version that the sources have dropped, with no edge left from it.
    /// That is what raising the version in a lone bundle folder leads to.
    pub fn has_outgrown(&self, installed: &Installed) -> bool {
        let head = self.package.bundle(&self.head).map(|head| &head.version);
        let versions = head.zip(installed.version.as_ref());
        let mut bundles = self.package.all_bundles();
        versions.is_some_and(|(new, old)| new.cmp_precedence(old).is_gt())
            && bundles.all(|bundle| bundle.name != installed.name)
            && !self.is_reached_from(installed)
    }
}

impl Edition {
    pub fn placement<'a>(&'a self, namespace: &'a str) -> Result<Placement<'a>> {
        Ok(Placement::new(
            self.csv.view::<Csv>(),
            namespace,
            &self.watched,
        )?)
    }

    pub fn wanted<'a>(&'a self, placement: &'a Placement<'a>) -> Wanted<'a> {
        Wanted {
            channel: &self.goal.channel,
            name: &self.goal.head,
            csv: self.csv.view::<Csv>(),
            placement,
            is_placed_by_user: !self.watched.is_empty(),
        }
    }
}
