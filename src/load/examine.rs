//! Runs the deep rules on one stored bundle, when somebody asks for them.

use std::{collections::HashSet, thread};

use super::build::STACK_BYTES;
use crate::{
    catalog::{Bundle, Package},
    check,
    finding::{Code, Finding},
};

/// The findings about one whole bundle of a package: those among the `stored` ones, which have
/// their lines, and then those that only `validate` would add.
pub fn examine(package: &Package, bundle: &Bundle, stored: Vec<Finding>) -> Vec<Finding> {
    let options = check::Options {
        deep: true,
        ..check::Options::default()
    };
    // The rules recurse into schemas, so they need more stack than a server's threads have.
    let fresh = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let rules = builder.spawn_scoped(scope, || check::bundle(package, bundle, &options));
        rules.ok()?.join().ok()
    });
    let fresh = fresh.unwrap_or_else(|| {
        let message = format!("olmcat failed to check {} in full", bundle.name);
        vec![Finding::error(Code::Internal, message).help("run `olmcat validate` on the catalog")]
    });
    let mut findings = stored;
    findings.retain(|finding| finding.bundle.as_ref() == Some(&bundle.name));
    let known: HashSet<String> = findings
        .iter()
        .map(|finding| finding.message.clone())
        .collect();
    // The size was judged for the way in which this catalog serves the bundle.
    let is_new =
        |finding: &Finding| finding.code != Code::TooLarge && !known.contains(&finding.message);
    findings.extend(fresh.into_iter().filter(is_new));
    findings
}
