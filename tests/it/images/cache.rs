//! The cache of pulled images: what it saves, and how it stays within its bound.

use rustix::process::Signal;

use super::{desk, push_to};
use crate::support::{Desk, Front, Line, Registry, WHOLE, files};

fn cached_bytes(desk: &Desk) -> usize {
    desk.contents(".cache").values().map(Vec::len).sum()
}

/// Pushes a catalog that is like no other `number`'s and takes about 100 kB, and gives its source.
fn push_numbered(desk: &Desk, registry: &Registry, number: u64) -> String {
    let mut random = fastrand::Rng::with_seed(number);
    let noise = String::from_iter((0..30_000).map(|_| random.alphanumeric()));
    desk.write(
        "c/more.json",
        format!(r#"{{"schema": "noise", "text": "{noise}"}}"#),
    );
    let image = format!("{}/c:v{number} --plain-http", registry.address);
    let pinned = desk.ok(&push_to("c/buoy c/more.json --no-opm-cache", &image));
    format!("docker://{} --plain-http", pinned.trim())
}

#[test]
fn an_image_that_is_named_by_its_digest_needs_no_network_once_it_is_cached() {
    let (desk, registry) = (desk(), Registry::start());
    let front = Front::start(&registry.address, None);
    let tagged = format!("{}/c:v1 --plain-http", front.address);
    let pinned = desk.ok(&push_to("c --binary arm64", &tagged));
    let pinned = format!("docker://{} --plain-http", pinned.trim());
    assert_eq!(desk.served(&format!("docker://{tagged}")), WHOLE);

    front.set(Line::Down);
    assert_eq!(desk.served(&pinned), WHOLE);
    desk.fails(&format!("list docker://{tagged}"), "the connection to");
    desk.remove(".cache/trees");
    assert_eq!(desk.served(&pinned), WHOLE);

    for blob in files(&desk.path(".cache/blobs")) {
        std::fs::write(blob, "{}").unwrap();
    }
    desk.fails(&format!("list {pinned}"), "the connection to");
}

#[test]
fn what_was_used_longest_ago_makes_room() {
    let (desk, registry) = (desk(), Registry::start());
    desk.write(".cache/blobs/notes.txt", "mine");
    let images = Vec::from_iter((0..10).map(|number| push_numbered(&desk, &registry, number)));
    for image in &images[1..] {
        for used in [&images[0], image] {
            desk.ok(&format!("list {used} --cache-size 500KB"));
            assert!(cached_bytes(&desk) <= 500_000);
        }
    }
    let requests = |image: &str| {
        let before = registry.requests("");
        desk.ok(&format!("list {image}"));
        registry.requests("") - before
    };
    assert_eq!([requests(&images[0]), requests(&images[9])], [0, 0]);
    assert!(requests(&images[1]) > 0);
    assert_eq!(desk.read(".cache/blobs/notes.txt"), "mine");
}

#[tokio::test]
async fn pruning_spares_what_a_server_uses_and_what_others_are_pulling() {
    let (desk, registry) = (desk(), Registry::start());
    let images = Vec::from_iter((0..5).map(|number| push_numbered(&desk, &registry, number)));
    let mut server = desk.serve(&images[0]).await;
    let served_files = files(&desk.path(".cache/trees"));
    std::thread::scope(|scope| {
        for image in images[1..].iter().cycle().take(12) {
            let source = format!("{image} --cache-size 0");
            let desk = &desk;
            scope.spawn(move || assert_eq!(desk.served(&source), "buoy:2"));
        }
    });
    assert!(served_files.iter().all(|file| file.exists()));
    let before = registry.requests("");
    server.signal(Signal::HUP);
    server.logged("nothing that is served has changed").await;
    assert_eq!(registry.requests(""), before);

    drop(server);
    let last = push_numbered(&desk, &registry, 5);
    desk.ok(&format!("list {last} --cache-size 0"));
    assert!(served_files.iter().all(|file| !file.exists()));
}
