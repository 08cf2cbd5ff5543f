//! The stored form of findings, of their totals, and of the requirements that may give rise to one.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    catalog::Requirement,
    finding::{Code, Excerpt, Finding, ObjectRef, Origin, Severity},
    index::Totals,
    kube::Gvk,
};

/// The codes of olmcat 0.1.0, one on each line. That release refuses an index with any other, and
/// it is still met as the base of a catalog image.
const FIRST_CODES: &str = include_str!("first_codes.txt");

#[derive(Serialize, Deserialize)]
pub struct FindingRecord {
    /// It is written as one of [`FIRST_CODES`]. Any name is accepted when reading.
    code: String,
    /// The real code, if `code` only stands in for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    later_code: Option<String>,
    severity: SeverityRecord,
    package: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    channel: Option<String>,
    bundle: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    object: Option<ObjectRecord>,
    message: String,
    help: Option<String>,
    /// The name of the file.
    origin: Option<Arc<str>>,
    excerpt: Option<ExcerptRecord>,
    left_out: bool,
    stops_opm: bool,
    by_rule: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_about_old_bundle: bool,
}

impl From<&Finding> for FindingRecord {
    fn from(model: &Finding) -> Self {
        let is_first = FIRST_CODES.lines().any(|name| name == model.code.as_str());
        let code = match model.severity {
            _ if is_first => &model.code,
            Severity::Error => &Code::InvalidObject,
            Severity::Warning | Severity::Note => &Code::GoodPractice,
        };
        Self {
            code: code.to_string(),
            later_code: (!is_first).then(|| model.code.to_string()),
            severity: model.severity.into(),
            package: model.package.clone(),
            channel: model.channel.clone(),
            bundle: model.bundle.clone(),
            object: model.object.as_ref().map(ObjectRecord::from),
            message: model.message.clone(),
            help: model.help.clone(),
            origin: model.origin.as_ref().map(|origin| origin.file.clone()),
            excerpt: model.excerpt.as_ref().map(ExcerptRecord::from),
            left_out: model.left_out,
            stops_opm: model.stops_opm,
            by_rule: model.by_rule,
            is_about_old_bundle: model.is_about_old_bundle,
        }
    }
}

impl From<FindingRecord> for Finding {
    fn from(record: FindingRecord) -> Self {
        Self {
            code: Code::named(&record.later_code.unwrap_or(record.code)),
            severity: record.severity.into(),
            package: record.package,
            channel: record.channel,
            bundle: record.bundle,
            object: record.object.map(ObjectRef::from),
            message: record.message,
            help: record.help,
            fix: None,
            origin: record.origin.map(Origin::file),
            excerpt: record.excerpt.map(Excerpt::from),
            left_out: record.left_out,
            stops_opm: record.stops_opm,
            by_rule: record.by_rule,
            is_about_old_bundle: record.is_about_old_bundle,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SeverityRecord {
    Error,
    Warning,
    Note,
}

impl From<Severity> for SeverityRecord {
    fn from(model: Severity) -> Self {
        match model {
            Severity::Error => Self::Error,
            Severity::Warning => Self::Warning,
            Severity::Note => Self::Note,
        }
    }
}

impl From<SeverityRecord> for Severity {
    fn from(record: SeverityRecord) -> Self {
        match record {
            SeverityRecord::Error => Self::Error,
            SeverityRecord::Warning => Self::Warning,
            SeverityRecord::Note => Self::Note,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ObjectRecord {
    kind: String,
    name: String,
}

impl From<&ObjectRef> for ObjectRecord {
    fn from(model: &ObjectRef) -> Self {
        Self {
            kind: model.kind.clone(),
            name: model.name.clone(),
        }
    }
}

impl From<ObjectRecord> for ObjectRef {
    fn from(record: ObjectRecord) -> Self {
        Self {
            kind: record.kind,
            name: record.name,
            namespace: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct ExcerptRecord {
    line: usize,
    text: String,
    mark: Range<usize>,
}

impl From<&Excerpt> for ExcerptRecord {
    fn from(model: &Excerpt) -> Self {
        Self {
            line: model.line,
            text: model.text.clone(),
            mark: model.mark.clone(),
        }
    }
}

impl From<ExcerptRecord> for Excerpt {
    fn from(record: ExcerptRecord) -> Self {
        Self {
            line: record.line,
            text: record.text,
            mark: record.mark,
        }
    }
}

/// The column `totals` of the row about the whole catalog.
#[derive(Serialize, Deserialize)]
pub struct SummaryRecord {
    #[serde(flatten)]
    pub totals: TotalsRecord,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TotalsRecord {
    packages: usize,
    channels: usize,
    bundles: usize,
    errors: usize,
    warnings: usize,
    losses: usize,
}

impl From<&Totals> for TotalsRecord {
    fn from(model: &Totals) -> Self {
        Self {
            packages: model.packages,
            channels: model.channels,
            bundles: model.bundles,
            errors: model.errors,
            warnings: model.warnings,
            losses: model.losses,
        }
    }
}

impl From<TotalsRecord> for Totals {
    fn from(record: TotalsRecord) -> Self {
        Self {
            packages: record.packages,
            channels: record.channels,
            bundles: record.bundles,
            errors: record.errors,
            warnings: record.warnings,
            losses: record.losses,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RequirementRecord {
    Api {
        group: String,
        version: String,
        kind: String,
    },
    Package {
        name: String,
        range: String,
    },
    Label(String),
    Constraint(String),
}

impl From<&Requirement> for RequirementRecord {
    fn from(model: &Requirement) -> Self {
        match model.clone() {
            Requirement::Api(Gvk {
                group,
                version,
                kind,
            }) => Self::Api {
                group,
                version,
                kind,
            },
            Requirement::Package { name, range } => Self::Package { name, range },
            Requirement::Label(label) => Self::Label(label),
            Requirement::Constraint(text) => Self::Constraint(text),
        }
    }
}

impl From<RequirementRecord> for Requirement {
    fn from(record: RequirementRecord) -> Self {
        match record {
            RequirementRecord::Api {
                group,
                version,
                kind,
            } => Self::Api(Gvk {
                group,
                version,
                kind,
            }),
            RequirementRecord::Package { name, range } => Self::Package { name, range },
            RequirementRecord::Label(label) => Self::Label(label),
            RequirementRecord::Constraint(text) => Self::Constraint(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_code_comes_back_whole_and_the_first_release_sees_one_that_it_knows() {
        let finding = Finding::error(Code::named("from-the-future"), "a message");

        let json = serde_json::to_value(FindingRecord::from(&finding)).unwrap();

        assert_eq!(json["code"], "invalid-object");
        let record: FindingRecord = serde_json::from_value(json).unwrap();
        assert_eq!(Finding::from(record), finding);
    }

    #[test]
    fn every_code_of_the_first_release_still_exists() {
        for name in FIRST_CODES.lines() {
            assert!(name.parse::<Code>().is_ok(), "{name}");
        }
    }
}
