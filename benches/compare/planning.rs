//! Measures `plan` on each package of an index, and on a catalog that is made to be hard to resolve.

use std::{path::Path, process::Command};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::{
    each::median,
    process,
    program::Program,
    report::{Report, Unit::Seconds},
};

pub const ROUNDS: usize = 3;
/// The hard catalog has this many packages that compete for one API fewer.
const RIVALS: usize = 20;

/// Adds the rows about planning to the report's current table. A baseline may lack the command, so
/// only the olmcat under test takes part.
pub fn measure(olmcat: &Program, index: &Path, report: &mut Report) -> anyhow::Result<()> {
    let (mut installs, mut upgrades) = (Vec::new(), Vec::new());
    for starts in starts(olmcat, index)?.chunk_by(|a, b| a.package == b.package) {
        let package = ["--package", &starts[0].package];
        installs.push(plan(olmcat, index, &package)?);
        for start in starts {
            let flags = ["--channel", &start.channel, "--from", &start.lowest];
            upgrades.push(plan(olmcat, index, &[&package[..], &flags].concat())?);
        }
    }
    let mut row = |work: &str, seconds: f64| report.own_row(work, Seconds, seconds);
    for (work, times) in [
        ("Plan an install from that index", installs),
        ("Plan from a channel's lowest version to its head", upgrades),
    ] {
        let slowest = times.iter().copied().fold(0.0, f64::max);
        row(&format!("{work}, median of {}", times.len()), median(times));
        row("The slowest of those", slowest);
    }
    row(
        "Refuse a catalog that is too hard to resolve",
        refuse(olmcat)?,
    );
    Ok(())
}

/// The start of the longest way through one channel.
pub struct Start {
    pub package: String,
    pub channel: String,
    pub lowest: String,
}

/// There is one for each channel, in the order of the packages.
pub fn starts(olmcat: &Program, index: &Path) -> anyhow::Result<Vec<Start>> {
    let list = |flags: &[&str]| json_of(olmcat.command().arg("list").arg(index).args(flags));
    let mut starts = Vec::new();
    for package in items(&list(&[])?["packages"]) {
        let name = text(&package["name"])?;
        for channel in items(&list(&["--package", name])?["channels"]) {
            starts.push(Start {
                package: name.to_owned(),
                channel: text(&channel["name"])?.to_owned(),
                lowest: text(&channel["entries"][0]["name"])?.to_owned(),
            });
        }
    }
    Ok(starts)
}

/// The median wall time. A real catalog has upgrades that fail, so the plan need not succeed.
pub fn plan(olmcat: &Program, source: &Path, flags: &[&str]) -> anyhow::Result<f64> {
    let mut command = olmcat.command();
    command.arg("plan").arg(source).args(flags);
    let times = (0..ROUNDS).map(|_| Ok(process::run(&mut command)?.wall));
    Ok(median(times.collect::<anyhow::Result<Vec<_>>>()?))
}

/// Each version of a rival provides another API, and only one operator may provide each. No solver
/// that reasons clause by clause can show quickly that there are too few.
fn refuse(olmcat: &Program) -> anyhow::Result<f64> {
    let rivals = Vec::from_iter((0..RIVALS).map(|number| format!("rival-{number}")));
    let provides = |number| {
        let api = json!({"group": "example.com", "version": "v1", "kind": format!("Kind{number}")});
        vec![json!({"type": "olm.gvk", "value": api})]
    };
    let requires = |name| {
        let value = json!({"packageName": name, "versionRange": ">=0.0.0"});
        json!({"type": "olm.package.required", "value": value})
    };
    let mut catalog = package("top", vec![rivals.iter().map(requires).collect()]);
    for name in &rivals {
        catalog += &package(name, (1..RIVALS).map(provides).collect());
    }
    let file = olmcat.scratch("hard.json");
    fs_err::write(&file, catalog)?;

    let flags = ["--package", "top"];
    let answer = json_of(olmcat.command().arg("plan").arg(&file).args(flags))?;
    let is_refused = answer["findings"][0]["code"] == "limit-exceeded";
    ensure!(is_refused, "the hard catalog gave {answer}");
    plan(olmcat, &file, &flags)
}

/// The blobs of a package that has a version for each list of properties.
fn package(name: &str, versions: Vec<Vec<Value>>) -> String {
    let bundle_name = |major: usize| format!("{name}.v{major}.0.0");
    let mut blobs =
        vec![json!({"schema": "olm.package", "name": name, "defaultChannel": "stable"})];
    let mut entries = Vec::new();
    for (mut properties, major) in versions.into_iter().zip(1..) {
        let identity = json!({"packageName": name, "version": format!("{major}.0.0")});
        properties.push(json!({"type": "olm.package", "value": identity}));
        entries.push(json!({"name": bundle_name(major), "replaces": bundle_name(major - 1)}));
        blobs.push(json!({
            "schema": "olm.bundle",
            "package": name,
            "name": bundle_name(major),
            "image": format!("example.com/{name}:{major}"),
            "properties": properties,
        }));
    }
    blobs.push(
        json!({"schema": "olm.channel", "package": name, "name": "stable", "entries": entries}),
    );
    blobs.iter().map(|blob| format!("{blob}\n")).collect()
}

fn json_of(command: &mut Command) -> anyhow::Result<Value> {
    let output = command.args(["-o", "json"]).output()?;
    serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} printed no JSON"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> anyhow::Result<&str> {
    value.as_str().context("a name is missing from the list")
}
