//! Talks to the Kubernetes API server that a kubeconfig names.

use std::{path::Path, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};

use super::{
    error::{Error, RequestError},
    kubeconfig,
    kubectl::Kubectl,
    object::Object,
    requests::Selector,
};
use crate::{kube::olm::Kind, tls};

/// The name under which the cluster records the fields that olmcat has set.
pub const FIELD_MANAGER: &str = "olmcat";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// A client for one cluster, with the rights of the kubeconfig's user.
#[derive(Clone)]
pub struct Cluster {
    pub(super) client: Client,
    /// Writes commands that reach this same cluster.
    pub(super) kubectl: Kubectl,
    url: String,
}

impl Cluster {
    /// Reads the kubeconfig, and sends no request yet. Without a path or a context it looks where
    /// kubectl does, and then for the service account of the pod that it runs in.
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self, Error> {
        Self::connect_within(READ_TIMEOUT, kubeconfig, context).await
    }

    /// Does the same, for a caller that gives up on a silent connection after `patience`.
    pub(super) async fn connect_within(
        patience: Duration,
        kubeconfig: Option<&Path>,
        context: Option<&str>,
    ) -> Result<Self, Error> {
        // The client takes the cryptography of the process. An error says that it is set already.
        let _ = tls::provider().install_default();
        let mut config = kubeconfig::read(kubeconfig, context).await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(patience);
        let url = config.cluster_url.to_string();
        Ok(Self {
            client: Client::try_from(config).map_err(kubeconfig::unusable)?,
            kubectl: Kubectl::new(kubeconfig, context),
            url,
        })
    }

    /// The address of the API server.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Lists one namespace, or all of them. It returns `None` if the user may not.
    pub(super) async fn list<K: Kind>(
        &self,
        namespace: Option<&str>,
    ) -> Result<Option<Vec<Object<K>>>, Error> {
        let (selector, mut objects) = (Selector::labels(K::LABEL_SELECTOR), Vec::new());
        let mut add = |object| objects.push(object);
        let Err(failure) = self.each_object(namespace, &selector, &mut add).await else {
            return Ok(Some(objects));
        };
        if failure.is_forbidden() {
            Ok(None)
        } else if failure.is_not_found() {
            Err(self.without_olm(K::KIND))
        } else {
            Err(self.unreadable(failure))
        }
    }

    pub(super) fn without_olm(&self, kind: &'static str) -> Error {
        let url = self.url.clone();
        Error::NoOlm { url, kind }
    }

    pub(super) fn unreadable(&self, source: RequestError) -> Error {
        let url = self.url.clone();
        Error::List { url, source }
    }

    /// A user who may not look at namespaces is taken to have been given this one.
    pub(super) async fn has_namespace(&self, name: &str) -> bool {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        !matches!(namespaces.get_opt(name).await, Ok(None))
    }
}
