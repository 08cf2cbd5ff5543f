//! Measures reading bundle folders and package manifests, at first and after an edit.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs,
    hint::black_box,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use rayon::prelude::*;

use crate::{
    api, browsing, calls,
    each::{Each, Role, median},
    planning,
    process::{self, Cost},
    program::{Program, Programs},
    report::{
        Report,
        Unit::{Bytes, Seconds},
    },
    server::Client,
};

/// Work that reads the whole source is measured this many times.
const SLOW_ROUNDS: usize = 3;
/// Work that reads only a little of it is measured this many times.
const QUICK_ROUNDS: usize = 5;
const INDEX: &str = "index.db";

/// The bundle folders of each package's folder.
type Packages = BTreeMap<PathBuf, Vec<PathBuf>>;

/// Has each olmcat write its [`INDEX`] of `source` from nothing.
async fn index_anew(programs: &Programs, source: &Path) -> anyhow::Result<Each<Vec<Cost>>> {
    let index = async |program: &&Program| program.index_anew(source, &program.scratch(INDEX));
    programs.olmcats().take_turns(SLOW_ROUNDS, index).await
}

/// Adds the row about a folder of package manifests to the report's current table.
pub async fn package_manifests(
    programs: &Programs,
    folder: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let mut costs = index_anew(programs, folder).await?;
    if let Some(initializer) = &programs.initializer {
        let mut command = Command::new(initializer);
        command.args(["--permissive", "-m"]).arg(folder);
        command.arg("-o").arg(programs.scratch("bundles.db"));
        costs.push(Role::Opm, vec![process::run_ok(&mut command)?]);
    }
    let wall = costs.median_of(|cost| cost.wall);
    report.row("Index package manifests, wall", Seconds, &wall);
    Ok(())
}

/// Adds the rows about a folder of bundle folders to the report's current table.
pub async fn bundles(
    programs: &Programs,
    original: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    // The benchmark edits a bundle, so it works on a copy.
    let folder = programs.scratch("bundles");
    let packages = copy_bundles(original, &folder)?;
    ensure!(!packages.is_empty(), "there are no bundle folders");
    // Writing the copy to the disk must not slow down what is measured.
    Command::new("sync").status()?;
    read_whole(programs, &folder, &packages, report).await?;
    read_after_edit(programs, &folder, &packages, report).await?;
    let olmcat = programs.all.olmcat();
    planning::measure(olmcat, &olmcat.scratch(INDEX), report)?;
    browsing::of_index(olmcat, &olmcat.scratch(INDEX), report).await?;
    Ok(fs_err::remove_dir_all(folder)?)
}

fn copy_bundles(original: &Path, folder: &Path) -> anyhow::Result<Packages> {
    let mut packages = Packages::new();
    for file in process::files(original) {
        let copy = folder.join(file.strip_prefix(original)?);
        fs_err::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs_err::copy(&file, &copy)?;
        if copy.ends_with("metadata/annotations.yaml")
            && let Some(bundle) = copy.ancestors().nth(2)
            && let Some(package) = bundle.parent()
        {
            let bundles = packages.entry(package.to_owned()).or_default();
            bundles.push(bundle.to_owned());
        }
    }
    Ok(packages)
}

async fn read_whole(
    programs: &Programs,
    folder: &Path,
    packages: &Packages,
    report: &mut Report,
) -> anyhow::Result<()> {
    let mut costs = index_anew(programs, folder).await?;
    let wall = costs.median_of(|cost| cost.wall);
    if let Some(opm) = programs.all.get(Role::Opm) {
        costs.push(Role::Opm, vec![render_with_opm(opm, packages)?]);
    }
    let cpu = costs.median_of(|cost| cost.cpu);
    report.row(
        "Index bundle folders, CPU (opm: `render` alone)",
        Seconds,
        &cpu,
    );
    let memory = costs.median_of(|cost| cost.memory);
    report.row("Peak memory for that", Bytes, &memory);
    report.row("The same, wall", Seconds, &wall);
    report.floor("reading and hashing those files", read_and_hash(folder)?);

    let olmcats = programs.olmcats();
    let work = format!("Index size, for {:.0} MB", process::size(folder) / 1e6);
    let sizes = olmcats.map(|program| process::size(&program.scratch(INDEX)));
    report.row(&work, Bytes, &sizes);

    // A real catalog has errors, so `validate` need not succeed.
    let validate =
        async |program: &&Program| process::run(program.command().arg("validate").arg(folder));
    let costs = olmcats.take_turns(SLOW_ROUNDS, validate).await?;
    let cpu = costs.median_of(|cost| cost.cpu);
    report.row("Validate them, CPU", Seconds, &cpu);
    let wall = costs.median_of(|cost| cost.wall);
    report.row("Validate them, wall", Seconds, &wall);
    Ok(())
}

