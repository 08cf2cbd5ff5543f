//! What ten times the catalog costs.

use crate::{
    calls::{Call, Questions},
    generate::Shape,
    process::Programs,
    report::{self, Unit},
    serving,
};

pub async fn compare(programs: &Programs, shape: Shape) -> anyhow::Result<()> {
    let wide = ("packages", shape.packages, [shape, Shape { packages: shape.packages * 10, ..shape }]);
    let long = ("entries in one channel", 1000, [1000, 10_000].map(|versions| Shape { packages: 1, versions }));
    for (noun, count, [small, large]) in [wide, long] {
        report::table(&format!("Generated: {noun}"), &count.to_string(), &(count * 10).to_string());
        for ((work, unit, first), (.., second)) in
            measure(programs, small).await?.into_iter().zip(measure(programs, large).await?)
        {
            report::row(work, unit, first, Some(second));
        }
    }
    Ok(())
}

async fn measure(programs: &Programs, shape: Shape) -> anyhow::Result<Vec<(&'static str, Unit, f64)>> {
    let (folder, index) = (programs.scratch("scaled"), programs.scratch("scaled.db"));
    shape.write(&folder)?;
    let indexing = programs.index(&folder, &index)?;
    let start = serving::start(programs, &[index.as_os_str()]).await?.0;
    let server = programs.olmcat(&[index.as_os_str()]).await?;
    let questions = Questions::of(&server).await?;
    let figures = vec![
        ("Indexing, CPU", Unit::Seconds, indexing.cpu),
        ("Launch to first answer, from the index", Unit::Seconds, start),
        ("GetPackage", Unit::Seconds, questions.cpu_per_call(&server, Call::GetPackage, 1).await?),
        ("GetBundleForChannel", Unit::Seconds, questions.cpu_per_call(&server, Call::GetBundleForChannel, 1).await?),
        ("GetBundle", Unit::Seconds, questions.cpu_per_call(&server, Call::GetBundle, 1).await?),
        ("Peak memory while serving", Unit::Bytes, server.peak_memory()?),
    ];
    std::fs::remove_dir_all(folder)?;
    std::fs::remove_file(index)?;
    Ok(figures)
}
