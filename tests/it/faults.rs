//! Tests that an index and a server survive kills, full disks, rival writers, damage and stalled clients.

use std::{fs, process::Stdio, time::Instant};

use rustix::process::Signal;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    api,
    support::{DEADLINE, Desk, WHOLE, files, listing},
};

/// Puts the catalog in one of two states, depending on whether `round` is odd.
fn set_state(desk: &Desk, round: usize) {
    desk.write(
        "c/lighthouse/1.0.0/manifests/state.yaml",
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: state-{}}}",
            round % 2
        ),
    );
}

#[tokio::test]
async fn two_hundred_kills_leave_the_old_index_or_the_new() {
    let desk = Desk::new();
    let states = [0, 1].map(|round| {
        set_state(&desk, round);
        desk.ok("render c")
    });
    let start = Instant::now();
    desk.ok("index c --out kept/i.db");
    // Each pause below is a random part of this time, so that the kills meet every stage of the work.
    let indexing_time = start.elapsed();
    let mut random = fastrand::Rng::with_seed(50051);
    for round in 0..200 {
        // Every fourth kill is of a server that is reloading. Dropping the server kills it.
        if round % 4 == 0 {
            let server = desk.serve("c --index kept/i.db").await;
            set_state(&desk, round / 4);
            server.signal(Signal::HUP);
            std::thread::sleep(indexing_time.mul_f64(random.f64()));
        } else {
            set_state(&desk, round);
            let mut child = desk
                .command("index c --out kept/i.db")
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(indexing_time.mul_f64(random.f64() * 1.2));
            child.kill().unwrap();
            child.wait().unwrap();
        }
        assert!(
            states.contains(&desk.ok("render kept/i.db")),
            "round {round}"
        );
    }
    desk.ok("index c/buoy --out kept/i.db");
    let left: Vec<_> = files(&desk.path("kept"))
        .into_iter()
        .filter(|file| file.metadata().unwrap().len() > 0)
        .collect();
    assert_eq!(left, [desk.path("kept/i.db")]);
}

#[test]
fn a_write_that_fails_keeps_the_old_index() {
    let desk = Desk::new();
    desk.ok("index c --out kept/i.db");
    desk.remove("c/buoy");
    // A limit on file size fails writes as a full disk does.
    let outcome = desk.shell("trap '' XFSZ; ulimit -f 16; exec $0 index c --out kept/i.db");
    let log = &outcome.stderr;
    assert_eq!(outcome.code, Some(1), "{log}");
    assert!(log.contains("cannot write kept/i.db"), "{log}");
    assert_eq!(desk.served("kept/i.db"), WHOLE);
    assert_eq!(files(&desk.path("kept")).len(), 1);
}

#[test]
fn rival_writers_both_succeed_and_one_wins() {
    let desk = Desk::new();
    for _ in 0..10 {
        let writers = ["c", "c/buoy"].map(|source| {
            desk.command(&format!("index {source} --out i.db"))
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        });
        let successes = writers.map(|mut writer| writer.wait().unwrap().success());
        assert_eq!(successes, [true; 2]);
        assert!([WHOLE, "buoy:2"].contains(&&*desk.served("i.db")));
    }
}

#[tokio::test]
async fn a_damaged_index_is_refused_alone_and_rebuilt_beside_its_sources() {
    let desk = Desk::new();
    desk.ok("index c --out i.db");
    let sound = fs::read(desk.path("i.db")).unwrap();
    let mut flipped = sound.clone();
    flipped[memchr::memmem::rfind(&sound, b"buoy.v0.2.0").unwrap()] ^= 1;
    for damaged in [&flipped[..], &sound[..sound.len() / 2]] {
        desk.write("i.db", damaged);
        desk.fails("serve i.db --listen 127.0.0.1:0", "is damaged");
        let server = desk.serve("c --index i.db").await;
        assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
        assert!(server.log().contains("built again"));
    }
}

