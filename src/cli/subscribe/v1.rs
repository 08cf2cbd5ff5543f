//! `olmcat subscribe --olm-v1`.

use std::process::ExitCode;

use anyhow::{Context, bail};

use super::Args;
use crate::{
    catalog::{Catalogs, WantedVersions, graph::Installed},
    cli::{catalogs::OpenCatalogs, choice, findings, output, sources::Sources},
    cluster::{self, Cluster, Presence},
    convert::extension::{Setup, extension_name},
    finding::{Code, Finding, Severity},
    kube::{Csv, Olm, OpenShiftVersion, Target, is_dns_subdomain, olm::v1::SINGLE_NAMESPACE_GATE},
    load,
    plan::{Extension, Plan, Setting},
    runtime::Runtime,
};

/// What OLM is asked for, and what it will make of that.
struct Outlook {
    extension: Extension,
    /// The bundle at which OLM rests, before any pin is lifted.
    goal: String,
    plan: Plan,
}

pub fn run(args: &Args, image: &str) -> anyhow::Result<ExitCode> {
    let runtime = Runtime::new()?;
    let live: Option<(Cluster, Presence)> = match args.apply {
        false => None,
        true => {
            let cluster = runtime.block_on(args.kube.connect())?;
            let presence = runtime.block_on(Presence::read(&cluster, &args.choice.package))?;
            Some((cluster, presence))
        }
    };
    let presence = live.as_ref().map(|(_, presence)| presence);
    let Some(Outlook {
        extension,
        goal,
        plan,
    }) = load::with_workers(|| look_ahead(args, presence))??
    else {
        return Ok(ExitCode::FAILURE);
    };
    super::image::warn_if_lacking(args, &args.choice.package, &goal);
    let rights = plan.all_installer_rights();
    if extension.watched.is_some() {
        output::warn(format_args!(
            "to watch one namespace, OLM v1 needs the feature gate {SINGLE_NAMESPACE_GATE}"
        ));
    }
    if rights.can_escalate() {
        output::warn("the installer needs `escalate`, with which it can give itself any right");
    }
    let setup = Setup {
        image,
        poll_minutes: args.poll.map(|time| time.as_secs() / 60),
        extension: &extension,
        rights: &rights,
    };
    let Some((cluster, _)) = &live else {
        output::objects(&setup.objects(), args.output)?;
        return Ok(ExitCode::SUCCESS);
    };
    let problems = runtime.block_on(cluster::install_extension(
        cluster,
        &setup,
        &goal,
        args.install_options(),
    ))?;
    findings::say(&problems);
    Ok(output::status(!problems.is_empty()))
}

