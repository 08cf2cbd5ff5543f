//! The functions that an expression may call, by where it is compiled.

use super::types::{Kind, Kind::*};
use crate::kube::KubeVersion;

/// What an expression is compiled by.
#[derive(Clone, Copy)]
pub enum Compiler {
    Kubernetes(KubeVersion),
    /// OLM compiles the rules of constraints, with none of Kubernetes' libraries.
    Olm,
}

/// Names, the first release that takes them in a new rule, arguments and result.
///
/// A name with a leading dot is a method, whose receiver is its first argument. A release takes a
/// library only once the release before it knows it too, so that a rollback breaks no rule.
pub type Overload = (&'static str, u64, &'static [Kind], Kind);

impl Compiler {
    pub fn overloads(self) -> impl Iterator<Item = &'static Overload> {
        STANDARD.iter().chain(match self {
            Self::Kubernetes(_) => OF_KUBERNETES,
            Self::Olm => OF_OLM,
        })
    }

    /// Fails unless it has `what`, which came with this release of Kubernetes.
    pub fn must_have(self, what: &str, since: u64) -> Result<(), String> {
        match self {
            Self::Kubernetes(release) if release.0 < since => Err(format!(
                "{what} needs Kubernetes {} or later",
                KubeVersion(since)
            )),
            Self::Olm if since > 0 => Err(format!("OLM does not have {what}")),
            _ => Ok(()),
        }
    }
}

#[rustfmt::skip]
const STANDARD: &[Overload] = &[
    ("!_ @not_strictly_false", 0, &[Bool], Bool),
    ("_&&_ _||_", 0, &[Bool, Bool], Bool),
    ("-_", 0, &[Int], Int),
    ("-_", 0, &[Double], Double),
    ("_+_ _-_ _*_ _/_ _%_", 0, &[Int, Int], Int),
    ("_+_ _-_ _*_ _/_ _%_", 0, &[Uint, Uint], Uint),
    ("_+_ _-_ _*_ _/_", 0, &[Double, Double], Double),
    ("_+_", 0, &[Text, Text], Text),
    ("_+_", 0, &[Bytes, Bytes], Bytes),
    ("_+_", 0, &[List, List], List),
    ("_+_ _-_", 0, &[Duration, Duration], Duration),
    ("_+_ _-_", 0, &[Timestamp, Duration], Timestamp),
    ("_+_", 0, &[Duration, Timestamp], Timestamp),
    ("_-_", 0, &[Timestamp, Timestamp], Duration),

    ("size .size", 0, &[Text], Int),
    ("size .size", 0, &[Bytes], Int),
    ("size .size", 0, &[List], Int),
    ("size .size", 0, &[Map], Int),
    ("bool", 0, &[Any], Bool),
    ("int", 0, &[Any], Int),
    ("uint", 0, &[Any], Uint),
    ("double", 0, &[Any], Double),
    ("string", 0, &[Any], Text),
    ("bytes", 0, &[Any], Bytes),
    ("duration", 0, &[Text], Duration),
    ("duration", 0, &[Duration], Duration),
    ("timestamp", 0, &[Any], Timestamp),
    ("dyn", 0, &[Any], Any),
    ("type", 0, &[Any], TypeName),
    (PARTS_OF_TIME, 0, &[Any], Int),
    (PARTS_OF_TIME, 0, &[Timestamp, Text], Int),

    (".contains .startsWith .endsWith .matches matches", 0, &[Text, Text], Bool),
];

const OF_OLM: &[Overload] = &[("semver_compare", 0, &[Any, Any], Int)];

#[rustfmt::skip]
const OF_KUBERNETES: &[Overload] = &[
    (".lowerAscii .upperAscii .trim", 0, &[Text], Text),
    (".charAt .substring", 0, &[Text, Int], Text),
    (".substring", 0, &[Text, Int, Int], Text),
    (".indexOf .lastIndexOf", 0, &[Text, Text], Int),
    (".indexOf .lastIndexOf", 0, &[Text, Text, Int], Int),
    (".replace", 0, &[Text, Text, Text], Text),
    (".replace", 0, &[Text, Text, Text, Int], Text),
    (".find", 0, &[Text, Text], Text),
    (".split .findAll", 0, &[Text, Text], List),
    (".split .findAll", 0, &[Text, Text, Int], List),
    (".join", 0, &[List], Text),
    (".join", 0, &[List, Text], Text),
    (".format", 30, &[Text, List], Text),
    ("strings.quote", 30, &[Text], Text),

    (".isSorted", 0, &[List], Bool),
    (".sum .min .max", 0, &[List], Any),
    (".indexOf .lastIndexOf", 0, &[List, Any], Int),
    ("sets.contains sets.intersects sets.equivalent", 30, &[List, List], Bool),
    (".distinct .flatten .reverse .sort", 35, &[List], List),
    (".flatten", 35, &[List, Int], List),
    (".slice", 35, &[List, Int, Int], List),
    ("lists.range", 35, &[Int], List),

    ("optional.none", 29, &[], Optional),
    ("optional.of optional.ofNonZeroValue", 29, &[Any], Optional),
    (".hasValue", 29, &[Optional], Bool),
    (".value", 29, &[Optional], Any),
    (".orValue", 29, &[Optional, Any], Any),
    (".or", 29, &[Optional, Optional], Optional),
    (".first .last", 29, &[List], Optional),
    ("optional.unwrap .unwrapOpt", 29, &[List], List),

    ("isURL", 0, &[Text], Bool),
    ("url", 0, &[Text], Opaque),
    (".getScheme .getHost .getHostname .getPort .getEscapedPath", 0, &[Opaque], Text),
    (".getQuery", 0, &[Opaque], Map),
    ("isQuantity", 29, &[Text], Bool),
    ("quantity", 29, &[Text], Opaque),
    (".isInteger", 29, &[Opaque], Bool),
    (".asInteger .sign sign", 29, &[Opaque], Int),
    (".asApproximateFloat", 29, &[Opaque], Double),
    (".add .sub", 29, &[Opaque, Any], Opaque),
    (".isLessThan .isGreaterThan", 29, &[Opaque, Opaque], Bool),
    (".compareTo", 29, &[Opaque, Opaque], Int),
    ("isIP isCIDR ip.isCanonical", 31, &[Text], Bool),
    ("ip cidr", 31, &[Text], Opaque),
    (".ip .masked", 31, &[Opaque], Opaque),
    (".family .prefixLength", 31, &[Opaque], Int),
    (".isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast", 31, &[Opaque], Bool),
    (".containsIP .containsCIDR", 31, &[Opaque, Any], Bool),
    (NAMED_FORMATS, 32, &[], Opaque),
    ("format.named", 32, &[Text], Optional),
    (".validate", 32, &[Opaque, Text], Optional),
    ("isSemver", 34, &[Text], Bool),
    ("isSemver", 34, &[Text, Bool], Bool),
    ("semver", 34, &[Text], Opaque),
    ("semver", 34, &[Text, Bool], Opaque),
    (".major .minor .patch", 34, &[Opaque], Int),
];

const PARTS_OF_TIME: &str = ".getFullYear .getMonth .getDate .getDayOfYear .getDayOfMonth .getDayOfWeek \
    .getHours .getMinutes .getSeconds .getMilliseconds";
const NAMED_FORMATS: &str = "format.dns1123Label format.dns1123Subdomain format.dns1035Label \
    format.dns1123LabelPrefix format.dns1123SubdomainPrefix format.dns1035LabelPrefix format.qualifiedName \
    format.labelValue format.uri format.uuid format.byte format.date format.datetime";
