//! Reads the sources into an edition, and waits for the next save. It knows no cluster.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use super::{
    Error, Event, Result, Tell,
    edition::{Edition, Goal},
};
use crate::{
    catalog::{Bundle, Catalog, Package, stamp::Stamp},
    convert::filter::{Filter, Selector},
    finding::{Code, Finding, Severity},
    index::Index,
    install,
    json::Json,
    kube::{Csv, Olm, is_dns_label},
    load::{self, Build, Inventory, Request, Trial, Trigger, Triggers},
    plan::hop,
    wording,
};

/// Somebody is waiting for each save, and half a copied bundle is refused or soon replaced.
const LONGEST_QUIET: Duration = Duration::from_millis(200);

/// What the user wants to run.
pub struct Subject {
    pub request: Request,
    pub olm: Olm,
    /// Without one, it is that of the overlays, or else the only one.
    pub package: Option<String>,
    pub channel: Option<String>,
    pub namespace: Option<String>,
    pub watched: Vec<String>,
    /// A version or a CSV name that is to run before the head.
    pub from: Option<String>,
}

pub struct Reader {
    pub package: String,
    pub subject: Subject,
    triggers: Triggers,
    folder: PathBuf,
    /// The last index that was built for each file in `folder`, from which the next one starts.
    built: HashMap<&'static str, Arc<Index>>,
    /// What could not be read at the start, and is taken to be about other packages.
    foreign_losses: Vec<String>,
}

/// What has come of reading the sources once.
pub struct Reading {
    /// There is none if nothing of the package can be served.
    pub edition: Option<Edition>,
    /// An error says that a part of the package is left out.
    pub findings: Vec<Finding>,
}

/// How an edition differs from the sources.
#[derive(Clone, Copy, Default)]
struct Variant<'a> {
    only_bundle: Option<&'a str>,
    skipped: Option<&'a str>,
}

impl Reading {
    pub fn has_losses(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }
}

impl Subject {
    pub fn find_package(&self, inventory: &Inventory) -> Result<String> {
        let mut names = Vec::from_iter(inventory.overlays.iter().map(|(name, _)| name.clone()));
        names.dedup();
        if names.is_empty() {
            names.clone_from(&inventory.packages);
        }
        let name = match (&self.package, &names[..]) {
            (Some(name), _) | (None, [name]) => name.clone(),
            (None, []) => {
                let errors = inventory.findings.iter().filter(|one| one.is_error());
                return Err(Error::NoPackage(errors.cloned().collect()));
            }
            (None, _) => return Err(Error::SeveralPackages(names)),
        };
        match is_dns_label(&name) {
            true => Ok(name),
            false => Err(Error::InvalidPackageName(name)),
        }
    }
}

