//! Measures starting on a file-based catalog, and serving it.

use std::{
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use anyhow::{Context, ensure};
use futures_util::future::try_join_all;

use crate::{
    calls::{self, Call, Target},
    each::{Each, Role},
    process,
    program::{Program, Programs},
    report::{
        Report,
        Unit::{Bytes, Count, Seconds},
    },
    server::Server,
};

/// Loading a catalog is measured this many times.
const LOADS: usize = 5;
/// A launch from an index takes milliseconds, so its median needs more samples.
pub const QUICK_LAUNCHES: usize = 15;
/// This many clients list the catalog at once.
const CROWD: usize = 200;

/// Adds the rows about `catalog` to the report's current table.
pub async fn compare(
    programs: &Programs,
    catalog: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let start = async |program| start_target(program, catalog).await;
    let running = programs.all.try_map(start).await?;
    let (_, olmcat) = running.olmcat();
    for (role, (_, other)) in running.iter().filter(|(role, _)| *role != Role::Olmcat) {
        let agreement = olmcat.check_agreement(&other.server).await;
        agreement.with_context(|| format!("cannot compare olmcat with {role:?}"))?;
    }

    launches(programs, catalog, report).await?;
    single_calls(&running, report).await?;
    idle(&running, report).await?;
    crowds(&running, report).await?;
    drop(running);
    as_one_file(programs, catalog, report).await
}

/// The program of each server, and the server itself.
type Running<'a> = Each<(&'a Program, Target)>;

/// Starts a server whose peak of memory counts from the end of loading.
async fn start_target<'a>(
    program: &'a Program,
    source: &Path,
) -> anyhow::Result<(&'a Program, Target)> {
    let server = program.serve(source, &[]).await?;
    server.forget_peak()?;
    Ok((program, Target::new(server).await?))
}

async fn launches(programs: &Programs, catalog: &Path, report: &mut Report) -> anyhow::Result<()> {
    let launch = async |program: &Program| program.serve(catalog, &[]).await?.into_launch();
    let cold = programs.all.take_turns(LOADS, launch).await?;
    let seconds = cold.median_of(|launch| launch.seconds);
    report.row("Launch to first answer, no cache", Seconds, &seconds);
    let memory = cold.median_of(|launch| launch.peak_memory);
    report.row("Peak memory by then", Bytes, &memory);

    let index_of = |program: &Program| program.scratch("fbc-index");
    for (_, program) in programs.all.iter() {
        program.index(catalog, &index_of(program))?;
    }
    let launch = async |program: &Program| {
        let server = program.serve_indexed(catalog, &index_of(program)).await?;
        Ok(server.first_answer)
    };
    let ready = programs.all.take_turns(QUICK_LAUNCHES, launch).await?;
    report.row(
        "Launch to first answer, from a ready index",
        Seconds,
        &ready.median(),
    );

    let print_version = async |program: &&Program| process::run_ok(program.command().arg("-V"));
    let bare = programs
        .olmcats()
        .take_turns(QUICK_LAUNCHES, print_version)
        .await?;
    report.row(
        "Floor: launch and exit",
        Seconds,
        &bare.median_of(|cost| cost.wall),
    );

    let work = format!("Index size, for {:.0} MB", process::size(catalog) / 1e6);
    let sizes = programs
        .all
        .map(|program| process::size(&index_of(program)));
    report.row(&work, Bytes, &sizes);
    Ok(())
}

async fn single_calls(running: &Running<'_>, report: &mut Report) -> anyhow::Result<()> {
    for (call, at_once) in [
        (Call::Health, 1),
        (Call::GetPackage, 1),
        (Call::GetBundleForChannel, 1),
        (Call::GetBundle, 1),
        (Call::ListBundles, 1),
        (Call::GetChannelEntriesThatProvide, 1),
        (Call::GetPackage, 16),
        (Call::GetBundleForChannel, 16),
    ] {
        let costs = running.take_turns(calls::ROUNDS, async |(_, target)| {
            target.cpu_per_call(call, at_once).await
        });
        let mut work = format!("{call:?}, server CPU per call");
        if at_once > 1 {
            work += &format!(", {at_once} at once");
        }
        report.row(&work, Seconds, &costs.await?.median());
    }
    let peaks = running.try_map(async |(_, target)| target.server.peak_memory());
    report.row(
        "Peak memory while serving those calls",
        Bytes,
        &peaks.await?,
    );
    Ok(())
}

/// The figures of an idle server, which should not change.
struct Idle {
    wake_ups: f64,
    memory: f64,
}

