//! Measures how the costs grow when a generated catalog is ten times as large.

use std::path::PathBuf;

use crate::{
    calls::{self, Call, Target},
    each::Each,
    generate::Shape,
    program::{Program, Programs},
    report::{self, Report, Unit},
    serving::QUICK_LAUNCHES,
};

const FACTOR: usize = 10;

/// A value for the small catalog, and one for the large catalog.
type Pair<T> = [T; 2];

/// One figure of each olmcat, at both sizes.
struct Row {
    work: String,
    unit: Unit,
    figures: Pair<Each<f64>>,
}

impl Row {
    fn new(work: &str, unit: Unit, samples: &Each<Vec<Pair<f64>>>) -> Self {
        Self {
            work: work.to_owned(),
            unit,
            figures: [0, 1].map(|size| samples.median_of(|pair| pair[size])),
        }
    }
}

/// Prints one table for more packages than `shape` has, and one for a longer channel.
pub async fn compare(programs: &Programs, shape: Shape, report: &mut Report) -> anyhow::Result<()> {
    let counts = [shape.packages, shape.packages * FACTOR];
    let shapes = counts.map(|packages| Shape { packages, ..shape });
    print(
        report,
        "packages",
        counts,
        &measure(programs, shapes).await?,
    );

    let counts = [1000, 1000 * FACTOR];
    let shapes = counts.map(|versions| Shape {
        packages: 1,
        versions,
    });
    let rows = measure(programs, shapes).await?;
    print(report, "entries in one channel", counts, &rows);
    Ok(())
}

async fn measure(programs: &Programs, shapes: Pair<Shape>) -> anyhow::Result<Vec<Row>> {
    const NAMES: Pair<&str> = ["small", "large"];
    let sources = NAMES.map(|name| programs.scratch(name));
    for (shape, source) in shapes.iter().zip(&sources) {
        shape.write(source)?;
    }
    let indexes = |program: &Program| -> Pair<PathBuf> { NAMES.map(|name| program.scratch(name)) };
    let olmcats = programs.olmcats();
    let mut rows = Vec::new();

    let index = async |program: &&Program| {
        let [small, large] = indexes(program);
        let small = program.index_anew(&sources[0], &small)?;
        let large = program.index_anew(&sources[1], &large)?;
        Ok([small.cpu, large.cpu])
    };
    let samples = olmcats.take_turns(3, index).await?;
    rows.push(Row::new("Indexing, CPU", Unit::Seconds, &samples));
    for source in sources {
        fs_err::remove_dir_all(source)?;
    }

    let launch = async |program: &&Program| {
        let [small, large] = indexes(program);
        let small = program.serve(&small, &[]).await?.first_answer;
        let large = program.serve(&large, &[]).await?.first_answer;
        Ok([small, large])
    };
    let samples = olmcats.take_turns(QUICK_LAUNCHES, launch).await?;
    let work = "Launch to first answer, from the index";
    rows.push(Row::new(work, Unit::Seconds, &samples));

    let start = async |program: &&Program| {
        let [small, large] = indexes(program);
        let small = Target::new(program.serve(&small, &[]).await?).await?;
        let large = Target::new(program.serve(&large, &[]).await?).await?;
        Ok([small, large])
    };
    let targets = olmcats.try_map(start).await?;
    for call in [Call::GetPackage, Call::GetBundleForChannel, Call::GetBundle] {
        let round = async |[small, large]: &Pair<Target>| {
            let small = small.cpu_per_call(call, 1).await?;
            let large = large.cpu_per_call(call, 1).await?;
            Ok([small, large])
        };
        let samples = targets.take_turns(calls::ROUNDS, round).await?;
        rows.push(Row::new(&format!("{call:?}"), Unit::Seconds, &samples));
    }

    let peaks = async |[small, large]: &Pair<Target>| {
        Ok([small.server.peak_memory()?, large.server.peak_memory()?])
    };
    let samples = targets.take_turns(1, peaks).await?;
    rows.push(Row::new("Peak memory while serving", Unit::Bytes, &samples));
    Ok(rows)
}

/// `counts` are the numbers of `noun` in the two catalogs.
fn print(report: &mut Report, noun: &str, counts: Pair<usize>, rows: &[Row]) {
    let title = format!("Generated: {noun}");
    report::start_growth_table(&title, counts[0], counts[1]);
    for row in rows {
        let [small, large] = &row.figures;
        report::growth_row(&row.work, row.unit, *small.olmcat(), *large.olmcat());
    }
    if !report.has_baseline() {
        return;
    }
    report.start_table(&title);
    for row in rows {
        for (count, figures) in counts.iter().zip(&row.figures) {
            report.row(&format!("{}, {count} {noun}", row.work), row.unit, figures);
        }
    }
}
