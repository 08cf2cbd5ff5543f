//! What ten times the catalog costs.

use crate::{
    calls::{self, Call, Questions},
    generate::Shape,
    process::{Programs, Server},
    report::{self, Unit, row},
    serving,
};

struct Sample {
    indexing: f64,
    start: f64,
    server: Server,
    questions: Questions,
}

pub async fn compare(programs: &Programs, shape: Shape) -> anyhow::Result<()> {
    let wide = (
        "packages",
        shape.packages,
        [
            shape,
            Shape {
                packages: shape.packages * 10,
                ..shape
            },
        ],
    );
    let long = (
        "entries in one channel",
        1000,
        [1000, 10_000].map(|versions| Shape {
            packages: 1,
            versions,
        }),
    );
    for (noun, count, [small, large]) in [wide, long] {
        report::table(
            &format!("Generated: {noun}"),
            &count.to_string(),
            &(count * 10).to_string(),
        );
        let (small, large) = (
            Sample::of(programs, small).await?,
            Sample::of(programs, large).await?,
        );
        row(
            "Indexing, CPU",
            Unit::Seconds,
            small.indexing,
            Some(large.indexing),
        );
        row(
            "Launch to first answer, from the index",
            Unit::Seconds,
            small.start,
            Some(large.start),
        );
        for call in [Call::GetPackage, Call::GetBundleForChannel, Call::GetBundle] {
            let servers = [&small, &large].map(|sample| (&sample.server, &sample.questions));
            let costs = calls::cpu_per_call(&servers, call, 1).await?;
            row(
                &format!("{call:?}"),
                Unit::Seconds,
                costs[0],
                Some(costs[1]),
            );
        }
        row(
            "Peak memory while serving",
            Unit::Bytes,
            small.server.peak_memory()?,
            Some(large.server.peak_memory()?),
        );
    }
    Ok(())
}

impl Sample {
    async fn of(programs: &Programs, shape: Shape) -> anyhow::Result<Self> {
        let folder = programs.scratch("scaled");
        let index = programs.scratch(&format!("{}-by-{}.db", shape.packages, shape.versions));
        shape.write(&folder)?;
        let indexing = programs.index(&folder, &index)?.cpu;
        std::fs::remove_dir_all(folder)?;
        let start = serving::start(programs, &[index.as_os_str()]).await?.0;
        let server = programs.olmcat(&[index.as_os_str()]).await?;
        Ok(Self {
            indexing,
            start,
            questions: Questions::of(&server).await?,
            server,
        })
    }
}
