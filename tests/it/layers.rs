//! Keeps the layers of `src/` apart, as `docs/architecture.md` describes them.
//!
//! The code is read as Rust's tokens, so nested imports, paths in macros and `super::` all count,
//! and comments and strings do not.

use std::{collections::BTreeSet, path::Path};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::support::{PROJECT, files};

/// Each module, and the others that it may use. A module may use only those above it in this list.
const LAYERS: &[(&str, &str)] = &[
    ("wording", ""),
    ("system", ""),
    ("runtime", ""),
    ("tls", ""),
    ("finding", "wording"),
    ("json", "wording finding"),
    ("document", "wording finding json"),
    ("kube", "wording finding json"),
    ("admission", "wording json kube"),
    ("catalog", "wording finding json kube"),
    ("disk", "system wording"),
    ("oci", "wording system runtime tls json disk"),
    ("api", "wording runtime finding json kube catalog"),
    ("install", "wording finding json document kube catalog"),
    (
        "check",
        "wording finding json kube admission catalog install",
    ),
    (
        "plan",
        "wording finding json kube admission catalog install check",
    ),
    ("diff", "wording finding json kube catalog check plan"),
    (
        "convert",
        "wording finding json document kube catalog install check plan",
    ),
    (
        "source",
        "wording system runtime finding json document kube catalog disk oci api",
    ),
    ("index", "wording finding json kube catalog disk api"),
    (
        "load",
        "wording system finding json document kube catalog disk check plan diff convert source index",
    ),
    (
        "publish",
        "wording finding json document kube catalog disk oci api install convert source index load",
    ),
    (
        "server",
        "wording system tls finding json document kube catalog disk api install check plan convert index load",
    ),
    (
        "cluster",
        "wording runtime tls finding json document kube catalog api install plan convert source",
    ),
    (
        "dev",
        "wording runtime finding json kube catalog disk oci install plan convert index load publish server cluster",
    ),
];

/// These sit on top, and may use everything.
const TOP: &[&str] = &["lib", "main", "cli", "testing", "fuzzing"];

/// What only some modules below the top may use.
const RESERVED: &[(&str, &str)] = &[
    ("anyhow", ""),
    ("clap", ""),
    ("anstream", ""),
    ("indicatif", ""),
    ("print!", ""),
    ("println!", ""),
    ("eprint!", ""),
    ("eprintln!", ""),
    ("std::fs", "disk oci source index publish dev"),
    ("fs_err", "tls disk oci source index publish dev"),
    ("rusqlite", "source index"),
    ("prost", "api source index server cluster"),
    ("tonic", "api source server cluster"),
    ("axum", "server"),
    ("hyper", "oci server"),
];

/// What a file uses: `crate::MODULE`, `std::MODULE`, another crate's name, or a macro's with `!`.
/// `depth` is how many times `super` leads from the file to the crate's root.
fn uses(code: &str, depth: usize) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    collect(code.parse().unwrap(), depth, &mut found);
    found
}

fn collect(stream: TokenStream, depth: usize, found: &mut BTreeSet<String>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let text = |place: usize| match tokens.get(place) {
        Some(TokenTree::Group(_)) | None => String::new(),
        Some(token) => token.to_string(),
    };
    let is_separator = |place: usize| text(place) == ":" && text(place + 1) == ":";
    let mut place = 0;
    while let Some(token) = tokens.get(place) {
        let is_module_body = place >= 2 && text(place - 2) == "mod";
        let continues_a_path = place >= 2 && is_separator(place - 2);
        match token {
            // Unit tests may set a module up with the help of any other.
            TokenTree::Group(_) if is_module_body && text(place - 1) == "tests" => {}
            TokenTree::Group(group)
                if continues_a_path && group.delimiter() == Delimiter::Brace =>
            {
                // The path that these braces continue has been taken already.
            }
            TokenTree::Group(group) => {
                collect(group.stream(), depth + usize::from(is_module_body), found);
            }
            TokenTree::Ident(name) if text(place + 1) == "!" => {
                found.insert(format!("{name}!"));
            }
            TokenTree::Ident(name) if !continues_a_path && is_separator(place + 1) => {
                let mut supers = 0;
                while text(place + 3 * supers) == "super" {
                    supers += 1;
                }
                let (root, next) = match supers {
                    0 => (name.to_string(), place + 3),
                    _ if supers == depth => ("crate".to_owned(), place + 3 * supers),
                    _ => ("super".to_owned(), place),
                };
                for module in first_names(tokens.get(next)) {
                    found.insert(format!("{root}::{module}"));
                }
                found.insert(root);
            }
            _ => {}
        }
        place += 1;
    }
}

