//! Bundle versions and their order.

use std::cmp::Ordering;

pub use semver::Version;

/// Parses a version as people type it, with or without a leading `v`.
pub fn typed_version(text: &str) -> Option<Version> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

/// The place of a bundle among those of its package. Ranks compare by SemVer precedence, then by
/// release, then by build metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank {
    pub version: Version,
    /// A bundle that has none ranks below those that have one.
    release: Option<semver::Prerelease>,
}

impl Rank {
    /// A `release` that is empty, or is not a valid SemVer pre-release, counts as none.
    pub fn new(version: &Version, release: &str) -> Self {
        let release = semver::Prerelease::new(release)
            .ok()
            .filter(|release| !release.is_empty());
        Self {
            version: version.clone(),
            release,
        }
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        let precedence = self.version.cmp_precedence(&other.version);
        precedence
            .then_with(|| self.release.cmp(&other.release))
            .then_with(|| self.version.build.cmp(&other.version.build))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn release_orders_after_version_and_before_build() {
        let ranks = [
            ("1.0.0-rc.2", "9"),
            ("1.0.0", ""),
            ("1.0.0+2", ""),
            ("1.0.0+10", ""),
            ("1.0.0", "2"),
            ("1.0.0", "10"),
        ]
        .map(|(version, release)| Rank::new(&version.parse().unwrap(), release));
        assert!(ranks.windows(2).all(|pair| pair[0] < pair[1]));
    }
}
