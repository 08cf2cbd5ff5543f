//! Decides when to stop waiting for an install.

use std::time::{Duration, Instant};

use crate::finding::{Code, Finding};

/// OLM passes through faulty states on its way, so an error counts only once it has lasted so long.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// A catalog cannot be reached until its pod has started, which takes longer.
const CATALOG_SETTLING_TIME: Duration = Duration::from_secs(45);

pub struct Vigil {
    timeout: Duration,
    started_at: Instant,
    last_without_errors: Instant,
}

impl Vigil {
    pub fn new(timeout: Duration) -> Self {
        let now = Instant::now();
        Self {
            timeout,
            started_at: now,
            last_without_errors: now,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started_at.elapsed()
    }

    /// Takes the findings of the latest look, and gives them back if an error has lasted or the time
    /// is up. They then hold an error, which comes from `timed_out` if there is no other.
    pub fn verdict(
        &mut self,
        mut findings: Vec<Finding>,
        timed_out: impl FnOnce() -> Finding,
    ) -> Option<Vec<Finding>> {
        let errors = findings.iter().filter(|finding| finding.is_error());
        match errors.map(settling_time).min() {
            Some(time) if self.last_without_errors.elapsed() > time => return Some(findings),
            Some(_) => {}
            None => self.last_without_errors = Instant::now(),
        }
        if self.elapsed() <= self.timeout {
            return None;
        }
        if !findings.iter().any(Finding::is_error) {
            findings.push(timed_out());
        }
        Some(findings)
    }
}

fn settling_time(finding: &Finding) -> Duration {
    match finding.code {
        Code::CatalogUnreachable => CATALOG_SETTLING_TIME,
        _ => SETTLING_TIME,
    }
}
