//! Draws channels for a terminal. The chain runs down a rail from the head, and the bundles that
//! are off the chain stand beside the rail.

use std::io::{self, Write};

use anstyle::Style;

use super::{Picture, marks};
use crate::{
    catalog::{
        Channel, Package,
        graph::{Node, Role},
    },
    cli::output::{ERROR, FAINT, GOOD, STRONG, WARNING, printable},
    wording,
};

/// Draws each channel, and then names the bundles that no served channel holds.
pub fn write(out: &mut dyn Write, package: &Package, pictures: &[Picture]) -> io::Result<()> {
    for (place, picture) in pictures.iter().enumerate() {
        if place > 0 {
            writeln!(out)?;
        }
        write_heading(out, package, picture.channel)?;
        write_nodes(out, &picture.view.nodes)?;
    }
    if !package.unserved_bundles.is_empty() {
        let names = wording::list(package.unserved_bundles.iter().map(|bundle| &bundle.name));
        let names = printable(&names);
        writeln!(out, "\n{ERROR}In no served channel{ERROR:#}: {names}")?;
    }
    Ok(())
}

fn write_heading(out: &mut dyn Write, package: &Package, channel: &Channel) -> io::Result<()> {
    write!(out, "{STRONG}{}{STRONG:#}", printable(&channel.name))?;
    if channel.name == package.default_channel {
        write!(out, " (default)")?;
    }
    if channel.deprecation.is_some() {
        write!(out, " (deprecated)")?;
    }
    if package.channel(&channel.name).is_none() {
        write!(out, " (not served)")?;
    }
    writeln!(out)
}

fn is_on_rail(node: &Node) -> bool {
    matches!(node.role, Role::Head | Role::Chain)
}

fn write_nodes(out: &mut dyn Write, nodes: &[Node]) -> io::Result<()> {
    let end_of_rail = nodes.iter().rposition(is_on_rail).unwrap_or(0);
    for (place, node) in nodes.iter().enumerate() {
        let rail = if place < end_of_rail { "│" } else { " " };
        let (bullet, style) = match node.role {
            Role::Absent => continue,
            Role::Head => ("●".to_owned(), GOOD),
            Role::Chain if node.deprecated => ("●".to_owned(), WARNING),
            Role::Chain => ("●".to_owned(), Style::new()),
            Role::Stranded => (format!("{rail} ✗"), ERROR),
            Role::Skipped => (format!("{rail} ○"), FAINT),
        };
        let mut label = printable(node.name).into_owned();
        let marks = marks(node);
        if !marks.is_empty() {
            label += &format!("  ({})", marks.join(", "));
        }
        writeln!(out, "  {bullet} {style}{label}{style:#}")?;
        for note in notes(nodes, place) {
            writeln!(out, "  {rail}   {FAINT}{}{FAINT:#}", printable(&note))?;
        }
    }
    Ok(())
}

/// Describes the edges of the node at `place` that the rail does not show.
fn notes(nodes: &[Node], place: usize) -> Vec<String> {
    let node = &nodes[place];
    let Some(entry) = node.entry else {
        return Vec::new();
    };
    let next_on_rail = if is_on_rail(node) {
        nodes[place + 1..].iter().find(|next| is_on_rail(next))
    } else {
        None
    };
    let replaces = &entry.replaces;
    let mut notes = Vec::new();
    if replaces.is_empty() {
        if next_on_rail.is_some() {
            notes.push("replaces nothing".to_owned());
        }
    } else if next_on_rail.is_none_or(|next| next.name != replaces) {
        let replaced = nodes.iter().find(|other| other.name == replaces);
        if replaced.is_some_and(|replaced| replaced.role == Role::Absent) {
            notes.push(format!("replaces {replaces}, which is not in the channel"));
        } else {
            notes.push(format!("replaces {replaces}"));
        }
    }
    if !entry.skips.is_empty() {
        notes.push(format!("skips {}", wording::list(&entry.skips)));
    }
    if !entry.skip_range.is_empty() {
        notes.push(format!("skipRange {}", entry.skip_range));
    }
    notes
}
