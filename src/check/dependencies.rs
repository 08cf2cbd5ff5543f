//! What a bundle requires and provides must be stated so that OLM can resolve it.

use std::collections::HashSet;

use super::BundleCheck;
use crate::{
    admission::constraint_error,
    catalog::{
        Bundle, Meaning, Need, Package, Property, Range, RequiredPackage,
        constraint::{self, Constraint, Test},
        property,
    },
    finding::{Code, Finding, Origin},
    json::{Decoded, Fault, UnknownKey, located},
    kube::Gvk,
};

const STATE_THE_API: &str = "state the API's group, version and kind";

/// What is wrong with a dependency, apart from its types.
struct Problem {
    /// The values that this was judged by. If one has the wrong type, only that is reported.
    reads: Vec<String>,
    cause: String,
}

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    for property in &bundle.properties {
        for finding in findings(bundle, property) {
            check.report(finding);
        }
    }
}

fn findings(bundle: &Bundle, property: &Property) -> Vec<Finding> {
    match property.meaning() {
        Meaning::ProvidedApi(api) => provided_api(bundle, property, api),
        Meaning::RequiredApi(api) => {
            let problems = api_problem(&api.value, "");
            judge(bundle, property, api, problems, STATE_THE_API)
        }
        Meaning::RequiredPackage(package) => {
            let problems = package_problem(&package.value, "");
            let help =
                "write a range such as `>=1.0.0 <2.0.0`: with this one, OLM resolves nothing";
            judge(bundle, property, package, problems, help)
        }
        Meaning::Constraint(_) if property.value.text().len() > constraint::MOST_BYTES => {
            let finding = invalid(bundle, "a constraint is larger than OLM's 128 KiB");
            vec![finding.help("shorten it").at(bundle.origin_of(property))]
        }
        Meaning::Constraint(constraint) => {
            let problems = constraint_problems(&constraint.value, "");
            let help = "correct it: with this one, OLM resolves nothing";
            let mut findings = judge(bundle, property, constraint, problems, help);
            findings.extend(unknown_keys(bundle, property, constraint));
            if findings.is_empty() {
                findings = idle_tests(bundle, &constraint.value, &bundle.origin_of(property));
            }
            findings
        }
        Meaning::RequiredLabel(required) => {
            let is_missing = required.value.label.is_empty();
            let problem = is_missing.then(|| Problem::new("", &["label"], "it names no label"));
            judge(bundle, property, required, problem, "set `label`")
        }
        Meaning::Package(_) | Meaning::Label(_) | Meaning::Other => Vec::new(),
    }
}

fn provided_api(bundle: &Bundle, property: &Property, api: &Decoded<Gvk>) -> Vec<Finding> {
    let origin = bundle.origin_of(property);
    let name = &bundle.name;
    let mut findings = Vec::new();
    for fault in &api.faults {
        let message = format!("an API that {name} provides is not valid: {fault}");
        let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message).help(fault.help());
        findings.push(finding.at(origin.at(&fault.pointer)));
    }
    if !api.value.is_complete() && !api.has_wrong_type_in("") {
        let message = format!("{name} provides an API whose version or kind is missing");
        let finding = Finding::error(Code::InvalidMetadata, message).help(STATE_THE_API);
        findings.push(finding.at(origin));
    }
    findings
}

fn invalid(bundle: &Bundle, cause: &str) -> Finding {
    let message = format!("a dependency of {} is not valid: {cause}", bundle.name);
    Finding::error(Code::InvalidDependency, message)
}

/// Reports each value of a wrong type, and each of the `problems` that does not follow from one.
fn judge<T>(
    bundle: &Bundle,
    property: &Property,
    decoded: &Decoded<T>,
    problems: impl IntoIterator<Item = Problem>,
    help: &str,
) -> Vec<Finding> {
    let origin = bundle.origin_of(property);
    let mut findings = Vec::new();
    for fault in &decoded.faults {
        let fault = as_written(fault, &origin);
        findings.push(Finding {
            // opm decodes these two, and passes the others on as they are.
            stops_opm: [property::GVK_REQUIRED, property::PACKAGE_REQUIRED]
                .contains(&&*property.kind),
            ..invalid(bundle, &fault.to_string())
                .help(fault.help())
                .at(origin.at(&fault.pointer))
        });
    }
    for Problem { reads, cause } in problems {
        if !reads.iter().any(|place| decoded.has_wrong_type(place)) {
            findings.push(invalid(bundle, &cause).help(help).at(origin.clone()));
        }
    }
    findings
}

/// A bundle's list of dependencies calls a package's range `version`, unlike the property.
fn as_written(fault: &Fault, origin: &Origin) -> Fault {
    let mut fault = fault.clone();
    if fault.pointer == "/versionRange" && origin.pointer.starts_with("/dependencies/") {
        fault.pointer = "/version".to_owned();
    }
    fault
}

impl Problem {
    /// `place` is the pointer of a mapping, and `keys` are those that were read in it.
    fn new(place: &str, keys: &[&str], cause: impl Into<String>) -> Self {
        Self {
            reads: keys.iter().map(|key| format!("{place}/{key}")).collect(),
            cause: cause.into(),
        }
    }
}

