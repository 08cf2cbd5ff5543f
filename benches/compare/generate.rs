//! Writes a synthetic file-based catalog that is shaped like a real one. Each package has two
//! channels. Each bundle has five APIs, and 10 KB of metadata that changes little between versions.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use fastrand::Rng;
use serde_json::{Value, json};

const VOCABULARY_WORDS: usize = 500;
const DESCRIPTION_WORDS: usize = 1400;
const APIS: usize = 5;

/// The size of a catalog.
#[derive(Clone, Copy)]
pub struct Shape {
    pub packages: usize,
    /// How many bundles each package has.
    pub versions: usize,
}

impl Shape {
    /// Writes a folder for each package. The same shape always gives the same bytes.
    pub fn write(self, folder: &Path) -> anyhow::Result<()> {
        let mut random = Rng::with_seed(50051);
        let word = |number: usize| (0..3 + number % 7).map(|_| random.lowercase()).collect();
        let vocabulary: Vec<String> = (0..VOCABULARY_WORDS).map(word).collect();
        for number in 0..self.packages {
            let package = format!("operator-{number}");
            let folder = folder.join(&package);
            fs_err::create_dir_all(&folder)?;
            let mut out = BufWriter::new(fs_err::File::create(folder.join("catalog.json"))?);
            self.write_package(&mut out, &package, &vocabulary, &mut random)?;
            out.flush()?;
        }
        Ok(())
    }

    fn write_package(
        self,
        out: &mut impl Write,
        package: &str,
        vocabulary: &[String],
        random: &mut Rng,
    ) -> anyhow::Result<()> {
        let blob = json!({"schema": "olm.package", "name": package, "defaultChannel": "stable"});
        writeln!(out, "{blob:#}")?;
        writeln!(out, "{:#}", channel(package, "fast", self.versions))?;
        let stable_versions = (self.versions * 4).div_ceil(5);
        writeln!(out, "{:#}", channel(package, "stable", stable_versions))?;

        let any_word = |_| vocabulary[random.usize(..vocabulary.len())].as_str();
        let mut words: Vec<&str> = (0..DESCRIPTION_WORDS).map(any_word).collect();
        for minor in 0..self.versions {
            // Two words change places from one version to the next.
            let first = random.usize(..DESCRIPTION_WORDS);
            let second = random.usize(..DESCRIPTION_WORDS);
            words.swap(first, second);
            let digest = format!("{:032x}{:032x}", random.u128(..), random.u128(..));
            let blob = bundle(package, minor, &words.join(" "), &digest);
            writeln!(out, "{blob:#}")?;
        }
        Ok(())
    }
}

fn bundle_name(package: &str, minor: usize) -> String {
    format!("{package}.v1.{minor}.0")
}

/// A channel of the package's lowest versions, in which each replaces the one before.
fn channel(package: &str, name: &str, versions: usize) -> Value {
    let entry = |minor: usize| {
        let replaces = match minor {
            0 => String::new(),
            _ => bundle_name(package, minor - 1),
        };
        json!({"name": bundle_name(package, minor), "replaces": replaces})
    };
    let entries: Value = (0..versions).map(entry).collect();
    json!({"schema": "olm.channel", "package": package, "name": name, "entries": entries})
}

fn bundle(package: &str, minor: usize, description: &str, digest: &str) -> Value {
    let group = format!("{package}.example.com");
    let mut properties = Vec::new();
    for number in 0..APIS {
        let api = json!({"group": group, "kind": format!("Kind{number}"), "version": "v1"});
        properties.push(json!({"type": "olm.gvk", "value": api}));
    }
    let identity = json!({"packageName": package, "version": format!("1.{minor}.0")});
    properties.push(json!({"type": "olm.package", "value": identity}));
    let metadata = json!({
        "displayName": package,
        "description": description,
        "provider": {"name": "Example"},
        "installModes": [{"type": "AllNamespaces", "supported": true}],
    });
    properties.push(json!({"type": "olm.csv.metadata", "value": metadata}));

    let image = format!("example.com/{package}@sha256:{digest}");
    json!({
        "schema": "olm.bundle",
        "package": package,
        "name": bundle_name(package, minor),
        "image": image,
        "properties": properties,
        "relatedImages": [{"name": "", "image": image}],
    })
}
