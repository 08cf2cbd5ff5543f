//! Removes an operator that `dev` has installed, with all that came with it but its CRDs.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::{Look, Result, Workspace, record::Made};
use crate::{
    catalog::{Property, Requirement},
    cluster::{describe, object::Object, writes::Address},
    kube::{
        kinds,
        olm::{InstallPlan, InstalledCsv, Kind, Subscription},
    },
};

/// What has become of a recorded object.
#[derive(PartialEq, Eq)]
enum Fate {
    /// It does not exist, or it is not `dev`'s.
    Gone,
    Going,
    /// The user may not see it or may not delete it.
    OutOfReach,
}

impl Look {
    /// A dependency from another catalog can stay while the operator is installed again, unless it
    /// still needs the InstallPlan that it shares with that operator, or has not come up.
    pub(super) fn are_dependencies_settled(&self) -> bool {
        let subscriptions = self.state.subscriptions.all().iter();
        let subscriptions = subscriptions.filter(|one| self.is_dependency(one));
        let installed = subscriptions.map(|one| &*one.status.installed_csv);
        let csvs = Vec::from_iter(self.dependencies());
        csvs.iter().all(|csv| csv.has_succeeded())
            && BTreeSet::from_iter(installed) == csvs.iter().map(|csv| csv.name()).collect()
    }

    fn dependencies(&self) -> impl Iterator<Item = &Object<InstalledCsv>> {
        let csvs = self.state.csvs.all().iter();
        csvs.filter(|csv| self.owns(csv) && self.is_dependency(csv))
    }

    /// A CSV of somebody else that has come to require one of the dependencies.
    pub(super) fn other_dependent(&self) -> Option<&str> {
        let offered = Vec::from_iter(
            self.dependencies()
                .map(|csv| (csv, describe::operator(csv, None))),
        );
        let is_met = |requirement: Requirement| match requirement {
            Requirement::Api(api) => offered
                .iter()
                .any(|(csv, _)| csv.spec.provided_apis.contains(&api)),
            Requirement::Package { name, .. } => offered.iter().any(|(_, one)| one.package == name),
            // Only the resolver could tell, so the dependencies get the benefit of the doubt.
            Requirement::Label(_) | Requirement::Constraint(_) => !offered.is_empty(),
        };
        let mut others = self.state.csvs.all().iter().filter(|csv| !self.owns(csv));
        let dependent = others.find(|csv| {
            let properties = describe::operator(csv, None).properties;
            properties
                .iter()
                .filter_map(Property::requirement)
                .any(is_met)
        });
        dependent.map(Object::name)
    }
}

impl Workspace {
    /// Takes the next step towards a namespace in which the operator can be installed afresh. It
    /// names what it is waiting for, which is nothing once it is done.
    pub async fn make_room(&self, look: &mut Look) -> Result<Vec<String>> {
        self.refuse_foreign(look.state.subscriptions.all())?;
        let with_dependencies =
            !look.are_dependencies_settled() && look.other_dependent().is_none();
        self.remove_operator(look, with_dependencies, false).await
    }

