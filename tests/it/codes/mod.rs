//! For each finding code, an input that gives it and a near one that does not.
//!
//! To add a case, put a few lines in the file of the code's family:
//!
//! ```text
//! Case::error("invalid-skip-range")
//!     .given(edit(CSV, "<2.0.0", "<v2.0.0"))
//!     .but_not(edit(CSV, "<2.0.0", "<1.9.0")),
//! ```
//!
//! Both inputs start as a fresh copy of the example catalog in the folder `c`, and the command is
//! `validate c` unless a step names another. `step.rs` has the steps, and `case.rs` says what is
//! asserted.

mod case;
mod step;

use std::collections::BTreeSet;

use self::case::Case;
use crate::support::Desk;

/// The newest bundle of lighthouse, which is a bundle folder, and its files.
const BUNDLE: &str = "c/lighthouse/2.0.0";
const CSV: &str = "c/lighthouse/2.0.0/manifests/csv.yaml";
const CRD: &str = "c/lighthouse/2.0.0/manifests/crd.yaml";
const ANNOTATIONS: &str = "c/lighthouse/2.0.0/metadata/annotations.yaml";
/// A manifest that this bundle does not have until a case writes it.
const EXTRA: &str = "c/lighthouse/2.0.0/manifests/extra.yaml";
/// The package file of buoy, which is written as package manifests.
const PACKAGE_FILE: &str = "c/buoy/package.yaml";
/// The package, channel and deprecations of tugboat, which is a file-based catalog.
const FBC: &str = "c/tugboat/catalog.yaml";
const FBC_BUNDLES: &str = "c/tugboat/bundles.json";

/// Declares the files of cases, each of which has a function `cases`, and a test for each file.
macro_rules! families {
    ($($family:ident,)*) => {
        $(mod $family;)*

        fn all_cases() -> Vec<Case> {
            [$($family::cases(),)*].into_iter().flatten().collect()
        }

        mod cases_hold {
            $(#[test]
            fn $family() {
                super::case::check_all(&super::$family::cases());
            })*
        }
    };
}

families! {
    bundle,
    changes,
    will_not_work,
    cluster,
    developing,
    foreseen,
    graph,
    hops,
    opm,
    reading,
    registry_server,
}

/// The findings of all cases as one text, which changes when a rule or a reader does.
pub fn all_findings() -> String {
    let mut lines: Vec<String> = all_cases().iter().flat_map(Case::placed_findings).collect();
    lines.sort();
    lines.join("\n")
}

/// The codes that have no case, each group with its reason.
const WITHOUT_A_CASE: &[&str] = &[
    // Only a bug in olmcat gives it, so a unit test of the loader provokes it with a panic.
    "internal",
];

/// The codes that `explain` lists, since the library exports nothing but `run`.
fn known_codes() -> BTreeSet<String> {
    let listed = Desk::new().json("explain");
    let name = |one: &serde_json::Value| one["code"].as_str().unwrap().to_owned();
    listed["codes"]
        .as_array()
        .unwrap()
        .iter()
        .map(name)
        .collect()
}

#[test]
fn every_code_has_a_case() {
    let known = known_codes();
    assert!(known.len() > 90);
    let covered: BTreeSet<&str> = all_cases().iter().map(Case::code).collect();
    for code in &known {
        let has_case = covered.contains(code.as_str());
        let is_excused = WITHOUT_A_CASE.contains(&code.as_str());
        assert!(
            has_case || is_excused,
            "{code} has no case; add one under tests/it/codes/"
        );
        assert!(
            !(has_case && is_excused),
            "{code} has a case now; take it out of WITHOUT_A_CASE"
        );
    }
    for code in covered.iter().chain(WITHOUT_A_CASE) {
        assert!(known.contains(*code), "{code} is no finding code");
    }
}

#[test]
fn the_example_is_clean() {
    let found = Desk::new().codes("validate c --kube-version 1.34 --strict");
    assert_eq!(found, [""; 0]);
}

#[test]
fn flags_choose_what_counts() {
    let desk = Desk::new();
    let with_notes = desk.codes("validate c --notes");
    assert!(with_notes.contains(&"note unpinned-image".into()));

    desk.edit(CSV, "olm.skipRange", "olm.skiprange");
    desk.ok("validate c");
    desk.fails("validate c --strict", "misspelt-key");
    desk.ok("validate c --strict --allow misspelt-key");
    assert_eq!(desk.run("validate c --allow mispelt-key").code, Some(2));
}

#[test]
fn a_package_file_without_its_name_is_blamed_when_the_package_is_asked_for() {
    for broken in ["name: buoy", "packageName:\u{a0}buoy"] {
        let desk = Desk::new();
        desk.write("c/hack/generator.yaml", "packageName: of-some-other-tool");
        desk.edit(PACKAGE_FILE, "packageName: buoy", broken);
        desk.fails("list c --package buoy", "c/buoy/package.yaml:");
    }
}
