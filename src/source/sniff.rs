//! Tells by content what a loose file is, reading it as a stream and parsing as little as it can.

use std::{ops::ControlFlow, sync::Arc};

use super::{
    fbc::{self, Blob},
    file::{File, unreadable},
};
use crate::{
    catalog::{Code, Finding, Origin, Span, kinds},
    document::{self, Part, Scalars},
};

pub enum Content {
    Fbc(fbc::Scan),
    /// The package's name, and the document that holds it.
    PackageFile(String, Span),
    Csv,
    Template,
    OpmIndex,
    OlmcatIndex,
    /// Text that may hold Kubernetes objects.
    Other,
    Irrelevant,
    Unreadable(Box<Finding>),
}

/// Such files often quote catalog content, or are made into it by some other tool.
const NEVER_CONTENT: [&str; 16] = [
    "md", "adoc", "rst", "txt", "html", "go", "py", "rs", "sh", "in", "j2", "tpl", "tmpl",
    "gotmpl", "patch", "diff",
];

/// `is_named`: the user gave this very file, so its name decides nothing.
pub fn sniff(file: &Arc<File>, is_named: bool) -> Content {
    if !is_named
        && file
            .path
            .extension()
            .is_some_and(|extension| NEVER_CONTENT.iter().any(|never| extension == *never))
    {
        return Content::Irrelevant;
    }
    match try_sniff(file, is_named) {
        Ok(content) => content,
        Err(error) if is_named || file.is_data() => {
            Content::Unreadable(unreadable(file.origin(), &error, "it").into())
        }
        Err(_) => Content::Irrelevant,
    }
}

fn try_sniff(file: &Arc<File>, is_named: bool) -> std::io::Result<Content> {
    let head = file.head(512)?;
    if head.starts_with(b"SQLite format 3\0") {
        // The application id: opm sets none.
        let is_ours = head.get(68..72) == Some(&crate::INDEX_APPLICATION_ID.to_be_bytes());
        return Ok(if is_ours {
            Content::OlmcatIndex
        } else {
            Content::OpmIndex
        });
    }
    if document::is_utf16(&head) {
        let text = document::decode(&file.read()?)
            .unwrap_or_default()
            .into_owned();
        let mut decoded = File::in_memory(&file.label, text.into());
        decoded.path = file.path.clone();
        return scan(&Arc::new(decoded), is_named);
    }
    if head.contains(&0) && !file.is_data() {
        Ok(Content::Irrelevant)
    } else {
        scan(file, is_named)
    }
}

fn scan(file: &Arc<File>, is_named: bool) -> std::io::Result<Content> {
    let (mut scan, mut verdict, mut is_fbc, mut is_first) =
        (fbc::Scan::new(file), None, false, true);
    let outcome = document::stream(file.open()?, |part| {
        let [schema, package, name] = document::peek(part, ["schema", "package", "name"]);
        match schema {
            Some(schema)
                if !is_fbc && (schema.starts_with("olm.template.") || schema == "olm.semver") =>
            {
                verdict = Some(Content::Template);
            }
            Some(schema) => {
                // Other tools have a `schema` key too.
                let is_custom =
                    || package.is_some() || (is_first && file.is_data() && parses(part));
                is_fbc |= schema.starts_with("olm.") || is_named || is_custom();
                let package = if schema == fbc::PACKAGE {
                    name
                } else {
                    package
                };
                scan.blobs.push((
                    package.unwrap_or_default().trim().to_owned(),
                    Blob::new(file, part.span, schema),
                ));
            }
            None if is_blank(part) => return ControlFlow::Continue(()),
            None => {
                if !is_fbc {
                    verdict = other_content(file, part);
                    is_fbc =
                        verdict.is_none() && (is_named || looks_like_fbc(part)) && !parses(part);
                }
                scan.blobs.push((
                    package.unwrap_or_default(),
                    Blob::new(file, part.span, String::new()),
                ));
            }
        }
        is_first = false;
        if verdict.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    if let Err(error) = outcome {
        let start = file.head(64 << 10)?;
        let start = String::from_utf8_lossy(&start);
        let start = Part::new(&start, Span::default());
        // With sorted keys, `schema` comes only at the end of the document.
        let starts_as_blob = || {
            document::peek(start, ["schema", "package"])
                .iter()
                .any(Option::is_some)
        };
        is_fbc |= is_named
            || looks_like_fbc(start)
            || (error.code == Code::LimitExceeded && starts_as_blob());
        scan.error = Some(error);
    }
    Ok(verdict.unwrap_or_else(|| {
        if is_fbc {
            Content::Fbc(scan)
        } else {
            Content::Other
        }
    }))
}

fn parses(part: Part) -> bool {
    part.to_json(Scalars::Text).is_ok()
}

fn is_blank(part: Part) -> bool {
    let is_content = |line: &str| line.starts_with(|c: char| c.is_ascii_alphabetic() || c == '{');
    !part.text.lines().any(is_content) && matches!(part.to_json(Scalars::Text), Ok(None))
}

fn other_content(file: &File, part: Part) -> Option<Content> {
    // Other tools have a `packageName` key too.
    let is_about_channels = || {
        part.text.contains("channels")
            || file
                .path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().contains("package"))
    };
    match document::peek(part, ["kind", "packageName"]) {
        [Some(kind), _] if kind == kinds::CSV => Some(Content::Csv),
        [None, Some(name)] if !name.trim().is_empty() && is_about_channels() => {
            Some(Content::PackageFile(name.trim().to_owned(), part.span))
        }
        [None, _]
            if file.is_data()
                && part.text.contains("currentCSV:")
                && part.text.lines().any(|line| line.starts_with("channels")) =>
        {
            Some(Content::Unreadable(nameless_package(file, part).into()))
        }
        [kind, _] if kind.as_ref().is_none_or(|kind| kind.ends_with("List")) => {
            let names_csv = |line: &str| line.contains("kind") && line.contains(kinds::CSV);
            (part.text.lines().any(names_csv) && (kind.is_some() || !parses(part)))
                .then_some(Content::Csv)
        }
        _ => None,
    }
}

/// Without this finding, a package would vanish in silence.
fn nameless_package(file: &File, part: Part) -> Finding {
    match part.to_json(Scalars::Text) {
        Err(error) => error.into_finding(file.origin(), "this package"),
        Ok(_) => Finding::loss(
            Code::InvalidMetadata,
            "this file lists channels but names no package, so they are left out",
        )
        .help("add `packageName`")
        .at(Origin::document(file.label.clone(), part.span)),
    }
}

fn looks_like_fbc(part: Part) -> bool {
    let mut lines = part.text.lines().filter(|line| line.contains("schema"));
    lines.any(|line| {
        [fbc::PACKAGE, fbc::CHANNEL, fbc::BUNDLE]
            .iter()
            .any(|schema| line.contains(schema))
    })
}