    /// Does what [`Workspace::make_room`] does. What the user may not remove stays in the record. So does
    /// what another install shares, which may be gone by the time of the cleanup, unless this `is_final`.
    pub(super) async fn remove_operator(
        &self,
        look: &mut Look,
        with_dependencies: bool,
        is_final: bool,
    ) -> Result<Vec<String>> {
        let goes = |made: &Made| !made.is_crd() && made.goes(with_dependencies);
        let mut awaited = self.stop_installing(look, &goes).await?;
        let csvs = look.state.csvs.all().iter();
        let csvs =
            csvs.filter(|csv| look.owns(csv) && (with_dependencies || !look.is_dependency(csv)));
        awaited.extend(self.delete_all(csvs).await?);
        if !awaited.is_empty() {
            return Ok(awaited);
        }

        // Kubernetes deletes what a CSV has owned a moment after the CSV. If a new install came
        // first, it would take such an object over, and then lose it.
        let (going, staying): (Vec<&Made>, Vec<&Made>) =
            look.record.made.iter().partition(|made| goes(made));
        let of_olm = [Subscription::KIND, InstallPlan::KIND, InstalledCsv::KIND];
        let (drivers, others): (Vec<&Made>, Vec<&Made>) = going
            .into_iter()
            .partition(|made| of_olm.contains(&&*made.api.kind));
        let mut owners = look.csv_names();
        owners.retain(|name| drivers.iter().any(|made| made.name == *name));
        let deployments = look.deployments_of(&owners).into_iter();
        awaited.extend(deployments.map(|one| format!("Deployment {}", one.name())));
        let mut kept = Vec::from_iter(staying.into_iter().cloned());
        let is_global = |made: &&Made| !kinds::is_namespaced(&made.api.kind);
        let has_twin = others.iter().any(is_global) && self.has_twin(&owners).await?;
        let (shared, others): (Vec<&Made>, Vec<&Made>) = others
            .into_iter()
            .partition(|made| has_twin && is_global(made));
        kept.extend(shared.into_iter().filter(|_| !is_final).cloned());
        let fates = try_join_all(others.iter().map(|made| self.remove(made, look))).await?;
        for (made, fate) in others.into_iter().zip(fates) {
            match fate {
                Fate::Gone => {}
                Fate::Going => awaited.push(format!("{} {}", made.api.kind, made.name)),
                Fate::OutOfReach => kept.push(made.clone()),
            }
        }
        if awaited.is_empty() && kept.len() < look.record.made.len() {
            look.record.made = kept;
            self.save(&mut look.record).await?;
        }
        Ok(awaited)
    }

    /// Whether the package, or one of these CSVs, is installed by somebody else as well. Such an
    /// install shares what its bundle has outside of any namespace.
    async fn has_twin(&self, csvs: &BTreeSet<&str>) -> Result<bool> {
        let all = self.cluster().list::<InstalledCsv>(None).await?;
        Ok(all.iter().flatten().any(|csv| {
            csvs.contains(csv.name()) || describe::operator(csv, None).package == self.package
        }))
    }

    /// Deletes the Subscriptions and the InstallPlans, either of which would bring a CSV back.
    pub(super) async fn stop_installing(
        &self,
        look: &Look,
        goes: &dyn Fn(&Made) -> bool,
    ) -> Result<Vec<String>> {
        let record = &look.record;
        let subscriptions = look.state.subscriptions.all().iter();
        let subscriptions =
            subscriptions.filter(|one| self.is_own(one) || record.entry_for(one).is_some_and(goes));
        let plans = look.state.plans.all().iter();
        let plans = plans.filter(|plan| record.entry_for(plan).is_some_and(goes));
        let mut awaited = self.delete_all(subscriptions).await?;
        awaited.extend(self.delete_all(plans).await?);
        Ok(awaited)
    }

    /// Names them all, also those that were being deleted already.
    pub(super) async fn delete_all<'a, K: Kind + 'a>(
        &self,
        objects: impl IntoIterator<Item = &'a Object<K>>,
    ) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for object in objects {
            if object.deleted_at().is_none() {
                self.cluster().delete(&Address::of(object)).await?;
            }
            names.push(format!("{} {}", K::KIND, object.name()));
        }
        Ok(names)
    }

    async fn remove(&self, made: &Made, look: &Look) -> Result<Fate> {
        let (cluster, address) = (self.cluster(), made.address(&self.namespace));
        let found = match cluster.metadata_of(&address.collection, &made.name).await {
            Err(error) if error.is_forbidden() => return Ok(Fate::OutOfReach),
            outcome => outcome.map_err(|error| self.unreadable(error))?,
        };
        let Some(found) = found else {
            return Ok(Fate::Gone);
        };
        let owners = found.owner_references.iter().flatten();
        let owners = Vec::from_iter(owners.filter(|owner| owner.kind == InstalledCsv::KIND));
        // Two operators may ship the same object, or run under the same account.
        let csvs = &look.state.csvs;
        let is_in_use = owners
            .iter()
            .any(|owner| csvs.find(&self.namespace, &owner.name).is_some());
        if is_in_use || !made.accounts_for(found.creation_timestamp.map(|time| time.0)) {
            return Ok(Fate::Gone);
        }
        if found.deletion_timestamp.is_some() || !owners.is_empty() {
            return Ok(Fate::Going);
        }
        match cluster.delete(&address).await {
            Err(error) if error.request().is_some_and(|one| one.is_forbidden()) => {
                Ok(Fate::OutOfReach)
            }
            outcome => Ok(outcome.map(|()| Fate::Going)?),
        }
    }
}
