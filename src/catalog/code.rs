//! Finding codes. They appear in JSON output and in stored indexes, so none is ever renamed or removed.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::suggest;

macro_rules! codes {
    ($($variant:ident $name:literal,)*) => {
        /// What kind of problem a finding is about; `docs/findings.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    // Reading
    Syntax "syntax",
    LimitExceeded "limit-exceeded",
    Unreadable "unreadable",
    OutsideLink "outside-link",
    ExtraDocuments "extra-documents",
    UnquotedNumber "unquoted-number",
    MissingCsv "missing-csv",
    MultipleCsvs "multiple-csvs",
    InvalidMetadata "invalid-metadata",
    IgnoredFile "ignored-file",
    MisspeltKey "misspelt-key",
    ClusterFields "cluster-fields",
    EmptyCatalog "empty-catalog",
    Internal "internal",

    // Graph
    MultipleHeads "multiple-heads",
    Cycle "cycle",
    Stranded "stranded",
    DroppedFromChannel "dropped-from-channel",
    ReplacesMissing "replaces-missing",
    DuplicateName "duplicate-name",
    DuplicateVersion "duplicate-version",
    DefaultChannel "default-channel",
    InvalidVersion "invalid-version",
    InvalidSkipRange "invalid-skip-range",
    SkipRangeTooWide "skip-range-too-wide",
    MissingBundle "missing-bundle",
    NoChannel "no-channel",
    Downgrade "downgrade",
    InvalidName "invalid-name",

    // Between two catalogs
    PackageRemoved "package-removed",
    ChannelRemoved "channel-removed",
    StoredVersionDropped "stored-version-dropped",

    // Bundle
    OwnedCrdMissing "owned-crd-missing",
    UninstallableObject "uninstallable-object",
    NoDeployments "no-deployments",
    ApiNotServed "api-not-served",
    MinKubeVersion "min-kube-version",
    InvalidImage "invalid-image",
    InvalidDependency "invalid-dependency",
    UnmetDependency "unmet-dependency",
    TooLarge "too-large",
    InvalidCsv "invalid-csv",
    InvalidCrd "invalid-crd",
    InvalidObject "invalid-object",
    InvalidWebhook "invalid-webhook",
    InvalidAnnotation "invalid-annotation",
    DuplicateObject "duplicate-object",
    UnownedCrd "unowned-crd",
    RiskyObject "risky-object",
    MissingServiceAccount "missing-service-account",
    OlmV1 "olm-v1",
    UnpinnedImage "unpinned-image",
    Presentation "presentation",
    GoodPractice "good-practice",

    // Changes that were asked for
    Slimmed "slimmed",
    Filtered "filtered",
    ConversionLoss "conversion-loss",

    // Cluster
    CatalogUnreachable "catalog-unreachable",
    CatalogMissing "catalog-missing",
    InvalidAddress "invalid-address",
    NoOperatorGroup "no-operator-group",
    MultipleOperatorGroups "multiple-operator-groups",
    UnknownPackage "unknown-package",
    UnknownChannel "unknown-channel",
    UnknownStartingCsv "unknown-starting-csv",
    UnsupportedInstallMode "unsupported-install-mode",
    ApprovalPending "approval-pending",
    BundleUnpacking "bundle-unpacking",
    OrphanCsv "orphan-csv",
    ResolutionFailed "resolution-failed",
    InstallFailed "install-failed",
    Installing "installing",
    Forbidden "forbidden",
}

impl Code {
    /// Whether it tells of a change that the user asked for.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slimmed | Self::Filtered | Self::ConversionLoss)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .iter()
            .copied()
            .find(|code| code.as_str() == text)
            .ok_or_else(|| {
                let names = Self::ALL.iter().map(|code| code.as_str());
                format!(
                    "there is no such finding code{}",
                    suggest::hint(text, names)
                )
            })
    }
}