fn package_problem(required: &RequiredPackage, place: &str) -> Option<Problem> {
    let name = &required.package_name;
    if name.is_empty() {
        return Some(Problem::new(place, &["packageName"], "it names no package"));
    }
    let range = &required.version_range;
    let error = range.parse::<Range>().err()?;
    let cause = format!("the range for {name}, `{range}`, does not parse: {error}");
    Some(Problem::new(place, &["versionRange"], cause))
}

fn api_problem(api: &Gvk, place: &str) -> Option<Problem> {
    let cause = || format!("the API `{api}` is incomplete");
    (!api.is_complete()).then(|| Problem::new(place, &["group", "version", "kind"], cause()))
}

fn constraint_problems(constraint: &Constraint, place: &str) -> Vec<Problem> {
    const TESTS: [&str; 6] = ["cel", "package", "gvk", "all", "any", "not"];
    let of_parts = |key: &str, parts: &[Constraint]| {
        located(format!("{place}/{key}/constraints"), parts)
            .flat_map(|(place, part)| constraint_problems(part, &place))
            .collect()
    };
    match constraint.test() {
        Some(Test::Cel("")) => {
            vec![Problem::new(
                place,
                &["cel/rule"],
                "a `cel` constraint has no rule",
            )]
        }
        Some(Test::Cel(rule)) => {
            let cause = |error| format!("its `cel` rule does not compile: {error}");
            let problem = |error| Problem::new(place, &["cel/rule"], cause(error));
            Vec::from_iter(constraint_error(rule).map(problem))
        }
        Some(Test::Package(package)) => {
            Vec::from_iter(package_problem(package, &format!("{place}/package")))
        }
        Some(Test::Api(api)) => Vec::from_iter(api_problem(api, &format!("{place}/gvk"))),
        Some(Test::Any([])) => {
            let cause = "an `any` constraint lists no constraints, so nothing meets it";
            vec![Problem::new(place, &["any/constraints"], cause)]
        }
        Some(Test::All(parts)) => of_parts("all", parts),
        Some(Test::Any(parts)) => of_parts("any", parts),
        Some(Test::Not(parts)) => of_parts("not", parts),
        None => {
            let cause = "a constraint must hold one of cel, package, gvk, all, any and not";
            vec![Problem::new(place, &TESTS, cause)]
        }
    }
}

/// OLM decodes a constraint strictly, unlike every other property.
fn unknown_keys(
    bundle: &Bundle,
    property: &Property,
    decoded: &Decoded<Constraint>,
) -> Vec<Finding> {
    let finding = |UnknownKey { pointer, .. }: &UnknownKey| {
        let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
        let help = match parent.rsplit('/').next() {
            Some("cel") => "write only `rule` here",
            Some("gvk") => "write only `group`, `version` and `kind` here",
            Some("package") => "write only `packageName` and `versionRange` here",
            Some("all" | "any" | "not") => "write only `constraints` here",
            _ => "write only `failureMessage` and one of cel, package, gvk, all, any and not here",
        };
        let cause = format!("OLM fails on the unknown key `{key}` in a constraint");
        let origin = bundle.origin_of(property).at(pointer);
        invalid(bundle, &cause).help(help).at(origin)
    };
    decoded.unknown_keys.iter().map(finding).collect()
}

/// Warns of each test in a valid constraint that OLM passes over, or that any bundle passes.
fn idle_tests(bundle: &Bundle, constraint: &Constraint, origin: &Origin) -> Vec<Finding> {
    let mut tests = constraint.stated_tests();
    let Some(applied) = tests.next() else {
        return Vec::new();
    };
    let key = applied.key();
    let warning = |test: Test, problem: &str, help: &str| {
        let message = format!(
            "`{}` in a constraint of {} {problem}",
            test.key(),
            bundle.name
        );
        let finding = Finding::warning(Code::InvalidDependency, message).help(help);
        finding.at(origin.at(format!("/{}", test.key())))
    };
    let mut findings = Vec::new();
    for ignored in tests {
        let problem = format!("is ignored, because OLM reads only the `{key}` beside it");
        findings.push(warning(ignored, &problem, "list both under `all`"));
    }
    if let Test::All(parts) | Test::Any(parts) | Test::Not(parts) = applied {
        if parts.is_empty() {
            let problem = "lists no constraints, so every bundle meets it";
            let help = "list them under `constraints`, or remove it";
            findings.push(warning(applied, problem, help));
        }
        for (place, part) in located(format!("/{key}/constraints"), parts) {
            findings.extend(idle_tests(bundle, part, &origin.at(place)));
        }
    }
    findings
}

/// Each distinct valid requirement of a package, as the latest bundle that has it states it.
pub fn needs(package: &Package) -> Vec<Need> {
    let mut needs = Vec::new();
    let mut seen = HashSet::new();
    for bundle in package.bundles.iter().rev() {
        for property in &bundle.properties {
            let Some(requirement) = property.requirement() else {
                continue;
            };
            let is_invalid = || findings(bundle, property).iter().any(Finding::is_error);
            if !seen.insert(requirement.clone()) || is_invalid() {
                continue;
            }
            let name = &bundle.name;
            let message =
                format!("{name} requires {requirement}, which this catalog does not hold");
            let help = "add it, or make sure that another catalog in the cluster has it: OLM installs nothing until one does";
            let finding = Finding::warning(Code::UnmetDependency, message)
                .help(help)
                .at(bundle.origin_of(property))
                .in_bundle(name);
            needs.push(Need {
                requirement,
                finding,
            });
        }
    }
    needs
}
