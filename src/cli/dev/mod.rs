//! `olmcat dev` installs an operator in a cluster, and follows each save.

mod status;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::builder::NonEmptyStringValueParser;

use self::status::Status;
use super::{
    choice,
    duration::duration,
    findings,
    kube::KubeFlags,
    output,
    sources::{Reading, SOURCE_HELP},
    subscribe,
};
use crate::{
    cluster::dev::Link,
    dev::{self, Event, Hosting, Options, Repository, Subject},
    kube::{KubeVersion, Olm},
    load, plan,
    runtime::Runtime,
    source::{self, Spec},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "SOURCE", help = SOURCE_HELP, required_unless_present = "cleanup")]
    sources: Vec<Spec>,
    /// The package to install [default: that of --overlay, or else the only one]
    #[arg(long, value_parser = choice::namespace)]
    package: Option<String>,
    /// The channel to follow [default: the default channel, or else one that holds --overlay]
    #[arg(long)]
    channel: Option<String>,
    /// Where the operator runs [default: the one that it suggests, or else the package's name]
    #[arg(short, long, value_parser = choice::namespace)]
    namespace: Option<String>,
    /// What the operator watches [default: all namespaces if it can, or else its own]
    #[arg(long, value_name = "NAMESPACE", value_delimiter = ',', value_parser = choice::namespace)]
    watch_namespace: Vec<String>,
    /// Install this first, and then upgrade to the head
    #[arg(long, value_name = "VERSION_OR_CSV", value_parser = NonEmptyStringValueParser::new())]
    from: Option<String>,
    /// Put this bundle at the head of the channels that it declares
    #[arg(long, value_name = "BUNDLE")]
    overlay: Vec<Spec>,
    /// Rewrite CRDs and other objects to API versions that this Kubernetes release serves
    #[arg(long, value_name = "X.Y")]
    kube_version: Option<KubeVersion>,
    /// Send an edit even if it would fail
    #[arg(long)]
    force: bool,
    /// Print the operator's log on stdout
    #[arg(long)]
    logs: bool,
    /// Exit when the operator has succeeded or is stuck, and leave it installed
    #[arg(long, help_heading = ENDING)]
    once: bool,
    /// How long an install may take before it counts as stuck
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration, help_heading = ENDING)]
    timeout: Duration,
    /// Leave everything in the cluster on Ctrl-C
    #[arg(long, help_heading = ENDING)]
    keep: bool,
    /// Clean up the CRDs that dev has made too, and with them every custom resource
    #[arg(long, conflicts_with_all = ["keep", "once"], help_heading = ENDING)]
    delete_crds: bool,
    /// Only remove what an earlier run has left; CRDs too only with --delete-crds
    #[arg(long, conflicts_with = "keep", help_heading = ENDING)]
    cleanup: bool,
    /// An image with busybox's tools, for the pod that serves the catalog
    #[arg(long, value_name = "IMAGE", default_value = "busybox:1.37", value_parser = NonEmptyStringValueParser::new(), help_heading = SERVING)]
    pod_image: String,
    /// A static olmcat for that pod; one for each platform [default: this one]
    #[arg(long, value_name = "FILE", help_heading = SERVING)]
    binary: Vec<PathBuf>,
    /// Serve from this machine instead, which the cluster reaches here
    #[arg(long, value_name = "HOST:PORT", value_parser = subscribe::address, help_heading = SERVING)]
    address: Option<String>,
    /// Where to listen then [default: the port of --address on every interface]
    #[arg(long, value_name = "ADDR", requires = "address", help_heading = SERVING)]
    listen: Option<String>,
    /// Install through OLM v1, which takes only images
    #[arg(long, conflicts_with_all = ["pod_image", "binary", "address"], help_heading = UNDER_V1)]
    olm_v1: bool,
    /// Push the bundles and the catalog here, with tags that start with olmcat-dev-
    #[arg(long, value_name = "HOST[/REPOSITORY]", requires = "olm_v1", help_heading = UNDER_V1)]
    registry: Option<Repository>,
    /// The same place, as the cluster's pods reach it [default: that of --registry]
    #[arg(long, value_name = "HOST[/REPOSITORY]", requires = "registry", help_heading = UNDER_V1)]
    registry_in_cluster: Option<Repository>,
    #[command(flatten, next_help_heading = "The cluster")]
    kube: KubeFlags,
    #[command(flatten)]
    reading: Reading,
}

