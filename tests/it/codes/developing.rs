//! The codes that only `dev` gives.

use serde_json::json;

use super::{
    Case,
    step::{Step, run_with},
};
use crate::support::{
    api_server::{NAMESPACE, object},
    olm_player::Stage,
    operators::rope,
};

/// Installs rope in a namespace that has this object.
fn beside(kind: &'static str, name: &'static str) -> Step {
    run_with(move |desk| {
        desk.catalog("c", &[rope(1)]);
        let before = [object("Namespace", NAMESPACE, json!({})), object(kind, name, json!({}))];
        let stage = Stage::new(desk, &before);
        desk.run(&stage.dev("c --once --force"))
    })
}

pub fn cases() -> Vec<Case> {
    let case = |kind| {
        Case::error("foreign-object")
            .given(beside(kind, "rope"))
            .but_not(beside(kind, "cleat"))
            .beside("immutable-field-changed")
            .without(&["line", "package"])
    };
    vec![case("Deployment"), case("ServiceAccount")]
}
