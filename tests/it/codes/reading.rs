//! The codes of files that cannot be read, or that other tools would read differently.

use std::os::unix::fs::symlink;

use super::{
    ANNOTATIONS, CRD, CSV, Case, EXTRA, FBC, PACKAGE_FILE,
    step::{Step, change, edit, remove, run, write},
};

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";

pub fn cases() -> Vec<Case> {
    vec![
        Case::error("syntax")
            .given(edit(CSV, "displayName: Lighthouse", "displayName: a: b"))
            .but_not(edit(CSV, "displayName: Lighthouse", "displayName: 'a: b'")),
        Case::error("syntax")
            .setup(another_tools_package_file())
            .given(edit(PACKAGE_FILE, "Name: buoy", "Name:\u{a0}buoy"))
            .but_not(edit(PACKAGE_FILE, "Name: buoy", "Name:  buoy"))
            .without(&["package"]),
        Case::error("limit-exceeded")
            .given(nest_lists(110))
            .but_not(nest_lists(80)),
        Case::error("unreadable")
            .given(write(EXTRA, lfs_pointer()))
            .but_not(write(EXTRA, SERVICE))
            .without(&["line"]),
        Case::warning("outside-link")
            .given(link_to("elsewhere/service.yaml"))
            .but_not(link_to("c/.shared/service.yaml"))
            .without(&["line", "package"]),
        Case::warning("extra-documents")
            .given(write(EXTRA, format!("{SERVICE}\n---\n{SECRET}\n")))
            .but_not(write(EXTRA, format!("---\n{SERVICE}\n---\n"))),
        Case::warning("unquoted-number")
            .given(edit(ANNOTATIONS, ": fast", ": 4.10"))
            .but_not(edit(ANNOTATIONS, ": fast", ": '4.10'")),
        Case::error("missing-csv")
            .given(remove(CSV))
            .but_not(copy_csv())
            .but_not(remove(CSV))
            .without(&["line"]),
        Case::warning("multiple-csvs")
            .setup(copy_csv())
            .given(edit(EXTRA, "2.0.0", "2.0.1"))
            .but_not(remove(CSV)),
        Case::error("invalid-metadata")
            .given(edit(FBC, "  name: tugboat.v1.0.0", "  name: tugboat.v3.0.0"))
            .but_not(edit(FBC, "  name: tugboat.v1.0.0", "  name: tugboat.v1.1.0")),
        Case::error("invalid-metadata")
            .setup(another_tools_package_file())
            .given(edit(PACKAGE_FILE, "packageName: buoy", "name: buoy"))
            .but_not(edit(PACKAGE_FILE, ": buoy\n", ": 'buoy'\n"))
            .without(&["package"]),
        Case::warning("ignored-file")
            .given(write(EXTRA, "{a: b}"))
            .but_not(write(EXTRA, SERVICE)),
        Case::warning("misspelt-key")
            .given(edit(CSV, "olm.skipRange", "olm.skiprange"))
            .but_not(edit(CSV, "olm.skipRange", "example.com/range")),
        Case::warning("cluster-fields")
            .given(edit(CSV, "  annotations:", "  uid: abc\n  annotations:"))
            .but_not(edit(CSV, "  annotations:", "  labels: {uid: abc}\n  annotations:")),
        Case::error("empty-catalog")
            .setup(remove("c/lighthouse"))
            .setup(remove("c/tugboat"))
            .setup(write("c/README.md", "Our operators."))
            .given(remove("c/buoy"))
            .but_not(run("validate c"))
            .without(&["line", "package"]),
    ]
}

/// Other tools have a key `packageName` too, which must not make their files count as packages.
fn another_tools_package_file() -> Step {
    write("c/hack/generator.yaml", "packageName: of-some-other-tool")
}

fn nest_lists(depth: usize) -> Step {
    let lists = format!("example: {}{}", "[".repeat(depth), "]".repeat(depth));
    edit(CRD, "description: Where it stands.", lists)
}

fn lfs_pointer() -> String {
    let digest = "0".repeat(64);
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 52\n")
}

/// Writes a Service to `target`, and links it into the bundle.
fn link_to(target: &'static str) -> Step {
    change(move |desk| {
        desk.write(target, SERVICE);
        symlink(desk.path(target), desk.path(EXTRA)).unwrap();
    })
}

fn copy_csv() -> Step {
    change(|desk| desk.write(EXTRA, desk.read(CSV)))
}
