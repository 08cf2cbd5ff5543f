//! Removes all that `dev` has made for one package, in an order that can be broken off and begun again.

use std::time::{Duration, Instant};

use super::{Look, Result, Workspace, namespace::Parting, record::Made};
use crate::{
    cluster::{object::Object, requests::Collection},
    kube::{
        kinds,
        olm::{Kind, Pod, marks},
    },
    wording,
};

const POLL_INTERVAL: Duration = Duration::from_millis(300);
/// An operator's pod has 30 s to end, unless it asks for more.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// An operator that works has let its resources go by then.
const FINALIZING_TIME: Duration = Duration::from_secs(30);
/// What OLM and Kubernetes tidy by themselves is gone after this long.
const SETTLING_TIME: Duration = Duration::from_secs(3);

pub struct Cleanup<'a> {
    pub workspace: &'a Workspace,
    pub deletes_crds: bool,
    /// Otherwise it fails if another run is in charge.
    pub takes_over: bool,
    /// Is told what is being waited for.
    pub progress: &'a dyn Fn(&str),
}

#[derive(Default)]
pub struct Outcome {
    /// Whether there was anything to remove.
    pub has_removed: bool,
    /// A sentence for each thing that stays on purpose.
    pub kept: Vec<String>,
    /// What should have gone and has not, such as `ClusterServiceVersion a.v1`.
    pub stuck: Vec<String>,
}

