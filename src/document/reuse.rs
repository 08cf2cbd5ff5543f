//! Parses each block of YAML once. About two thirds of a new version's text repeats blocks of older ones.
//!
//! A block that is known is replaced by `{}` before parsing, and its JSON is written when the parser
//! reports a mapping at just that place. So the parser has the last word on what is a block: if it
//! does not, or if anything fails, the document is parsed whole.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use granit_parser::{Event, StructureStyle};

use super::{
    Document, Error, MAX_DOCUMENT_BYTES, Part, Scalars,
    blocks::{Block, blocks},
    yaml::{Writer, offset, parser},
};
use crate::catalog::Json;

const STAND_IN: &str = "{}\n";

/// The blocks that have been parsed so far.
pub struct Reuse {
    known: Mutex<HashMap<blake3::Hash, (Json, Place)>>,
    smallest: usize,
}

/// Where a block lies in a document's JSON.
#[derive(Clone)]
struct Place {
    bytes: Range<usize>,
    /// How many levels of collections it is.
    height: usize,
}

type Step = (Block, Option<(Json, Place)>);

impl Default for Reuse {
    fn default() -> Self {
        // A smaller one takes about as long to look up as to parse.
        Self::from_size(512)
    }
}

impl Reuse {
    /// Of blocks that have at least this many bytes.
    pub fn from_size(smallest: usize) -> Self {
        Self {
            known: Mutex::default(),
            smallest,
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<blake3::Hash, (Json, Place)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives just what [`Part::parse`] does for typed scalars.
    pub fn parse(&self, part: Part) -> Result<Option<Document>, Error> {
        let steps = self.plan(part.text);
        let Some((json, new)) = (!steps.is_empty()).then(|| convert(part, &steps)).flatten() else {
            return part.parse(Scalars::Typed);
        };
        let json = Json::from_compact(json);
        self.known().extend(
            new.into_iter()
                .map(|(hash, place)| (hash, (json.clone(), place))),
        );
        Ok(Some(Document {
            json,
            span: part.span,
        }))
    }

    /// The text's blocks, less those within a known one.
    fn plan(&self, text: &str) -> Vec<Step> {
        // A carriage return ends a line too, and what starts with a brace is read as JSON first.
        if text.len() > MAX_DOCUMENT_BYTES
            || text.contains('\r')
            || text.trim_start().starts_with('{')
        {
            return Vec::new();
        }
        let (all, mut steps, mut covered) = (blocks(text, self.smallest), Vec::new(), 0);
        let known = self.known();
        for block in all {
            if block.bytes.start >= covered {
                let json = known
                    .get(&block.hash)
                    .cloned()
                    .inspect(|_| covered = block.bytes.end);
                steps.push((block, json));
            }
        }
        steps
    }
}

fn shorten(text: &str, steps: &[Step]) -> String {
    let (mut short, mut done) = (String::new(), 0);
    for (block, _) in steps.iter().filter(|(_, known)| known.is_some()) {
        short.extend([&text[done..block.bytes.start], STAND_IN]);
        done = block.bytes.end;
    }
    short + &text[done..]
}

/// The document's JSON, and the new blocks in it.
fn convert(part: Part, steps: &[Step]) -> Option<(String, Vec<(blake3::Hash, Place)>)> {
    let short = shorten(part.text, steps);
    let (mut writer, mut events) = (
        Writer::new(
            Part {
                text: &short,
                ..part
            },
            Scalars::Typed,
        ),
        parser(&short),
    );
    let (mut steps, mut new) = (steps.iter().peekable(), Vec::new());
    // For each open collection, whether it is in flow style, and the block that it starts.
    let mut open: Vec<(bool, Option<&Block>)> = Vec::new();
    // The end of the last stand-in, in the short text and in the whole.
    let (mut short_from, mut whole_from, mut last_end) = (0, 0, 0);
    while let Some(event) = events.next() {
        let (event, span) = event.ok()?;
        let [start, end] = [span.start, span.end]
            .map(|marker| (offset(&marker) + whole_from).saturating_sub(short_from));
        match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                while steps
                    .next_if(|(block, known)| block.bytes.start < start && known.is_none())
                    .is_some()
                {}
                let step = steps.next_if(|(block, _)| block.bytes.start == start);
                let (is_flow, is_in_flow) = (
                    style == StructureStyle::Flow,
                    open.last().is_some_and(|(is_flow, _)| *is_flow),
                );
                if let Some((block, Some((json, place)))) = step {
                    (is_flow
                        && !is_in_flow
                        && matches!(events.next()?.ok()?.0, Event::MappingEnd { .. }))
                    .then_some(())?;
                    writer
                        .insert(&json.text()[place.bytes.clone()], place.height)
                        .ok()?;
                    (short_from, whole_from) =
                        (offset(&span.start) + STAND_IN.len(), block.bytes.end);
                    continue;
                }
                open.push((is_flow || is_in_flow, step.map(|(block, _)| block)));
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => match open.pop()? {
                (true, _) => last_end = end,
                (false, Some(block)) if last_end <= block.next && block.next <= start => {
                    let (bytes, height) = writer.innermost()?;
                    new.push((block.hash, Place { bytes, height }));
                }
                (false, _) => {}
            },
            _ => last_end = end,
        }
        writer.write(&event, &span).ok()?;
    }
    new.retain(|_| writer.is_literal());
    let json = writer
        .finish()
        .filter(|_| steps.all(|(_, known)| known.is_none()))?;
    Some((json, new))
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
        let steps = reuse.plan(&text);
        assert_eq!(
            shorten(&text, &steps),
            "other:\n  second:\n    {}\n  z: 2\n"
        );
        assert_eq!(
            convert(parts(&text).next().unwrap(), &steps).unwrap().0,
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
