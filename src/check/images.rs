//! Image references, in the grammar of Docker's `reference` package.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::BundleCheck;
use crate::{
    catalog::Format,
    finding::{Code, Finding},
    json::located,
    kube::{Csv, is_dns_subdomain},
};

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
    let Some((algorithm, hex)) = digest.split_once(':') else {
        return false;
    };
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

pub fn check(check: &mut BundleCheck) {
    let bundle = check.bundle;
    let containers = check.csv().map_or_else(Vec::new, Csv::containers);
    // These are the images that opm validates.
    let mut listed = IndexSet::from([&*bundle.image]);
    listed.extend(bundle.related_images.iter().map(|related| &*related.image));
    let mut images = listed.clone();
    images.extend(
        containers
            .iter()
            .filter_map(|(_, container)| container.image.as_deref()),
    );

    let mut wants_pin_note = check.options.notes;
    for image in images.into_iter().filter(|image| !image.is_empty()) {
        if let Some(cause) = image_fault(image) {
            let message = format!(
                "{} refers to the image `{image}`, which is not valid: {cause}",
                bundle.name
            );
            let mut finding = Finding::error(Code::InvalidImage, message).help(
                "write it as registry/name:tag: opm refuses the package, and nothing can pull this",
            );
            finding.stops_opm = listed.contains(image);
            report_at_image(check, image, finding);
        } else if wants_pin_note && !image.contains('@') {
            wants_pin_note = false;
            let message = format!("{} refers to {image} by tag", bundle.name);
            let finding = Finding::note(Code::UnpinnedImage, message).help(
                "refer to each image by digest, so that mirrors work and the content cannot change",
            );
            report_at_image(check, image, finding);
        }
    }
    if let Some(csv) = check.csv() {
        check_empty_images(check, csv);
    }
}

/// Looks for the images that the operator is told to run, which a mirror copies only if they are listed.
pub fn check_operands(check: &mut BundleCheck, csv: &Csv) {
    let bundle = check.bundle;
    let claims_to_work_offline =
        csv.annotation("features.operators.openshift.io/disconnected") == Some("true");
    if !claims_to_work_offline && !check.options.notes {
        return;
    }
    let mut listed: HashSet<&str> = bundle
        .related_images
        .iter()
        .map(|related| &*related.image)
        .collect();
    for (pointer, container) in csv.containers() {
        let variables = located(format!("{pointer}/env"), container.env.iter().flatten());
        let variables =
            variables.filter_map(|(place, variable)| Some((place, variable.value.as_deref()?)));
        let arguments = located(format!("{pointer}/args"), container.args.iter().flatten());
        let arguments =
            arguments.filter_map(|(place, text)| Some((place, text.rsplit('=').next()?)));
        for (place, image) in variables.chain(arguments) {
            if is_surely_an_image(image) && listed.insert(image) {
                // The tag changes with each version, and would keep the findings from being folded.
                let (_, last_part) = image.rsplit_once('/').unwrap_or_default();
                let tag = last_part.trim_start_matches(|c| c != ':' && c != '@');
                let repository = image.strip_suffix(tag).unwrap_or(image);
                let message = format!(
                    "{} passes an image of {repository} to its operator, but does not list it, so mirrors will miss it",
                    bundle.name
                );
                let make = if claims_to_work_offline {
                    Finding::warning
                } else {
                    Finding::note
                };
                check.report_in_csv(
                    place,
                    make(Code::UnlistedImage, message).help("add it to spec.relatedImages"),
                );
            }
        }
    }
}

/// A word is a valid reference too, so this asks for a registry, and for a tag or a digest.
fn is_surely_an_image(text: &str) -> bool {
    let is_whole = |(host, path): (&str, &str)| host.contains('.') && path.contains(':');
    text.split_once('/').is_some_and(is_whole) && image_fault(text).is_none()
}

/// Reports a finding at the first place that names the image.
fn report_at_image(check: &mut BundleCheck, image: &str, finding: Finding) {
    let bundle = check.bundle;
    let in_blob = bundle
        .related_images
        .iter()
        .position(|related| related.image == image);
    if image == bundle.image {
        check.report(finding.at(bundle.origin.at("/image")));
    } else if let Some(i) = in_blob.filter(|_| check.package.format == Format::Fbc) {
        check.report(finding.at(bundle.origin.at(format!("/relatedImages/{i}/image"))));
    } else {
        let pointer = check.csv().and_then(|csv| place_in_csv(csv, image));
        check.report_in_csv(pointer.as_deref().unwrap_or(""), finding);
    }
}

fn place_in_csv(csv: &Csv, image: &str) -> Option<String> {
    let related = csv
        .related_images()
        .map(|(pointer, related)| (pointer, Some(&*related.image)));
    let containers = csv.containers().into_iter();
    let run = containers.map(|(pointer, container)| (pointer, container.image.as_deref()));
    let (pointer, _) = related
        .chain(run)
        .find(|(_, found)| *found == Some(image))?;
    Some(pointer + "/image")
}

fn check_empty_images(check: &mut BundleCheck, csv: &Csv) {
    let name = &check.bundle.name;
    for (pointer, container) in csv.containers() {
        let has_image = container
            .image
            .as_ref()
            .is_some_and(|image| !image.is_empty());
        if !has_image && !check.csv_has_wrong_type_in(&format!("{pointer}/image")) {
            let message =
                format!("a container of {name} has no image, so its Deployment is refused");
            let finding = Finding::error(Code::InvalidImage, message).help("set `image`");
            check.report_in_csv(pointer, finding);
        }
    }
    let empty = csv.related_images().find(|(pointer, related)| {
        related.image.is_empty() && !check.csv_has_wrong_type_in(&format!("{pointer}/image"))
    });
    if let Some((pointer, _)) = empty {
        let message = format!("a related image of {name} is empty, so mirrors will miss it");
        let finding =
            Finding::warning(Code::InvalidImage, message).help("set `image`, or remove the item");
        check.report_in_csv(pointer, finding);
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
