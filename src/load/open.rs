//! Makes sources available: pulls images, and expands catalog templates, which name images.

use rayon::prelude::*;

use super::{Error, Result};
use crate::{
    catalog::Bundle,
    convert::template::{self, Template},
    document::{self, Scalars},
    finding::{Finding, Origin},
    source::{self, Options, Root, Spec},
    system,
};

/// Pulls wait on the network, so there can be more of them than there are processors.
const PARALLEL_PULLS: usize = 8;

/// Why a catalog template cannot be expanded.
#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    #[error("it is empty")]
    Empty,
    #[error(transparent)]
    Syntax(#[from] document::Error),
    #[error("line {line}: a template is one document, and this is a second")]
    SecondDocument { line: usize },
    /// Some of the text would be passed over, such as the first value of a repeated key.
    #[error("line {line}: {message}")]
    Ambiguous { line: usize, message: String },
    #[error("line {line}: {fault}")]
    Misshapen {
        line: usize,
        fault: template::ShapeError,
    },
    #[error(transparent)]
    Pull(#[from] Error),
    #[error(transparent)]
    Expansion(#[from] template::Error),
}

/// Opens each source once, in the order given.
pub fn open(specs: &[Spec], options: &Options) -> Result<Vec<Root>> {
    let distinct = distinct(specs);
    if distinct.iter().filter(|spec| spec.is_remote()).count() > 1 {
        in_parallel(&distinct, |spec| one(spec, options))
    } else {
        distinct.iter().map(|spec| one(spec, options)).collect()
    }
}

/// Gives a root for each source, once, which a server's [`Reloader`](super::Reloader) is to open.
pub fn unopened(specs: &[Spec]) -> Vec<Root> {
    distinct(specs).into_iter().map(Root::unopened).collect()
}

fn distinct(specs: &[Spec]) -> Vec<&Spec> {
    let mut distinct = Vec::new();
    for spec in specs {
        if !distinct.contains(&spec) {
            distinct.push(spec);
        }
    }
    distinct
}

pub(super) fn one(spec: &Spec, options: &Options) -> Result<Root> {
    expanded(Root::open(spec, options)?, options)
}

/// Gives the catalog that a template stands for, and any other root as it is.
pub(super) fn expanded(root: Root, options: &Options) -> Result<Root> {
    let Some(text) = root.template()? else {
        return Ok(root);
    };
    expand(&text, &root, options).map_err(|error| Error::Template {
        label: root.label.clone(),
        source: Box::new(error),
    })
}

pub(super) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    each: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    with_pullers(|| items.par_iter().map(&each).collect())?
}

/// Runs `work` on as many threads as suit pulling.
pub(super) fn with_pullers<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    // Each image holds a file open for as long as it is in use.
    system::raise_file_limit();
    let builder = rayon::ThreadPoolBuilder::new().num_threads(PARALLEL_PULLS);
    Ok(builder.build()?.install(work))
}

fn expand(text: &str, root: &Root, options: &Options) -> Result<Root, TemplateError> {
    let template = read_template(text, &root.label)?;
    let images = Vec::from_iter(template.images()?);
    let pulled = in_parallel(&images, |image| pull_bundle(image, options))?;
    let mut bundles = template::Pulled::new();
    let mut findings = Vec::new();
    for (image, pulled) in images.iter().zip(pulled) {
        findings.extend(pulled.findings);
        bundles.insert((*image).to_owned(), (pulled.package, pulled.bundle));
    }
    let mut catalog = Vec::new();
    for blob in template.expand(&bundles)? {
        catalog.extend(format!("{blob:#}\n").into_bytes());
    }
    Ok(root.expanded(text, catalog, findings))
}

/// Parses a template, and refuses one of which anything would be passed over.
fn read_template(text: &str, label: &str) -> Result<Template, TemplateError> {
    let mut template = None;
    for part in document::parts(text) {
        let Some(document) = part.parse(Scalars::Typed)? else {
            continue;
        };
        let line_of = |pointer: &str| match document::locate(part, &[pointer]).first() {
            Some(position) => position.line,
            None => part.span.line,
        };
        if template.is_some() {
            return Err(TemplateError::SecondDocument { line: line_of("") });
        }
        if let Some(finding) = document.findings(&Origin::file(label)).first() {
            return Err(TemplateError::Ambiguous {
                line: finding.line().unwrap_or(part.span.line),
                message: finding.message.clone(),
            });
        }
        let read = Template::read(&document.json).map_err(|fault| TemplateError::Misshapen {
            line: line_of(&fault.pointer),
            fault,
        })?;
        template = Some(read);
    }
    template.ok_or(TemplateError::Empty)
}

pub struct PulledBundle {
    pub package: String,
    pub bundle: Bundle,
    /// What came up while its files were read.
    pub findings: Vec<Finding>,
}

/// Pulls a bundle image from its registry. `image` is written as in a catalog, with no scheme.
pub fn pull_bundle(image: &str, options: &Options) -> Result<PulledBundle> {
    let spec = format!("docker://{image}").parse();
    let root = Root::open(&spec.map_err(Error::InvalidImageName)?, options)?;
    // An index in the image is passed over, so that the image is reported as no bundle.
    let sources = source::discover(&[root], options, &|_| Ok(source::Stored::default()))?;
    let mut findings = sources.findings;
    if let [source] = &sources.package_sources[..] {
        let (mut bundles, mut own_findings) = source.read_overlay();
        source.locate(&mut own_findings);
        findings.extend(own_findings);
        if let Some((bundle, _)) = bundles.pop() {
            return Ok(PulledBundle {
                package: source.name.clone(),
                bundle,
                findings,
            });
        }
    }
    let image = image.to_owned();
    Err(match findings.into_iter().find(Finding::is_error) {
        Some(finding) => Error::UnusableBundle {
            image,
            finding: Box::new(finding),
        },
        None => Error::NotABundle { image },
    })
}
