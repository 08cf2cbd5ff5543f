//! A case, and the runner that checks it against the real binary.
//!
//! The input under `given` must give exactly the case's finding, with help, a line and a package,
//! and must exit with 1 if that is an error. The input under `but_not` must give no finding and
//! succeed. [`Case::times`], [`Case::beside`] and [`Case::without`] each change one of these demands.

use std::panic::Location;

use serde_json::{Value, json};

use super::step::Step;
use crate::support::{Desk, Outcome};

pub struct Case {
    severity: &'static str,
    code: &'static str,
    /// Where the case is written, for the report of a failure.
    place: &'static Location<'static>,
    shared_steps: Vec<Step>,
    faulty_steps: Vec<Step>,
    near_steps: Vec<Step>,
    count: usize,
    other_codes: Vec<&'static str>,
    required_fields: Vec<&'static str>,
}

impl Case {
    #[track_caller]
    pub fn error(code: &'static str) -> Self {
        Self::new("error", code)
    }

    #[track_caller]
    pub fn warning(code: &'static str) -> Self {
        Self::new("warning", code)
    }

    #[track_caller]
    pub fn note(code: &'static str) -> Self {
        Self::new("note", code)
    }

    #[track_caller]
    fn new(severity: &'static str, code: &'static str) -> Self {
        Self {
            severity,
            code,
            place: Location::caller(),
            shared_steps: Vec::new(),
            faulty_steps: Vec::new(),
            near_steps: Vec::new(),
            count: 1,
            other_codes: Vec::new(),
            required_fields: vec!["help", "line", "package"],
        }
    }

    /// Adds a step that both inputs start with.
    pub fn setup(mut self, step: Step) -> Self {
        self.shared_steps.push(step);
        self
    }

    /// Adds a step to the input that gives the finding.
    pub fn given(mut self, step: Step) -> Self {
        self.faulty_steps.push(step);
        self
    }

    /// Adds a step to the near input, which should differ from the other as little as it can.
    pub fn but_not(mut self, step: Step) -> Self {
        self.near_steps.push(step);
        self
    }

    /// Expects the finding this many times instead of once.
    pub fn times(mut self, count: usize) -> Self {
        self.count = count;
        self
    }

    /// Lets either input give findings of another code too.
    pub fn beside(mut self, code: &'static str) -> Self {
        self.other_codes.push(code);
        self
    }

    /// Lets the finding lack some of the fields `help`, `line` and `package`. Of these, only `help`
    /// is read from a finding that is shown as text.
    pub fn without(mut self, fields: &[&str]) -> Self {
        self.required_fields.retain(|field| !fields.contains(field));
        self
    }

    pub fn code(&self) -> &'static str {
        self.code
    }

    /// What `validate` finds in the faulty input, and where. The words are left out, because some
    /// come from the operating system. A case that names a command of its own gives nothing.
    pub fn placed_findings(&self) -> Vec<String> {
        let mut steps = self.shared_steps.iter().chain(&self.faulty_steps);
        if steps.any(|step| matches!(step, Step::Command(_))) {
            return Vec::new();
        }
        let fields = ["severity", "code", "package", "file", "line"];
        let place = |finding: &Value| fields.map(|field| finding[field].to_string()).join(" ");
        let found = findings(&self.run(&self.faulty_steps));
        found.iter().map(place).collect()
    }

    fn check(&self) -> Result<(), String> {
        if self.faulty_steps.is_empty() || self.near_steps.is_empty() {
            return Err("a case needs both `given` and `but_not`".to_owned());
        }
        let faulty = self.run(&self.faulty_steps);
        self.check_faulty(&faulty)
            .map_err(|problem| format!("`given` {problem}{}", transcript(&faulty)))?;
        let near = self.run(&self.near_steps);
        self.check_near(&near)
            .map_err(|problem| format!("`but_not` {problem}{}", transcript(&near)))
    }

    fn run(&self, own_steps: &[Step]) -> Outcome {
        let desk = Desk::new();
        let mut last_command = None;
        for step in self.shared_steps.iter().chain(own_steps) {
            match step {
                Step::Change(apply) => apply(&desk),
                Step::Command(command) => last_command = Some(command),
            }
        }
        match last_command {
            Some(command) => command(&desk),
            None => desk.run("validate c -o json"),
        }
    }

    fn check_faulty(&self, outcome: &Outcome) -> Result<(), String> {
        let mut found = findings(outcome);
        found.retain(|finding| !self.tolerates(finding));
        let is_expected =
            |finding: &Value| finding["severity"] == self.severity && finding["code"] == self.code;
        if found.len() != self.count || !found.iter().all(is_expected) {
            return Err(format!("must give {} of it, and no other", self.count));
        }
        for field in &self.required_fields {
            if found.iter().any(|finding| finding[field].is_null()) {
                return Err(format!("gives it without `{field}`"));
            }
        }
        if self.severity == "error" && outcome.code != Some(1) {
            return Err("must exit with 1".to_owned());
        }
        Ok(())
    }

    fn check_near(&self, outcome: &Outcome) -> Result<(), String> {
        let found = findings(outcome);
        if !found.iter().all(|finding| self.tolerates(finding)) {
            return Err("must give no finding".to_owned());
        }
        // A command that failed for some other reason gives no finding either.
        let has_error = found.iter().any(|finding| finding["severity"] == "error");
        if outcome.code != Some(0) && !has_error {
            return Err("must succeed".to_owned());
        }
        Ok(())
    }

    fn tolerates(&self, finding: &Value) -> bool {
        self.other_codes.iter().any(|code| finding["code"] == *code)
    }
}

/// Checks every case before it fails, so that one run shows all that is wrong.
pub fn check_all(cases: &[Case]) {
    let mut failures = Vec::new();
    for case in cases {
        if let Err(problem) = case.check() {
            let title = format!("{}: {} {}", case.place, case.severity, case.code);
            failures.push(format!("{title}: {problem}"));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// The findings that a command printed, in their JSON form.
fn findings(outcome: &Outcome) -> Vec<Value> {
    let report = serde_json::from_str::<Value>(&outcome.stdout).ok();
    if let Some(listed) = report.as_ref().and_then(|json| json["findings"].as_array()) {
        return listed.clone();
    }
    let mut found = Vec::new();
    for line in outcome.stdout.lines().chain(outcome.stderr.lines()) {
        if let Some((severity, code)) = heading(line) {
            found.push(json!({"severity": severity, "code": code}));
        } else if let Some(finding) = found.last_mut()
            && let Some(help) = line.trim_start().strip_prefix("= help: ")
        {
            finding["help"] = help.into();
        }
    }
    found
}

/// The severity and the code in a line such as `error[cycle]: ...`.
fn heading(line: &str) -> Option<(&str, &str)> {
    let (start, _) = line.split_once("]: ")?;
    let (severity, code) = start.split_once('[')?;
    matches!(severity, "error" | "warning" | "note").then_some((severity, code))
}

fn transcript(outcome: &Outcome) -> String {
    format!(
        ", but the exit code was {:?} and the output was:\n{}{}",
        outcome.code, outcome.stdout, outcome.stderr
    )
}
