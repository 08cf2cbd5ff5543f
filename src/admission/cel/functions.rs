//! The type that an operator or a function gives for its arguments.

use super::{
    cost::UNKNOWN_SIZE,
    libraries::Compiler,
    types::{Kind::*, Type},
};
use crate::wording;

/// The type that the call gives, or the reason why it is wrong.
pub fn call<'a>(
    name: &str,
    arguments: &[Type<'a>],
    compiler: Compiler,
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
        (".orValue", [optional, other]) if !optional.inner().fits(other) => None,
        ("bool" | "int" | "uint" | "double" | "string" | "bytes", [value]) if !has_order(value) => {
            None
        }
        _ => return overloaded(name, arguments, compiler),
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
    compiler: Compiler,
) -> Result<Type<'a>, String> {
    let names = || {
        compiler
            .overloads()
            .flat_map(|overload| overload.0.split(' '))
    };
    let bare = name.trim_start_matches('.');
    if !names().any(|known| known == name) {
        return Err(
            match names().find(|known| known.trim_start_matches('.') == bare) {
                Some(known) if known == bare => {
                    format!("`{bare}` is a function, written {bare}(a)")
                }
                Some(_) => format!("`{bare}` is a method, written a.{bare}()"),
                None => {
                    let hint =
                        wording::hint(bare, names().map(|known| known.trim_start_matches('.')));
                    format!("there is no function `{bare}`{hint}")
                }
            },
        );
    }
    let mut fitting = compiler.overloads().filter(|(known, _, wanted, _)| {
        let mut pairs = wanted.iter().zip(arguments);
        known.split(' ').any(|known| known == name)
            && wanted.len() == arguments.len()
            && pairs.all(|(kind, given)| given.kind.fits(*kind))
    });
    let &(_, since, _, result) = fitting.next().ok_or_else(|| mismatch(name, arguments))?;
    compiler.must_have(&format!("`{bare}`"), since)?;
    if fitting.any(|other| other.3 != result) {
        return Ok(Any.into());
    }
    Ok(match (bare, arguments) {
        ("value" | "orValue", [optional, ..]) => optional.inner().of_unknown_size(),
        ("optional.of", [value]) => optional(value.clone()).of_unknown_size(),
        ("sum" | "min" | "max", [list]) => list.inner(),
        ("string", [value]) if matches!(value.kind, Bool | Int | Uint | Double) => {
            Type::sized(Text, UNKNOWN_SIZE)
        }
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
    let spelt = name.trim_start_matches('.').replace(['_', '@'], "");
    format!("`{spelt}` cannot be applied to {}", wording::list(kinds))
}
