//! Starting on a file-based catalog, and serving it.

use std::{
    ffi::OsStr, fs, path::Path, process::Command, sync::mpsc::RecvTimeoutError, time::Duration,
};

use anyhow::{Context, ensure};

use crate::{
    calls::{self, Call, Questions},
    process::{self, Programs, Server},
    report::{
        Unit::{Bytes, Count, Seconds},
        median, row,
    },
};

/// The median time to the first answer, and the highest peak of memory by then.
pub async fn start(programs: &Programs, args: &[&OsStr]) -> anyhow::Result<(f64, f64)> {
    let (mut times, mut peak) = (Vec::new(), 0.0_f64);
    for _ in 0..5 {
        let server = programs.olmcat(args).await?;
        times.push(server.first_answer);
        peak = peak.max(server.peak_memory()?);
    }
    Ok((median(times), peak))
}

async fn start_opm(
    programs: &Programs,
    args: &[&OsStr],
) -> anyhow::Result<(Option<f64>, Option<f64>)> {
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let Some(server) = programs.opm(args).await? else {
            return Ok((None, None));
        };
        times.push(server.first_answer);
        peaks.push(server.peak_memory()?);
    }
    Ok((Some(median(times)), Some(median(peaks))))
}

pub async fn compare(programs: &Programs, catalog: &Path) -> anyhow::Result<()> {
    let (index, cache) = (programs.scratch("fbc.db"), programs.scratch("opm-cache"));
    let (source, cached) = (
        [catalog.as_os_str()],
        [
            catalog.as_os_str(),
            "--cache-dir".as_ref(),
            cache.as_os_str(),
        ],
    );
    programs.index(catalog, &index)?;
    if let Some(opm) = &programs.opm {
        let made = process::run(Command::new(opm).arg("serve").args(cached).args([
            "--cache-only",
            "--pprof-addr=",
            "--termination-log=/dev/null",
        ]))?;
        ensure!(made.succeeded, "opm refuses {}", catalog.display());
    }
    let (ours, theirs) = (
        programs.olmcat(&source).await?,
        programs.opm(&source).await?,
    );
    std::iter::once(&ours)
        .chain(&theirs)
        .try_for_each(Server::forget_peak)?;
    let questions = Questions::of(&ours).await?;
    if let Some(theirs) = &theirs {
        questions.check_agreement(&ours, theirs).await?;
    }

    let (cold, opm_cold) = (
        start(programs, &source).await?,
        start_opm(programs, &source).await?,
    );
    row(
        "Launch to first answer, no cache",
        Seconds,
        cold.0,
        opm_cold.0,
    );
    row("Peak memory by then", Bytes, cold.1, opm_cold.1);
    let opm_ready = start_opm(programs, &cached).await?;
    row(
        "Launch to first answer, from a ready index",
        Seconds,
        start(programs, &[index.as_os_str()]).await?.0,
        opm_ready.0,
    );
    row(
        "Floor: launch and exit",
        Seconds,
        median(
            (0..5)
                .flat_map(|_| process::run(Command::new(&programs.olmcat).arg("-V")))
                .map(|cost| cost.wall)
                .collect(),
        ),
        None,
    );
    row(
        &format!("Index size, for {:.0} MB", process::size(catalog) / 1e6),
        Bytes,
        process::size(&index),
        theirs.as_ref().map(|_| process::size(&cache)),
    );

    let calls = [
        Call::Health,
        Call::GetPackage,
        Call::GetBundleForChannel,
        Call::GetBundle,
        Call::ListBundles,
        Call::GetChannelEntriesThatProvide,
    ];
    let at_once = [(Call::GetPackage, 16), (Call::GetBundleForChannel, 16)];
    for (call, clients) in calls.map(|call| (call, 1)).into_iter().chain(at_once) {
        let servers: Vec<_> = std::iter::once(&ours)
            .chain(&theirs)
            .map(|server| (server, &questions))
            .collect();
        let costs = calls::cpu_per_call(&servers, call, clients).await?;
        let manner = if clients == 1 {
            String::new()
        } else {
            format!(", {clients} at once")
        };
        row(
            &format!("{call:?}, server CPU per call{manner}"),
            Seconds,
            costs[0],
            costs.get(1).copied(),
        );
    }
    row(
        "Peak memory while serving those calls",
        Bytes,
        ours.peak_memory()?,
        theirs.as_ref().map(Server::peak_memory).transpose()?,
    );
    idle(&ours, theirs.as_ref()).await?;
    drop(theirs);
    crowd(programs, &ours, questions.listing.len()).await?;
    joined(programs, catalog, &questions).await
}

