//! Findings as a SARIF 2.1.0 log, in the form that GitHub code scanning accepts.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::explain::{one_line, summary};
use crate::finding::{Code, Finding};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn log(findings: &[Finding]) -> Value {
    let root = source_root();
    let mut codes = IndexSet::new();
    let mut results = Vec::new();
    for finding in findings {
        let (rule_index, _) = codes.insert_full(&finding.code);
        results.push(json!({
            "ruleId": finding.code,
            "ruleIndex": rule_index,
            // SARIF's levels have the names of olmcat's severities.
            "level": finding.severity,
            "message": {"text": message(finding)},
            "locations": [location(finding, &root)],
        }));
    }
    let driver = json!({
        "name": "olmcat",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(codes.into_iter().map(rule)),
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn rule(code: &Code) -> Value {
    let explanation = code.explanation();
    let (meaning, fix) = (one_line(explanation.meaning), one_line(explanation.fix));
    json!({
        "id": code,
        // GitHub makes the short description the title of an alert.
        "shortDescription": {"text": summary(code)},
        "help": {"text": format!("{meaning} {fix} `--allow {code}` silences it.")},
        "fullDescription": {"text": meaning},
    })
}

/// In SARIF, braces make a placeholder and `[text](target)` a link, which a catalog's text must not.
fn message(finding: &Finding) -> String {
    let mut text = finding.message.clone();
    if let Some(help) = &finding.help {
        text += &format!("\nhelp: {help}");
    }
    if text.contains("](") {
        text = text.replace('\\', r"\\");
        text = text.replace('[', r"\[").replace(']', r"\]");
    }
    text.replace('{', "{{").replace('}', "}}")
}

/// GitHub refuses a whole log if one result has no file, and needs a line to show one. So the root
/// stands in for a file that is not known, and the first line for a line.
fn location(finding: &Finding, root: &Path) -> Value {
    let uri = finding.file().map(|file| uri(Path::new(file), root));
    let uri = uri.filter(|uri| !uri.is_empty());
    let mut location = json!({"physicalLocation": {
        "artifactLocation": {"uri": uri.as_deref().unwrap_or(".")},
        "region": {"startLine": finding.line().unwrap_or(1).max(1)},
    }});
    let object = finding.object.as_ref().map(|object| &object.name);
    let subjects = [finding.bundle.as_ref(), object, finding.package.as_ref()];
    if let Some(name) = subjects.into_iter().flatten().next() {
        location["logicalLocations"] = json!([{"name": name}]);
    }
    location
}

/// GitHub reads paths from the top of the repository, wherever in it the command ran.
fn source_root() -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let top = here.ancestors().find(|up| up.join(".git").exists());
    top.unwrap_or(&here).to_owned()
}

/// The way from `root` to `file`. A name that is no file here, such as an image's, is only encoded.
fn uri(file: &Path, root: &Path) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    let path = match file.canonicalize() {
        Ok(real) => {
            let climb = root.ancestors().take_while(|up| !real.starts_with(up));
            let climb: PathBuf = climb.map(|_| "..").collect();
            let shared = root.iter().count() - climb.iter().count();
            climb.iter().chain(real.iter().skip(shared)).collect()
        }
        Err(_) => file.strip_prefix("/").unwrap_or(file).to_owned(),
    };
    let encode = |name: &std::ffi::OsStr| percent_encode(name.as_bytes(), RESERVED).to_string();
    Vec::from_iter(path.iter().map(encode)).join("/")
}
