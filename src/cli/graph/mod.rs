//! `olmcat graph` draws the upgrade graph of a package.

mod diagram;
mod text;

use std::process::ExitCode;

use serde::Serialize;

use super::{output, sources::Sources};
use crate::catalog::{
    Channel, Edge, Package,
    graph::{Node, Role, View},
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
    /// The package to draw
    #[arg(long)]
    package: String,
    /// The channel to draw [default: every channel]
    #[arg(long)]
    channel: Option<String>,
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT", help = output::FORMAT_HELP)]
    output: Format,
    #[command(flatten)]
    sources: Sources,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let package = args.sources.outline(&args.package)?;
    // Channels that cannot be served are drawn too, since they are the ones most worth a look.
    let mut channels: Vec<&Channel> = package.all_channels().collect();
    if let Some(name) = &args.channel {
        channels.retain(|channel| channel.name == *name);
    }
    if channels.is_empty() {
        // This fails with a message that names the channels that there are.
        channels.push(package.find_channel(args.channel.as_deref())?);
    }
    let picture = |channel| Picture {
        channel,
        view: View::new(&package, channel),
    };
    let pictures: Vec<Picture> = channels.into_iter().map(picture).collect();
    match args.output {
        Format::Text => output::data(|out| text::write(out, &package, &pictures))?,
        Format::Mermaid => output::data(|out| diagram::write_mermaid(out, &pictures))?,
        Format::Dot => output::data(|out| diagram::write_dot(out, &package, &pictures))?,
        Format::Json => print_json(&package, &pictures)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A channel, and its layout.
struct Picture<'a> {
    channel: &'a Channel,
    view: View<'a>,
}

/// An upgrade from an older node to a newer one, by their places in the view.
struct Arrow {
    from: usize,
    to: usize,
    via: Edge,
}

impl Picture<'_> {
    fn arrows(&self) -> impl Iterator<Item = Arrow> {
        self.view.nodes.iter().enumerate().flat_map(|(to, node)| {
            let older = self.view.upgraded_by(node).into_iter();
            older.map(move |(from, via)| Arrow { from, to, via })
        })
    }
}

/// The words that are shown beside a node. An ordinary link of the chain has none.
fn marks(node: &Node) -> Vec<&'static str> {
    let mut marks = Vec::new();
    if node.role != Role::Chain {
        marks.push(node.role.word());
    }
    if node.deprecated {
        marks.push("deprecated");
    }
    marks
}

#[derive(Serialize)]
struct JsonGraph<'a> {
    package: &'a str,
    channels: Vec<JsonChannel<'a>>,
}

#[derive(Serialize)]
struct JsonChannel<'a> {
    name: &'a str,
    nodes: &'a [Node<'a>],
    edges: Vec<JsonEdge<'a>>,
}

#[derive(Serialize)]
struct JsonEdge<'a> {
    from: &'a str,
    to: &'a str,
    via: Edge,
}

fn print_json(package: &Package, pictures: &[Picture]) -> anyhow::Result<()> {
    let mut channels = Vec::new();
    for picture in pictures {
        let nodes = &picture.view.nodes;
        let edges = picture.arrows().map(|arrow| JsonEdge {
            from: nodes[arrow.from].name,
            to: nodes[arrow.to].name,
            via: arrow.via,
        });
        channels.push(JsonChannel {
            name: &picture.channel.name,
            nodes,
            edges: edges.collect(),
        });
    }
    output::json(&JsonGraph {
        package: &package.name,
        channels,
    })
}
