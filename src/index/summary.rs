//! What to say about an index as a whole: how much it holds, and what it lacks.

use std::ops::AddAssign;

use serde::Serialize;

use super::{Index, Result};
use crate::{
    finding::{Code, Finding, Severity},
    wording,
};

/// How much is served, and how many findings there are. `index -o json` prints it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub packages: usize,
    pub channels: usize,
    pub bundles: usize,
    pub errors: usize,
    pub warnings: usize,
    /// The errors that left something out.
    pub losses: usize,
}

impl Totals {
    pub(super) fn of_findings(findings: &[Finding]) -> Self {
        let mut totals = Self::default();
        for finding in findings {
            totals.errors += usize::from(finding.is_error());
            totals.warnings += usize::from(finding.severity == Severity::Warning);
            totals.losses += usize::from(finding.left_out);
        }
        totals
    }

    /// Words what is served, such as `3 packages, 5 channels and 12 bundles`.
    pub fn contents(&self) -> String {
        wording::list([
            wording::count(self.packages, "package"),
            wording::count(self.channels, "channel"),
            wording::count(self.bundles, "bundle"),
        ])
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.packages += other.packages;
        self.channels += other.channels;
        self.bundles += other.bundles;
        self.errors += other.errors;
        self.warnings += other.warnings;
        self.losses += other.losses;
    }
}

impl Index {
    /// The findings that a command which serves or writes must show: what is left out, what is
    /// changed, and what is too large to install.
    pub fn findings_to_show(&self) -> Result<Vec<Finding>> {
        let mut findings = self.findings()?;
        findings.retain(|finding| match finding.code {
            _ if finding.left_out => true,
            Code::IgnoredFile | Code::EmptyCatalog => finding.severity == Severity::Warning,
            Code::TooLarge => true,
            _ => finding.code.is_change(),
        });
        Ok(findings)
    }
}
