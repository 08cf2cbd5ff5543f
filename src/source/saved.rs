//! Reads the objects that were saved from a cluster, of which there may be too many to hold.

use std::{
    collections::BTreeSet,
    io::{self, Read, Write},
    ops::ControlFlow,
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::{
    Error, Options, Root, Spec,
    file::{File, unreadable},
    locate::locate,
    objects::{list_items, not_an_object},
    plain::files_of,
    root::is_pipe,
};
use crate::{
    document::{self, MAX_DOCUMENT_BYTES, Part, Piece, Scalars},
    finding::{Code, Finding, Severity, Span},
    json::{self, Json},
    kube::{Manifest, olm},
};

/// This much text is gathered, and is then parsed on every core.
const BATCH_BYTES: usize = 2 << 20;

/// The files in which objects were saved. None of them has been read yet.
#[derive(Default)]
pub struct Saved {
    inputs: Vec<Input>,
    /// What came up in listing the folders.
    findings: Vec<Finding>,
    /// These hold what came through pipes, and are removed when they are dropped.
    copies: Vec<NamedTempFile>,
    /// What was fetched stays on disk only for as long as its root is held.
    roots: Vec<Root>,
}

struct Input {
    file: Arc<File>,
    /// A folder such as a must-gather holds much else, which need not even parse.
    is_in_folder: bool,
    date: SystemTime,
}

/// A piece of the input at the place `input`, which waits to be parsed.
struct Waiting {
    input: usize,
    text: String,
    span: Span,
    has_dash: bool,
}

/// One pass over some of the inputs.
struct Pass<'a, T> {
    inputs: &'a [Input],
    view: &'a (dyn Fn(&Manifest) -> Option<T> + Sync),
    keep: &'a mut dyn FnMut(T, SystemTime),
    batch: Vec<Waiting>,
    batch_bytes: usize,
    /// Each comes with the place of its input.
    findings: Vec<(usize, Finding)>,
}

impl Saved {
    /// In a folder, it finds the YAML and JSON files at any depth.
    pub fn open(specs: &[Spec]) -> Result<Self, Error> {
        let mut saved = Self::default();
        for spec in specs {
            let label = spec.to_string();
            let piped = |outcome: io::Result<File>| outcome.map_err(Error::unreadable(&label));
            let files = match spec {
                Spec::Stdin => vec![piped(saved.drain(&label, io::stdin()))?.into()],
                Spec::Path(path) if is_archive(path) => return Err(Error::Archive { label }),
                Spec::Path(path) if is_pipe(path) => {
                    let pipe = std::fs::File::open(path);
                    vec![piped(pipe.and_then(|pipe| saved.drain(&label, pipe)))?.into()]
                }
                _ => {
                    let root = saved.roots.push_mut(Root::open(spec, &Options::default())?);
                    files_of(root, &mut saved.findings)?
                }
            };
            saved.inputs.extend(files.into_iter().map(|file| {
                let date = file.path.metadata().and_then(|found| found.modified());
                Input {
                    is_in_folder: *file.label != label,
                    date: date.unwrap_or_else(|_| SystemTime::now()),
                    file,
                }
            }));
        }
        Ok(saved)
    }

    /// The lines of findings are looked up afterwards, so a pipe's text has to be kept somewhere.
    fn drain(&mut self, label: &str, mut pipe: impl Read) -> io::Result<File> {
        let mut start = Vec::new();
        let limit = MAX_DOCUMENT_BYTES as u64;
        if pipe.by_ref().take(limit).read_to_end(&mut start)? < MAX_DOCUMENT_BYTES {
            return Ok(File::in_memory(label, start));
        }
        let mut copy = NamedTempFile::new()?;
        copy.write_all(&start)?;
        io::copy(&mut pipe, &mut copy)?;
        let file = File::on_disk(copy.path().into(), label, &copy.as_file().metadata()?);
        self.copies.push(copy);
        Ok(file)
    }

    /// Makes a `view` of each object, on any thread, and hands the views to `keep` in order, each
    /// with the date of its file. An object may come twice. Returns the findings of reading.
    pub fn read<T: Send>(
        &self,
        view: &(dyn Fn(&Manifest) -> Option<T> + Sync),
        keep: &mut dyn FnMut(T, SystemTime),
    ) -> Vec<Finding> {
        let mut pass = Pass {
            inputs: &self.inputs,
            view,
            keep,
            batch: Vec::new(),
            batch_bytes: 0,
            findings: Vec::new(),
        };
        (0..self.inputs.len()).for_each(|input| pass.read(input, true));
        let mut findings = pass.finish();

        // YAML can tie the items of a List together with aliases, and they then parse only as a whole.
        let failed = findings.iter().filter(|(_, finding)| finding.is_error());
        let failed = BTreeSet::from_iter(failed.map(|(input, _)| *input));
        for input in failed {
            if self.inputs[input].file.len <= MAX_DOCUMENT_BYTES as u64 {
                pass.read(input, false);
                let again = pass.finish();
                if !again.iter().any(|(_, finding)| finding.is_error()) {
                    findings.retain(|(other, _)| *other != input);
                    findings.extend(again);
                }
            }
        }
        let weighed = |(input, finding): (usize, _)| self.inputs[input].weigh(finding);
        let listed = self.findings.iter().cloned();
        listed.chain(findings.into_iter().map(weighed)).collect()
    }

