//! Registries behind TLS: private authorities, self-signed certificates, and client certificates.

use super::{desk, push_to};
use crate::support::{Desk, Front, Identity, Registry, WHOLE};

const HOST: &str = "127.0.0.1";

/// A registry that has the example catalog, and a way to it with TLS. Gives the command that lists that.
fn behind_tls(desk: &Desk, shown: &Identity, clients: Option<&Identity>) -> (Front, String) {
    let registry = Registry::start();
    desk.ok(&push_to(
        "c",
        &format!("{}/c:v1 --plain-http", registry.address),
    ));
    let front = Front::start(&registry.address, Some(shown.server(clients)));
    let list = format!("list docker://{}/c:v1", front.address);
    (front, list)
}

#[test]
fn a_private_authority_comes_from_a_flag_or_from_certs_d() {
    let (desk, authority) = (desk(), Identity::authority("authority"));
    let (front, list) = behind_tls(&desk, &authority.issue(HOST), None);
    desk.fails(
        &list,
        "its issuer is unknown; for a private authority, add --ca-file",
    );

    authority.write_certificate(&desk, "ca.pem");
    desk.ok(&format!("{list} --ca-file ca.pem"));
    let folder = format!(".config/containers/certs.d/{}", front.address);
    authority.write_certificate(&desk, &format!("{folder}/ca.crt"));
    desk.ok(&push_to("c/buoy", &format!("{}/c:v2", front.address)));
    assert_eq!(
        desk.served(&format!("docker://{}/c:v2", front.address)),
        "buoy:2"
    );
}

#[test]
fn a_self_signed_authority_may_be_the_servers_certificate_if_it_is_trusted() {
    let desk = desk();
    let try_trusting = |shown: &Identity, trusted: &Identity| {
        let (_front, list) = behind_tls(&desk, shown, None);
        trusted.write_certificate(&desk, "ca.pem");
        desk.run(&format!("{list} --ca-file ca.pem"))
    };
    let own = Identity::authority(HOST);
    assert_eq!(try_trusting(&own, &own).code, Some(0));

    let (lookalike, elsewhere) = (Identity::authority(HOST), Identity::authority("other"));
    let expired = Identity::authority_until(HOST, 2001);
    for (shown, trusted, words) in [
        (&lookalike, &own, "give that very certificate"),
        (&elsewhere, &elsewhere, "not valid for name"),
        (&expired, &expired, "expired"),
    ] {
        let refused = try_trusting(shown, trusted);
        assert!(refused.stderr.contains(words), "{}", refused.stderr);
        assert_eq!(refused.code, Some(1));
    }
}

#[test]
fn verifying_is_skipped_for_all_registries_or_for_one() {
    let desk = desk();
    let (front, list) = behind_tls(&desk, &Identity::authority("other"), None);
    desk.ok(&format!("{list} --skip-tls-verify"));
    desk.ok(&format!(
        "{list} --skip-tls-verify=a.test,{}",
        front.address
    ));
    desk.fails(
        &format!("{list} --skip-tls-verify=a.test"),
        "is not accepted",
    );
    desk.fails(
        &format!("{list} --skip-tls-verify=false"),
        "is not accepted",
    );
}

#[test]
fn plain_http_for_one_registry_leaves_tls_on_for_the_others() {
    let (desk, authority) = (desk(), Identity::authority("authority"));
    let (front, _) = behind_tls(&desk, &authority.issue(HOST), None);
    authority.write_certificate(&desk, "ca.pem");
    let plain = Registry::start().address;
    let copy = push_to(
        &format!("docker://{}/c:v1 --ca-file ca.pem", front.address),
        &format!("{plain}/copy:v1"),
    );
    desk.fails(&copy, &format!("add --plain-http={plain}"));
    desk.ok(&format!("{copy} --plain-http={plain}"));
    let copied = format!("docker://{plain}/copy:v1 --skip-tls-verify={plain}");
    assert_eq!(desk.served(&copied), WHOLE);
}

#[test]
fn the_client_certificate_that_the_registry_asks_for_comes_from_certs_d() {
    let (desk, authority) = (desk(), Identity::authority("authority"));
    let (front, list) = behind_tls(&desk, &authority.issue(HOST), Some(&authority));
    let file = |name| format!(".config/containers/certs.d/{}/{name}", front.address);
    authority.write_certificate(&desk, &file("ca.crt"));
    desk.fails(&list, "wants a client certificate");

    let (stranger, member) = (Identity::authority("stranger"), authority.issue("member"));
    member.write_certificate(&desk, &file("member.cert"));
    desk.fails(&list, "member.cert has no member.key beside it");
    stranger.write_key(&desk, &file("member.key"));
    desk.fails(&list, "member.key is not that of the first certificate");
    member.write_key(&desk, &file("member.key"));
    stranger.write_certificate(&desk, &file("first.cert"));
    stranger.write_key(&desk, &file("first.key"));
    desk.ok(&list);
}

#[test]
fn a_password_does_not_leave_tls() {
    let (desk, authority) = (desk(), Identity::authority(HOST));
    // The registry names its token service by its own address, which has no TLS.
    let registry = Registry::with_login("keeper:open-sesame");
    let front = Front::start(&registry.address, Some(authority.server(None)));
    authority.write_certificate(&desk, "ca.pem");
    let logins = registry.auth_file("keeper:open-sesame");
    desk.write(
        ".docker/config.json",
        logins.replace(&registry.address, &front.address),
    );
    let push = push_to("c --ca-file ca.pem", &format!("{}/c:v1", front.address));
    desk.fails(&push, "without TLS");
    assert_eq!(registry.requests("GET /token"), 0);
    desk.ok(&format!("{push} --skip-tls-verify"));
}
