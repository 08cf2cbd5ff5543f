//! Registries that are slow, silent, busy, or sparing with their headers.

use std::time::{Duration, Instant};

use super::{desk, push_to};
use crate::support::{Desk, Fault, Front, Line, Registry, WHOLE};

/// Makes the server's layer this large, with bytes that do not compress.
fn enlarge_binary(desk: &Desk, bytes: usize) {
    let mut binary = std::fs::read(desk.path("amd64")).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    binary.extend((0..bytes).map(|_| random.u8(..)));
    desk.write("amd64", binary);
}

#[test]
fn a_push_of_several_platforms_needs_no_location_in_its_answers() {
    let (desk, registry) = (desk(), Registry::start());
    registry.leave_out("location");
    let image = format!("{}/c:v1 --plain-http", registry.address);
    desk.ok(&push_to("c --binary arm64", &image));
    assert_eq!(desk.served(&format!("docker://{image}")), WHOLE);

    registry.fail_once("POST /v2/other/", Fault::Status(202));
    let other = image.replace("/c:", "/other:");
    desk.fails(&push_to("c", &other), "without the Location to upload to");
}

#[test]
fn a_request_is_repeated_no_sooner_than_the_registry_asks() {
    const GET_TAG: &str = "GET /v2/c/manifests/v1";
    let (desk, registry) = (desk(), Registry::start());
    let image = format!("{}/c:v1 --plain-http", registry.address);
    desk.ok(&push_to("c", &image));
    let list = format!("list docker://{image}");

    registry.fail_once(GET_TAG, Fault::RetryAfter("2"));
    let start = Instant::now();
    desk.ok(&list);
    assert!(start.elapsed() >= Duration::from_secs(2));

    for (header, words) in [
        ("7200", "left alone for 2 h"),
        ("Fri, 01 Jan 2100 00:00:00 GMT", " days"),
    ] {
        let before = registry.requests(GET_TAG);
        registry.fail_once(GET_TAG, Fault::RetryAfter(header));
        desk.fails(&list, words);
        assert_eq!(registry.requests(GET_TAG), before + 1);
    }
}

#[test]
fn an_upload_may_take_longer_than_the_timeout_while_it_moves() {
    let (desk, registry) = (desk(), Registry::start());
    let front = Front::start(&registry.address, None);
    front.set(Line::Slow);
    // That takes at least six seconds, and the kernel could take it all in at once.
    enlarge_binary(&desk, 3_000_000);
    let image = format!("{}/c:v1 --plain-http --network-timeout 3s", front.address);
    desk.ok(&push_to("c", &image));
    assert_eq!(registry.requests("POST "), 3);
}

#[test]
fn silence_ends_a_command() {
    let (desk, registry) = (desk(), Registry::start());
    let front = Front::start(&registry.address, None);
    enlarge_binary(&desk, 600_000);
    let image = format!("{}/c:v1 --network-timeout 1s", front.address);
    let (push, list) = (push_to("c", &image), format!("list docker://{image}"));

    front.set(Line::StallsAfter(100_000));
    desk.fails(&format!("{push} --plain-http"), "was silent for 1s");
    front.set(Line::Silent);
    // With no flag, it is the handshake that gets no answer.
    desk.fails(&list, "was silent for 1s");

    front.set(Line::Good);
    desk.ok(&push_to(
        "c",
        &format!("{}/c:v1 --plain-http", registry.address),
    ));
    (0..2).for_each(|_| registry.fail_once("GET /v2/c/blobs/", Fault::Stall));
    desk.fails(&format!("{list} --plain-http"), "was silent for 1s");
}
