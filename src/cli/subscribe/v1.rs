//! `olmcat subscribe --olm-v1`.

use std::process::ExitCode;

use anyhow::bail;

use super::{Args, image::Image};
use crate::{
    catalog::{Catalog, Catalogs},
    cli::{catalogs::OpenCatalogs, findings, output, sources::Sources},
    cluster::{self, Cluster, Presence},
    convert::{extension::Setup, outlook::Outlook},
    kube::OpenShiftVersion,
    load,
    plan::Wish,
    runtime::Runtime,
};

pub fn run(args: &Args, image: &Image) -> anyhow::Result<ExitCode> {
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
    let Some(outlook) = load::with_workers(|| look_ahead(args, presence))?? else {
        return Ok(ExitCode::FAILURE);
    };
    if args.apply && !args.force && outlook.deletes_crd {
        bail!("the upgrade would delete a CRD, so nothing was changed; --force lets it");
    }
    image.warn_if_lacking(args, &args.choice.package, &outlook.goal);
    outlook.cautions.iter().for_each(output::warn);
    let setup = Setup {
        image: image.name,
        poll_minutes: args.poll.map(|time| time.as_secs() / 60),
        extension: &outlook.extension,
        rights: &outlook.rights,
    };
    let Some((cluster, _)) = &live else {
        output::objects(&setup.objects(), args.output)?;
        return Ok(ExitCode::SUCCESS);
    };
    let problems = runtime.block_on(cluster::install_extension(
        cluster,
        &setup,
        &outlook.goal,
        args.install_options(),
    ))?;
    findings::say(&problems);
    Ok(output::status(!problems.is_empty()))
}

/// There is no outlook if OLM would not even make the first step. The reasons have then been said.
fn look_ahead(args: &Args, presence: Option<&Presence>) -> anyhow::Result<Option<Outlook>> {
    let (Sources { sources, reading }, choice) = (&args.sources, &args.choice);
    let release = args.openshift.map(OpenShiftVersion::kubernetes);
    let open = OpenCatalogs::open(sources, &[], reading, release, true)?;
    let (_, own) = &open.0[0];
    let present = own.outline(&choice.package)?.map(|_| &*choice.package);
    let losses = own.findings_of_readers(present)?;
    findings::say(losses.iter().filter(|finding| finding.left_out));

    let wish = Wish {
        package: &choice.package,
        channels: choice.channel.as_slice(),
        version: choice.version.as_deref(),
        from: args.from.as_deref(),
        is_self_certified: false,
        namespace: choice.namespace.as_deref(),
        watched: &choice.watch_namespace,
    };
    let mut target = Outlook::target(args.openshift, args.image.is_some());
    if presence.is_some_and(|found| found.is_openshift) {
        target.openshift = Some(OpenShiftVersion::built_on(target.release()));
    }
    let present = presence.and_then(|found| found.extension.as_ref());
    let mut outcome = Outlook::new(&wish, &Catalogs::new(open.members()), &target, present)?;
    let told = match &mut outcome {
        Ok(outlook) => &mut outlook.warnings,
        Err(obstacles) => obstacles,
    };
    own.locate(told)?;
    findings::say(&*told);
    Ok(outcome.ok())
}
