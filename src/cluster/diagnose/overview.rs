//! What a check of one namespace needs to know of all the others, worked out once.

use std::collections::{HashMap, HashSet};

use crate::{
    cluster::{object::Object, state::State},
    kube::{Gvk, olm::InstalledCsv},
};

type Csv = Object<InstalledCsv>;

pub struct Overview<'a> {
    /// The IDs of the catalogs that have a finding already.
    pub failing_catalogs: HashSet<String>,
    /// Where OLM's own Deployments are, or usually are.
    pub olm_namespace: &'a str,
    providers: HashMap<&'a Gvk, Vec<&'a Csv>>,
    originals: HashSet<&'a str>,
}

impl<'a> Overview<'a> {
    pub fn new(state: &'a State, failing_catalogs: HashSet<String>) -> Self {
        let own = state.deployments.all().iter().find(|one| one.is_of_olm());
        let olm_namespace = match (own, state.global_namespace.as_deref()) {
            (Some(found), _) => found.namespace(),
            (None, Some("openshift-marketplace")) => "openshift-operator-lifecycle-manager",
            (None, global) => global.unwrap_or("olm"),
        };
        let mut providers: HashMap<_, Vec<_>> = HashMap::new();
        for csv in state.csvs.all() {
            for api in &csv.spec.provided_apis {
                providers.entry(api).or_default().push(csv);
            }
        }
        let originals = state.csvs.all().iter().filter(|csv| !csv.is_copy());
        Self {
            failing_catalogs,
            olm_namespace,
            providers,
            originals: originals.map(Object::name).collect(),
        }
    }

    /// The CSVs that own an API, in the order of their namespaces.
    pub fn providers(&self, api: &Gvk) -> &[&'a Csv] {
        self.providers.get(api).map_or(&[], Vec::as_slice)
    }

    /// Whether any namespace has a CSV of this name that is no copy.
    pub fn has_original(&self, name: &str) -> bool {
        self.originals.contains(name)
    }
}
