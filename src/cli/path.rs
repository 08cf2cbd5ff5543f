//! `olmcat path`

use std::process::ExitCode;

use serde_json::{Value, json};

use super::{
    output::{self, Format},
    sources::Sources,
    table,
};
use crate::catalog::{
    Channel, Package,
    graph::{End, Installed, Resolver, Step},
    suggest,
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

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (package, _) = args.sources.package(&args.package, |_| false)?;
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
    if args.output == Format::Json {
        let step = |step: &Step| json!({"name": step.entry.name, "version": step.version, "via": step.via});
        let downgrades: Value = steps
            .iter()
            .filter(|step| step.is_downgrade)
            .map(|step| &*step.entry.name)
            .collect();
        let steps: Value = steps.iter().map(step).collect();
        output::json(
            &json!({"from": from.name, "channel": channel.name, "steps": steps, "downgrades": downgrades, "problem": problem}),
        )?;
    } else if !steps.is_empty() {
        let rows = steps.iter().zip(1..).map(|(step, n)| {
            [
                format!("{n}"),
                step.entry.name.clone(),
                step.version.to_string(),
                step.reason(),
            ]
        });
        output::data(|out| table::write(out, ["STEP", "UPGRADES TO", "VERSION", "WHY"], rows))?;
    }
    for step in steps.iter().filter(|step| step.is_downgrade) {
        output::warn(format_args!(
            "the step to {} is a downgrade: OLM compares no versions",
            step.entry.name
        ));
    }
    match problem {
        Some(problem) => anyhow::bail!("{problem}"),
        None if args.output == Format::Text => output::say(output::printable(&format!(
            "{last} is the head of channel {}",
            channel.name
        ))),
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn why_stuck(package: &Package, channel: &Channel, from: &Installed, last: &str) -> String {
    let by_skipped = channel
        .entries
        .iter()
        .find(|entry| entry.predecessors().any(|name| name == last));
    let leads_up = |other: &&Channel| {
        other.name != channel.name
            && Resolver::new(package, other).reaches_head(&from.name, from.version.as_ref())
    };
    let others: Vec<&str> = package
        .channels
        .iter()
        .filter(leads_up)
        .map(|other| &*other.name)
        .collect();
    let cause = match by_skipped {
        Some(entry) => format!(
            "only {} upgrades it, and OLM never upgrades to that, because it is skipped, deprecated or off the head's replaces chain",
            entry.name
        ),
        None if from.version.is_none() => format!(
            "it is neither a version nor a name that the channel mentions{}",
            suggest::hint(last, package.bundles.iter().map(|bundle| &*bundle.name))
        ),
        None => "nothing there replaces it, skips it or covers it with a skipRange".to_owned(),
    };
    let way = if others.is_empty() {
        String::new()
    } else {
        format!("; there is one in {}", suggest::list(others))
    };
    format!(
        "{last} has no way up in channel {}: {cause}{way}",
        channel.name
    )
}
