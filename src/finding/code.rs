//! Finding codes. They appear in JSON output and in stored indexes, so none is ever renamed or removed.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Serialize, Serializer};

use crate::wording;

macro_rules! codes {
    ($($variant:ident $name:literal,)*) => {
        /// What kind of problem a finding is about.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($variant,)*
            /// A code that a later version of olmcat wrote into an index.
            Unknown(Arc<str>),
        }

        impl Code {
            /// The codes that this version can give.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Unknown(name) => name,
                }
            }

            /// The code with this name, whether or not this version knows it.
            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Unknown(name.into()),
                }
            }
        }
    };
}

// `docs/findings.md` says what each means.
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
    Unrendered "unrendered",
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
    EmptySkipRange "empty-skip-range",
    MissingBundle "missing-bundle",
    NoChannel "no-channel",
    Downgrade "downgrade",
    InvalidName "invalid-name",

    // Between two catalogs
    NoChannelSwitch "no-channel-switch",
    PackageRemoved "package-removed",
    ChannelRemoved "channel-removed",

    // Upgrades and dependencies
    ImmutableFieldChanged "immutable-field-changed",
    InstallModeDropped "install-mode-dropped",
    StoredVersionDropped "stored-version-dropped",
    SchemaTightened "schema-tightened",
    CrdUpgradeUnsafe "crd-upgrade-unsafe",
    CrdDeleted "crd-deleted",
    CrdNameTaken "crd-name-taken",
    AddressTaken "address-taken",
    DependencyConflict "dependency-conflict",
    UpgradeBlocked "upgrade-blocked",
    BlocksClusterUpgrade "blocks-cluster-upgrade",
    NotChecked "not-checked",

    // Bundle
    OwnedCrdMissing "owned-crd-missing",
    UninstallableObject "uninstallable-object",
    NoDeployments "no-deployments",
    InvalidCaBundle "invalid-ca-bundle",
    TakenForCopy "taken-for-copy",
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

    // It installs, but will not work
    IneffectiveRbac "ineffective-rbac",
    MissingReference "missing-reference",
    UnlistedImage "unlisted-image",
    OpenShiftVersion "openshift-version",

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
    CsvMissing "csv-missing",
    OlmDown "olm-down",
    Installing "installing",
    Stuck "stuck",
    Deprecated "deprecated",
    Forbidden "forbidden",
    ForeignObject "foreign-object",
    InstallerRights "installer-rights",
}

impl Code {
    /// Whether it tells of a change that the user asked for.
    pub fn is_change(&self) -> bool {
        matches!(self, Self::Slimmed | Self::Filtered | Self::ConversionLoss)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A code that a user has mistyped. It holds the words that suggest the nearest codes.
#[derive(Debug, thiserror::Error)]
#[error("there is no such finding code{0}")]
pub struct UnknownCode(String);

/// Parses a code that a user typed, where an unknown one is a mistake.
impl FromStr for Code {
    type Err = UnknownCode;

    fn from_str(text: &str) -> Result<Self, UnknownCode> {
        match Self::named(text) {
            Self::Unknown(_) => {
                let hint = wording::hint(text, Self::ALL.iter().map(Self::as_str));
                Err(UnknownCode(hint))
            }
            known => Ok(known),
        }
    }
}
