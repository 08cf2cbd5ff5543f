//! Finds bytes that lie outside the strings of JSON text, 64 at a time.
//!
//! Most of a manifest is strings, and stepping over each of them takes much longer. The text need
//! not be valid. In each mask below, a bit stands for one byte of a block, and the lowest is the first.

use std::ops::Range;

use wide::u8x16;

const BLOCK: usize = u64::BITS as usize;

/// The runs of `wanted` bytes outside strings, in order. A run may come in several pieces.
pub fn outside_strings<const N: usize>(
    text: &[u8],
    wanted: [u8; N],
) -> impl Iterator<Item = Range<usize>> {
    let mut strings = Strings::default();
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let last_block = std::iter::once_with(|| {
        let mut block = [0; BLOCK];
        block[..rest.len()].copy_from_slice(rest);
        block
    });
    let blocks = blocks.iter().copied().chain(last_block).enumerate();
    blocks.flat_map(move |(number, block)| {
        runs(
            mask(&block, wanted) & !strings.in_next(&block),
            number * BLOCK,
        )
    })
}

/// The length of the mapping or list with which `text` starts, or `None` if it does not end.
pub fn collection_len(text: &[u8]) -> Option<usize> {
    let [open, close] = if text.starts_with(b"[") {
        *b"[]"
    } else {
        *b"{}"
    };
    let mut depth = 0_isize;
    let is_last = |&at: &usize| {
        depth += if text[at] == open { 1 } else { -1 };
        depth == 0
    };
    let last = outside_strings(text, [open, close])
        .flatten()
        .find(is_last)?;
    Some(last + 1)
}

/// The offset just past the quote that closes the one at `start`.
pub fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let content = text.get(start + 1..)?;
    let is_unescaped = |&at: &usize| {
        let before = content[..at].iter().rev();
        before.take_while(|byte| **byte == b'\\').count() % 2 == 0
    };
    let len = memchr::memchr_iter(b'"', content).find(is_unescaped)?;
    Some(start + len + 2)
}

/// What one block leaves open for the next.
#[derive(Default)]
struct Strings {
    is_within: bool,
    is_escaping: bool,
}

impl Strings {
    /// The bytes of the next block that lie in a string.
    #[inline]
    fn in_next(&mut self, block: &[u8; BLOCK]) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.is_escaping));
        let mut backslashes = mask(block, [b'\\']) & !escaped;
        while backslashes != 0 {
            let first = 1_u64 << backslashes.trailing_zeros();
            escaped |= first << 1;
            self.is_escaping = first << 1 == 0;
            backslashes &= !(first | escaped);
        }
        // Each quote flips every bit from its own on, so the bits between a pair stay set.
        let mut within = mask(block, [b'"']) & !escaped;
        for shift in [1, 2, 4, 8, 16, 32] {
            within ^= within << shift;
        }
        if self.is_within {
            within = !within;
        }
        self.is_within = within.leading_ones() > 0;
        within
    }
}

/// The bytes of `block` that are among `wanted`.
#[inline]
fn mask<const N: usize>(block: &[u8; BLOCK], wanted: [u8; N]) -> u64 {
    let mut mask = 0;
    for (i, part) in block.as_chunks::<16>().0.iter().enumerate() {
        let is_wanted = |found, byte| found | u8x16::from_array(*part).simd_eq(u8x16::splat(byte));
        let found: u8x16 = wanted.into_iter().fold(u8x16::ZERO, is_wanted);
        mask |= u64::from(found.to_bitmask()) << (16 * i);
    }
    mask
}

/// The runs of set bits in the mask of the block at `offset`.
fn runs(mut mask: u64, offset: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros())?;
        let end = start + (mask >> start).trailing_ones();
        mask &= u64::MAX.unbounded_shl(end);
        Some(offset + start as usize..offset + end as usize)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The same offsets, found one byte at a time.
    fn one_by_one(text: &[u8], wanted: &[u8]) -> Vec<usize> {
        let (mut found, mut at) = (Vec::new(), 0);
        while at < text.len() {
            if text[at] == b'"' {
                at = string_end(text, at).unwrap_or(text.len());
                continue;
            }
            found.extend(wanted.contains(&text[at]).then_some(at));
            at += 1;
        }
        found
    }

    #[test]
    fn a_collection_ends_at_its_own_bracket() {
        assert_eq!(collection_len(br#"{"a":{"}":"\"}"}},{}"#), Some(17));
        assert_eq!(collection_len(br#"[["\\"],{}]]"#), Some(11));
        assert_eq!(collection_len(br#"{"a":"}"#), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..crate::testing::seeded() })]

        #[test]
        fn the_edges_of_blocks_change_nothing(text in r#"([{} x]{0,9}| {70}|"([{ é]|\\["\\n]){0,60}"){0,12}("[{ ]{0,9})?"#) {
            let found: Vec<usize> = outside_strings(text.as_bytes(), *b"{ ").flatten().collect();
            prop_assert_eq!(found, one_by_one(text.as_bytes(), b"{ "));
        }
    }
}
