//! Finds what looks like the indented blocks of a YAML text, by its lines alone, and hashes them.

use std::ops::Range;

/// The lines that are indented below a `key:`. It may yet turn out to be part of a long string.
pub struct Block {
    /// From its first character that is not a space.
    pub bytes: Range<usize>,
    /// The first such character after it, or the end of the text.
    pub next: usize,
    pub hash: blake3::Hash,
}

/// Those of at least `smallest` bytes, in order, each before those that it holds.
pub fn blocks(text: &str, smallest: usize) -> Vec<Block> {
    let text = text.as_bytes();
    let (mut blocks, mut outermost) = (Vec::new(), Vec::new());
    // The indentation of each key that is still open, and where the line after it starts.
    let (mut open, mut start) = (Vec::<(usize, usize)>::new(), 0);
    // A last, empty line closes them all.
    for end in memchr::memchr_iter(b'\n', text)
        .map(|i| i + 1)
        .chain([text.len(); 2])
    {
        let indent = indentation(&text[start..end]);
        let line = &text[start + indent..end];
        let is_blank = line == b"\n" || line.is_empty() && indent > 0;
        while let Some((_, from)) = open.pop_if(|(key, _)| !is_blank && *key >= indent) {
            // After anything else, such as a comment, the block may go on.
            let is_over = line
                .first()
                .is_none_or(|first| first.is_ascii_alphanumeric() || b"-\"'".contains(first));
            if is_over && start - from >= smallest {
                let hash = hash(text, from..start, &mut outermost);
                blocks.push(Block {
                    bytes: from + indentation(&text[from..start])..start,
                    next: start + indent,
                    hash,
                });
            }
        }
        if line.strip_suffix(b":\n").is_some_and(is_simple_key) {
            open.push((indent, end));
        }
        start = end;
    }
    blocks.sort_unstable_by_key(|block| block.bytes.start);
    blocks
}

fn indentation(line: &[u8]) -> usize {
    // Schemas are indented by dozens of spaces.
    let whole = 8 * line
        .as_chunks::<8>()
        .0
        .iter()
        .take_while(|word| **word == [b' '; 8])
        .count();
    whole
        + line[whole..]
            .iter()
            .take_while(|byte| **byte == b' ')
            .count()
}

fn is_simple_key(key: &[u8]) -> bool {
    key.first().is_some_and(u8::is_ascii_alphanumeric) && !key.contains(&b' ')
}

/// The blocks within count by their hashes, so that each byte is hashed once. This one takes their place in `outermost`.
fn hash(
    text: &[u8],
    lines: Range<usize>,
    outermost: &mut Vec<(Range<usize>, blake3::Hash)>,
) -> blake3::Hash {
    let (mut hasher, mut done) = (blake3::Hasher::new(), lines.start);
    for (inner, hash) in
        outermost.drain(outermost.partition_point(|(other, _)| other.start < lines.start)..)
    {
        // No text holds this byte.
        hasher
            .update(&text[done..inner.start])
            .update(&[0xff])
            .update(hash.as_bytes());
        done = inner.end;
    }
    let hash = hasher.update(&text[done..lines.end]).finalize();
    outermost.push((lines, hash));
    hash
}
