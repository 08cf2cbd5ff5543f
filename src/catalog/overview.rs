//! What lists show of a package, taken from the head of its default channel.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Package, ValueExt};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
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
    /// `group/version/Kind`, of any bundle.
    pub provided_apis: Vec<String>,
    pub deprecated: bool,
    pub has_icon: bool,
}

impl Package {
    /// `None` if it is not served.
    pub fn overview(&self) -> Option<Overview> {
        const SUMMARY_CHARS: usize = 200;
        let head = self.default_head()?;
        let csv = self.csv_of(head);
        let csv = csv
            .as_ref()
            .map_or(&serde_json::Value::Null, |csv| csv.outline());
        let spec = &csv["spec"];
        let texts = [
            csv["metadata"]["annotations"]["description"].text(),
            &self.description,
            spec["description"].text(),
        ];
        let mut paragraphs = texts
            .iter()
            .flat_map(|text| text.split("\n\n"))
            .map(str::trim);
        let first = paragraphs
            .find(|text| text.starts_with(char::is_alphanumeric))
            .unwrap_or_default();
        let mut summary = first.split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = summary.char_indices().nth(SUMMARY_CHARS) {
            summary = format!("{}…", &summary[..summary[..end].rfind(' ').unwrap_or(end)]);
        }
        let apis: BTreeSet<&str> = self
            .bundles
            .iter()
            .flat_map(|bundle| &bundle.properties)
            .filter(|found| found.kind == super::property::GVK)
            .map(|found| found.value.as_str())
            .collect();
        let apis: BTreeSet<super::Gvk> = apis
            .into_iter()
            .filter_map(|value| serde_json::from_str(value).ok())
            .collect();
        Some(Overview {
            name: self.name.clone(),
            display_name: spec["displayName"].text().to_owned(),
            provider: spec["provider"]["name"].text().to_owned(),
            summary,
            keywords: spec["keywords"]
                .items()
                .iter()
                .map(|word| word.text().to_owned())
                .collect(),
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

impl Overview {
    /// Whether every word of `query` is in its names, keywords or APIs.
    pub fn matches(&self, query: &str) -> bool {
        let texts = [&self.name, &self.display_name, &self.provider]
            .into_iter()
            .chain(&self.keywords)
            .chain(&self.provided_apis);
        let texts: Vec<String> = texts.map(|text| text.to_lowercase()).collect();
        query
            .to_lowercase()
            .split_whitespace()
            .all(|word| texts.iter().any(|text| text.contains(word)))
    }
}
