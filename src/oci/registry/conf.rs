//! Reads podman's `registries.conf`, which says where an image is pulled from, and whether it may be.
//!
//! Short names and search registries are passed over, as skopeo does: a name with no host is on Docker Hub.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
};

use oci_spec::distribution::Reference;
use serde::Deserialize;
use toml::Spanned;

use crate::oci::options::{path_variable, settings_folders};

#[derive(Debug, thiserror::Error)]
pub enum ConfError {
    /// The cause names the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{place}: {message}")]
    Invalid { place: String, message: String },
    #[error("{prefix} is blocked by {place}")]
    Blocked { prefix: String, place: String },
}

/// One place from which an image can be had.
#[derive(Debug)]
pub struct Endpoint {
    /// The name that the image has there.
    pub reference: Reference,
    /// It may have any certificate, or no TLS at all.
    pub is_insecure: bool,
    pub is_mirror: bool,
}

/// All the files, merged.
#[derive(Default)]
pub struct Conf {
    /// Each table by its prefix, with the `FILE:LINE` where it starts.
    tables: BTreeMap<String, (Table, String)>,
    /// The credential helpers to ask, in order.
    pub helpers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    registry: Vec<Spanned<Table>>,
    credential_helpers: Option<Vec<String>>,
    registries: FirstFormat,
}

/// The lists of the format that came before `[[registry]]`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FirstFormat {
    insecure: Names,
    block: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    registries: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Table {
    prefix: String,
    location: String,
    insecure: bool,
    blocked: bool,
    mirror: Vec<Mirror>,
    mirror_by_digest_only: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Mirror {
    location: String,
    #[serde(default)]
    insecure: bool,
    #[serde(default)]
    pull_from_mirror: Pulls,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Pulls {
    #[default]
    #[serde(alias = "")]
    All,
    DigestOnly,
    TagOnly,
}

impl Conf {
    /// Reads the main file, and then the drop-ins in the order of their names.
    pub fn read() -> Result<Self, ConfError> {
        let folders = settings_folders();
        let mut usual = folders.iter().map(|folder| folder.join("registries.conf"));
        let main = path_variable("CONTAINERS_REGISTRIES_CONF")
            .or_else(|| path_variable("REGISTRIES_CONFIG_PATH"))
            .or_else(|| usual.find(|file| file.exists()));
        let mut conf = Self::default();
        for file in main.into_iter().chain(drop_ins(&folders)) {
            conf.add(&fs_err::read_to_string(&file)?, &file)?;
        }
        Ok(conf)
    }

    /// A table replaces one of an earlier file that has its prefix. Within one file, the first counts.
    fn add(&mut self, text: &str, path: &Path) -> Result<(), ConfError> {
        let place = |offset: usize| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n');
            format!("{}:{}", path.display(), line.count() + 1)
        };
        let file: File = toml::from_str(text).map_err(|error| ConfError::Invalid {
            place: place(error.span().map_or(0, |span| span.start)),
            message: error.message().to_owned(),
        })?;
        let tables = file.registry.into_iter().chain(file.registries.tables());
        for table in tables.rev() {
            let place = place(table.span().start);
            match table.into_inner().settled() {
                Ok(table) => self.tables.insert(table.prefix.clone(), (table, place)),
                Err(message) => return Err(ConfError::Invalid { place, message }),
            };
        }
        if let Some(helpers) = file.credential_helpers {
            self.helpers = helpers;
        }
        Ok(())
    }

    /// The table with the longest prefix that fits, its place, and what follows that prefix in `name`.
    fn table_for<'a>(&self, name: &'a str) -> Option<(&Table, &str, &'a str)> {
        let fitting = self.tables.values().filter_map(|(table, place)| {
            Some((table, place.as_str(), after_prefix(name, &table.prefix)?))
        });
        fitting.max_by_key(|(table, ..)| table.prefix.len())
    }

    /// Where a push goes. It knows no mirror and no other location.
    pub fn to_push(&self, reference: &Reference) -> Result<Endpoint, ConfError> {
        let name = reference.whole();
        let found = self.table_for(&name);
        if let Some((table, place, _)) = found {
            table.refuse_if_blocked(place)?;
        }
        Ok(Endpoint {
            reference: reference.clone(),
            is_insecure: found.is_some_and(|(table, ..)| table.insecure),
            is_mirror: false,
        })
    }

    /// Where to look for an image, in order: the mirrors, and then the registry itself. A registry that
    /// is blocked is still pulled from its mirrors, which is how OpenShift says `NeverContactSource`.
    pub fn to_pull(&self, reference: &Reference) -> Result<Vec<Endpoint>, ConfError> {
        let name = reference.whole();
        let Some((table, place, rest)) = self.table_for(&name) else {
            return Ok(vec![self.to_push(reference)?]);
        };
        let has_digest = reference.digest().is_some();
        let is_used = |mirror: &&Mirror| match mirror.pull_from_mirror {
            Pulls::All => has_digest || !table.mirror_by_digest_only,
            Pulls::DigestOnly => has_digest,
            Pulls::TagOnly => !has_digest,
        };
        let mirrors = table.mirror.iter().filter(is_used);
        let mut locations = Vec::from_iter(mirrors.map(|one| (&one.location, one.insecure, true)));
        let mut refusal = table.refuse_if_blocked(place).err();
        if refusal.is_none() {
            locations.push((&table.location, table.insecure, false));
        }
        let mut endpoints = Vec::new();
        for (location, is_insecure, is_mirror) in locations {
            let renamed = match location.as_str() {
                "" => name.clone(),
                location => format!("{}{rest}", location.trim_end_matches('/')),
            };
            let reference = parse_whole(&renamed).ok_or_else(|| ConfError::Invalid {
                place: place.to_owned(),
                message: format!("it turns {name} into {renamed:?}, which is no whole image name"),
            })?;
            match self.to_push(&reference) {
                Ok(_) => endpoints.push(Endpoint {
                    reference,
                    is_insecure,
                    is_mirror,
                }),
                Err(blocked) => refusal = Some(blocked),
            }
        }
        refusal
            .filter(|_| endpoints.is_empty())
            .map_or(Ok(endpoints), Err)
    }
}

