//! Fetches remote repositories, and gives sources as they were at a revision, with the user's own `git`.
//!
//! In a repository of the user's, only plumbing commands run, on a temporary index, so it is left as it is. Unlike
//! `git archive`, they give all that a checkout would, whatever `export-ignore` says.

mod address;
mod checkout;
mod command;
mod fetch;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use self::command::Git;
pub use self::{
    address::{Address, InvalidAddress},
    checkout::Checkout,
};
use super::{Options, Spec, root::is_pipe};

/// Git's modes for the entries that are not plain files.
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a file or a folder, so git has no earlier state of it")]
    NotAPath(String),
    #[error("cannot run git; is it installed, and on the PATH?")]
    NoGit(#[source] io::Error),
    /// It holds what git wrote to stderr.
    #[error("git says: {0}{advice}", advice = advice_on(.0))]
    Refused(String),
    #[error("git made no progress for {0:?}; --network-timeout allows more")]
    Stalled(std::time::Duration),
    #[error("cannot make a folder in {parent}; name a writable one in TMPDIR")]
    NoRoom {
        parent: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("the repository has no folder or file {path:?} at {reference}")]
    NoSuchPath { path: String, reference: String },
    #[error(transparent)]
    Address(#[from] InvalidAddress),
    #[error("cannot find the git repository of {label}")]
    NoRepository { label: String, source: Box<Error> },
    #[error("the repository {top} has no commit `{name}`{}", how_to_fetch(*.is_shallow))]
    UnknownRevision {
        top: PathBuf,
        name: String,
        is_shallow: bool,
    },
    #[error("the submodule {0} is not checked out with the commit that it had then")]
    Submodule(PathBuf),
    #[error(transparent)]
    Source(#[from] super::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The way out of those failures of a fetch for which git names none.
fn advice_on(said: &str) -> &'static str {
    if said.contains("find remote ref") {
        "; write git+URL#REF:PATH, where REF is a branch (with no origin/), a tag or a whole commit hash"
    } else if said.contains("certificate") {
        "; git takes a private authority from GIT_SSL_CAINFO, and not from olmcat's flags"
    } else if said.contains("terminal prompts disabled") {
        "; give git a credential helper, or put a token into the URL"
    } else {
        ""
    }
}

fn how_to_fetch(is_shallow: bool) -> &'static str {
    if is_shallow {
        "; it is a shallow clone, so get its history with `git fetch --unshallow`, or another \
         branch with `git fetch --depth=1 origin BRANCH:refs/remotes/origin/BRANCH`; in GitHub \
         Actions, give actions/checkout `fetch-depth: 0`"
    } else {
        "; check the name, or run `git fetch`"
    }
}

/// Some sources, and the commit that one name stands for in each of their repositories.
pub struct Revision {
    sources: Vec<Source>,
    /// The commits, by the top folders of the work trees.
    commits: BTreeMap<PathBuf, String>,
    /// The sources that are remote repositories, each fetched at that name.
    remote: Vec<Address>,
}

struct Source {
    label: String,
    /// Its real path.
    path: PathBuf,
    /// The top folder of its work tree.
    top: PathBuf,
}

impl Revision {
    /// Looks `name` up for each source. Only a remote one is fetched already.
    pub fn find(specs: &[Spec], name: &str, options: &Options) -> Result<Self, Error> {
        let (mut sources, mut remote) = (Vec::new(), Vec::new());
        for spec in specs {
            match spec {
                Spec::Git(address) => {
                    let earlier = address.at(name)?.with_files(options);
                    remote.push(earlier.map_err(super::Error::git(address))?);
                }
                local => sources.push(Source::find(local)?),
            }
        }
        let mut commits = BTreeMap::new();
        for Source { top, .. } in &sources {
            if !commits.contains_key(top) {
                commits.insert(top.clone(), commit_named(top, name)?);
            }
        }
        Ok(Self {
            sources,
            commits,
            remote,
        })
    }

    /// Copies the sources, as they were then, into a temporary folder.
    pub fn check_out(&self, options: &Options) -> Result<Checkout, Error> {
        let mut checkout = Checkout::new()?;
        for (top, commit) in &self.commits {
            let own = self.sources.iter().filter(|source| source.top == *top);
            checkout.copy(top, commit, own.map(|source| source.path.clone()).collect())?;
        }
        for source in &self.sources {
            checkout.add_source(&source.label, &source.path);
        }
        for address in &self.remote {
            match address.fetched(options) {
                Err(Error::NoSuchPath { .. }) => checkout.absent.push(address.to_string()),
                outcome => checkout.specs.push(Spec::Git(outcome?)),
            }
        }
        Ok(checkout)
    }
}

impl Source {
    fn find(spec: &Spec) -> Result<Self, Error> {
        let label = spec.to_string();
        let path = match spec {
            Spec::Path(path) | Spec::Labelled { path, .. } if !is_pipe(path) => path.canonicalize(),
            _ => return Err(Error::NotAPath(label)),
        };
        let path = path.map_err(super::Error::unreadable(&label))?;
        match work_tree_of(&path) {
            Ok(top) => Ok(Self { label, path, top }),
            Err(cause @ Error::Refused(_)) => Err(Error::NoRepository {
                label,
                source: cause.into(),
            }),
            Err(other) => Err(other),
        }
    }
}

/// The top of the work tree whose history counts for `path`. For a path in a submodule, that is the
/// superproject if the user is working in it, since the revision's name is then one of theirs.
fn work_tree_of(path: &Path) -> Result<PathBuf, Error> {
    let folder = path.ancestors().find(|path| path.is_dir()).unwrap_or(path);
    let own = Git::at(folder).path(&["rev-parse", "--show-toplevel"])?;
    let here = std::env::current_dir()?;
    let mut top = own.clone();
    while !here.starts_with(&top) {
        top = Git::at(&top).path(&["rev-parse", "--show-superproject-working-tree"])?;
        if top.as_os_str().is_empty() {
            return Ok(own);
        }
    }
    Ok(top)
}

/// Gives the commit's hash, so that no other command has to be given the user's text.
fn commit_named(top: &Path, name: &str) -> Result<String, Error> {
    // No revision starts with a dash, and git would take one that does for an option.
    if !name.starts_with('-') {
        let commit = format!("{name}^{{commit}}");
        match Git::at(top).text(&["rev-parse", "--verify", "--quiet", &commit]) {
            Err(Error::Refused(_)) => {}
            outcome => return outcome,
        }
    }
    Err(Error::UnknownRevision {
        top: top.to_owned(),
        name: name.to_owned(),
        is_shallow: Git::at(top).text(&["rev-parse", "--is-shallow-repository"])? == "true",
    })
}
