//! `olmcat path` prints each step that OLM would take from an installed version.

use std::process::ExitCode;

use serde::Serialize;

use super::{
    catalogs, findings,
    output::{self, Format, printable},
    sources::Sources,
    table,
};
use crate::{
    catalog::{Catalog, Catalogs, Edge, Version},
    finding::{Code, Finding},
    load::{self, OpenCatalog},
    plan::{Move, Namespace, Refusal, Request, Resolver, Route},
};

#[derive(clap::Args)]
pub struct Args {
    /// The package that is installed
    #[arg(long)]
    package: String,
    /// What is installed. The catalog need not hold it any more
    #[arg(long, value_name = "VERSION_OR_CSV")]
    from: String,
    /// The channel to follow [default: the package's default channel]
    #[arg(long)]
    channel: Option<String>,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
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
    let (start, route) = load::with_workers(|| args.find())??;
    let subscription = &start.subscriptions[0];
    let from = subscription.installed.as_deref().unwrap_or_default();
    let channel = subscription.channel.as_deref().unwrap_or_default();
    // What comes along with a step is for `plan` to show.
    let is_own = |one: &&Move| one.offer.package.name == args.package;
    let steps: Vec<&Move> = route.steps.iter().flatten().filter(is_own).collect();
    let last = steps.last().map_or(from, |step| &step.offer.bundle().name);
    let problem = route.findings.iter().find(|finding| finding.is_error());
    let downgrades = steps.iter().filter(|step| step.is_downgrade());
    let downgrades: Vec<&str> = downgrades.map(|step| &*step.offer.bundle().name).collect();

    match args.output {
        Format::Json => output::json(&JsonPath {
            from,
            channel,
            steps: steps.iter().copied().filter_map(json_step).collect(),
            downgrades: &downgrades,
            problem: problem.map(|finding| &*finding.message),
        })?,
        Format::Text if steps.is_empty() => {}
        Format::Text => print_table(&steps)?,
    }
    for name in downgrades {
        output::warn(format_args!(
            "the step to {name} is a downgrade: OLM compares no versions"
        ));
    }
    let is_assumption = |one: &&Finding| one.code == Code::UnmetDependency && !one.is_error();
    for finding in route.findings.iter().filter(is_assumption) {
        output::warn(printable(&finding.message));
    }
    if let Some(finding) = problem {
        anyhow::bail!("{}", finding.message);
    }
    if args.output == Format::Text {
        output::say(printable(&format!(
            "{last} is the head of channel {channel}"
        )));
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// The namespace at the start, and the route from there.
    fn find(&self) -> anyhow::Result<(Namespace, Route)> {
        let Sources { sources, reading } = &self.sources;
        let part = catalogs::choose(&reading.split(sources)?, None)?;
        let catalog = OpenCatalog::open(&reading.request_for(&part)?, false)?;
        let is_present = catalog.outline(&self.package)?.is_some();
        let mut found = catalog.findings_of_readers(is_present.then_some(&self.package))?;
        catalog.locate(&mut found)?;
        findings::say(found.iter().filter(|finding| finding.left_out));

        let catalogs = Catalogs::only(&catalog);
        let mut resolver = Resolver::new(&catalogs);
        let request = Request {
            package: &self.package,
            channel: self.channel.as_deref(),
            version: None,
            from: Some(&self.from),
        };
        let mut start = Namespace {
            sees_other_catalogs: true,
            ..Namespace::default()
        };
        let aim = request
            .add_to(&mut start, &mut resolver)
            .map_err(|refusal| match refusal {
                Refusal::Unknown(finding) => anyhow::Error::msg(finding.message),
                Refusal::Query(error) => error.into(),
            })?;
        let route = Route::find(&mut resolver, &start, aim)?;
        Ok((start, route))
    }
}

fn json_step(step: &Move) -> Option<JsonStep<'_>> {
    Some(JsonStep {
        name: &step.offer.bundle().name,
        version: &step.offer.bundle().version,
        via: step.via?,
    })
}

fn print_table(steps: &[&Move]) -> anyhow::Result<()> {
    let rows = steps.iter().zip(1..).map(|(step, number): (_, usize)| {
        [
            number.to_string(),
            step.offer.bundle().name.clone(),
            step.offer.bundle().version.to_string(),
            step.reason(),
        ]
    });
    output::data(|out| table::write(out, ["STEP", "UPGRADES TO", "VERSION", "WHY"], rows))
}
