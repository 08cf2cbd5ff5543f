//! The flags and the messages that the commands with `--out DIR` share.

use std::path::Path;

use super::output;
use crate::{
    disk::{Destination, Report},
    wording,
};

#[derive(clap::Args, Clone, Copy)]
pub struct OutFlags {
    /// In --out, replace the files that this command writes. All others stay
    #[arg(long, requires = "out")]
    force: bool,
    /// In --out, remove what this command wrote before and does not write now
    #[arg(long, requires = "out")]
    prune: bool,
}

impl OutFlags {
    /// Checks the folder at once, so that a command does no work whose result it may not write.
    pub fn destination(self, path: &Path) -> anyhow::Result<Destination<'_>> {
        let destination = Destination {
            path,
            force: self.force,
            prune: self.prune,
        };
        destination.check()?;
        Ok(destination)
    }
}

/// Says what became of earlier output that was not written again.
pub fn tell(Report { removed, stale }: &Report) {
    for path in removed {
        output::say(output::printable(&format!("Removed {}", path.display())));
    }
    if !stale.is_empty() {
        let names = wording::list(stale.iter().map(|path| path.to_string_lossy()));
        output::warn(format_args!(
            "earlier output is still there, which --prune removes: {names}"
        ));
    }
}
