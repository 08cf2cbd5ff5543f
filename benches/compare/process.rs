//! Runs a command to its end, and reads from the kernel what it cost.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, ensure};
use wait4::Wait4;

/// What one run of a command took.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Seconds from its start to its end.
    pub wall: f64,
    /// Seconds of user and system time, over all threads.
    pub cpu: f64,
    /// Bytes of resident memory, at their peak.
    pub memory: f64,
    pub succeeded: bool,
}

/// Runs a command that may well exit with an error. Its output is dropped.
pub fn run(command: &mut Command) -> anyhow::Result<Cost> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let spawned = command.spawn();
    let child = spawned.with_context(|| format!("cannot run {command:?}"))?;
    let used = child.wait4()?;
    Ok(Cost {
        wall: start.elapsed().as_secs_f64(),
        cpu: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        memory: used.rusage.maxrss as f64,
        succeeded: used.status.success(),
    })
}

/// Runs a command whose cost means nothing unless it succeeds.
pub fn run_ok(command: &mut Command) -> anyhow::Result<Cost> {
    let cost = run(command)?;
    ensure!(cost.succeeded, "{command:?} has failed");
    Ok(cost)
}

/// The bytes of a file, or of all files below a folder.
pub fn size(path: &Path) -> f64 {
    let files = files(path).into_iter();
    let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
    sizes.sum::<u64>() as f64
}

/// Every file below a folder, sorted by name. For a file, it is that file alone.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(path)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| path.is_file())
        .collect()
}

/// Drops a binary from the kernel's cache. The kernel maps a cached file in pieces as large as those
/// it was written in, so the same program would otherwise take up to 5 MiB more after a `cp`.
pub fn evict(binary: &Path) -> anyhow::Result<()> {
    let file = fs_err::File::open(binary)?;
    file.sync_all()?;
    Ok(rustix::fs::fadvise(
        file.file(),
        0,
        None,
        rustix::fs::Advice::DontNeed,
    )?)
}