/// With a connection open, as OLM keeps one.
async fn idle(ours: &Server, theirs: Option<&Server>) -> anyhow::Result<()> {
    let _connection = ours.channel().await?;
    // Spare threads end after ten seconds.
    tokio::time::sleep(Duration::from_secs(11)).await;
    let before = (
        ours.wake_ups()?,
        theirs.map(Server::wake_ups).transpose()?,
        ours.memory()?,
    );
    tokio::time::sleep(Duration::from_secs(10)).await;
    let other = theirs
        .map(Server::wake_ups)
        .transpose()?
        .zip(before.1)
        .map(|(after, before)| after - before);
    row(
        "Wake-ups in 10 idle seconds",
        Count,
        ours.wake_ups()? - before.0,
        other,
    );
    row(
        "Growth in that time",
        Bytes,
        ours.memory()? - before.2,
        None,
    );
    Ok(())
}

async fn crowd(programs: &Programs, server: &Server, entries: usize) -> anyhow::Result<()> {
    let stream = async |_| anyhow::Ok(calls::drain(&mut server.client().await?).await? == entries);
    // A process for each check, as in a pod. This thread is too busy to time them.
    let (mut probe, (running, is_over)) = (
        Command::new(&programs.olmcat),
        std::sync::mpsc::channel::<()>(),
    );
    probe.arg("probe").arg(server.address());
    let checks = std::thread::spawn(move || {
        let mut slowest = 0.0_f64;
        while is_over.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            let cost = process::run(&mut probe)?;
            ensure!(cost.succeeded, "a health check failed");
            slowest = slowest.max(cost.wall);
        }
        Ok(slowest)
    });
    let whole = futures_util::future::try_join_all((0..200).map(stream)).await?;
    drop(running);
    let slowest = checks.join().ok().context("the health checks panicked")??;
    ensure!(
        whole.iter().all(|is_whole| *is_whole),
        "a listing was incomplete"
    );
    row(
        &format!("Peak memory with 200 clients listing {entries} entries at once"),
        Bytes,
        server.peak_memory()?,
        None,
    );
    row("Slowest health check meanwhile", Seconds, slowest, None);
    Ok(())
}

async fn joined(programs: &Programs, catalog: &Path, questions: &Questions) -> anyhow::Result<()> {
    let file = programs.scratch("joined.json");
    let rendered = Command::new(&programs.olmcat)
        .arg("render")
        .arg(catalog)
        .stdout(fs::File::create(&file)?)
        .status()?;
    rendered
        .success()
        .then_some(())
        .context("the catalog cannot be rendered")?;
    let server = programs.olmcat(&[file.as_os_str()]).await?;
    row(
        "As one file: launch to first answer",
        Seconds,
        server.first_answer,
        None,
    );
    row(
        "As one file: peak memory by then",
        Bytes,
        server.peak_memory()?,
        None,
    );
    server.forget_peak()?;
    for call in [
        Call::GetBundleForChannel,
        Call::GetBundle,
        Call::ListBundles,
    ] {
        calls::cpu_per_call(&[(&server, questions)], call, 1).await?;
    }
    row(
        "As one file: peak memory under load",
        Bytes,
        server.peak_memory()?,
        None,
    );
    Ok(())
}
