//! The operators and functions that a rule may call.

use super::types::{Kind, Kind::*, Type};
use crate::{kube::KubeVersion, wording};

/// Names, the first release that takes them in a new rule, arguments and result.
///
/// A method's receiver is its first argument. A release takes a library only once the release
/// before it knows it too, so that a rollback breaks no rule.
type Overload = (&'static str, u64, &'static [Kind], Kind);

#[rustfmt::skip]
const OVERLOADS: &[Overload] = &[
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

    ("size", 0, &[Text], Int),
    ("size", 0, &[Bytes], Int),
    ("size", 0, &[List], Int),
    ("size", 0, &[Map], Int),
    ("bool", 0, &[Any], Bool),
    ("int", 0, &[Any], Int),
    ("uint", 0, &[Any], Uint),
    ("double", 0, &[Any], Double),
    ("string", 0, &[Any], Text),
    ("bytes", 0, &[Any], Bytes),
    ("duration", 0, &[Text], Duration),
    ("duration", 0, &[Duration], Duration),
    ("timestamp", 0, &[Any], Timestamp),
    ("dyn type", 0, &[Any], Any),
    (PARTS_OF_TIME, 0, &[Any], Int),
    (PARTS_OF_TIME, 0, &[Timestamp, Text], Int),

    ("contains startsWith endsWith matches", 0, &[Text, Text], Bool),
    ("lowerAscii upperAscii trim", 0, &[Text], Text),
    ("charAt substring", 0, &[Text, Int], Text),
    ("substring", 0, &[Text, Int, Int], Text),
    ("indexOf lastIndexOf", 0, &[Text, Text], Int),
    ("indexOf lastIndexOf", 0, &[Text, Text, Int], Int),
    ("replace", 0, &[Text, Text, Text], Text),
    ("replace", 0, &[Text, Text, Text, Int], Text),
    ("find", 0, &[Text, Text], Text),
    ("split findAll", 0, &[Text, Text], List),
    ("split findAll", 0, &[Text, Text, Int], List),
    ("join", 0, &[List], Text),
    ("join", 0, &[List, Text], Text),
    ("format", 30, &[Text, List], Text),
    ("strings.quote", 30, &[Text], Text),

    ("isSorted", 0, &[List], Bool),
    ("sum min max", 0, &[List], Any),
    ("indexOf lastIndexOf", 0, &[List, Any], Int),
    ("sets.contains sets.intersects sets.equivalent", 30, &[List, List], Bool),
    ("distinct flatten reverse sort", 35, &[List], List),
    ("flatten", 35, &[List, Int], List),
    ("slice", 35, &[List, Int, Int], List),
    ("lists.range", 35, &[Int], List),

    ("optional.none", 29, &[], Optional),
    ("optional.of optional.ofNonZeroValue", 29, &[Any], Optional),
    ("hasValue", 29, &[Optional], Bool),
    ("value", 29, &[Optional], Any),
    ("orValue", 29, &[Optional, Any], Any),
    ("or", 29, &[Optional, Optional], Optional),
    ("first last", 29, &[List], Optional),
    ("optional.unwrap unwrapOpt", 29, &[List], List),

    ("isURL", 0, &[Text], Bool),
    ("url", 0, &[Text], Opaque),
    ("getScheme getHost getHostname getPort getEscapedPath", 0, &[Opaque], Text),
    ("getQuery", 0, &[Opaque], Map),
    ("isQuantity", 29, &[Text], Bool),
    ("quantity", 29, &[Text], Opaque),
    ("isInteger", 29, &[Opaque], Bool),
    ("asInteger sign", 29, &[Opaque], Int),
    ("asApproximateFloat", 29, &[Opaque], Double),
    ("add sub", 29, &[Opaque, Any], Opaque),
    ("isLessThan isGreaterThan", 29, &[Opaque, Opaque], Bool),
    ("compareTo", 29, &[Opaque, Opaque], Int),
    ("isIP isCIDR ip.isCanonical", 31, &[Text], Bool),
    ("ip cidr", 31, &[Text], Opaque),
    ("ip masked", 31, &[Opaque], Opaque),
    ("family prefixLength", 31, &[Opaque], Int),
    ("isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast isGlobalUnicast", 31, &[Opaque], Bool),
    ("containsIP containsCIDR", 31, &[Opaque, Any], Bool),
    (NAMED_FORMATS, 32, &[], Opaque),
    ("format.named", 32, &[Text], Optional),
    ("validate", 32, &[Opaque, Text], Optional),
    ("isSemver", 34, &[Text], Bool),
    ("isSemver", 34, &[Text, Bool], Bool),
    ("semver", 34, &[Text], Opaque),
    ("semver", 34, &[Text, Bool], Opaque),
    ("major minor patch", 34, &[Opaque], Int),

    // This one is OLM's own, for constraints.
    ("semver_compare", 0, &[Any, Any], Int),
];

