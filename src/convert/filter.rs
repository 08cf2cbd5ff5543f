//! Chooses a part of a catalog, with what it requires.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    str::FromStr,
};

use serde_json::Value;

pub use super::rewire::keep_only;
use crate::catalog::{Bundle, Channel, Gvk, Miss, Package, Range, Requirement, ValueExt, suggest};

/// `NAME[/CHANNEL][@RANGE]`
#[derive(Clone, Debug)]
pub struct Selector {
    package: String,
    channel: Option<String>,
    range: Option<(String, Range)>,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// None means every package.
    pub selectors: Vec<Selector>,
    pub only_heads: bool,
    pub without_dependencies: bool,
}

/// What stays of one package.
#[derive(Debug, Default)]
pub struct Choice {
    /// The bundles that stay, by channel.
    pub channels: BTreeMap<String, BTreeSet<String>>,
    /// Why bundles that nobody asked for are among them.
    pub reasons: Vec<String>,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (names, range) = text
            .split_once('@')
            .map_or((text, None), |(names, range)| (names, Some(range)));
        let (package, channel) = names
            .split_once('/')
            .map_or((names, None), |(package, channel)| {
                (package, Some(channel.to_owned()))
            });
        let parse = |range: &str| {
            Ok((
                range.to_owned(),
                range
                    .parse()
                    .map_err(|cause| format!("`{range}` is not a valid range: {cause}"))?,
            ))
        };
        Ok(Self {
            package: package.to_owned(),
            channel,
            range: range.map::<Result<_, String>, _>(parse).transpose()?,
        })
    }
}

/// Gives packages, without their manifests, on demand.
pub trait Shelf {
    fn names(&self) -> Vec<&str>;
    fn get(&self, name: &str) -> Option<&Package>;
    /// Every package, which may take long.
    fn all(&self) -> Vec<&Package>;
}

struct Chooser<'a> {
    only_heads: bool,
    chosen: BTreeMap<String, Choice>,
    bundles: Vec<(&'a Package, &'a Bundle)>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.selectors.is_empty() && !self.only_heads
    }

    pub fn choose(&self, shelf: &dyn Shelf) -> Result<BTreeMap<String, Choice>, Miss> {
        let mut chooser = Chooser {
            only_heads: self.only_heads,
            chosen: BTreeMap::new(),
            bundles: Vec::new(),
        };
        if self.selectors.is_empty() {
            shelf
                .all()
                .into_iter()
                .for_each(|package| _ = chooser.add(package, package.channels.iter(), |_| true));
        }
        for Selector {
            package: name,
            channel,
            range,
        } in &self.selectors
        {
            let package = shelf.get(name).ok_or_else(|| {
                Miss(format!(
                    "there is no package {name:?}{}",
                    suggest::hint(name, shelf.names())
                ))
            })?;
            let named = channel
                .as_deref()
                .map(|channel| package.find_channel(Some(channel)))
                .transpose()?;
            let channels = package
                .channels
                .iter()
                .filter(|channel| named.is_none_or(|named| named.name == channel.name));
            let is_found = chooser.add(package, channels, |bundle| {
                range
                    .as_ref()
                    .is_none_or(|(_, range)| range.contains(&bundle.version))
            });
            if let (false, Some((range, _))) = (is_found, range) {
                let versions = suggest::list(
                    package
                        .bundles
                        .iter()
                        .rev()
                        .map(|bundle| bundle.version.to_string()),
                );
                return Err(Miss(format!(
                    "no version of {name} is chosen by `{range}`; it has {versions}"
                )));
            }
        }
        if !self.without_dependencies {
            chooser.add_dependencies(shelf);
        }
        Ok(chooser.chosen)
    }
}

impl<'a> Chooser<'a> {
    /// False if nothing matches.
    fn add(
        &mut self,
        package: &'a Package,
        channels: impl Iterator<Item = &'a Channel>,
        matches: impl Fn(&Bundle) -> bool,
    ) -> bool {
        let (choice, by_name, mut is_found) = (
            self.chosen.entry(package.name.clone()).or_default(),
            package.bundles_by_name(),
            false,
        );
        for channel in channels {
            let graph = channel.graph();
            // The chain comes first, so that the first match is the one nearest the head.
            let ordered = graph
                .chain()
                .into_iter()
                .chain(channel.entries.iter().rev());
            let matching = ordered
                .filter_map(|entry| by_name.get(&*entry.name).copied())
                .filter(|bundle| matches(bundle));
            for bundle in matching.take(if self.only_heads { 1 } else { usize::MAX }) {
                is_found = true;
                if choice
                    .channels
                    .entry(channel.name.clone())
                    .or_default()
                    .insert(bundle.name.clone())
                {
                    self.bundles.push((package, bundle));
                }
            }
        }
        is_found
    }

    fn add_dependencies(&mut self, shelf: &'a dyn Shelf) {
        let (mut done, mut seen) = (0, HashSet::new());
        while let Some(&(_, bundle)) = self.bundles.get(done) {
            done += 1;
            for requirement in requirements(bundle)
                .into_iter()
                .filter(|requirement| seen.insert(requirement.clone()))
            {
                let meets = |package: &Package, other: &Bundle| match &requirement {
                    Requirement::Api(api) => other.provided_apis().any(|provided| provided == *api),
                    Requirement::Package { name, range } => {
                        package.name == *name
                            && range
                                .parse::<Range>()
                                .is_ok_and(|range| range.contains(&other.version))
                    }
                };
                if self
                    .bundles
                    .iter()
                    .any(|(package, chosen)| meets(package, chosen))
                {
                    continue;
                }
                let candidates = match &requirement {
                    Requirement::Api(_) => shelf.all(),
                    Requirement::Package { name, .. } => shelf.get(name).into_iter().collect(),
                };
                let by_default = candidates.iter().find(|package| {
                    package
                        .default_head()
                        .is_some_and(|head| meets(package, head))
                });
                let Some(&package) = by_default.or_else(|| {
                    candidates
                        .iter()
                        .find(|package| package.bundles.iter().any(|other| meets(package, other)))
                }) else {
                    continue;
                };
                // OLM looks in the default channel first, then in the others by name.
                let mut channels = package
                    .channel(&package.default_channel)
                    .into_iter()
                    .chain(&package.channels);
                channels.any(|channel| {
                    self.add(package, std::iter::once(channel), |other| {
                        meets(package, other)
                    })
                });
                self.chosen
                    .entry(package.name.clone())
                    .or_default()
                    .reasons
                    .push(format!("{} requires {requirement}", bundle.name));
            }
        }
    }
}

/// Those that it states outright, and those that its constraints can be met by.
fn requirements(bundle: &Bundle) -> Vec<Requirement> {
    fn of_constraint(value: &Value) -> Vec<Requirement> {
        let package = value.get("package").map(|found| Requirement::Package {
            name: found["packageName"].text().into(),
            range: found["versionRange"].text().into(),
        });
        let nested = ["all", "any"]
            .into_iter()
            .flat_map(|key| value[key]["constraints"].items())
            .flat_map(of_constraint);
        package
            .into_iter()
            .chain(value.get("gvk").map(|api| Requirement::Api(Gvk::from(api))))
            .chain(nested)
            .collect()
    }
    let constraints = bundle
        .constraints()
        .flat_map(|found| of_constraint(&found.to_value()));
    bundle
        .properties
        .iter()
        .filter_map(|found| found.requirement())
        .chain(constraints)
        .collect()
}
