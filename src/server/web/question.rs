//! The form that describes a cluster. Its fields travel in the address, so that a plan can be linked to.

use serde::Deserialize;

use super::pages::encode;
use crate::{
    catalog::Miss,
    install::Placement,
    kube::{
        AddedApi, Csv, Knowledge, KubeVersion, Olm, OpenShiftVersion, Target, is_dns_label,
        olm::v1::SINGLE_NAMESPACE_GATE,
    },
    plan::Wish,
    wording,
};

/// The values of the field `olm`, with their labels.
pub const OLMS: [(&str, &str); 3] = [
    ("", "OLM v0"),
    ("v1", "OLM v1"),
    ("v1-gate", "OLM v1, one-namespace gate on"),
];

/// The oldest release on offer is the first that has CRDs of the version `v1`.
const OLDEST_RELEASE: u64 = 16;

/// A field that is empty has not been answered.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Question {
    pub channel: String,
    /// The installed version or CSV, which the catalog need not hold.
    pub from: String,
    /// A release of Kubernetes or of OpenShift. Their numbers tell them apart.
    pub release: String,
    pub olm: String,
    pub namespace: String,
    pub watch: String,
    pub apis: String,
    /// The catalog's image, for OLM v1.
    pub image: String,
}

/// Where an operator runs, and what it watches.
#[derive(Clone)]
pub struct Place {
    pub namespace: String,
    pub watched: Vec<String>,
    /// Whether `watched` only stands in for what the user has not said.
    pub is_example: bool,
}

impl Question {
    /// Text that is pasted often has space around it.
    pub fn trimmed(mut self) -> Self {
        for field in [&mut self.from, &mut self.namespace, &mut self.image] {
            *field = field.trim().to_owned();
        }
        self
    }

    pub fn channel(&self) -> Option<&str> {
        stated(&self.channel)
    }

    pub fn installed(&self) -> Option<&str> {
        stated(&self.from)
    }

    pub fn is_v1(&self) -> bool {
        self.olm.starts_with("v1")
    }

    pub fn olm(&self) -> Olm {
        if self.is_v1() { Olm::V1 } else { Olm::V0 }
    }

    /// Whether a field that is usually folded away has an answer.
    pub fn is_detailed(&self) -> bool {
        [&self.namespace, &self.watch, &self.apis, &self.image]
            .iter()
            .any(|field| !field.is_empty())
    }

    /// The query of a link that asks about the same cluster, in this channel. `from` may be added to it.
    pub fn in_channel(&self, channel: &str) -> String {
        let mut query = format!("?channel={}", encode(channel));
        for (name, value) in [
            ("release", &self.release),
            ("olm", &self.olm),
            ("namespace", &self.namespace),
            ("watch", &self.watch),
            ("apis", &self.apis),
            ("image", &self.image),
        ] {
            if !value.is_empty() {
                query += &format!("&{name}={}", encode(value));
            }
        }
        query
    }

    /// The releases to choose from, as values with their labels. The chosen one is always among them.
    pub fn releases(&self) -> Vec<(String, String)> {
        let all = (OLDEST_RELEASE..=KubeVersion::NEWEST.0)
            .rev()
            .map(KubeVersion);
        let labelled = |name, value: String| (value.clone(), format!("{name} {value}"));
        let mut releases = vec![(String::new(), "Any release".to_owned())];
        releases.extend(
            all.clone()
                .map(|one| labelled("Kubernetes", one.to_string())),
        );
        let openshift = all.map(OpenShiftVersion::built_on);
        releases.extend(openshift.map(|one| labelled("OpenShift", one.to_string())));
        if releases.iter().all(|(value, _)| *value != self.release) {
            releases.push((self.release.clone(), self.release.clone()));
        }
        releases
    }

    /// The cluster, as the flags of `plan` would describe it.
    pub fn target(&self) -> Result<Target, Miss> {
        let openshift = self.release.parse::<OpenShiftVersion>().ok();
        let kube_version = openshift.map(OpenShiftVersion::kubernetes);
        let kube_version = kube_version.or(self.release.parse().ok());
        if kube_version.is_none() && !self.release.is_empty() {
            return Err(Miss(format!(
                "{:?} is no release of Kubernetes or OpenShift",
                self.release
            )));
        }
        if self.olm != "v0" && OLMS.iter().all(|(value, _)| *value != self.olm) {
            return Err(Miss(format!("{:?} is neither v0 nor v1", self.olm)));
        }
        let api = |text: &str| {
            let miss = |cause| Miss(format!("{text:?} is no API: {cause}"));
            text.parse::<AddedApi>().map_err(miss)
        };
        Ok(Target {
            kube_version,
            openshift,
            added_apis: items(&self.apis).map(api).collect::<Result<_, _>>()?,
            olm: self.olm(),
            has_single_namespace_gate: self.olm == "v1-gate",
            knowledge: Knowledge::Described,
            ..Target::default()
        })
    }

    /// `csv` has the say where the user has none.
    pub fn place(&self, package: &str, csv: Option<&Csv>) -> Result<Place, Miss> {
        let mut named = items(&self.watch).chain(stated(&self.namespace));
        if let Some(wrong) = named.find(|name| !is_dns_label(name)) {
            return Err(Miss(format!(
                "{wrong:?} is no name of a namespace: use at most 63 lower-case letters, digits and dashes"
            )));
        }
        let suggested = csv.map_or(package, |csv| csv.default_namespace(package));
        let asked = Vec::from_iter(items(&self.watch).map(str::to_owned));
        let namespace = stated(&self.namespace).unwrap_or(suggested);
        let examples = csv.map(|csv| Placement::examples_to_watch(csv, namespace));
        let examples = examples.unwrap_or_default();
        let is_example = asked.is_empty() && !examples.is_empty();
        Ok(Place {
            namespace: namespace.to_owned(),
            watched: if is_example { examples } else { asked },
            is_example,
        })
    }
}

/// The command line that does what a part of the page does.
pub struct CommandLine(pub String);

impl CommandLine {
    /// The source is left to the user, since a server's answers hold less than its sources do.
    pub fn new(command: &str, wish: &Wish, target: &Target) -> Self {
        let openshift = target.openshift.map(|release| release.to_string());
        let mut line = Self(format!("olmcat {command} SOURCE"))
            .with("--package", Some(wish.package))
            .with("--channel", wish.request().channel)
            .with("--version", wish.version)
            .with("--from", wish.from)
            .with("--namespace", wish.namespace)
            .with("--watch-namespace", stated(&wish.watched.join(",")))
            .with("--openshift", openshift.as_deref());
        if target.is_v1() {
            line.0 += " --olm-v1";
        }
        line
    }

    /// Adds the flags that only `plan` has.
    pub fn with_cluster(self, question: &Question, target: &Target) -> Self {
        let release = stated(&question.release).filter(|_| target.openshift.is_none());
        let apis = Vec::from_iter(items(&question.apis)).join(",");
        let gate = Some(SINGLE_NAMESPACE_GATE).filter(|_| target.has_single_namespace_gate);
        self.with("--kube-version", release)
            .with("--api-versions", stated(&apis))
            .with("--feature-gate", gate)
    }

    pub fn with(mut self, flag: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            // A value that starts with a dash would pass for the next flag.
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            self.0 += &format!(" {flag}{joint}{}", wording::word(value));
        }
        self
    }
}

pub fn stated(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').flat_map(str::split_whitespace)
}
