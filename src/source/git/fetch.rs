//! Fetches one commit of a remote repository, with the user's own `git`, so that their logins work.
//!
//! Each fetch starts from an empty repository. So a force-push needs no care, nothing piles up, and the
//! files never change under a reader.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err as fs;

use super::{Address, Error, Git, LINK, SUBMODULE};
use crate::{
    disk::Staging,
    finding::{Code, Finding, Origin},
    source::Options,
};

/// The folders for the repository and for its files. Since they lie apart, no link can reach the first.
const REPOSITORY: &str = "repository";
const TREE: &str = "tree";

/// The files of one commit, in a temporary folder that goes when this is dropped.
pub struct Fetched {
    folder: Staging,
    /// The hash that the reference stood for. For an annotated tag, it is that of the tag.
    object: String,
    /// What is not read, by its path in the repository.
    omissions: Vec<(PathBuf, Finding)>,
}

/// A link or a submodule of the commit.
struct Special {
    is_link: bool,
    path: PathBuf,
}

impl Address {
    /// Gives this address with its files, which are fetched unless it has them already.
    pub(in crate::source) fn fetched(&self, options: &Options) -> Result<Self, Error> {
        let address = self.clone().with_files(options)?;
        if !address.local_path().is_some_and(|path| path.exists()) {
            return Err(Error::NoSuchPath {
                path: self.path.clone(),
                reference: self.reference.clone(),
            });
        }
        Ok(address)
    }

    /// As [`Address::fetched`], but the commit need not have its path.
    pub(super) fn with_files(mut self, options: &Options) -> Result<Self, Error> {
        if self.fetched.is_none() {
            self.fetched = Some(Arc::new(self.fetch(options)?));
        }
        Ok(self)
    }

    /// The same address without its files, so that it is fetched anew.
    pub(in crate::source) fn unfetched(&self) -> Self {
        let mut address = self.clone();
        address.fetched = None;
        address
    }

    /// Where its files lie on this machine.
    pub(in crate::source) fn local_path(&self) -> Option<PathBuf> {
        let mut path = self.fetched.as_ref()?.folder.root().join(TREE);
        path.extend(Path::new(&self.path));
        Some(path)
    }

    /// The hash that has been fetched.
    pub(in crate::source) fn revision(&self) -> &str {
        self.fetched.as_ref().map_or("", |fetched| &fetched.object)
    }

    /// The findings about what lies at or below its path, and is not read.
    pub(in crate::source) fn omissions(&self) -> Vec<Finding> {
        let all = self.fetched.iter().flat_map(|fetched| &fetched.omissions);
        let placed = all.filter_map(|(path, finding)| {
            let label = Path::new(&self.to_string()).join(path.strip_prefix(&self.path).ok()?);
            Some(finding.clone().at(Origin::file(&*label.to_string_lossy())))
        });
        placed.collect()
    }

