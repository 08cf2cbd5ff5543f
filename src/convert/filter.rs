//! Chooses the part of a catalog that a user asks for, along with what that part requires.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    str::FromStr,
    sync::Arc,
};

pub use super::rewire::keep_only;
use crate::{
    catalog::{
        Bundle, Catalog, Channel, Meaning, Miss, Package, QueryError, Range, RangeError,
        Requirement,
        constraint::{Constraint, Test},
    },
    wording,
};

/// One value of `--package`: `NAME[/CHANNEL][@RANGE]`.
#[derive(Clone, Debug)]
pub struct Selector {
    package: String,
    channel: Option<String>,
    /// The range as it was written, and parsed.
    range: Option<(String, Range)>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// With no selector, every package is chosen.
    pub selectors: Vec<Selector>,
    pub only_heads: bool,
    pub without_dependencies: bool,
}

/// What stays of one package.
#[derive(Debug, Default)]
pub struct Choice {
    /// The names of the bundles that stay, by channel.
    pub channels: BTreeMap<String, BTreeSet<String>>,
    /// Why bundles that nobody asked for are among them.
    pub reasons: Vec<String>,
}

/// The part of a [`Selector`] after its `@` is not a range.
///
/// The message includes the cause, because the parser of the command line prints no chain.
#[derive(Debug, thiserror::Error)]
#[error("`{range}` is not a valid range: {cause}")]
pub struct SelectorError {
    range: String,
    cause: RangeError,
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut names = text;
        let mut range = None;
        if let Some((before, written)) = text.split_once('@') {
            let parsed = written.parse().map_err(|cause| SelectorError {
                range: written.to_owned(),
                cause,
            })?;
            names = before;
            range = Some((written.to_owned(), parsed));
        }
        let (package, channel) = match names.split_once('/') {
            Some((package, channel)) => (package, Some(channel.to_owned())),
            None => (names, None),
        };
        Ok(Self {
            package: package.to_owned(),
            channel,
            range,
        })
    }
}

impl Filter {
    /// Whether it keeps everything.
    pub fn is_empty(&self) -> bool {
        self.selectors.is_empty() && !self.only_heads
    }

    /// What stays of each package, by its name. A package that is not named there goes whole.
    pub fn choose(&self, catalog: &dyn Catalog) -> Result<BTreeMap<String, Choice>, QueryError> {
        let mut chooser = Chooser {
            only_heads: self.only_heads,
            choices: BTreeMap::new(),
            bundles: Vec::new(),
        };
        if self.selectors.is_empty() {
            for package in catalog.outlines()? {
                chooser.add(&package, &package.channels, |_| true);
            }
        }
        for selector in &self.selectors {
            chooser.add_selected(&catalog.find_package(&selector.package)?, selector)?;
        }
        if !self.without_dependencies {
            chooser.add_dependencies(catalog)?;
        }
        Ok(chooser.choices)
    }
}

struct Chooser {
    only_heads: bool,
    choices: BTreeMap<String, Choice>,
    /// Each chosen bundle, as its package and its place there, in the order of choosing.
    bundles: Vec<(Arc<Package>, usize)>,
}

impl Chooser {
    fn add_selected(&mut self, package: &Arc<Package>, selector: &Selector) -> Result<(), Miss> {
        let channels = match &selector.channel {
            Some(name) => std::slice::from_ref(package.find_channel(Some(name))?),
            None => &package.channels,
        };
        let Some((written, range)) = &selector.range else {
            self.add(package, channels, |_| true);
            return Ok(());
        };
        if self.add(package, channels, |bundle| range.contains(&bundle.version)) {
            return Ok(());
        }
        let newest_first = package.bundles.iter().rev();
        let versions = wording::list(newest_first.map(|bundle| bundle.version.to_string()));
        Err(Miss(format!(
            "no version of {} is chosen by `{written}`; it has {versions}",
            package.name
        )))
    }

