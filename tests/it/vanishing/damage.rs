//! Damages the example catalog at random, and checks that whatever goes missing has a finding.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;

use super::{CONFIG_MAP, LFS, findings};
use crate::support::{Desk, files};

/// Everything that is served, as one line of text for each fact, with the name of its package.
fn facts(desk: &Desk) -> BTreeSet<(String, String)> {
    let rendered = desk.run("render c --keep-going").stdout;
    let mut facts = BTreeSet::new();
    for blob in serde_json::Deserializer::from_str(&rendered).into_iter::<Value>() {
        let blob = blob.unwrap();
        let package = blob.get("package").unwrap_or(&blob["name"]);
        let package = package.as_str().unwrap_or_default();
        let mut add = |fact: String| {
            let line = format!("{} {} {fact}", blob["schema"], blob["name"]);
            facts.insert((package.to_owned(), line));
        };
        add(blob["defaultChannel"].to_string());
        for entry in blob["entries"].as_array().into_iter().flatten() {
            for edge in ["replaces", "skips", "skipRange"] {
                if !entry[edge].is_null() {
                    add(format!("{} {edge} {}", entry["name"], entry[edge]));
                }
            }
            add(format!("{} {}", entry["name"], entry["reference"]));
        }
        for property in blob["properties"].as_array().into_iter().flatten() {
            add(property_fact(property));
        }
    }
    facts
}

fn property_fact(property: &Value) -> String {
    if let Some(data) = property["value"]["data"].as_str() {
        let object: Value = serde_json::from_slice(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
        return format!("{} {}", object["kind"], object["metadata"]["name"]);
    }
    // A value is served as it is written, but its keys count in any case.
    let mut lower: Value = serde_json::from_str(&property.to_string().to_lowercase()).unwrap();
    lower.sort_all_objects();
    lower.to_string()
}

/// What was done to the catalog, and the paths that it was done to.
type Damage = (String, Vec<PathBuf>);

/// Damages one file or folder of the catalog. It gives `None` if the chosen damage cannot be done.
fn damage(desk: &Desk, random: &mut Rng) -> Option<Damage> {
    let all = files(&desk.path("c"));
    let file = random.choice(&all).unwrap();
    let text = fs::read_to_string(file).unwrap();
    let depth = file.strip_prefix(desk.path("c")).unwrap().iter().count();
    let levels_up = if random.bool() {
        0
    } else {
        random.usize(..depth)
    };
    let place = file.ancestors().nth(levels_up).unwrap();
    let name = place.file_name().unwrap().to_str().unwrap();
    let write = |how: String, text: &str| {
        fs::write(file, text).unwrap();
        Some((how, vec![file.clone()]))
    };
    match random.u8(..5) {
        0 => {
            let cut = &text[..random.usize(..text.len())];
            if !shows_that_it_was_cut(file, cut) {
                return None;
            }
            write(format!("cut to {}", cut.len()), cut)
        }
        1 => {
            let zeros = "\0".repeat(text.len());
            write("emptied".into(), random.choice(["", "\n", &zeros, LFS])?)
        }
        2 => {
            let names = [
                name.to_uppercase(),
                format!("{name}.bak"),
                format!(".{name}"),
                format!("{name}.txt"),
                format!("{name}x"),
            ];
            move_to(place, place.with_file_name(random.choice(names)?))
        }
        3 => {
            let other = random.choice(&all)?;
            let folder = other.ancestors().nth(random.usize(1..3))?;
            move_to(place, folder.join(name))
        }
        _ => {
            let start = random.choice(lower_case_keys(&text))?;
            let mut changed = text.clone();
            changed[start..=start].make_ascii_uppercase();
            let line = changed[start..].lines().next()?;
            write(format!("upper case at {line:?}"), &changed)
        }
    }
}

fn move_to(from: &Path, to: PathBuf) -> Option<Damage> {
    if to.exists() || to.starts_with(from) {
        return None;
    }
    fs::rename(from, &to).unwrap();
    Some((
        format!("moved to {}", to.display()),
        vec![from.to_owned(), to],
    ))
}

/// A file that is cut between two lines is just a shorter file, and nothing can tell that it was longer.
fn shows_that_it_was_cut(file: &Path, cut: &str) -> bool {
    let is_broken = if file.extension().unwrap() == "json" {
        let mut values = serde_json::Deserializer::from_str(cut).into_iter::<Value>();
        values.any(|value| value.is_err())
    } else {
        serde_yaml::Deserializer::from_str(cut).any(|part| Value::deserialize(part).is_err())
    };
    let is_nearly_empty = cut.lines().count() < 3 && !cut.trim_end().ends_with("dependencies:");
    is_broken || is_nearly_empty
}

/// The offset of each key that starts with a letter in lower case.
fn lower_case_keys(text: &str) -> Vec<usize> {
    let is_in_key = |c: char| c.is_ascii_alphanumeric() || c == '.';
    let mut starts = Vec::new();
    for (colon, _) in text.match_indices(':') {
        let up_to_key_end = text[..colon].trim_end_matches('"');
        let start = up_to_key_end.trim_end_matches(is_in_key).len();
        if text[start..].starts_with(|c: char| c.is_ascii_lowercase()) {
            starts.push(start);
        }
    }
    starts
}

#[test]
fn after_any_damage_what_is_missing_has_a_finding() {
    let desk = || {
        let desk = Desk::new();
        desk.write("c/lighthouse/1.2.0/manifests/settings.yaml", CONFIG_MAP);
        desk.write("c/buoy/0.2.0/settings.yaml", CONFIG_MAP);
        let dependency = "dependencies:\n- type: olm.package\n  value: {packageName: buoy, version: '>=0.1.0'}\n";
        desk.depend_on_buoy(dependency);
        desk
    };
    let whole = facts(&desk());
    assert_eq!(findings(&desk(), "c"), [""; 0]);
    let rounds = 300;
    let mut losses = 0;
    let mut silent = Vec::new();
    for seed in 0..rounds {
        let desk = desk();
        let Some((how, places)) = damage(&desk, &mut fastrand::Rng::with_seed(seed)) else {
            continue;
        };
        let now = facts(&desk);
        // A manifest that is moved into another bundle is served there.
        let is_served_elsewhere = |fact: &str| {
            let object = fact.splitn(3, ' ').nth(2).unwrap();
            now.difference(&whole).any(|(_, new)| new.ends_with(object))
        };
        let missing: Vec<_> = whole
            .difference(&now)
            .filter(|(_, fact)| !is_served_elsewhere(fact))
            .collect();
        if missing.is_empty() {
            continue;
        }
        losses += 1;
        let report = desk.json("validate c");
        let explains = |finding: &Value| {
            let file = desk.path(finding["file"].as_str().unwrap_or("none"));
            let is_about_the_damage = places
                .iter()
                .any(|place| file.starts_with(place) || place.starts_with(&file));
            is_about_the_damage
                || missing
                    .iter()
                    .any(|(package, _)| finding["package"] == **package)
        };
        if !report["findings"].as_array().unwrap().iter().any(explains) {
            silent.push(format!(
                "seed {seed}: {} {how}: {:?}",
                places[0].display(),
                missing[0]
            ));
        }
    }
    assert!(silent.is_empty(), "{silent:#?}");
    assert!(losses > rounds / 5, "only {losses} damages cost anything");
}
