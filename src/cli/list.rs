//! `olmcat list`

use std::{collections::BTreeSet, process::ExitCode};

use serde_json::{Value, json};

use super::{
    output::{self, Format},
    sources::{self, Sources},
    table,
};
use crate::{
    catalog::{Bundle, Gvk, Miss, Package, suggest},
    index::Index,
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
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if let Some(name) = &args.package {
        let package = args.sources.package(name, |_| false)?.0;
        if args.images {
            images([Ok(package)], args.output)
        } else {
            one(&package, args.output)
        }?;
        return Ok(ExitCode::SUCCESS);
    }
    let index = sources::load(&args.sources.request()?)?;
    sources::refuse_empty(&index)?;
    match &args.provides {
        Some(api) => providers(&index, api, args.output),
        None if args.images => images(
            index
                .names()?
                .iter()
                .map(|name| index.package(name, |_| false)),
            args.output,
        ),
        None => all(&index, args.output),
    }?;
    if index.totals.losses > 0 {
        output::warn(format_args!(
            "{} left something out; `olmcat validate` explains",
            suggest::count(index.totals.losses, "error")
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn mark(is_set: bool, text: &str) -> String {
    if is_set {
        format!(" ({text})")
    } else {
        String::new()
    }
}

fn all(index: &Index, format: Format) -> anyhow::Result<()> {
    let packages = index.overviews()?;
    if format == Format::Json {
        return output::json(&json!({"packages": packages}));
    }
    let rows = packages.into_iter().map(|package| {
        let counts = [package.channels.len(), package.bundles].map(|count| count.to_string());
        let [channels, bundles] = counts;
        [
            package.name + &mark(package.deprecated, "deprecated"),
            package.default_channel,
            package.version,
            channels,
            bundles,
            package.display_name,
        ]
    });
    output::data(|out| {
        table::write(
            out,
            [
                "PACKAGE",
                "DEFAULT CHANNEL",
                "LATEST",
                "CHANNELS",
                "BUNDLES",
                "DISPLAY NAME",
            ],
            rows,
        )
    })
}

fn one(package: &Package, format: Format) -> anyhow::Result<()> {
    let graphs: Vec<_> = package
        .channels
        .iter()
        .map(|channel| (channel, channel.graph()))
        .collect();
    let heads: Vec<&str> = graphs
        .iter()
        .map(|(_, graph)| graph.head().map_or("", |head| &head.name))
        .collect();
    let channels_of = |bundle: &Bundle| -> Vec<&str> {
        graphs
            .iter()
            .filter(|(_, graph)| graph.entry(&bundle.name).is_some())
            .map(|(channel, _)| &*channel.name)
            .collect()
    };
    if format == Format::Json {
        let channels = package.channels.iter().zip(&heads).map(|(channel, head)| {
            let entries = channel.entries.iter().map(|entry| json!({"name": entry.name, "replaces": entry.replaces, "skips": entry.skips, "skipRange": entry.skip_range}));
            json!({"name": channel.name, "head": head, "deprecation": channel.deprecation, "entries": entries.collect::<Value>()})
        });
        let bundles = package.bundles.iter().map(|bundle| {
            let apis: Value = bundle.provided_apis().map(|api| api.to_string()).collect();
            json!({"name": bundle.name, "version": bundle.version, "channels": channels_of(bundle), "image": bundle.image, "providedApis": apis, "deprecation": bundle.deprecation})
        });
        let (channels, bundles): (Value, Value) = (channels.collect(), bundles.collect());
        return output::json(
            &json!({"name": package.name, "defaultChannel": package.default_channel, "deprecation": package.deprecation, "channels": channels, "bundles": bundles}),
        );
    }
    let channels = package.channels.iter().zip(&heads).map(|(channel, head)| {
        let marks = mark(channel.name == package.default_channel, "default")
            + &mark(channel.deprecation.is_some(), "deprecated");
        [
            channel.name.clone() + &marks,
            (*head).to_owned(),
            channel.entries.len().to_string(),
        ]
    });
    let bundles = package.bundles.iter().rev().map(|bundle| {
        [
            bundle.name.clone() + &mark(bundle.deprecation.is_some(), "deprecated"),
            bundle.version.to_string(),
            channels_of(bundle).join(", "),
        ]
    });
    output::data(|out| {
        table::write(out, ["CHANNEL", "HEAD", "BUNDLES"], channels)?;
        writeln!(out)?;
        table::write(out, ["BUNDLE", "VERSION", "CHANNELS"], bundles)
    })
}

fn providers(index: &Index, wanted: &str, format: Format) -> anyhow::Result<()> {
    let matches = |api: &str| {
        let parts: Vec<&str> = api.split('/').collect();
        wanted
            .split('/')
            .all(|word| parts.iter().any(|part| part.eq_ignore_ascii_case(word)))
    };
    let (packages, mut rows) = (index.overviews()?, Vec::new());
    for overview in packages
        .iter()
        .filter(|overview| overview.provided_apis.iter().any(|api| matches(api)))
    {
        let (package, mut seen) = (
            index.package(&overview.name, |_| false)?,
            BTreeSet::<Gvk>::new(),
        );
        for bundle in package.bundles.iter().rev() {
            let apis = bundle
                .provided_apis()
                .filter(|api| matches(&api.to_string()) && seen.insert(api.clone()));
            rows.extend(
                apis.map(|api| [api.to_string(), package.name.clone(), bundle.name.clone()]),
            );
        }
    }
    if rows.is_empty() {
        let parts = packages
            .iter()
            .flat_map(|package| &package.provided_apis)
            .flat_map(|api| api.split('/'));
        return Err(Miss(format!(
            "no package provides {wanted:?}{}",
            suggest::hint(wanted, parts)
        ))
        .into());
    }
    rows.sort();
    match format {
        Format::Text => {
            output::data(|out| table::write(out, ["API", "PACKAGE", "LATEST PROVIDER"], rows))
        }
        Format::Json => {
            let providers: Value = rows
                .iter()
                .map(|[api, package, bundle]| json!({"api": api, "package": package, "bundle": bundle}))
                .collect();
            output::json(&json!({"providers": providers}))
        }
    }
}

fn images(
    packages: impl IntoIterator<Item = anyhow::Result<Package>>,
    format: Format,
) -> anyhow::Result<()> {
    let mut images = BTreeSet::new();
    for package in packages {
        for bundle in package?.bundles {
            images.extend(
                bundle
                    .related_images
                    .into_iter()
                    .map(|related| related.image)
                    .chain([bundle.image]),
            );
        }
    }
    images.remove("");
    match format {
        Format::Text => output::data(|out| {
            images
                .iter()
                .try_for_each(|image| writeln!(out, "{}", output::printable(image)))
        }),
        Format::Json => output::json(&json!({"images": images})),
    }
}
