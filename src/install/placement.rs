//! Where an operator runs and what it watches, which must fit one of its install modes.

use super::{Error, wrong_types};
use crate::{json::Decoded, kube::Csv};

/// What an OperatorGroup tells OLM about an operator.
pub struct Placement<'a> {
    /// The namespace that the operator runs in.
    pub namespace: &'a str,
    /// The namespaces that it watches. If there are none, it watches all.
    pub watched: Vec<&'a str>,
}

impl<'a> Placement<'a> {
    /// If no namespace is `asked` for, the operator watches all if it can, and else its own.
    pub fn new(
        decoded: &Decoded<Csv>,
        namespace: &'a str,
        asked: &'a [String],
    ) -> Result<Self, Error> {
        let csv = &decoded.value;
        if let Some(fault) = wrong_types::first_loss(decoded, wrong_types::PLACEMENT_PARTS) {
            let name = csv.metadata.name.as_deref().filter(|name| !name.is_empty());
            return Err(Error::InvalidCsv {
                bundle: name.unwrap_or("the bundle").to_owned(),
                fault: fault.clone(),
            });
        }
        let supported = csv.install_modes();
        let name = csv.metadata.name.as_deref().unwrap_or("the CSV");
        if supported.is_empty() {
            return Err(Error::NoInstallMode {
                csv: name.to_owned(),
            });
        }
        let watched = match asked {
            [] if supported.contains(&"AllNamespaces") => Vec::new(),
            [] => vec![namespace],
            asked => asked.iter().map(String::as_str).collect(),
        };
        let placement = Self { namespace, watched };
        let needed = placement.install_mode(&supported);
        if !supported.contains(&needed) {
            return Err(Error::UnsupportedInstallMode {
                csv: name.to_owned(),
                needed,
                supported: supported.into_iter().map(str::to_owned).collect(),
            });
        }
        Ok(placement)
    }

    pub(super) fn watches_all(&self) -> bool {
        self.watched.is_empty()
    }

    /// The install mode that this placement needs. An operator that can watch several other
    /// namespaces can also watch one, which is why the `supported` modes matter.
    fn install_mode(&self, supported: &[&str]) -> &'static str {
        let has_only_multi =
            supported.contains(&"MultiNamespace") && !supported.contains(&"SingleNamespace");
        match self.watched[..] {
            [] => "AllNamespaces",
            [only] if only == self.namespace => "OwnNamespace",
            [_] if !has_only_multi => "SingleNamespace",
            _ => "MultiNamespace",
        }
    }
}
