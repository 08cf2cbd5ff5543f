//! Writes the cache that `opm serve --cache-dir` starts from, in its JSON format.
//!
//! With `extractContent` and a `cacheDir`, OLM copies that folder out of a catalog image and has its own
//! opm serve it. opm then exits unless the cache is there and has the digest of the catalog's files, so
//! an empty folder is not enough.

mod digest;

use std::{
    io::{self, BufWriter, Write},
    path::{Component, Path},
};

use fs_err as fs;
use serde_json::{Map, Value, json};

pub use self::digest::Modes;
use crate::{
    api,
    catalog::{Channel, Package, schema},
    disk::Staging,
    index::{self, Index},
};

/// opm takes a folder for a cache if it has these two.
const FILES: &str = "cache";
const DIGEST: &str = "digest";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Index(#[from] index::Error),
    /// opm names a file after each package, channel and bundle.
    #[error("opm's cache cannot hold a file named {0:?}")]
    Name(String),
    #[error("{0} is in the way of opm's cache, and is left as it is")]
    InTheWay(std::path::PathBuf),
}

/// Writes the cache of `index` into `folder`, in place of an earlier one. `configs` is the folder that
/// opm will be told to serve.
pub fn write(index: &Index, configs: &Path, folder: &Path, modes: Modes) -> Result<(), Error> {
    let (files, digest) = (folder.join(FILES), folder.join(DIGEST));
    if files.exists() != digest.exists() {
        return Err(Error::InTheWay(if files.exists() { files } else { digest }));
    }
    fs::create_dir_all(folder)?;
    let staging = Staging::inside(folder)?;
    let new = staging.root().join(FILES);
    let mut packages = Map::new();
    for name in index.names()? {
        let package = index.package_or_empty(&name)?;
        write_package(index, &package, &new)?;
        if package.is_served() {
            packages.insert(name, summary(&package));
        }
    }
    write_json(&new, "packages.json", &packages.into())?;
    let sum = digest::of(&[configs, &new], modes)?;
    staging.create(DIGEST)?.write_all(sum.as_bytes())?;

    // The earlier files go with the staging folder.
    let _ = fs::rename(&files, staging.root().join("earlier"));
    fs::rename(new, files)?;
    Ok(staging.put(DIGEST, &digest)?)
}

fn write_package(index: &Index, package: &Package, folder: &Path) -> Result<(), Error> {
    let name = &package.name;
    for channel in &package.channels {
        for entry in &channel.entries {
            let mut bundle = as_go_writes(index.message_of(name, &channel.name, &entry.name)?);
            bundle["replaces"] = json!(entry.replaces);
            bundle["skips"] = json!(entry.skips);
            let file = format!("{name}_{}_{}.json", channel.name, entry.name);
            write_json(folder, &file, &bundle)?;
        }
    }
    // opm answers no request for a blob with any other kind of name.
    let has_valid_name = name.is_empty() || schema::is_valid_key(name);
    for (number, blob) in package.custom.iter().enumerate() {
        if has_valid_name && schema::is_valid_key(&blob.schema) {
            let file = format!("metas/{}/{name}/{number:08}.json", blob.schema);
            write_json(folder, &file, &blob.value)?;
        }
    }
    Ok(())
}

fn write_json(folder: &Path, name: &str, value: &Value) -> Result<(), Error> {
    let path = folder.join(name);
    let mut parts = Path::new(name).components();
    if !parts.all(|part| matches!(part, Component::Normal(_))) || name.contains('\0') {
        return Err(Error::Name(name.to_owned()));
    }
    let made = fs::create_dir_all(path.parent().unwrap_or(folder));
    let mut file = match made.and_then(|()| fs::File::create_new(&path)) {
        Err(error) if is_about_name(&error) => return Err(Error::Name(name.to_owned())),
        outcome => BufWriter::new(outcome?),
    };
    serde_json::to_writer(&mut file, value).map_err(io::Error::from)?;
    Ok(file.flush()?)
}

fn is_about_name(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, InvalidFilename, NotADirectory};
    matches!(
        error.kind(),
        AlreadyExists | InvalidFilename | NotADirectory
    )
}

fn deprecation(message: Option<&String>) -> Value {
    json!(message.map(|message| json!({"message": message})))
}

/// What opm keeps in memory of a package. It serves neither the icon nor the description from here.
fn summary(package: &Package) -> Value {
    let channel_summary = |channel: &Channel| {
        let bundles = Map::from_iter(channel.entries.iter().map(|entry| {
            let bundle = json!({
                "package": package.name,
                "channel": channel.name,
                "name": entry.name,
                "replaces": entry.replaces,
                "skips": entry.skips,
            });
            (entry.name.clone(), bundle)
        }));
        let summary = json!({
            "Name": channel.name,
            "Head": channel.graph().head().map(|head| &head.name),
            "Bundles": bundles,
            "deprecation": deprecation(channel.deprecation.as_ref()),
        });
        (channel.name.clone(), summary)
    };
    json!({
        "name": package.name,
        "defaultChannel": package.default_channel,
        "Channels": Map::from_iter(package.channels.iter().map(channel_summary)),
        "deprecation": deprecation(package.deprecation.as_ref()),
    })
}

fn as_go_writes(bundle: api::Bundle) -> Value {
    let apis = |all: &[api::GroupVersionKind]| {
        let each = all.iter();
        Value::from_iter(
            each.map(|api| json!({"group": api.group, "version": api.version, "kind": api.kind})),
        )
    };
    let typed = |kind: &str, value: &str| json!({"type": kind, "value": value});
    let dependencies = bundle.dependencies.iter();
    let properties = bundle.properties.iter();
    json!({
        "csvName": bundle.csv_name,
        "packageName": bundle.package_name,
        "channelName": bundle.channel_name,
        "csvJson": bundle.csv_json,
        "object": bundle.object,
        "bundlePath": bundle.bundle_path,
        "providedApis": apis(&bundle.provided_apis),
        "requiredApis": apis(&bundle.required_apis),
        "version": bundle.version,
        "skipRange": bundle.skip_range,
        "dependencies": Value::from_iter(dependencies.map(|one| typed(&one.r#type, &one.value))),
        "properties": Value::from_iter(properties.map(|one| typed(&one.r#type, &one.value))),
        "deprecation": deprecation(bundle.deprecation.as_ref().map(|one| &one.message)),
    })
}
