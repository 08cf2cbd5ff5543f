//! Lays out an upgrade graph as `git log --graph` would: a row for each version, newest first, with
//! the lines in a gutter. Rows never crowd each other, however many there are.

use std::collections::HashMap;

use crate::catalog::{
    Edge, Range,
    graph::{Node, Role, View},
};

/// The style sheet gives rows the same height.
const ROW: usize = 34;
const CHAIN_X: usize = 58;
const SIDE_X: usize = 84;
/// Where skipRanges are drawn. One that finds no free lane is only written.
const LANES: [usize; 4] = [38, 28, 18, 8];

pub struct Picture {
    pub rows: Vec<Row>,
    /// The class and the SVG path of each line, in drawing order.
    pub lines: Vec<(&'static str, String)>,
    pub height: usize,
}

pub struct Row {
    pub name: String,
    pub label: String,
    pub role: Role,
    pub is_deprecated: bool,
    pub is_lit: bool,
    pub is_start: bool,
    pub skip_range: String,
    pub x: usize,
    pub y: usize,
}

impl Picture {
    /// `path` is the installed bundle and each that OLM would step to.
    pub fn new(view: &View, path: &[&str]) -> Self {
        let row = |(i, node): (usize, &Node)| Row {
            name: node.name.to_owned(),
            label: node.label(),
            role: node.role,
            is_deprecated: node.deprecated,
            is_lit: path.contains(&node.name),
            is_start: path.first() == Some(&node.name),
            skip_range: node
                .entry
                .map(|entry| entry.skip_range.clone())
                .unwrap_or_default(),
            x: if matches!(node.role, Role::Head | Role::Chain) {
                CHAIN_X
            } else {
                SIDE_X
            },
            y: i * ROW + ROW / 2,
        };
        let rows: Vec<Row> = view.nodes.iter().enumerate().map(row).collect();
        let by_name: HashMap<&str, &Row> = rows.iter().map(|row| (&*row.name, row)).collect();
        let (mut lines, mut lanes) = (Vec::new(), [0; LANES.len()]);
        for (entry, newer) in view
            .nodes
            .iter()
            .zip(&rows)
            .filter_map(|(node, row)| Some((node.entry?, row)))
        {
            for older in entry.predecessors().filter_map(|name| by_name.get(name)) {
                let via = if older.name == entry.replaces {
                    Edge::Replaces
                } else {
                    Edge::Skips
                };
                lines.push((
                    if via == Edge::Replaces {
                        "replaces"
                    } else {
                        "skips"
                    },
                    line(older, newer, via),
                ));
            }
            let (Some(lane), Ok(range)) = (
                lanes.iter().position(|busy_to| *busy_to <= newer.y),
                entry.skip_range.parse::<Range>(),
            ) else {
                continue;
            };
            let lowest = view.nodes.iter().rposition(|node| {
                node.version
                    .as_ref()
                    .is_some_and(|version| range.contains(version))
            });
            if let Some(lowest) = lowest.map(|i| &rows[i]).filter(|lowest| lowest.y > newer.y) {
                lanes[lane] = lowest.y;
                lines.push(("range", bracket(lowest, newer, LANES[lane])));
            }
        }
        for (older, newer) in path
            .windows(2)
            .filter_map(|pair| by_name.get(pair[0]).zip(by_name.get(pair[1])))
        {
            let entry = view.nodes[newer.y / ROW].entry;
            let shape = match entry {
                Some(entry) if entry.replaces == older.name => line(older, newer, Edge::Replaces),
                Some(entry) if entry.skips.contains(&older.name) => line(older, newer, Edge::Skips),
                _ => bracket(older, newer, LANES[0]),
            };
            lines.push(("lit", shape));
        }
        Self {
            height: rows.len() * ROW,
            rows,
            lines,
        }
    }
}

fn line(older: &Row, newer: &Row, via: Edge) -> String {
    let (
        Row { x, y, .. },
        Row {
            x: to_x, y: to_y, ..
        },
    ) = (older, newer);
    match via {
        Edge::Replaces if x == to_x && (*x == CHAIN_X && y > to_y || y.abs_diff(*to_y) == ROW) => {
            format!("M{x} {y}V{to_y}")
        }
        // Straight up its own lane, and over in the last row.
        _ if x != to_x && y > to_y => {
            format!(
                "M{x} {y}V{}C{x} {} {to_x} {} {to_x} {to_y}",
                to_y + ROW,
                to_y + ROW / 3,
                to_y + ROW * 2 / 3
            )
        }
        _ => format!("M{x} {y}C{} {y} {0} {to_y} {to_x} {to_y}", x.max(to_x) + 22),
    }
}

fn bracket(older: &Row, newer: &Row, lane: usize) -> String {
    let (
        Row { x, y, .. },
        Row {
            x: to_x, y: to_y, ..
        },
    ) = (older, newer);
    let (near, far) = if y > to_y {
        (y - 10, to_y + 10)
    } else {
        (y + 10, to_y - 10)
    };
    format!(
        "M{x} {y}H{}Q{lane} {y} {lane} {near}V{far}Q{lane} {to_y} {0} {to_y}H{to_x}",
        lane + 10
    )
}
