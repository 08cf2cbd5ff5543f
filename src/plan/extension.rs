//! A ClusterExtension, and the way that OLM v1 takes it from version to version.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use super::{Group, Move, Namespace, Offer, Operator, Route, Subscription};
use crate::{
    catalog::{
        Bundle, Catalogs, Miss, Package, QueryError, WantedVersions,
        graph::{Choice, Choices, Installed, as_olm_v1_reads},
    },
    finding::{Code, Finding, Severity},
    install::Placement,
    json::Json,
    kube::Csv,
    wording,
};

/// OLM names a Helm release after the extension, and Helm takes no longer name.
const LONGEST_NAME: usize = 53;

#[derive(Clone, Default)]
pub struct Extension {
    pub name: String,
    pub package: String,
    /// If there are none, all count.
    pub channels: Vec<String>,
    pub versions: Option<WantedVersions>,
    /// Whether `versions` is lifted once it is met, so that the route goes on to the highest version.
    pub is_lifted: bool,
    /// Whether it may move with no edge.
    pub is_self_certified: bool,
    pub skips_crd_check: bool,
    /// Whether the objects that are in its way are to be handed over to it.
    pub takes_over: bool,
    pub installed: Option<Installed>,
    /// It is empty if any namespace is meant.
    pub namespace: String,
    /// Without one, it watches all.
    pub watched: Option<String>,
}

/// The package as one catalog has it.
struct Holding {
    catalog: usize,
    package: Arc<Package>,
}

fn holdings(catalogs: &Catalogs, name: &str) -> Result<Vec<Holding>, QueryError> {
    let mut holdings = Vec::new();
    for (catalog, member) in catalogs.members().iter().enumerate() {
        let package = member.catalog.outline(name)?;
        let served = package
            .map(as_olm_v1_reads)
            .filter(|package| package.is_served());
        holdings.extend(served.map(|package| Holding { catalog, package }));
    }
    Ok(holdings)
}

