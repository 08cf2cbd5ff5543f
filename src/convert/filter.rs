//! Chooses the part of a catalog that a user asks for, along with what that part requires.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    str::FromStr,
    sync::Arc,
};

pub use super::rewire::keep_only;
use crate::{
    catalog::{Bundle, Catalog, Catalogs, Channel, Miss, Package, QueryError, Range, RangeError},
    plan::{self, Cause, Offer, Pick, Resolver},
    wording,
};

/// One value of `--package`: `NAME[/CHANNEL][@RANGE]`.
#[derive(Clone, Debug)]
pub struct Selector {
    package: String,
    channel: Option<String>,
    /// The range as it was written, and parsed.
    range: Option<(String, Range)>,
    /// The name of the only bundle to choose. No flag sets it.
    bundle: Option<String>,
}

impl Selector {
    /// Chooses one bundle of a package, or else all.
    pub fn of(package: &str, bundle: Option<&str>) -> Self {
        Self {
            package: package.to_owned(),
            channel: None,
            range: None,
            bundle: bundle.map(str::to_owned),
        }
    }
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
            bundle: None,
        })
    }
}

impl Filter {
    /// Whether it keeps everything.
    pub fn is_empty(&self) -> bool {
        self.selectors.is_empty() && !self.only_heads
    }

    /// What stays of each package, by its name. A package that is not named there goes whole.
    pub fn choose(&self, catalog: &dyn Catalog) -> Result<BTreeMap<String, Choice>, plan::Error> {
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
            chooser
                .add_selected(&catalog.find_package(&selector.package)?, selector)
                .map_err(QueryError::from)?;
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
    /// Each chosen bundle, in the order of choosing.
    bundles: Vec<Offer>,
}

impl Chooser {
    fn add_selected(&mut self, package: &Arc<Package>, selector: &Selector) -> Result<(), Miss> {
        let channels = match &selector.channel {
            Some(name) => std::slice::from_ref(package.find_channel(Some(name))?),
            None => &package.channels,
        };
        let Some((written, range)) = &selector.range else {
            let only = selector.bundle.as_ref();
            self.add(package, channels, |bundle| {
                only.is_none_or(|name| *name == bundle.name)
            });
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
        self.choices.entry(package.name.clone()).or_default();
        let most = if self.only_heads { 1 } else { usize::MAX };
        let mut is_found = false;
        for channel in channels {
            let offers = Offer::all_in(0, package, channel);
            let matching = offers.iter().filter(|offer| matches(offer.bundle()));
            for offer in matching.take(most) {
                is_found = true;
                self.keep(offer);
            }
        }
        is_found
    }

    /// Meets the requirements of each chosen bundle, also of those that are chosen along the way.
    fn add_dependencies(&mut self, catalog: &dyn Catalog) -> Result<(), plan::Error> {
        let catalogs = Catalogs::only(catalog);
        let mut resolver = Resolver::new(&catalogs);
        let mut seen = HashSet::new();
        let mut done = 0;
        while let Some(offer) = self.bundles.get(done).cloned() {
            done += 1;
            let key = offer.bundle().dependency_key();
            if key.0.is_empty() || !seen.insert((offer.package.name.clone(), key)) {
                continue;
            }
            for pick in self.dependencies_of(&offer, &mut resolver)? {
                if let Cause::Requirement(holder, requirement) = &pick.cause
                    && !self.keeps(&pick.offer)
                {
                    self.keep(&pick.offer);
                    // Clusters may have installed any other version that meets the requirement.
                    if !self.only_heads {
                        for other in resolver.providers_beside(&pick.offer, requirement)? {
                            self.keep(&other);
                        }
                    }
                    let choice = self.choices.entry(pick.offer.package.name.clone());
                    let reason = format!("{holder} requires {requirement}");
                    choice.or_default().reasons.push(reason);
                }
            }
        }
        Ok(())
    }

    /// What OLM would install along with a bundle, if it took what is chosen before the rest.
    fn dependencies_of(
        &self,
        offer: &Offer,
        resolver: &mut Resolver,
    ) -> Result<Vec<Pick>, plan::Error> {
        if let Ok(picks) = resolver.install_alone(offer, Some(&|other| self.keeps(other)))? {
            return Ok(picks);
        }
        // The requirements conflict. Each is met on its own, so that `validate` still finds that.
        let mut picks = Vec::new();
        for requirement in offer.bundle().requirements() {
            let providers = resolver.providers(&requirement)?;
            let kept = providers.iter().find(|other| self.keeps(other));
            picks.extend(kept.or(providers.first()).map(|provider| Pick {
                offer: provider.clone(),
                cause: Cause::Requirement(offer.bundle().name.clone(), requirement),
                left_open: Vec::new(),
            }));
        }
        Ok(picks)
    }

    fn keeps(&self, offer: &Offer) -> bool {
        let choice = self.choices.get(&offer.package.name);
        let kept = choice.and_then(|choice| choice.channels.get(&offer.channel().name));
        kept.is_some_and(|names| names.contains(&offer.bundle().name))
    }

    fn keep(&mut self, offer: &Offer) {
        let choice = self.choices.entry(offer.package.name.clone()).or_default();
        let kept = choice.channels.entry(offer.channel().name.clone());
        if kept.or_default().insert(offer.bundle().name.clone()) {
            self.bundles.push(offer.clone());
        }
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
