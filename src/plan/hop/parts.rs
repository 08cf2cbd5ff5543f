//! What a catalog shows of the objects that one bundle brings.

use super::lingers;
use crate::{
    catalog::{Bundle, Package, Payload},
    install,
    json::Json,
    kube::{Csv, Manifest, Olm},
};

pub struct Parts<'a> {
    pub bundle: &'a Bundle,
    /// Its own CSV, or the one that was made from its metadata.
    csv: Option<Json>,
    /// Those that keep their names from one version to the next.
    pub objects: Vec<Manifest>,
    /// The OLM that installs it.
    pub olm: Olm,
    is_whole: bool,
}

impl<'a> Parts<'a> {
    /// `bundle` has its manifests. The package need not have any.
    pub fn new(package: &Package, bundle: &'a Bundle, olm: Olm) -> Self {
        Self {
            bundle,
            olm,
            csv: package.csv_of(bundle),
            objects: install::named_objects(bundle, olm),
            is_whole: bundle.payload() == Payload::Objects && bundle.csv().is_some(),
        }
    }

    /// `bundle` was made up to hold an installed CSV, and lacks whatever came with that.
    pub fn of_csv(bundle: &'a Bundle) -> Self {
        Self {
            is_whole: false,
            ..Self::new(&Package::default(), bundle, Olm::V0)
        }
    }

    pub fn name(&self) -> &'a str {
        &self.bundle.name
    }

    pub fn csv(&self) -> Option<&Csv> {
        Some(&self.csv.as_ref()?.view::<Csv>().value)
    }

    /// The install modes that it supports, if it is known to support any.
    pub fn install_modes(&self) -> Option<Vec<&str>> {
        Some(self.csv()?.install_modes()).filter(|modes| !modes.is_empty())
    }

    /// Whether `objects` lacks nothing. Otherwise the rest is in the bundle's image.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Whether it would have any object of this kind among its `objects`.
    pub fn shows(&self, kind: &str) -> bool {
        self.is_whole() || (kind == "Deployment" && self.bundle.csv().is_some())
    }

    /// Whether one of its objects stays after an upgrade to a bundle that lacks it.
    pub fn leaves_behind(&self, object: &Manifest) -> bool {
        match self.olm {
            Olm::V0 => lingers(object.kind()),
            Olm::V1 => crate::install::is_kept_by_helm(object.metadata()),
        }
    }

    pub fn crds(&self) -> impl Iterator<Item = &Manifest> {
        self.objects.iter().filter(|object| object.is_crd())
    }

    /// Its object of the same kind and name.
    pub fn counterpart(&self, other: &Manifest) -> Option<&Manifest> {
        let mut objects = self.objects.iter();
        objects.find(|own| own.kind() == other.kind() && own.name() == other.name())
    }
}
