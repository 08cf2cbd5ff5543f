//! `olmcat list`: prints the packages of a catalog, or its channels, APIs or images.

use std::process::ExitCode;

use serde_json::json;

use super::{
    output::{self, Format},
    sources::{self, Sources},
    table,
};
use crate::{
    catalog::{
        Catalog, Package,
        listing::{self, PackageListing},
    },
    index::Index,
    load, wording,
};

#[derive(clap::Args)]
pub struct Args {
    /// Show this package's channels and bundles
    #[arg(long)]
    package: Option<String>,
    /// Show the packages that provide this API: a kind, a group, or group/version/Kind
    #[arg(long, visible_alias = "api", value_name = "API", conflicts_with_all = ["package", "images"])]
    provides: Option<String>,
    /// Show every image that a mirror needs, one on each line
    #[arg(long)]
    images: bool,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let request = args.sources.request()?;
    if let Some(name) = &args.package {
        let index = sources::load_package(&request, name)?;
        if args.images {
            print_images(&index, std::slice::from_ref(name), args.output)?;
        } else {
            print_package(&*index.find_package(name)?, args.output)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let index = sources::load(&request)?;
    load::refuse_empty(&index)?;
    match &args.provides {
        Some(api) => print_providers(&index, api, args.output)?,
        None if args.images => print_images(&index, &index.package_names()?, args.output)?,
        None => print_packages(&index, args.output)?,
    }
    if index.totals.losses > 0 {
        let errors = wording::count(index.totals.losses, "error");
        output::warn(format_args!(
            "{errors} left something out; `olmcat validate` explains"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Follows a name with each remark that applies, such as `stable (default)`.
fn with_remarks(name: &str, remarks: &[(bool, &str)]) -> String {
    let mut text = name.to_owned();
    for (applies, remark) in remarks {
        if *applies {
            text += &format!(" ({remark})");
        }
    }
    text
}

fn print_packages(index: &Index, format: Format) -> anyhow::Result<()> {
    let packages = index.overviews()?;
    if format == Format::Json {
        return output::json(&json!({"packages": packages}));
    }
    let headings = [
        "PACKAGE",
        "DEFAULT CHANNEL",
        "LATEST",
        "CHANNELS",
        "BUNDLES",
        "DISPLAY NAME",
    ];
    let rows = packages.into_iter().map(|package| {
        [
            with_remarks(&package.name, &[(package.deprecated, "deprecated")]),
            package.default_channel,
            package.version,
            package.channels.len().to_string(),
            package.bundles.to_string(),
            package.display_name,
        ]
    });
    output::data(|out| table::write(out, headings, rows))
}

fn print_package(package: &Package, format: Format) -> anyhow::Result<()> {
    let listing = PackageListing::new(package);
    if format == Format::Json {
        return output::json(&listing);
    }
    let channels = listing.channels.iter().map(|channel| {
        let remarks = [
            (channel.name == listing.default_channel, "default"),
            (channel.deprecation.is_some(), "deprecated"),
        ];
        [
            with_remarks(channel.name, &remarks),
            channel.head.to_owned(),
            channel.entries.len().to_string(),
        ]
    });
    let bundles = listing.bundles.iter().rev().map(|bundle| {
        [
            with_remarks(bundle.name, &[(bundle.deprecation.is_some(), "deprecated")]),
            bundle.version.to_string(),
            bundle.channels.join(", "),
        ]
    });
    output::data(|out| {
        table::write(out, ["CHANNEL", "HEAD", "BUNDLES"], channels)?;
        writeln!(out)?;
        table::write(out, ["BUNDLE", "VERSION", "CHANNELS"], bundles)
    })
}

fn print_providers(index: &Index, wanted: &str, format: Format) -> anyhow::Result<()> {
    let providers = listing::search_providers(index, &index.overviews()?, wanted)?;
    if format == Format::Json {
        return output::json(&json!({"providers": providers}));
    }
    let rows = providers
        .into_iter()
        .map(|provider| [provider.api, provider.package, provider.bundle]);
    output::data(|out| table::write(out, ["API", "PACKAGE", "LATEST PROVIDER"], rows))
}

fn print_images(index: &Index, packages: &[String], format: Format) -> anyhow::Result<()> {
    let images = listing::images(index, packages)?;
    if format == Format::Json {
        return output::json(&json!({"images": images}));
    }
    output::data(|out| {
        for image in &images {
            writeln!(out, "{}", output::printable(image))?;
        }
        Ok(())
    })
}