    /// Chooses the matching bundles of these channels, and says whether there were any.
    fn add(
        &mut self,
        package: &Arc<Package>,
        channels: &[Channel],
        matches: impl Fn(&Bundle) -> bool,
    ) -> bool {
        let choice = self.choices.entry(package.name.clone()).or_default();
        let names = package.bundles.iter().map(|bundle| bundle.name.as_str());
        let places: HashMap<&str, usize> = names.zip(0..).collect();
        let most = if self.only_heads { 1 } else { usize::MAX };
        let mut is_found = false;
        for channel in channels {
            let matching = channel
                .entries_from_head()
                .into_iter()
                .filter_map(|entry| places.get(entry.name.as_str()).copied())
                .filter(|place| matches(&package.bundles[*place]));
            for place in matching.take(most) {
                is_found = true;
                let kept = choice.channels.entry(channel.name.clone()).or_default();
                if kept.insert(package.bundles[place].name.clone()) {
                    self.bundles.push((package.clone(), place));
                }
            }
        }
        is_found
    }

    /// Meets the requirements of each chosen bundle, also of those that are chosen along the way.
    fn add_dependencies(&mut self, catalog: &dyn Catalog) -> Result<(), QueryError> {
        let mut seen = HashSet::new();
        let mut done = 0;
        while let Some((package, place)) = self.bundles.get(done).cloned() {
            done += 1;
            let bundle = &package.bundles[place];
            for requirement in requirements(bundle) {
                if seen.insert(requirement.clone()) && !self.meets(&requirement) {
                    self.add_provider(catalog, &requirement, bundle)?;
                }
            }
        }
        Ok(())
    }

    fn meets(&self, requirement: &Requirement) -> bool {
        self.bundles
            .iter()
            .any(|(package, place)| requirement.is_met_by(&package.name, &package.bundles[*place]))
    }

    /// Chooses the bundles that meet a requirement, from one channel of one package.
    fn add_provider(
        &mut self,
        catalog: &dyn Catalog,
        requirement: &Requirement,
        required_by: &Bundle,
    ) -> Result<(), QueryError> {
        let providers = catalog.providers(requirement)?;
        // A package that provides it today is a better choice than one that did so in the past.
        let current = providers.iter().find(|found| found.is_default_head());
        let first_by_name = providers.iter().min_by_key(|found| &found.package.name);
        // A requirement that nothing meets gets its finding when the catalog is checked.
        let Some(provider) = current.or(first_by_name) else {
            return Ok(());
        };
        let package = &provider.package;
        let channel = std::slice::from_ref(provider.channel());
        self.add(package, channel, |bundle| {
            requirement.is_met_by(&package.name, bundle)
        });
        let choice = self.choices.entry(package.name.clone()).or_default();
        let reason = format!("{} requires {requirement}", required_by.name);
        choice.reasons.push(reason);
        Ok(())
    }
}

/// The requirements that a bundle states outright, then those that would meet its constraints.
fn requirements(bundle: &Bundle) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for property in &bundle.properties {
        requirements.extend(property.requirement());
    }
    for property in &bundle.properties {
        if let Meaning::Constraint(constraint) = property.meaning() {
            requirements.extend(ways_to_meet(&constraint.value));
        }
    }
    requirements
}

fn ways_to_meet(constraint: &Constraint) -> Vec<Requirement> {
    match constraint.test() {
        Some(Test::Package(package)) => vec![package.into()],
        Some(Test::Api(api)) => vec![Requirement::Api(api.clone())],
        Some(Test::All(parts) | Test::Any(parts)) => parts.iter().flat_map(ways_to_meet).collect(),
        Some(Test::Cel(_) | Test::Not(_)) | None => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_range_is_named_with_its_cause() {
        let error = "buoy/stable@".parse::<Selector>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "`` is not a valid range: it holds no condition"
        );
    }
}
