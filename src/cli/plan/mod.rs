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
    catalog::{Catalog, Catalogs},
    cluster::{Inquiry, Survey, Takeover},
    finding::{Code, Finding, Severity},
    kube::{Knowledge, Olm, OpenShiftVersion, Target},
    load,
    plan::{Namespace, Plan, Request, Resolver, Setting, hop::Parts},
};

#[derive(clap::Args)]
pub struct Args {
    /// The package to install or upgrade [default with --cluster: every installed operator]
    #[arg(long, required_unless_present = "cluster")]
    package: Option<String>,
    /// With --olm-v1 it may be repeated [default: that of the Subscription, or else the default channel; with --olm-v1, all]
    #[arg(long, requires = "package")]
    channel: Vec<String>,
    /// Install this version or CSV. With --olm-v1 it may be a range, and may go with --from [default: the channel's head]
    #[arg(long, requires = "package")]
    version: Option<String>,
    /// Start with this installed, and upgrade to the head
    #[arg(long, value_name = "VERSION_OR_CSV", value_parser = NonEmptyStringValueParser::new(), conflicts_with = "cluster")]
    from: Option<String>,
    /// Move to the wanted version with no edge that leads there, as `upgradeConstraintPolicy: SelfCertified` does
    #[arg(long, requires = "olm_v1", requires = "package")]
    self_certified: bool,
    /// [default with --cluster: each one that subscribes, or else the one that `subscribe` would use]
    #[arg(short, long, value_parser = choice::namespace)]
    namespace: Option<String>,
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
        step.errors.retain(|error| !args.report.allows(error));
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

    fn request(&self) -> Option<Request<'_>> {
        Some(Request {
            package: self.package.as_deref()?,
            channel: self.channel.first().map(String::as_str),
            version: self.version.as_deref(),
            from: self.from.as_deref(),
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
        let (mut plans, mut takeovers) = match (&survey, self.request()) {
            (Some(survey), _) => self.in_cluster(survey, &catalogs, target)?,
            (None, Some(request)) if target.is_v1() => (
                vec![self.extension_in_empty_cluster(request.package, &catalogs, target)?],
                None,
            ),
            (None, Some(request)) => (
                vec![in_empty_cluster(
                    &request,
                    self.namespace.clone(),
                    &catalogs,
                    target,
                )?],
                None,
            ),
            (None, None) => (Vec::new(), None),
        };
        let mut findings = self.of_readers(&catalogs, &plans)?;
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
        let request = self.request();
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
        if let Some(request) = request.filter(|_| namespaces.is_empty() && plans.is_empty()) {
            let suggested = || suggested_namespace(&request, &Catalogs::new(members.clone()));
            namespaces.push(
                self.namespace
                    .clone()
                    .or_else(suggested)
                    .unwrap_or(request.package.to_owned()),
            );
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

    /// What came up in reading the bundles of the plans, and whatever reading has left out. OLM
    /// works with what is served, so the only error is a loss from the package that was asked for.
    fn of_readers(&self, catalogs: &OpenCatalogs, plans: &[Plan]) -> anyhow::Result<Vec<Finding>> {
        let planned = plans
            .iter()
            .flat_map(|plan| &plan.steps)
            .flat_map(|step| &step.bundles);
        let offers: Vec<_> = planned.map(|one| &one.action.offer).collect();
        let bundles: HashSet<&String> = offers.iter().map(|offer| &offer.bundle().name).collect();
        let mut packages: Vec<&str> = plans
            .iter()
            .flat_map(|plan| &plan.packages)
            .map(String::as_str)
            .collect();
        packages.extend(self.package.as_deref());
        packages.sort_unstable();
        packages.dedup();
        let mut findings = Vec::new();
        for (_, catalog) in &catalogs.0 {
            for package in [None].into_iter().chain(packages.iter().copied().map(Some)) {
                findings.extend(catalog.findings_of_readers(package)?);
            }
        }
        findings.retain(|finding| {
            let is_on_the_way = finding
                .bundle
                .as_ref()
                .is_some_and(|name| bundles.contains(name));
            let is_about_all = finding.package.is_none() && finding.is_error();
            finding.left_out
                || is_about_all
                || (is_on_the_way && finding.severity != Severity::Note)
        });
        for finding in &mut findings {
            // A version below a gap is known to be older than what is served.
            let is_loss = finding.left_out && finding.code != Code::Stranded;
            // If OLM v1 is hindered by the shape of a graph, the route says so.
            let is_of_graph = matches!(
                finding.code,
                Code::MultipleHeads | Code::Cycle | Code::NoChannel
            );
            let is_of_v0 = is_of_graph && self.target.is_v1();
            if is_of_v0 {
                finding.message = format!("for opm and OLM v0, {}", finding.message);
            }
            let is_loss = is_loss && !is_of_v0;
            if !(is_loss && self.package.is_some() && finding.package == self.package) {
                finding.severity = Severity::Warning;
            }
        }
        Ok(findings)
    }
}

fn in_empty_cluster(
    request: &Request,
    namespace: Option<String>,
    catalogs: &OpenCatalogs,
    target: &Target,
) -> anyhow::Result<Plan> {
    let catalogs = Catalogs::new(catalogs.members());
    let mut resolver = Resolver::new(&catalogs);
    let mut namespace = Namespace {
        name: namespace.unwrap_or_default(),
        ..Namespace::default()
    };
    let setting = Setting::imagined(target);
    Ok(match request.add_to(&mut namespace, &mut resolver) {
        Ok(aim) => Plan::make(&mut resolver, &namespace, aim, &setting)?,
        Err(refusal) => Plan::refused(refusal)?,
    })
}

/// Where `subscribe` would put the operator. If the request names nothing, the plan says so.
fn suggested_namespace(request: &Request, catalogs: &Catalogs) -> Option<String> {
    let (place, package) = catalogs.find_package(request.package, None).ok()?;
    let (_, bundle) = package.choose(request.channel, request.version).ok()?;
    let catalog: &dyn Catalog = catalogs.members()[place].catalog;
    let bundle = catalog.whole_bundle(&package.name, &bundle.name).ok()?;
    Some(
        Parts::new(&package, &bundle, Olm::V0)
            .csv()?
            .default_namespace(&package.name)
            .to_owned(),
    )
}
