//! Why a document cannot be read, and what to tell the user about it.

use super::{MAX_DOCUMENT_BYTES, oddity};
use crate::finding::{Code, Excerpt, Finding, Origin};

pub(super) const LFS_POINTER: &str = "this is a Git LFS pointer, not the file that it stands for";
pub(super) const ZERO_BYTES: &str = "this holds zero bytes where text should be";

/// The first fault in a document. It does not know its file until it becomes a finding.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {}: {message}", .at.line)]
pub struct Error {
    /// One of `syntax`, `limit-exceeded` and `unreadable`.
    pub code: Code,
    pub message: String,
    pub at: Excerpt,
}

impl Error {
    /// An error about a line whose text cannot be shown.
    pub(super) fn without_text(code: Code, message: String, line: usize) -> Self {
        let at = Excerpt {
            line,
            text: String::new(),
            mark: 0..0,
        };
        Self { code, message, at }
    }

    pub(super) fn too_large(line: usize) -> Self {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        let message = format!("this document is larger than {limit} MiB");
        Self::without_text(Code::LimitExceeded, message, line)
    }

    /// `cost` names what cannot be served because of the error, such as "this bundle".
    pub fn into_finding(self, file: Origin, cost: &str) -> Finding {
        let message = format!("{}, so {cost} is left out", self.message);
        let help = self.help();
        let finding = Finding::loss(self.code, message).help(help).at(file);
        Finding {
            excerpt: Some(self.at),
            ..finding
        }
    }

    fn help(&self) -> String {
        let help = match self.code {
            _ if self.message == LFS_POINTER => "run `git lfs pull`",
            _ if self.message == ZERO_BYTES => {
                "restore the file if a crash damaged it; if it is UTF-16, save it as UTF-8"
            }
            Code::Syntax => match oddity::invisible_in(&self.at.text) {
                Some(character) => return format!("this line holds {character}; type it again"),
                None => "correct the YAML or JSON at or just before this place",
            },
            Code::LimitExceeded => {
                "no real manifest comes near this limit; check how the file was made"
            }
            _ => "check that the file can be read",
        };
        help.to_owned()
    }
}
