//! `olmcat subscribe`, which prints or applies the objects that make OLM install a package.

mod image;
mod v1;

use std::{process::ExitCode, time::Duration};

use anyhow::bail;
use clap::error::ErrorKind;

use self::image::Image;
use super::{
    choice::Choice,
    duration::duration,
    findings,
    kube::KubeFlags,
    output::{self, ObjectFormat},
    sources::{self, Sources},
};
use crate::{
    cluster::{self, InstallOptions},
    convert::subscription::{CatalogLocation, Installation, Pulling, deprecations},
    install::Placement,
    json::Decoded,
    kube::{Csv, OpenShiftVersion, is_dns_subdomain},
    runtime::block_on,
    source::Spec,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Where the cluster reaches the catalog's server [default: that of a grpc:// source]
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["image", "olm_v1"], value_parser = address)]
    address: Option<String>,
    /// The catalog's image, for OLM to run [default: that of a docker:// source]
    #[arg(long)]
    image: Option<String>,
    /// Have OLM look this often for a newer image under that tag, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "address")]
    poll: Option<Duration>,
    /// A Secret in the namespace, with which OLM v0 pulls the catalog and its bundles; may be repeated
    #[arg(long, value_name = "NAME", value_parser = secret, conflicts_with = "olm_v1")]
    pull_secret: Vec<String>,
    /// Install through OLM v1, as an account with the least rights that it takes. --version may then be a range
    #[arg(long)]
    olm_v1: bool,
    /// This version is installed already, so the rights must cover the upgrades from it
    #[arg(
        long,
        value_name = "VERSION_OR_CSV",
        requires = "olm_v1",
        conflicts_with = "apply"
    )]
    from: Option<String>,
    /// The cluster is this release of OpenShift, where webhooks need no cert-manager
    #[arg(long, value_name = "X.Y", requires = "olm_v1")]
    openshift: Option<OpenShiftVersion>,
    /// Apply the objects, and follow the install to its end
    #[arg(long)]
    apply: bool,
    /// With --apply, change an object that is there, and approve a plan that holds other Subscriptions' operators
    #[arg(long, requires = "apply")]
    force: bool,
    /// How long --apply waits
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    timeout: Duration,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP, conflicts_with = "apply")]
    output: ObjectFormat,
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    sources: Sources,
}

/// Parses the address at which a cluster reaches a server.
pub fn address(text: &str) -> Result<String, &'static str> {
    let text = text.strip_prefix("grpc://").unwrap_or(text);
    match text.parse::<http::uri::Authority>() {
        Ok(parsed) if parsed.port().is_some() && !parsed.host().is_empty() => Ok(text.to_owned()),
        _ => Err("write HOST:PORT, with an IPv6 address in brackets"),
    }
}

fn secret(text: &str) -> Result<String, &'static str> {
    let name = is_dns_subdomain(text).then(|| text.to_owned());
    name.ok_or("write the name of a Secret, in small letters, digits, `-` and `.`")
}

impl Args {
    fn install_options(&self) -> InstallOptions<'static> {
        InstallOptions {
            force: self.force,
            timeout: self.timeout,
            report: &|sentence| output::say(output::printable(sentence)),
        }
    }

    /// Without a flag, the cluster is sent to the source itself, if that is a server or an image.
    fn catalog_location(&self) -> Option<CatalogLocation<'_>> {
        if let Some(address) = &self.address {
            return Some(CatalogLocation::Address(address));
        }
        if let Some(image) = &self.image {
            let image = image.strip_prefix("docker://").unwrap_or(image);
            return Some(CatalogLocation::Image(image));
        }
        match &self.sources.sources[..] {
            [Spec::Server(address)] => Some(CatalogLocation::Address(address)),
            [Spec::Image(location)] => location.reference().map(CatalogLocation::Image),
            _ => None,
        }
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let usage = |message: &str| {
        let error = clap::Error::raw(ErrorKind::MissingRequiredArgument, format!("{message}\n"));
        Ok(output::usage(&error, 2))
    };
    let lacking = |flags| usage(&format!("say how the cluster gets the catalog: {flags}"));
    let is_in_minutes = |time: Duration| time.as_nanos().is_multiple_of(60_000_000_000);
    let (catalog, image) = match args.catalog_location() {
        Some(CatalogLocation::Image(image)) if args.poll.is_some() && image.contains('@') => {
            return usage(
                "an image that is named by its digest never changes; give a tag, or drop --poll",
            );
        }
        _ if args.olm_v1 && !args.poll.is_none_or(is_in_minutes) => {
            return usage("OLM v1 polls in whole minutes");
        }
        Some(CatalogLocation::Image(name)) => {
            let image = Image::check(args, name)?;
            if args.olm_v1 {
                return v1::run(args, &image);
            }
            (CatalogLocation::Image(name), Some(image))
        }
        _ if args.olm_v1 => return lacking("--image IMAGE, since OLM v1 reads only images"),
        _ if args.poll.is_some() => return lacking("--image IMAGE, since OLM polls only images"),
        Some(address) => (address, None),
        None => return lacking("--address HOST:PORT or --image IMAGE"),
    };
    let request = args.sources.request()?;
    let (package, channel, bundle) = args.choice.find(&request)?;
    if let Some(image) = &image {
        image.warn_if_lacking(args, &package.name, &bundle.name);
    }
    let csv = match package.csv_of(&bundle) {
        Some(csv) => Some(csv),
        None => package.csv_of(&sources::pull(&bundle.image, &request.source)?),
    };
    let Some(csv) = csv else {
        let name = &bundle.name;
        bail!("{name} has no CSV, so its install modes are not known")
    };
    let csv = csv.view::<Csv>();
    let namespace = args.choice.namespace(&package, &csv.value);
    let installation = Installation {
        catalog,
        pulling: Pulling {
            poll: args.poll,
            secrets: args.pull_secret.clone(),
            extract: image.and_then(|image| image.extract),
        },
        package: &package.name,
        channel: &channel,
        pinned: args.choice.version.is_some().then_some(&bundle.name),
        placement: Placement::new(csv, &namespace, &args.choice.watch_namespace)?,
    };
    let mut cautions = deprecations(
        &package,
        package.find_channel(Some(&channel))?,
        Some(&bundle),
    );
    cautions.extend(installation.cautions());
    cautions.iter().for_each(output::warn);
    if args.apply {
        return block_on(apply(args, &installation, csv));
    }
    output::objects(&installation.objects_to_print()?, args.output)?;
    Ok(ExitCode::SUCCESS)
}

async fn apply(
    args: &Args,
    installation: &Installation<'_>,
    csv: &Decoded<Csv>,
) -> anyhow::Result<ExitCode> {
    let cluster = args.kube.connect().await?;
    let problems = cluster::install(&cluster, installation, csv, args.install_options()).await?;
    findings::say(&problems);
    Ok(output::status(!problems.is_empty()))
}