const PARTS_OF_TIME: &str = "getFullYear getMonth getDate getDayOfYear getDayOfMonth getDayOfWeek \
    getHours getMinutes getSeconds getMilliseconds";
const NAMED_FORMATS: &str = "format.dns1123Label format.dns1123Subdomain format.dns1035Label \
    format.dns1123LabelPrefix format.dns1123SubdomainPrefix format.dns1035LabelPrefix format.qualifiedName \
    format.labelValue format.uri format.uuid format.byte format.date format.datetime";

/// The type that the call gives, or the reason why it is wrong.
pub fn call<'a>(
    name: &str,
    arguments: &[Type<'a>],
    release: KubeVersion,
) -> Result<Type<'a>, String> {
    let is_number = |value: &Type| matches!(value.kind, Int | Uint | Double);
    let has_order =
        |value: &Type| !matches!(value.kind, List | Map | Object | Optional | Opaque | Null);
    let found = match (name, arguments) {
        ("_==_" | "_!=_", [a, b]) => a.fits(b).then(|| Bool.into()),
        ("_<_" | "_<=_" | "_>_" | "_>=_", [a, b]) => {
            let is_alike = a.fits(b) || (is_number(a) && is_number(b));
            (is_alike && has_order(a) && has_order(b)).then(|| Bool.into())
        }
        ("@in", [item, list]) if list.kind == List => item.fits(&list.inner()).then(|| Bool.into()),
        ("@in", [_, map]) => map.kind.fits(Map).then(|| Bool.into()),
        ("_[_]", [collection, key]) => item(collection, key),
        ("_[?_]", [collection, key]) => item(collection, key).map(optional),
        _ => return overloaded(name, arguments, release),
    };
    found.ok_or_else(|| mismatch(name, arguments))
}

/// An optional of the type, unless it is one already.
pub fn optional(held: Type) -> Type {
    if held.kind == Optional {
        held
    } else {
        Type::holding(Optional, held, 0)
    }
}

fn item<'a>(collection: &Type<'a>, key: &Type) -> Option<Type<'a>> {
    match collection.kind {
        List if !key.kind.fits(Int) => None,
        List | Map | Any => Some(collection.inner()),
        Optional => item(&collection.inner(), key).map(optional),
        _ => None,
    }
}

fn overloaded<'a>(
    name: &str,
    arguments: &[Type<'a>],
    release: KubeVersion,
) -> Result<Type<'a>, String> {
    let is_named = |overload: &&Overload| overload.0.split(' ').any(|known| known == name);
    let named: Vec<&Overload> = OVERLOADS.iter().filter(is_named).collect();
    if named.is_empty() {
        let hint = wording::hint(
            name,
            OVERLOADS.iter().flat_map(|overload| overload.0.split(' ')),
        );
        return Err(format!("there is no function `{name}`{hint}"));
    }
    let mut fitting = named.into_iter().filter(|(_, _, wanted, _)| {
        let mut pairs = wanted.iter().zip(arguments);
        wanted.len() == arguments.len() && pairs.all(|(kind, given)| given.kind.fits(*kind))
    });
    let &(_, since, _, result) = fitting.next().ok_or_else(|| mismatch(name, arguments))?;
    if release.0 < since {
        return Err(format!(
            "`{name}` needs Kubernetes {} or later",
            KubeVersion(since)
        ));
    }
    if fitting.any(|other| other.3 != result) {
        return Ok(Any.into());
    }
    Ok(match (name, arguments) {
        ("value" | "orValue" | "sum" | "min" | "max", [holder, ..]) => holder.inner(),
        ("lowerAscii" | "upperAscii" | "trim", [text]) => Type::sized(Text, text.size),
        ("split", [text, _]) => Type::holding(List, Text.into(), text.size),
        // A comprehension gathers its result by adding to an empty list.
        ("_+_", [a, b]) if result == List => {
            Type::holding(List, b.inner(), a.size.saturating_add(b.size))
        }
        ("_+_", [a, b]) => Type::sized(result, a.size.saturating_add(b.size)),
        _ => result.into(),
    })
}

pub fn mismatch(name: &str, arguments: &[Type]) -> String {
    let kinds = arguments.iter().map(|argument| argument.kind.to_string());
    let spelt = name.replace(['_', '@'], "");
    format!("`{spelt}` cannot be applied to {}", wording::list(kinds))
}
