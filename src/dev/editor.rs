//! Judges each save before anything is sent: by its findings, and by a plan against the cluster.

use std::{collections::HashSet, time::Duration};

use tokio::sync::mpsc::UnboundedSender;

use super::{
    Error, Options, Result,
    course::{self, Course},
    edition::Edition,
    order::Order,
    reader::{Reader, Reading},
    shipper::Shipper,
};
use crate::{
    catalog::Catalog,
    cluster::dev::{Rehearsal, Workspace},
    finding::{Code, Finding, Severity},
    kube::olm::{Kind, Subscription},
    load::{self, OpenCatalog},
    runtime::Runtime,
};

const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// Some editors move a file away before they write it again, so a fault is believed only after this long.
const END_OF_SAVE: Duration = Duration::from_millis(500);

pub enum News {
    /// The findings are those that the user has not seen yet, and every error.
    Verdict {
        edition: Option<Box<Edition>>,
        findings: Vec<Finding>,
    },
    Failure(Error),
    Warning(String),
}

pub struct Editor {
    reader: Reader,
    workspace: Workspace,
    runtime: Runtime,
    options: Options,
    /// There is one under OLM v1.
    shipper: Option<Shipper>,
    /// What the last verdict was about, unless the same sources may get another one next time.
    settled: Option<String>,
    /// The warnings and notes that the user has been shown.
    shown: HashSet<String>,
}

impl Editor {
    pub fn new(
        reader: Reader,
        workspace: Workspace,
        runtime: Runtime,
        options: Options,
        shipper: Option<Shipper>,
    ) -> Self {
        Self {
            reader,
            workspace,
            runtime,
            options,
            shipper,
            settled: None,
            shown: HashSet::new(),
        }
    }

    /// Judges the sources as they are, and then after each save, on a thread that ends with the process.
    pub fn start(mut self, sender: UnboundedSender<News>) -> Result<()> {
        let work = move || {
            while !sender.is_closed() {
                let news = self.judge().unwrap_or_else(|error| {
                    self.settled = None;
                    Some(News::Failure(error))
                });
                let is_cut_off =
                    matches!(&news, Some(News::Failure(error)) if error.is_lost_connection());
                news.into_iter().for_each(|news| drop(sender.send(news)));
                if is_cut_off {
                    std::thread::sleep(RETRY_INTERVAL);
                    self.runtime.block_on(self.workspace.reconnect());
                    // To ask takes in the saves that were made in the meantime.
                    self.reader.is_stale();
                } else {
                    self.reader
                        .wait(|text| drop(sender.send(News::Warning(text))));
                }
            }
        };
        let thread = std::thread::Builder::new().stack_size(load::STACK_BYTES);
        thread.spawn(work).map(drop).map_err(Error::Start)
    }

    /// There is no news if the save has changed nothing that counts, or is not the latest any more.
    fn judge(&mut self) -> Result<Option<News>> {
        let reading = self.reader.read();
        if !reading.as_ref().is_ok_and(|one| !one.has_losses()) {
            std::thread::sleep(END_OF_SAVE);
        }
        if self.reader.is_stale() {
            return Ok(None);
        }
        let reading = reading?;
        let has_losses = reading.has_losses();
        let Reading {
            edition,
            mut findings,
        } = reading;
        let digest = edition.as_ref().map(|edition| &edition.index.digest);
        let texts = Vec::from_iter(findings.iter().map(ToString::to_string));
        let subject = Some(format!("{digest:?} {texts:?}"));
        if subject == self.settled {
            return Ok(None);
        }

        let mut edition = edition.filter(|_| self.options.force || !has_losses);
        let mut may_differ = false;
        if let Some(whole) = edition.take() {
            let (served, foreseen) = self.rehearse(whole)?;
            let head = Some(&served.goal.head);
            findings
                .retain(|one| one.left_out || one.bundle.is_none() || one.bundle.as_ref() == head);
            // Nothing can be forced that would cost the user something of their own.
            let is_costly =
                |one: &Finding| matches!(one.code, Code::ForeignObject | Code::CrdDeleted);
            let stops = |one: &Finding| one.is_error() && (!self.options.force || is_costly(one));
            let is_refused = foreseen.iter().any(stops);
            // The cause of a refusal may lie in the cluster, and a starting point is only the first half.
            may_differ = is_refused || served.starting_point.is_some();
            findings.extend(foreseen);
            edition = (!is_refused).then_some(served);
        }
        if let (Some(shipper), Some(edition)) = (&mut self.shipper, &mut edition) {
            let images = shipper.ship(edition)?;
            edition.order = edition.order.take().map(|order| order.shipped_as(images));
        }
        self.settled = subject.filter(|_| !may_differ);
        let findings = self.select(findings, edition.is_some())?;
        let edition = edition.map(Box::new);
        Ok(Some(News::Verdict { edition, findings }))
    }

