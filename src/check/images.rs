//! Image references, in the grammar of Docker's `reference` package.

use std::collections::HashSet;

use super::Subject;
use crate::catalog::{Code, Finding, Format, Origin, ValueExt, is_dns_subdomain};

/// Why `image` is not a valid reference, if it is not.
pub fn image_fault(image: &str) -> Option<&'static str> {
    if image.contains(['$', '{', '<', '%']) {
        return Some("it holds a placeholder that was never filled in");
    }
    if image.contains(char::is_whitespace) {
        return Some("it holds a space");
    }
    let (rest, digest) = image
        .split_once('@')
        .map_or((image, None), |(rest, digest)| (rest, Some(digest)));
    let (name, tag) = match rest.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (rest, None),
    };
    let (host, path) = match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host.contains(char::is_uppercase) => {
            (Some(host), path)
        }
        _ => (None, name),
    };
    if digest.is_some_and(|digest| !is_digest(digest)) {
        Some("its digest is not `sha256:` and 64 lower-case hex digits")
    } else if tag.is_some_and(|tag| !is_tag(tag)) {
        Some("a tag is 1 to 128 letters, digits, `_`, `.` and `-`")
    } else if host.is_some_and(|host| !is_host(host)) {
        Some("its registry is not a host name")
    } else if path.len() > 255 || !path.split('/').all(is_path_part) {
        Some(
            "its name may hold only lower-case letters and digits, with `.`, `_` or `-` between them",
        )
    } else {
        None
    }
}

fn is_digest(digest: &str) -> bool {
    let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
    matches!(
        (algorithm, hex.len()),
        ("sha256", 64) | ("sha384", 96) | ("sha512", 128)
    ) && hex
        .bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_host(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port))
            if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            name
        }
        _ => host,
    };
    match name
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_dns_subdomain(&name.to_ascii_lowercase()),
    }
}

fn is_path_part(part: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator =
        |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    part.starts_with(is_plain) && part.ends_with(is_plain) && part.split(is_plain).all(is_separator)
}

pub fn check(subject: &mut Subject) {
    let bundle = subject.bundle;
    let containers = subject.containers();
    let place = |subject: &Subject, image: &str| -> Origin {
        let listed = subject
            .list("/spec/relatedImages")
            .chain(containers.iter().cloned());
        let in_blob = bundle
            .related_images
            .iter()
            .position(|related| related.image == image);
        match (
            listed.into_iter().find(|(_, item)| item["image"] == image),
            in_blob,
        ) {
            _ if image == bundle.image => bundle.origin.at("/image"),
            (_, Some(i)) if subject.package.format == Format::Fbc => {
                bundle.origin.at(format!("/relatedImages/{i}/image"))
            }
            (found, _) => subject.in_csv(
                found
                    .map(|(pointer, _)| pointer + "/image")
                    .unwrap_or_default(),
            ),
        }
    };
    let related = bundle.related_images.iter().map(|related| &*related.image);
    let images = std::iter::once(&*bundle.image).chain(related).chain(
        containers
            .iter()
            .map(|(_, container)| container["image"].text()),
    );
    let (mut seen, mut has_unpinned) = (HashSet::new(), false);
    for image in images.filter(|image| !image.is_empty() && seen.insert(*image)) {
        if let Some(cause) = image_fault(image) {
            let is_listed = image == bundle.image
                || bundle
                    .related_images
                    .iter()
                    .any(|related| related.image == image);
            let make = if is_listed {
                Finding::refusal
            } else {
                Finding::error
            };
            let finding = make(
                Code::InvalidImage,
                format!(
                    "{} refers to the image `{image}`, which is not valid: {cause}",
                    bundle.name
                ),
            );
            subject.report(
                finding,
                "write it as registry/name:tag: opm refuses the package, and nothing can pull this",
                place(subject, image),
            );
        } else if subject.options.notes
            && !image.contains('@')
            && !std::mem::replace(&mut has_unpinned, true)
        {
            let finding = Finding::note(
                Code::UnpinnedImage,
                format!("{} refers to {image} by tag", bundle.name),
            );
            subject.report(
                finding,
                "refer to each image by digest, so that mirrors work and the content cannot change",
                place(subject, image),
            );
        }
    }
    for (pointer, _) in containers
        .iter()
        .filter(|(_, container)| container["image"].text().is_empty())
    {
        let finding = Finding::error(
            Code::InvalidImage,
            format!(
                "a container of {} has no image, so its Deployment is refused",
                bundle.name
            ),
        );
        subject.report_in_csv(finding, "set `image`", pointer);
    }
    if let Some((pointer, _)) = subject
        .list("/spec/relatedImages")
        .find(|(_, item)| item["image"].text().is_empty())
    {
        let finding = Finding::warning(
            Code::InvalidImage,
            format!(
                "a related image of {} is empty, so mirrors will miss it",
                bundle.name
            ),
        );
        subject.report_in_csv(finding, "set `image`, or remove the item", pointer);
    }
}

#[cfg(test)]
mod tests {
    use super::image_fault;

    #[test]
    fn follows_dockers_grammar() {
        let pinned = format!("quay.io/a/b:v1@sha256:{}", "0".repeat(64));
        for good in [
            "nginx",
            "a__b/c--d.e:Tag_1",
            "localhost:5000/a",
            "[::1]:5000/a:b",
            "Quay.IO/a",
            &pinned,
        ] {
            assert_eq!(image_fault(good), None, "{good}");
        }
        for bad in [
            "",
            "a:",
            "Nginx",
            "quay.io/A",
            "a//b",
            "a/b:1+2",
            "a@sha256:12",
            "${X}",
            "https://quay.io/a",
            "a..b",
            "a: b",
        ] {
            assert!(image_fault(bad).is_some(), "{bad}");
        }
    }
}
