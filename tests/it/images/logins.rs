//! Where credentials are found, and what is said when a registry refuses.

use std::{fs, os::unix::fs::PermissionsExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{desk, push_to};
use crate::support::{Desk, Fault, Outcome, Registry, WHOLE};

const LOGIN: &str = "keeper:open-sesame";
const FILE: &str = ".config/containers/auth.json";

fn entry(login: &str) -> Value {
    json!({"auth": BASE64_STANDARD.encode(login)})
}

fn image(registry: &Registry) -> String {
    format!("{}/team/app/c:v1 --plain-http", registry.address)
}

/// Pushes the example, with `script` as the credential helper `test`.
fn push_with_helper(desk: &Desk, registry: &Registry, script: &str) -> Outcome {
    let helper = "bin/docker-credential-test";
    // A shell writes the file, since one that this process has had open may be busy in another's fork.
    desk.write("helper.txt", format!("#!/bin/sh\n{script}\n"));
    desk.shell(&format!("mkdir -p bin; cp helper.txt {helper}"));
    fs::set_permissions(desk.path(helper), fs::Permissions::from_mode(0o755)).unwrap();
    let mut push = desk.command(&push_to("c", &image(registry)));
    Outcome::of(push.env("PATH", desk.path("bin")))
}

#[test]
fn the_key_with_the_longest_path_that_fits_counts() {
    let (desk, registry) = (desk(), Registry::with_login(LOGIN));
    let key = |path: &str| format!("{}{path}", registry.address);
    let push = push_to("c", &image(&registry));
    let elsewhere = json!({key("/team/ap"): entry(LOGIN), key("/other"): entry(LOGIN)});
    desk.write(FILE, json!({"auths": elsewhere}).to_string());
    desk.fails(&push, "wants a password");

    for fitting in [
        json!({key(""): entry("a:b"), key("/team"): entry("c:d"), key("/team/app"): entry(LOGIN)}),
        json!({format!("https://{}", key("/v1/")): entry(LOGIN)}),
        json!({key(""): {"username": "keeper", "password": "open-sesame"}, key("/team"): {}}),
    ] {
        desk.write(FILE, json!({"auths": fitting}).to_string());
        desk.ok(&push);
    }
}

#[test]
fn an_identity_token_is_traded_for_a_token() {
    let (desk, registry) = (desk(), Registry::with_identity_token("lasting+token"));
    let write = |token: &str| {
        let entry = json!({"auth": entry("<token>:")["auth"], "identitytoken": token});
        desk.write(
            FILE,
            json!({"auths": {&registry.address: entry}}).to_string(),
        );
    };
    write("revoked");
    desk.fails(
        &push_to("c", &image(&registry)),
        "refused the identity token in",
    );
    write("lasting+token");
    desk.ok(&push_to("c", &image(&registry)));
    assert_eq!(
        desk.served(&format!("docker://{}", image(&registry))),
        WHOLE
    );

    desk.write(FILE, json!({"credsStore": "test"}).to_string());
    let answer = r#"echo '{"Username": "<token>", "Secret": "lasting+token"}'"#;
    assert_eq!(push_with_helper(&desk, &registry, answer).code, Some(0));
}

#[test]
fn a_helper_gives_the_login_and_its_failure_is_told_without_a_secret() {
    let (desk, registry) = (desk(), Registry::with_login(LOGIN));
    desk.write(
        FILE,
        json!({"credHelpers": {&registry.address: "test"}}).to_string(),
    );
    desk.fails(
        &push_to("c", &image(&registry)),
        "docker-credential-test failed: it is not on the PATH",
    );

    let answer = r#"echo '{"Username": "keeper", "Secret": "open-sesame"}'"#;
    let checked = format!(
        "read -r server; [ $1-$server = get-{} ] && {answer}",
        registry.address
    );
    assert_eq!(push_with_helper(&desk, &registry, &checked).code, Some(0));
    for (script, words) in [
        (
            &*format!("echo the keyring is locked >&2; {answer}; exit 1"),
            "failed: the keyring is locked",
        ),
        (
            "echo open-sesame",
            "failed: its answer is not the JSON of a login",
        ),
        ("exit 3", "failed: exit status: 3"),
        (
            "echo credentials not found in native keychain; exit 1",
            "wants a password",
        ),
    ] {
        let said = push_with_helper(&desk, &registry, script).stderr;
        assert!(said.contains(words) && !said.contains("sesame"), "{said}");
    }
}

#[test]
fn a_broken_file_is_named_and_stops_nothing_that_works_without_it() {
    let (desk, registry) = (desk(), Registry::with_login(LOGIN));
    let push = push_to("c", &image(&registry));
    desk.write(FILE, "{\n\"auths\": \"open-sesame\"}");
    let said = desk.run(&push).stderr;
    assert!(
        said.contains("auth.json:2: a value has the wrong type") && !said.contains("sesame"),
        "{said}"
    );

    desk.write(".docker/config.json", registry.auth_file(LOGIN));
    let outcome = desk.run(&push);
    assert_eq!(outcome.code, Some(0));
    assert_eq!(
        outcome.stderr.matches("auth.json:2").count(),
        1,
        "{}",
        outcome.stderr
    );
}

#[test]
fn neither_403_nor_503_is_blamed_on_the_password() {
    let (desk, registry) = (desk(), Registry::with_login(LOGIN));
    desk.write(FILE, registry.auth_file(LOGIN));
    let push = push_to("c", &image(&registry));
    for (request, status, times, words) in [
        (
            "POST /v2/team/",
            403,
            1,
            "auth.json push to team/app/c (HTTP 403",
        ),
        (
            "GET /token",
            403,
            2,
            "auth.json push to team/app/c (HTTP 403",
        ),
        ("GET /token", 503, 4, "answered HTTP 503"),
        // The token service has taken the password, so the account must lack the right.
        (
            "POST /v2/team/",
            401,
            2,
            "auth.json push to team/app/c (HTTP 401",
        ),
    ] {
        (0..times).for_each(|_| registry.fail_once(request, Fault::Status(status)));
        let said = desk.run(&push).stderr;
        assert!(said.contains(words) && !said.contains("password"), "{said}");
    }
    registry.fail_once("GET /token", Fault::Status(503));
    // A token that stops working is renewed.
    registry.fail_once("PUT /v2/team/app/c/blobs/", Fault::Status(401));
    desk.ok(&push);
}

#[test]
fn a_redirect_to_another_host_is_followed_without_the_login() {
    let (desk, registry, storage) = (desk(), Registry::with_login(LOGIN), Registry::start());
    desk.write(FILE, registry.auth_file(LOGIN));
    for target in [&registry, &storage] {
        desk.ok(&push_to("c", &image(target)));
    }
    registry.redirect_blobs_to(&storage);
    assert_eq!(
        desk.served(&format!("docker://{}", image(&registry))),
        WHOLE
    );
    assert_eq!(storage.requests("GET /v2/team/app/c/blobs/"), 3);
    assert_eq!(storage.logins_seen(), 0);
}

#[test]
fn no_other_host_is_asked_for_a_token() {
    let (desk, other) = (desk(), Registry::with_login("other:login"));
    let at_other = |path: &str| format!("http://{}{path}", other.address);

    let registry = Registry::with_login(LOGIN);
    desk.write(FILE, registry.auth_file(LOGIN));
    registry.fail_once("GET /v2/", Fault::Redirect(at_other("/v2/")));
    let upload = at_other("/v2/team/app/c/blobs/uploads/session");
    registry.fail_once("POST /v2/team/app/c/blobs/", Fault::UploadTo(upload));
    let refusal = format!("{} answered HTTP 401", other.address);
    desk.fails(&push_to("c", &image(&registry)), &refusal);

    let registry = Registry::with_identity_token("lasting");
    let auths = json!({"auths": {&registry.address: {"identitytoken": "lasting"}}});
    desk.write(FILE, auths.to_string());
    registry.fail_once("POST /token", Fault::Redirect(at_other("/token")));
    desk.fails(&push_to("c", &image(&registry)), "HTTP 307");
    assert_eq!(
        other.requests("GET /token") + other.requests("POST /token"),
        0
    );
}
