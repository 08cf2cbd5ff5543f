//! The flags that choose a cluster.

use std::path::PathBuf;

use crate::cluster::Cluster;

#[derive(clap::Args)]
pub struct KubeFlags {
    /// [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long)]
    context: Option<String>,
}

impl KubeFlags {
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let kubeconfig = self.kubeconfig.as_deref();
        Ok(Cluster::connect(kubeconfig, self.context.as_deref()).await?)
    }
}