impl Reader {
    /// The indexes are written to `folder`. The trigger makes [`Reader::wait`] return.
    pub fn new(mut subject: Subject, folder: PathBuf, watches: bool) -> Result<(Self, Trigger)> {
        let (mut triggers, trigger) = Triggers::new();
        if watches {
            match triggers.watch(&mut subject.request, None) {
                // A published operator can be tried as well, though it never changes.
                Ok(()) | Err(load::Error::NothingToWatch) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let inventory = load::with_workers(|| subject.request.inventory())??;
        let package = subject.find_package(&inventory)?;
        let has_others = inventory.packages.iter().any(|name| *name != package);
        let losses = inventory.findings.iter().filter(|_| has_others);
        let reader = Self {
            foreign_losses: losses.map(ToString::to_string).collect(),
            built: HashMap::new(),
            package,
            subject,
            triggers,
            folder,
        };
        Ok((reader, trigger))
    }

    /// Also fails for a wrong name among the flags. If it takes the CSV to tell the namespace, and
    /// that cannot be read, it waits for a save that mends it, unless it is to try only `once`.
    pub fn find_namespace(&mut self, once: bool, tell: Tell) -> Result<String> {
        loop {
            let Reading { edition, findings } = self.read()?;
            if let (Some(edition), Some(from)) = (&edition, &self.subject.from) {
                edition.goal.package.choose(None, Some(from))?;
            }
            let csv = edition.as_ref().map(|one| &one.csv.view::<Csv>().value);
            let suggested = csv.map(|csv| csv.default_namespace(&self.package).to_owned());
            if let Some(namespace) = self.subject.namespace.clone().or(suggested) {
                return Ok(namespace);
            }
            tell(Event::Findings(&findings));
            if once {
                return Err(Error::Unreadable);
            }
            tell(Event::Warning(&Error::Unreadable.to_string()));
            self.wait(|text| tell(Event::Warning(&text)));
        }
    }

    /// `warn` is told if some saves may go unnoticed.
    pub fn wait(&mut self, warn: impl Fn(String)) {
        self.triggers
            .wait_for_edit(LONGEST_QUIET, |error| warn(wording::with_causes(&error)));
    }

    /// Whether there has been another save since the last wait, so that a reading may be a mix of two.
    pub fn is_stale(&mut self) -> bool {
        self.triggers.is_stale()
    }

    pub fn read(&mut self) -> Result<Reading> {
        self.subject.request.refresh()?;
        let mut findings = Vec::new();
        let outcome = self.build("all.db", Variant::default()).and_then(|index| {
            findings = index.findings()?;
            self.edition(index, None)
        });
        if findings.is_empty() && outcome.is_err() {
            findings = load::with_workers(|| self.subject.request.inventory())??.findings;
        }
        // The filter is not the user's, and only a plan can tell what the cluster's other catalogs hold.
        // Under OLM v1 each bundle gets an image, and may then have any size.
        let is_moot = |code: &Code| {
            matches!(code, Code::Filtered | Code::UnmetDependency)
                || *code == Code::TooLarge && self.subject.olm == Olm::V1
        };
        findings.retain(|finding| !finding.by_rule && !is_moot(&finding.code));
        for finding in &mut findings {
            self.weigh(finding);
        }
        let edition = match outcome {
            Ok(edition) => Some(edition),
            Err(_) if findings.iter().any(Finding::is_error) => None,
            Err(error) => return Err(error),
        };
        Ok(Reading { edition, findings })
    }

    /// OLM works with what is served, so the only error is a loss from what is to run.
    fn weigh(&self, finding: &mut Finding) {
        // A version below a gap is known to be older than what is served.
        let is_loss = finding.left_out && finding.code != Code::Stranded;
        let is_own =
            finding.package.is_some() || !self.foreign_losses.contains(&finding.to_string());
        if !(is_loss && is_own || finding.code == Code::EmptyCatalog) {
            finding.severity = finding.severity.max(Severity::Warning);
        }
    }

    /// The edition that holds only the version of `--from`.
    pub fn starting_point(&mut self, whole: &Edition, from: &str) -> Result<Edition> {
        let (package, wanted) = (&whole.goal.package, Some(&*whole.goal.channel));
        let chosen = package.choose(wanted, Some(from));
        let (channel, bundle) = chosen.or_else(|_| package.choose(None, Some(from)))?;
        let variant = Variant {
            only_bundle: Some(&bundle.name),
            ..Variant::default()
        };
        let index = self.build("variant.db", variant)?;
        Ok(Edition {
            starting_point: Some(from.to_owned()),
            ..self.edition(index, Some(&channel.name))?
        })
    }

    /// The same edition, but that its head also upgrades the CSV of this name.
    pub fn skipping(&mut self, whole: &Edition, name: &str) -> Result<Edition> {
        let variant = Variant {
            skipped: Some(name),
            ..Variant::default()
        };
        let index = self.build("variant.db", variant)?;
        self.edition(index, Some(&whole.goal.channel))
    }

    fn build(&mut self, file: &'static str, variant: Variant) -> Result<Arc<Index>> {
        let mut request = self.subject.request.clone();
        request.changes.slim = self.subject.olm == Olm::V0;
        request.changes.filter = Filter {
            selectors: vec![Selector::of(&self.package, variant.only_bundle)],
            without_dependencies: self.subject.olm == Olm::V1,
            ..Filter::default()
        };
        request.changes.trial = Some(Trial {
            package: self.package.clone(),
            skipped: variant.skipped.map(str::to_owned),
        });
        let out = self.folder.join(file);
        let build = Build {
            previous: self.built.get(file),
            out: Some(&out),
            ..Build::new(&request)
        };
        let index = build.run()?.index;
        index.persist()?;
        self.built.insert(file, index.clone());
        Ok(index)
    }

    fn edition(&self, index: Arc<Index>, channel: Option<&str>) -> Result<Edition> {
        let package = index.find_package(&self.package)?;
        let channel = match channel.or(self.subject.channel.as_deref()) {
            Some(name) => name.to_owned(),
            None => self.usual_channel(&package)?,
        };
        let (_, head) = package.choose(Some(&channel), None)?;
        let mut digests = HashMap::new();
        for outline in index.outlines()? {
            for bundle in &outline.bundles {
                let stamp = Stamp::among(&bundle.properties).unwrap_or_default();
                digests.insert(bundle.name.clone(), stamp.digest);
            }
        }
        let file = index.path().map(fs_err::read).transpose();
        let whole = index.whole_bundle(&package.name, &head.name)?;
        let mut lingering = install::named_objects(&whole, Olm::V0);
        lingering.retain(|object| hop::lingers(object.kind()));
        Ok(Edition {
            csv: self.csv_of(&package, &whole)?,
            lingering: lingering
                .iter()
                .map(|one| (install::api_of(one), one.name().to_owned()))
                .collect(),
            file: file.map_err(Error::OwnIndex)?.unwrap_or_default(),
            goal: Goal {
                head: head.name.clone(),
                package: package.clone(),
                channel,
                digests,
            },
            watched: self.subject.watched.clone(),
            starting_point: None,
            order: None,
            index,
        })
    }

    /// It is the default channel, unless the user's overlay lies only in others.
    fn usual_channel(&self, package: &Package) -> Result<String> {
        let request = &self.subject.request;
        let mut overlaid = None;
        if !request.changes.overlays.is_empty() {
            let overlays = load::with_workers(|| request.inventory())??.overlays;
            let is_overlay = |name: &&String| overlays.iter().any(|(_, own)| own == *name);
            let mut newest_first = package.bundles.iter().rev().map(|bundle| &bundle.name);
            overlaid = newest_first.find(is_overlay);
        }
        let (channel, _) = package.choose(None, overlaid.map(String::as_str))?;
        Ok(channel.name.clone())
    }

    fn csv_of(&self, package: &Package, bundle: &Bundle) -> Result<Json> {
        let csv = match package.csv_of(bundle) {
            None if !bundle.image.is_empty() => {
                let pulled = load::pull_bundle(&bundle.image, &self.subject.request.source)?;
                package.csv_of(&pulled.bundle)
            }
            csv => csv,
        };
        csv.ok_or_else(|| Error::NoCsv(bundle.name.clone()))
    }
}
