//! `olmcat path` prints each step that OLM would take from an installed version.

use std::process::ExitCode;

use serde::Serialize;

use super::{
    output::{self, Format, printable},
    sources::Sources,
    table,
};
use crate::catalog::{
    Edge, Version,
    graph::{End, Installed, Resolver, Step, why_stuck},
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    package: String,
    /// What is installed. The catalog need not hold it any more
    #[arg(long, value_name = "VERSION_OR_CSV")]
    from: String,
    /// [default: the package's default channel]
    #[arg(long)]
    channel: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Serialize)]
struct JsonPath<'a> {
    from: &'a str,
    channel: &'a str,
    steps: Vec<JsonStep<'a>>,
    downgrades: &'a [&'a str],
    /// Why the path does not end at the head, if it does not.
    problem: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonStep<'a> {
    name: &'a str,
    version: &'a Version,
    via: Edge,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let package = args.sources.outline(&args.package)?;
    let channel = package.find_channel(args.channel.as_deref())?;
    let from = Installed::parse(&args.from, &package, channel);
    let (steps, end) = Resolver::new(&package, channel).path(&from);
    let last = steps.last().map_or(&from.name, |step| &step.entry.name);
    let problem = match end {
        End::Head => None,
        End::Loop => Some(format!(
            "OLM goes round in a loop from {last}, because a skipRange covers a later version"
        )),
        End::Stuck => Some(why_stuck(&package, channel, &from, last)),
    };
    let downgrades = steps.iter().filter(|step| step.is_downgrade);
    let downgrades: Vec<&str> = downgrades.map(|step| step.entry.name.as_str()).collect();

    match args.output {
        Format::Json => output::json(&JsonPath {
            from: &from.name,
            channel: &channel.name,
            steps: steps.iter().map(json_step).collect(),
            downgrades: &downgrades,
            problem: problem.as_deref(),
        })?,
        Format::Text if steps.is_empty() => {}
        Format::Text => print_table(&steps)?,
    }
    for name in downgrades {
        output::warn(format_args!(
            "the step to {name} is a downgrade: OLM compares no versions"
        ));
    }
    if let Some(problem) = problem {
        anyhow::bail!("{problem}");
    }
    if args.output == Format::Text {
        let arrival = format!("{last} is the head of channel {}", channel.name);
        output::say(printable(&arrival));
    }
    Ok(ExitCode::SUCCESS)
}

fn json_step<'a>(step: &Step<'a>) -> JsonStep<'a> {
    JsonStep {
        name: &step.entry.name,
        version: step.version,
        via: step.via,
    }
}

fn print_table(steps: &[Step]) -> anyhow::Result<()> {
    let rows = steps.iter().enumerate().map(|(place, step)| {
        [
            (place + 1).to_string(),
            step.entry.name.clone(),
            step.version.to_string(),
            step.reason(),
        ]
    });
    output::data(|out| table::write(out, ["STEP", "UPGRADES TO", "VERSION", "WHY"], rows))
}
