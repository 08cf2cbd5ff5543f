//! Answers a plan's questions about one namespace of a running cluster.

use serde_json::Value;

use super::Survey;
use crate::{
    cluster::{error::RequestError, requests::Collection},
    finding::Origin,
    install::{self, installer::Account},
    json::{Json, edit},
    kube::{Crd, Gvk, Manifest, kinds},
    plan::{Failure, Live},
};

/// A dry run needs a namespace that exists, so this one stands in for one that does not yet.
const STAND_IN: &str = "default";

pub struct Site<'a> {
    survey: &'a Survey,
    namespace: &'a str,
    exists: bool,
}

pub fn manifest(object: &Value) -> Manifest {
    Manifest {
        json: Json::from(object),
        origin: Origin::default(),
    }
}

/// Tells the refusals apart. The API server marks them only by their words.
fn failure(error: RequestError) -> Failure {
    let Some((status, words)) = error.refusal() else {
        return Failure::Unreachable(error.into());
    };
    let words = words.to_owned();
    // A policy or a quota refuses with the same status as RBAC does.
    let is_of_rbac = words.contains(" cannot ") && words.contains("User \"")
        || words.contains("attempting to grant RBAC permissions");
    match status {
        401 | 429 => Failure::Unreachable(error.into()),
        403 if is_of_rbac => Failure::Forbidden(words),
        400 if words.contains("does not support dry run") => Failure::Unsupported(words),
        409 => Failure::Outdated(words),
        404 => Failure::Unsupported(words),
        _ => Failure::Refused(words),
    }
}

impl<'a> Site<'a> {
    pub fn new(survey: &'a Survey, namespace: &'a str) -> Self {
        let exists = survey
            .runtime
            .block_on(survey.cluster.has_namespace(namespace));
        Self {
            survey,
            namespace,
            exists,
        }
    }

    fn run<T>(&self, request: impl Future<Output = Result<T, RequestError>>) -> Result<T, Failure> {
        self.survey.runtime.block_on(request).map_err(failure)
    }

    /// Where the objects of an API go, and the namespace if they lie in one.
    fn collection(&self, api: &Gvk) -> Result<(Collection, Option<&str>), Failure> {
        let Some((plural, is_namespaced)) = self.survey.discovery.kinds.get(api) else {
            return Err(Failure::Unsupported(format!("it does not serve {api} yet")));
        };
        let namespace = if self.exists {
            self.namespace
        } else {
            STAND_IN
        };
        let namespace = is_namespaced.then_some(namespace);
        Ok((
            Collection::new(&api.group, &api.version, namespace, plural),
            namespace,
        ))
    }

    fn read(&self, api: &Gvk, name: &str) -> Result<Option<Manifest>, Failure> {
        let (collection, namespace) = self.collection(api)?;
        if name.is_empty() || (namespace.is_some() && !self.exists) {
            return Ok(None);
        }
        let found = self.run(self.survey.cluster.get(&collection, name))?;
        Ok(found.as_ref().map(manifest))
    }

    fn is_leaving(&self, kind: &str, name: &str) -> bool {
        let leaving = &self.survey.leaving;
        leaving.contains(&(kind.to_owned(), name.to_owned()))
    }
}

impl Live for Site<'_> {
    fn kubectl(&self, namespace: &str, arguments: &[&str]) -> String {
        self.survey.cluster.kubectl.run(namespace, arguments)
    }

    fn object(&self, api: &Gvk, name: &str) -> Result<Option<Manifest>, Failure> {
        match self.is_leaving(&api.kind, name) {
            true => Ok(None),
            false => self.read(api, name),
        }
    }

    fn crds(&self, group: &str) -> Result<Vec<Manifest>, Failure> {
        let cluster = &self.survey.cluster;
        let all = Collection::crds();
        let names = match self.survey.crd_names.get() {
            Some(known) => known,
            None => {
                let names = self.run(cluster.names(&all))?;
                self.survey.crd_names.get_or_init(|| names)
            }
        };
        let is_of_group =
            |name: &&String| name.split_once('.').is_some_and(|(_, own)| own == group);
        let mut crds = Vec::new();
        for name in names.iter().filter(is_of_group) {
            crds.extend(self.run(cluster.get(&all, name))?.as_ref().map(manifest));
        }
        Ok(crds)
    }

    fn resources(
        &self,
        crd: &Crd,
        version: &str,
        visit: &mut dyn FnMut(&Value),
    ) -> Result<(), Failure> {
        let all = Collection::new(&crd.spec.group, version, None, &crd.spec.names.plural);
        let mut visit = |resource| visit(&resource);
        let is_csv_leaving = self
            .survey
            .leaving
            .iter()
            .any(|(kind, _)| kind == kinds::CSV);
        match self.run(self.survey.cluster.each(&all, "", &mut visit)) {
            // OLM turns the conversion webhook off when its CSV is deleted, and so will not meet it.
            Err(Failure::Refused(words))
                if is_csv_leaving && words.contains("conversion webhook") =>
            {
                Err(Failure::Unsupported(words))
            }
            outcome => outcome,
        }
    }

    fn dry_run(
        &self,
        object: &Manifest,
        may_update: bool,
        installer: Option<&str>,
    ) -> Result<(), Failure> {
        if !self.is_leaving(object.kind(), object.name()) {
            return self.try_out(object, may_update, installer);
        }
        // The object that is leaving still holds its node port and its share of a quota, which only
        // an update may use.
        self.try_out(object, false, installer)
            .or_else(|refusal| self.try_out(object, true, installer).or(Err(refusal)))
    }
}

impl Site<'_> {
    fn try_out(
        &self,
        object: &Manifest,
        may_update: bool,
        installer: Option<&str>,
    ) -> Result<(), Failure> {
        match self.try_once(object, may_update, installer) {
            Err(Failure::Outdated(_)) => self.try_once(object, may_update, installer),
            outcome => outcome,
        }
    }

    fn try_once(
        &self,
        object: &Manifest,
        may_update: bool,
        installer: Option<&str>,
    ) -> Result<(), Failure> {
        let cluster = &self.survey.cluster;
        let api = install::api_of(object);
        let (collection, namespace) = self.collection(&api)?;
        let mut body = object.json.to_value();
        let api_version = format!("{}/{}", api.group, api.version);
        edit::set(&mut body, "apiVersion", api_version.trim_start_matches('/'));
        edit::mapping_at(&mut body, &["metadata"]).insert("namespace".to_owned(), namespace.into());

        let present = if may_update {
            self.read(&api, object.name())?
        } else {
            None
        };
        if let Some(present) = &present {
            let version = present.json.to_value()["metadata"]["resourceVersion"].clone();
            edit::mapping_at(&mut body, &["metadata"])
                .insert("resourceVersion".to_owned(), version);
        }
        let user = installer.map(|name| {
            Account {
                namespace: self.namespace,
                name,
            }
            .user()
        });
        let replaces = present.map(|_| object.name());
        let outcome = self.survey.runtime.block_on(cluster.dry_run(
            &collection,
            &body,
            replaces,
            user.as_deref(),
        ));
        match outcome {
            // The object has passed every check by the time that the cluster finds its name taken.
            Err(error) if error.already_exists() => Ok(()),
            outcome => outcome.map_err(|error| match (failure(error), &user) {
                (Failure::Forbidden(words), Some(_)) if !words.contains("cannot impersonate") => {
                    Failure::InstallerForbidden(words)
                }
                (other, _) => other,
            }),
        }
    }
}
