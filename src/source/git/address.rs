//! Parses `git+URL[#REF[:PATH]]`, which names a folder or a file of a repository.

use std::{fmt, str::FromStr, sync::Arc};

use super::fetch::Fetched;

#[derive(Clone)]
pub struct Address {
    pub(super) url: String,
    /// A branch, a tag, a commit or `HEAD`.
    pub(super) reference: String,
    /// It has no slash at either end, and is empty for the whole repository.
    pub(super) path: String,
    /// The address as it was written, less any login in its URL.
    label: String,
    /// The files, once they have been fetched. They go with the last address that has them.
    pub(super) fetched: Option<Arc<Fetched>>,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidAddress {
    #[error("{0:?} is not a branch, a tag or a whole commit hash, and only those can be fetched")]
    Reference(String),
    #[error("the path {0:?} leaves the repository")]
    Path(String),
    #[error("git+ must be followed by a URL, such as https://HOST/REPOSITORY.git")]
    Url,
    #[error("a `/` or a `#` in a password must be written as %2F or %23")]
    Login,
}

impl Address {
    /// Whether `text` is meant as an address. A folder's name may start with `git+` too.
    pub fn is_one(text: &str) -> bool {
        let url = text.strip_prefix("git+");
        url.is_some_and(|url| {
            url.split('/')
                .next()
                .is_some_and(|start| start.contains(':'))
        })
    }

    /// The same files at another revision. It keeps the label, so that findings of the two can be paired.
    pub(super) fn at(&self, reference: &str) -> Result<Self, InvalidAddress> {
        Ok(Self {
            reference: checked_reference(reference)?,
            fetched: None,
            ..self.clone()
        })
    }

    /// A folder below this one, which findings call `label`. It shares what has been fetched.
    pub(in crate::source) fn below(&self, label: &str) -> Self {
        let rest = label.strip_prefix(&self.label).unwrap_or("");
        let path = format!("{}/{}", self.path, rest.trim_start_matches('/'));
        Self {
            path: path.trim_matches('/').to_owned(),
            label: label.to_owned(),
            ..self.clone()
        }
    }

    /// Takes the login of this URL out of a text, such as a message of git.
    pub(super) fn without_login(&self, text: &str) -> String {
        match login_in(&self.url) {
            Some(login) => text.replace(&format!("{login}@"), ""),
            None => text.to_owned(),
        }
    }
}

/// Over HTTP, even a user's name may be a token. Over SSH it is only an account.
fn login_in(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    (scheme != "ssh" || login.contains(':')).then_some(login)
}

/// Whether a URL starts like `USER:PASSWORD`, and its `@` comes only after a sign that ends the host.
fn has_split_login(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else {
        return false;
    };
    let host = rest.split(['/', '#']).next().unwrap_or(rest);
    let port = host.rsplit_once(':').map(|(_, port)| port);
    let is_no_port = port.is_some_and(|port| port.parse::<u16>().is_err());
    is_no_port && !host.contains(['@', '[']) && rest.contains('@')
}

/// Refuses what git would take for an option, a pattern or a refspec.
fn checked_reference(text: &str) -> Result<String, InvalidAddress> {
    let is_special = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    match text {
        "" => Ok("HEAD".to_owned()),
        _ if text.starts_with(['-', '+']) || text.contains(is_special) => {
            Err(InvalidAddress::Reference(text.to_owned()))
        }
        _ => Ok(text.to_owned()),
    }
}

impl FromStr for Address {
    type Err = InvalidAddress;

    fn from_str(text: &str) -> Result<Self, InvalidAddress> {
        let rest = text.strip_prefix("git+").ok_or(InvalidAddress::Url)?;
        if has_split_login(rest) {
            return Err(InvalidAddress::Login);
        }
        let (url, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (reference, path) = fragment.split_once(':').unwrap_or((fragment, ""));
        // `TRANSPORT::ADDRESS` names a program for git to run.
        let (start, rest) = url.split_once(':').ok_or(InvalidAddress::Url)?;
        let is_bare = rest.trim_matches('/').is_empty();
        if start.is_empty() || start.starts_with('-') || rest.starts_with(':') || is_bare {
            return Err(InvalidAddress::Url);
        }
        let parts = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part)));
        if parts.contains(&"..") {
            return Err(InvalidAddress::Path(path.to_owned()));
        }
        let mut address = Self {
            url: url.to_owned(),
            reference: checked_reference(reference)?,
            path: parts.join("/"),
            label: String::new(),
            fetched: None,
        };
        address.label = address.without_login(text);
        Ok(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        (&self.url, &self.reference, &self.path) == (&other.url, &other.reference, &other.path)
    }
}

impl Eq for Address {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_a_url_a_reference_and_a_path() {
        for (text, expected) in [
            ("https://h.test/r.git", "https://h.test/r.git HEAD "),
            ("file:///r#release/4.16", "file:///r release/4.16 "),
            ("ssh://git@h:22/r#v1:/a/./b/", "ssh://git@h:22/r v1 a/b"),
            ("git@h.test:o/r.git#:a:b", "git@h.test:o/r.git HEAD a:b"),
        ] {
            let text = format!("git+{text}");
            assert!(Address::is_one(&text));
            let found: Address = text.parse().unwrap();
            let parts = [&*found.url, &found.reference, &found.path];
            assert_eq!(parts.join(" "), expected);
            assert_eq!(found.to_string(), text);
        }
        assert!(!Address::is_one("git+notes/a:b"));
    }

    #[test]
    fn nothing_can_pass_for_an_option_or_a_program() {
        for text in [
            "--upload-pack=x:y",
            "ext::sh",
            "https://",
            "file:///r#--all",
            "file:///r#+main",
            "file:///r#a*",
            "file:///r#main:../up",
        ] {
            assert!(format!("git+{text}").parse::<Address>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_label_holds_no_login() {
        for login in ["token", "me:p@ss"] {
            let address: Address = format!("git+https://{login}@h/r#a@b").parse().unwrap();
            assert_eq!(address.to_string(), "git+https://h/r#a@b");
        }
    }
}
