//! `olmcat graph`

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anstyle::Style;
use serde_json::{Value, json};

use super::{
    output::{self, ERROR, FAINT, GOOD, STRONG, WARNING, printable},
    sources::Sources,
};
use crate::catalog::{
    Channel, Edge, Package,
    graph::{Node, Role, View},
    suggest,
};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Mermaid,
    Dot,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    package: String,
    /// [default: every channel]
    #[arg(long)]
    channel: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (package, _) = args.sources.package(&args.package, |_| false)?;
    // A channel that cannot be served is the one most worth looking at.
    let mut channels: Vec<&Channel> = package
        .all_channels()
        .filter(|channel| {
            args.channel
                .as_ref()
                .is_none_or(|name| channel.name == *name)
        })
        .collect();
    if channels.is_empty() {
        channels.push(package.find_channel(args.channel.as_deref())?);
    }
    let views: Vec<(&Channel, View)> = channels
        .into_iter()
        .map(|channel| (channel, View::new(&package, channel)))
        .collect();
    match args.output {
        Format::Text => output::data(|out| text(out, &package, &views)),
        Format::Mermaid => output::data(|out| mermaid(out, &views)),
        Format::Dot => output::data(|out| dot(out, &package, &views)),
        Format::Json => {
            let channel = |(channel, view): &(&Channel, View)| {
                let edges = edges(view).map(
                    |(from, to, via)| json!({"from": view.nodes[from].name, "to": view.nodes[to].name, "via": via}),
                );
                json!({"name": channel.name, "nodes": view.nodes, "edges": edges.collect::<Value>()})
            };
            output::json(
                &json!({"package": package.name, "channels": views.iter().map(channel).collect::<Value>()}),
            )
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

/// From the older node to the newer.
fn edges<'a>(view: &'a View) -> impl Iterator<Item = (usize, usize, Edge)> + 'a {
    view.nodes.iter().enumerate().flat_map(|(to, node)| {
        view.upgraded_by(node)
            .into_iter()
            .map(move |(from, via)| (from, to, via))
    })
}

fn marks(node: &Node) -> Vec<&'static str> {
    let role = (node.role != Role::Chain).then(|| node.role.word());
    role.into_iter()
        .chain(node.deprecated.then_some("deprecated"))
        .collect()
}

fn text(out: &mut dyn Write, package: &Package, views: &[(&Channel, View)]) -> io::Result<()> {
    for (i, (channel, view)) in views.iter().enumerate() {
        let states = [
            (channel.name == package.default_channel, " (default)"),
            (channel.deprecation.is_some(), " (deprecated)"),
            (package.channel(&channel.name).is_none(), " (not served)"),
        ];
        let states: String = states
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, text)| *text)
            .collect();
        writeln!(
            out,
            "{}{STRONG}{}{STRONG:#}{states}",
            if i == 0 { "" } else { "\n" },
            printable(&channel.name)
        )?;
        let is_link = |node: &Node| matches!(node.role, Role::Head | Role::Chain);
        let last = view.nodes.iter().rposition(is_link).unwrap_or(0);
        for (place, node) in view
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.role != Role::Absent)
        {
            let rail = if place < last { "│" } else { " " };
            let (bullet, style) = match node.role {
                Role::Head => ("●".to_owned(), GOOD),
                Role::Chain => (
                    "●".to_owned(),
                    if node.deprecated {
                        WARNING
                    } else {
                        Style::new()
                    },
                ),
                Role::Stranded => (format!("{rail} ✗"), ERROR),
                _ => (format!("{rail} ○"), FAINT),
            };
            let marks = Some(marks(node).join(", "))
                .filter(|marks| !marks.is_empty())
                .map(|marks| format!("  ({marks})"))
                .unwrap_or_default();
            writeln!(
                out,
                "  {bullet} {style}{}{marks}{style:#}",
                printable(node.name)
            )?;
            let Some(entry) = node.entry else { continue };
            let below = view.nodes[place + 1..]
                .iter()
                .find(|next| is_link(next))
                .filter(|_| is_link(node));
            let mut notes = Vec::new();
            if !entry.replaces.is_empty() && below.is_none_or(|next| next.name != entry.replaces) {
                let is_absent = view
                    .nodes
                    .iter()
                    .any(|other| other.name == entry.replaces && other.role == Role::Absent);
                notes.push(format!(
                    "replaces {}{}",
                    entry.replaces,
                    if is_absent {
                        ", which is not in the channel"
                    } else {
                        ""
                    }
                ));
            } else if entry.replaces.is_empty() && below.is_some() {
                notes.push("replaces nothing".to_owned());
            }
            notes.extend(
                (!entry.skips.is_empty()).then(|| format!("skips {}", suggest::list(&entry.skips))),
            );
            notes.extend(
                (!entry.skip_range.is_empty()).then(|| format!("skipRange {}", entry.skip_range)),
            );
            notes.iter().try_for_each(|note| {
                writeln!(out, "  {rail}   {FAINT}{}{FAINT:#}", printable(note))
            })?;
        }
    }
    if !package.unserved_bundles.is_empty() {
        let names = suggest::list(package.unserved_bundles.iter().map(|bundle| &bundle.name));
        writeln!(
            out,
            "\n{ERROR}In no served channel{ERROR:#}: {}",
            printable(&names)
        )?;
    }
    Ok(())
}

