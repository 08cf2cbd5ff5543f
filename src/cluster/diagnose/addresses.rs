//! What OLM's gRPC client takes for the address of a catalog.

use std::net::Ipv6Addr;

/// Says what is wrong with an address, and what was probably meant.
pub fn correct_address(address: &str) -> Option<(&'static str, String)> {
    // This is the one scheme that OLM's gRPC client resolves.
    if address.starts_with("dns:") {
        return None;
    }
    if let Some((_, rest)) = address.split_once("://") {
        let corrected = rest.trim_end_matches('/').to_owned();
        return Some(("it must not have a scheme", corrected));
    }
    let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
    let has_port = port.parse::<u16>().is_ok();
    if has_port && host.parse::<Ipv6Addr>().is_ok() {
        return Some(("an IPv6 address needs brackets", format!("[{host}]:{port}")));
    }
    if address.parse::<Ipv6Addr>().is_ok() {
        let corrected = format!("[{address}]:50051");
        return Some(("an IPv6 address needs brackets and a port", corrected));
    }
    if has_port {
        return None;
    }
    // The last colon of a bracketed IPv6 address is part of the host.
    let host = if address.ends_with(']') {
        address
    } else {
        host
    };
    Some(("it has no port", format!("{host}:50051")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_address_is_corrected() {
        for (address, corrected) in [
            ("http://catalog:50051/", Some("catalog:50051")),
            ("fd00::1:50051", Some("[fd00::1]:50051")),
            ("fd00::a", Some("[fd00::a]:50051")),
            ("[fd00::1]", Some("[fd00::1]:50051")),
            ("catalog", Some("catalog:50051")),
            ("catalog:grpc", Some("catalog:50051")),
            ("catalog:50051", None),
            ("[fd00::1]:50051", None),
            ("dns:///catalog:50051", None),
        ] {
            let found = correct_address(address).map(|(_, corrected)| corrected);
            assert_eq!(found.as_deref(), corrected, "{address}");
        }
    }
}
