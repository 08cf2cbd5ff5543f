//! Reads a bundle's `metadata/` folder: its package, its channels, and what it declares.
//!
//! Only a fault in the annotations costs the bundle. opm passes over any other file that it cannot
//! read, so olmcat serves such a bundle too, and names what is missing from it.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    fields::{Mapping, Node, Reader},
    file::{File, ReadError},
    strays,
};
use crate::{
    catalog::{
        Property, annotation,
        property::{self, PackageVersion},
    },
    document::{self, Cuts, Document, Part, Scalars},
    finding::{Code, Finding, Origin},
    json::{self, pointer_segment},
    wording,
};

const DEPENDENCIES: &str = "dependencies";
const PROPERTIES: &str = "properties";

/// What the files of one `metadata/` folder say together. A name that they do not give is empty.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub package: String,
    /// They are sorted, and each is there once.
    pub channels: Vec<String>,
    pub default_channel: String,
    /// All the annotations, as they are written.
    pub annotations: IndexMap<String, String>,
    /// The place of the `annotations` mapping, if some file holds one.
    pub origin: Option<Origin>,
    /// Whether the file with the annotations holds nothing else.
    has_plain_annotations: bool,
    /// Its properties and its dependencies.
    pub properties: Vec<Property>,
    /// Which of the lists `dependencies` and `properties` have been met.
    lists: Vec<&'static str>,
    /// If one of these leaves something out, the whole bundle is left out.
    pub findings: Vec<Finding>,
    /// These cost only what they are about.
    pub lesser_findings: Vec<Finding>,
}

/// What a file in `metadata/` turned out to hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    NoDocument,
    NothingOfUse,
    /// It holds metadata, or a finding says why what it holds does not count as such.
    Metadata,
}

impl Metadata {
    /// Reads the `files` of the bundle whose label is `bundle`. As in opm, their names do not matter.
    pub fn read(bundle: &str, files: &[Arc<File>]) -> Self {
        let mut metadata = Self::default();
        let mut failures = Vec::new();
        for file in files {
            match metadata.read_file(file) {
                Err(error) if file.is_yaml_or_json() => failures.push((file, error)),
                Ok(Holds::Metadata) => {}
                _ if strays::is_companion(&file.path) => {}
                Ok(Holds::NoDocument) => metadata.lesser_findings.push(strays::empty(file)),
                Ok(Holds::NothingOfUse) | Err(_) => {
                    let message = "this file holds no annotations, dependencies or properties, \
                                   so it has no effect";
                    let finding = strays::ignored(message, file.origin());
                    metadata.lesser_findings.push(finding);
                }
            }
        }
        // If no other file has the annotations, then one that cannot be read is taken to have them.
        let has_annotations = metadata.origin.is_some();
        for (file, error) in failures {
            if has_annotations {
                let finding = error.into_finding(file, "what this file declares");
                metadata.lesser_findings.push(finding);
            } else {
                let finding = error.into_finding(file, "this bundle");
                metadata.findings.push(finding);
            }
        }
        if !has_annotations && !metadata.findings.iter().any(|finding| finding.left_out) {
            metadata.findings.push(no_annotations(bundle, files));
        }
        metadata
    }

