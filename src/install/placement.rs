//! Where an operator runs and what it watches, which must fit one of its install modes.

use super::{Error, wrong_types};
use crate::{
    json::Decoded,
    kube::{Csv, csv::OPERATOR_NAMESPACE},
};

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
        if let Some(fixed) = csv
            .annotation(OPERATOR_NAMESPACE)
            .filter(|fixed| *fixed != namespace)
        {
            return Err(Error::FixedNamespace {
                csv: csv.metadata.name.clone().unwrap_or_default(),
                fixed: fixed.to_owned(),
            });
        }
        Self::checked(decoded, namespace, asked, |_| false)
    }

    /// Without OLM, an operator that can watch several namespaces is taken to manage with one other
    /// namespace too, and with its own among them.
    pub fn without_olm(
        decoded: &Decoded<Csv>,
        namespace: &'a str,
        asked: &'a [String],
    ) -> Result<Self, Error> {
        let watches_others = asked.iter().any(|name| name != namespace);
        Self::checked(decoded, namespace, asked, |supported| {
            watches_others && supported.contains(&"MultiNamespace")
        })
    }

    /// An operator that can watch neither all namespaces nor its own has to be told which. These
    /// stand in until the user says. There are none for any other operator.
    pub fn examples_to_watch(csv: &Csv, namespace: &str) -> Vec<String> {
        let has = |mode| csv.install_modes().contains(&mode);
        let count = if has("AllNamespaces") || has("OwnNamespace") {
            0
        } else if has("SingleNamespace") {
            1
        } else {
            2 * usize::from(has("MultiNamespace"))
        };
        let names = ["default", "example", "other"].into_iter();
        let others = names.filter(|name| *name != namespace);
        others.take(count).map(str::to_owned).collect()
    }

    fn checked(
        decoded: &Decoded<Csv>,
        namespace: &'a str,
        asked: &'a [String],
        fits_anyway: impl Fn(&[&str]) -> bool,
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
        let mut needed = needed_modes(namespace, &watched).iter();
        if let Some(needed) = needed.find(|mode| !supported.contains(mode))
            && !fits_anyway(&supported)
        {
            return Err(Error::UnsupportedInstallMode {
                csv: name.to_owned(),
                needed,
                supported: supported.into_iter().map(str::to_owned).collect(),
            });
        }
        Ok(Self { namespace, watched })
    }

    pub(super) fn watches_all(&self) -> bool {
        self.watched.is_empty()
    }
}

/// The install modes that OLM demands of an operator in `namespace` that watches these, or else all.
pub fn needed_modes(namespace: &str, watched: &[impl AsRef<str>]) -> &'static [&'static str] {
    let watches_own = watched.iter().any(|name| name.as_ref() == namespace);
    match (watched.len(), watches_own) {
        (0, _) => &["AllNamespaces"],
        (1, true) => &["OwnNamespace"],
        (1, false) => &["SingleNamespace"],
        (_, true) => &["MultiNamespace", "OwnNamespace"],
        (_, false) => &["MultiNamespace"],
    }
}
