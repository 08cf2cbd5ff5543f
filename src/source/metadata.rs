//! A bundle's `metadata/` folder: its package, its channels, and what it declares.

use std::sync::Arc;

use super::{
    fields::{Node, Reader},
    file::{File, unreadable},
};
use crate::{
    catalog::{Code, Finding, Origin, Property, annotation},
    document::{self, Part, Scalars},
};

const COST: &str = "this bundle";

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub package: String,
    pub channels: Vec<String>,
    pub default_channel: String,
    /// The `annotations` mapping, if some file holds one.
    pub origin: Option<Origin>,
    pub properties: Vec<Property>,
    pub findings: Vec<Finding>,
}

impl Metadata {
    /// Files are told apart by content, as opm does it.
    pub fn read(bundle: &str, files: &[Arc<File>]) -> Self {
        let mut metadata = Self::default();
        for file in files {
            let known = metadata.findings.len();
            metadata.read_file(file);
            if !file.is_data() {
                metadata.findings.truncate(known);
            }
        }
        if metadata.origin.is_none() && !metadata.findings.iter().any(|finding| finding.left_out) {
            let file = files
                .iter()
                .find(|file| file.path.ends_with("annotations.yaml"));
            let finding = Finding::loss(Code::InvalidMetadata, "this bundle has no annotations, so it is left out")
                .help(format!(
                    "name its package and channels under `annotations` in metadata/annotations.yaml, as {} and {}",
                    annotation::PACKAGE,
                    annotation::CHANNELS
                ));
            metadata
                .findings
                .push(finding.at(file.map_or_else(|| Origin::file(bundle), |file| file.origin())));
        }
        metadata
    }

    pub fn origin_of(&self, key: &str) -> Origin {
        self.origin
            .as_ref()
            .map(|origin| origin.at(format!("/{key}")))
            .unwrap_or_default()
    }

    fn read_file(&mut self, file: &File) {
        let bytes = match file.read() {
            Ok(bytes) => bytes,
            Err(error) => return self.findings.push(unreadable(file.origin(), &error, COST)),
        };
        let outcome = document::decode(&bytes).and_then(|text| {
            document::parts(&text).try_for_each(|part| self.read_part(file, part))
        });
        self.findings.extend(
            outcome
                .err()
                .map(|error| error.into_finding(file.origin(), COST)),
        );
    }

    fn read_part(&mut self, file: &File, part: Part) -> Result<(), document::Error> {
        let Some(document) = part.parse(Scalars::Typed)? else {
            return Ok(());
        };
        let mut reader = Reader::new(part, &file.origin(), COST);
        let mut top = reader.mapping(document.json.to_value().into());
        let annotations = reader.take(&mut top, "annotations");
        if !annotations.value.is_null() && self.origin.is_none() {
            self.read_annotations(&mut reader, annotations);
        }
        for list in ["dependencies", "properties"] {
            for item in reader.list(&mut top, list) {
                let mut item = reader.mapping(item);
                let (kind, value) = (
                    reader.required(&mut item, "type"),
                    reader.take(&mut item, "value"),
                );
                let make = if list == "dependencies" {
                    Property::from_dependency
                } else {
                    Property::new
                };
                self.properties
                    .push(make(&kind, value.value, reader.origin.at(value.pointer)));
                reader.rest(item);
            }
        }
        reader.rest(top);
        self.findings.extend(reader.findings);
        Ok(())
    }

    fn read_annotations(&mut self, reader: &mut Reader, node: Node) {
        self.origin = Some(reader.origin.at(&node.pointer));
        let mut annotations = reader.mapping(node);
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
        reader.rest(annotations);
    }
}