impl Idle {
    fn of(server: &Server) -> anyhow::Result<Self> {
        Ok(Self {
            wake_ups: server.wake_ups()?,
            memory: server.memory()?,
        })
    }
}

/// Watches all servers over the same ten seconds. Each olmcat has a connection open, as with OLM.
async fn idle(running: &Running<'_>, report: &mut Report) -> anyhow::Result<()> {
    let olmcats = running.without_opm();
    let _connections = olmcats
        .try_map(async |(_, target)| target.server.channel().await)
        .await?;
    // Threads that have no work end after ten seconds, and must be gone before counting starts.
    tokio::time::sleep(Duration::from_secs(11)).await;
    let before = running
        .try_map(async |(_, target)| Ok((target, Idle::of(&target.server)?)))
        .await?;
    tokio::time::sleep(Duration::from_secs(10)).await;
    let changes = before.try_map(async |(target, before)| {
        let after = Idle::of(&target.server)?;
        Ok(Idle {
            wake_ups: after.wake_ups - before.wake_ups,
            memory: after.memory - before.memory,
        })
    });
    let changes = changes.await?;
    let wake_ups = changes.map(|change| change.wake_ups);
    report.row("Wake-ups in 10 idle seconds", Count, &wake_ups);
    let growth = changes.without_opm().map(|change| change.memory);
    report.row("Growth in that time", Bytes, &growth);
    Ok(())
}

/// How a server fared while [`CROWD`] clients listed its catalog.
struct Crowded {
    peak_memory: f64,
    slowest_check: f64,
}

async fn crowds(running: &Running<'_>, report: &mut Report) -> anyhow::Result<()> {
    let olmcats = running.without_opm();
    let samples = olmcats.take_turns(3, async |(program, target)| crowd(program, target).await);
    let samples = samples.await?;
    let (_, olmcat) = running.olmcat();
    let entries = olmcat.entries();
    let work = format!("Peak memory with {CROWD} clients listing {entries} entries at once");
    report.row(
        &work,
        Bytes,
        &samples.median_of(|sample| sample.peak_memory),
    );
    let slowest = samples.median_of(|sample| sample.slowest_check);
    report.row("Slowest health check meanwhile", Seconds, &slowest);
    Ok(())
}

async fn crowd(program: &Program, target: &Target) -> anyhow::Result<Crowded> {
    let server = &target.server;
    server.forget_peak()?;

    // Each check is a process, as it is in a pod. This thread will be too busy to time them.
    let mut probe = program.command();
    probe.arg("probe").arg(server.address.to_string());
    let (is_listing, has_ended) = mpsc::channel::<()>();
    let checks = std::thread::spawn(move || {
        let mut slowest = 0.0_f64;
        while has_ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            slowest = slowest.max(process::run_ok(&mut probe)?.wall);
        }
        anyhow::Ok(slowest)
    });

    let list = async |_| {
        let listing = calls::start_listing(&mut server.client().await?).await?;
        let entries = calls::count(listing).await?;
        ensure!(entries == target.entries(), "a listing was incomplete");
        Ok(())
    };
    try_join_all((0..CROWD).map(list)).await?;
    drop(is_listing);
    Ok(Crowded {
        slowest_check: checks.join().ok().context("the health checks panicked")??,
        peak_memory: server.peak_memory()?,
    })
}

/// Measures the same catalog in a single file, which is how `opm render` writes one.
async fn as_one_file(
    programs: &Programs,
    catalog: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let file = programs.scratch("joined.json");
    let mut render = programs.all.olmcat().command();
    render.arg("render").arg(catalog);
    render.stdout(fs_err::File::create(&file)?.into_file());
    ensure!(render.status()?.success(), "the catalog cannot be rendered");

    let olmcats = programs.olmcats();
    let launch = async |program: &&Program| program.serve(&file, &[]).await?.into_launch();
    let launches = olmcats.take_turns(LOADS, launch).await?;
    let seconds = launches.median_of(|launch| launch.seconds);
    report.row("As one file: launch to first answer", Seconds, &seconds);
    let memory = launches.median_of(|launch| launch.peak_memory);
    report.row("As one file: peak memory by then", Bytes, &memory);

    let running = olmcats
        .try_map(async |program| start_target(program, &file).await)
        .await?;
    for call in [
        Call::GetBundleForChannel,
        Call::GetBundle,
        Call::ListBundles,
    ] {
        let load = running.take_turns(calls::ROUNDS, async |(_, target)| {
            target.cpu_per_call(call, 1).await
        });
        load.await?;
    }
    let peaks = running.try_map(async |(_, target)| target.server.peak_memory());
    report.row("As one file: peak memory under load", Bytes, &peaks.await?);
    Ok(())
}
