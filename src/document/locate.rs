//! Finds the source lines of JSON pointers.
//!
//! Parsing keeps no positions, so this parses the document again. It does that once for all the
//! findings in a document, and stops at the last place that it needs.

use std::{collections::HashMap, ops::Range};

use granit_parser::Event;

use super::{Part, breaks::Normalized, yaml};
use crate::{finding::Excerpt, json::pointer_segment};

/// Gives the line of each pointer. One that leads nowhere gets the line of its nearest ancestor.
pub fn locate(part: Part, pointers: &[&str]) -> Vec<Excerpt> {
    let places = find_places(part.text, pointers);
    let excerpt = |pointer: &&str| {
        let nearest = ancestors(pointer).find_map(|ancestor| places.get(ancestor)?.clone());
        let bytes = nearest.unwrap_or(0..0);
        if bytes.is_empty() {
            // A block collection starts with no token of its own, so the rest of its line is marked.
            part.excerpt(bytes.start..usize::MAX)
        } else {
            part.excerpt(bytes)
        }
    };
    pointers.iter().map(excerpt).collect()
}

/// The bytes of `text` that each pointer and each of its ancestors leads to, if there are any.
fn find_places<'a>(text: &str, pointers: &[&'a str]) -> HashMap<&'a str, Option<Range<usize>>> {
    let wanted = pointers.iter().flat_map(|pointer| ancestors(pointer));
    let mut places: HashMap<_, Option<Range<usize>>> =
        wanted.map(|pointer| (pointer, None)).collect();
    let mut unplaced = places.len();
    let mut position = Position::default();
    let normalized = Normalized::of(text);
    for (event, span) in yaml::parser(&normalized.text).map_while(Result::ok) {
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            position.open.pop();
        }
        if !event.is_node() {
            continue;
        }
        let is_key = position.advance(&event);
        let bytes = normalized.offset(&span.start)..normalized.offset(&span.end);
        match places.get_mut(position.pointer.as_str()) {
            Some(place @ None) => {
                *place = Some(bytes);
                unplaced -= 1;
            }
            // The key was met first. If its value is on the same line, the value is marked instead.
            Some(Some(key)) if event.scalar().is_some() && !bytes.is_empty() => {
                let gap = text.get(key.start..bytes.start);
                if gap.is_some_and(|gap| !gap.contains('\n')) {
                    *key = bytes;
                }
            }
            _ => {}
        }
        if unplaced == 0 && !is_key {
            break;
        }
    }
    places
}

/// Follows the parser's events, and knows the pointer of the latest node.
#[derive(Default)]
struct Position {
    pointer: String,
    open: Vec<Collection>,
}

/// A mapping or a list that has been opened and not yet closed.
struct Collection {
    is_mapping: bool,
    /// How many nodes it has so far. Keys and values both count.
    nodes: usize,
    /// The length of its own pointer.
    pointer_len: usize,
}

impl Position {
    /// Moves to the node that `event` starts, and says whether it is a key.
    fn advance(&mut self, event: &Event) -> bool {
        let mut is_key = false;
        if let Some(parent) = self.open.last_mut() {
            is_key = parent.is_mapping && parent.nodes % 2 == 0;
            // The value of a key keeps the pointer of that key.
            if is_key || !parent.is_mapping {
                let segment = if is_key {
                    pointer_segment(event.scalar().map_or("", |(key, _)| key))
                } else {
                    parent.nodes.to_string().into()
                };
                self.pointer.truncate(parent.pointer_len);
                self.pointer.extend(["/", &segment]);
            }
            parent.nodes += 1;
        }
        let is_mapping = matches!(event, Event::MappingStart { .. });
        if is_mapping || matches!(event, Event::SequenceStart { .. }) {
            self.open.push(Collection {
                is_mapping,
                nodes: 0,
                pointer_len: self.pointer.len(),
            });
        }
        is_key
    }
}

/// The pointer itself, then each shorter one.
fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| {
        pointer.rsplit_once('/').map(|(parent, _)| parent)
    })
}
