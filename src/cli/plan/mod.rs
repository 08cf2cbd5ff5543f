//! `olmcat plan` says what OLM will do, and exits 1 if that would fail.

mod show;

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
    cluster::{Inquiry, Survey},
    finding::{Code, Finding, Severity},
    kube::{Knowledge, OpenShiftVersion, Target},
    load,
    plan::{Namespace, Plan, Request, Resolver, Setting, hop::Parts},
};

#[derive(clap::Args)]
pub struct Args {
    /// The package to install or upgrade [default with --cluster: every installed operator]
    #[arg(long, required_unless_present = "cluster")]
    package: Option<String>,
    /// [default: that of the Subscription, or else the default channel]
    #[arg(long, requires = "package")]
    channel: Option<String>,
    /// Install this version or CSV [default: the channel's head]
    #[arg(long, requires = "package")]
    version: Option<String>,
    /// Start with this installed, and upgrade to the head
    #[arg(long, value_name = "VERSION_OR_CSV", value_parser = NonEmptyStringValueParser::new(), conflicts_with_all = ["version", "cluster"])]
    from: Option<String>,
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
    let target = match args.target.target() {
        Ok(_) if (args.kube.is_given() || args.global.name.is_some()) && !args.cluster => {
            let message = "--kubeconfig, --context and --global-namespace need --cluster\n";
            return Ok(output::usage(
                &clap::Error::raw(ErrorKind::MissingRequiredArgument, message),
                2,
            ));
        }
        Ok(target) => target,
        Err(error) => return Ok(output::usage(&error, 2)),
    };
    let target = Target {
        knowledge: Knowledge::Described,
        ..target
    };
    let (mut plans, mut findings) = load::with_workers(|| args.plans(&target))??;
    for step in plans.iter_mut().flat_map(|plan| &mut plan.steps) {
        step.errors.retain(|error| !args.report.allows(error));
    }
    // A long plan has many warnings, and a terminal shows what comes last.
    if args.report.is_text() {
        findings.sort_by_key(Finding::is_error);
    }
    let reported = args
        .report
        .print_with(findings, show::json(&plans), &show::outline(&plans))?;
    let has_failed = reported.iter().any(Finding::is_error);
    if args.report.is_text() {
        let (summary, tally) = (
            show::summary(&plans, has_failed),
            findings::tally(&reported),
        );
        output::say(format_args!("{summary}: {tally}"));
    }
    Ok(output::status(has_failed))
}

impl Args {
    fn request(&self) -> Option<Request<'_>> {
        Some(Request {
            package: self.package.as_deref()?,
            channel: self.channel.as_deref(),
            version: self.version.as_deref(),
            from: self.from.as_deref(),
        })
    }

    /// The plan for each namespace, and the findings of them all.
    fn plans(&self, target: &Target) -> anyhow::Result<(Vec<Plan>, Vec<Finding>)> {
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
        let mut plans = match (&survey, self.request()) {
            (Some(survey), _) => self.in_cluster(survey, &catalogs, target)?,
            (None, Some(request)) => vec![in_empty_cluster(
                &request,
                self.namespace.clone(),
                &catalogs,
                target,
            )?],
            (None, None) => Vec::new(),
        };
        let mut findings = self.of_readers(&catalogs, &plans)?;
        findings.extend(survey.as_ref().and_then(Survey::forbidden));
        findings.extend(
            plans
                .iter_mut()
                .flat_map(|plan| std::mem::take(&mut plan.findings)),
        );
        for (_, catalog) in &catalogs.0 {
            catalog.locate(&mut findings)?;
        }
        // Namespaces that run the same operator often have the same findings.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.to_string()));
        Ok((plans, findings))
    }

    fn in_cluster(
        &self,
        survey: &Survey,
        catalogs: &OpenCatalogs,
        flags: &Target,
    ) -> anyhow::Result<Vec<Plan>> {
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
        if let (Some(package), Some(namespace), Some(_)) =
            (&self.package, namespaces.first(), &self.version)
        {
            anyhow::bail!(
                "{namespace} subscribes to {package} already, so OLM would ignore --version; leave it out, or name another namespace with -n"
            );
        }
        if let Some(request) = request.filter(|_| namespaces.is_empty()) {
            let suggested = || suggested_namespace(&request, &Catalogs::new(members.clone()));
            namespaces.push(
                self.namespace
                    .clone()
                    .or_else(suggested)
                    .unwrap_or(request.package.to_owned()),
            );
        }
        let plans = namespaces
            .iter()
            .map(|namespace| survey.plan(namespace, inquiry));
        Ok(plans.collect::<Result<_, _>>()?)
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
    let setting = Setting {
        target,
        live: None,
        next_release: None,
    };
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
        Parts::new(&package, &bundle)
            .csv()?
            .default_namespace(&package.name)
            .to_owned(),
    )
}
