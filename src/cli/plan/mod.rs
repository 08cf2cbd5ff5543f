//! `olmcat plan` says what OLM will do, and exits 1 if that would fail.

mod show;
mod v1;

use std::{collections::HashSet, process::ExitCode};

use clap::{builder::NonEmptyStringValueParser, error::ErrorKind};

use super::{
    catalogs::{NamedSource, OpenCatalogs},
    choice,
    findings::{self, Report},
    kube::{GlobalNamespace, KubeFlags},
    output,
    sources::Sources,
    target::TargetFlags,
};
use crate::{
    catalog::Catalogs,
    cluster::{Inquiry, Survey, Takeover},
    finding::Finding,
    kube::{Knowledge, OpenShiftVersion, Target},
    load,
    plan::{Plan, Wish},
};

#[derive(clap::Args)]
pub struct Args {
    /// The package to install or upgrade [default with --cluster: every installed operator]
    #[arg(long, required_unless_present = "cluster")]
    package: Option<String>,
    /// The channel to follow. With --olm-v1 it may be repeated [default: that of the Subscription, or else the default channel; with --olm-v1, all]
    #[arg(long, requires = "package")]
    channel: Vec<String>,
    /// Install this version or CSV. With --olm-v1 it may be a range, and may go with --from [default: the channel's head]
    #[arg(long, value_name = "VERSION_OR_CSV", requires = "package")]
    version: Option<String>,
    /// Start with this installed, and upgrade to the head
    #[arg(long, value_name = "VERSION_OR_CSV", value_parser = NonEmptyStringValueParser::new(), conflicts_with = "cluster")]
    from: Option<String>,
    /// Move to the wanted version with no edge that leads there, as `upgradeConstraintPolicy: SelfCertified` does
    #[arg(long, requires = "olm_v1", requires = "package")]
    self_certified: bool,
    /// Where the operator runs [default with --cluster: each one that subscribes, or else the one that `subscribe` would use]
    #[arg(short, long, value_parser = choice::namespace)]
    namespace: Option<String>,
    /// What the operator watches [default: all namespaces if it can, or else its own]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = choice::namespace, conflicts_with = "cluster")]
    watch_namespace: Vec<String>,
    /// A further catalog that the namespace sees; may be repeated, in the order of priority
    #[arg(long, value_name = "[NAME=]SOURCE")]
    catalog: Vec<NamedSource>,
    /// Pull the image of each bundle whose objects the catalog does not hold
    #[arg(long)]
    pull: bool,
    #[command(flatten)]
    report: Report,
    /// Start from the cluster of your kubeconfig, and try each object there as a dry run
    #[arg(long, help_heading = "A running cluster")]
    cluster: bool,
    #[command(flatten, next_help_heading = "A running cluster")]
    kube: KubeFlags,
    #[command(flatten)]
    global: GlobalNamespace,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let target = match args
        .target
        .target()
        .and_then(|target| args.refuse_misuse(target))
    {
        Ok(target) => target,
        Err(error) => return Ok(output::usage(&error, 2)),
    };
    let target = Target {
        knowledge: Knowledge::Described,
        ..target
    };
    let (mut plans, takeovers, mut findings) = load::with_workers(|| args.plans(&target))??;
    for step in plans.iter_mut().flat_map(|plan| &mut plan.steps) {
        step.errors.retain(|one| !args.report.allows(one));
        step.warnings.retain(|one| !args.report.allows(one));
    }
    // A long plan has many warnings, and a terminal shows what comes last.
    if args.report.is_text() {
        findings.sort_by_key(Finding::is_error);
    }
    let reported = args.report.print_with(
        findings,
        show::json(&plans, takeovers.as_deref()),
        &show::outline(&plans, takeovers.as_deref()),
    )?;
    let has_failed = reported.iter().any(Finding::is_error);
    if args.report.is_text() {
        let (summary, tally) = (
            show::summary(&plans, has_failed && takeovers.is_none()),
            findings::tally(&reported),
        );
        output::say(format_args!("{summary}: {tally}"));
    }
    Ok(output::status(has_failed))
}

/// The plans, whether OLM v1 can take each Subscription over if that was asked, and the findings of them all.
type Outcome = (Vec<Plan>, Option<Vec<Takeover>>, Vec<Finding>);