    /// The place of the annotation `key`, whether or not it is there.
    pub fn origin_of(&self, key: &str) -> Origin {
        match &self.origin {
            Some(annotations) => annotations.at(format!("/{key}")),
            None => Origin::default(),
        }
    }

    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.lesser_findings)
    }

    /// Whether `file` holds the annotations and nothing else, so that it can be written again from them.
    pub fn is_only_annotations(&self, file: &File) -> bool {
        let is_in_file = |origin: &Origin| origin.file == file.label;
        self.has_plain_annotations && self.origin.as_ref().is_some_and(is_in_file)
    }

    fn read_file(&mut self, file: &File) -> Result<Holds, ReadError> {
        let text = file.read_text()?;
        let mut holds = Holds::NoDocument;
        let mut parts = document::parts(&text).peekable();
        let mut bad_start = parts.peek().and_then(|first| Cuts::default().pass(*first));
        for part in parts {
            if let Some(mut document) = part.parse(Scalars::Typed)? {
                document.oddities.extend(bad_start.take());
                let is_first = holds == Holds::NoDocument;
                holds = holds.max(self.read_document(file, part, &document, is_first));
            }
        }
        Ok(holds)
    }

    fn read_document(
        &mut self,
        file: &File,
        part: Part,
        document: &Document,
        is_first: bool,
    ) -> Holds {
        let value = document.json.to_value();
        let key_count = value.as_object().map_or(0, serde_json::Map::len);
        if key_count == 0 {
            return Holds::NothingOfUse;
        }
        if self.is_only_annotations(file) {
            // They were in an earlier document of this file.
            self.has_plain_annotations = false;
        }
        let mut reader = Reader::new(part, &file.origin(), "it");
        reader.findings.extend(document.findings(&file.origin()));
        let mut top = reader.mapping(value.into());

        let annotations = reader.take(&mut top, "annotations");
        if self.origin.is_some() && !annotations.value.is_null() {
            let message = "these annotations are ignored, because the bundle's first ones count";
            let finding = Finding::warning(Code::IgnoredFile, message)
                .help("keep all annotations in metadata/annotations.yaml");
            reader.report(&annotations.pointer, finding);
        } else if !annotations.value.is_null() {
            self.has_plain_annotations = is_first && key_count == 1;
            let own_reader = Reader::new(part, &file.origin(), "this bundle");
            self.read_annotations(own_reader, annotations);
        }
        self.read_list(&mut reader, &mut top, DEPENDENCIES, is_first);
        self.read_list(&mut reader, &mut top, PROPERTIES, is_first);

        let rest = reader.rest(top);
        let has_known_key = rest.len() < key_count;
        let has_findings = !reader.findings.is_empty();
        if has_known_key && !has_findings {
            for (key, _) in rest.iter().filter(|(_, value)| value.is_array()) {
                let message = format!("the list `{key}` is ignored");
                let finding = Finding::warning(Code::MisspeltKey, message)
                    .help("a bundle's lists are `dependencies` and `properties`");
                reader.report(&format!("/{}", pointer_segment(key)), finding);
            }
        }
        self.lesser_findings.extend(reader.findings);
        if has_known_key {
            self.lesser_findings
                .extend(document.finding_for_opm(&file.origin()));
        }
        if has_known_key || has_findings {
            Holds::Metadata
        } else {
            Holds::NothingOfUse
        }
    }

    /// Reads the dependencies or the properties of a document. `is_first` says that it starts its file.
    fn read_list(
        &mut self,
        reader: &mut Reader,
        top: &mut Mapping,
        list: &'static str,
        is_first: bool,
    ) {
        let items = reader.list(top, list);
        if items.is_empty() {
            return;
        }
        if !is_first || self.lists.contains(&list) {
            let message = format!(
                "these {list} are served, but opm reads only one list, in a file's first document"
            );
            let finding = Finding::warning(Code::ExtraDocuments, message)
                .help(format!("move them to {list}.yaml"));
            reader.report(&format!("/{list}"), finding);
        }
        self.lists.push(list);
        let make_property = match list {
            DEPENDENCIES => Property::from_dependency,
            _ => Property::new,
        };
        for item in items {
            let mut item = reader.mapping(item);
            let kind = reader.required(&mut item, "type");
            let Node { value, pointer } = reader.take(&mut item, "value");
            if !kind.is_empty() {
                if value.is_null() {
                    let message = format!("this {kind} has no `value`");
                    let finding = Finding::warning(Code::InvalidMetadata, message)
                        .help("add one, or remove the item");
                    reader.report(&item.pointer, finding);
                }
                if list == DEPENDENCIES {
                    check_dependency_type(reader, &kind, &value, &item.pointer);
                } else {
                    reader.check_number(&kind, &value.to_string(), &pointer);
                    check_unused_version(reader, &kind, &value, &pointer);
                }
                let origin = reader.origin.at(pointer);
                self.properties.push(make_property(&kind, value, origin));
            }
            reader.rest(item);
        }
    }

    fn read_annotations(&mut self, mut reader: Reader, node: Node) {
        self.origin = Some(reader.origin.at(&node.pointer));
        let mut annotations = reader.mapping(node);
        self.annotations = reader.texts(&annotations);
        self.package = reader.required(&mut annotations, annotation::PACKAGE);
        self.default_channel = reader.name(&mut annotations, annotation::DEFAULT_CHANNEL);
        let channels = reader.text(&mut annotations, annotation::CHANNELS);
        self.channels = channels
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(Into::into)
            .collect();
        self.channels.sort();
        self.channels.dedup();
        if let Some(stated) = self.annotations.get(annotation::MEDIA_TYPE) {
            check_media_type(&mut reader, stated, &annotations.pointer);
        }
        reader.rest(annotations);
        self.findings.extend(reader.findings);
    }
}

