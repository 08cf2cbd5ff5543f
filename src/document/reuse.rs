//! Parses each block of YAML only once. About two thirds of a new version of an operator repeats
//! blocks of its older versions.
//!
//! A known block is replaced by `{}` before parsing, and its JSON is written when the parser reports
//! a mapping at just that place. The parser thus decides what is a block. If it reports no mapping
//! there, or if anything else fails, the whole document is parsed in the plain way.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use granit_parser::{Event, Marker, StructureStyle};

use super::{
    Document, Error, MAX_DOCUMENT_BYTES, Part, Scalars,
    blocks::{Block, blocks},
    breaks::has_unusual_break,
    json_writer::Writer,
    part::Converted,
    yaml::{offset, parser},
};
use crate::json::Json;

/// What the parser is given in place of a known block.
const STAND_IN: &str = "{}\n";

/// A parser that remembers the blocks that it has seen. It holds their JSON until it is dropped.
pub struct Reuse {
    known: Mutex<HashMap<blake3::Hash, KnownBlock>>,
    /// The size in bytes of the smallest block that is remembered.
    smallest: usize,
    /// How many blocks were written without being parsed.
    #[cfg(test)]
    reused: std::sync::atomic::AtomicUsize,
}

#[derive(Clone)]
struct KnownBlock {
    /// The JSON of the document in which the block was first seen.
    document: Json,
    place: Place,
}

/// Where a block lies in the JSON of a document.
#[derive(Clone)]
struct Place {
    bytes: Range<usize>,
    /// How many levels of collections the block has.
    height: usize,
}

/// A block of the text that is being parsed, with its JSON if it has been seen before.
struct Step {
    block: Block,
    known: Option<KnownBlock>,
}

/// A collection that the parser has opened and not yet closed.
struct Collection<'a> {
    /// Whether it is written in brackets, or lies within a collection that is.
    is_flow: bool,
    /// The new block that starts where it does.
    block: Option<&'a Block>,
}

/// Turns an offset in the shortened text into the same place in the whole text.
#[derive(Default)]
struct Offsets {
    /// Where the latest stand-in ends in the shortened text.
    stand_in_end: usize,
    /// Where the block that it stands for ends in the whole text.
    block_end: usize,
}

impl Offsets {
    fn in_whole_text(&self, marker: &Marker) -> usize {
        (offset(marker) + self.block_end).saturating_sub(self.stand_in_end)
    }
}

impl Default for Reuse {
    fn default() -> Self {
        // A smaller block takes about as long to look up as to parse.
        Self::from_size(512)
    }
}

impl Reuse {
    /// Remembers only the blocks that have at least `smallest` bytes.
    pub fn from_size(smallest: usize) -> Self {
        Self {
            known: Mutex::default(),
            smallest,
            #[cfg(test)]
            reused: 0.into(),
        }
    }

    /// Gives the same result as [`Part::parse`] does with [`Scalars::Typed`].
    pub fn parse(&self, part: Part) -> Result<Option<Document>, Error> {
        let steps = self.plan(part);
        if steps.is_empty() {
            return part.parse(Scalars::Typed);
        }
        let Some((converted, new_blocks)) = convert(part, &steps) else {
            return part.parse(Scalars::Typed);
        };
        #[cfg(test)]
        self.reused.fetch_add(
            steps.iter().filter(|step| step.known.is_some()).count(),
            std::sync::atomic::Ordering::Relaxed,
        );
        let document = part.finish(converted);
        let mut known = self.known();
        for (hash, place) in new_blocks {
            let document = document.json.clone();
            known.insert(hash, KnownBlock { document, place });
        }
        Ok(Some(document))
    }

    /// How many blocks it has written without parsing them.
    #[cfg(test)]
    pub fn reused_blocks(self) -> usize {
        self.reused.into_inner()
    }

    fn known(&self) -> MutexGuard<'_, HashMap<blake3::Hash, KnownBlock>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The blocks of the text in order, except for those that lie within a known one.
    fn plan(&self, part: Part) -> Vec<Step> {
        if !is_suitable(part) {
            return Vec::new();
        }
        let blocks = blocks(part.text, self.smallest);
        let all_known = self.known();
        let mut steps = Vec::new();
        let mut known_until = 0;
        for block in blocks {
            if block.bytes.start < known_until {
                continue;
            }
            let known = all_known.get(&block.hash).cloned();
            if known.is_some() {
                known_until = block.bytes.end;
            }
            steps.push(Step { block, known });
        }
        steps
    }
}

/// Whether plain parsing would hand this text to the YAML parser, and line feeds end all its lines.
fn is_suitable(part: Part) -> bool {
    let text = part.text;
    let may_be_json = text.trim_start().starts_with('{');
    let has_other_breaks = || text.contains('\r') || has_unusual_break(text);
    text.len() <= MAX_DOCUMENT_BYTES
        && !may_be_json
        && !has_other_breaks()
        && part.damage().is_none()
}

/// Replaces each known block by a stand-in.
fn shorten(text: &str, steps: &[Step]) -> String {
    let mut short = String::new();
    let mut done = 0;
    for Step { block, .. } in steps.iter().filter(|step| step.known.is_some()) {
        short.extend([&text[done..block.bytes.start], STAND_IN]);
        done = block.bytes.end;
    }
    short += &text[done..];
    if !short.ends_with('\n') {
        short.push('\n');
    }
    short
}