/// There is no outlook if OLM would not even make the first step. The reasons have then been said.
fn look_ahead(args: &Args, presence: Option<&Presence>) -> anyhow::Result<Option<Outlook>> {
    let Sources { sources, reading } = &args.sources;
    let release = args.openshift.map(OpenShiftVersion::kubernetes);
    let open = OpenCatalogs::open(sources, &[], reading, release, true)?;
    let catalogs = Catalogs::new(open.members());
    let losses = catalogs.members()[0]
        .catalog
        .outline(&args.choice.package)?
        .map(|_| &*args.choice.package);
    let losses = open.0[0].1.findings_of_readers(losses)?;
    findings::say(losses.iter().filter(|finding| finding.left_out));

    let mut extension = wanted(args, &catalogs, presence)?;
    let route = extension.route(&catalogs)?;
    let goal = extension.names_along(&route).last().cloned();
    let is_lost = route.steps.is_empty() && route.findings.iter().any(Finding::is_error);
    let Some(goal) = goal.filter(|_| !is_lost) else {
        findings::say(&route.findings);
        return Ok(None);
    };
    let csv = extension
        .first_csv(&catalogs)?
        .with_context(|| format!("the catalog shows no CSV of {goal}"))?;
    place_it(args, &mut extension, &csv.view::<Csv>().value, presence)?;

    let is_openshift = presence.is_some_and(|found| found.is_openshift);
    let target = Target {
        olm: Olm::V1,
        kube_version: release,
        openshift: args
            .openshift
            .or(is_openshift.then(|| OpenShiftVersion::built_on(Target::default().release()))),
        has_single_namespace_gate: extension.watched.is_some(),
        has_bundle_images: args.image.is_some(),
        ..Target::default()
    };
    let setting = Setting::imagined(&target);
    let on_the_way = Vec::from_iter(extension.names_along(&route).cloned());
    extension.is_lifted = true;
    let mut plan = Plan::of_extension(&catalogs, &extension, &setting)?;
    open.0[0].1.locate(&mut plan.findings)?;
    let is_fatal = |one: &Finding| {
        let is_of_install = extension.installed.is_none() && one.bundle.as_ref() == Some(&goal);
        one.is_error() && (is_of_install || one.code == Code::LimitExceeded)
    };
    if plan.findings.iter().any(is_fatal) {
        findings::say(plan.findings.iter().filter(|one| is_fatal(one)));
        return Ok(None);
    }
    // A later step may never be taken, so what stops it is no reason to print nothing.
    let matters = |one: &Finding| {
        one.is_error() || matches!(one.code, Code::OlmV1 | Code::NotChecked | Code::CrdDeleted)
    };
    plan.findings.retain(matters);
    plan.findings
        .iter_mut()
        .for_each(|one| one.severity = Severity::Warning);
    findings::say(&plan.findings);
    let deletes = |one: &Finding| {
        one.code == Code::CrdDeleted
            && on_the_way
                .iter()
                .any(|name| one.bundle.as_ref() == Some(name))
    };
    if args.apply && !args.force && plan.findings.iter().any(deletes) {
        bail!("the upgrade would delete a CRD, so nothing was changed; --force lets it");
    }
    Ok(Some(Outlook {
        extension,
        goal,
        plan,
    }))
}

/// OLM v1 knows no default channel, so it is named. Otherwise a version from any channel would do.
fn wanted(
    args: &Args,
    catalogs: &Catalogs,
    presence: Option<&Presence>,
) -> anyhow::Result<Extension> {
    let choice = &args.choice;
    let (_, package) = catalogs.find_package(&choice.package, None)?;
    let named = package.choose(choice.channel.as_deref(), choice.version.as_deref());
    let (channel, versions) = match (named, &choice.version) {
        (named, None) => (named?.0, None),
        (Ok((channel, bundle)), Some(_)) => (channel, Some(bundle.version.to_string().parse()?)),
        (Err(miss), Some(text)) => {
            let range = text
                .parse::<WantedVersions>()
                .ok()
                .filter(|range| range.pin().is_none());
            (
                package.find_channel(choice.channel.as_deref())?,
                Some(range.ok_or(miss)?),
            )
        }
    };
    let can_be_named = is_dns_subdomain(&channel.name);
    if !can_be_named && package.channels.len() > 1 {
        output::warn(format_args!(
            "no ClusterExtension can name the channel {:?}, so this one follows all channels",
            channel.name
        ));
    }
    let from = args
        .from
        .as_ref()
        .map(|text| Installed::parse(text, &package, channel));
    let present = presence
        .and_then(|found| found.extension.clone())
        .unwrap_or_default();
    Ok(Extension {
        name: extension_name(&package.name),
        package: package.name.clone(),
        channels: Vec::from_iter(can_be_named.then(|| channel.name.clone())),
        versions,
        installed: present.installed.clone().or(from),
        ..present
    })
}

fn place_it(
    args: &Args,
    extension: &mut Extension,
    csv: &Csv,
    presence: Option<&Presence>,
) -> anyhow::Result<()> {
    let present = presence.and_then(|found| Some(&*found.extension.as_ref()?.namespace));
    let asked = args.choice.namespace.as_deref();
    if let Some((present, _)) = present
        .zip(asked)
        .filter(|(present, asked)| present != asked)
    {
        bail!(
            "the ClusterExtension {} is in the namespace {present}, which cannot change; leave out -n",
            extension.name
        );
    }
    extension.namespace = asked
        .or(present)
        .unwrap_or(csv.default_namespace(&extension.package))
        .to_owned();
    extension.watched = choice::only_watched(&args.choice.watch_namespace)?
        .or(extension.watched.take())
        .or(extension.own_namespace_if_needed(csv));
    Ok(())
}
