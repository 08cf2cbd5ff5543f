//! Problems as data. Readers, graph building, rules and `doctor` all yield the same [`Finding`].
//!
//! Nothing here knows what a catalog is, or how a finding is printed or stored.

mod code;
mod explanation;
mod fold;
mod gist;
mod origin;
mod since;

use std::fmt;

use serde::Serialize;

pub use self::{
    code::Code,
    fold::{Folded, fold},
    origin::{Origin, Span},
    since::only_new,
};

/// The message for a file that holds no document. It is the one stray file that harms no reader.
pub const EMPTY_FILE: &str = "this file is empty";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub line: usize,
    /// The line, shortened around the mark if it is very long.
    pub text: String,
    /// The bytes of `text` at fault.
    pub mark: std::ops::Range<usize>,
}

/// The Kubernetes object that a finding is about, in a bundle or in a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ObjectRef {
    pub kind: String,
    pub name: String,
    /// Only an object in a cluster has one.
    pub namespace: Option<String>,
}

impl ObjectRef {
    pub fn new(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            namespace: None,
        }
    }
}

/// A command that mends a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fix {
    /// One line for a POSIX shell.
    pub command: String,
    /// What it deletes or overwrites, if anything.
    pub destroys: Option<String>,
}

/// One problem. Its package, channel, bundle and object are set wherever they apply, so that a
/// program does not have to read them out of the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub package: Option<String>,
    pub channel: Option<String>,
    pub bundle: Option<String>,
    pub object: Option<ObjectRef>,
    /// Names the thing at fault and what follows from it.
    pub message: String,
    /// Says what to do.
    pub help: Option<String>,
    /// If there is one, `help` ends with its command.
    pub fix: Option<Box<Fix>>,
    pub origin: Option<Origin>,
    /// The reader of the file fills this in from `origin`, so that rules need no positions.
    pub excerpt: Option<Excerpt>,
    /// Whether something that the input offers is not served because of this error.
    pub left_out: bool,
    /// Whether opm would refuse the file-based catalog that olmcat renders.
    pub stops_opm: bool,
    /// Whether a rule of `check/` found it. Rules can run again on a stored package, unlike readers.
    pub by_rule: bool,
    /// Whether it is a warning or a note that matters only to a bundle which no cluster still
    /// installs or passes through. This is judged only along with the deep checks.
    pub is_about_old_bundle: bool,
}

impl Finding {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            package: None,
            channel: None,
            bundle: None,
            object: None,
            message: message.into(),
            help: None,
            fix: None,
            origin: None,
            excerpt: None,
            left_out: false,
            stops_opm: false,
            by_rule: false,
            is_about_old_bundle: false,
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
    pub fn fatal_to_opm(code: Code, message: impl Into<String>) -> Self {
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

    /// `advice` says what the command does, and what has to be done before it.
    pub fn fix(mut self, advice: impl AsRef<str>, fix: Fix) -> Self {
        let (advice, loss) = (
            advice.as_ref(),
            fix.destroys.as_deref().unwrap_or("nothing"),
        );
        self.help = Some(format!("{advice}. This destroys {loss}: {}", fix.command));
        self.fix = Some(fix.into());
        self
    }

    /// An origin without a file, such as that of a stored package's property, is ignored.
    pub fn at(mut self, origin: Origin) -> Self {
        self.origin = Some(origin).filter(|origin| !origin.file.is_empty());
        self
    }

    pub fn in_package(mut self, name: impl Into<String>) -> Self {
        self.package = Some(name.into());
        self
    }

    pub fn in_channel(mut self, name: impl Into<String>) -> Self {
        self.channel = Some(name.into());
        self
    }

    pub fn about(mut self, object: ObjectRef) -> Self {
        self.object = Some(object);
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
