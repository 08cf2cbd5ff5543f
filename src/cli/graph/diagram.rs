//! Writes channels in the diagram languages of Mermaid and Graphviz.
//!
//! A node's identifier is made of numbers alone, such as `c0n3` for the fourth node of the first
//! channel. Names from the catalog appear only in quoted labels.

use std::io::{self, Write};

use super::{Arrow, Picture, marks};
use crate::{
    catalog::{
        Edge, Package,
        graph::{Node, Role},
    },
    cli::output::printable,
};

/// Writes a flowchart with a subgraph for each channel.
pub fn write_mermaid(out: &mut dyn Write, pictures: &[Picture]) -> io::Result<()> {
    writeln!(out, "flowchart BT")?;
    for (channel, picture) in pictures.iter().enumerate() {
        let name = mermaid_string(&picture.channel.name);
        writeln!(out, "  subgraph c{channel}[{name}]")?;
        for (place, node) in picture.view.nodes.iter().enumerate() {
            let id = node_id(channel, place);
            let (fill, stroke) = fill_and_stroke(node);
            writeln!(out, "    {id}[{}]", mermaid_string(&label(node)))?;
            writeln!(out, "    style {id} fill:{fill},stroke:{stroke},color:#000")?;
        }
        for Arrow { from, to, via } in picture.arrows() {
            let from = node_id(channel, from);
            let to = node_id(channel, to);
            let arrow = match via {
                Edge::Replaces => "==>",
                Edge::Skips => "-->|skips|",
                Edge::SkipRange => "-.->|skipRange|",
            };
            writeln!(out, "    {from} {arrow} {to}")?;
        }
        writeln!(out, "  end")?;
    }
    Ok(())
}

/// Writes a directed graph with a cluster for each channel.
pub fn write_dot(out: &mut dyn Write, package: &Package, pictures: &[Picture]) -> io::Result<()> {
    writeln!(out, "digraph {} {{", dot_string(&package.name))?;
    writeln!(out, "  rankdir=BT")?;
    writeln!(out, r#"  node [shape=box, style="rounded,filled"]"#)?;
    for (channel, picture) in pictures.iter().enumerate() {
        writeln!(out, "  subgraph cluster_{channel} {{")?;
        writeln!(out, "    label={}", dot_string(&picture.channel.name))?;
        for (place, node) in picture.view.nodes.iter().enumerate() {
            let id = node_id(channel, place);
            let label = dot_string(&label(node));
            let (fill, stroke) = fill_and_stroke(node);
            let colours = format!(r#"fillcolor="{fill}", color="{stroke}""#);
            writeln!(out, "    {id} [label={label}, {colours}]")?;
        }
        for Arrow { from, to, via } in picture.arrows() {
            let from = node_id(channel, from);
            let to = node_id(channel, to);
            let style = match via {
                Edge::Replaces => "style=bold",
                Edge::Skips => "style=dashed, label=skips",
                Edge::SkipRange => "style=dotted, label=skipRange",
            };
            writeln!(out, "    {from} -> {to} [{style}]")?;
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

fn node_id(channel: usize, place: usize) -> String {
    format!("c{channel}n{place}")
}

fn label(node: &Node) -> String {
    let mut label = node.label();
    for mark in marks(node) {
        label += &format!(" ({mark})");
    }
    label
}

fn fill_and_stroke(node: &Node) -> (&'static str, &'static str) {
    match node.role {
        Role::Stranded => ("#ffe3e3", "#c92a2a"),
        _ if node.deprecated => ("#fff3bf", "#e67700"),
        Role::Head => ("#d3f9d8", "#2b8a3e"),
        Role::Absent => ("#ffffff", "#adb5bd"),
        Role::Chain | Role::Skipped => ("#f1f3f5", "#495057"),
    }
}

/// Mermaid reads markup and directives inside quotes too, so only plain characters are left as such.
fn mermaid_string(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_alphanumeric() || " .-+_()".contains(c) {
            escaped.push(c);
        } else {
            escaped += &format!("#{};", u32::from(c));
        }
    }
    format!("\"{escaped}\"")
}

fn dot_string(text: &str) -> String {
    let escaped = printable(text).replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{escaped}\"")
}
