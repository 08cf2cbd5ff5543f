//! `olmcat image`

mod bundles;
mod server;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use serde_json::json;

use self::bundles::Template;
use super::{
    findings,
    output::{self, Format},
    render::{self, Syntax},
    sources::{self, ChangeFlags, Sources},
};
use crate::{
    catalog::{Code, suggest},
    convert::fbc::Encoding,
    index::Index,
    load::{Build, Request},
    oci::{Built, Layer, LayerWriter, Location, Remote},
    source::{Root, Spec},
};

#[derive(clap::Args)]
pub struct Args {
    /// docker://REGISTRY/NAME:TAG, oci:DIR[:TAG] or docker-archive:FILE[:NAME]
    #[arg(long, value_name = "TARGET")]
    to: Location,
    /// Also push each inline bundle as an image, such as quay.io/acme/{package}-bundle:v{version}
    #[arg(long, value_name = "TEMPLATE")]
    bundle_image: Option<Template>,
    /// A static olmcat to put in the image; one for each platform [default: this one]
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    /// An image to build on. If it holds olmcat, no binary is added
    #[arg(long, value_name = "IMAGE", value_parser = base)]
    base: Option<Location>,
    /// Build it even if errors leave something out, or opm would refuse it
    #[arg(long)]
    keep_going: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    changes: ChangeFlags,
}

/// As in a Dockerfile, a bare name is in a registry.
fn base(text: &str) -> Result<Location, String> {
    text.parse().or_else(|_| format!("docker://{text}").parse())
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let options = args.sources.reading.options().registry;
    let servers = server::prepare(&args.binary, args.base.as_ref(), &options)?;
    let index = sources::load(&args.changes.apply(args.sources.request()?)?)?;
    let is_moot = |code| code == Code::TooLarge && args.bundle_image.is_some();
    sources::refuse_losses(&index, args.keep_going, |finding| !is_moot(finding.code))?;
    refuse_what_opm_would(&index, args.keep_going)?;

    let staging = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (configs, mut publisher) = (
        staging.path().join("configs"),
        bundles::Publisher::new(args.bundle_image.as_ref(), &options, &index)?,
    );
    let encoding = args.bundle_image.is_some().then_some(Encoding::CsvMetadata);
    render::write_folders(
        &index,
        &configs,
        Syntax::Json,
        encoding,
        &mut |package, bundle| publisher.publish(package, bundle),
    )?;
    let catalog = catalog_layer(staging.path())?;
    let platforms = servers.into_iter().map(|(platform, layers, settings)| {
        (platform, [layers, vec![catalog.clone()]].concat(), settings)
    });
    let image = Built::new(platforms.collect());
    Remote::open(&args.to, &options)
        .and_then(|remote| remote.push(&image))
        .with_context(|| format!("cannot write {}", args.to))?;

    let pinned = args.to.pinned(image.digest());
    if args.output == Format::Json {
        output::json(
            &json!({"target": args.to.to_string(), "digest": image.digest(), "image": pinned, "bundleImages": publisher.pushed}),
        )?;
    } else {
        let bundles = if publisher.pushed.is_empty() {
            String::new()
        } else {
            format!(
                ", and {}",
                suggest::count(publisher.pushed.len(), "bundle image")
            )
        };
        output::say(format_args!(
            "Wrote {} with {}{bundles}",
            args.to,
            sources::contents(&index)
        ));
        output::data(|out| writeln!(out, "{}", pinned.as_deref().unwrap_or(image.digest())))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// opm, OLM v1 and mirroring tools read `/configs`, and one such fault stops them.
fn refuse_what_opm_would(index: &Index, keep_going: bool) -> anyhow::Result<()> {
    let mut refused = index.findings()?;
    refused.retain(|finding| finding.stops_opm && !finding.left_out);
    findings::say(&refused);
    let errors = suggest::count(refused.len(), "error");
    ensure!(
        refused.is_empty() || keep_going,
        "opm would refuse this catalog for {errors}, so nothing was written; --keep-going writes it all the same"
    );
    if !refused.is_empty() {
        output::warn(format_args!(
            "olmcat will serve this image, but {errors} will make opm refuse its /configs"
        ));
    }
    Ok(())
}

/// `staging` holds `configs`. The index is built from there, so the two cannot differ.
fn catalog_layer(staging: &std::path::Path) -> anyhow::Result<Layer> {
    let configs = Spec::Labelled {
        path: staging.join("configs"),
        label: server::CONFIGS.to_owned(),
    };
    let request = Request {
        roots: vec![Root::open(&configs, &Default::default())?],
        ..Request::default()
    };
    let out = staging.join(server::INDEX.trim_start_matches('/'));
    sources::run(Build {
        out: Some(&out),
        is_portable: true,
        ..Build::new(&request)
    })?
    .index
    .persist()?;
    let mut layer = LayerWriter::new()?;
    for folder in ["catalog", "configs"] {
        layer.tree(folder, &staging.join(folder))?;
    }
    Ok(layer.finish()?)
}
