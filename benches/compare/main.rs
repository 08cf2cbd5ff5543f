//! Measures olmcat. An older olmcat is measured beside it if `OLMCAT_BASELINE` names one, and opm
//! if `OPM` does. `docs/performance.md` has the method.

mod browsing;
mod calls;
mod diagnosing;
mod each;
mod generate;
mod indexing;
mod planning;
mod process;
mod program;
mod report;
mod scale;
mod server;
mod serving;

#[allow(dead_code, reason = "generated for the whole API")]
mod api {
    tonic::include_proto!("api");
}

use std::path::PathBuf;

use anyhow::ensure;
use clap::Parser;

use self::{each::Role, generate::Shape, program::Programs, report::Report};

#[derive(Parser)]
struct Args {
    /// A file-based catalog to serve [default: a generated one]
    #[arg(long, value_name = "DIR")]
    fbc: Option<PathBuf>,
    /// Bundle folders to index, as PACKAGE/VERSION/manifests
    #[arg(long, value_name = "DIR")]
    bundles: Option<PathBuf>,
    /// Package manifests to index; `INITIALIZER` names opm's tool for them
    #[arg(long, value_name = "DIR")]
    package_manifests: Option<PathBuf>,
    /// The number of packages in the generated catalog
    #[arg(long, default_value_t = 135)]
    packages: usize,
    /// The number of versions in each of those packages
    #[arg(long, default_value_t = 21)]
    versions: usize,
    /// Also compare generated catalogs with ones ten times as large
    #[arg(long)]
    scale: bool,
    /// Only measure `doctor -f`, on 50,000 generated CSVs
    #[arg(long)]
    doctor: bool,
    /// Only write the generated catalog here
    #[arg(long, value_name = "DIR")]
    generate: Option<PathBuf>,
    /// `cargo bench` passes this to every benchmark, and it changes nothing
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let shape = Shape {
        packages: args.packages,
        versions: args.versions,
    };
    if let Some(folder) = &args.generate {
        return shape.write(folder);
    }
    let programs = Programs::find()?;
    ensure!(
        programs.all.get(Role::Opm).is_none() || has_only_loopback()?,
        "opm listens on every interface: run this under `unshare --net`, with loopback up"
    );
    let mut report = Report::new(programs.all.get(Role::Baseline).is_some());
    report.start_table("Work");
    diagnosing::measure(programs.all.olmcat(), &mut report)?;
    if args.doctor {
        return Ok(());
    }
    if let Some(folder) = &args.bundles {
        indexing::bundles(&programs, folder, &mut report).await?;
    }
    if let Some(folder) = &args.package_manifests {
        indexing::package_manifests(&programs, folder, &mut report).await?;
    }
    let catalog = match args.fbc {
        Some(folder) => folder,
        None => {
            let generated = programs.scratch("generated");
            shape.write(&generated)?;
            generated
        }
    };
    serving::compare(&programs, &catalog, &mut report).await?;
    if args.scale {
        report.start_table("A long channel");
        browsing::of_long_channel(programs.all.olmcat(), &mut report).await?;
        scale::compare(&programs, shape, &mut report).await?;
    }
    report.finish();
    Ok(())
}

/// With no interface but loopback, the routing table holds at most its heading.
fn has_only_loopback() -> anyhow::Result<bool> {
    let routes = fs_err::read_to_string("/proc/net/route")?;
    Ok(routes.lines().count() <= 1)
}
