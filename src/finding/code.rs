//! Finding codes. They appear in JSON output and in stored indexes, so none is ever renamed or removed.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Serialize, Serializer};

use crate::wording;

macro_rules! codes {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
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

            /// What it means, as one line of Markdown.
            pub fn meaning(&self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)*
                    Self::Unknown(_) => "A later version of olmcat found this",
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

// Tests read this table, and copy the meanings into `docs/findings.md`, so each code keeps to one line.
codes! {
    // Reading
    Syntax "syntax" "The file is not valid YAML or JSON, or lacks a `---` between two documents. A warning if [only opm cannot read it](from-opm.md#text-that-only-opm-cannot-read)",
    LimitExceeded "limit-exceeded" "A file or a folder passes one of the [limits](limits.md)",
    Unreadable "unreadable" "A file or folder cannot be read, is a Git LFS pointer, a pipe or a device, or is a link that loops",
    OutsideLink "outside-link" "A link brings in something from outside the sources",
    ExtraDocuments "extra-documents" "A file of a bundle holds several objects or lists; opm reads only the first",
    UnquotedNumber "unquoted-number" "A name is a number or a boolean to other tools, so `4.10` becomes `4.1`; the same goes for `olm.maxOpenShiftVersion`. An error in an FBC blob, which opm refuses",
    MissingCsv "missing-csv" "A bundle has no ClusterServiceVersion (CSV). A warning if a channel's head has only an image, so that the package server omits the channel",
    MultipleCsvs "multiple-csvs" "A bundle has a second CSV, which is not served",
    InvalidMetadata "invalid-metadata" "Annotations, a package file, an FBC blob or a property lack a field, or have one of the wrong type. A warning for a media type other than `registry+v1`",
    IgnoredFile "ignored-file" "Something lies among the content, and [is not served](sources.md#files-that-are-not-served)",
    MisspeltKey "misspelt-key" "A key is dropped because it is unknown or misplaced, or a key or a name is nearly one that OLM reads, is given twice, or holds an invisible character",
    ClusterFields "cluster-fields" "A CSV was saved from a cluster; it is served without what the cluster added",
    EmptyCatalog "empty-catalog" "The sources hold no package. A warning if only some of them hold none",
    Unrendered "unrendered" "`bundle` was given a kustomize folder or a Helm chart, and names the command to pipe in. A warning if that would print the same objects",
    Internal "internal" "olmcat failed on one package. Please report it",

    // Graph
    MultipleHeads "multiple-heads" "More than one entry of a channel is replaced and skipped by none. A skipRange is no edge",
    Cycle "cycle" "Edges lead round in a circle, or OLM would upgrade in one for ever",
    Stranded "stranded" "A version has no way up to its channel's head",
    DroppedFromChannel "dropped-from-channel" "A bundle is not on the chain from the head, so the channel does not offer it",
    ReplacesMissing "replaces-missing" "A CSV replaces a bundle that is absent",
    DuplicateName "duplicate-name" "Two packages, channels, entries or bundles have one name, or two ClusterCatalogs of one priority offer a package",
    DuplicateVersion "duplicate-version" "Two bundles have one version. To opm, release 1 of `1.0.0` is `1.0.0-1`",
    DefaultChannel "default-channel" "The default channel is not named, or does not exist",
    InvalidVersion "invalid-version" "A version is not SemVer, or a release is malformed",
    InvalidSkipRange "invalid-skip-range" "A skipRange does not parse, so OLM ignores it",
    SkipRangeTooWide "skip-range-too-wide" "A skipRange covers later versions, so OLM may downgrade",
    EmptySkipRange "empty-skip-range" "No version at all can meet a skipRange, such as `>2.0.0 <1.0.0`",
    MissingBundle "missing-bundle" "A channel lists a bundle that is absent",
    NoChannel "no-channel" "A bundle or a package is in no channel",
    Downgrade "downgrade" "A bundle replaces a higher version",
    InvalidName "invalid-name" "opm or Kubernetes refuses the name of a package or a CSV. A warning for a space around a name, which opm keeps",

    // Between two catalogs
    NoChannelSwitch "no-channel-switch" "A new version cannot switch to a channel that the version before it could reach",
    PackageRemoved "package-removed" "A package is gone, so its Subscriptions stop resolving",
    ChannelRemoved "channel-removed" "A channel is gone, so its Subscriptions stop resolving",

    // Upgrades and dependencies
    ImmutableFieldChanged "immutable-field-changed" "An upgrade changes a field that a cluster never lets change, such as a Deployment's selector",
    InstallModeDropped "install-mode-dropped" "An upgrade drops an install mode. An error if that is the mode in use, and else a warning",
    StoredVersionDropped "stored-version-dropped" "A new CRD lacks a version that the cluster has stored, so OLM refuses the upgrade. A warning if that depends on the cluster's past",
    SchemaTightened "schema-tightened" "A new CRD refuses resources that the old one took, so OLM may refuse the upgrade. An error if the cluster holds one",
    CrdUpgradeUnsafe "crd-upgrade-unsafe" "OLM v1 [refuses a change to a CRD](olm-v1.md#crd-upgrade-safety), whether or not any resource exists",
    CrdDeleted "crd-deleted" "A new version lacks a CRD that the old one had, so OLM v1 deletes it with all its resources",
    CrdNameTaken "crd-name-taken" "A new CRD has the kind, or another name, of one that stays in the cluster, so it is never served",
    AddressTaken "address-taken" "A Service has a fixed node port or cluster IP that an installed one holds, even its own former self",
    DependencyConflict "dependency-conflict" "Operators that must be installed together cannot be: they need two versions of a package, own the same API, or share no install mode",
    UpgradeBlocked "upgrade-blocked" "The installed operator has failed, or says that it must not be upgraded",
    BlocksClusterUpgrade "blocks-cluster-upgrade" "An installed operator holds the cluster back from the named release, or breaks on it",
    NotChecked "not-checked" "Part of a plan or a diagnosis cannot be checked, for example because the catalog has only a bundle's image",

    // Bundle
    OwnedCrdMissing "owned-crd-missing" "The CSV owns a CRD, or a version or a kind of one, that the bundle lacks",
    UninstallableObject "uninstallable-object" "OLM cannot install this kind. A warning if the object is left out for that reason",
    NoDeployments "no-deployments" "The CSV runs nothing",
    InvalidCaBundle "invalid-ca-bundle" "A CRD's conversion webhook has a placeholder such as `Cg==` for its caBundle, so a cluster never serves the CRD",
    TakenForCopy "taken-for-copy" "The CSV has a mark that OLM puts on its copies, so OLM never starts it. A warning if it still starts in its suggested namespace",
    ApiNotServed "api-not-served" "The bundle holds or requires an API that the cluster's release lacks, or that only an add-on brings",
    MinKubeVersion "min-kube-version" "`minKubeVersion` does not parse, or is above the cluster's version",
    InvalidImage "invalid-image" "An image reference is empty or malformed",
    InvalidDependency "invalid-dependency" "A dependency or a constraint is malformed, or a constraint has an unknown key, an empty `any` or more than 128 KiB. A warning for what OLM passes over: an unknown type, a second test, an empty `all` or `not`",
    UnmetDependency "unmet-dependency" "No package meets a dependency. A warning in a catalog, since another catalog may",
    TooLarge "too-large" "A bundle passes etcd's 1.5 MiB inline, gRPC's 4 MiB, or 1 MiB gzipped and in base64 as an image. In `validate`, a warning for a bundle folder that fits only as an image",
    InvalidCsv "invalid-csv" "OLM cannot decode the CSV, or a cluster refuses it, or a Deployment or a role that OLM makes of it",
    InvalidCrd "invalid-crd" "A cluster refuses the CRD, its schema, a default or a CEL rule, or would never serve it",
    InvalidObject "invalid-object" "A cluster refuses another object of the bundle",
    InvalidWebhook "invalid-webhook" "OLM or a cluster refuses a webhook",
    InvalidAnnotation "invalid-annotation" "`alm-examples` or `olm.properties` is not a JSON list",
    DuplicateObject "duplicate-object" "The same object is there twice",
    UnownedCrd "unowned-crd" "The bundle holds a CRD that the CSV does not own",
    RiskyObject "risky-object" "An object installs, but blocks drains, changes cluster defaults or collides with OLM's own",
    MissingServiceAccount "missing-service-account" "A deployment runs as an account that nothing creates, or a ClusterExtension names one that does not exist",
    OlmV1 "olm-v1" "OLM v1 [refuses the bundle](olm-v1.md#what-it-refuses), or cannot take a Subscription over. A warning if it installs, but not as under OLM v0",
    UnpinnedImage "unpinned-image" "An image is named by tag, not by digest",
    Presentation "presentation" "What consoles show is incomplete: names, icon, links, categories or examples",
    GoodPractice "good-practice" "Resource requests, channel and CSV names, or rights that reach further than usual",

    // It installs, but will not work
    IneffectiveRbac "ineffective-rbac" "A Role names what only a ClusterRole can grant, or a binding names the operator's account in a fixed namespace",
    MissingReference "missing-reference" "A pod needs a Secret, a ConfigMap, a key, a claim or a priority class that nothing creates; or a binding such a Role, or a webhook such a port",
    UnlistedImage "unlisted-image" "An image that is passed to the operator is not in `relatedImages`. A note, unless the CSV claims to work disconnected",
    OpenShiftVersion "openshift-version" "`com.redhat.openshift.versions` or `olm.maxOpenShiftVersion` is malformed, or contradicts the other, the bundle or `--openshift`",

    // Changes that were asked for
    Slimmed "slimmed" "`--slim` dropped descriptions; it says whether the bundle fits now",
    Filtered "filtered" "A filter brought a package along, kept nothing of a source, or had to change an edge or a default channel",
    ConversionLoss "conversion-loss" "`--kube-version` or `bundle` could not carry something over",

    // Cluster
    CatalogUnreachable "catalog-unreachable" "OLM cannot connect to a catalog, or cannot list it",
    CatalogMissing "catalog-missing" "A Subscription names a CatalogSource that does not exist, or that it cannot see; or a ClusterExtension selects no catalog",
    InvalidAddress "invalid-address" "A CatalogSource's address is malformed",
    NoOperatorGroup "no-operator-group" "The namespace has no OperatorGroup. OLM shows no error for this",
    MultipleOperatorGroups "multiple-operator-groups" "The namespace has several OperatorGroups",
    UnknownPackage "unknown-package" "The catalog has no such package",
    UnknownChannel "unknown-channel" "The package has no such channel",
    UnknownStartingCsv "unknown-starting-csv" "The channel has no such CSV, or no version that a ClusterExtension asks for",
    UnsupportedInstallMode "unsupported-install-mode" "The OperatorGroup does not fit the CSV, or the CSV supports no mode or lists one twice",
    ApprovalPending "approval-pending" "An InstallPlan waits for manual approval",
    BundleUnpacking "bundle-unpacking" "A bundle image is being pulled, or could not be",
    OrphanCsv "orphan-csv" "An installed CSV belongs to no Subscription, and blocks one",
    ResolutionFailed "resolution-failed" "The namespace's Subscriptions conflict, for another reason",
    InstallFailed "install-failed" "An InstallPlan, a CSV or an operator's pod failed, for another reason",
    CsvMissing "csv-missing" "The CSV that a Subscription waits for has been deleted",
    OlmDown "olm-down" "One of OLM's own Deployments has no pod that is ready",
    Installing "installing" "An install or an upgrade is under way",
    Stuck "stuck" "An install or an upgrade has stopped, for no cause that `doctor` knows. It carries OLM's own words",
    Deprecated "deprecated" "The catalog calls an installed package, channel or version deprecated",
    Forbidden "forbidden" "You may not read or try something that `doctor` or `plan` needs",
    ForeignObject "foreign-object" "The cluster already has an object of the bundle. OLM v1 refuses that; OLM v0 would take it over, so `dev` does not install it",
    InstallerRights "installer-rights" "The ServiceAccount that an OperatorGroup or a ClusterExtension names may not create what the operator needs",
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