/// Gives the document's JSON and the new blocks in it, or `None` if it has to be parsed whole.
fn convert(part: Part, steps: &[Step]) -> Option<(Converted, Vec<(blake3::Hash, Place)>)> {
    let text = &shorten(part.text, steps);
    let mut writer = Writer::new(Part { text, ..part }, Scalars::Typed);
    let mut events = parser(text);
    let mut steps = steps.iter().peekable();
    let mut new_blocks = Vec::new();
    let mut open: Vec<Collection> = Vec::new();
    let mut offsets = Offsets::default();
    // This is where the latest scalar, alias or closing bracket ends in the whole text.
    let mut content_end = 0;
    while let Some(event) = events.next() {
        let (event, span) = event.ok()?;
        let start = offsets.in_whole_text(&span.start);
        let end = offsets.in_whole_text(&span.end);
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                // A new block at which no collection started was only a part of some scalar.
                let was_passed =
                    |step: &&Step| step.block.bytes.start < start && step.known.is_none();
                while steps.next_if(was_passed).is_some() {}
                let step = steps.next_if(|step| step.block.bytes.start == start);
                let is_flow = style == StructureStyle::Flow;
                let is_in_flow = open.last().is_some_and(|parent| parent.is_flow);
                if let Some(step) = step
                    && let Some(KnownBlock { document, place }) = &step.known
                {
                    let (next, _) = events.next()?.ok()?;
                    let is_stand_in = is_flow && matches!(next, Event::MappingEnd { .. });
                    if !is_stand_in || is_in_flow {
                        return None;
                    }
                    let json = &document.text()[place.bytes.clone()];
                    writer.insert(json, place.height).ok()?;
                    offsets = Offsets {
                        stand_in_end: offset(&span.start) + STAND_IN.len(),
                        block_end: step.block.bytes.end,
                    };
                    continue;
                }
                open.push(Collection {
                    is_flow: is_flow || is_in_flow,
                    block: step.map(|step| &step.block),
                });
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let closed = open.pop()?;
                // A block is remembered only if the collection ends just where its lines do.
                let ends_here = |block: &&Block| content_end <= block.next && block.next <= start;
                if closed.is_flow {
                    content_end = end;
                } else if let Some(block) = closed.block.filter(ends_here) {
                    let (bytes, height) = writer.innermost()?;
                    new_blocks.push((block.hash, Place { bytes, height }));
                }
            }
            _ => content_end = end,
        }
        writer.write(&event, offset(&span.start)).ok()?;
    }
    if !writer.is_literal() {
        new_blocks.clear();
    }
    let converted = writer.finish()?;
    let has_missed_a_stand_in = steps.any(|step| step.known.is_some());
    // The line of an oddity is right only if it is counted in the whole text.
    if has_missed_a_stand_in || !converted.oddities.is_empty() {
        return None;
    }
    Some((converted, new_blocks))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::parts;

    fn check(reuse: &Reuse, text: &str) {
        let seen = |outcome: Result<Option<Document>, Error>| {
            outcome
                .map(|found| found.map(|found| found.json))
                .map_err(|error| error.to_string())
        };
        for part in parts(text) {
            assert_eq!(
                seen(reuse.parse(part)),
                seen(part.parse(Scalars::Typed)),
                "{text}"
            );
        }
    }

    const BLOCK: &str = "    a: 1\n    b:\n      - two\n        lines\n    c: |+\n      text\n\n";

    #[test]
    fn a_block_that_was_seen_is_not_parsed_again() {
        let reuse = Reuse::from_size(1);
        check(&reuse, &format!("x:\n  first:\n{BLOCK}y: 1\n"));
        let text = format!("other:\n  second:\n{BLOCK}  z: 2\n");
        let part = parts(&text).next().unwrap();
        let steps = reuse.plan(part);
        assert_eq!(
            shorten(&text, &steps),
            "other:\n  second:\n    {}\n  z: 2\n"
        );
        assert_eq!(
            convert(part, &steps).unwrap().0.json,
            r#"{"other":{"second":{"a":1,"b":["two lines"],"c":"text\n\n"},"z":2}}"#
        );
    }

    #[test]
    fn what_only_looks_like_a_known_block_is_read_as_what_it_is() {
        let reuse = Reuse::from_size(1);
        for shape in [
            "k:\n@",
            "s: |\n  k:\n@",
            "s: '\n  k:\n@  '",
            "s: {\n  k:\n@  x: 1}",
            "k:\n@# note\n    d: 1\n",
            "k:\n@k: 2\nl: 3\n",
        ] {
            check(&reuse, &shape.replace('@', BLOCK));
        }
        for text in [
            "a: &x 1\nk:\n  v: *x\n",
            "a: &x 2\nk:\n  v: *x\n",
            "k:\n  v: 'a\nb'\n",
            "k:\n  v: 'a\nc'\n",
            "a: 1\na: 2\nk:\n  v: 1\n",
            "k:\n  v: 1\n",
        ] {
            check(&reuse, text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

        #[test]
        fn reuse_changes_nothing(text in "(( {0,2}| {4})(a:|b:|c:|a: 1|b: [|>'\\[]|- a:|- x|x|'|\\]|# c|a: &x 1|b: \\*x|<<:|)\n|---\n){1,24}") {
            let reuse = Reuse::from_size(1);
            (0..2).for_each(|_| check(&reuse, &text));
        }
    }
}
