//! Compares block reuse with plain parsing on real catalogs. `.ci/reuse` runs this test.

use std::{collections::HashSet, env, fs, ops::Add, path::PathBuf};

use rayon::prelude::*;

use super::{Options, PackageSource, Root, Spec, discover, input::Input};
use crate::document::{self, Reuse, Scalars};

#[derive(Debug, Default)]
struct Tally {
    files: usize,
    documents: usize,
    reused_blocks: usize,
    /// The file and the line of each document that the two ways read differently.
    differences: Vec<String>,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            files: self.files + other.files,
            documents: self.documents + other.documents,
            reused_blocks: self.reused_blocks + other.reused_blocks,
            differences: [self.differences, other.differences].concat(),
        }
    }
}

/// Parses each file of one package in both ways. As in the readers, the package has one [`Reuse`].
fn compare(package: &PackageSource) -> Tally {
    let uses_reuse =
        |input: &&Input| matches!(input, Input::Bundles(_) | Input::PackageManifests(_));
    let inputs = package.inputs.iter().filter(uses_reuse);
    let reuse = Reuse::default();
    let mut tally = Tally::default();
    let mut seen = HashSet::new();
    for file in inputs.flat_map(Input::files) {
        let bytes = file
            .read()
            .unwrap_or_else(|error| panic!("{}: {error}", file.label));
        // The readers parse neither a second copy of a file nor bytes that are not text.
        if !seen.insert(file.hash()) {
            continue;
        }
        let Ok(text) = document::decode(&bytes) else {
            continue;
        };
        tally.files += 1;
        for part in document::parts(&text) {
            tally.documents += 1;
            // The debug form has all of a result: the JSON and the oddities, or the error and its place.
            let with_reuse = format!("{:?}", reuse.parse(part));
            let plain = format!("{:?}", part.parse(Scalars::Typed));
            if with_reuse != plain {
                let place = format!("{}:{}", file.label, part.span.line);
                tally.differences.push(place);
            }
        }
    }
    tally.reused_blocks = reuse.reused_blocks();
    tally
}

#[test]
#[ignore = "it needs real catalogs, each in a folder below $CORPUS"]
fn block_reuse_agrees_with_plain_parsing() {
    let corpus = env::var_os("CORPUS").expect("this test cannot run unless CORPUS is set");
    let corpus = PathBuf::from(corpus);
    let options = Options::default();
    let mut total = Tally::default();
    for catalog in fs::read_dir(&corpus).expect("this test cannot run unless CORPUS is a folder") {
        let catalog = catalog.unwrap().path();
        if !catalog.is_dir() {
            continue;
        }
        let root = Root::open(&Spec::Path(catalog), &options).unwrap();
        let sources = discover(&[root], &options, &|_| Ok(Default::default())).unwrap();
        let tallies = sources.package_sources.par_iter().map(compare);
        total = total + tallies.reduce(Tally::default, Tally::add);
    }
    let differences = &total.differences;
    assert!(
        differences.is_empty(),
        "block reuse changes these documents: {differences:#?}"
    );
    assert!(
        total.files > 0,
        "no manifest was found in {}",
        corpus.display()
    );
    assert!(
        total.reused_blocks > 0,
        "no block was reused, so nothing was compared: {total:?}"
    );
    // The check prints this file, whose presence also shows that the test has run.
    if let Some(path) = env::var_os("SUMMARY_FILE") {
        let summary = format!(
            "{} files, {} documents, {} blocks reused\n",
            total.files, total.documents, total.reused_blocks
        );
        fs::write(path, summary).unwrap();
    }
}