impl Cleanup<'_> {
    /// Without a record, it removes only a ClusterExtension, and what a finished cleanup has left on purpose.
    pub async fn run(&self) -> Result<Outcome> {
        let workspace = self.workspace;
        let mut outcome = Outcome::default();
        if self.takes_over {
            workspace.take_over().await?;
        }
        if let Some(record) = workspace.read_record().await? {
            outcome.has_removed = true;
            if record.is_for_olm_v1 {
                let record = workspace.read_own_record().await?;
                self.remove_extension(&record, &mut outcome).await?;
            } else {
                self.remove_recorded(&mut outcome).await?;
            }
        } else if let Some(record) = workspace.record_from_extension().await? {
            outcome.has_removed = true;
            self.remove_extension(&record, &mut outcome).await?;
        } else if self.deletes_crds {
            let crds = workspace.crds_left_from_here().await?;
            outcome.has_removed = !crds.is_empty();
            self.delete_crds(&crds, &[], &mut outcome).await?;
        }
        if outcome.stuck.is_empty() {
            self.leave_namespace(&mut outcome).await?;
        }
        Ok(outcome)
    }

    /// Repeats a step until it waits for nothing, and gives what it still waits for when time is up.
    pub(super) async fn until_done(
        &self,
        patience: Duration,
        mut step: impl AsyncFnMut() -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let started = Instant::now();
        loop {
            let awaited = step().await?;
            if awaited.is_empty() || started.elapsed() > patience {
                return Ok(awaited);
            }
            (self.progress)(&wording::few(awaited, "and"));
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn remove_recorded(&self, outcome: &mut Outcome) -> Result<()> {
        let workspace = self.workspace;
        let mut look = workspace.look().await?;
        let dependent = look.other_dependent().map(str::to_owned);
        let with_dependencies = dependent.is_none();
        let operators = self.operator_names(&look, with_dependencies);
        look.record.operators.extend(operators);
        workspace.save(&mut look.record).await?;
        let operators = Vec::from_iter(look.record.operators.iter().cloned());
        outcome.kept.extend(
            dependent.map(|name| format!("The dependencies stay, since {name} needs them too")),
        );
        outcome.kept.extend(shared_plans(&look));

        // Without its catalog, OLM starts no further InstallPlan.
        workspace.delete_catalog(&look).await?;
        workspace.delete_pods(&look).await?;
        let mut quiet_at = Instant::now();
        if workspace.subscription(&look).is_some() || !look.record.made.iter().all(Made::is_crd) {
            quiet_at += workspace.time_until_quiet(&look);
        }
        let step = async || {
            let look = workspace.look().await?;
            let goes = |made: &Made| made.goes(with_dependencies);
            let mut awaited = workspace.stop_installing(&look, &goes).await?;
            awaited.extend((Instant::now() < quiet_at).then(|| "OLM to come to rest".to_owned()));
            Ok(awaited)
        };
        self.until_done(PATIENCE, step).await?;

        let look = workspace.look().await?;
        let mut csvs = look.csv_names();
        let stays = |name: &str| {
            look.record
                .entry(kinds::CSV, name)
                .is_some_and(|made| made.is_dependency)
        };
        csvs.retain(|name| with_dependencies || !stays(name));
        let deployments = Vec::from_iter(look.deployments_of(&csvs).into_iter().map(Object::name));
        // The CRDs go first, so that the operator can still act on its resources' finalizers.
        if self.deletes_crds {
            let csvs = Vec::from_iter(csvs.iter().copied());
            self.delete_crds(&look.record.made, &csvs, outcome).await?;
            if !outcome.stuck.is_empty() {
                return Ok(());
            }
        }
        let step = async || {
            let mut look = workspace.look().await?;
            let mut awaited = workspace
                .remove_operator(&mut look, with_dependencies, true)
                .await?;
            awaited.extend(self.pods_left(&deployments).await?);
            Ok(awaited)
        };
        let stuck = self.until_done(PATIENCE, step).await?;
        outcome.stuck.extend(stuck);
        if !outcome.stuck.is_empty() {
            return Ok(());
        }

        let look = workspace.look().await?;
        self.leave_crds(&look.record.made, &operators, outcome)
            .await?;
        outcome
            .kept
            .extend(out_of_reach(&look.record.made, with_dependencies));
        workspace.delete_orphans(&look).await?;
        workspace.delete_stray_bindings(&look).await?;
        let groups = look.state.groups.all().iter();
        let own_groups = Vec::from_iter(groups.filter(|one| one.label(marks::DEV).is_some()));
        if look.state.subscriptions.len() + look.state.csvs.len() == 0 {
            workspace.delete_all(own_groups).await?;
        } else if let [group] = own_groups[..] {
            let name = group.name();
            let sentence = format!("The OperatorGroup {name} stays, since other operators use it");
            outcome.kept.push(sentence);
        }
        let step = async || workspace.delete_summaries(&operators).await;
        self.until_done(SETTLING_TIME, step).await?;
        workspace.delete_record().await
    }

    /// How OLM names the operators that are to be removed: `PACKAGE.NAMESPACE`.
    fn operator_names(&self, look: &Look, with_dependencies: bool) -> Vec<String> {
        let Workspace {
            package, namespace, ..
        } = self.workspace;
        let subscriptions = look.state.subscriptions.all().iter();
        let brought = subscriptions.filter(|one| {
            look.record
                .entry_for(one)
                .is_some_and(|made| made.goes(with_dependencies))
        });
        let packages = [package]
            .into_iter()
            .chain(brought.map(|one| &one.spec.package));
        packages.map(|name| format!("{name}.{namespace}")).collect()
    }

    pub(super) async fn pods_left(&self, deployments: &[&str]) -> Result<Vec<String>> {
        let workspace = self.workspace;
        let all = Collection::of::<Pod>(Some(&workspace.namespace));
        let mut names = Vec::new();
        for metadata in workspace.list_if_allowed(&all, &Default::default()).await? {
            let pod = Pod::of(metadata);
            if pod.label(marks::DEV) == Some(&workspace.package)
                || pod
                    .deployment()
                    .is_some_and(|name| deployments.contains(&name))
            {
                names.extend(pod.metadata.name.map(|name| format!("Pod {name}")));
            }
        }
        Ok(names)
    }

    pub(super) async fn delete_crds(
        &self,
        made: &[Made],
        csvs: &[&str],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let workspace = self.workspace;
        let (mut deleted, users) = (Vec::new(), workspace.crd_users().await?);
        for made in made.iter().filter(|made| made.is_crd()) {
            let (cluster, name) = (workspace.cluster(), &made.name);
            let found = cluster.metadata_of(&Collection::crds(), name).await;
            let Some(crd) = found.map_err(|error| workspace.unreadable(error))? else {
                continue;
            };
            if let Some(claim) = workspace.other_claim(made, &crd, users.as_deref(), csvs) {
                outcome
                    .kept
                    .push(format!("The CRD {name} stays, since {claim}"));
            } else {
                cluster.delete(&made.address("")).await?;
                deleted.push(name);
            }
        }
        let step = async || {
            let mut awaited = Vec::new();
            for name in &deleted {
                let found = workspace
                    .cluster()
                    .metadata_of(&Collection::crds(), name)
                    .await;
                let found = found.map_err(|error| workspace.unreadable(error))?;
                awaited.extend(found.map(|_| format!("CRD {name}")));
            }
            Ok(awaited)
        };
        outcome
            .stuck
            .extend(self.until_done(FINALIZING_TIME, step).await?);
        if !outcome.stuck.is_empty() {
            for name in deleted {
                outcome.kept.extend(workspace.finalizers_of(name).await?);
            }
        }
        Ok(())
    }

    pub(super) async fn leave_crds(
        &self,
        made: &[Made],
        operators: &[String],
        outcome: &mut Outcome,
    ) -> Result<()> {
        let workspace = self.workspace;
        let (mut crds, mut unused) = (Vec::new(), Vec::new());
        let users = workspace.crd_users().await?;
        for made in made.iter().filter(|made| made.is_crd()) {
            let found = workspace
                .cluster()
                .metadata_of(&Collection::crds(), &made.name)
                .await;
            match found {
                Ok(Some(crd)) if crd.deletion_timestamp.is_none() => {
                    workspace.leave_crd(made, &crd, operators).await?;
                    if workspace
                        .other_claim(made, &crd, users.as_deref(), &[])
                        .is_none()
                    {
                        unused.push(&*made.name);
                    }
                }
                Ok(_) => continue,
                Err(error) if error.is_forbidden() => {}
                Err(error) => return Err(workspace.unreadable(error)),
            }
            crds.push(&made.name);
        }
        workspace.delete_roles_of(&unused).await?;
        if !self.deletes_crds && !crds.is_empty() {
            let sentence = match &crds[..] {
                [only] => format!("The CRD {only} stays, with any resources that it has"),
                _ => format!(
                    "The CRDs {} stay, with any resources that they have",
                    wording::few(crds, "and")
                ),
            };
            outcome.kept.push(sentence);
        }
        Ok(())
    }

    async fn leave_namespace(&self, outcome: &mut Outcome) -> Result<()> {
        let name = &self.workspace.namespace;
        let started = Instant::now();
        let step = async || {
            Ok(match self.workspace.leave_namespace().await? {
                Parting::Done => Vec::new(),
                // What it holds may be on its way out, as the ReplicaSet of a deleted Deployment is.
                Parting::Stays(reason) if started.elapsed() > SETTLING_TIME => {
                    outcome
                        .kept
                        .push(format!("The namespace {name} stays, since {reason}"));
                    Vec::new()
                }
                parting => {
                    outcome.has_removed |= matches!(parting, Parting::Going);
                    vec![format!("Namespace {name}")]
                }
            })
        };
        let stuck = self.until_done(PATIENCE, step).await?;
        outcome.stuck.extend(stuck);
        Ok(())
    }
}

/// An InstallPlan that also holds another Subscription's operator is not `dev`'s to delete.
fn shared_plans(look: &Look) -> impl Iterator<Item = String> {
    let csvs = look.csv_names();
    let plans = look.state.plans.all().iter();
    let shared = plans.filter(move |plan| {
        plan.created_at() >= Some(look.record.created_at)
            && look.record.entry_for(plan).is_none()
            && !plan.status.phase.is_empty()
            && csvs.iter().any(|name| plan.installs(name))
    });
    shared.map(|plan| {
        let fate = match plan.is_complete() {
            true => "with any dependency that it has brought",
            false => "and would still install this operator if it went on",
        };
        format!(
            "The InstallPlan {} is another operator's too, so it stays, {fate}",
            plan.name()
        )
    })
}

/// Names the objects that are still in the record because the user may not remove them. Those that
/// a CSV has owned are gone all the same.
fn out_of_reach(made: &[Made], with_dependencies: bool) -> Option<String> {
    let lingers = |made: &&Made| made.lingers && !made.is_crd() && made.goes(with_dependencies);
    let names = made.iter().filter(lingers);
    let names = Vec::from_iter(names.map(|made| format!("{} {}", made.api.kind, made.name)));
    let names = wording::list_all(Some(&names).filter(|names| !names.is_empty())?);
    Some(format!(
        "You may not remove the bundle's {names}, which OLM leaves behind"
    ))
}