    /// Gives the edition that suits what is installed, and what would go wrong with it.
    fn rehearse(&mut self, mut edition: Edition) -> Result<(Edition, Vec<Finding>)> {
        let mut rehearsal = self.workspace.rehearse(&self.runtime)?;
        let (standing, mut findings) = (&rehearsal.standing, Vec::new());
        let from = self.reader.subject.from.clone();
        let csv = course::installed(standing, &edition.goal).map(|own| &own.csv);
        let running = csv.or(standing.extension.as_ref());
        if let Some(from) = from.filter(|from| standing.tried.as_ref() != Some(from)) {
            edition = self.reader.starting_point(&edition, &from)?;
        } else if let Some(old) = running.filter(|old| edition.goal.has_outgrown(old)) {
            edition = self.reader.skipping(&edition, &old.name)?;
            findings.push(added_edge(&edition, &old.name));
        }
        let namespace = &self.workspace.namespace;
        if self.shipper.is_some() {
            let (rehearsal, served, options) = (&mut rehearsal, &edition, self.options);
            let source = &self.reader.subject.request.source;
            let rehearse = move || {
                let catalog = OpenCatalog::of_index(served.index.clone(), Some(source));
                Order::rehearse(rehearsal, served, &catalog, namespace, options)
            };
            let (order, mut foreseen) = load::with_workers(rehearse)??;
            foreseen.retain_mut(reword);
            findings.extend(foreseen);
            edition.order = Some(order);
            return Ok((edition, findings));
        }
        let is_fresh = match Course::of(standing, &edition.goal) {
            // A dependency in the sources may have a new version.
            Course::Keep if course::is_healthy(standing) && edition.goal.has_dependencies() => {
                false
            }
            Course::Keep => return Ok((edition, Vec::new())),
            Course::Upgrade(_) => !course::is_healthy(standing),
            Course::Install | Course::Await | Course::Reinstall => true,
        };
        let foresee = || foresee(&mut rehearsal, &edition, namespace, is_fresh);
        findings.extend(load::with_workers(foresee)??);
        Ok((edition, findings))
    }

    /// A refusal shows only its errors, so that they are not lost among warnings.
    fn select(&mut self, mut findings: Vec<Finding>, has_passed: bool) -> Result<Vec<Finding>> {
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.message.clone()));
        let mut is_new = |finding: &Finding| has_passed && self.shown.insert(gist(finding));
        findings.retain(|finding| finding.is_error() || is_new(finding));
        findings.sort_by_key(Finding::is_error);
        let request = &self.reader.subject.request;
        load::with_workers(|| request.locate(&mut findings))??;
        Ok(findings)
    }
}

/// A warning that a new version has inherited is not news.
fn gist(finding: &Finding) -> String {
    match &finding.bundle {
        Some(name) => finding.message.replace(name, ""),
        None => finding.message.clone(),
    }
}

fn foresee(
    rehearsal: &mut Rehearsal,
    edition: &Edition,
    namespace: &str,
    is_fresh: bool,
) -> Result<Vec<Finding>> {
    let placement = edition.placement(namespace)?;
    let plan = rehearsal.plan(&*edition.index, edition.wanted(&placement), is_fresh)?;
    let mut findings = plan.findings;
    findings.retain_mut(reword);
    for planned in plan.steps.iter().flat_map(|step| &step.bundles) {
        let (package, bundle) = (&planned.action.offer.package, planned.action.offer.bundle());
        if edition.goal.digests.contains_key(&bundle.name) {
            let whole = edition.index.whole_bundle(&package.name, &bundle.name)?;
            findings.extend(rehearsal.foreign_objects(&whole));
        }
    }
    Ok(findings)
}

/// Puts right the advice that is meant for users of `plan`, and says whether a finding is worth showing.
fn reword(finding: &mut Finding) -> bool {
    match finding.code {
        Code::TooLarge if finding.is_error() => {
            let help = "dev has already dropped its CRDs' descriptions; push it with \
                        `olmcat image --bundle`, and name that image as the source";
            finding.help = Some(help.to_owned());
        }
        Code::UnmetDependency if finding.is_error() => {
            let help = "add its bundle to the sources, or a catalog that has it to the cluster";
            finding.help = Some(help.to_owned());
        }
        Code::CrdUpgradeUnsafe if finding.is_error() => {
            finding.help = finding
                .help
                .take()
                .map(|help| format!("{help}, as dev does with --force"));
        }
        Code::NotChecked | Code::UnmetDependency | Code::Forbidden if !finding.is_error() => {
            finding.help = None;
        }
        _ => {}
    }
    let kind = finding.object.as_ref().map(|object| &*object.kind);
    let is_about_another = finding.code == Code::NotChecked && kind == Some(Subscription::KIND);
    finding.severity != Severity::Note && !is_about_another
}

fn added_edge(edition: &Edition, old: &str) -> Finding {
    let head = &edition.goal.head;
    let message = format!("{head} states no upgrade from the version that runs, so dev serves one");
    let help = format!("if {old} is published, replace it or cover it with a skipRange");
    Finding::note(Code::Stranded, message)
        .help(help)
        .in_package(&edition.goal.package.name)
        .in_bundle(head)
}
