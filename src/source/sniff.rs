//! Tells the format of a loose file by its content. It reads the file as a stream, and parses little.

use std::{io, ops::ControlFlow, sync::Arc};

use super::{
    fbc::{self, Blob},
    file::{File, unreadable},
};
use crate::{
    document::{self, Cuts, Part, Scalars},
    finding::{Code, Finding, Span},
    kube::kinds,
};

/// What a file turned out to hold.
pub enum Content {
    /// A file-based catalog, or a part of one.
    Fbc(fbc::Scan),
    /// The file that declares package manifests, with the package's name and the document that holds it.
    PackageFile(String, Span),
    /// A ClusterServiceVersion, perhaps among other objects.
    Csv,
    /// A catalog template.
    Template,
    OpmIndex,
    OlmcatIndex,
    /// Text that may hold Kubernetes objects.
    Other,
    /// Prose, code or binary data.
    Irrelevant,
    /// The file cannot be read, or it is a broken package file.
    Unreadable(Box<Finding>),
}

/// Files with these extensions often quote catalog content, or are made into it by some other tool.
const NEVER_CONTENT: [&str; 16] = [
    "md", "adoc", "rst", "txt", "html", "go", "py", "rs", "sh", "in", "j2", "tpl", "tmpl",
    "gotmpl", "patch", "diff",
];

/// Tells what `file` holds. `is_source` says that the user gave this very file, so its name does not count.
pub fn sniff(file: &Arc<File>, is_source: bool) -> Content {
    if !is_source && file.has_extension(&NEVER_CONTENT) {
        return Content::Irrelevant;
    }
    match try_sniff(file, is_source) {
        Ok(content) => content,
        Err(error) if is_source || file.is_yaml_or_json() => {
            Content::Unreadable(unreadable(file.origin(), &error, "it").into())
        }
        Err(_) => Content::Irrelevant,
    }
}

fn try_sniff(file: &Arc<File>, is_source: bool) -> io::Result<Content> {
    let head = file.head(512)?;
    if head.starts_with(b"SQLite format 3\0") {
        // These bytes of the header are the application id, which opm does not set.
        let is_ours = head.get(68..72) == Some(&crate::INDEX_APPLICATION_ID.to_be_bytes());
        return Ok(if is_ours {
            Content::OlmcatIndex
        } else {
            Content::OpmIndex
        });
    }
    if !file.is_yaml_or_json() && document::decode_start(&head).contains('\0') {
        return Ok(Content::Irrelevant);
    }
    let mut sniffer = Sniffer {
        file,
        is_source,
        scan: fbc::Scan::new(file),
        cuts: Cuts::new(&head),
        is_fbc: false,
        verdict: None,
    };
    if let Err(error) = document::stream(file.open()?, |part| sniffer.look_at(part)) {
        sniffer.note_error(error)?;
    }
    Ok(match sniffer.verdict {
        Some(content) => content,
        None if sniffer.is_fbc => Content::Fbc(sniffer.scan),
        None => Content::Other,
    })
}

/// Looks at the documents of a text file, one after the other.
struct Sniffer<'a> {
    file: &'a Arc<File>,
    is_source: bool,
    /// Every document so far, in case the file turns out to be a file-based catalog.
    scan: fbc::Scan,
    cuts: Cuts,
    is_fbc: bool,
    /// The file's format, once it is known to be another one.
    verdict: Option<Content>,
}

