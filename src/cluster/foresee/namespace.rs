//! Describes one namespace of a running cluster, and the catalogs that it sees, in a plan's terms.

use std::collections::BTreeMap;

use super::{Inquiry, Survey, within};
use crate::{
    catalog::{Catalogs, Member, QueryError},
    cluster::{describe, object::Object},
    finding::{Code, Finding},
    kube::olm::{CatalogSource, InstalledCsv, OperatorGroup, Subscription},
    plan::{Group, Namespace, Refusal, Resolver},
    wording,
};

impl Survey {
    /// A catalog that has the name of a CatalogSource takes its rank too.
    pub(super) fn catalogs_of<'a>(&self, namespace: &str, members: &[Member<'a>]) -> Catalogs<'a> {
        let mut members = members.to_vec();
        let visible = self.visible_from(namespace);
        members.retain(|member| {
            let mut named = self.catalogs.iter().filter(|one| one.name() == member.name);
            named.next().is_none() || visible.iter().any(|one| one.name() == member.name)
        });
        for member in &mut members {
            let named = visible.iter().filter(|one| one.name() == member.name);
            if let Some(source) = named.max_by_key(|one| one.namespace() == namespace) {
                member.priority = source.spec.priority;
                member.is_global = source.namespace() != namespace;
            }
        }
        Catalogs::new(members)
    }

    fn visible_from(&self, namespace: &str) -> Vec<&Object<CatalogSource>> {
        let groups = within(&self.groups, namespace);
        let sees_global = !groups.iter().any(|group| group.excludes_global_catalogs());
        let is_visible = |one: &&Object<CatalogSource>| {
            one.namespace() == namespace
                || (sees_global && one.namespace() == self.global_namespace)
        };
        self.catalogs.iter().filter(is_visible).collect()
    }

    /// Whether the namespace sees a CatalogSource that none of the `catalogs` stands for. One
    /// without a name stands for those that its packages are subscribed from, or else for any one.
    fn sees_other_catalogs(&self, namespace: &str, catalogs: &Catalogs) -> bool {
        let members = catalogs.members();
        let mut sources = self.visible_from(namespace);
        sources.retain(|source| members.iter().all(|member| member.name != source.name()));
        let (followed, others): (Vec<_>, Vec<_>) = sources
            .into_iter()
            .partition(|source| self.has_package_from(&source.id(), catalogs));
        let unnamed = members
            .iter()
            .filter(|member| member.name.is_empty())
            .count();
        self.may_lack_catalogs() || others.len() > unnamed.saturating_sub(followed.len())
    }

    /// Whether the `catalogs` have any package that is subscribed to from this CatalogSource.
    fn has_package_from(&self, catalog_id: &str, catalogs: &Catalogs) -> bool {
        let mut subscriptions = self.subscriptions.iter();
        subscriptions.any(|one| {
            one.catalog_id() == catalog_id && catalogs.find_package(&one.spec.package, None).is_ok()
        })
    }

    /// `findings` gains one for each Subscription that follows something which the catalogs lack.
    pub(super) fn describe(
        &self,
        name: &str,
        inquiry: Inquiry,
        resolver: &Resolver,
        findings: &mut Vec<Finding>,
    ) -> Result<Namespace, QueryError> {
        let subscriptions = within(&self.subscriptions, name);
        let own = self.csvs.iter().filter(|(csv, _)| csv.namespace() == name);
        let (csvs, manifests): (Vec<_>, Vec<_>) =
            own.map(|(csv, text)| (csv, text.clone())).unzip();
        let (groups, neighbours): (Vec<_>, Vec<_>) = self
            .groups
            .iter()
            .map(group)
            .partition(|one| one.namespace == name);
        let mut namespace = Namespace {
            name: name.to_owned(),
            group: groups.into_iter().next(),
            installed: describe::operators(&csvs, &subscriptions),
            csvs: manifests,
            holds: self.holds(name),
            neighbours,
            sees_other_catalogs: self.sees_other_catalogs(name, resolver.catalogs()),
            subscriptions: Vec::new(),
        };
        for object in subscriptions {
            let asked = inquiry
                .request
                .filter(|asked| asked.package == object.spec.package);
            let channel = asked.and_then(|asked| asked.channel);
            let (subscription, refusal) = describe::subscription(
                object,
                &object.spec.source,
                channel,
                &namespace.installed,
                resolver,
            );
            match refusal {
                Some(Refusal::Query(error)) => return Err(error),
                Some(Refusal::Unknown(miss)) => {
                    let is_meant = asked.is_some()
                        || self.is_meant(object, &miss, inquiry, resolver.catalogs());
                    findings.push(unplanned(object, *miss, is_meant));
                }
                None => {}
            }
            if subscription.catalog.is_some() || subscription.installed.is_some() {
                namespace.subscriptions.push(subscription);
            }
        }
        Ok(namespace)
    }

    /// Whether the `catalogs` are meant to stand for the CatalogSource of this Subscription. Sources
    /// that are asked about one package need not be a whole catalog.
    fn is_meant(
        &self,
        object: &Object<Subscription>,
        miss: &Finding,
        inquiry: Inquiry,
        catalogs: &Catalogs,
    ) -> bool {
        let id = object.catalog_id();
        let is_the_only_one = self.subscriptions.iter().all(|one| one.catalog_id() == id);
        miss.code != Code::UnknownPackage
            || catalogs
                .members()
                .iter()
                .any(|member| member.name == object.spec.source)
            || (inquiry.request.is_none()
                && (is_the_only_one || self.has_package_from(&id, catalogs)))
    }

    fn holds(&self, namespace: &str) -> BTreeMap<String, String> {
        let mut holds = BTreeMap::new();
        let groups = within(&self.groups, namespace);
        let fails_forward = groups.iter().any(|group| group.fails_forward());
        // OLM replaces only a CSV that has succeeded, unless the group lets it fail forward.
        for (csv, _) in self
            .csvs
            .iter()
            .filter(|(csv, _)| csv.namespace() == namespace)
        {
            let clause = trouble(csv).filter(|_| !(fails_forward && csv.failure().is_some()));
            holds.extend(clause.map(|clause| (csv.name().to_owned(), clause)));
        }
        for condition in within(&self.conditions, namespace) {
            if let Some(reason) = condition.objection() {
                holds.insert(
                    condition.name().to_owned(),
                    format!("says that it is not upgradeable ({reason})"),
                );
            }
        }
        holds
    }
}