impl Args {
    fn refuse_misuse(&self, target: Target) -> Result<Target, clap::Error> {
        let message = if (self.kube.is_given() || self.global.name.is_some()) && !self.cluster {
            "--kubeconfig, --context and --global-namespace need --cluster\n"
        } else if self.from.is_some() && self.version.is_some() && !target.is_v1() {
            "--from can be used with --version only under --olm-v1\n"
        } else if self.channel.len() > 1 && !target.is_v1() {
            "--channel can be repeated only under --olm-v1\n"
        } else {
            return Ok(target);
        };
        Err(clap::Error::raw(ErrorKind::ArgumentConflict, message))
    }

    fn wish(&self) -> Option<Wish<'_>> {
        Some(Wish {
            package: self.package.as_deref()?,
            channels: &self.channel,
            version: self.version.as_deref(),
            from: self.from.as_deref(),
            is_self_certified: self.self_certified,
            namespace: self.namespace.as_deref(),
            watched: &self.watch_namespace,
        })
    }

    fn plans(&self, target: &Target) -> anyhow::Result<Outcome> {
        let survey = self
            .cluster
            .then(|| self.kube.survey(self.namespace.as_deref(), &self.global))
            .transpose()?;
        let release = survey
            .as_ref()
            .map_or(target, |survey| &survey.target)
            .kube_version;
        let Sources { sources, reading } = &self.sources;
        let catalogs = OpenCatalogs::open(sources, &self.catalog, reading, release, self.pull)?;
        let (mut plans, mut takeovers) = match (&survey, self.wish()) {
            (Some(survey), _) => self.in_cluster(survey, &catalogs, target)?,
            (None, Some(wish)) => {
                let plan = wish.plan(&Catalogs::new(catalogs.members()), target)?;
                (vec![plan], None)
            }
            (None, None) => (Vec::new(), None),
        };
        let mut findings = Vec::new();
        for (_, catalog) in &catalogs.0 {
            let asked = self.package.as_deref();
            findings.extend(catalog.findings_on_the_way(&plans, asked, target.olm)?);
        }
        findings.extend(survey.as_ref().and_then(Survey::forbidden));
        findings.extend(
            plans
                .iter_mut()
                .flat_map(|plan| std::mem::take(&mut plan.findings)),
        );
        findings.extend(
            takeovers
                .iter_mut()
                .flatten()
                .flat_map(|one| std::mem::take(&mut one.findings)),
        );
        for (_, catalog) in &catalogs.0 {
            catalog.locate(&mut findings)?;
        }
        // Namespaces that run the same operator often have the same findings.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.to_string()));
        Ok((plans, takeovers, findings))
    }

    fn in_cluster(
        &self,
        survey: &Survey,
        catalogs: &OpenCatalogs,
        flags: &Target,
    ) -> anyhow::Result<(Vec<Plan>, Option<Vec<Takeover>>)> {
        let wish = self.wish();
        let request = wish.as_ref().map(Wish::request);
        let next_release = flags.kube_version.map(|release| Target {
            // To upgrade the Kubernetes of an OpenShift cluster is to upgrade OpenShift.
            openshift: flags.openshift.or(survey
                .target
                .openshift
                .map(|_| OpenShiftVersion::built_on(release))),
            ..flags.clone()
        });
        let members = catalogs.members();
        let inquiry = Inquiry {
            catalogs: &members,
            request: request.as_ref(),
            flags,
            next_release: next_release.as_ref(),
        };
        let mut namespaces: Vec<String> = survey
            .namespaces(self.package.as_deref())
            .into_iter()
            .map(str::to_owned)
            .collect();
        let mut plans = self.extensions_in(survey, inquiry, namespaces.is_empty())?;
        if let (Some(package), Some(namespace), Some(_)) =
            (&self.package, namespaces.first(), &self.version)
        {
            anyhow::bail!(
                "{namespace} subscribes to {package} already, so OLM would ignore --version; leave it out, or name another namespace with -n"
            );
        }
        if let Some(wish) = wish.filter(|_| namespaces.is_empty() && plans.is_empty()) {
            namespaces.push(wish.home(&Catalogs::new(members.clone())));
        }
        for namespace in &namespaces {
            plans.push(survey.plan(namespace, inquiry)?);
        }
        let takeovers = flags
            .is_v1()
            .then(|| survey.takeovers(inquiry))
            .transpose()?;
        Ok((plans, takeovers.filter(|all| !all.is_empty())))
    }
}
