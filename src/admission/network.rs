//! Services and network policies.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    container::{PORT_NUMBER, PROTOCOL},
    forms::*,
    metadata::{CORE_FINALIZER, LABELS, SELECTOR},
    table::{Rule, Rule::*, Table},
};
use crate::json::ValueExt;

const TRAFFIC_POLICY: Rule = OneOf(&["Cluster", "Local"]);

#[rustfmt::skip]
pub const SERVICE: Table = &[
    ("metadata.name", &[Before(36, &Is(LETTER_LABEL)), Is(DNS_LABEL)]),
    ("metadata.finalizers.*", &[Is(CORE_FINALIZER)]),
    ("spec", &[Required, Follows(SERVICE_SPEC)]),
];

/// Zero stands for a port that is not set.
#[rustfmt::skip]
const SERVICE_SPEC: Table = &[
    ("type", &[OneOf(&["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"])]),
    ("selector", &[Follows(LABELS)]),
    ("ports", &[Unique(&["name"]), Unique(&["port", "protocol=TCP"]), Check(nameless_among_several)]),
    ("ports.*.name", &[Is(DNS_LABEL)]),
    ("ports.*.port", &[PORT_NUMBER]),
    ("ports.*.targetPort|nodePort", &[Between(0, 65_535), Is(PORT_NAME)]),
    ("ports.*.protocol", &[PROTOCOL]),
    ("ports.*.appProtocol", &[NotEmpty, Is(LABEL_KEY)]),
    ("clusterIP", &[Is(IP_OR_NONE)]),
    ("clusterIPs.*", &[Is(IP_OR_NONE)]),
    ("externalIPs.*", &[Required, Is(IP)]),
    ("loadBalancerSourceRanges.*", &[Required, Is(CIDR)]),
    ("ipFamilies", &[Unique(&[])]),
    ("ipFamilies.*", &[Required, OneOf(&["IPv4", "IPv6"])]),
    ("ipFamilyPolicy", &[NotEmpty, OneOf(&["SingleStack", "PreferDualStack", "RequireDualStack"])]),
    ("sessionAffinity", &[OneOf(&["None", "ClientIP"])]),
    ("externalTrafficPolicy", &[TRAFFIC_POLICY]),
    ("internalTrafficPolicy", &[NotEmpty, TRAFFIC_POLICY]),
    ("trafficDistribution", &[Since(31, &OneOf(&["PreferClose", "PreferSameZone", "PreferSameNode"]))]),
    ("", &[
        When("clusterIP", &[""], &[("clusterIPs", &[Forbidden])]),
        When("ipFamilyPolicy", &["SingleStack"], &[("ipFamilies", &[AtMost(1)])]),
        Unless("externalTrafficPolicy", &["Local"], &[("healthCheckNodePort", &[Check(is_not_zero)])]),
        When("sessionAffinity", &["ClientIP"], &[("sessionAffinityConfig.clientIP.timeoutSeconds", &[Between(1, 86_400)])]),
        When("type", &["", "ClusterIP"], &[
            ("ports.*.nodePort", &[Check(is_not_zero)]),
            ("", &[Unless("clusterIP", &["None"], &[("ports", &[Required])])]),
            ("", &[When("externalIPs", &[""], &[("externalTrafficPolicy", &[Forbidden])])]),
        ]),
        When("type", &["NodePort", "LoadBalancer"], &[
            ("ports", &[Required, Check(repeated_node_port)]),
            ("clusterIP", &[Is(IP)]),
        ]),
        When("type", &["ExternalName"], &[
            ("externalName", &[Required, Is(HOST)]),
            ("clusterIP|clusterIPs|ipFamilies|ipFamilyPolicy", &[Forbidden]),
        ]),
        Unless("type", &["LoadBalancer"], &[
            ("loadBalancerSourceRanges|loadBalancerClass|allocateLoadBalancerNodePorts", &[Forbidden]),
        ]),
    ]),
];

#[rustfmt::skip]
pub const NETWORK_POLICY: Table = &[
    ("metadata.name", &[Is(SUBDOMAIN)]),
    ("spec.podSelector", &[Follows(SELECTOR)]),
    ("spec.policyTypes", &[AtMost(2)]),
    ("spec.policyTypes.*", &[Required, OneOf(&["Ingress", "Egress"])]),
    ("spec.ingress.*.from.*", &[Follows(PEER)]),
    ("spec.egress.*.to.*", &[Follows(PEER)]),
    ("spec.ingress|egress.*.ports.*.protocol", &[NotEmpty, PROTOCOL]),
    ("spec.ingress|egress.*.ports.*.port|endPort", &[NotEmpty, PORT_NUMBER, Is(PORT_NAME)]),
    ("spec.ingress|egress.*.ports.*", &[Check(wrong_span)]),
];

#[rustfmt::skip]
const PEER: Table = &[
    ("podSelector|namespaceSelector", &[Follows(SELECTOR)]),
    ("ipBlock.cidr", &[Required, Is(CIDR)]),
    ("ipBlock.except.*", &[Required, Is(CIDR)]),
    ("", &[When("podSelector", &[""], &[("", &[ExactlyOne(&["namespaceSelector", "ipBlock"])])])]),
    ("", &[AtMostOne(&["podSelector", "ipBlock"])]),
];

const IP_OR_NONE: Form = Form::new("an IP address or None", |text| {
    text == "None" || IP.problem(text).is_none()
});
const HOST: Form = Form::new("a host name", |text| {
    SUBDOMAIN.problem(text.trim_end_matches('.')).is_none()
});

fn nameless_among_several(ports: &Value) -> Option<String> {
    let ports = ports.items();
    let has_nameless = ports.iter().any(|port| port["name"].text().is_empty());
    (ports.len() > 1 && has_nameless)
        .then(|| "must each have a name, since there are several".to_owned())
}

fn repeated_node_port(ports: &Value) -> Option<String> {
    let mut seen = HashSet::new();
    ports.items().iter().find_map(|port| {
        let number = port["nodePort"].as_i64().filter(|number| *number != 0)?;
        let is_new = seen.insert((number, port["protocol"].as_str().unwrap_or("TCP")));
        (!is_new).then(|| format!("has the nodePort {number} twice"))
    })
}

fn is_not_zero(port: &Value) -> Option<String> {
    (port != 0).then(|| "must not be set".to_owned())
}

fn wrong_span(ports: &Value) -> Option<String> {
    let last = ports["endPort"].as_i64()?;
    let is_span = ports["port"].as_i64().is_some_and(|first| first <= last);
    (!is_span).then(|| "needs a port number that is at most its endPort".to_owned())
}
