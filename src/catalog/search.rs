//! Finds packages by the words that people know them by.

use std::collections::{BTreeSet, HashMap};

use super::{Bundle, Catalog, Package, QueryError};
use crate::kube::Csv;

/// How well a package matches, with the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// Each word is in its names, its keywords or its APIs.
    ByName,
    ByDescription,
}

/// The words of every package of a catalog, served or not.
pub struct Search(HashMap<String, Words>);

/// Both texts are in lower case.
struct Words {
    names: String,
    prose: String,
}

impl Search {
    /// It reads the head of each channel, one at a time.
    pub fn new(catalog: &dyn Catalog) -> Result<Self, QueryError> {
        let mut all = HashMap::new();
        for name in catalog.package_names()? {
            let package = catalog.find_package(&name)?;
            all.insert(name, Words::of(catalog, &package)?);
        }
        Ok(Self(all))
    }

    /// A package matches if it has every word of the query.
    pub fn rate(&self, package: &str, query: &str) -> Option<Match> {
        let Words { names, prose } = self.0.get(package)?;
        let rate = |word: &str| match word {
            _ if names.contains(word) => Some(Match::ByName),
            _ => prose.contains(word).then_some(Match::ByDescription),
        };
        let query = query.to_lowercase();
        let mut words = query.split_whitespace();
        words.try_fold(Match::ByName, |worst, word| Some(worst.max(rate(word)?)))
    }
}

impl Words {
    fn of(catalog: &dyn Catalog, package: &Package) -> Result<Self, QueryError> {
        let mut names = BTreeSet::from([package.name.clone()]);
        let mut prose = BTreeSet::from([package.description.clone()]);
        for api in package.all_bundles().flat_map(Bundle::provided_apis) {
            // A catalog may hold no CRD at all, so its name is also made in the usual way.
            let of_crd = [api.plural(), api.kind.clone()].map(|own| format!("{own}.{}", api.group));
            names.extend(of_crd.into_iter().chain([api.to_string()]));
        }
        let heads = package.channels.iter().filter_map(|one| one.graph().head());
        let last = package.all_bundles().next_back().map(|one| &one.name);
        let unserved = last.filter(|_| !package.is_served());
        for name in BTreeSet::from_iter(heads.map(|head| &head.name).chain(unserved)) {
            let bundle = catalog.whole_bundle(&package.name, name)?;
            names.extend(bundle.crds().map(|crd| crd.name().to_owned()));
            let Some(csv) = package.csv_of(&bundle) else {
                continue;
            };
            let csv = &csv.view::<Csv>().value;
            names.extend([&csv.spec.display_name, &csv.spec.provider.name].map(String::clone));
            names.extend(csv.spec.keywords.iter().cloned());
            names.extend(csv.owned_crds().map(|(_, owned)| owned.name.clone()));
            prose.insert(csv.spec.description.clone());
            let notes = ["description", "categories"].map(|key| csv.annotation(key));
            prose.extend(notes.into_iter().flatten().map(str::to_owned));
        }
        Ok(Self {
            names: distinct_words(&names),
            prose: distinct_words(&prose),
        })
    }
}

/// The heads of one package say much the same, and a server keeps these texts in memory.
fn distinct_words(texts: &BTreeSet<String>) -> String {
    let words = texts.iter().flat_map(|text| text.split_whitespace());
    Vec::from_iter(BTreeSet::from_iter(words.map(str::to_lowercase))).join(" ")
}