/// A name that lacks its host is refused, so that a slip in a location sends no request to Docker Hub.
fn parse_whole(name: &str) -> Option<Reference> {
    let reference: Reference = name.parse().ok()?;
    let (host, _) = name.split_once('/')?;
    let is_hub = reference.registry() == "docker.io";
    (!is_hub || host.ends_with("docker.io")).then_some(reference)
}

/// Of two drop-ins with one name, that of the earlier folder counts.
fn drop_ins(folders: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let mut files: BTreeMap<OsString, PathBuf> = BTreeMap::new();
    for folder in folders {
        let entries = folder.join("registries.conf.d").read_dir();
        for entry in entries.into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|end| end == "conf") && path.is_file() {
                files.entry(entry.file_name()).or_insert(path);
            }
        }
    }
    files.into_values()
}

/// What follows `prefix` in `name`. As in podman, a prefix with no port fits every port of its host.
fn after_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = match prefix.strip_prefix('*') {
        Some(domain) => {
            let (host, rest) = name.split_at(name.find([':', '/'])?);
            host.ends_with(domain).then_some(rest)?
        }
        None => name.strip_prefix(prefix)?,
    };
    (rest.is_empty() || rest.starts_with([':', '/', '@'])).then_some(rest)
}

impl FirstFormat {
    fn tables(self) -> Vec<Spanned<Table>> {
        let blocked = self.block.registries.into_iter().map(|name| (name, true));
        let insecure = self.insecure.registries.into_iter();
        let table = |(name, blocked): (Spanned<String>, bool)| {
            let table = Table {
                location: name.get_ref().clone(),
                insecure: !blocked,
                blocked,
                ..Table::default()
            };
            Spanned::new(name.span(), table)
        };
        let names = blocked.chain(insecure.map(|name| (name, false)));
        names.map(table).collect()
    }
}

impl Table {
    /// Gives it its prefix, or says why podman would refuse it.
    fn settled(mut self) -> Result<Self, String> {
        if self.prefix.is_empty() {
            self.prefix.clone_from(&self.location);
        }
        self.prefix = self.prefix.trim_end_matches('/').to_owned();
        let mirrors = self.mirror.iter().map(|mirror| &mirror.location);
        let own = [&self.prefix, &self.location];
        if let Some(url) = mirrors.clone().chain(own).find(|name| name.contains("://")) {
            return Err(format!(
                "write {url:?} without its scheme; `insecure = true` allows plain HTTP"
            ));
        }
        if self.prefix.is_empty() || mirrors.into_iter().any(String::is_empty) {
            return Err("each registry and each mirror needs a location".to_owned());
        }
        let domain = self.prefix.strip_prefix("*.");
        if domain.map_or(self.prefix.contains('*'), |domain| {
            domain.contains(['*', '/', ':', '@'])
        }) {
            return Err("a prefix with a wildcard has the form *.example.com".to_owned());
        }
        Ok(self)
    }

