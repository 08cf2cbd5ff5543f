//! What lists show of a package, taken from the head of its default channel.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Bundle, Package};
use crate::kube::{Csv, Gvk};

/// The longest summary, in characters.
const SUMMARY_CHARS: usize = 200;

/// Its JSON form is what `list -o json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub name: String,
    pub display_name: String,
    pub provider: String,
    /// One or two sentences.
    pub summary: String,
    pub keywords: Vec<String>,
    pub default_channel: String,
    pub head: String,
    pub version: String,
    pub channels: Vec<String>,
    pub bundles: usize,
    /// The APIs of all its bundles, each as `group/version/Kind`.
    pub provided_apis: Vec<String>,
    pub deprecated: bool,
    pub has_icon: bool,
}

impl Package {
    /// A package that is not served has none.
    pub fn overview(&self) -> Option<Overview> {
        let head = self.default_head()?;
        let shown = self.csv_of(head);
        let blank = Csv::default();
        let csv = shown.as_ref().map_or(&blank, |csv| &csv.view().value);
        let descriptions = [
            csv.annotation("description").unwrap_or(""),
            &self.description,
            &csv.spec.description,
        ];
        let apis: BTreeSet<&Gvk> = self
            .bundles
            .iter()
            .flat_map(Bundle::provided_apis)
            .collect();
        Some(Overview {
            name: self.name.clone(),
            display_name: csv.spec.display_name.clone(),
            provider: csv.spec.provider.name.clone(),
            summary: summary(&descriptions),
            keywords: csv.spec.keywords.clone(),
            default_channel: self.default_channel.clone(),
            head: head.name.clone(),
            version: head.version.to_string(),
            channels: self
                .channels
                .iter()
                .map(|channel| channel.name.clone())
                .collect(),
            bundles: self.bundles.len(),
            provided_apis: apis.iter().map(ToString::to_string).collect(),
            deprecated: self.deprecation.is_some(),
            has_icon: self.icon.is_some(),
        })
    }
}

/// The first paragraph that is prose and not a heading or a picture, cut short at a word.
fn summary(descriptions: &[&str]) -> String {
    let mut paragraphs = descriptions
        .iter()
        .flat_map(|text| text.split("\n\n"))
        .map(str::trim);
    let Some(first) = paragraphs.find(|text| text.starts_with(char::is_alphanumeric)) else {
        return String::new();
    };
    let summary = first.split_whitespace().collect::<Vec<_>>().join(" ");
    match summary.char_indices().nth(SUMMARY_CHARS) {
        Some((end, _)) => format!("{}…", &summary[..summary[..end].rfind(' ').unwrap_or(end)]),
        None => summary,
    }
}
