//! Tests of whiteouts, links and limits, on layers that are made in memory.

use std::fs;

use super::*;
use crate::oci::layer::header;

/// Makes a layer of names and contents. The content `-> target` makes a link. Names are not checked.
fn layer(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in entries {
        let (kind, content, target) = match text.strip_prefix("-> ") {
            Some(target) => (EntryType::Symlink, "", target),
            None => (EntryType::Regular, *text, ""),
        };
        let mut header = header(kind, 0o644, content.len() as u64);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn empty_files() -> Files {
    Files::new(Staging::inside(&std::env::temp_dir()).unwrap())
}

/// Gives `name=content` for each file that the layers leave in `/configs`.
fn unpacked(layers: &[Vec<u8>]) -> Result<Vec<String>, Error> {
    let mut files = empty_files();
    for layer in layers {
        files.apply(&layer[..])?;
    }
    let out = tempfile::tempdir()?;
    files.copy_out("/configs", out.path())?;

    let mut found = Vec::new();
    for entry in fs::read_dir(out.path())? {
        let entry = entry?;
        let content = fs::read_to_string(entry.path())?;
        found.push(format!("{}={content}", entry.file_name().display()));
    }
    found.sort();
    Ok(found)
}

#[test]
fn whiteouts_hide_lower_layers_only() {
    let plain = layer(&[("configs/a", "1"), ("configs/b", "1")]);
    let lower = zstd::encode_all(&plain[..], 1).unwrap();

    let hides_one = layer(&[("configs/.wh.a", "")]);
    assert_eq!(unpacked(&[lower.clone(), hides_one]).unwrap(), ["b=1"]);

    let hides_all = layer(&[("configs/c", "2"), ("configs/.wh..wh..opq", "")]);
    assert_eq!(unpacked(&[lower, hides_all]).unwrap(), ["c=2"]);
}

#[test]
fn names_and_links_stay_inside_the_image() {
    let outside = tempfile::tempdir().unwrap();
    let link = format!("-> {}", outside.path().display());
    let entries = [
        ("../../configs/a", "1"),
        ("door", &*link),
        ("door/b", "2"),
        ("configs/b", "-> ../../../door/b"),
    ];
    assert_eq!(unpacked(&[layer(&entries)]).unwrap(), ["a=1", "b=2"]);
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);

    // The first target exists on this machine, but not in the image.
    for (target, cause) in [
        (&*link, "leads to nothing"),
        ("-> /configs", "loop"),
        ("-> a", "loop"),
    ] {
        let error = unpacked(&[layer(&[("configs/a", target)])]).unwrap_err();
        assert!(error.to_string().contains(cause), "{target}: {error}");
    }
}

#[test]
fn limits_hold_just_below_and_above() {
    // Each file has a header and a block of content, and one more block ends the archive.
    const SIZE: u64 = 5 * 512;
    let two_files = layer(&[("a", "1"), ("b", "2")]);
    let apply = |bytes_left, max_entries| {
        let mut files = Files {
            bytes_left,
            max_entries,
            ..empty_files()
        };
        files.apply(&two_files[..])
    };
    apply(SIZE, 2).unwrap();
    assert!(matches!(apply(SIZE - 1, 2), Err(UnpackError::TooLarge)));
    assert!(matches!(apply(SIZE, 1), Err(UnpackError::TooManyFiles)));
}

#[test]
fn a_path_may_have_4096_bytes() {
    let apply = |bytes: usize| {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = header(EntryType::Regular, 0o644, 0);
        let name = "a".repeat(bytes);
        archive.append_data(&mut header, name, io::empty()).unwrap();
        empty_files().apply(&archive.into_inner().unwrap()[..])
    };
    apply(4096).unwrap();
    assert!(matches!(apply(4097), Err(UnpackError::PathTooLong)));
}

#[test]
fn a_path_may_lead_through_forty_links() {
    // The file `0` is at the end, and each link `n` leads to `n - 1`.
    let chain = |links: usize| {
        let first_link = format!("-> /{}", links - 1);
        let mut layers = vec![layer(&[("0", "end"), ("configs/a", &first_link)])];
        for n in 1..links {
            layers.push(layer(&[(&n.to_string(), &format!("-> {}", n - 1))]));
        }
        unpacked(&layers)
    };
    assert_eq!(chain(40).unwrap(), ["a=end"]);
    assert_eq!(
        chain(41).unwrap_err().to_string(),
        "the link /configs/a leads round in a loop"
    );
}
