//! Measures olmcat, and opm beside it if `OPM` names its binary. `docs/performance.md` has the method.

mod calls;
mod generate;
mod indexing;
mod process;
mod report;
mod scale;
mod serving;

#[allow(dead_code, reason = "generated for the whole API")]
mod api {
    tonic::include_proto!("api");
}

use std::path::PathBuf;

use anyhow::ensure;
use clap::Parser;

use self::{generate::Shape, process::Programs};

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
    /// The size of the generated catalog
    #[arg(long, default_value_t = 135)]
    packages: usize,
    /// In each generated package
    #[arg(long, default_value_t = 21)]
    versions: usize,
    /// Also compare generated catalogs with ones ten times as large
    #[arg(long)]
    scale: bool,
    /// Only write the generated catalog here
    #[arg(long, value_name = "DIR")]
    generate: Option<PathBuf>,
    /// Cargo passes this.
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
    let interfaces = std::fs::read_to_string("/proc/net/route")?.lines().count();
    ensure!(
        programs.opm.is_none() || interfaces <= 1,
        "opm listens on every interface: run this under `unshare --net`, with loopback up"
    );
    report::header();
    if let Some(folder) = &args.bundles {
        indexing::bundles(&programs, folder).await?;
    }
    if let Some(folder) = &args.package_manifests {
        indexing::package_manifests(&programs, folder)?;
    }
    let generated = programs.scratch("generated");
    if args.fbc.is_none() {
        shape.write(&generated)?;
    }
    serving::compare(&programs, args.fbc.as_ref().unwrap_or(&generated)).await?;
    if args.scale {
        scale::compare(&programs, shape).await?;
    }
    Ok(())
}
