//! Problems as data.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Code, Origin, Requirement};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// OLM or opm would refuse it, it could not work, or it strands users.
    Error,
    /// It works, though probably not as meant, or only opm would misread it.
    Warning,
    /// A matter of style.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// The source line that a finding points at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub line: usize,
    /// The line, shortened around the mark if it is very long.
    pub text: String,
    /// The bytes of `text` at fault.
    pub mark: std::ops::Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub package: Option<String>,
    pub bundle: Option<String>,
    /// Names the thing at fault and what follows from it.
    pub message: String,
    /// Says what to do.
    pub help: Option<String>,
    pub origin: Option<Origin>,
    /// Filled from `origin` by the reader of that file, so that rules need no positions.
    pub excerpt: Option<Excerpt>,
    /// Something that the input offers is not served because of this error.
    pub left_out: bool,
    /// opm would refuse the file-based catalog that olmcat renders.
    pub stops_opm: bool,
    /// Found by a rule that can run again on the stored package, not while reading.
    pub by_rule: bool,
}

/// Something that a package requires, and what to report if the catalog lacks it.
#[derive(Clone, Debug)]
pub struct Need {
    pub requirement: Requirement,
    pub finding: Finding,
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            package: None,
            bundle: None,
            message: message.into(),
            help: None,
            origin: None,
            excerpt: None,
            left_out: false,
            stops_opm: false,
            by_rule: false,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// An error that costs a file, bundle, channel or package.
    pub fn loss(code: Code, message: impl Into<String>) -> Self {
        Self {
            left_out: true,
            ..Self::error(code, message)
        }
    }

    /// An error that olmcat serves as it is, and that opm would refuse a whole catalog for.
    pub fn refusal(code: Code, message: impl Into<String>) -> Self {
        Self {
            stops_opm: true,
            ..Self::error(code, message)
        }
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message)
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn at(mut self, origin: Origin) -> Self {
        self.origin = Some(origin).filter(|origin| !origin.file.is_empty());
        self
    }

    pub fn in_package(mut self, name: impl Into<String>) -> Self {
        self.package = Some(name.into());
        self
    }

    pub fn in_bundle(mut self, name: impl Into<String>) -> Self {
        self.bundle = Some(name.into());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn file(&self) -> Option<&str> {
        self.origin.as_ref().map(|origin| &*origin.file)
    }

    pub fn line(&self) -> Option<usize> {
        self.excerpt.as_ref().map(|excerpt| excerpt.line)
    }
}

/// One line, for logs: `file:line: severity[code]: message`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file(), self.line()) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        write!(f, "{}[{}]: {}", self.severity, self.code, self.message)
    }
}
