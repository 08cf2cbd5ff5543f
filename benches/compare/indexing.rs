//! Reading bundle folders and package manifests.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use rayon::prelude::*;

use crate::{
    api,
    process::{self, Cost, Programs},
    report::{
        Unit::{Bytes, Seconds},
        median, row,
    },
};

/// The run with the median wall time, of three.
fn cold(programs: &Programs, source: &Path, out: &Path) -> anyhow::Result<Cost> {
    let mut costs = Vec::new();
    for _ in 0..3 {
        let _ = fs::remove_file(out);
        costs.push(programs.index(source, out)?);
    }
    costs.sort_by(|a, b| a.wall.total_cmp(&b.wall));
    Ok(costs[1])
}

fn read_and_hash(files: &[PathBuf]) -> anyhow::Result<f64> {
    let start = Instant::now();
    files.iter().try_for_each(|file| {
        fs::read(file).map(|bytes| _ = std::hint::black_box(blake3::hash(&bytes)))
    })?;
    Ok(start.elapsed().as_secs_f64())
}

/// What any program must do to learn that nothing has changed, shared among the cores.
fn list_and_stat(packages: Vec<&PathBuf>) -> f64 {
    fn visit(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && entry.file_name() != "tests" => visit(&entry.path()),
                _ => drop(std::hint::black_box(entry.metadata())),
            }
        }
    }
    let start = Instant::now();
    packages.into_par_iter().for_each(|package| visit(package));
    start.elapsed().as_secs_f64()
}

pub fn package_manifests(programs: &Programs, folder: &Path) -> anyhow::Result<()> {
    let initialize = |tool: &PathBuf| {
        process::run(
            Command::new(tool)
                .arg("--permissive")
                .arg("-m")
                .arg(folder)
                .arg("-o")
                .arg(programs.scratch("bundles.db")),
        )
    };
    let theirs = programs.initializer.as_ref().map(initialize).transpose()?;
    ensure!(
        theirs.is_none_or(|cost| cost.succeeded),
        "initializer refuses {}",
        folder.display()
    );
    let ours = cold(programs, folder, &programs.scratch("package-manifests.db"))?;
    row(
        "Index package manifests, wall",
        Seconds,
        ours.wall,
        theirs.map(|cost| cost.wall),
    );
    Ok(())
}

pub async fn bundles(programs: &Programs, original: &Path) -> anyhow::Result<()> {
    // A copy, because it is edited.
    let (folder, out) = (
        programs.scratch("bundles"),
        programs.scratch("bundles-index.db"),
    );
    let mut packages: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for file in process::files(original) {
        let copy = folder.join(file.strip_prefix(original)?);
        fs::create_dir_all(copy.parent().unwrap_or(&folder))?;
        fs::copy(&file, &copy)?;
        if let (true, [_, _, bundle, package, ..]) = (
            copy.ends_with("metadata/annotations.yaml"),
            &copy.ancestors().collect::<Vec<_>>()[..],
        ) {
            packages
                .entry(package.into())
                .or_default()
                .push(bundle.into());
        }
    }
    Command::new("sync").status()?;
    let mut theirs: Option<Cost> = None;
    // A package at a time, since one bad bundle ends a run.
    for (opm, bundles) in packages
        .values()
        .filter_map(|bundles| Some((programs.opm.as_ref()?, bundles)))
    {
        let (cost, sum) = (
            process::run(Command::new(opm).arg("render").args(bundles))?,
            theirs.get_or_insert_default(),
        );
        (sum.cpu, sum.memory) = (sum.cpu + cost.cpu, sum.memory.max(cost.memory));
    }
    let ours = cold(programs, &folder, &out)?;
    row(
        "Index bundle folders, CPU (opm: `render` alone)",
        Seconds,
        ours.cpu,
        theirs.map(|cost| cost.cpu),
    );
    row(
        "Peak memory for that",
        Bytes,
        ours.memory,
        theirs.map(|cost| cost.memory),
    );
    row("The same, wall", Seconds, ours.wall, None);
    row(
        "Floor: reading and hashing those files",
        Seconds,
        read_and_hash(&process::files(&folder))?,
        None,
    );
    row(
        &format!("Index size, for {:.0} MB", process::size(&folder) / 1e6),
        Bytes,
        process::size(&out),
        None,
    );
    row(
        "Validate them, wall",
        Seconds,
        process::run(Command::new(&programs.olmcat).arg("validate").arg(&folder))?.wall,
        None,
    );

    let mut by_size: Vec<&PathBuf> = packages.keys().collect();
    by_size.sort_by_cached_key(|package| process::size(package) as u64);
    let package = by_size
        .get(by_size.len() / 2)
        .context("there are no bundle folders")?;
    let editor = Editor {
        file: packages[*package][0].join("manifests/edited.yaml"),
    };
    let times = (0..5).map(|i| {
        editor
            .edit(i)
            .and_then(|()| Ok(programs.index(&folder, &out)?.wall))
    });
    row(
        "Index again after one edit to the median package, wall",
        Seconds,
        median(times.collect::<Result<_, _>>()?),
        None,
    );
    row(
        "Floor: listing those folders, with each file's size and time",
        Seconds,
        median((0..5).map(|_| list_and_stat(by_size.clone())).collect()),
        None,
    );
    row(
        "With `--watch`, from such an edit to its answer",
        Seconds,
        editor.until_served(programs, &folder).await?,
        None,
    );
    Ok(fs::remove_dir_all(folder)?)
}

struct Editor {
    file: PathBuf,
}

impl Editor {
    fn edit(&self, number: usize) -> anyhow::Result<()> {
        Ok(fs::write(
            &self.file,
            format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: edit-{number}-of-the-benchmark}}\n"
            ),
        )?)
    }

    async fn until_served(&self, programs: &Programs, folder: &Path) -> anyhow::Result<f64> {
        let server = programs
            .olmcat(&[folder.as_os_str(), "--watch".as_ref()])
            .await?;
        let mut client = server.client().await?;
        let holds = |bundle: &api::Bundle, number: usize| {
            bundle.object.iter().any(|text| {
                text.len() < 200 && text.contains(&format!("edit-{number}-of-the-benchmark"))
            })
        };
        let mut listing = client
            .list_bundles(api::ListBundlesRequest {})
            .await?
            .into_inner();
        let edited = loop {
            let bundle = listing
                .message()
                .await?
                .context("the edited bundle is not served")?;
            if holds(&bundle, 4) {
                break api::GetBundleRequest {
                    pkg_name: bundle.package_name,
                    channel_name: bundle.channel_name,
                    csv_name: bundle.csv_name,
                };
            }
        };
        drop(listing);
        let mut times = Vec::new();
        for number in 10..17 {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let start = Instant::now();
            self.edit(number)?;
            // tonic's client fails a call that races a GOAWAY; gRPC's own clients send it again.
            while !client
                .get_bundle(edited.clone())
                .await
                .is_ok_and(|bundle| holds(bundle.get_ref(), number))
            {
                ensure!(start.elapsed().as_secs() < 30, "the edit was never served");
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            times.push(start.elapsed().as_secs_f64());
        }
        Ok(median(times))
    }
}
