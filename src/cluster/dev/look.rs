//! What `dev` has in its namespace at one moment.

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::{join_all, try_join3};

use super::{
    Container, Error, Result, Workspace,
    record::{Made, Record},
};
use crate::{
    catalog::{graph::Installed, stamp::Stamp},
    cluster::{
        describe,
        diagnose::causes,
        object::Object,
        requests::{Collection, Selector},
        state::State,
        v1,
    },
    convert::subscription::catalog_name,
    finding::{Code, Finding, Fix, Severity},
    kube::{
        Csv, Olm,
        olm::{
            CatalogSource, Deployment, InstallPlan, InstalledCsv, Kind, OperatorGroup, Pod,
            Subscription, marks,
            v1::{ClusterCatalog, ClusterExtension},
        },
    },
    plan::extension_name,
};

/// OLM often runs a plan a second time, from its cache, which takes about half of this.
const ECHO: Duration = Duration::from_secs(8);

/// Which operators `dev` has installed, and what OLM is heading for.
#[derive(Default)]
pub struct Standing {
    pub subscription: Option<OwnSubscription>,
    /// The CSVs from its catalog.
    pub csvs: Vec<OwnCsv>,
    /// What its ClusterExtension has installed, under OLM v1.
    pub extension: Option<Installed>,
    /// The value of `--from` whose version has been seen to run.
    pub tried: Option<String>,
}

#[derive(Default)]
pub struct OwnSubscription {
    pub starting_csv: String,
    pub current_csv: String,
    pub installed_csv: String,
}

pub struct OwnCsv {
    pub package: String,
    pub csv: Installed,
    /// That of its stamp.
    pub digest: String,
    pub phase: String,
    /// Whether it is being deleted, or a later version is taking its place.
    pub is_leaving: bool,
}

pub struct Look {
    pub standing: Standing,
    pub(super) state: State,
    pub(super) record: Record,
    /// The catalog's pods.
    pub(super) pods: Vec<Object<Pod>>,
}

/// It changes whenever a look would show anything new, and costs far less.
#[derive(PartialEq, Eq)]
pub struct Pulse(Vec<String>);

impl Workspace {
    /// Also brings the record up to date.
    pub async fn look(&self) -> Result<Look> {
        let state = async {
            Ok(match self.olm {
                Olm::V0 => State::read(self.cluster(), Some(&self.namespace), None).await?,
                Olm::V1 => {
                    let names = (extension_name(&self.package), catalog_name(&self.package));
                    State::of_extension(self.cluster(), &names.0, &names.1).await?
                }
            })
        };
        let (state, mut record, pods) =
            try_join3(state, self.read_own_record(), self.catalog_pods()).await?;
        self.note_plans(&state, &mut record).await?;
        Ok(Look {
            standing: self.standing_of(
                state.subscriptions.all(),
                state.csvs.all(),
                state.extensions.all(),
                &record,
            ),
            state,
            record,
            pods,
        })
    }

    pub async fn pulse(&self) -> Result<Pulse> {
        let namespace = Some(&*self.namespace);
        fn all<K: Kind>(namespace: Option<&str>) -> (Collection, Selector) {
            let selector = Selector::labels(K::LABEL_SELECTOR);
            (Collection::of::<K>(namespace), selector)
        }
        let mut queries = match self.olm {
            Olm::V0 => vec![
                all::<Subscription>(namespace),
                all::<InstalledCsv>(namespace),
                all::<CatalogSource>(namespace),
                all::<OperatorGroup>(namespace),
                (Collection::of::<Pod>(namespace), self.selector()),
            ],
            Olm::V1 => vec![
                (Collection::of::<ClusterExtension>(None), self.selector()),
                (Collection::of::<ClusterCatalog>(None), self.selector()),
            ],
        };
        queries.push(all::<Deployment>(namespace));
        let cluster = self.cluster();
        let lists = queries
            .iter()
            .map(|(collection, selector)| cluster.metadata(collection, selector));
        let mut versions = Vec::new();
        for list in join_all(lists).await {
            match list {
                Ok(list) => {
                    versions.extend(list.into_iter().filter_map(|one| one.resource_version))
                }
                Err(error) if error.is_forbidden() => {}
                Err(error) => return Err(self.unreadable(error)),
            }
        }
        self.read_own_record().await?;
        Ok(Pulse(versions))
    }

