//! The upgrade graph: building channels from bundles, reading a channel as OLM does, and settling
//! what of a package can be served.
//!
//! An *entry* is a bundle's place in a channel. The *head* is the entry that no other replaces or
//! skips. The *chain* is what one reaches from the head by following `replaces`, and OLM upgrades
//! only to entries on it. An entry is *stranded* if no upgrade leads from it to the head.

mod choices;
mod link;
mod overlay;
mod path;
mod settle;
mod settle_channel;
#[cfg(test)]
mod tests;
mod view;

use std::{
    collections::{HashMap, HashSet},
    iter,
};

pub use choices::{Choice, Choices, as_olm_v1_reads};
pub use link::{Linker, Member, Mode};
pub use overlay::overlay;
pub use path::{End, Installed, Step, Upgrades, why_stuck};
pub use settle::{Draft, entry_names, settle};
pub use view::{Node, Role, View};

use super::{Channel, Entry};

/// One channel's entries, indexed by name.
pub struct Graph<'a> {
    entries: &'a [Entry],
    by_name: HashMap<&'a str, &'a Entry>,
    skipped: HashSet<&'a str>,
}

impl Channel {
    /// Indexes the entries anew on each call, so keep the result to look up many names.
    pub fn graph(&self) -> Graph<'_> {
        let entries = &self.entries;
        let by_name = entries.iter().map(|entry| (entry.name.as_str(), entry));
        let skipped = entries.iter().flat_map(|entry| &entry.skips);
        Graph {
            entries,
            by_name: by_name.collect(),
            skipped: skipped.map(String::as_str).collect(),
        }
    }
}

impl<'a> Graph<'a> {
    /// If the channel lists a name more than once, this finds the last entry.
    pub fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.by_name.get(name).copied()
    }

    /// Whether any entry has the name in its `skips`. A skipRange does not count.
    pub fn is_skipped(&self, name: &str) -> bool {
        self.skipped.contains(name)
    }

    /// The entries that no other replaces or skips. Versions and skipRange play no part.
    pub fn heads(&self) -> Vec<&'a Entry> {
        let entries = self.entries.iter();
        let replaced: HashSet<&str> = entries.clone().map(|entry| &*entry.replaces).collect();
        let is_head = |name: &str| !replaced.contains(name) && !self.is_skipped(name);
        entries.filter(|entry| is_head(&entry.name)).collect()
    }

    /// The head, if there is exactly one. Every channel that is served has one.
    pub fn head(&self) -> Option<&'a Entry> {
        match self.heads()[..] {
            [head] => Some(head),
            _ => None,
        }
    }

    /// The head, then what each replaces, until an entry is skipped. It is empty unless there is
    /// exactly one head.
    pub fn chain(&self) -> Vec<&'a Entry> {
        match self.head() {
            Some(head) => self.walk(head, |entry| !self.is_skipped(&entry.name)),
            None => Vec::new(),
        }
    }

    /// The entries that OLM chooses among, with the head first. They are those of the chain, but
    /// where opm stops at a skipped entry, OLM passes over it and goes on.
    pub fn targets(&self) -> Vec<&'a Entry> {
        let mut entries = self
            .head()
            .map_or_else(Vec::new, |head| self.walk(head, |_| true));
        entries.retain(|entry| !self.is_skipped(&entry.name));
        entries
    }

    /// Follows `replaces` from `start` to each entry that `may_enter` allows, but to none twice.
    fn walk(&self, start: &'a Entry, may_enter: impl Fn(&Entry) -> bool) -> Vec<&'a Entry> {
        let replaced = |entry: &&Entry| self.entry(&entry.replaces).filter(|next| may_enter(next));
        let mut seen = HashSet::new();
        iter::successors(Some(start), replaced)
            .take_while(|entry| seen.insert(&entry.name))
            .collect()
    }

    /// Entries that each replace or skip the next, and the last the first. It is empty if there is
    /// no such cycle. The channel must not have several heads.
    fn cycle(&self) -> Vec<&'a Entry> {
        if self.head().is_some() {
            self.cycle_at_end_of_chain()
        } else {
            self.cycle_without_head()
        }
    }

    fn cycle_at_end_of_chain(&self) -> Vec<&'a Entry> {
        let mut chain = self.chain();
        let Some(last) = chain.last() else {
            return Vec::new();
        };
        match chain.iter().position(|entry| entry.name == last.replaces) {
            Some(start) => chain.split_off(start),
            None => Vec::new(),
        }
    }

    /// With no head every entry has a successor, so following successors must come round.
    fn cycle_without_head(&self) -> Vec<&'a Entry> {
        let mut successors: HashMap<&str, &Entry> = HashMap::new();
        for entry in self.entries {
            successors.extend(entry.predecessors().map(|name| (name, entry)));
        }
        let successor = |entry: &&Entry| successors.get(entry.name.as_str()).copied();
        let mut path: Vec<&Entry> = Vec::new();
        let mut places_in_path = HashMap::new();
        for entry in iter::successors(self.entries.first(), successor) {
            if let Some(start) = places_in_path.insert(&entry.name, path.len()) {
                return path.drain(start..).rev().collect();
            }
            path.push(entry);
        }
        Vec::new()
    }
}
