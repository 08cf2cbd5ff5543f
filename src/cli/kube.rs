//! The flags that choose a cluster.

use std::path::PathBuf;

use super::choice;
use crate::{
    cluster::{Cluster, Kubectl, Survey},
    runtime::Runtime,
};

#[derive(clap::Args)]
pub struct KubeFlags {
    /// The file that names the cluster [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long)]
    pub context: Option<String>,
}

#[derive(clap::Args)]
pub struct GlobalNamespace {
    /// The namespace whose catalogs OLM shows to all others [default: what OLM's objects say]
    #[arg(id = "global_namespace", long = "global-namespace", value_name = "NAMESPACE", value_parser = choice::namespace)]
    pub name: Option<String>,
}

impl KubeFlags {
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub fn kubectl(&self) -> Kubectl {
        Kubectl::new(self.kubeconfig.as_deref(), self.context.as_deref())
    }

    /// Reads what a plan needs of one namespace, or of all.
    pub fn survey(
        &self,
        namespace: Option<&str>,
        global: &GlobalNamespace,
    ) -> anyhow::Result<Survey> {
        let runtime = Runtime::new()?;
        let cluster = runtime.block_on(self.connect())?;
        let global = global.name.as_deref();
        Ok(Survey::read(runtime, cluster, namespace, global)?)
    }

    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let kubeconfig = self.kubeconfig.as_deref();
        Ok(Cluster::connect(kubeconfig, self.context.as_deref()).await?)
    }
}
