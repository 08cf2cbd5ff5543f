//! ConfigMaps and Secrets. No message quotes a value of theirs.

use serde_json::Value;

use super::{
    forms::{DATA_KEY, SUBDOMAIN},
    metadata::CORE_FINALIZER,
    table::{Rule::*, Table},
};
use crate::{json::ValueExt, kube::data::decode_base64, wording};

const MOST_BYTES: usize = 1 << 20;

#[rustfmt::skip]
pub const CONFIG_MAP: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN)]),
    ("metadata.finalizers.*", &[Is(CORE_FINALIZER)]),
    ("data|binaryData", &[Keys(DATA_KEY)]),
    ("binaryData.*", &[Check(not_base64)]),
    ("", &[Check(|map| too_large(&map["data"], &map["binaryData"])), Check(key_in_both)]),
];

#[rustfmt::skip]
pub const SECRET: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN)]),
    ("metadata.finalizers.*", &[Is(CORE_FINALIZER)]),
    ("data|stringData", &[Keys(DATA_KEY)]),
    ("data.*", &[Check(not_base64)]),
    ("", &[Check(|secret| too_large(&secret["stringData"], &secret["data"])), Check(lacks_what_its_type_needs)]),
    ("", &[
        When("type", &["kubernetes.io/ssh-auth"], &[("data|stringData.ssh-privatekey", &[NotEmpty])]),
        When("type", &["kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"], &[("", &[Check(no_docker_config)])]),
    ]),
];

pub fn not_base64(text: &Value) -> Option<String> {
    let is_base64 = decode_base64(text.text()).is_ok();
    (!is_base64).then(|| "must be base64".to_owned())
}

fn too_large(plain: &Value, encoded: &Value) -> Option<String> {
    let bytes = |texts: &Value| -> usize {
        let entries = texts.as_object().into_iter().flatten();
        entries.map(|(_, text)| text.text().len()).sum()
    };
    let size = bytes(plain) + bytes(encoded) / 4 * 3;
    (size > MOST_BYTES).then(|| format!("may hold 1 MiB, not {}", wording::size(size)))
}

fn key_in_both(map: &Value) -> Option<String> {
    let mut keys = map["data"].as_object()?.keys();
    let key = keys.find(|key| !map["binaryData"][key].is_null())?;
    Some(format!("has the key {key:?} in both data and binaryData"))
}

fn lacks_what_its_type_needs(secret: &Value) -> Option<String> {
    const ACCOUNT: &str = "kubernetes.io/service-account.name";
    let lacks = |key: &str| secret["data"][key].is_null() && secret["stringData"][key].is_null();
    let kind = secret["type"].text();
    let needed = match kind.strip_prefix("kubernetes.io/")? {
        "service-account-token" if secret["metadata"]["annotations"][ACCOUNT].text().is_empty() => {
            return Some(format!(
                "needs the annotation {ACCOUNT}, since its type is {kind}"
            ));
        }
        "basic-auth" if lacks("username") => ["password"].as_slice(),
        "dockercfg" => &[".dockercfg"],
        "dockerconfigjson" => &[".dockerconfigjson"],
        "ssh-auth" => &["ssh-privatekey"],
        "tls" => &["tls.crt", "tls.key"],
        _ => &[],
    };
    let key = needed.iter().find(|key| lacks(key))?;
    Some(format!("needs the key {key}, since its type is {kind}"))
}

fn no_docker_config(secret: &Value) -> Option<String> {
    let key = format!(".{}", secret["type"].text().rsplit('/').next()?);
    let bytes = match secret["stringData"][&key].as_str() {
        Some(text) => text.as_bytes().to_vec(),
        None => decode_base64(secret["data"][&key].as_str()?).ok()?,
    };
    let is_mapping = serde_json::from_slice::<Value>(&bytes).is_ok_and(|config| config.is_object());
    (!is_mapping).then(|| format!("needs a JSON object under the key {key}"))
}
