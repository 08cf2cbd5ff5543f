//! Roles and their bindings.

use super::{
    forms::{PATH_SEGMENT, SUBDOMAIN},
    metadata::SELECTOR,
    table::{Rule, Rule::*, Table},
};

const GROUP: Rule = OneOf(&["rbac.authorization.k8s.io"]);

#[rustfmt::skip]
pub const ROLE: Table = &[
    ("metadata.name", &[Is(PATH_SEGMENT)]),
    ("rules.*", &[Follows(POLICY_RULE)]),
    // Only a ClusterRole can grant a URL.
    ("rules.*.nonResourceURLs", &[Forbidden]),
];

#[rustfmt::skip]
pub const CLUSTER_ROLE: Table = &[
    ("metadata.name", &[Is(PATH_SEGMENT)]),
    ("rules.*", &[Follows(POLICY_RULE)]),
    ("aggregationRule.clusterRoleSelectors", &[Required]),
    ("aggregationRule.clusterRoleSelectors.*", &[Follows(SELECTOR)]),
];

#[rustfmt::skip]
const POLICY_RULE: Table = &[
    ("verbs", &[Required]),
    ("", &[When("nonResourceURLs", &[""], &[("apiGroups|resources", &[Required])])]),
    ("", &[Unless("nonResourceURLs", &[""], &[("apiGroups|resources|resourceNames", &[Forbidden])])]),
];

#[rustfmt::skip]
pub const ROLE_BINDING: Table = &[
    ("", &[Follows(BINDING)]),
    ("roleRef.kind", &[Required, OneOf(&["Role", "ClusterRole"])]),
];

#[rustfmt::skip]
pub const CLUSTER_ROLE_BINDING: Table = &[
    ("", &[Follows(BINDING)]),
    ("roleRef.kind", &[Required, OneOf(&["ClusterRole"])]),
    ("subjects.*", &[When("kind", &["ServiceAccount"], &[("namespace", &[Required])])]),
];

#[rustfmt::skip]
const BINDING: Table = &[
    ("metadata.name", &[Is(PATH_SEGMENT)]),
    ("roleRef.apiGroup", &[GROUP]),
    ("roleRef.name", &[Required, Is(PATH_SEGMENT)]),
    ("subjects.*.name", &[Required]),
    ("subjects.*.kind", &[Required, OneOf(&["ServiceAccount", "User", "Group"])]),
    ("subjects.*", &[
        When("kind", &["ServiceAccount"], &[("name", &[Is(SUBDOMAIN)]), ("apiGroup", &[Forbidden])]),
        When("kind", &["User", "Group"], &[("apiGroup", &[GROUP])]),
    ]),
];