/// Renders one package at a time, because one bad bundle ends a run of opm. The result has the sum
/// of the CPU times, and the highest peak of memory.
fn render_with_opm(opm: &Program, packages: &Packages) -> anyhow::Result<Cost> {
    let mut total = Cost::default();
    for bundles in packages.values() {
        let cost = process::run(opm.command().arg("render").args(bundles))?;
        total.cpu += cost.cpu;
        total.memory = total.memory.max(cost.memory);
    }
    Ok(total)
}

/// The seconds that any program needs to learn what the files hold, on one core.
fn read_and_hash(folder: &Path) -> anyhow::Result<f64> {
    let files = process::files(folder);
    let start = Instant::now();
    for file in files {
        black_box(blake3::hash(&fs_err::read(file)?));
    }
    Ok(start.elapsed().as_secs_f64())
}

async fn read_after_edit(
    programs: &Programs,
    folder: &Path,
    packages: &Packages,
    report: &mut Report,
) -> anyhow::Result<()> {
    let mut by_size: Vec<&PathBuf> = packages.keys().collect();
    by_size.sort_by_cached_key(|package| process::size(package) as u64);
    let median_package = by_size[by_size.len() / 2];
    let editor = Editor {
        file: packages[median_package][0].join("manifests/edited.yaml"),
        edits: Cell::new(0),
    };
    let olmcats = programs.olmcats();

    let index_again = async |program: &&Program| {
        editor.edit()?;
        Ok(program.index(folder, &program.scratch(INDEX))?.wall)
    };
    let wall = olmcats.take_turns(QUICK_ROUNDS, index_again).await?;
    let work = "Index again after one edit to the median package, wall";
    report.row(work, Seconds, &wall.median());
    let floor = median((0..QUICK_ROUNDS).map(|_| list_and_stat(&by_size)));
    report.floor(
        "listing those folders, with each file's size and time",
        floor,
    );

    // Only one server watches the folder at a time, or each edit would set them all to work.
    let watch = async |program: &&Program| editor.time_until_served(program, folder).await;
    let samples = olmcats.take_turns(SLOW_ROUNDS, watch).await?;
    let wall = samples.map(|rounds| median(rounds.concat()));
    report.row(
        "With `--watch`, from such an edit to its answer",
        Seconds,
        &wall,
    );
    Ok(())
}

/// The seconds that any program needs to learn that nothing has changed, on all cores.
fn list_and_stat(packages: &[&PathBuf]) -> f64 {
    fn visit(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && entry.file_name() != "tests" => visit(&entry.path()),
                _ => drop(black_box(entry.metadata())),
            }
        }
    }
    let start = Instant::now();
    packages.par_iter().for_each(|package| visit(package));
    start.elapsed().as_secs_f64()
}

/// Changes a bundle again and again, by renaming a ConfigMap that it adds to it.
struct Editor {
    file: PathBuf,
    edits: Cell<usize>,
}

impl Editor {
    fn current_name(&self) -> String {
        format!("edit-{}-of-the-benchmark", self.edits.get())
    }

    fn edit(&self) -> anyhow::Result<()> {
        self.edits.set(self.edits.get() + 1);
        let name = self.current_name();
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n");
        Ok(fs_err::write(&self.file, manifest)?)
    }

    fn is_latest_edit_in(&self, bundle: &api::Bundle) -> bool {
        let name = self.current_name();
        // The ConfigMap is small, and searching the large manifests would take time.
        let mut small = bundle.object.iter().filter(|text| text.len() < 200);
        small.any(|text| text.contains(&name))
    }

    /// Returns the request that gets the edited bundle.
    async fn find_bundle(&self, client: &mut Client) -> anyhow::Result<api::GetBundleRequest> {
        let mut listing = calls::start_listing(client).await?;
        loop {
            let bundle = listing.message().await?;
            let bundle = bundle.context("the edited bundle is not served")?;
            if self.is_latest_edit_in(&bundle) {
                return Ok(api::GetBundleRequest {
                    pkg_name: bundle.package_name,
                    channel_name: bundle.channel_name,
                    csv_name: bundle.csv_name,
                });
            }
        }
    }

    /// Starts a server that watches `folder`, and returns how many seconds it takes to serve each
    /// of three edits.
    async fn time_until_served(
        &self,
        program: &Program,
        folder: &Path,
    ) -> anyhow::Result<Vec<f64>> {
        let server = program.serve(folder, &["--watch"]).await?;
        let mut client = server.client().await?;
        let request = self.find_bundle(&mut client).await?;
        let mut times = Vec::new();
        for _ in 0..3 {
            // A person's edits come one by one, after the server has finished with the last.
            tokio::time::sleep(Duration::from_secs(1)).await;
            let start = Instant::now();
            self.edit()?;
            loop {
                // tonic fails a call that meets a GOAWAY, which gRPC's own clients send again.
                let answer = client.get_bundle(request.clone()).await;
                if answer.is_ok_and(|bundle| self.is_latest_edit_in(bundle.get_ref())) {
                    break;
                }
                ensure!(start.elapsed().as_secs() < 30, "the edit was never served");
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            times.push(start.elapsed().as_secs_f64());
        }
        Ok(times)
    }
}
