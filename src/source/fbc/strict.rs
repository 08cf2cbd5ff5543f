//! What opm refuses in the parts of a blob that olmcat only passes on, or reads more leniently.

use std::collections::HashMap;

use crate::{
    catalog::{Extra, property::Written},
    finding::{Code, Finding},
    json::{self, pointer_segment},
    source::fields::Reader,
};

/// Checks the fields at the top of a blob that olmcat has no use for. opm reads the `schema`, the
/// `name` and the `package` of every blob, even of a custom one.
pub fn check_unused_fields(reader: &mut Reader, unused: &Extra) {
    let mut spellings = HashMap::new();
    for (key, value) in unused {
        let lower = key.to_lowercase();
        if matches!(&*lower, "schema" | "name" | "package") && !value.is_string() {
            let message = format!("opm refuses a blob whose `{key}` is not text");
            let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message)
                .help("write text in quotes here, or remove the key");
            reader.report(&format!("/{key}"), finding);
        }
        if let Some(first) = spellings.insert(lower, key) {
            report_same_key(reader, first, key);
        }
    }
}

/// Reports two keys at the top of a blob that differ only in case.
pub fn report_same_key(reader: &mut Reader, first: &str, second: &str) {
    let message = format!("`{first}` and `{second}` are one key to opm, which refuses the blob");
    let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message).help("remove one");
    reader.report(&format!("/{}", pointer_segment(second)), finding);
}

/// Checks the `properties` of a package or a channel. opm decodes the list, but none of its values.
pub fn check_unused_properties(reader: &mut Reader, unused: &Extra) {
    let mut fields = unused.iter();
    let Some((key, list)) = fields.find(|(key, _)| key.eq_ignore_ascii_case("properties")) else {
        return;
    };
    for mut fault in json::decode::<Vec<Written>>(&list.to_string()).faults {
        fault.pointer = format!("/{key}{}", fault.pointer);
        let message = format!("opm cannot decode this blob: {fault}");
        let finding = Finding::fatal_to_opm(Code::InvalidMetadata, message).help(fault.help());
        reader.report(&fault.pointer, finding);
    }
}

/// Removes the white space from the base64 at `pointer`. Go passes over line breaks only.
pub fn without_spaces(reader: &mut Reader, pointer: &str, base64: &str) -> String {
    if base64.contains(|c: char| c.is_whitespace() && !matches!(c, '\n' | '\r')) {
        let message = "this base64 holds a space, so opm refuses the catalog";
        let help = "write it on one line, or as a `|` block: YAML joins other lines with spaces";
        let finding = Finding::error(Code::InvalidMetadata, message).help(help);
        reader.report(pointer, finding);
    }
    base64.split_whitespace().collect()
}