    /// A user who serves from their own machine need not be able to see pods.
    async fn catalog_pods(&self) -> Result<Vec<Object<Pod>>> {
        let (selector, mut pods) = (self.selector(), Vec::new());
        let mut add = |pod| pods.push(pod);
        let cluster = self.cluster();
        let listed = cluster.each_object(Some(&self.namespace), &selector, &mut add);
        match listed.await {
            Err(error) if !error.is_forbidden() => Err(self.unreadable(error)),
            _ => Ok(pods),
        }
    }

    pub(super) fn is_own<K: Kind>(&self, object: &Object<K>) -> bool {
        object.label(marks::DEV) == Some(&self.package)
    }

    /// OLM resolves nothing in a namespace that has two Subscriptions to one package.
    pub(super) fn refuse_foreign(&self, subscriptions: &[Object<Subscription>]) -> Result<()> {
        let mut subscriptions = subscriptions.iter();
        match subscriptions.find(|one| one.spec.package == self.package && !self.is_own(one)) {
            Some(foreign) => Err(Error::ForeignSubscription {
                id: foreign.id(),
                package: self.package.clone(),
            }),
            None => Ok(()),
        }
    }

    pub(super) fn standing_of<'a>(
        &self,
        subscriptions: &[Object<Subscription>],
        csvs: impl IntoIterator<Item = &'a Object<InstalledCsv>>,
        extensions: &[Object<ClusterExtension>],
        record: &Record,
    ) -> Standing {
        let csvs = Vec::from_iter(csvs);
        let own_csv = |csv: &&Object<InstalledCsv>| {
            let operator = describe::operator(csv, None);
            let stamp =
                Stamp::among(&operator.properties).filter(|one| one.owner == self.package)?;
            let mut others = csvs.iter().filter(|other| other.name() != csv.name());
            Some(OwnCsv {
                package: operator.package,
                csv: operator.csv,
                digest: stamp.digest,
                phase: csv.status.phase.clone(),
                is_leaving: csv.deleted_at().is_some()
                    || others.any(|other| other.spec.replaces == csv.name()),
            })
        };
        let own = subscriptions.iter().find(|one| self.is_own(one));
        Standing {
            subscription: own.map(|own| OwnSubscription {
                starting_csv: own.spec.starting_csv.clone(),
                current_csv: own.status.current_csv.clone(),
                installed_csv: own.status.installed_csv.clone(),
            }),
            csvs: csvs.iter().filter_map(own_csv).collect(),
            extension: self
                .extension(extensions)
                .and_then(|one| v1::describe(one).installed),
            tried: record.tried.clone(),
        }
    }

    pub(super) fn subscription<'a>(&self, look: &'a Look) -> Option<&'a Object<Subscription>> {
        let mut all = look.state.subscriptions.all().iter();
        all.find(|one| self.is_own(one))
    }

    pub(super) fn plan<'a>(&self, look: &'a Look) -> Option<&'a Object<InstallPlan>> {
        let name = self.subscription(look)?.plan_name();
        look.state.plans.find(&self.namespace, name)
    }

    /// Whether OLM has nothing left to do for the Subscription's latest InstallPlan. If it runs that
    /// again, it puts the CRDs back as the bundle has them, and so breaks a conversion webhook for a moment.
    pub fn is_plan_done(&self, look: &Look, csv: &Csv) -> bool {
        let converts = csv
            .webhooks()
            .any(|(_, one)| !one.conversion_crds.is_empty());
        self.plan(look).is_none_or(|plan| {
            plan.is_complete() && (!converts || self.time_until_quiet(look).is_zero())
        })
    }

    /// How much longer OLM may go on making the objects of the latest plan, even if that is deleted now.
    pub(super) fn time_until_quiet(&self, look: &Look) -> Duration {
        let done = self.plan(look).filter(|plan| plan.is_complete());
        let age = done.and_then(|plan| Some(look.state.now.duration_since(plan.advanced_at()?)));
        ECHO.saturating_sub(age.and_then(|age| age.try_into().ok()).unwrap_or_default())
    }

    pub fn is_catalog_ready(&self, look: &Look) -> bool {
        let catalog = look.state.catalogs.find(&self.namespace, &self.name());
        catalog.is_some_and(|catalog| catalog.connection() == "READY")
    }

    /// Why the install may be stuck. Faults of the namespace's other operators are left out, unless
    /// they hold up the whole namespace.
    pub fn causes(&self, look: &Look) -> Vec<Finding> {
        let own = look.csv_names();
        let mut findings = causes(&look.state);
        findings.retain(|finding| {
            let is_own = finding.package.as_ref() == Some(&self.package);
            let bundle = finding.bundle.as_deref();
            is_own || finding.package.is_none() || bundle.is_none_or(|name| own.contains(name))
        });
        // A fix that works on this Subscription is what the next save does anyway.
        let subscription = self.subscription(look).map(Object::name);
        for finding in &mut findings {
            let is_own =
                |fix: &mut Box<Fix>| subscription.is_some_and(|name| fix.command.contains(name));
            if finding.fix.take_if(is_own).is_some() {
                finding.help =
                    Some("correct the bundle; dev installs it afresh at the next save".into());
            }
        }
        // What may not be seen explains nothing if there is a cause.
        if findings.iter().any(Finding::is_error) {
            findings.retain(|finding| finding.code != Code::Forbidden || finding.is_error());
        }
        // `dev` approves the plans that are its own, so it would wait for this one for ever.
        let is_shared = |plan: &&Object<InstallPlan>| look.record.entry_for(plan).is_none();
        if let Some(plan) = self.plan(look).filter(is_shared) {
            for finding in &mut findings {
                if finding.code == Code::ApprovalPending && finding.message.contains(plan.name()) {
                    finding.severity = Severity::Error;
                    finding.message +=
                        "; dev leaves that to you, since it holds another operator too";
                }
            }
        }
        findings
    }

    /// Where the user can look further.
    pub fn doctor_command(&self) -> String {
        format!(
            "olmcat doctor -n {}{}",
            self.namespace,
            self.cluster_flags()
        )
    }
}

