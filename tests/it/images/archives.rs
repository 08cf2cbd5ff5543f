//! The files of `docker save` as sources.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::desk;
use crate::support::{Desk, WHOLE};

/// An archive in the layout that docker wrote before version 25, with an image for each of these
/// folders of the example. The layer of each is reached through a link.
fn old_archive(desk: &Desk, packages: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, bytes: &[u8], link: Option<&str>| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        if let Some(target) = link {
            header.set_entry_type(tar::EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        archive.append_data(&mut header, name, bytes).unwrap();
    };
    let mut images = Vec::new();
    for package in packages {
        let mut layer = tar::Builder::new(Vec::new());
        let folder = desk.path(&format!("c/{package}"));
        layer.append_dir_all("configs", folder).unwrap();
        let layer = layer.into_inner().unwrap();
        let diff_id = format!("sha256:{}", hex::encode(Sha256::digest(&layer)));
        let config = json!({"rootfs": {"diff_ids": [diff_id]}}).to_string();
        let config_name = format!("{}.json", hex::encode(Sha256::digest(&config)));
        let layer_name = format!("{package}/layer.tar");
        add(&layer_name, b"", Some(&format!("../{package}.tar")));
        add(&format!("{package}.tar"), &layer, None);
        add(&config_name, config.as_bytes(), None);
        let tags = (*package == "buoy").then_some(["buoy:latest"]);
        images.push(json!({"Config": config_name, "RepoTags": tags, "Layers": [layer_name]}));
    }
    add("manifest.json", json!(images).to_string().as_bytes(), None);
    archive.into_inner().unwrap()
}

#[test]
fn an_archive_is_a_source_whether_or_not_it_is_compressed() {
    let desk = desk();
    desk.ok("image c --binary amd64 --to docker-archive:a.tar");
    assert_eq!(desk.served("docker-archive:a.tar"), WHOLE);
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&old_archive(&desk, &["buoy"])).unwrap();
    desk.write("old.tar.gz", encoder.finish().unwrap());
    assert_eq!(desk.served("docker-archive:old.tar.gz"), "buoy:2");

    let over_itself =
        "image docker-archive:a.tar --package buoy --binary amd64 --to docker-archive:./a.tar";
    desk.fails(over_itself, "is one of the sources");
}

#[test]
fn one_of_several_images_is_chosen_by_its_name_or_its_place() {
    let desk = desk();
    desk.write("a.tar", old_archive(&desk, &["buoy", "tugboat"]));
    desk.fails(
        "list docker-archive:a.tar",
        "it holds buoy:latest and @1; name one",
    );
    desk.fails(
        "list docker-archive:a.tar:other",
        "holds no image \"other\"",
    );
    assert_eq!(
        desk.served("docker-archive:a.tar:docker.io/library/buoy"),
        "buoy:2"
    );
    assert_eq!(desk.served("docker-archive:a.tar:@1"), "tugboat:2");
}

#[test]
fn a_damaged_archive_is_refused() {
    let desk = desk();
    let whole = old_archive(&desk, &["buoy"]);
    let changed = |text: &str| {
        let mut bytes = whole.clone();
        bytes[memchr::memmem::find(&whole, text.as_bytes()).unwrap()] ^= 1;
        bytes
    };
    for (bytes, words) in [
        (changed("currentCSV"), "its buoy/layer.tar is corrupt"),
        (changed("rootfs"), ".json is corrupt"),
        (whole[..3000].to_vec(), "not a whole tar file"),
        (b"plain text".to_vec(), "not a whole tar file"),
        (Vec::new(), "it has no manifest.json"),
    ] {
        desk.write("a.tar", bytes);
        desk.fails("list docker-archive:a.tar", words);
    }
}
