//! `olmcat subscribe`

use std::{process::ExitCode, time::Duration};

use anyhow::bail;

use super::{
    choice::Choice,
    duration::duration,
    findings,
    kube::KubeFlags,
    output::{self, ObjectFormat},
    sources::Sources,
};
use crate::{
    cluster,
    convert::{
        subscription::{Catalog, Subscription},
        to_plain::Placement,
    },
    load::pull_bundle,
    runtime::block_on,
    source::Spec,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Where the cluster reaches the catalog's server [default: that of a grpc:// source]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "image", value_parser = address)]
    address: Option<String>,
    /// The catalog's image, for OLM to run [default: that of a docker:// source]
    #[arg(long)]
    image: Option<String>,
    /// Apply the objects, and follow the install to its end
    #[arg(long)]
    apply: bool,
    /// How long --apply waits
    #[arg(long, default_value = "5m", value_parser = duration)]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t, conflicts_with = "apply")]
    output: ObjectFormat,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    sources: Sources,
}

fn address(text: &str) -> Result<String, &'static str> {
    let text = text.strip_prefix("grpc://").unwrap_or(text);
    let is_valid = text
        .parse::<http::uri::Authority>()
        .is_ok_and(|found| found.port().is_some() && !found.host().is_empty());
    is_valid
        .then(|| text.to_owned())
        .ok_or("write HOST:PORT, with an IPv6 address in brackets")
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let catalog = match (&args.address, &args.image, &args.sources.sources[..]) {
        (Some(address), ..) | (None, None, [Spec::Server(address)]) => Catalog::Address(address),
        (_, Some(image), _) => Catalog::Image(image.strip_prefix("docker://").unwrap_or(image)),
        (.., [Spec::Image(location)]) if location.reference().is_some() => {
            Catalog::Image(location.reference().unwrap_or_default())
        }
        _ => {
            let error = clap::Error::raw(
                clap::error::ErrorKind::MissingRequiredArgument,
                "say how the cluster gets the catalog: --address HOST:PORT or --image IMAGE\n",
            );
            return Ok(output::usage(&error, 2));
        }
    };
    let (package, channel, bundle) = args.choice.find(&args.sources)?;
    let csv = match package.csv_of(&bundle) {
        Some(csv) => Some(csv),
        None => package.csv_of(&pull_bundle(&bundle.image, &args.sources.reading.options())?.1),
    };
    let Some(csv) = csv else {
        bail!(
            "{} has no CSV, so its install modes are not known",
            bundle.name
        )
    };
    let namespace = args.choice.namespace(&package, csv.outline());
    let subscription = Subscription {
        catalog,
        package: &package.name,
        channel: &channel,
        pinned: args.choice.version.as_ref().map(|_| &*bundle.name),
        placement: Placement::new(csv.outline(), &namespace, &args.choice.watch_namespace)?,
    };
    if subscription.pinned.is_some() {
        output::warn(format_args!(
            "a version is pinned by manual approval, which holds back every operator in namespace {namespace}"
        ));
    }
    if matches!(subscription.catalog, Catalog::Address(address) if !address.ends_with(":50051")) {
        output::warn(
            "where OLM's NetworkPolicy is enforced, it reaches catalogs only on port 50051",
        );
    }
    if !args.apply {
        return output::objects(&subscription.objects(), args.output).map(|()| ExitCode::SUCCESS);
    }
    let report = |text: String| output::say(output::printable(&text));
    let problems = block_on(async {
        cluster::install(
            &args.kube.connect().await?,
            &subscription,
            csv.outline(),
            args.timeout,
            report,
        )
        .await
    })?;
    findings::say(&problems);
    Ok(output::status(!problems.is_empty()))
}
