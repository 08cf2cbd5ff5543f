//! Kills, full disks, rival writers, damage and stalled clients.

use std::{fs, process::Stdio, time::Instant};

use rustix::process::Signal;

use crate::{
    api,
    support::{Desk, WHOLE, files, listing},
};

/// Switches the catalog between two states.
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
    let (span, mut random) = (start.elapsed(), fastrand::Rng::with_seed(50051));
    for round in 0..200 {
        // Every fourth kill meets a reload.
        if round % 4 == 0 {
            let server = desk.serve("c --index kept/i.db").await;
            set_state(&desk, round / 4);
            server.signal(Signal::HUP);
            std::thread::sleep(span.mul_f64(random.f64()));
        } else {
            set_state(&desk, round);
            let mut child = desk
                .command("index c --out kept/i.db")
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(span.mul_f64(random.f64() * 1.2));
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
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("cannot write kept/i.db"),
        "{}",
        outcome.stderr
    );
    assert_eq!(
        (desk.served("kept/i.db"), files(&desk.path("kept")).len()),
        (WHOLE.to_owned(), 1)
    );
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
        assert!(writers.map(|mut writer| writer.wait().unwrap().success()) == [true; 2]);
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
        assert!(server.head("buoy").await == "buoy.v0.2.0" && server.log().contains("built again"));
    }
    let server = desk.serve("i.db").await;
    desk.write("i.db", flipped);
    let answer = server
        .client()
        .await
        .get_package(api::GetPackageRequest {
            name: "buoy".into(),
        })
        .await;
    assert!(answer.unwrap_err().message().contains("changed in place"));
}

#[tokio::test]
async fn a_thousand_stalled_streams_starve_nobody() {
    let desk = Desk::new();
    // The first page is then one that needs a share of the budget.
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
    // One that wakes up gets the rest, although its page was given back meanwhile.
    assert_eq!(stalled[0].message().await.unwrap().as_ref(), whole.first());
}
