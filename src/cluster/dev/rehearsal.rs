//! Finds out what would go wrong if an edit were sent. It changes nothing.

use std::collections::HashSet;

use futures_util::future::join_all;

use super::{Result, Standing, Wanted, Workspace, objects::GroupChoice, record::Record};
use crate::{
    catalog::{Bundle, Catalog, Member},
    cluster::{
        contents::{Contents, Dialler},
        foresee::{Inquiry, Survey},
        requests::Collection,
        state::State,
    },
    finding::{Code, Finding},
    install,
    kube::{
        Manifest, Target, kinds,
        olm::{Deployment, InstalledCsv, Kind, Subscription, marks},
    },
    plan::{Plan, Request, hop::lingers},
    runtime::Runtime,
};

/// The cluster, as it was read for one edit.
pub struct Rehearsal<'a> {
    pub standing: Standing,
    pub(super) workspace: &'a Workspace,
    pub(super) runtime: &'a Runtime,
    pub(super) survey: Survey,
    /// There is none before the first install.
    pub(super) record: Option<Record>,
}

impl Workspace {
    /// It blocks, so it must not be called from async work.
    pub fn rehearse<'a>(&'a self, runtime: &'a Runtime) -> Result<Rehearsal<'a>> {
        let (cluster, namespace) = (self.cluster().clone(), Some(&*self.namespace));
        let record = runtime.block_on(self.read_record())?;
        let survey = Survey::read(runtime.clone(), cluster, namespace, None)?;
        self.refuse_foreign(&survey.subscriptions)?;
        let csvs = survey.csvs.iter().map(|(csv, _)| csv);
        let known = record.clone().unwrap_or_default();
        Ok(Rehearsal {
            standing: self.standing_of(&survey.subscriptions, csvs, &survey.extensions, &known),
            workspace: self,
            runtime,
            survey,
            record,
        })
    }
}

