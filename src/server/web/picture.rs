//! Lays out an upgrade graph as `git log --graph` would: a row for each version, newest first, with
//! the lines in a gutter. Rows never crowd each other, however many there are.

use std::collections::HashMap;

use super::plan::class;
use crate::{
    catalog::{
        Edge, Range,
        graph::{Node, Role, View},
    },
    plan::Verdict,
};

/// The height of a row. The style sheet stretches the picture to fit the rows of text, and draws the dots.
const ROW: usize = 34;
/// Where the dots of the `replaces` chain lie, from the left.
const CHAIN_X: usize = 58;
/// Where all other dots lie.
const SIDE_X: usize = 84;
/// Where skipRanges are drawn. One that finds no free lane is only written out beside its row.
const LANES: [usize; 4] = [38, 28, 18, 8];

/// The style sheet's class of a line, and its SVG path.
type Line = (String, String);

pub struct Picture {
    pub rows: Vec<Row>,
    /// They are in the order of drawing.
    pub lines: Vec<Line>,
    pub height: usize,
}

/// One hop of a plan.
pub struct Mark<'a> {
    /// There is none for an install.
    pub from: Option<&'a str>,
    pub to: &'a str,
    /// The number of its step.
    pub step: usize,
    pub verdict: Verdict,
    /// Whether OLM stops at an earlier step.
    pub is_out_of_reach: bool,
    /// What is wrong with it, or else why OLM takes it.
    pub reason: String,
}

impl Mark<'_> {
    /// The style sheet's class for its line and its dot.
    fn class(&self) -> &'static str {
        match self.is_out_of_reach && self.verdict != Verdict::Fails {
            true => "beyond",
            false => class(self.verdict),
        }
    }
}

/// One version, and the place of its dot.
pub struct Row {
    pub name: String,
    pub label: String,
    pub role: Role,
    pub is_deprecated: bool,
    /// Whether the package has its bundle, and so a page for it.
    pub is_held: bool,
    /// It is the installed version.
    pub is_start: bool,
    /// The step, the verdict and the reason of the hop that leads to it, if one does.
    pub arrival: Option<(usize, Verdict, String)>,
    pub skip_range: String,
    arrival_class: Option<&'static str>,
    x: usize,
    y: usize,
}

impl Picture {
    /// `start` names the installed bundle.
    pub fn new(view: &View, start: Option<&str>, marks: &[Mark]) -> Self {
        // Of two hops to one version, which only a loop makes, the first is shown.
        let arrivals = HashMap::<_, _>::from_iter(marks.iter().rev().map(|mark| (mark.to, mark)));
        let mut rows = Vec::new();
        for (place, node) in view.nodes.iter().enumerate() {
            rows.push(Row::new(
                place,
                node,
                start,
                arrivals.get(node.name).copied(),
            ));
        }
        let layout = Layout {
            view,
            rows: &rows,
            places: view.nodes.iter().map(|node| node.name).zip(0..).collect(),
        };
        let mut lines = layout.edges();
        lines.extend(marks.iter().filter_map(|mark| layout.hop(mark)));
        Self {
            height: rows.len() * ROW,
            rows,
            lines,
        }
    }
}

impl Row {
    /// The style sheet's classes.
    pub fn classes(&self) -> String {
        let mut classes = vec![self.role.word()];
        classes.extend((self.x == SIDE_X).then_some("aside"));
        classes.extend((self.is_start || self.arrival.is_some()).then_some("lit"));
        classes.extend(self.arrival_class);
        classes.join(" ")
    }

    fn new(place: usize, node: &Node, start: Option<&str>, arrival: Option<&Mark>) -> Self {
        let skip_range = node.entry.map_or("", |entry| &entry.skip_range);
        Self {
            name: node.name.to_owned(),
            label: node.label(),
            role: node.role,
            is_deprecated: node.deprecated,
            is_held: node.is_held,
            is_start: start == Some(node.name),
            arrival: arrival.map(|mark| (mark.step, mark.verdict, mark.reason.clone())),
            arrival_class: arrival.map(Mark::class),
            skip_range: skip_range.to_owned(),
            x: match node.role {
                Role::Head | Role::Chain => CHAIN_X,
                _ => SIDE_X,
            },
            y: place * ROW + ROW / 2,
        }
    }
}

