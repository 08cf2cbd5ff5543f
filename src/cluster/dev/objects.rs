//! The CatalogSource, the OperatorGroup and the Subscription through which `dev` has OLM install.

use serde_json::{Value, json};

use super::{Error, Look, PREFIX, Result, Workspace};
use crate::{
    cluster::{
        install::{InstallError, check_fit},
        object::Object,
        writes::Address,
    },
    install::Placement,
    json::{Decoded, edit},
    kube::{
        Csv,
        olm::{CatalogSource, Kind, OperatorGroup, Subscription, SubscriptionSpec, marks},
    },
};

/// The bundle that is to run.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub channel: &'a str,
    pub name: &'a str,
    pub csv: &'a Decoded<Csv>,
    pub placement: &'a Placement<'a>,
    /// Whether the user has said what it is to watch.
    pub is_placed_by_user: bool,
}

/// What an install does about the namespace's OperatorGroup.
pub(super) enum GroupChoice<'a> {
    Keep,
    Create,
    /// `dev` has made it for an earlier edit, which had other install modes.
    Replace(&'a Object<OperatorGroup>),
}

impl Workspace {
    pub(super) fn catalog_source(&self, address: &str) -> Value {
        let spec = json!({"sourceType": "grpc", "address": address, "displayName": "olmcat dev"});
        self.object(&CatalogSource::api(), &self.name(), ("spec", spec))
    }

    /// Its name has no package in it, so that two runs in one namespace cannot make two.
    pub(super) fn operator_group(&self, wanted: Wanted) -> Value {
        let spec = edit::without_empty(json!({"targetNamespaces": wanted.placement.watched}));
        self.object(&OperatorGroup::api(), PREFIX, ("spec", spec))
    }

    /// `is_shared` says whether the namespace has operators that are not this run's.
    pub(super) fn choose_group<'a>(
        &self,
        groups: &[&'a Object<OperatorGroup>],
        wanted: Wanted,
        is_shared: bool,
    ) -> Result<GroupChoice<'a>, InstallError> {
        let group = match groups {
            [] => return Ok(GroupChoice::Create),
            [group] => group,
            _ => {
                let namespace = self.namespace.clone();
                return Err(InstallError::SeveralGroups { namespace });
            }
        };
        let fit = check_fit(group, wanted.csv);
        let is_as_asked = !wanted.is_placed_by_user || group.targets() == wanted.placement.watched;
        if fit.is_ok() && is_as_asked {
            Ok(GroupChoice::Keep)
        } else if group.label(marks::DEV).is_some() && !is_shared {
            Ok(GroupChoice::Replace(group))
        } else {
            fit.map(|()| GroupChoice::Keep)
        }
    }

    /// Makes the CatalogSource lead to this `HOST:PORT`.
    pub async fn point_catalog_at(&self, look: &Look, address: &str) -> Result<()> {
        let cluster = self.cluster();
        match look.state.catalogs.find(&self.namespace, &self.name()) {
            None => drop(cluster.create(&self.catalog_source(address)).await?),
            Some(found) if !self.is_own(found) => {
                let (kind, name) = (CatalogSource::KIND, self.name());
                return Err(Error::NameTaken { kind, name });
            }
            Some(found) if found.spec.address != address => {
                let patch = json!({"spec": {"address": address}});
                cluster.change(found, patch).await?;
            }
            Some(_) => {}
        }
        Ok(())
    }

    /// OLM then drops its connection, and what it has listed through that.
    pub async fn delete_catalog(&self, look: &Look) -> Result<()> {
        let catalog = look.state.catalogs.find(&self.namespace, &self.name());
        let own = catalog.filter(|catalog| self.is_own(catalog));
        self.delete_all(own).await.map(drop)
    }

    /// Starts an install.
    pub async fn subscribe(&self, look: &Look, wanted: Wanted<'_>) -> Result<()> {
        let (cluster, state) = (self.cluster(), &look.state);
        let groups = Vec::from_iter(state.groups.all());
        let is_shared = state.subscriptions.len() + state.csvs.len() > 0;
        let choice = self.choose_group(&groups, wanted, is_shared)?;
        if let GroupChoice::Replace(old) = choice {
            cluster.delete(&Address::of(old)).await?;
        }
        if !matches!(choice, GroupChoice::Keep) {
            cluster.create(&self.operator_group(wanted)).await?;
        }

        let mut spec = json!(SubscriptionSpec {
            config: None,
            package: self.package.clone(),
            channel: wanted.channel.to_owned(),
            source: self.name(),
            source_namespace: self.namespace.clone(),
            install_plan_approval: "Automatic".to_owned(),
            // Otherwise OLM would fall back on an older version whose dependencies it can meet.
            starting_csv: wanted.name.to_owned(),
        });
        edit::set(&mut spec, "config", look.record.config.clone());
        // OLM writes a status back by name, and may still hold that of the Subscription before.
        let name = format!("{}-", self.name());
        let content = ("spec", edit::without_empty(spec));
        let subscription = self.object(&Subscription::api(), &name, content);
        cluster.create(&subscription).await?;
        Ok(())
    }

    /// Deletes the Subscription, and keeps its `spec.config` for the next one.
    pub async fn unsubscribe(&self, look: &mut Look) -> Result<()> {
        let Some(address) = self.subscription(look).map(Address::of) else {
            return Ok(());
        };
        let cluster = self.cluster();
        let whole = match cluster.get(&address.collection, &address.name).await {
            // A user who may not get the Subscription has hardly changed it.
            Err(error) if error.is_forbidden() => None,
            outcome => outcome.map_err(|error| self.unreadable(error))?,
        };
        if let Some(whole) = whole.filter(|whole| whole["spec"]["config"] != look.record.config) {
            look.record.config = whole["spec"]["config"].clone();
            self.save(&mut look.record).await?;
        }
        Ok(cluster.delete(&address).await?)
    }

    /// Keeps the Subscription on this channel, deletes its spent plans, and approves one that holds nobody
    /// else's operator. One manual Subscription makes every plan of its namespace wait for approval.
    pub async fn keep_going(&self, look: &Look, channel: &str) -> Result<()> {
        let cluster = self.cluster();
        if let Some(own) = self.subscription(look)
            && own.spec.channel != channel
        {
            let patch = json!({"spec": {"channel": channel}});
            cluster.change(own, patch).await?;
        }
        if let Some(plan) = self.plan(look)
            && plan.awaits_approval()
            && look.record.entry_for(plan).is_some()
        {
            let patch = json!({"spec": {"approved": true}});
            cluster.change(plan, patch).await?;
        }
        // OLM keeps five plans in a namespace, and would drop those of other operators for these.
        let subscriptions = look.state.subscriptions.all();
        let spent = look.state.plans.all().iter().filter(|plan| {
            plan.is_complete()
                && look
                    .record
                    .entry_for(plan)
                    .is_some_and(|made| !made.is_dependency)
                && subscriptions.iter().all(|one| {
                    let first = one.annotation(marks::GENERATED_BY);
                    one.plan_name() != plan.name() && first != Some(plan.name())
                })
        });
        self.delete_all(spent).await?;
        Ok(())
    }
}