    /// Gives each finding about these files its line.
    pub fn locate(&self, findings: &mut [Finding]) {
        locate(self.inputs.iter().map(|input| &input.file), findings);
    }
}

impl Input {
    /// A fault in a file of a folder counts only if that file may hold OLM's objects.
    fn weigh(&self, mut finding: Finding) -> Finding {
        let is_foreign = || {
            // What OLM runs has labels and annotations that start so.
            let is_marked = |start: &str| start.contains(olm::GROUP) || start.contains("olm.");
            !self.file.label.contains(olm::GROUP)
                && self
                    .file
                    .start_of_text()
                    .is_ok_and(|start| !is_marked(&start))
        };
        if self.is_in_folder && is_foreign() {
            finding.severity = Severity::Note;
        }
        finding
    }
}

impl<T: Send> Pass<'_, T> {
    fn read(&mut self, input: usize, cuts_lists: bool) {
        const COST: &str = "the rest of the file";
        let file = &self.inputs[input].file;
        let outcome = match file.open() {
            Ok(bytes) if cuts_lists => {
                document::stream_items(bytes, |piece| self.add(input, piece))
            }
            Ok(bytes) => document::stream(bytes, |part| {
                let has_dash = false;
                self.add(input, Piece { part, has_dash });
                ControlFlow::Continue(())
            }),
            Err(error) => {
                let finding = unreadable(file.origin(), &error, "it");
                return self.findings.push((input, finding));
            }
        };
        if let Err(error) = outcome {
            let finding = error.into_finding(file.origin(), COST);
            self.findings.push((input, finding));
        }
    }

    fn add(&mut self, input: usize, Piece { part, has_dash }: Piece) {
        self.batch.push(Waiting {
            input,
            text: part.text.to_owned(),
            span: part.span,
            has_dash,
        });
        self.batch_bytes += part.text.len();
        if self.batch_bytes >= BATCH_BYTES {
            self.parse_batch();
        }
    }

    fn parse_batch(&mut self) {
        let (inputs, view) = (self.inputs, self.view);
        let parse = |waiting: Waiting| {
            let mut findings = Vec::new();
            let manifests = waiting.parse(&inputs[waiting.input], &mut findings);
            let views = Vec::from_iter(manifests.iter().filter_map(view));
            (waiting.input, views, findings)
        };
        self.batch_bytes = 0;
        let parsed: Vec<_> = self.batch.par_drain(..).map(parse).collect();
        for (input, views, findings) in parsed {
            for view in views {
                (self.keep)(view, inputs[input].date);
            }
            let findings = findings.into_iter().map(|finding| (input, finding));
            self.findings.extend(findings);
        }
    }

    fn finish(&mut self) -> Vec<(usize, Finding)> {
        self.parse_batch();
        std::mem::take(&mut self.findings)
    }
}

impl Waiting {
    fn parse(&self, input: &Input, findings: &mut Vec<Finding>) -> Vec<Manifest> {
        let file = &input.file;
        let document = match Part::new(&self.text, self.span).parse(Scalars::Typed) {
            Ok(Some(document)) => document,
            Ok(None) => return Vec::new(),
            Err(error) => {
                findings.push(error.into_finding(file.origin(), "this document"));
                return Vec::new();
            }
        };
        findings.extend(document.findings(&file.origin()));
        let (mut json, mut origin) = (document.json, file.origin_of(self.span));
        if self.has_dash {
            let item = json
                .text()
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'));
            json = Json::from_compact(item.unwrap_or("null").to_owned());
            origin = origin.at("/0");
        }
        // `jq .items` leaves a bare list.
        let bare = json
            .text()
            .starts_with('[')
            .then(|| json::tree(json.text()));
        let bare = bare.and_then(|tree| Some(tree.as_array()?.iter().map(Json::from).collect()));
        let pointer = if bare.is_some() { "" } else { "/items" };
        let mut manifests = match bare.or_else(|| list_items(&json)) {
            Some(items) => Vec::from_iter(items.into_iter().enumerate().map(|(place, json)| {
                let origin = origin.at(format!("{pointer}/{place}"));
                Manifest { json, origin }
            })),
            None => vec![Manifest { json, origin }],
        };
        for kindless in manifests.extract_if(.., |manifest| manifest.kind().is_empty()) {
            match document::check_list_is_whole(kindless.json.text(), self.span.line) {
                Err(error) => findings.push(error.into_finding(file.origin(), "it")),
                Ok(()) if !kindless.name().is_empty() => findings.push(without_kind(&kindless)),
                Ok(()) if input.is_in_folder => {}
                Ok(()) => findings.push(not_an_object(kindless.origin)),
            }
        }
        manifests
    }
}

/// The API server leaves the kind off the items of its own lists, and kubectl puts it on.
fn without_kind(object: &Manifest) -> Finding {
    let message = format!(
        "the object {} has no `kind`, so it is not looked at",
        object.name()
    );
    let finding =
        Finding::warning(Code::NotChecked, message).help("save it with `kubectl get -o yaml`");
    finding.at(object.origin.clone())
}

/// A must-gather is usually passed on as one of these.
fn is_archive(path: &Path) -> bool {
    let endings = ["gz", "tgz", "tar", "xz", "zst", "bz2", "zip"];
    path.is_file()
        && endings
            .iter()
            .any(|ending| path.extension() == Some(ending.as_ref()))
}