/// The name that follows a `::`, or the first name of each path in the braces that follow it.
fn first_names(token: Option<&TokenTree>) -> Vec<String> {
    match token {
        Some(TokenTree::Group(group)) => {
            let tokens: Vec<TokenTree> = group.stream().into_iter().collect();
            let paths = tokens.split(|token| token.to_string() == ",");
            paths.flat_map(|path| first_names(path.first())).collect()
        }
        Some(other) => vec![other.to_string()],
        None => Vec::new(),
    }
}

/// What the code of a file uses and may not. `file` is its path under `src/`.
fn trespasses(file: &str, code: &str) -> Vec<String> {
    let module_path = file.trim_end_matches(".rs").trim_end_matches("/mod");
    let module = module_path.split('/').next().unwrap();
    if TOP.contains(&module) || module_path.ends_with("/tests") {
        return Vec::new();
    }
    let Some((_, allowed)) = LAYERS.iter().find(|(name, _)| *name == module) else {
        return vec![format!("the module {module}, which has no row in LAYERS")];
    };
    let lists = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    let is_barred = |used: &String| match used.strip_prefix("crate::") {
        Some("INDEX_APPLICATION_ID") => false,
        Some(other) => other != module && !lists(allowed, other),
        None => RESERVED
            .iter()
            .any(|(name, owners)| name == used && !lists(owners, module)),
    };
    let used = uses(code, module_path.split('/').count());
    used.into_iter().filter(is_barred).collect()
}

#[test]
fn each_module_uses_only_what_it_may() {
    let src = Path::new(PROJECT).join("src");
    let mut checked = 0;
    let mut faults = Vec::new();
    for path in files(&src) {
        let file = path.strip_prefix(&src).unwrap().to_str().unwrap();
        if file.ends_with(".rs") {
            checked += 1;
            for used in trespasses(file, &std::fs::read_to_string(&path).unwrap()) {
                faults.push(format!("src/{file} uses {used}"));
            }
        }
    }
    assert!(checked > 100, "only {checked} files were found");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_module_may_use_one_that_uses_it() {
    for (place, (module, allowed)) in LAYERS.iter().enumerate() {
        for other in allowed.split_whitespace() {
            let is_above = LAYERS[..place].iter().any(|(name, _)| *name == other);
            assert!(is_above, "{other} must be listed before {module}");
        }
    }
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    for (code, used) in [
        ("use crate::index::Index;", "crate::index"),
        (
            "use crate::{kube::Gvk, index::{self, Index}};",
            "crate::index",
        ),
        ("use crate::{kube, index as store};", "crate::index"),
        ("use crate::*;", "crate::*"),
        ("use super::super::index::Index;", "crate::index"),
        (
            "mod inner { use super::super::super::index; }",
            "crate::index",
        ),
        ("fn f() { vec![crate::index::open()]; }", "crate::index"),
        ("use std::{fmt, fs::File};", "std::fs"),
        ("fn f() -> anyhow::Result<()> { Ok(()) }", "anyhow"),
        ("fn f() { println!(); }", "println!"),
    ] {
        assert_eq!(trespasses("catalog/bundle.rs", code), [used], "{code}");
    }
    assert_eq!(
        trespasses("catalog/mod.rs", "use super::index;"),
        ["crate::index"]
    );
    assert_eq!(trespasses("novel/mod.rs", "").len(), 1);
}

#[test]
fn what_only_looks_like_a_wrong_import_is_not() {
    for code in [
        "// use crate::index::Index;",
        "const HELP: &str = \"crate::index\";",
        "use crate::kube::{index::Place, Gvk};",
        "use super::index::Place;",
        "#[cfg(test)] mod tests { use crate::index::Index; }",
    ] {
        assert_eq!(trespasses("catalog/bundle.rs", code), [""; 0], "{code}");
    }
}
