//! Hands an unpacked bundle to OLM, as the Job that OLM runs for a bundle image does.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PostParams};

use super::Cluster;

#[derive(Debug, thiserror::Error)]
#[error("cannot fill the ConfigMap {name} in namespace {namespace}")]
pub struct FillError {
    namespace: String,
    name: String,
    source: Box<kube::Error>,
}

impl Cluster {
    /// Gives an existing ConfigMap the data and the annotations of `content`. It is read and then
    /// replaced, because the Job's account may not patch.
    pub async fn fill_config_map(
        &self,
        namespace: &str,
        name: &str,
        content: ConfigMap,
    ) -> Result<(), FillError> {
        let all = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        let fill = async || {
            let mut filled = content.clone();
            filled.metadata = all.get(name).await?.metadata;
            filled.metadata.annotations = content.metadata.annotations.clone();
            all.replace(name, &PostParams::default(), &filled).await
        };
        // OLM may have written to it between the two requests.
        let outcome = match fill().await {
            Err(kube::Error::Api(status)) if status.code == 409 => fill().await,
            outcome => outcome,
        };
        outcome.map(drop).map_err(|cause| FillError {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            source: Box::new(cause),
        })
    }
}