impl Rehearsal<'_> {
    /// Plans the way from what is installed to the `wanted` bundle, or else a fresh install of it.
    pub fn plan(&mut self, catalog: &dyn Catalog, wanted: Wanted, is_fresh: bool) -> Result<Plan> {
        let workspace = self.workspace;
        let mut group = None;
        if is_fresh {
            self.survey.assume_gone(self.leaving());
            let survey = &self.survey;
            let groups = survey.groups.iter();
            let groups =
                Vec::from_iter(groups.filter(|one| one.namespace() == workspace.namespace));
            let is_shared = survey.subscriptions.len() + survey.csvs.len() > 0;
            let choice = workspace.choose_group(&groups, wanted, is_shared)?;
            group =
                (!matches!(choice, GroupChoice::Keep)).then(|| workspace.operator_group(wanted));
        }
        self.survey
            .assume_made(&workspace.catalog_source(""), group.as_ref());

        let own = Member {
            name: workspace.name(),
            priority: 0,
            is_global: false,
            catalog,
        };
        let plan = self.plan_with(std::slice::from_ref(&own), wanted, is_fresh)?;
        let mut moves = plan.steps.iter().flat_map(|step| &step.bundles);
        if moves.all(|one| one.action.left_open.is_empty()) {
            return Ok(plan);
        }
        // To list the cluster's other catalogs takes long, so only a missing dependency leads to it.
        let (cluster, namespace) = (workspace.cluster(), &*workspace.namespace);
        let state = self
            .runtime
            .block_on(State::read(cluster, Some(namespace), None))?;
        let dialler = Dialler::new(self.runtime, cluster, &state);
        let view = dialler.view(namespace);
        let mut members = vec![own];
        for other in view.iter().flat_map(|view| view.catalogs.members()) {
            let name = other.name.rsplit('/').next().unwrap_or("").to_owned();
            if name != workspace.name() {
                members.push(Member {
                    name,
                    ..other.clone()
                });
            }
        }
        Ok(self.plan_with(&members, wanted, is_fresh).unwrap_or(plan))
    }

    fn plan_with(&self, catalogs: &[Member], wanted: Wanted, is_fresh: bool) -> Result<Plan> {
        let request = Request {
            package: &self.workspace.package,
            channel: Some(wanted.channel),
            version: is_fresh.then_some(wanted.name),
            from: None,
        };
        let inquiry = Inquiry {
            catalogs,
            request: Some(&request),
            flags: &Target::default(),
            next_release: None,
        };
        Ok(self.survey.plan(&self.workspace.namespace, inquiry)?)
    }

    /// The kind and name of each object that is removed before the operator is installed again.
    fn leaving(&self) -> HashSet<(String, String)> {
        let mut leaving = HashSet::new();
        let mut add = |kind: &str, name: &str| leaving.insert((kind.to_owned(), name.to_owned()));
        for made in self.record.iter().flat_map(|record| &record.made) {
            if !made.is_crd() && !made.is_dependency {
                add(&made.api.kind, &made.name);
            }
        }
        for subscription in &self.survey.subscriptions {
            if self.workspace.is_own(subscription) {
                add(Subscription::KIND, subscription.name());
            }
        }
        for (csv, _) in &self.survey.csvs {
            if self
                .standing
                .csvs
                .iter()
                .any(|own| own.csv.name == csv.name())
            {
                add(InstalledCsv::KIND, csv.name());
                for deployment in &csv.spec.deployments {
                    add(Deployment::KIND, deployment);
                }
            }
        }
        leaving
    }

    /// OLM writes over an object that has the name of one in the bundle, and deletes most such objects
    /// with the CSV. This finds those that are somebody else's.
    pub fn foreign_objects(&self, bundle: &Bundle) -> Vec<Finding> {
        let mut taken = install::sent_by_olm_v0(bundle, &self.workspace.namespace);
        taken.retain(|object| !object.is_crd());
        let checks = taken.iter().map(|object| self.is_foreign(object));
        let answers = self.runtime.block_on(join_all(checks));
        let foreign = taken
            .iter()
            .zip(answers)
            .filter(|(_, is_foreign)| *is_foreign);
        let finding = |(object, _): (&Manifest, bool)| {
            let message = format!(
                "the cluster already has {}, which dev did not make, and OLM would take it over for {}",
                object.description(),
                bundle.name
            );
            let origin = match object.origin.file.is_empty() {
                true => bundle.origin.at("/spec/install/spec"),
                false => object.origin.at("/metadata/name"),
            };
            Finding::error(Code::ForeignObject, message)
                .help("remove it yourself, or choose another namespace with -n")
                .at(origin)
                .about(object.reference())
                .in_package(&self.workspace.package)
                .in_bundle(&bundle.name)
        };
        foreign.map(finding).collect()
    }

    /// An object that cannot be read is left to the plan, which says that it could not look.
    async fn is_foreign(&self, object: &Manifest) -> bool {
        let (api, name) = (install::api_of(object), object.name());
        let namespace = kinds::is_namespaced(&api.kind).then_some(&*self.workspace.namespace);
        let collection = Collection::of_api(&api, namespace);
        let cluster = self.workspace.cluster();
        let Ok(Some(found)) = cluster.metadata_of(&collection, name).await else {
            return false;
        };
        let is_stamped = |csv: &str| self.standing.csvs.iter().any(|own| own.csv.name == csv);
        if object.is_csv() {
            return !is_stamped(name);
        }
        let entry = self
            .record
            .as_ref()
            .and_then(|record| record.entry(&api.kind, name));
        let created_at = found.creation_timestamp.map(|time| time.0);
        // Kubernetes is about to delete what has lost its CSV.
        let is_no_others = |csv: &str| {
            let mut present = self.survey.csvs.iter();
            is_stamped(csv) || present.all(|(one, _)| one.name() != csv)
        };
        let owners = found.owner_references.iter().flatten();
        let owners = Vec::from_iter(owners.filter(|owner| owner.kind == kinds::CSV));
        // Accounts and roles that OLM has made outlive an install, and may serve several.
        let is_shared = lingers(&api.kind)
            && found
                .labels
                .is_some_and(|all| all.contains_key(marks::MANAGED));
        let is_own = match &owners[..] {
            [] => entry.is_some_and(|made| made.accounts_for(created_at)),
            owners => owners.iter().all(|owner| is_no_others(&owner.name)),
        };
        !is_own && !is_shared
    }
}