/// Words a Subscription that follows something which the catalogs lack.
fn unplanned(object: &Object<Subscription>, miss: Finding, is_meant: bool) -> Finding {
    let (id, source) = (object.id(), &object.spec.source);
    let finding = if is_meant {
        let message = format!(
            "with these sources as the catalog {source}, Subscription {id} stops resolving, and holds up its namespace: {}",
            miss.message
        );
        Finding { message, ..miss }
            .help("keep what it follows in the catalog, or change the Subscription first")
    } else {
        let message = format!(
            "Subscription {id} is not planned, because the sources lack its package from the catalog {source}"
        );
        let help = format!(
            "add it with --catalog {}",
            wording::word(&format!("{source}=SOURCE"))
        );
        Finding::warning(Code::NotChecked, message)
            .help(help)
            .in_package(&object.spec.package)
    };
    object.blame("", finding)
}

/// What keeps a CSV from running, in a clause that follows its name. In other states it soon moves on.
pub fn trouble(csv: &InstalledCsv) -> Option<String> {
    let status = &csv.status;
    match &*status.reason {
        "RequirementsNotMet" | "OperatorConditionNotUpgradeable" => {
            Some(format!("is {} ({})", status.phase, status.message))
        }
        _ => Some(format!("has failed ({})", csv.failure()?.1)),
    }
}

fn group(object: &Object<OperatorGroup>) -> Group {
    Group {
        namespace: object.namespace().to_owned(),
        targets: object.targets(),
        provided_apis: object.provided_apis().collect(),
        has_static_apis: object.spec.has_static_apis,
        installer: Some(object.spec.service_account_name.clone()).filter(|name| !name.is_empty()),
    }
}