/// The rows, which are in the order of the view's nodes.
struct Layout<'a> {
    view: &'a View<'a>,
    rows: &'a [Row],
    places: HashMap<&'a str, usize>,
}

impl Layout<'_> {
    fn row(&self, name: &str) -> Option<&Row> {
        Some(&self.rows[*self.places.get(name)?])
    }

    /// A line for each `replaces` and `skips`, and a bracket around what each skipRange covers.
    fn edges(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        // This holds how far down each lane is taken.
        let mut taken_to = [0; LANES.len()];
        for (node, newer) in self.view.nodes.iter().zip(self.rows) {
            let Some(entry) = node.entry else { continue };
            for older in entry.predecessors().filter_map(|name| self.row(name)) {
                if older.name == entry.replaces {
                    lines.push(("replaces".into(), line(older, newer, Edge::Replaces)));
                } else {
                    lines.push(("skips".into(), line(older, newer, Edge::Skips)));
                }
            }
            if let Some(lane) = taken_to.iter().position(|y| *y <= newer.y)
                && let Some(lowest) = self.lowest_in(&entry.skip_range)
                && lowest.y > newer.y
            {
                taken_to[lane] = lowest.y;
                lines.push(("range".into(), bracket(lowest, newer, LANES[lane])));
            }
        }
        lines
    }

    /// The lowest row whose version a skipRange covers.
    fn lowest_in(&self, skip_range: &str) -> Option<&Row> {
        let range: Range = skip_range.parse().ok()?;
        let is_covered = |node: &Node| node.version.as_ref().is_some_and(|v| range.contains(v));
        Some(&self.rows[self.view.nodes.iter().rposition(is_covered)?])
    }

    /// The lit line of one upgrade. It lies over the edge that OLM takes.
    fn hop(&self, mark: &Mark) -> Option<Line> {
        let older = self.row(mark.from?)?;
        let newer = self.row(mark.to)?;
        let shape = match self.view.nodes[self.places[mark.to]].entry {
            Some(entry) if entry.replaces == older.name => line(older, newer, Edge::Replaces),
            Some(entry) if entry.skips.contains(&older.name) => line(older, newer, Edge::Skips),
            _ => bracket(older, newer, LANES[0]),
        };
        Some((format!("lit {}", mark.class()), shape))
    }
}

/// The SVG path from one dot to another.
fn line(older: &Row, newer: &Row, via: Edge) -> String {
    let Row { x, y, .. } = *older;
    let to_x = newer.x;
    let to_y = newer.y;
    let goes_up = y > to_y;
    let is_neighbour = y.abs_diff(to_y) == ROW;
    if via == Edge::Replaces && x == to_x && (is_neighbour || (x == CHAIN_X && goes_up)) {
        return format!("M{x} {y}V{to_y}");
    }
    if x != to_x && goes_up {
        // It runs straight up its own column, and crosses over in the last row.
        let turn = to_y + ROW;
        let upper = to_y + ROW / 3;
        let lower = to_y + ROW * 2 / 3;
        return format!("M{x} {y}V{turn}C{x} {upper} {to_x} {lower} {to_x} {to_y}");
    }
    // It bows out to the right, past the dots in between.
    let bow = x.max(to_x) + 22;
    format!("M{x} {y}C{bow} {y} {bow} {to_y} {to_x} {to_y}")
}

/// The SVG path that leaves a dot to the left, runs along a lane, and comes back to another dot.
fn bracket(older: &Row, newer: &Row, lane: usize) -> String {
    const CORNER: usize = 10;
    let Row { x, y, .. } = *older;
    let to_x = newer.x;
    let to_y = newer.y;
    let (near, far) = if y > to_y {
        (y - CORNER, to_y + CORNER)
    } else {
        (y + CORNER, to_y - CORNER)
    };
    let side = lane + CORNER;
    format!("M{x} {y}H{side}Q{lane} {y} {lane} {near}V{far}Q{lane} {to_y} {side} {to_y}H{to_x}")
}
