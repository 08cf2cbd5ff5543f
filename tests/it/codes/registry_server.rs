//! The codes that `doctor` gives for a registry server, by making OLM's calls.

use tonic_health::pb::health_check_response::ServingStatus;

use super::{
    Case,
    step::{Step, run, run_with},
};
use crate::{api, support::faulty_catalog::FaultyCatalog};

/// Runs `doctor` against a server that has no fault but the one that `change` gives it.
fn served(change: impl Fn(&mut FaultyCatalog) + 'static) -> Step {
    run_with(move |desk| {
        let mut catalog = FaultyCatalog::new(desk);
        change(&mut catalog);
        catalog.run(desk, "doctor -o json")
    })
}

fn with_bundle(change: impl Fn(&mut api::Bundle) + 'static) -> Step {
    served(move |catalog| change(catalog.bundle.as_mut().unwrap()))
}

fn failing(method: &'static str) -> Step {
    served(move |catalog| catalog.failing = method)
}

fn with_property(value: String) -> Step {
    with_bundle(move |bundle| {
        bundle.properties.push(api::Property {
            r#type: "example.com/note".into(),
            value: value.clone(),
        });
    })
}

pub fn cases() -> Vec<Case> {
    let with_health = |health| served(move |catalog| catalog.health = health);
    // OLM makes no such call.
    let unused = "GetChannelEntriesThatProvide";
    let with_strategy = |strategy: &'static str| {
        with_bundle(move |bundle| {
            let mut csv: serde_json::Value = serde_json::from_str(&bundle.csv_json).unwrap();
            csv["spec"]["relatedImages"] = serde_json::json!([{"image": "example.com/a:1"}]);
            csv["spec"]["install"]["strategy"] = strategy.into();
            bundle.csv_json = csv.to_string();
        })
    };
    let cases = [
        Case::error("invalid-address")
            .given(run("doctor grpc://127.0.0.1"))
            .but_not(failing(unused))
            .without(&["package"]),
        Case::error("catalog-unreachable")
            .given(with_health(ServingStatus::NotServing))
            .but_not(with_health(ServingStatus::Serving))
            .without(&["package"]),
        Case::error("catalog-unreachable")
            .given(failing("ListBundles"))
            .but_not(failing(unused))
            .without(&["package"]),
        Case::error("empty-catalog")
            .given(served(|catalog| catalog.bundle = None))
            .but_not(failing(unused))
            .without(&["package"]),
        Case::error("unknown-package")
            .given(failing("GetPackage"))
            .but_not(failing(unused)),
        Case::error("unknown-channel")
            .given(failing("GetBundleForChannel"))
            .but_not(failing(unused)),
        Case::error("invalid-metadata")
            .given(with_property("text".into()))
            .but_not(with_property(r#""text""#.into())),
        Case::warning("missing-csv")
            .given(with_bundle(|bundle| bundle.csv_json.clear()))
            .but_not(with_bundle(|bundle| bundle.csv_json.push('\n'))),
        Case::error("invalid-csv")
            .given(with_strategy("other"))
            .but_not(with_strategy("deployment")),
    ];
    // What a server sends has no lines.
    cases.map(|case| case.without(&["line"])).into()
}
