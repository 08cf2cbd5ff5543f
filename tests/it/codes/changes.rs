//! The codes that tell of a change or a conversion that the user asked for.

use super::{
    CRD, Case,
    step::{change, edit, run, run_as_text, write},
};

pub fn cases() -> Vec<Case> {
    vec![
        Case::note("slimmed")
            .setup(run_as_text("render c --slim --out rendered"))
            .given(change(|desk| desk.inflate("2.0.0", 1_600_000)))
            .but_not(change(|desk| desk.inflate("2.0.0", 1_500_000)))
            .without(&["line", "package"]),
        Case::error("unrendered")
            .setup(change(|desk| desk.write("k/all.yaml", desk.ok("manifests c --package buoy"))))
            .setup(run("bundle k --package buoy --version 1.0.0 --out b"))
            .given(write("k/kustomization.yaml", "resources: [all.yaml]\nnamePrefix: x-"))
            .but_not(write("k/notes.txt", ""))
            .without(&["line", "package"]),
        Case::warning("filtered")
            .given(run_as_text("render c/buoy c/lighthouse --package buoy"))
            .but_not(run_as_text("render c --package buoy"))
            .without(&["line", "package"]),
        Case::warning("conversion-loss")
            .setup(run_as_text("render c --kube-version 1.15"))
            .given(edit(CRD, "description: Where", "default: Where"))
            .but_not(edit(CRD, "description: Where", "title: Where"))
            .without(&["line", "package"]),
    ]
}
