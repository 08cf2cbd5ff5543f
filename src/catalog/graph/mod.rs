//! The upgrade graph: building channels from bundles, reading a channel as OLM does, and settling
//! what of a package can be served.

mod link;
mod overlay;
mod path;
mod settle;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{HashMap, HashSet};

pub use link::{Linker, Member, Mode};
pub use overlay::overlay;
pub use path::{End, Installed, Resolver, Step};
pub use settle::{Draft, settle};
pub use view::{Node, Role, View};

use super::{Channel, Entry};

/// One channel's entries, indexed by name.
pub struct Graph<'a> {
    entries: &'a [Entry],
    by_name: HashMap<&'a str, &'a Entry>,
    skipped: HashSet<&'a str>,
}

impl Channel {
    pub fn graph(&self) -> Graph<'_> {
        Graph {
            entries: &self.entries,
            by_name: self
                .entries
                .iter()
                .map(|entry| (entry.name.as_str(), entry))
                .collect(),
            skipped: self
                .entries
                .iter()
                .flat_map(|entry| &entry.skips)
                .map(String::as_str)
                .collect(),
        }
    }
}

impl<'a> Graph<'a> {
    pub fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.by_name.get(name).copied()
    }

    pub fn is_skipped(&self, name: &str) -> bool {
        self.skipped.contains(name)
    }

    /// The entries that nobody replaces or skips. Versions and skipRange play no part.
    pub fn heads(&self) -> Vec<&'a Entry> {
        let replaced: HashSet<&str> = self
            .entries
            .iter()
            .map(|entry| entry.replaces.as_str())
            .collect();
        self.entries
            .iter()
            .filter(|entry| {
                !replaced.contains(entry.name.as_str()) && !self.is_skipped(&entry.name)
            })
            .collect()
    }

    /// The head of a served channel.
    pub fn head(&self) -> Option<&'a Entry> {
        match self.heads()[..] {
            [head] => Some(head),
            _ => None,
        }
    }

    /// OLM's upgrade targets: the head's replaces chain, head first, up to the first skipped entry.
    pub fn chain(&self) -> Vec<&'a Entry> {
        self.head()
            .map(|head| self.walk(head, |entry| !self.is_skipped(&entry.name)))
            .unwrap_or_default()
    }

    /// Follows `replaces` from `start` while `goes_on` allows, and never to an entry twice.
    fn walk(&self, start: &'a Entry, goes_on: impl Fn(&Entry) -> bool) -> Vec<&'a Entry> {
        let mut seen = HashSet::new();
        std::iter::successors(Some(start), |entry| {
            self.entry(&entry.replaces).filter(|next| goes_on(next))
        })
        .take_while(|entry| seen.insert(&entry.name))
        .collect()
    }

    /// Entries that lead back to themselves, in order, if there are any.
    fn cycle(&self) -> Vec<&'a Entry> {
        if self.head().is_some() {
            let mut chain = self.chain();
            let back = chain
                .last()
                .and_then(|last| chain.iter().position(|entry| entry.name == last.replaces));
            return back.map(|start| chain.split_off(start)).unwrap_or_default();
        }
        // With no head every entry has a successor, so following successors must come round.
        let successors: HashMap<&str, &Entry> = self
            .entries
            .iter()
            .flat_map(|entry| entry.predecessors().map(move |name| (name, entry)))
            .collect();
        let mut path: Vec<&Entry> = Vec::new();
        let mut places = HashMap::new();
        for entry in std::iter::successors(self.entries.first(), |entry| {
            successors.get(entry.name.as_str()).copied()
        }) {
            if let Some(start) = places.insert(&entry.name, path.len()) {
                return path.drain(start..).rev().collect();
            }
            path.push(entry);
        }
        Vec::new()
    }
}
