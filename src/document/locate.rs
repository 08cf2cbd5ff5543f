//! Finds the source lines of JSON pointers. Reading keeps no positions, so this parses again, once
//! for all the findings in a document, and only as far as it must.

use std::{collections::HashMap, ops::Range};

use granit_parser::Event;

use super::{Part, yaml};
use crate::catalog::{Excerpt, pointer_segment};

struct Open {
    is_mapping: bool,
    nodes: usize,
    /// The length of its own pointer.
    pointer_len: usize,
}

/// For each pointer, its line; or, if it does not exist, the line of its nearest ancestor.
pub fn locate(part: Part, pointers: &[&str]) -> Vec<Excerpt> {
    let mut places: HashMap<&str, Option<Range<usize>>> = pointers
        .iter()
        .flat_map(|pointer| ancestors(pointer))
        .map(|pointer| (pointer, None))
        .collect();
    let mut unplaced = places.len();
    let (mut open, mut pointer) = (Vec::<Open>::new(), String::new());
    for (event, span) in yaml::parser(part.text).map_while(Result::ok) {
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            open.pop();
        }
        if !event.is_node() {
            continue;
        }
        let mut is_key = false;
        if let Some(parent) = open.last_mut() {
            is_key = parent.is_mapping && parent.nodes % 2 == 0;
            if is_key || !parent.is_mapping {
                let segment = if is_key {
                    pointer_segment(event.scalar().map_or("", |(key, _)| key))
                } else {
                    parent.nodes.to_string().into()
                };
                pointer.truncate(parent.pointer_len);
                pointer.extend(["/", &segment]);
            }
            parent.nodes += 1;
        }
        let bytes = yaml::offset(&span.start)..yaml::offset(&span.end);
        match places.get_mut(pointer.as_str()) {
            Some(place @ None) => (*place, unplaced) = (Some(bytes), unplaced - 1),
            // A value on its key's line is what the finding is about.
            Some(Some(key))
                if event.scalar().is_some()
                    && !bytes.is_empty()
                    && part
                        .text
                        .get(key.start..bytes.start)
                        .is_some_and(|gap| !gap.contains('\n')) =>
            {
                *key = bytes
            }
            _ => {}
        }
        if unplaced == 0 && !is_key {
            break;
        }
        if matches!(
            event,
            Event::MappingStart { .. } | Event::SequenceStart { .. }
        ) {
            open.push(Open {
                is_mapping: matches!(event, Event::MappingStart { .. }),
                nodes: 0,
                pointer_len: pointer.len(),
            });
        }
    }
    let place = |pointer| {
        ancestors(pointer)
            .find_map(|ancestor| places.get(ancestor)?.clone())
            .unwrap_or_default()
    };
    // A block collection starts with no token of its own, so the rest of its line is marked.
    pointers
        .iter()
        .map(|pointer| place(pointer))
        .map(|bytes| {
            part.excerpt(if bytes.is_empty() {
                bytes.start..usize::MAX
            } else {
                bytes
            })
        })
        .collect()
}

/// The pointer itself, then each shorter one.
fn ancestors(pointer: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(pointer), |pointer| {
        pointer.rsplit_once('/').map(|(parent, _)| parent)
    })
}
