//! `olmcat image` builds the image of a catalog or of one bundle, and writes it to a registry or to disk.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{bail, ensure};
use serde_json::json;

use super::{
    findings,
    output::{self, Format},
    sources::{self, ChangeFlags, Sources},
};
use crate::{
    catalog::{Catalog, Payload},
    check,
    finding::Code,
    index::Index,
    oci::{self, Location, LocationError},
    publish::image::{self, Content, NameTemplate, Server},
    wording,
};

#[derive(clap::Args)]
pub struct Args {
    /// Where the image goes: docker://REGISTRY/NAME:TAG, oci:DIR[:TAG] or docker-archive:FILE[:NAME]
    #[arg(long = "out", visible_alias = "to", value_name = "TARGET", value_parser = Location::for_writing)]
    to: Location,
    /// Write the image of the one bundle in the sources, and no catalog
    #[arg(long, conflicts_with_all = ["bundle_image", "binary", "base"])]
    bundle: bool,
    /// Also push each inline bundle as an image, such as quay.io/acme/{package}-bundle:v{version}
    #[arg(long, value_name = "TEMPLATE")]
    bundle_image: Option<NameTemplate>,
    /// A static olmcat to put in the image; one for each platform [default: this one]
    #[arg(long, value_name = "FILE")]
    binary: Vec<PathBuf>,
    /// An image to build on. If it holds olmcat, no binary is added
    #[arg(long, value_name = "IMAGE", value_parser = parse_base)]
    base: Option<Location>,
    /// Leave out opm's cache, which only extractContent with a cacheDir and OLM's own opm needs
    #[arg(long, conflicts_with = "bundle")]
    no_opm_cache: bool,
    /// Build it even if errors leave something out, or opm would refuse it
    #[arg(long)]
    keep_going: bool,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    changes: ChangeFlags,
}

/// As in a Dockerfile, a name with no scheme is that of an image in a registry.
fn parse_base(text: &str) -> Result<Location, LocationError> {
    text.parse().or_else(|_| Location::in_registry(text))
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let options = args.sources.reading.options().registry;
    image::check_target(&args.to, &args.sources.sources)?;
    if args.bundle {
        return write_bundle(args, &options);
    }
    let server = prepare_server(args, &options)?;

    let request = args.changes.apply(args.sources.request()?)?;
    let index = sources::load(&request)?;
    let template = args.bundle_image.as_ref();
    // A bundle that gets an image of its own may have any size.
    sources::refuse_losses(&index, args.keep_going, |finding| {
        finding.code != Code::TooLarge || template.is_none()
    })?;
    refuse_what_opm_would(&index, args.keep_going)?;

    let content = sources::with_progress(|progress| {
        Content::new(&index, template, !args.no_opm_cache, &options, progress)
    })?;
    let digest = image::write(server, &content, &args.to, &options)?;
    let mut contents = index.totals.contents();
    if !content.bundle_images.is_empty() {
        let images = wording::count(content.bundle_images.len(), "bundle image");
        contents = format!("{contents}, and {images}");
    }
    print(args, &contents, &digest, &content.bundle_images)
}

fn write_bundle(args: &Args, options: &oci::Options) -> anyhow::Result<ExitCode> {
    let mut request = args.changes.apply(args.sources.request()?)?;
    request.changes.filter.without_dependencies = true;
    let index = sources::load(&request)?;
    sources::refuse_losses(&index, args.keep_going, |finding| {
        finding.code != Code::TooLarge
    })?;
    let packages = index.outlines()?;
    let bundles = packages.iter().flat_map(|package| {
        package
            .bundles
            .iter()
            .map(move |bundle| (package, &bundle.name))
    });
    let bundles = Vec::from_iter(bundles);
    let [(package, name)] = bundles[..] else {
        let names = wording::list(bundles.iter().map(|(_, name)| name));
        bail!(
            "the sources hold {names}; name one bundle's folder, or choose with --package NAME@VERSION"
        );
    };
    let bundle = index.whole_bundle(&package.name, name)?;
    ensure!(
        bundle.payload() == Payload::Objects,
        "the sources hold only the name of {name}'s image, {}; give that as the source",
        bundle.image
    );
    if let Some(finding) = check::size_as_image(&bundle) {
        findings::say([&finding]);
        ensure!(
            args.keep_going || !finding.is_error(),
            "OLM could not unpack it, so nothing was written; --keep-going writes it all the same"
        );
    }
    let digest = image::write_bundle(package, &bundle, &args.to, options)?;
    print(args, &format!("the bundle {name}"), &digest, &[])
}

fn prepare_server(args: &Args, options: &oci::Options) -> anyhow::Result<Server> {
    let server = match &args.base {
        Some(base) => Server::on_base(base, &args.binary, options)?,
        None => Server::from_scratch(&args.binary)?,
    };
    if !server.missing_architectures.is_empty() {
        output::warn(format_args!(
            "there is no binary for {}, so the image lacks that platform",
            server.missing_architectures.join(" or ")
        ));
    }
    Ok(server)
}

/// Prints the faults that would stop opm, and fails unless the user accepts them.
fn refuse_what_opm_would(index: &Index, keep_going: bool) -> anyhow::Result<()> {
    let faults = image::faults_that_stop_opm(index)?;
    if faults.is_empty() {
        return Ok(());
    }
    findings::say(&faults);
    let errors = wording::count(faults.len(), "error");
    ensure!(
        keep_going,
        "opm would refuse this catalog for {errors}, so nothing was written; --keep-going writes it all the same"
    );
    output::warn(format_args!(
        "olmcat will serve this image, but {errors} will make opm refuse its /configs"
    ));
    Ok(())
}

fn print(
    args: &Args,
    contents: &str,
    digest: &str,
    bundle_images: &[String],
) -> anyhow::Result<ExitCode> {
    let pinned = args.to.pinned(digest);
    if args.output == Format::Json {
        output::json(&json!({
            "target": args.to.to_string(),
            "digest": digest,
            "image": pinned,
            "bundleImages": bundle_images,
        }))?;
    } else {
        output::say(output::printable(&format!(
            "Wrote {} with {contents}",
            args.to
        )));
        output::data(|out| writeln!(out, "{}", pinned.as_deref().unwrap_or(digest)))?;
    }
    Ok(ExitCode::SUCCESS)
}
