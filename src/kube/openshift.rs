//! OpenShift releases, and the ranges of them that a bundle can be published for.

use std::{fmt, str::FromStr};

use super::KubeVersion;

/// An OpenShift release, from 4.1 on. It is held as a minor number of 4.x, because 5.0 is 4.23.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenShiftVersion(u16);

const FIRST_OF_5: u16 = 23;

/// A text is not an OpenShift version. The caller quotes the text, so the message does not.
#[derive(Debug, thiserror::Error)]
#[error("write an OpenShift version such as 4.20")]
pub struct OpenShiftVersionError;

impl OpenShiftVersion {
    /// The Kubernetes release that it is built on.
    pub fn kubernetes(self) -> KubeVersion {
        // OpenShift passed over Kubernetes 1.15.
        KubeVersion(u64::from(self.0) + if self.0 < 3 { 12 } else { 13 })
    }

    /// The release that is built on this Kubernetes.
    pub fn built_on(release: KubeVersion) -> Self {
        Self::last_before(KubeVersion(release.0.saturating_add(1)))
    }

    /// The last release whose Kubernetes is older than `release`.
    pub fn last_before(release: KubeVersion) -> Self {
        Self(u16::try_from(release.0.saturating_sub(14)).unwrap_or(u16::MAX))
    }
}

impl FromStr for OpenShiftVersion {
    type Err = OpenShiftVersionError;

    /// Also takes `v4.20`, and what `oc version` prints, such as `4.20.3`.
    fn from_str(text: &str) -> Result<Self, OpenShiftVersionError> {
        let mut numbers = text.strip_prefix('v').unwrap_or(text).split('.');
        let major = numbers.next();
        let minor = numbers.next().and_then(|minor| minor.parse::<u8>().ok());
        match (major, minor.map(u16::from)) {
            (Some("4"), Some(minor)) => Ok(Self(minor)),
            (Some("5"), Some(minor)) => Ok(Self(FIRST_OF_5 + minor)),
            _ => Err(OpenShiftVersionError),
        }
    }
}

impl fmt::Display for OpenShiftVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_sub(FIRST_OF_5) {
            Some(minor) => write!(f, "5.{minor}"),
            None => write!(f, "4.{}", self.0),
        }
    }
}

/// The value of a bundle's `com.redhat.openshift.versions` annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenShiftRange {
    pub first: OpenShiftVersion,
    /// Without one, the range holds every later release.
    pub last: Option<OpenShiftVersion>,
}

impl OpenShiftRange {
    pub fn contains(&self, release: OpenShiftVersion) -> bool {
        self.first <= release && self.last.is_none_or(|last| release <= last)
    }
}

impl FromStr for OpenShiftRange {
    type Err = OpenShiftVersionError;

    /// `v4.16` is that release and all later ones, `=v4.16` is it alone, and `v4.16-v4.18` is a span.
    /// The old form `v4.5,v4.6` starts at its lowest release, and has no end.
    fn from_str(text: &str) -> Result<Self, OpenShiftVersionError> {
        let parse = |text: &str| text.trim().parse::<OpenShiftVersion>();
        let (first, last) = if let Some(only) = text.trim().strip_prefix('=') {
            (parse(only)?, Some(parse(only)?))
        } else if let Some((first, last)) = text.split_once('-') {
            (parse(first)?, Some(parse(last)?))
        } else {
            let listed: Result<Vec<_>, _> = text.split(',').map(parse).collect();
            let lowest = listed?.into_iter().min();
            (lowest.ok_or(OpenShiftVersionError)?, None)
        };
        Ok(Self { first, last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> OpenShiftVersion {
        text.parse().unwrap()
    }

    #[test]
    fn each_release_knows_its_kubernetes() {
        let releases = ["4.2", "4.3", "v4.9", "4.20.3", "4.23", "5.0"];
        let built_on = releases.map(|text| version(text).kubernetes().0);
        assert_eq!(built_on, [14, 16, 22, 33, 36, 36]);
        let last_with_old_crds = OpenShiftVersion::last_before(KubeVersion(22));
        assert_eq!(last_with_old_crds.to_string(), "4.8");
        for text in ["1.34", "4", "4.x", "4.999", ""] {
            assert!(text.parse::<OpenShiftVersion>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_range_has_four_forms() {
        let held = |range: &str| {
            let range: OpenShiftRange = range.parse().unwrap();
            ["4.9", "4.10", "4.11", "5.1"].map(|text| range.contains(version(text)))
        };
        assert_eq!(held("v4.10"), [false, true, true, true]);
        assert_eq!(held("=v4.10"), [false, true, false, false]);
        assert_eq!(held("v4.9-v4.10"), [true, true, false, false]);
        assert_eq!(held("v4.11, v4.10"), [false, true, true, true]);
        assert!(">=v4.10".parse::<OpenShiftRange>().is_err());
    }
}
