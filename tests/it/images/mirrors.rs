//! What `registries.conf` and its drop-ins do to pulls and pushes.

use super::{desk, push_to};
use crate::support::{Desk, Fault, Front, Line, Outcome, Registry, WHOLE};

const DROP_INS: &str = ".config/containers/registries.conf.d";

fn table(registry: &str, rest: &str) -> String {
    format!("[[registry]]\nlocation = '{registry}'\ninsecure = true\n{rest}\n")
}

fn mirror(location: &str) -> String {
    format!("[[registry.mirror]]\nlocation = '{location}'\ninsecure = true\n")
}

fn registry_with(desk: &Desk, source: &str, name: &str) -> Registry {
    let registry = Registry::start();
    let image = format!("{}/{name} --plain-http", registry.address);
    desk.ok(&push_to(source, &image));
    registry
}

#[tokio::test]
async fn mirrors_are_asked_in_order_and_the_registry_last() {
    let desk = desk();
    let origin = registry_with(&desk, "c", "acme/c:v1");
    let copy = registry_with(&desk, "c/buoy", "mirrored/acme/c:v1");
    let (down, empty) = (Front::start("", None), Registry::start());
    down.set(Line::Down);
    let mirrors = [
        &down.address,
        &empty.address,
        &format!("{}/mirrored", copy.address),
    ];
    let mirrors = mirrors.map(|location| mirror(location)).concat();
    desk.write(
        &format!("{DROP_INS}/a.conf"),
        table(&origin.address, &mirrors),
    );

    let image = format!("docker://{}/acme/c:v1", origin.address);
    assert_eq!(desk.served(&image), "buoy:2");
    assert_eq!(origin.requests("GET /v2/acme/"), 0);
    assert_eq!(empty.requests("GET /v2/acme/c/manifests/v1"), 1);

    let mut server = desk.serve(&image).await;
    server
        .logged(&format!(
            "from the mirror {}/mirrored/acme/c:v1",
            copy.address
        ))
        .await;
    let said = desk.run(&format!("list {image}")).stderr;
    assert!(
        said.contains(&down.address) && !said.contains(&empty.address),
        "{said}"
    );

    copy.fail_once("GET /v2/mirrored/acme/c/manifests/v1", Fault::Status(404));
    assert_eq!(desk.served(&image), WHOLE);
    let failed = desk.run(&format!("list {}", image.replace(":v1", ":v2")));
    for place in [&down.address, &empty.address, &copy.address] {
        assert!(failed.stderr.contains(place), "{}", failed.stderr);
    }

    desk.ok(&push_to("c", &format!("{}/acme/c:v2", origin.address)));
    assert_eq!(origin.requests("PUT /v2/acme/c/manifests/v2"), 1);
    assert_eq!(empty.requests("P"), 0);
}

#[test]
fn a_bundle_from_a_mirror_is_served_under_its_own_name_with_the_mirrors_login() {
    let desk = desk();
    let copy = Registry::with_login("keeper:open-sesame");
    desk.write(".docker/config.json", copy.auth_file("keeper:open-sesame"));
    let to = format!("docker://{}/bundle:v1 --plain-http", copy.address);
    desk.ok(&format!("image c/lighthouse/1.0.0 --bundle --to {to}"));
    let rest = format!("blocked = true\n{}", mirror(&copy.address));
    desk.write(&format!("{DROP_INS}/a.conf"), table("example.com", &rest));
    let rendered = desk.ok("render docker://example.com/bundle:v1");
    assert!(rendered.contains(r#""image": "example.com/bundle:v1""#));
}

#[test]
fn a_blocked_registry_gets_no_request_until_a_later_file_frees_it() {
    let desk = desk();
    let registry = Registry::start();
    let image = format!("{}/c:v1", registry.address);
    let main = ".config/containers/registries.conf";
    desk.write(
        main,
        format!("\n{}", table(&registry.address, "blocked = true")),
    );
    let run = |line: &str| Outcome::of(desk.command(line).env_remove("CONTAINERS_REGISTRIES_CONF"));
    let lines = [push_to("c", &image), format!("list docker://{image}")];
    for line in &lines {
        let said = run(line).stderr;
        assert!(
            said.contains("is blocked by") && said.contains(&format!("{main}:2")),
            "{said}"
        );
    }
    assert_eq!(registry.requests(""), 0);

    desk.write(&format!("{DROP_INS}/b.conf"), table(&registry.address, ""));
    desk.write(
        &format!("{DROP_INS}/a.conf"),
        table(&registry.address, "blocked = true"),
    );
    desk.write(&format!("{DROP_INS}/c.conf.bak"), "not read");
    for line in &lines {
        assert_eq!(run(line).code, Some(0));
    }
    desk.write(
        &format!("{DROP_INS}/c.conf"),
        "[[registry]]\nblocked = yes\n",
    );
    desk.fails(&lines[1], "registries.conf.d/c.conf:2: ");
}

#[test]
fn a_proxy_is_given_the_request() {
    let desk = desk();
    let registry = registry_with(&desk, "c", "c:v1");
    // The fake registry looks only at the path, so it answers as the proxy of any host.
    let mut list = desk.command("list docker://behind-a-proxy.test/c:v1 --plain-http");
    let outcome = Outcome::of(list.env("HTTP_PROXY", format!("http://{}", registry.address)));
    assert!(outcome.stdout.contains("lighthouse"), "{}", outcome.stderr);
}