impl Sniffer<'_> {
    fn look_at(&mut self, part: Part) -> ControlFlow<()> {
        if self.scan.bad_cut.is_none() {
            self.scan.bad_cut = self.cuts.pass(part);
        }
        let [schema, package, name] = document::peek(part, ["schema", "package", "name"]);
        match schema {
            Some(schema) if !self.is_fbc && is_template_schema(&schema) => {
                self.verdict = Some(Content::Template);
            }
            Some(schema) => {
                // Other tools have a `schema` key too, so a custom schema needs some more evidence.
                let is_first = self.scan.blobs.is_empty();
                self.is_fbc |= schema.starts_with("olm.")
                    || self.is_source
                    || package.is_some()
                    || (is_first && self.file.is_yaml_or_json() && parses(part));
                let package = if schema == fbc::PACKAGE {
                    name
                } else {
                    package
                };
                let package = package.unwrap_or_default().trim().to_owned();
                self.add_blob(package, part, schema);
            }
            None if is_blank(part) => {}
            None => {
                if !self.is_fbc {
                    self.verdict = package_manifests_content(self.file, part);
                    // A syntax error may be what hides the schema.
                    let may_be_fbc = || self.is_source || mentions_olm_schema(part);
                    self.is_fbc = self.verdict.is_none() && may_be_fbc() && !parses(part);
                }
                self.add_blob(package.unwrap_or_default(), part, String::new());
            }
        }
        match self.verdict {
            Some(_) => ControlFlow::Break(()),
            None => ControlFlow::Continue(()),
        }
    }

    fn add_blob(&mut self, package: String, part: Part, schema: String) {
        let blob = Blob::new(self.file, part.span, schema);
        self.scan.blobs.push((package, blob));
    }

    /// Judges by its start a file that could not be cut into documents to its end.
    fn note_error(&mut self, error: document::Error) -> io::Result<()> {
        let start = self.file.start_of_text()?;
        let start = Part::new(&start, Span::default());
        // With sorted keys, `schema` comes only at the end of a document, so `package` counts too.
        let starts_as_blob = || document::peek(start, ["schema", "package"]) != [None, None];
        self.is_fbc |= self.is_source
            || mentions_olm_schema(start)
            || (error.code == Code::LimitExceeded && starts_as_blob());
        self.scan.error = Some(error);
        Ok(())
    }
}

fn is_template_schema(schema: &str) -> bool {
    schema.starts_with("olm.template.") || schema == "olm.semver"
}

fn parses(part: Part) -> bool {
    part.to_json(Scalars::Text).is_ok()
}

/// Whether the document is empty. A look at its lines spares most documents from being parsed.
fn is_blank(part: Part) -> bool {
    let is_content = |line: &str| line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '{');
    !part.text.lines().any(is_content) && matches!(part.to_json(Scalars::Text), Ok(None))
}

/// Recognises the two kinds of document that package manifests need: a CSV and a package file.
fn package_manifests_content(file: &File, part: Part) -> Option<Content> {
    let [kind, package_name] = document::peek(part, ["kind", "packageName"]);
    let names_csv = |line: &str| line.contains("kind") && line.contains(kinds::CSV);
    let mentions_csv = || part.text.lines().any(names_csv);
    if let Some(kind) = kind {
        let has_csv = kind == kinds::CSV || (kind.ends_with("List") && mentions_csv());
        return has_csv.then_some(Content::Csv);
    }
    // Other tools have a `packageName` key too.
    let is_about_channels = || part.text.contains("channels") || file.name().contains("package");
    if let Some(name) = package_name.as_deref().map(str::trim)
        && !name.is_empty()
        && is_about_channels()
    {
        return Some(Content::PackageFile(name.to_owned(), part.span));
    }
    let has_channels = || part.text.lines().any(|line| line.starts_with("channels"));
    if file.is_yaml_or_json() && part.text.contains("currentCSV:") && has_channels() {
        return Some(Content::Unreadable(nameless_package(file, part).into()));
    }
    // A syntax error may be what hides the kind.
    (mentions_csv() && !parses(part)).then_some(Content::Csv)
}

/// Reports a package file without a readable name, whose package would otherwise vanish in silence.
fn nameless_package(file: &File, part: Part) -> Finding {
    if let Err(error) = part.to_json(Scalars::Text) {
        return error.into_finding(file.origin(), "this package");
    }
    let message = "this file lists channels but names no package, so they are left out";
    Finding::loss(Code::InvalidMetadata, message)
        .help("add `packageName`")
        .at(file.origin_of(part.span))
}

/// Whether some line of a document, which need not parse, names a schema of file-based catalogs.
fn mentions_olm_schema(part: Part) -> bool {
    const SCHEMAS: [&str; 3] = [fbc::PACKAGE, fbc::CHANNEL, fbc::BUNDLE];
    let mut lines = part.text.lines().filter(|line| line.contains("schema"));
    lines.any(|line| SCHEMAS.iter().any(|schema| line.contains(schema)))
}