const ENDING: &str = "Ending";
const UNDER_V1: &str = "OLM v1";
const SERVING: &str = "Serving the catalog";

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let has_worked = Runtime::with(|runtime| {
        let connect = || {
            let KubeFlags {
                kubeconfig,
                context,
            } = &args.kube;
            runtime.block_on(Link::connect(kubeconfig.clone(), context.clone()))
        };
        let status = Status::default();
        let tell = |event: Event| status.show(event);
        if args.cleanup {
            let (namespace, package) = (args.namespace.as_deref(), args.package_to_clean()?);
            let work = dev::clean_up_after_others(
                connect()?,
                namespace,
                package.as_deref(),
                args.delete_crds,
                &tell,
            );
            runtime.block_on(work)?;
            return anyhow::Ok(true);
        }
        if args.olm_v1 {
            anyhow::ensure!(
                args.registry.is_some(),
                "OLM v1 takes only images; name a place for them with --registry"
            );
            plan::only_watched(&args.watch_namespace)?;
        }
        let subject = args.subject()?;
        Ok(dev::run(
            runtime,
            connect()?,
            subject,
            args.hosting(),
            args.options(),
            &tell,
        )?)
    });
    if let Err(error) = &has_worked
        && let Some(dev::Error::NoPackage(causes)) = error.downcast_ref()
    {
        findings::say(causes);
    }
    Ok(output::status(!has_worked?))
}

impl Args {
    fn subject(&self) -> anyhow::Result<Subject> {
        let source = source::Options {
            pins_images: true,
            ..self.reading.options()
        };
        let mut request = load::Request {
            roots: load::open(&self.sources, &source)?,
            source,
            ..load::Request::default()
        };
        request.changes.overlays = load::open(&self.overlay, &request.source)?;
        request.changes.kube_version = self.kube_version;
        Ok(Subject {
            request,
            olm: if self.olm_v1 { Olm::V1 } else { Olm::V0 },
            package: self.package.clone(),
            channel: self.channel.clone(),
            namespace: self.namespace.clone(),
            watched: self.watch_namespace.clone(),
            from: self.from.clone(),
        })
    }

    /// Sources only say which package is meant, so that `--cleanup` can be added to the last command.
    fn package_to_clean(&self) -> anyhow::Result<Option<String>> {
        if self.package.is_some() || self.sources.is_empty() {
            return Ok(self.package.clone());
        }
        let subject = self.subject()?;
        let inventory = load::with_workers(|| subject.request.inventory())??;
        Ok(Some(subject.find_package(&inventory)?))
    }

    fn hosting(&self) -> Hosting {
        if let Some(target) = self.registry.clone() {
            let seen_as = self.registry_in_cluster.clone();
            return Hosting::Registry { target, seen_as };
        }
        let Some(address) = &self.address else {
            return Hosting::Pod {
                image: self.pod_image.trim_start_matches("docker://").to_owned(),
                binaries: self.binary.clone(),
            };
        };
        let port = address.rsplit(':').next().unwrap_or_default();
        Hosting::Here {
            address: address.clone(),
            listen: self.listen.clone().unwrap_or_else(|| format!(":{port}")),
        }
    }

    fn options(&self) -> Options {
        Options {
            force: self.force,
            shows_logs: self.logs,
            once: self.once,
            keeps: self.keep,
            deletes_crds: self.delete_crds,
            timeout: self.timeout,
        }
    }
}
