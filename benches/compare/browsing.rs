//! Measures the page: the time until the server has sent all of its HTML.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    path::Path,
    time::Instant,
};

use anyhow::ensure;

use crate::{
    each::median,
    generate::Shape,
    planning::{self, ROUNDS, Start},
    program::Program,
    report::{
        Report,
        Unit::{Bytes, Seconds},
    },
    server::{Server, reserve_port},
};

const LONG_CHANNEL: usize = 1000;

struct Site {
    server: Server,
    address: SocketAddr,
}

impl Site {
    async fn new(olmcat: &Program, source: &Path) -> anyhow::Result<Self> {
        let reservation = reserve_port()?;
        let address = reservation.local_addr()?;
        let server = olmcat
            .serve(source, &[&format!("--http={address}")])
            .await?;
        Ok(Self { server, address })
    }

    /// The page must hold `words`, so that a failure cannot pass for a quick answer.
    fn time(&self, path: &str, words: &str) -> anyhow::Result<f64> {
        let start = Instant::now();
        let mut stream = TcpStream::connect(self.address)?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut page = String::new();
        stream.read_to_string(&mut page)?;
        ensure!(page.contains(words), "{path} lacks {words:?}");
        Ok(start.elapsed().as_secs_f64())
    }

    fn median(&self, path: &str, words: &str) -> anyhow::Result<f64> {
        let times = (0..ROUNDS).map(|_| self.time(path, words));
        Ok(median(times.collect::<anyhow::Result<Vec<_>>>()?))
    }
}

/// Adds the rows about a real catalog's index.
pub async fn of_index(olmcat: &Program, index: &Path, report: &mut Report) -> anyhow::Result<()> {
    let site = Site::new(olmcat, index).await?;
    let search = || site.time("/?q=database", " match ");
    report.own_row("The page: first search", Seconds, search()?);
    report.own_row("The page: a later search", Seconds, search()?);
    let mut times = Vec::new();
    for Start {
        package,
        channel,
        lowest,
    } in planning::starts(olmcat, index)?
    {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs([("channel", channel), ("from", lowest)]);
        let path = format!("/packages/{package}?{}", query.finish());
        times.push(site.median(&path, "plan-command")?);
    }
    let slowest = times.iter().copied().fold(0.0, f64::max);
    let work = format!("The page with such a plan, median of {}", times.len());
    report.own_row(&work, Seconds, median(times));
    report.own_row("The slowest of those", Seconds, slowest);
    report.own_row("Peak memory for those", Bytes, site.server.peak_memory()?);
    Ok(())
}

/// Adds the rows about a plan that passes through every entry of a long channel.
pub async fn of_long_channel(olmcat: &Program, report: &mut Report) -> anyhow::Result<()> {
    let (source, index) = (olmcat.scratch("long"), olmcat.scratch("long.db"));
    let shape = Shape {
        packages: 1,
        versions: LONG_CHANNEL,
    };
    shape.write(&source)?;
    olmcat.index_anew(&source, &index)?;
    let site = Site::new(olmcat, &index).await?;
    let words = format!("OLM takes {} steps", LONG_CHANNEL - 1);
    for (olm, flag) in [("v0", None), ("v1", Some("--olm-v1"))] {
        let mut flags = vec!["--package=operator-0", "--channel=fast", "--from=1.0.0"];
        flags.extend(flag);
        let work = format!("Plan through {LONG_CHANNEL} entries, OLM {olm}");
        report.own_row(&work, Seconds, planning::plan(olmcat, &index, &flags)?);
        let path = format!("/packages/operator-0?channel=fast&from=1.0.0&olm={olm}");
        report.own_row(
            "The page with that plan",
            Seconds,
            site.median(&path, &words)?,
        );
    }
    Ok(())
}