    /// Whether its reference has come to stand for another commit than was fetched.
    pub(in crate::source) fn has_moved(&self, options: &Options) -> Result<bool, Error> {
        let Some(fetched) = &self.fetched else {
            return Ok(true);
        };
        let name = &self.reference;
        if fetched.object.eq_ignore_ascii_case(name) {
            return Ok(false);
        }
        // The first version of the protocol lists the references in one request, and the second in two.
        let args = ["-c", "protocol.version=0", "ls-remote", "origin", name];
        let listing = self.run(&fetched.folder, options, &args)?;
        let listing = String::from_utf8_lossy(&listing);
        // This is the order in which git tries a short name.
        let mut prefixes = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].into_iter();
        let now = prefixes.find_map(|prefix| {
            let end = format!("\t{prefix}{name}");
            listing.lines().find_map(|line| line.strip_suffix(&end))
        });
        Ok(now != Some(&fetched.object))
    }

    fn run(&self, folder: &Staging, options: &Options, args: &[&str]) -> Result<Vec<u8>, Error> {
        let root = folder.root();
        let mut git = Git::on(&root.join(REPOSITORY), &root.join(TREE));
        if !options.may_prompt {
            git = git.unattended(&root, options.registry.silence());
        }
        git.run(args).map_err(|error| match error {
            Error::Refused(said) => Error::Refused(self.without_login(&said)),
            other => other,
        })
    }

    fn fetch(&self, options: &Options) -> Result<Fetched, Error> {
        let parent = fs::canonicalize(std::env::temp_dir())?;
        let folder = Staging::inside(&parent).map_err(|cause| Error::NoRoom { parent, cause })?;
        let (repository, tree) = (folder.root().join(REPOSITORY), folder.root().join(TREE));
        fs::create_dir(&tree)?;
        let git = |args: &[&str]| self.run(&folder, options, args);
        git(&["init", "--quiet", "--template="])?;
        git(&["remote", "add", "--", "origin", &self.url])?;
        let mut fetch = vec!["fetch", "--quiet", "--depth=1", "--no-tags"];
        // The contents of files then come with the checkout, which asks only for those that it needs.
        fetch.extend((!self.path.is_empty()).then_some("--filter=blob:none"));
        git(&[&fetch[..], &["origin", &self.reference]].concat())?;
        let object = git(&["rev-parse", "--verify", "FETCH_HEAD"])?;
        let object = String::from_utf8_lossy(&object).into_owned();

        let specials = specials_in(&git(&["ls-tree", "-r", "-z", "--full-tree", &object])?);
        let wanted = Path::new(&self.path);
        let is_met = |one: &Special| one.path.starts_with(wanted) || wanted.starts_with(&one.path);
        // A link may lead anywhere in the repository, so with one all files are needed.
        let has_link = specials.iter().any(|one| one.is_link && is_met(one));
        let is_sparse = !self.path.is_empty() && !has_link;
        fs::create_dir_all(repository.join("info"))?;
        fs::write(
            repository.join("info/sparse-checkout"),
            pattern_for(&self.path),
        )?;
        let sparse = format!("core.sparseCheckout={is_sparse}");
        git(&["-c", &sparse, "read-tree", "-m", "-u", &object])?;
        fs::remove_dir_all(repository.join("objects/pack"))?;

        let mut omissions = Vec::new();
        for Special { is_link, path } in specials {
            let finding = match is_link {
                true => confine(&tree.join(&path), &tree)?,
                false => Some(unread_submodule()),
            };
            omissions.extend(finding.map(|finding| (path, finding)));
        }
        Ok(Fetched {
            folder,
            object,
            omissions,
        })
    }
}

/// Parses the output of `git ls-tree -r -z`, whose records are `MODE TYPE HASH\tNAME`.
fn specials_in(listing: &[u8]) -> Vec<Special> {
    let parse = |record: &[u8]| {
        let is_link = record.starts_with(LINK.as_bytes());
        let name = record.splitn(2, |byte| *byte == b'\t').nth(1)?;
        (is_link || record.starts_with(SUBMODULE.as_bytes())).then(|| Special {
            is_link,
            path: OsStr::from_bytes(name).into(),
        })
    };
    listing.split(|byte| *byte == 0).filter_map(parse).collect()
}

/// A line in gitignore's syntax that stands for just this path.
fn pattern_for(path: &str) -> String {
    let mut pattern = String::from("/");
    for character in path.chars() {
        pattern.extend(" *?[\\".contains(character).then_some('\\'));
        pattern.push(character);
    }
    pattern + "\n"
}

/// Breaks a link unless it leads to a file of the commit. Whoever can push to the repository could
/// otherwise have a file of this machine served, or quoted in a finding.
fn confine(link: &Path, tree: &Path) -> Result<Option<Finding>, Error> {
    if !link.is_symlink() || link.canonicalize().is_ok_and(|real| real.starts_with(tree)) {
        return Ok(None);
    }
    let target = fs::read_link(link)?;
    fs::remove_file(link)?;
    // A link that is still there, and broken, costs its bundle, so that half an operator is not served.
    fs::os::unix::fs::symlink(tree.with_file_name("nothing"), link)?;
    let message = format!(
        "this link leads to {}, which is not in the repository, so it is not followed",
        target.display()
    );
    let finding = Finding::warning(Code::OutsideLink, message);
    Ok(Some(finding.help("commit the file itself")))
}

fn unread_submodule() -> Finding {
    Finding::warning(
        Code::IgnoredFile,
        "this is a submodule, which is not fetched",
    )
    .help("if it holds content, give its repository as a source of its own")
}
