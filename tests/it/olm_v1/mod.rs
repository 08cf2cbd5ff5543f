//! OLM v1. The checks in `.ci/olm-v1/` set the same commands beside the real one.

mod live;
mod offline;
mod saved;

use serde_json::Value;

use crate::support::{Desk, operators::Operator};

fn desk_with(operators: &[Operator]) -> Desk {
    let desk = Desk::new();
    desk.catalog("c", operators);
    desk
}

/// The codes of the errors in a report.
fn errors(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    let errors = findings.filter(|one| one["severity"] == "error");
    errors.map(|one| one["code"].as_str().unwrap()).collect()
}