    fn refuse_if_blocked(&self, place: &str) -> Result<(), ConfError> {
        if !self.blocked {
            return Ok(());
        }
        Err(ConfError::Blocked {
            prefix: self.prefix.clone(),
            place: place.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The endpoints, each with `!` if it is insecure, or else the error.
    fn pulls(files: &[&str], image: &str) -> String {
        let mut conf = Conf::default();
        let mut added = files.iter().map(|text| conf.add(text, Path::new("f")));
        let read = added.try_for_each(|outcome| outcome);
        let endpoints = match read.and_then(|()| conf.to_pull(&image.parse().unwrap())) {
            Ok(endpoints) => endpoints,
            Err(error) => return error.to_string(),
        };
        let show = |one: &Endpoint| one.reference.whole() + if one.is_insecure { "!" } else { "" };
        Vec::from_iter(endpoints.iter().map(show)).join(" ")
    }

    #[test]
    fn the_longest_prefix_counts_and_ends_at_a_boundary() {
        let text = r#"
            [[registry]]
            location = "a.test"
            mirror = [{location = "m.test/all/", insecure = true}]
            [[registry]]
            prefix = "a.test/team"
            location = "b.test/moved"
            [[registry]]
            prefix = "*.corp.test"
            insecure = true
            mirror = [{location = "m.test"}]
            [[registry]]
            location = "docker.io"
            mirror = [{location = "m.test/hub"}]
        "#;
        for (image, expected) in [
            ("a.test/x:1", "m.test/all/x:1! a.test/x:1"),
            ("a.test/team/x:1", "b.test/moved/x:1"),
            ("a.test/teams:1", "m.test/all/teams:1! a.test/teams:1"),
            ("a.test.example/x:1", "a.test.example/x:1"),
            ("r.eu.corp.test/x:1", "m.test/x:1 r.eu.corp.test/x:1!"),
            ("corp.test/x:1", "corp.test/x:1"),
            (
                "x",
                "m.test/hub/library/x:latest docker.io/library/x:latest",
            ),
        ] {
            assert_eq!(pulls(&[text], image), expected);
        }
    }

    #[test]
    fn a_mirror_may_serve_only_digests_or_only_tags() {
        let each = r#"
            [[registry]]
            location = "a.test"
            blocked = true
            mirror = [{location = "d.test", pull-from-mirror = "digest-only"},
                      {location = "t.test", pull-from-mirror = "tag-only"}]
        "#;
        let all = "[[registry]]\nlocation = 'a.test'\nblocked = true\nmirror-by-digest-only = true\n\
            [[registry.mirror]]\nlocation = 'd.test'";
        let digest = format!("x@sha256:{}", "0".repeat(64));
        for text in [each, all] {
            let found = pulls(&[text], &format!("a.test/{digest}"));
            assert_eq!(found, format!("d.test/{digest}"));
        }
        assert_eq!(pulls(&[each], "a.test/x:1"), "t.test/x:1");
        assert_eq!(pulls(&[all], "a.test/x:1"), "a.test is blocked by f:1");
    }

    #[test]
    fn a_later_file_replaces_a_table_and_the_first_format_is_read() {
        let old = "[registries.insecure]\nregistries = ['a.test', 'b.test']\n\
            [registries.block]\nregistries = ['b.test']";
        assert_eq!(pulls(&[old], "a.test/x:1"), "a.test/x:1!");
        assert_eq!(pulls(&[old], "b.test/x:1"), "b.test is blocked by f:4");
        let later = "\u{feff}[[registry]]\r\nlocation = 'b.test'\r\n";
        assert_eq!(pulls(&[old, later], "b.test/x:1"), "b.test/x:1");
    }

    #[test]
    fn a_slip_is_named_with_its_line() {
        for (rest, words) in [
            ("location = a.test", "f:3: "),
            ("location = 'a.test'\ninsecure = 'yes'", "f:4: invalid type"),
            ("location = 'https://a.test'", "f:2: write \"https://a"),
            ("insecure = true", "f:2: each registry"),
            ("prefix = '*.test/x'", "f:2: a prefix with a wildcard"),
            ("prefix = 'a.test'\nlocation = 'mirror'", "f:2: it turns"),
        ] {
            let message = pulls(&[&format!("\n[[registry]]\n{rest}")], "a.test/x:1");
            assert!(message.starts_with(words), "{message}");
        }
    }
}
