//! The two promises. These snapshots may gain lines, but never lose or change one.

use std::io::Read;

use crate::support::{Desk, PROJECT, listing};

#[test]
fn commands_and_flags() {
    let desk = Desk::new();
    let top = desk.ok("--help");
    let listed = top
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.starts_with("  help"));
    let commands = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    let pages: Vec<String> = commands
        .map(|command| desk.ok(&format!("{command} --help")))
        .collect();
    insta::assert_snapshot!([top, pages.join("\n")].join("\n"));
}

#[tokio::test]
async fn an_index_of_format_1_opens_whole() {
    let desk = Desk::new();
    let mut bytes = Vec::new();
    let packed = std::fs::File::open(format!("{PROJECT}/tests/fixtures/format-1.db.gz")).unwrap();
    flate2::read::GzDecoder::new(packed)
        .read_to_end(&mut bytes)
        .unwrap();
    desk.write("old.db", &bytes);
    let server = desk.serve("old.db").await;
    let listed = listing(&mut server.client().await).await;
    let digest = |text: String| blake3::hash(text.as_bytes()).to_string();
    let whole = [
        digest(listed.iter().map(|bundle| format!("{bundle:?}")).collect()),
        digest(desk.ok("render old.db")),
    ]
    .join("\n");
    insta::assert_snapshot!(
        [
            desk.ok("list old.db"),
            desk.run("validate old.db").stdout,
            whole
        ]
        .join("\n")
    );
    assert_eq!(std::fs::read(desk.path("old.db")).unwrap(), bytes);
    desk.ok("index c --out old.db");
}
