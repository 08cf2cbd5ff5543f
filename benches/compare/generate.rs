//! A synthetic file-based catalog, shaped like a real one: 10 KB of metadata for each bundle, which
//! changes little between versions, five APIs, and two channels.

use std::{
    fs,
    io::{BufWriter, Write},
    path::Path,
};

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Shape {
    pub packages: usize,
    pub versions: usize,
}

impl Shape {
    pub fn write(self, folder: &Path) -> anyhow::Result<()> {
        let mut random = fastrand::Rng::with_seed(50051);
        let words: Vec<String> = (0..500)
            .map(|i| (0..3 + i % 7).map(|_| random.lowercase()).collect())
            .collect();
        for package in (0..self.packages).map(|i| format!("operator-{i}")) {
            fs::create_dir_all(folder.join(&package))?;
            let mut out = BufWriter::new(fs::File::create(
                folder.join(&package).join("catalog.json"),
            )?);
            let name = |i: usize| format!("{package}.v1.{i}.0");
            writeln!(
                out,
                "{:#}",
                json!({"schema": "olm.package", "name": package, "defaultChannel": "stable"})
            )?;
            for (channel, count) in [
                ("fast", self.versions),
                ("stable", (self.versions * 4).div_ceil(5)),
            ] {
                let entries: Value = (0..count)
                    .map(|i| json!({"name": name(i), "replaces": i.checked_sub(1).map(name).unwrap_or_default()}))
                    .collect();
                writeln!(
                    out,
                    "{:#}",
                    json!({"schema": "olm.channel", "package": package, "name": channel, "entries": entries})
                )?;
            }
            let mut text: Vec<&str> = (0..1400)
                .map(|_| &*words[random.usize(..words.len())])
                .collect();
            for i in 0..self.versions {
                text.swap(random.usize(..1400), random.usize(..1400));
                let apis = (0..5).map(|kind| json!({"type": "olm.gvk", "value": {"group": format!("{package}.example.com"), "kind": format!("Kind{kind}"), "version": "v1"}}));
                let metadata = json!({"displayName": package, "description": text.join(" "), "provider": {"name": "Example"}, "installModes": [{"type": "AllNamespaces", "supported": true}]});
                let own = [
                    json!({"type": "olm.package", "value": {"packageName": package, "version": format!("1.{i}.0")}}),
                    json!({"type": "olm.csv.metadata", "value": metadata}),
                ];
                let image = format!(
                    "example.com/{package}@sha256:{:032x}{:032x}",
                    random.u128(..),
                    random.u128(..)
                );
                let properties: Value = apis.chain(own).collect();
                writeln!(
                    out,
                    "{:#}",
                    json!({"schema": "olm.bundle", "package": package, "name": name(i), "image": image, "properties": properties, "relatedImages": [{"name": "", "image": image}]})
                )?;
            }
            out.flush()?;
        }
        Ok(())
    }
}
