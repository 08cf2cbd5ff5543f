//! Finds the kubeconfig as kubectl does.

use std::{error::Error as StdError, path::Path};

use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use super::error::Error;
use crate::wording;

/// Without a path it merges the files in `KUBECONFIG`, or else reads `~/.kube/config`. If there is
/// no file and no context is asked for, it takes the service account of the pod that it runs in.
pub async fn read(path: Option<&Path>, context: Option<&str>) -> Result<Config, Error> {
    let outcome = find(path, context).await;
    outcome.map_err(|cause| Error::NoKubeconfig { cause })
}

async fn find(
    path: Option<&Path>,
    context: Option<&str>,
) -> Result<Config, Box<dyn StdError + Send + Sync>> {
    let options = KubeConfigOptions {
        context: context.map(str::to_owned),
        ..KubeConfigOptions::default()
    };
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    // kubectl passes over a file of the list that is missing, and the client library does not.
    let listed =
        std::env::split_paths(&listed).filter(|path| !matches!(path.try_exists(), Ok(false)));
    let paths = path.map_or_else(|| Vec::from_iter(listed), |path| vec![path.to_owned()]);
    if paths.is_empty() {
        return Ok(match context {
            Some(_) => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        });
    }
    let mut merged = Kubeconfig::default();
    for path in paths {
        merged = merged.merge(Kubeconfig::read_from(path)?)?;
    }
    Ok(Config::from_custom_kubeconfig(merged, &options).await?)
}

/// Explains why no client can be made of a kubeconfig that was read.
pub fn unusable(cause: kube::Error) -> Error {
    // rustls hands this error on only as text.
    match wording::with_causes(&cause).contains("UnsupportedCertVersion") {
        true => Error::OldCertificate,
        false => Error::UnusableKubeconfig(cause.into()),
    }
}
