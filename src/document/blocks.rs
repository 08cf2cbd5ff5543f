//! Finds what looks like the indented blocks of a YAML text, by its lines alone, and hashes them.

use std::ops::Range;

/// The lines that are indented below a `key:`. They may yet turn out to be part of a long string.
pub struct Block {
    /// Its place in the text, from its first character that is not a space.
    pub bytes: Range<usize>,
    /// The offset of the first character after it that is not a space, or else the end of the text.
    pub next: usize,
    pub hash: blake3::Hash,
}

/// A `key:` line whose block has not ended yet.
struct OpenKey {
    indent: usize,
    /// The offset of the line after it.
    block_start: usize,
}

/// The blocks of at least `smallest` bytes, in order. A block comes before those that it holds.
pub fn blocks(text: &str, smallest: usize) -> Vec<Block> {
    let text = text.as_bytes();
    let mut blocks = Vec::new();
    let mut hasher = BlockHasher::default();
    let mut open: Vec<OpenKey> = Vec::new();
    let mut start = 0;
    let line_ends = memchr::memchr_iter(b'\n', text).map(|i| i + 1);
    // The end of the text is given twice. That adds an empty last line, which ends every block.
    for end in line_ends.chain([text.len(); 2]) {
        let indent = indentation(&text[start..end]);
        let line = &text[start + indent..end];
        let is_blank = line == b"\n" || (line.is_empty() && indent > 0);
        while let Some(key) = open.pop_if(|key| !is_blank && key.indent >= indent) {
            let lines = key.block_start..start;
            if surely_ends_a_block(line) && lines.len() >= smallest {
                blocks.push(Block {
                    bytes: lines.start + indentation(&text[lines.clone()])..lines.end,
                    next: start + indent,
                    hash: hasher.hash(text, lines),
                });
            }
        }
        if line.strip_suffix(b":\n").is_some_and(is_simple_key) {
            open.push(OpenKey {
                indent,
                block_start: end,
            });
        }
        start = end;
    }
    blocks.sort_unstable_by_key(|block| block.bytes.start);
    blocks
}

/// Whether `line` starts a key or an item. After anything else, such as a comment, a block may go on.
fn surely_ends_a_block(line: &[u8]) -> bool {
    line.first()
        .is_none_or(|first| first.is_ascii_alphanumeric() || b"-\"'".contains(first))
}

fn indentation(line: &[u8]) -> usize {
    // Schemas are indented by dozens of spaces, so these are counted eight at a time.
    let (words, _) = line.as_chunks::<8>();
    let in_words = 8 * words.iter().take_while(|word| **word == [b' '; 8]).count();
    let rest = &line[in_words..];
    in_words + rest.iter().take_while(|byte| **byte == b' ').count()
}

fn is_simple_key(key: &[u8]) -> bool {
    key.first().is_some_and(u8::is_ascii_alphanumeric) && !key.contains(&b' ')
}

/// Hashes nested blocks, inner ones first, and reads each byte of the text only once.
#[derive(Default)]
struct BlockHasher {
    /// The blocks hashed so far that lie within no other one, in order.
    outermost: Vec<(Range<usize>, blake3::Hash)>,
}

impl BlockHasher {
    /// Hashes the block at `lines`. Each block within it is represented by its own hash.
    fn hash(&mut self, text: &[u8], lines: Range<usize>) -> blake3::Hash {
        /// No UTF-8 text holds this byte, so a hash cannot be mistaken for text.
        const HASH_FOLLOWS: u8 = 0xff;
        let is_before = |(other, _): &(Range<usize>, _)| other.start < lines.start;
        let first_inner = self.outermost.partition_point(is_before);
        let mut hasher = blake3::Hasher::new();
        let mut done = lines.start;
        for (inner, hash) in self.outermost.drain(first_inner..) {
            hasher.update(&text[done..inner.start]);
            hasher.update(&[HASH_FOLLOWS]);
            hasher.update(hash.as_bytes());
            done = inner.end;
        }
        hasher.update(&text[done..lines.end]);
        let hash = hasher.finalize();
        self.outermost.push((lines, hash));
        hash
    }
}