#[tokio::test]
async fn touching_a_served_index_changes_nothing() {
    let desk = Desk::new();
    desk.ok("index c --out i.db");
    let server = desk.serve("i.db").await;
    for script in [
        "touch i.db",
        "chmod 600 i.db",
        "cp i.db copy.db && cp copy.db i.db",
    ] {
        assert_eq!(desk.shell(script).code, Some(0));
        assert_eq!(
            listing(&mut server.client().await).await.len(),
            13,
            "{script}"
        );
        desk.ok(&format!("probe {}", server.address));
    }
}

#[tokio::test]
async fn health_follows_an_index_that_is_overwritten_in_place() {
    let desk = Desk::new();
    desk.ok("index c --out i.db");
    desk.ok("index c/buoy --out new.db");
    let server = desk.serve("i.db").await;
    let mut health = HealthClient::new(server.channel().await)
        .watch(HealthCheckRequest::default())
        .await
        .unwrap()
        .into_inner();
    let mut next_status = async || {
        let message = tokio::time::timeout(DEADLINE, health.message()).await;
        let message = message.expect("the status changes in time").unwrap();
        message.expect("the stream stays open").status()
    };
    assert_eq!(next_status().await, ServingStatus::Serving);

    let mut flipped = fs::read(desk.path("i.db")).unwrap();
    let place = memchr::memmem::rfind(&flipped, b"buoy.v0.2.0").unwrap();
    flipped[place] ^= 1;
    desk.write("i.db", flipped);
    desk.fails(&format!("probe {}", server.address), "NOT_SERVING");
    let answer = server
        .client()
        .await
        .get_package(api::GetPackageRequest {
            name: "buoy".into(),
        })
        .await;
    assert!(answer.unwrap_err().message().contains("changed in place"));
    assert_eq!(next_status().await, ServingStatus::NotServing);

    desk.write("i.db", fs::read(desk.path("new.db")).unwrap());
    assert_eq!(next_status().await, ServingStatus::Serving);
    assert_eq!(listing(&mut server.client().await).await.len(), 2);
}

#[tokio::test]
async fn a_kept_index_that_is_damaged_while_it_is_served_is_built_again() {
    let desk = Desk::new();
    let mut server = desk.serve("c --index i.db").await;
    desk.write("i.db", "somebody's notes");
    server.logged("Reloaded: serving 3 packages").await;
    assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
    assert_eq!(desk.read("i.db"), "somebody's notes");
}

#[tokio::test]
async fn a_cache_that_cannot_be_used_is_done_without() {
    let desk = Desk::new();
    // Unlike permissions, a link that leads to itself stops root too.
    std::os::unix::fs::symlink("unreadable", desk.path("unreadable")).unwrap();
    desk.write("foreign/index.db", "mine");
    for folder in ["unreadable", "foreign"] {
        let server = desk.serve(&format!("c --cache-dir {folder}")).await;
        assert_eq!(server.head("buoy").await, "buoy.v0.2.0");
        assert!(server.log().contains("temporary index"));
        desk.fails(
            &format!("serve c --cache-dir {folder} --cache-only"),
            "index.db",
        );
    }
    assert_eq!(desk.read("foreign/index.db"), "mine");
}

#[tokio::test]
async fn a_thousand_stalled_streams_starve_nobody() {
    let desk = Desk::new();
    // This makes the first page of ListBundles large enough to count against the server's memory budget.
    desk.remove("c/buoy");
    desk.inflate("1.0.0", 600 << 10);
    let server = desk.serve("c").await;
    let mut stalled = Vec::new();
    for _ in 0..10 {
        let client = server.slow_client().await;
        let open = async |_| {
            client
                .clone()
                .list_bundles(api::ListBundlesRequest {})
                .await
                .unwrap()
                .into_inner()
        };
        stalled.extend(futures_util::future::join_all((0..100).map(open)).await);
    }
    desk.ok(&format!("probe {} --timeout 60s", server.address));
    let whole = listing(&mut server.client().await).await;
    assert_eq!(whole.len(), 11);
    // A stalled stream that reads on gets its bundles, although the server has dropped its page meanwhile.
    assert_eq!(stalled[0].message().await.unwrap().as_ref(), whole.first());
}
