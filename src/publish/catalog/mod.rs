//! Writes an index as a file-based catalog: as one stream, or with a folder for each package.

mod present;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    convert::{fbc::Encoding, file_name},
    disk::{self, Destination, OutFolder, Report},
    document::to_yaml,
    index::{self, Index},
    load::{Edit, Request, each_blob},
    source,
};

/// Why a catalog cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The index cannot be read.
    #[error(transparent)]
    Index(#[from] index::Error),
    /// The stream takes no more, for example because its reader has gone.
    #[error(transparent)]
    Stream(io::Error),
    /// The file of one package cannot be written.
    #[error("cannot write package {name}")]
    Package {
        name: String,
        #[source]
        cause: io::Error,
    },
    /// What the folder holds already cannot be read, so clashes with it cannot be ruled out.
    #[error(transparent)]
    Present(#[from] source::Error),
    /// The files cannot be put in the folder, or the user has not allowed it.
    #[error(transparent)]
    Folder(#[from] disk::Error),
}

/// The two syntaxes that opm reads a file-based catalog in.
#[derive(Clone, Copy, Default)]
pub enum Syntax {
    #[default]
    Json,
    Yaml,
}

/// How the blobs are written.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub syntax: Syntax,
    /// How bundles that have an image describe themselves. With `None`, each stays as it is.
    pub encoding: Option<Encoding>,
}

/// For each package that was written, the schemas of its blobs.
type Written = BTreeMap<String, BTreeSet<String>>;

/// The one field that every blob has.
#[derive(Deserialize)]
struct AnyBlob<'a> {
    schema: &'a str,
}

impl Syntax {
    fn file_name(self) -> &'static str {
        match self {
            Self::Json => "catalog.json",
            Self::Yaml => "catalog.yaml",
        }
    }

    fn write(self, out: &mut dyn Write, blob: &Value) -> io::Result<()> {
        match self {
            Self::Json => {
                serde_json::to_writer_pretty(&mut *out, blob)?;
                writeln!(out)
            }
            Self::Yaml => write!(out, "---\n{}", to_yaml(blob)),
        }
    }
}

/// The folder of a package. The empty name stands for the blobs that belong to no package.
fn folder_name(package: &str) -> String {
    if package.is_empty() {
        "_custom".to_owned()
    } else {
        file_name(package)
    }
}

/// Writes every blob to `out`, one package after another.
pub fn write_stream(index: &Index, style: Style, out: &mut dyn Write) -> Result<(), Error> {
    let mut emit = |blob: &Value| style.syntax.write(out, blob).map_err(Error::Stream);
    for name in index.names()? {
        each_blob(index, &name, style.encoding, &mut |_, _| Ok(()), &mut emit)?;
    }
    Ok(())
}

/// Writes `index` to the user's folder. `request` is what it was built from, whose files are never replaced.
pub fn write_folder(
    index: &Index,
    request: &Request,
    style: Style,
    destination: Destination,
) -> Result<Report, Error> {
    let mut out = OutFolder::new(destination)?;
    let mut create = |path: &Path| out.create(path);
    let written = write_files::<Error>(index, style, &mut |_, _| Ok(()), &mut create)?;
    let present = present::survey(out.path(), &written)?;
    Ok(out.commit(present, || request.files())?)
}

/// Writes each package to the file that `create` makes for its path, after `edit` has seen its bundles.
pub(super) fn write_files<E: From<Error> + From<index::Error>>(
    index: &Index,
    style: Style,
    edit: Edit<E>,
    create: &mut dyn FnMut(&Path) -> io::Result<File>,
) -> Result<Written, E> {
    let mut written = Written::new();
    for name in index.names()? {
        let path = Path::new(&folder_name(&name)).join(style.syntax.file_name());
        let unwritable = |cause| Error::Package {
            name: name.clone(),
            cause,
        };
        // The file is made with the first blob, since a package that was left out has none.
        let mut file = None;
        let mut schemas = BTreeSet::new();
        each_blob(index, &name, style.encoding, edit, &mut |blob| {
            let out = match &mut file {
                Some(out) => out,
                None => file.insert(BufWriter::new(create(&path).map_err(unwritable)?)),
            };
            if let Ok(AnyBlob { schema }) = AnyBlob::deserialize(blob) {
                schemas.insert(schema.to_owned());
            }
            Ok(style.syntax.write(out, blob).map_err(unwritable)?)
        })?;
        if let Some(mut file) = file {
            file.flush().map_err(unwritable)?;
        }
        written.insert(name, schemas);
    }
    Ok(written)
}
