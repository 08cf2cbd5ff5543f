//! Looks at what a folder holds before a catalog is put in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::{Syntax, Written, folder_name};
use crate::{
    catalog::schema,
    disk::{Clash, Present},
    document::{self, Scalars},
    publish::{entries, text_of},
    source::{self, PackageSource, Root, Spec},
};

/// Finds olmcat's earlier output in `folder`, and the files there that conflict with what was `written`.
pub fn survey(folder: &Path, written: &Written) -> Result<Present, source::Error> {
    let mut present = Present::default();
    if !folder.is_dir() {
        return Ok(present);
    }
    present.own_output = own_output(folder);

    let options = source::Options::default();
    let root = Root::open(&Spec::Path(folder.to_owned()), &options)?;
    let found = source::discover(&[root], &options, &|_| Ok(Default::default()))?;
    for package in &found.package_sources {
        present.clashes.extend(repetitions(package, written));
        present.irreplaceable.extend(losses(package, written));
    }
    Ok(present)
}

fn has_blob(written: &Written, package: &str, schema: &str) -> bool {
    let schemas = written.get(package);
    schemas.is_some_and(|schemas| schemas.contains(schema))
}

/// The files that hold what was `written` of this package too. opm would refuse the whole catalog for one.
fn repetitions(package: &PackageSource, written: &Written) -> Vec<Clash> {
    let name = &package.name;
    let mut repeated = BTreeMap::new();
    if has_blob(written, name, schema::DEPRECATIONS) {
        for (schema, path) in package.blobs() {
            if schema == schema::DEPRECATIONS {
                repeated.insert(path, "deprecations of package");
            }
        }
    }
    if has_blob(written, name, schema::PACKAGE) {
        for path in package.declaring_files() {
            repeated.insert(path, "package");
        }
    }
    let clash = |(path, what): (&Path, &str)| Clash {
        path: path.to_owned(),
        reason: format!("also holds {what} {name}"),
    };
    repeated.into_iter().map(clash).collect()
}

/// The files that hold a part of this package which was not `written`, and would be lost with them.
fn losses(package: &PackageSource, written: &Written) -> Vec<Clash> {
    let name = &package.name;
    let mut losses = Vec::new();
    for (schema, path) in package.blobs() {
        // The blobs that name no package share one file, whichever source they came from.
        let lost = if name.is_empty() && !has_blob(written, name, schema) {
            format!("a blob of schema {schema}")
        } else if !written.contains_key(name) {
            format!("package {name}")
        } else {
            continue;
        };
        losses.push(Clash {
            path: path.to_owned(),
            reason: format!("holds {lost}, which would be lost"),
        });
    }
    losses
}

fn own_output(folder: &Path) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    for package in entries(folder) {
        if package.is_symlink() {
            continue;
        }
        for syntax in [Syntax::Json, Syntax::Yaml] {
            candidates.push((package.join(syntax.file_name()), syntax));
        }
    }
    candidates
        .into_par_iter()
        .filter(|(path, syntax)| is_own_output(path, *syntax))
        .map(|(path, _)| path)
        .collect()
}

/// Whether the file holds just its folder's package, in just the way that olmcat would write it.
///
/// Comments, another order or another layout show that someone else has written it.
fn is_own_output(path: &Path, syntax: Syntax) -> bool {
    let Some(text) = text_of(path) else {
        return false;
    };
    let mut rewritten = Vec::new();
    for part in document::parts(&text) {
        let Ok(Some(document)) = part.parse(Scalars::Typed) else {
            return false;
        };
        let blob = document.json.to_value();
        let head = &document.json.view::<BlobHead>().value;
        let folder = folder_name(head.package());
        let is_in_its_folder = path.parent().is_some_and(|parent| parent.ends_with(folder));
        let is_in_order = !rewritten.is_empty() || may_come_first(head, &blob);
        if head.schema.is_empty() || !is_in_its_folder || !is_in_order {
            return false;
        }
        if syntax.write(&mut rewritten, &blob).is_err() {
            return false;
        }
    }
    !text.is_empty() && rewritten == text.as_bytes()
}

/// olmcat starts a package's file with its `olm.package` blob, and that blob with the key `schema`.
fn may_come_first(head: &BlobHead, blob: &Value) -> bool {
    if head.package().is_empty() {
        return true;
    }
    let first_key = blob.as_object().and_then(|fields| fields.keys().next());
    head.schema == schema::PACKAGE && first_key.is_some_and(|key| key == "schema")
}

/// The fields that say what a blob is, and whose it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct BlobHead {
    schema: String,
    name: String,
    package: String,
}

impl BlobHead {
    /// The package that the blob belongs to. It is empty if there is none.
    fn package(&self) -> &str {
        if self.schema == schema::PACKAGE {
            &self.name
        } else {
            &self.package
        }
    }
}
