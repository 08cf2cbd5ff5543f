//! Turns a name from a catalog, which may hold anything, into the name of a file.

/// File systems allow 255 bytes, and a hash and an ending may still be added.
const MOST_CHARACTERS: usize = 200;

/// Text made safe as one file name. It is never hidden, and different texts get different names.
pub fn file_name(text: &str) -> String {
    let mut name = String::new();
    for character in text.chars().take(MOST_CHARACTERS) {
        let is_inner_dot = character == '.' && !name.is_empty();
        let is_safe = character.is_ascii_alphanumeric() || character == '-' || is_inner_dot;
        name.push(if is_safe { character } else { '_' });
    }
    if name == text && !text.is_empty() {
        return name;
    }
    let hash = blake3::hash(text.as_bytes()).to_hex();
    format!("{name}-{}", &hash[..8])
}
