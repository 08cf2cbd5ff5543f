//! Makes sources available: pulls images, and expands catalog templates, which name images.

use std::io::Write;

use anyhow::{Context, bail};
use rayon::prelude::*;

use crate::{
    catalog::Bundle,
    convert::template,
    source::{self, Options, Root, Spec},
};

/// Pulls wait on the network, not the processor.
const PARALLEL_PULLS: usize = 8;

pub fn open(specs: &[Spec], options: &Options) -> anyhow::Result<Vec<Root>> {
    let distinct: Vec<&Spec> = specs
        .iter()
        .enumerate()
        .filter(|(i, spec)| !specs[..*i].contains(spec))
        .map(|(_, spec)| spec)
        .collect();
    let open = |spec: &&Spec| {
        let root = Root::open(spec, options)?;
        let Some(template) = root.template()? else {
            return Ok(root);
        };
        expand(&template, &root.label, options)
            .with_context(|| format!("cannot expand the template {}", root.label))
    };
    if distinct
        .iter()
        .filter(|spec| matches!(spec, Spec::Image(_)))
        .count()
        > 1
    {
        in_parallel(&distinct, open)
    } else {
        distinct.iter().map(open).collect()
    }
}

fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    each: impl Fn(&T) -> anyhow::Result<R> + Sync,
) -> anyhow::Result<Vec<R>> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(PARALLEL_PULLS)
        .build()?;
    pool.install(|| items.par_iter().map(&each).collect())
}

fn expand(template: &serde_json::Value, label: &str, options: &Options) -> anyhow::Result<Root> {
    let images = Vec::from_iter(template::images(template)?);
    let pulled = in_parallel(&images, |image| {
        Ok(((*image).to_owned(), pull_bundle(image, options)?))
    })?;
    let mut text = Vec::new();
    for blob in template::expand(template, &pulled.into_iter().collect())? {
        writeln!(text, "{blob:#}")?;
    }
    Ok(Root::in_memory(format!("{label} (expanded)"), text))
}

/// The package's name, and the bundle.
pub fn pull_bundle(image: &str, options: &Options) -> anyhow::Result<(String, Bundle)> {
    let spec: Spec = format!("docker://{image}")
        .parse()
        .map_err(anyhow::Error::msg)?;
    let sources = source::discover(&[Root::open(&spec, options)?], options, &|_| Ok(Vec::new()))?;
    let mut findings = sources.findings;
    if let [unit] = &sources.units[..] {
        let (mut bundles, mut own) = unit.read_overlay();
        if let Some((bundle, _)) = bundles.pop() {
            return Ok((unit.name.clone(), bundle));
        }
        unit.locate(&mut own);
        findings.extend(own);
    }
    match findings.iter().find(|finding| finding.is_error()) {
        Some(finding) => bail!("{image} is not a usable bundle image: {finding}"),
        None => bail!("{image} is not a bundle image"),
    }
}