impl Extension {
    pub fn placement(&self) -> Placement<'_> {
        Placement {
            namespace: &self.namespace,
            watched: Vec::from_iter(self.watched.as_deref()),
        }
    }

    /// The package, as the first catalog that has it shows it to OLM v1.
    pub fn package_in(catalogs: &Catalogs, name: &str) -> Option<Arc<Package>> {
        let first = holdings(catalogs, name).ok()?.into_iter().next();
        first.map(|holding| holding.package)
    }

    /// The CSV of the first version on its way that a catalog has. That says where it should run.
    pub fn first_csv(&self, catalogs: &Catalogs) -> Result<Option<Json>, QueryError> {
        let route = self.route(catalogs)?;
        let holdings = holdings(catalogs, &self.package)?;
        for name in self.names_along(&route) {
            if let Some(Holding { catalog, package }) = holdings
                .iter()
                .find(|one| one.package.bundle(name).is_some())
            {
                let bundle = catalogs.members()[*catalog]
                    .catalog
                    .whole_bundle(&package.name, name)?;
                return Ok(package.csv_of(&bundle));
            }
        }
        Ok(None)
    }

    /// The installed bundle, and each that follows it.
    pub fn names_along<'a>(&'a self, route: &'a Route) -> impl Iterator<Item = &'a String> {
        let arriving = route
            .steps
            .iter()
            .flatten()
            .map(|one| &one.offer.bundle().name);
        self.installed.iter().map(|one| &one.name).chain(arriving)
    }

    /// What it has to watch, if the operator cannot watch all namespaces but can watch its own.
    pub fn own_namespace_if_needed(&self, csv: &Csv) -> Option<String> {
        let modes = csv.install_modes();
        (!modes.contains(&"AllNamespaces") && modes.contains(&"OwnNamespace"))
            .then(|| self.namespace.clone())
    }

    /// Describes it in the terms in which a [`super::Plan`] walks a route.
    pub(super) fn start(&self, catalogs: &Catalogs) -> Result<Namespace, QueryError> {
        let holdings = holdings(catalogs, &self.package)?;
        let name = self
            .installed
            .as_ref()
            .map(|installed| installed.name.clone());
        let has_it = |one: &&Holding| {
            one.package
                .all_bundles()
                .any(|own| Some(&own.name) == name.as_ref())
        };
        let operator = |csv: &Installed| Operator {
            package: self.package.clone(),
            csv: csv.clone(),
            properties: Vec::new(),
        };
        Ok(Namespace {
            name: self.namespace.clone(),
            group: Some(Group {
                namespace: self.namespace.clone(),
                targets: Vec::from_iter(self.watched.clone()),
                ..Group::default()
            }),
            installed: Vec::from_iter(self.installed.as_ref().map(operator)),
            subscriptions: vec![Subscription {
                package: self.package.clone(),
                catalog: holdings.iter().find(has_it).map(|one| one.catalog),
                installed: name.clone(),
                ..Subscription::default()
            }],
            ..Namespace::default()
        })
    }

    /// Each step is one bundle. This needs no manifests.
    pub fn route(&self, catalogs: &Catalogs) -> Result<Route, QueryError> {
        let holdings = holdings(catalogs, &self.package)?;
        let mut route = Route::default();
        if holdings.is_empty()
            && let Err(QueryError::Miss(miss)) = catalogs.find_package(&self.package, None)
        {
            route
                .findings
                .push(self.unknown(Code::UnknownPackage, &miss));
            return Ok(route);
        }
        route.findings.extend(self.unknown_channels(&holdings));
        let mut now = self.clone();
        // To sort them anew for each step would make a long route slow.
        let sorted =
            |now: &Self| Vec::from_iter(holdings.iter().map(|one| now.choices(&one.package)));
        let mut choices = sorted(&now);
        // Catalogs that disagree on what is deprecated could hand a version back and forth.
        let mut seen = HashSet::new();
        while !route.findings.iter().any(Finding::is_error) {
            match now.resolve(catalogs, &holdings, &choices) {
                Ok(Some(one)) if seen.insert(one.offer.bundle().name.clone()) => {
                    now.installed = Some(one.offer.bundle().into());
                    route.steps.push(vec![one]);
                }
                Ok(_) if now.is_lifted && now.versions.is_some() => {
                    now.versions = None;
                    choices = sorted(&now);
                }
                Ok(_) => {
                    route.findings.extend(now.why_short(&holdings));
                    break;
                }
                Err(finding) => route.findings.push(*finding),
            }
        }
        route.warn_of_downgrades();
        for finding in &mut route.findings {
            finding.package = Some(self.package.clone());
        }
        Ok(route)
    }

    fn choices<'a>(&self, package: &'a Package) -> Choices<'a> {
        Choices::new(package, &self.channels).within(self.versions.as_ref())
    }

    /// The next move. There is none if OLM keeps what is installed. Each holding has its `choices`.
    fn resolve(
        &self,
        catalogs: &Catalogs,
        holdings: &[Holding],
        choices: &[Choices],
    ) -> Result<Option<Move>, Box<Finding>> {
        let bound = self.installed.as_ref().filter(|_| !self.is_self_certified);
        let mut picks: Vec<(&Holding, &Choice)> = Vec::new();
        for (holding, choices) in holdings.iter().zip(choices) {
            let pick = bound.map_or(choices.all().first(), |installed| choices.pick(installed));
            picks.extend(pick.map(|choice| (holding, choice)));
        }
        let member = |holding: &Holding| &catalogs.members()[holding.catalog];
        let rank = |(holding, choice): &(&Holding, &Choice)| {
            (
                choice.bundle.deprecation.is_some(),
                Reverse(member(holding).priority),
            )
        };
        let best = picks.iter().map(rank).min();
        picks.retain(|pick| Some(rank(pick)) == best);
        let (holding, choice) = match picks[..] {
            [] => return Err(self.why_nothing(holdings).into()),
            [only] => only,
            _ => {
                let names = picks.iter().map(|(holding, _)| &member(holding).name);
                return Err(tie(&self.package, &wording::list(names)).into());
            }
        };
        let step = self
            .installed
            .as_ref()
            .and_then(|old| choice.step_from(old));
        if step.is_none() && self.installed.as_ref().is_some_and(|old| choice.is(old)) {
            return Ok(None);
        }
        let offer = Offer::named(
            holding.catalog,
            &holding.package,
            choice.channel,
            &choice.bundle.name,
        );
        Ok(offer.map(|offer| Move {
            offer,
            from: self.installed.clone(),
            via: step.map(|step| step.via),
            required_by: None,
            left_open: Vec::new(),
        }))
    }

    fn unknown(&self, code: Code, miss: &Miss) -> Finding {
        let finding = Finding::error(code, miss.to_string()).in_package(&self.package);
        finding.help("`olmcat list` shows what there is")
    }

    /// OLM passes over a channel that does not exist, so that is an error only if all are such.
    fn unknown_channels(&self, holdings: &[Holding]) -> Vec<Finding> {
        let is_known = |name: &&String| {
            holdings
                .iter()
                .any(|one| one.package.channel(name).is_some())
        };
        let severity = match self.channels.iter().any(|name| is_known(&name)) {
            true => Severity::Warning,
            false => Severity::Error,
        };
        let unknown = self.channels.iter().filter(|name| !is_known(name));
        let misses =
            unknown.filter_map(|name| holdings.first()?.package.find_channel(Some(name)).err());
        let finding = |miss| Finding {
            severity,
            ..self.unknown(Code::UnknownChannel, &miss)
        };
        misses.map(finding).collect()
    }

    /// Words such as `in the channel stable that matches "1.x"`.
    fn scope(&self) -> String {
        let mut words = format!("of {}", self.package);
        if !self.channels.is_empty() {
            words += &format!(" in the channel {}", wording::few(&self.channels, "or"));
        }
        if let Some(versions) = &self.versions {
            words += &format!(" that matches \"{versions}\"");
        }
        words
    }

    /// What an install would get from the first catalog that has anything for it.
    fn top<'a>(&self, holdings: &'a [Holding]) -> Option<(&'a Package, &'a Bundle)> {
        let top = |one: &'a Holding| {
            Some((
                &*one.package,
                self.choices(&one.package).all().first()?.bundle,
            ))
        };
        holdings.iter().find_map(top)
    }

    fn why_nothing(&self, holdings: &[Holding]) -> Finding {
        let Some(((package, top), installed)) = self.top(holdings).zip(self.installed.as_ref())
        else {
            let listed = holdings
                .iter()
                .map(|one| Choices::new(&one.package, &self.channels));
            let mut versions = Vec::new();
            for choices in listed {
                versions.extend(
                    choices
                        .all()
                        .iter()
                        .map(|one| one.bundle.version.to_string()),
                );
            }
            versions.dedup();
            let message = format!(
                "there is no version {}; there are {}",
                self.scope(),
                wording::list(versions)
            );
            let help = "name one of those; a range takes prereleases only if it names one, as `>=1.0.0-0` does";
            return Finding::error(Code::UnknownStartingCsv, message).help(help);
        };
        let message = format!(
            "no version {} has an edge from the installed {}, so OLM v1 resolves nothing",
            self.scope(),
            installed.name
        );
        let up_to_it = WantedVersions::up_to(&top.version);
        let stepwise = Choices::new(package, &self.channels).within(up_to_it.parse().ok().as_ref());
        let help = match stepwise.reaches_top(installed) {
            true => format!("a pin can be only one edge away: ask for \"{up_to_it}\", and OLM goes there edge by edge"),
            false => "ask for a version that an edge leads to; `upgradeConstraintPolicy: SelfCertified` takes any, untested, and --self-certified plans that".to_owned(),
        };
        Finding::error(Code::Stranded, message).help(help)
    }

    /// OLM says that it has succeeded wherever it stops, so this says if that is short of the top.
    fn why_short(&self, holdings: &[Holding]) -> Option<Finding> {
        let ((package, top), installed) = self.top(holdings).zip(self.installed.as_ref())?;
        if installed
            .version
            .as_ref()?
            .cmp_precedence(&top.version)
            .is_ge()
        {
            return None;
        }
        let choices = self.choices(package);
        let successor = choices.all().iter().find(|one| {
            one.step_from(installed)
                .is_some_and(|step| !step.is_downgrade)
        });
        let cause = match successor {
            Some(one) => format!(
                "the only way on is through {}, which is deprecated",
                one.bundle.name
            ),
            None => "no edge leads on from it".to_owned(),
        };
        let message = format!(
            "OLM v1 stays at {}, though {} is the highest version {}: {cause}",
            installed.name,
            top.name,
            self.scope()
        );
        // The highest of all channels may well lie in one that is meant for other users.
        let severity = match self.channels.len() == 1 || package.channels.len() == 1 {
            true => Severity::Error,
            false => Severity::Warning,
        };
        let help = "have a later version replace it, skip it, or cover it with a skipRange";
        Some(
            Finding::new(severity, Code::Stranded, message)
                .help(help)
                .at(top.origin.clone()),
        )
    }
}

/// The name of the ClusterExtension for a package.
pub fn extension_name(package: &str) -> String {
    let start = &package[..package.floor_char_boundary(LONGEST_NAME)];
    start.trim_end_matches(['-', '.']).to_owned()
}

/// Several catalogs offer a package, and none comes first.
pub fn tie(package: &str, catalogs: &str) -> Finding {
    let message = format!(
        "the catalogs {catalogs} offer {package} with the same priority, so OLM v1 takes it from none"
    );
    Finding::error(Code::DuplicateName, message).help(
        "give one of them a higher spec.priority, or name one in the ClusterExtension's selector",
    )
}