fn label(node: &Node) -> String {
    std::iter::once(node.label())
        .chain(marks(node).iter().map(|mark| format!("({mark})")))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Fill, then stroke.
fn colours(node: &Node) -> [&'static str; 2] {
    match node.role {
        Role::Stranded => ["#ffe3e3", "#c92a2a"],
        _ if node.deprecated => ["#fff3bf", "#e67700"],
        Role::Head => ["#d3f9d8", "#2b8a3e"],
        Role::Absent => ["#ffffff", "#adb5bd"],
        Role::Chain | Role::Skipped => ["#f1f3f5", "#495057"],
    }
}

fn mermaid(out: &mut dyn Write, views: &[(&Channel, View)]) -> io::Result<()> {
    // Mermaid reads markup and directives inside quotes too.
    let quote = |text: &str| -> String {
        text.chars()
            .map(|c| {
                if c.is_alphanumeric() || " .-+_()".contains(c) {
                    c.to_string()
                } else {
                    format!("#{};", u32::from(c))
                }
            })
            .collect()
    };
    writeln!(out, "flowchart BT")?;
    for (c, (channel, view)) in views.iter().enumerate() {
        writeln!(out, "  subgraph c{c}[\"{}\"]", quote(&channel.name))?;
        for (i, node) in view.nodes.iter().enumerate() {
            let [fill, stroke] = colours(node);
            writeln!(
                out,
                "    c{c}n{i}[\"{}\"]\n    style c{c}n{i} fill:{fill},stroke:{stroke},color:#000",
                quote(&label(node))
            )?;
        }
        for (from, to, via) in edges(view) {
            let arrow = match via {
                Edge::Replaces => "==>",
                Edge::Skips => "-->|skips|",
                Edge::SkipRange => "-.->|skipRange|",
            };
            writeln!(out, "    c{c}n{from} {arrow} c{c}n{to}")?;
        }
        writeln!(out, "  end")?;
    }
    Ok(())
}

fn dot(out: &mut dyn Write, package: &Package, views: &[(&Channel, View)]) -> io::Result<()> {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            printable(text).replace('\\', "\\\\").replace('"', "\\\"")
        )
    };
    writeln!(
        out,
        "digraph {} {{\n  rankdir=BT\n  node [shape=box, style=\"rounded,filled\"]",
        quote(&package.name)
    )?;
    for (c, (channel, view)) in views.iter().enumerate() {
        writeln!(
            out,
            "  subgraph cluster_{c} {{\n    label={}",
            quote(&channel.name)
        )?;
        for (i, node) in view.nodes.iter().enumerate() {
            let [fill, stroke] = colours(node);
            writeln!(
                out,
                "    c{c}n{i} [label={}, fillcolor=\"{fill}\", color=\"{stroke}\"]",
                quote(&label(node))
            )?;
        }
        for (from, to, via) in edges(view) {
            let style = match via {
                Edge::Replaces => "style=bold",
                Edge::Skips => "style=dashed, label=skips",
                Edge::SkipRange => "style=dotted, label=skipRange",
            };
            writeln!(out, "    c{c}n{from} -> c{c}n{to} [{style}]")?;
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}