impl Look {
    /// Whether a CSV is from `dev`'s catalog, or has come along with one that is. A name in the record
    /// is not enough, since the user may have installed the published operator in the meantime.
    pub(super) fn owns(&self, csv: &Object<InstalledCsv>) -> bool {
        let is_brought_along = |made: &Made| {
            let mut subscriptions = self.state.subscriptions.all().iter();
            made.is_dependency
                && subscriptions.all(|one| {
                    self.record.entry_for(one).is_some()
                        || one.csv_names().all(|name| name != csv.name())
                })
        };
        let mut stamped = self.standing.csvs.iter();
        stamped.any(|own| own.csv.name == csv.name())
            || self.record.entry_for(csv).is_some_and(is_brought_along)
    }

    pub(super) fn is_dependency<K: Kind>(&self, object: &Object<K>) -> bool {
        self.record
            .entry_for(object)
            .is_some_and(|made| made.is_dependency)
    }

    /// The CSVs that it owns, and those in the record that are gone or yet to come.
    pub(super) fn csv_names(&self) -> BTreeSet<&str> {
        let made = self.record.made.iter();
        let recorded = made.filter(|one| one.api.kind == InstalledCsv::KIND);
        let mut names = BTreeSet::from_iter(recorded.map(|one| &*one.name));
        for csv in self.state.csvs.all() {
            match self.owns(csv) {
                true => names.insert(csv.name()),
                false => names.remove(csv.name()),
            };
        }
        names
    }

    /// The Deployments that OLM runs for these CSVs.
    pub(super) fn deployments_of(&self, csvs: &BTreeSet<&str>) -> Vec<&Object<Deployment>> {
        let namespace = self.state.namespace.as_deref().unwrap_or("");
        let all = self.state.deployments.within(namespace).iter();
        all.filter(|one| {
            one.label(marks::OWNER)
                .is_some_and(|csv| csvs.contains(csv))
        })
        .collect()
    }

    /// The containers of the operators from its catalog.
    pub fn containers(&self) -> BTreeSet<Container> {
        let csvs = self.standing.csvs.iter().map(|one| &*one.csv.name);
        let mut deployments = self.deployments_of(&csvs.collect());
        let is_of_extension = |one: &&Object<Deployment>| {
            one.label(marks::EXTENSION)
                .is_some_and(|name| self.state.extensions.find("", name).is_some())
        };
        deployments.extend(self.state.deployments.all().iter().filter(is_of_extension));
        let mut containers = BTreeSet::new();
        for pod in self.state.pods.all() {
            let is_owner = |one: &&Object<Deployment>| {
                one.namespace() == pod.namespace() && pod.deployment() == Some(one.name())
            };
            if deployments.iter().any(is_owner) {
                let status = &pod.status;
                let all = status.init_container_statuses.iter();
                containers.extend(all.chain(&status.container_statuses).map(|one| Container {
                    pod: pod.name().to_owned(),
                    name: one.name.clone(),
                }));
            }
        }
        containers
    }
}
