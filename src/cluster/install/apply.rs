//! Creates the objects of an installation that are missing, and reuses those that are there.

use serde_json::Value;

use super::{Installer, error::InstallError, takeover::Takeover};
use crate::{
    cluster::{object::Object, writes::Address},
    finding::Finding,
    install::Placement,
    json::Decoded,
    kube::{
        Csv,
        olm::{CatalogSource, Kind, OperatorGroup, Subscription},
    },
};

pub enum Applied {
    /// Everything is in place, and the Subscription has this name.
    Subscription(String),
    /// Nothing was changed, because objects that are there hold these values of the wrong type.
    Nothing(Vec<Finding>),
}

/// The objects in the namespace that the installation would otherwise create.
struct Existing {
    group: Option<Object<OperatorGroup>>,
    catalog: Option<Object<CatalogSource>>,
    subscription: Option<Object<Subscription>>,
}

impl Installer<'_> {
    /// Looks at all that is there before it changes anything.
    pub(super) async fn apply(&self) -> Result<Applied, InstallError> {
        let existing = Existing {
            group: self.existing_group().await?,
            catalog: self.existing_catalog().await?,
            subscription: self.existing_subscription().await?,
        };
        let wrong_types = existing.wrong_types();
        if !wrong_types.is_empty() {
            return Ok(Applied::Nothing(wrong_types));
        }
        if let Some(group) = &existing.group {
            check_fit(group, self.csv)?;
            self.report_reuse(group);
        }

        let wanted = self.installation;
        let catalog = existing.catalog.as_ref();
        let catalog = catalog.map(|found| Takeover::of_catalog(found, &wanted.catalog_spec()));
        let subscription = existing.subscription.as_ref();
        let subscription =
            subscription.map(|found| Takeover::of_subscription(found, &wanted.subscription_spec()));
        let mut needs_force = false;
        if let Some(takeover) = &catalog {
            self.report_differences(takeover);
            needs_force |= takeover.needs_force;
        }
        if let Some(takeover) = &subscription {
            self.report_differences(takeover);
            needs_force |= takeover.needs_force;
        }
        if needs_force && !self.options.force {
            return Err(InstallError::NeedsForce);
        }

        let namespace = self.namespace;
        if !self.cluster.has_namespace(namespace).await {
            self.cluster.create(&wanted.namespace()).await?;
            self.report(format!("Applied Namespace {namespace}"));
        }
        if let Some(takeover) = &catalog {
            self.take_over(takeover).await?;
        } else {
            self.create::<CatalogSource>(wanted.catalog_source())
                .await?;
        }
        if existing.group.is_none() {
            self.create::<OperatorGroup>(wanted.operator_group())
                .await?;
        }
        let name = if let Some(takeover) = &subscription {
            self.take_over(takeover).await?;
            takeover.existing.name()
        } else {
            self.create::<Subscription>(wanted.subscription()).await?;
            wanted.package
        };
        Ok(Applied::Subscription(name.to_owned()))
    }

    async fn list<K: Kind>(&self) -> Result<Vec<Object<K>>, InstallError> {
        let listed = self.cluster.list(Some(self.namespace)).await?;
        listed.ok_or_else(|| InstallError::MayNotList {
            kind: K::KIND,
            namespace: self.namespace.to_owned(),
        })
    }

    async fn existing_group(&self) -> Result<Option<Object<OperatorGroup>>, InstallError> {
        let mut groups = self.list().await?;
        if groups.len() > 1 {
            let namespace = self.namespace.to_owned();
            return Err(InstallError::SeveralGroups { namespace });
        }
        Ok(groups.pop())
    }

    async fn existing_catalog(&self) -> Result<Option<Object<CatalogSource>>, InstallError> {
        let name = self.installation.catalog_name();
        let catalogs = self.list::<CatalogSource>().await?;
        Ok(catalogs.into_iter().find(|found| found.name() == name))
    }

    /// It is found by its package and not by its name, because OLM resolves nothing in a namespace
    /// that has two Subscriptions to one package.
    async fn existing_subscription(&self) -> Result<Option<Object<Subscription>>, InstallError> {
        let package = self.installation.package;
        let mut subscriptions = self.list::<Subscription>().await?;
        let position = subscriptions
            .iter()
            .position(|found| found.spec.package == package || found.has_wrong_type("/spec/name"));
        if let Some(position) = position {
            return Ok(Some(subscriptions.swap_remove(position)));
        }
        match subscriptions.iter().find(|found| found.name() == package) {
            Some(namesake) => Err(InstallError::NameTaken {
                id: namesake.id(),
                package: namesake.spec.package.clone(),
            }),
            None => Ok(None),
        }
    }

    fn report_reuse<K: Kind>(&self, object: &Object<K>) {
        let kind = K::KIND;
        let name = object.name();
        self.report(format!("Using the {kind} {name}, which is already there"));
    }

    fn report_differences<K: Kind>(&self, takeover: &Takeover<K>) {
        if takeover.differences.is_empty() {
            return;
        }
        let kind = K::KIND;
        let id = takeover.existing.id();
        self.report(format!("The {kind} {id} is already there, and differs:"));
        for difference in &takeover.differences {
            self.report(format!("  {difference}"));
        }
    }

    async fn create<K: Kind>(&self, object: Value) -> Result<(), InstallError> {
        self.cluster.create(&object).await?;
        let name = Address::of_value(&object).name;
        self.report(format!("Applied {} {name}", K::KIND));
        Ok(())
    }

    async fn take_over<K: Kind>(&self, takeover: &Takeover<'_, K>) -> Result<(), InstallError> {
        let existing = takeover.existing;
        if takeover.differences.is_empty() {
            self.report_reuse(existing);
        } else {
            self.cluster.change(existing, takeover.patch()).await?;
            self.report(format!("Changed {} {}", K::KIND, existing.name()));
        }
        Ok(())
    }
}

/// Fails unless an operator can run under an OperatorGroup that is there.
pub fn check_fit(group: &Object<OperatorGroup>, csv: &Decoded<Csv>) -> Result<(), InstallError> {
    let targets = group.targets();
    // Without targets, a placement falls back on the own namespace, which is not what the
    // group says. Hence the comparison.
    let placement = Placement::new(csv, group.namespace(), &targets);
    if placement.is_ok_and(|placement| placement.watched == targets) {
        return Ok(());
    }
    Err(InstallError::GroupDoesNotFit { id: group.id() })
}

impl Existing {
    fn wrong_types(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        findings.extend(self.group.iter().flat_map(Object::wrong_types));
        findings.extend(self.catalog.iter().flat_map(Object::wrong_types));
        findings.extend(self.subscription.iter().flat_map(Object::wrong_types));
        findings
    }
}
