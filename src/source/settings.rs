//! Reads a package's `ci.yaml`, which says how the community catalogs make channels of its bundles.

use super::{fields::Reader, file::File};
use crate::{
    catalog::graph::Mode,
    document::{self, Part, Scalars},
    finding::{Code, Finding, Severity},
};

/// What a fault in the file leaves out.
const COST: &str = "what it says of the graph";

/// Gives the graph mode that `file` states, if any, and adds what is wrong in it to `findings`.
pub fn stated_mode(file: &File, findings: &mut Vec<Finding>) -> Option<Mode> {
    let mut own = Vec::new();
    let mode = read(file, &mut own);
    // The bundles are served whatever is wrong here, so each finding becomes a warning.
    findings.extend(own.into_iter().map(|finding| Finding {
        severity: Severity::Warning,
        left_out: false,
        ..finding
    }));
    mode
}

fn read(file: &File, findings: &mut Vec<Finding>) -> Option<Mode> {
    if !file.path.ends_with("ci.yaml") {
        let message =
            "this file is read, but the community catalogs' pipeline reads only one named ci.yaml";
        let finding = Finding::warning(Code::MisspeltKey, message).help("rename it to ci.yaml");
        findings.push(finding.at(file.origin()));
    }
    let text = match file.read_text() {
        Ok(text) => text,
        Err(error) => {
            findings.push(error.into_finding(file, COST));
            return None;
        }
    };
    let mut mode = None;
    for part in document::parts(&text) {
        mode = mode.or(mode_in(file, part, findings));
        match part.parse(Scalars::Typed) {
            Ok(None) => {}
            Ok(Some(document)) => {
                let mut reader = Reader::new(part, &file.origin(), COST);
                check_keys(&mut reader, document.json.to_value());
                findings.extend(reader.findings);
                findings.extend(document.findings(&file.origin()));
            }
            Err(error) => {
                findings.push(error.into_finding(file.origin(), "all but its `updateGraph`"));
            }
        }
    }
    mode
}

/// Reads `updateGraph`, even from a document that is broken elsewhere.
fn mode_in(file: &File, part: Part, findings: &mut Vec<Finding>) -> Option<Mode> {
    let [written] = document::peek(part, ["updateGraph"]);
    let written = written?;
    match written.parse::<Mode>() {
        Ok(mode) => Some(mode),
        Err(cause) => {
            let message = format!("the graph mode {written} is unknown, and is ignored");
            let finding = Finding::warning(Code::InvalidMetadata, message).help(cause.to_string());
            findings.push(finding.at(file.origin_of(part.span).at("/updateGraph")));
            None
        }
    }
}

/// Warns of a misspelt key, and of a package whose real graph is kept in templates.
fn check_keys(reader: &mut Reader, value: serde_json::Value) {
    let mut top = reader.mapping(value.into());
    reader.take(&mut top, "updateGraph");
    let fbc = reader.take(&mut top, "fbc");
    let mut fbc = reader.mapping(fbc);
    let enabled = reader.take(&mut fbc, "enabled");
    if reader.flag(&enabled) {
        let message = "`fbc.enabled` says that this package's upgrade graph is in its \
            catalog-templates/, which are not read from a folder; the graph that is served is made \
            from its bundles, and may differ";
        let help = "give one of the templates, or the catalog rendered from it, as the source; \
            or choose the graph with --mode";
        let finding = Finding::warning(Code::IgnoredFile, message).help(help);
        reader.report(&enabled.pointer, finding);
    }
    reader.rest(top);
}
