//! `--out DIR`: written aside, and moved in only once it is whole.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use tempfile::TempDir;

pub struct OutDir {
    path: PathBuf,
    staging: TempDir,
}

impl OutDir {
    /// Fails early for a folder that is in use.
    pub fn check(path: &Path, force: bool) -> anyhow::Result<()> {
        ensure!(
            path.is_dir() || !path.exists(),
            "{} is not a folder",
            path.display()
        );
        let is_taken = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
        ensure!(
            force || !is_taken,
            "{} is not empty, so nothing was written; --force replaces what was written there before",
            path.display()
        );
        Ok(())
    }

    pub fn new(path: &Path) -> anyhow::Result<Self> {
        let absolute = std::path::absolute(path)?;
        // A rename cannot cross file systems.
        let near = absolute
            .ancestors()
            .find(|folder| folder.is_dir())
            .unwrap_or(&absolute);
        let staging = tempfile::Builder::new()
            .prefix(".olmcat")
            .tempdir_in(near)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            staging,
        })
    }

    pub fn staging(&self) -> &Path {
        self.staging.path()
    }

    pub fn write_all(
        path: &Path,
        files: &[(String, String)],
        is_stale: impl Fn(&Path) -> bool,
    ) -> anyhow::Result<()> {
        let out = Self::new(path)?;
        for (name, text) in files {
            let file = out.staging().join(name);
            let written = fs::create_dir_all(file.parent().unwrap_or(&file))
                .and_then(|()| fs::write(&file, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        out.commit(is_stale)
    }

    /// Replaces what has the same name, and removes what `is_stale` picks. All else stays.
    pub fn commit(self, is_stale: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        let commit = || {
            fs::create_dir_all(&self.path)?;
            let new: Vec<_> = fs::read_dir(self.staging())?
                .map(|entry| Ok(entry?.file_name()))
                .collect::<std::io::Result<_>>()?;
            let replaced = tempfile::tempdir_in(self.staging())?;
            for old in fs::read_dir(&self.path)?.collect::<Result<Vec<_>, _>>()? {
                if new.contains(&old.file_name())
                    || old.path() != self.staging() && is_stale(&old.path())
                {
                    fs::rename(old.path(), replaced.path().join(old.file_name()))?;
                }
            }
            new.iter()
                .try_for_each(|name| fs::rename(self.staging().join(name), self.path.join(name)))
        };
        commit().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
