//! Measures `doctor -f` on the saved objects of a very large cluster.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    process,
    program::Program,
    report::{Report, Unit},
};

const NAMESPACES: usize = 1000;
const OPERATORS: usize = 50;
const API_VERSION: &str = "operators.coreos.com/v1alpha1";
const TIME: &str = "2026-01-01T00:00:00Z";

#[derive(Clone, Copy, PartialEq)]
enum Cluster {
    /// The operators of one namespace watch all the others, which get copies of their CSVs.
    Copies,
    /// Each namespace has operators of its own, which is the most that `doctor` has to keep.
    Originals,
}

/// Adds the rows about `doctor` to the report's current table. A baseline may refuse such files, so
/// only the olmcat under test takes part.
pub fn measure(olmcat: &Program, report: &mut Report) -> anyhow::Result<()> {
    for (cluster, what, name) in [
        (Cluster::Copies, "nearly all copies, YAML", "saved.yaml"),
        (Cluster::Originals, "no copies, YAML", "saved.yaml"),
        (Cluster::Originals, "no copies, JSON", "saved.json"),
    ] {
        let file = olmcat.scratch(name);
        write(cluster, &file)?;
        let mut command = olmcat.command();
        command.args(["doctor", "-o", "json", "-f"]).arg(&file);
        // Only the last CSV has failed, so the answer shows that the whole file was read.
        let answer: Value = serde_json::from_slice(&command.output()?.stdout)?;
        let findings = answer["findings"].as_array().map_or(&[][..], Vec::as_slice);
        let is_right = matches!(findings, [only] if only["code"] == "install-failed");
        ensure!(is_right, "doctor gave {:.500}", answer.to_string());

        let cost = process::run(&mut command)?;
        let (count, size) = (NAMESPACES * OPERATORS, process::size(&file) / 1e6);
        let work = format!("Diagnose {count} CSVs, {what} of {size:.0} MB, wall");
        for (work, unit, figure) in [
            (&*work, Unit::Seconds, cost.wall),
            ("Peak memory for that", Unit::Bytes, cost.memory),
        ] {
            report.own_row(work, unit, figure);
        }
        fs_err::remove_file(file)?;
    }
    Ok(())
}

/// Writes one List, as `kubectl get` does, in the format that the file's name says.
fn write(cluster: Cluster, file: &Path) -> anyhow::Result<()> {
    let mut out = BufWriter::new(fs_err::File::create(file)?);
    let namespaces = (0..NAMESPACES).rev();
    let objects = namespaces.flat_map(|namespace| objects(cluster, namespace));
    if file.extension().is_some_and(|ending| ending == "json") {
        write!(out, "{{\n\"apiVersion\": \"v1\",\n\"items\": [")?;
        for (place, object) in objects.enumerate() {
            write!(out, "{}\n{object:#}", if place == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n],\n\"kind\": \"List\"\n}}")?;
    } else {
        writeln!(out, "apiVersion: v1\nitems:")?;
        for object in objects {
            serde_yaml::to_writer(&mut out, &[object])?;
        }
        writeln!(out, "kind: List")?;
    }
    Ok(out.flush()?)
}

fn objects(cluster: Cluster, namespace: usize) -> Vec<Value> {
    let is_copy = cluster == Cluster::Copies && namespace > 0;
    let mut csvs = Vec::from_iter((0..OPERATORS).map(|number| csv(namespace, number)));
    if is_copy {
        for csv in &mut csvs {
            csv["metadata"]["labels"]["olm.copiedFrom"] = "team-0".into();
            csv["metadata"]["annotations"]["olm.operatorNamespace"] = "team-0".into();
            csv["status"]["reason"] = "Copied".into();
        }
    }
    if namespace == 0 {
        csvs[OPERATORS - 1]["status"] = json!({"phase": "Failed", "reason": "InstallCheckFailed"});
    }
    let group = json!({
        "apiVersion": "operators.coreos.com/v1",
        "kind": "OperatorGroup",
        "metadata": {"name": "all", "namespace": format!("team-{namespace}")},
    });
    let group = (!is_copy).then_some(group);
    group.into_iter().chain(csvs).collect()
}

fn csv(namespace: usize, number: usize) -> Value {
    let (namespace, package) = (format!("team-{namespace}"), format!("operator-{number}"));
    let crd = format!("knots.{package}.example.com");
    let modes = ["OwnNamespace", "SingleNamespace", "AllNamespaces"];
    let rules = ["pods", "services", "secrets", "configmaps", "events"].map(|resource| {
        json!({"apiGroups": [""], "resources": [resource], "verbs": ["get", "list", "watch"]})
    });
    let container = json!({"name": "manager", "image": format!("example.com/{package}:1.0.0")});
    let deployment = json!({
        "selector": {"matchLabels": {"app": package}},
        "template": {"metadata": {"labels": {"app": package}}, "spec": {"containers": [container]}},
    });
    let history = [
        ("Pending", "RequirementsUnknown"),
        ("InstallReady", "AllRequirementsMet"),
        ("Installing", "InstallWaiting"),
        ("Succeeded", "InstallSucceeded"),
    ]
    .map(|(phase, reason)| {
        json!({
            "lastTransitionTime": TIME,
            "lastUpdateTime": TIME,
            "message": format!("the operator has come to the phase {phase}"),
            "phase": phase,
            "reason": reason,
        })
    });
    json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterServiceVersion",
        "metadata": {
            "annotations": {"olm.operatorGroup": "all", "olm.operatorNamespace": namespace},
            "creationTimestamp": TIME,
            "labels": {"olm.managed": "true"},
            "name": format!("{package}.v1.0.0"),
            "namespace": namespace,
        },
        "spec": {
            "customresourcedefinitions": {"owned": [{"kind": "Knot", "name": crd, "version": "v1"}]},
            "description": "It ties knots, and it unties them when they are deleted.\n".repeat(16),
            "displayName": package,
            "install": {
                "spec": {
                    "deployments": [{"name": package, "spec": deployment}],
                    "permissions": [{"rules": rules, "serviceAccountName": package}],
                },
                "strategy": "deployment",
            },
            "installModes": modes.map(|mode| json!({"supported": true, "type": mode})),
            "version": "1.0.0",
        },
        "status": {
            "conditions": history,
            "phase": "Succeeded",
            "reason": "InstallSucceeded",
            "requirementStatus": [
                {"kind": "CustomResourceDefinition", "name": crd, "status": "Present"},
                {"kind": "ServiceAccount", "name": package, "status": "Present"},
            ],
        },
    })
}