/// opm turns a dependency of an unknown type into a property, which OLM passes over.
fn check_dependency_type(reader: &mut Reader, kind: &str, value: &Value, pointer: &str) {
    const TYPES: [&str; 3] = [property::PACKAGE, property::GVK, property::CONSTRAINT];
    // These are types of properties, and so they work as they are.
    const REQUIREMENTS: [&str; 3] = [
        property::PACKAGE_REQUIRED,
        property::GVK_REQUIRED,
        property::LABEL_REQUIRED,
    ];
    if TYPES.contains(&kind) || REQUIREMENTS.contains(&kind) {
        return;
    }
    // A catalog has no place for a dependency on a label, so opm keeps it as a label of this bundle.
    let (message, help) = if kind == property::LABEL {
        (
            format!(
                "OLM installs the bundle without its dependency on the label {}, which a catalog takes for the bundle's own label",
                value["label"]
            ),
            "write olm.label.required, in metadata/properties.yaml",
        )
    } else {
        (
            format!(
                "OLM installs the bundle without this dependency, because its type {kind} is unknown{}",
                wording::hint(kind, TYPES)
            ),
            "write olm.package, olm.gvk or olm.constraint; `opm alpha bundle validate` refuses this",
        )
    };
    let finding = Finding::warning(Code::InvalidDependency, message).help(help);
    reader.report(&format!("{pointer}/type"), finding);
}

/// The CSV overrides a declared `olm.package` property, so no rule sees it. opm decodes it all the same.
fn check_unused_version(reader: &mut Reader, kind: &str, value: &Value, pointer: &str) {
    if kind != property::PACKAGE {
        return;
    }
    for fault in json::decode::<PackageVersion>(&value.to_string()).faults {
        let message = format!("opm cannot decode this {kind} property: {fault}");
        let finding = Finding::error(Code::InvalidMetadata, message)
            .help("remove the property, because the CSV states the version");
        reader.report(&format!("{pointer}{}", fault.pointer), finding);
    }
}

/// `pointer` is that of the annotations.
fn check_media_type(reader: &mut Reader, stated: &str, pointer: &str) {
    if stated == annotation::REGISTRY_V1 {
        return;
    }
    let message = format!(
        "this bundle has the media type {stated:?}, which `opm alpha bundle validate` refuses"
    );
    let finding = Finding::warning(Code::InvalidMetadata, message)
        .help(format!("write {}", annotation::REGISTRY_V1));
    reader.report(&format!("{pointer}/{}", annotation::MEDIA_TYPE), finding);
}

fn no_annotations(bundle: &str, files: &[Arc<File>]) -> Finding {
    let origin = match files.iter().find(|file| file.has_name("annotations.yaml")) {
        Some(file) => file.origin(),
        None => Origin::file(bundle),
    };
    let message = "this bundle has no annotations, so it is left out";
    let mut help = format!(
        "name its package and channels under `annotations` in metadata/annotations.yaml, as {} and {}",
        annotation::PACKAGE,
        annotation::CHANNELS
    );
    if files.is_empty() {
        help +=
            "; if it has that file, give the bundle's folder as the source, and not its manifests/";
    }
    Finding::loss(Code::InvalidMetadata, message)
        .help(help)
        .at(origin)
}
