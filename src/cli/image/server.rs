//! The part of a catalog image that serves: the same in every image of one olmcat, so registries share it.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};

use crate::{
    catalog::{ValueExt, annotation},
    oci::{self, Binary, Files, Layer, LayerWriter, Location, Platform, Remote},
};

pub const CONFIGS: &str = "/configs";
pub const INDEX: &str = "/catalog/index.db";
/// OLM's probes run the first; existing pod specs run the others.
const OTHER_NAMES: [&str; 3] = ["grpc_health_probe", "opm", "registry-server"];

const HOW: &str = "give a static Linux build with --binary (RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --target x86_64-unknown-linux-gnu), or an olmcat image with --base";

/// For each platform, its layers and settings.
pub fn prepare(
    paths: &[PathBuf],
    base: Option<&Location>,
    options: &oci::Options,
) -> anyhow::Result<Vec<(Platform, Vec<Layer>, Value)>> {
    let Some(base) = base else {
        let alone = |binary: Binary| {
            Ok((
                binary.platform.clone(),
                vec![layer(&binary, "bin", true)?],
                settings(&Value::Null),
            ))
        };
        return binaries(paths)?.into_iter().map(alone).collect();
    };
    let read = || {
        let remote = Remote::open(base, options)?;
        let images = remote
            .images()?
            .into_iter()
            .map(|image| Ok((remote.layers(&image)?, image.config)));
        images.collect::<anyhow::Result<Vec<_>>>()
    };
    let failure = || format!("cannot read the base, {base}");
    // This program need not be static if the base holds olmcat, so a failure counts only where one is needed.
    let (mut platforms, mut lacking, binaries) =
        (Vec::new(), Vec::new(), LazyCell::new(|| binaries(paths)));
    for (mut layers, config) in read().with_context(failure)? {
        let (platform, files) = (
            Platform::of(&config),
            Files::of(&layers).with_context(failure)?,
        );
        ensure!(
            !files.exists(CONFIGS),
            "{base} already holds a catalog in {CONFIGS}; build on an image without one"
        );
        if !paths.is_empty()
            || !["olmcat", OTHER_NAMES[0]]
                .iter()
                .all(|name| files.exists(&format!("/bin/{name}")))
        {
            let binaries = binaries.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let Some(binary) = binaries
                .iter()
                .find(|binary| binary.platform.architecture == platform.architecture)
            else {
                lacking.push(platform.architecture);
                continue;
            };
            // `/bin` is often a link, which a folder of that name would replace.
            layers.push(layer(
                binary,
                &files.resolve("/bin").unwrap_or_default().join("/"),
                !files.exists("/tmp"),
            )?);
        }
        platforms.push((platform, layers, settings(&config["config"])));
    }
    ensure!(
        !platforms.is_empty(),
        "{base} holds no olmcat, and there is no binary for {}; {HOW}",
        lacking.join(" or ")
    );
    if !lacking.is_empty() {
        crate::cli::output::warn(format_args!(
            "there is no binary for {}, so the image lacks that platform",
            lacking.join(" or ")
        ));
    }
    Ok(platforms)
}

fn binaries(paths: &[PathBuf]) -> anyhow::Result<Vec<Binary>> {
    let own = if paths.is_empty() {
        vec![std::env::current_exe().context("cannot find this program's file")?]
    } else {
        Vec::new()
    };
    let mut binaries: Vec<Binary> = Vec::new();
    for path in paths.iter().chain(&own) {
        let binary = checked(path).map_err(|cause| {
            anyhow!(
                "{} would not start in the image: {cause:#}; {HOW}",
                path.display()
            )
        })?;
        ensure!(
            binaries
                .iter()
                .all(|other| other.platform != binary.platform),
            "two binaries are for {}",
            binary.platform.architecture
        );
        binaries.push(binary);
    }
    Ok(binaries)
}

fn checked(path: &Path) -> anyhow::Result<Binary> {
    let binary = Binary::read(path)?;
    // Every build of olmcat holds its own schema.
    ensure!(
        memchr::memmem::find(&binary.bytes, b"CREATE INDEX bundles_by_package").is_some(),
        "it is not olmcat"
    );
    Ok(binary)
}

fn layer(binary: &Binary, folder: &str, adds_tmp: bool) -> anyhow::Result<Layer> {
    let mut layer = LayerWriter::new()?;
    layer.folder(folder, 0o755)?;
    layer.file(
        &format!("{folder}/olmcat"),
        0o755,
        binary.bytes.len() as u64,
        &binary.bytes[..],
    )?;
    OTHER_NAMES
        .iter()
        .try_for_each(|name| layer.link(&format!("{folder}/{name}"), "olmcat"))?;
    if adds_tmp {
        layer.folder("tmp", 0o1777)?;
    }
    Ok(layer.finish()?)
}

/// The user, port and command are those of the Dockerfile.
fn settings(base: &Value) -> Value {
    let mut environment: Vec<String> = base["Env"]
        .items()
        .iter()
        .map(|item| item.text().to_owned())
        .filter(|item| !item.starts_with("OLMCAT_SOURCE="))
        .collect();
    match environment
        .iter_mut()
        .find(|item| item.starts_with("PATH="))
    {
        Some(path) if path.split(['=', ':']).any(|folder| folder == "/bin") => {}
        Some(path) => path.push_str(":/bin"),
        None => environment.push("PATH=/bin".to_owned()),
    }
    environment.push(format!("OLMCAT_SOURCE={INDEX}"));
    let mut labels = base["Labels"].as_object().cloned().unwrap_or_default();
    labels.insert(annotation::CONFIGS.into(), CONFIGS.into());
    json!({"User": "1001", "ExposedPorts": {"50051/tcp": {}}, "Env": environment, "Entrypoint": ["/bin/olmcat"], "Cmd": ["serve"], "Labels": labels})
}
