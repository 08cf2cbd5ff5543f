//! What can become of an input object, in the words that the user is shown.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// An earlier object has the same kind, name and namespace.
    Repeat,
    Base,
    UnusedBase,
    SuggestedNamespace {
        loses_metadata: bool,
    },
    OwnedCrd,
    Example,
    Deployment,
    /// The binding's role is granted in the CSV.
    Binding {
        scope: Scope,
        has_other_subjects: bool,
    },
    /// The role's rules are in the CSV.
    Role {
        has_other_uses: bool,
    },
    /// A RoleBinding or Role for a namespace that the operator does not run in.
    OtherNamespace,
    ServiceAccount,
    WebhookConfiguration,
    WebhookService,
    WebhookCertificate,
    /// No step took it, and OLM can install its kind.
    Manifest,
    Uninstallable,
}

/// Where the rights of a binding hold once OLM grants them.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Cluster,
    Namespace,
    /// They are namespaced, but the operator may be installed to watch all namespaces.
    NamespaceOrCluster,
}

impl Fate {
    /// Whether the object becomes a file of the bundle.
    pub fn is_kept(self) -> bool {
        match self {
            Self::OwnedCrd | Self::Manifest => true,
            Self::Binding {
                has_other_subjects, ..
            } => has_other_subjects,
            Self::Role { has_other_uses } => has_other_uses,
            _ => false,
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match *self {
            Self::Repeat => "a repeat of an earlier object",
            Self::Base => "the base of the CSV",
            Self::UnusedBase => "not used: there is another base",
            Self::SuggestedNamespace { loses_metadata } if loses_metadata => {
                "the suggested namespace (only its name: OLM does not create it)"
            }
            Self::SuggestedNamespace { .. } => "the suggested namespace",
            Self::OwnedCrd => "an owned CRD",
            Self::Example => "an example in alm-examples: users create it after the install",
            Self::Deployment => "a deployment in the CSV",
            Self::Binding {
                scope,
                has_other_subjects,
            } => {
                write!(f, "in the CSV's {}", scope.list())?;
                if has_other_subjects {
                    ", and kept for its other subjects"
                } else {
                    ""
                }
            }
            Self::Role { has_other_uses } if has_other_uses => {
                "its rules are in the CSV, and it is kept for its other uses"
            }
            Self::Role { .. } => "its rules are in the CSV",
            Self::OtherNamespace => "LEFT OUT: it belongs in another namespace",
            Self::ServiceAccount => "created by OLM from the CSV's permissions",
            Self::WebhookConfiguration => "in the CSV's webhookdefinitions",
            Self::WebhookService => "not needed: OLM makes the webhooks' Service",
            Self::WebhookCertificate => "not needed: OLM issues the webhooks' certificate",
            Self::Manifest => "kept as a manifest",
            Self::Uninstallable => "LEFT OUT: OLM cannot install this kind",
        };
        f.write_str(text)
    }
}

impl Scope {
    /// The list in the CSV that holds such rights.
    fn list(self) -> &'static str {
        match self {
            Self::Cluster => "clusterPermissions",
            Self::Namespace => "permissions",
            Self::NamespaceOrCluster => {
                "permissions (OLM makes these cluster-wide when all namespaces are watched)"
            }
        }
    }
}
