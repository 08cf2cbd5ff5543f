//! A small stand-in for a Kubernetes API server that has OLM's kinds.
//!
//! It lists, gets, creates, patches and deletes objects, takes any dry run, and refuses what a test has
//! forbidden. It runs no controller: a test plays OLM by putting objects in, at once or between the client's polls.

use std::{
    collections::{HashMap, VecDeque},
    net::TcpListener,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use axum::{
    Router,
    body::Bytes,
    extract::Query,
    http::{Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Desk;

/// The namespace of the kubeconfig's context, and of the objects that [`object`] makes.
pub const NAMESPACE: &str = "ops";

/// It listens on a free port of loopback until its last clone is dropped.
#[derive(Clone)]
pub struct ApiServer {
    store: Arc<Mutex<Store>>,
    _stop: Arc<oneshot::Sender<()>>,
}

#[derive(Default)]
struct Store {
    objects: Vec<Value>,
    refusals: Vec<Refusal>,
    /// Each item is what OLM does after one of the client's next polls.
    script: VecDeque<Vec<Value>>,
    writes: Vec<String>,
    longest_list: usize,
    /// It counts the changes, and so gives versions and generated names.
    revision: usize,
    dates_objects: bool,
    has_olm_v1: bool,
}

struct Refusal {
    verb: &'static str,
    plural: String,
    status: StatusCode,
}

/// A request, in the words that Kubernetes uses for rights.
struct Request<'a> {
    verb: &'static str,
    plural: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

/// Makes an object in [`NAMESPACE`]. `rest` is merged over it, and holds its spec and its status.
pub fn object(kind: &str, name: &str, rest: Value) -> Value {
    let (_, api_version, is_namespaced) = KINDS.iter().find(|known| known.0 == kind).unwrap();
    let namespace = is_namespaced.then_some(NAMESPACE);
    let mut object = json!({"apiVersion": api_version, "kind": kind});
    merge(
        &mut object,
        &json!({"metadata": {"name": name, "namespace": namespace}}),
    );
    merge(&mut object, &rest);
    object
}

/// Applies a JSON merge patch, in which null removes a field.
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, change) in changes {
        if change.is_null() {
            target.as_object_mut().unwrap().shift_remove(key);
        } else {
            merge(&mut target[key], change);
        }
    }
}

impl ApiServer {
    /// Also writes the file `kubeconfig`, which leads to it.
    pub fn start(desk: &Desk) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        desk.write("kubeconfig", kubeconfig(&url).to_string());

        let store = Arc::<Mutex<Store>>::default();
        let shared = store.clone();
        let router = Router::new().fallback(async move |method: Method, uri: Uri, body: Bytes| {
            let (status, answer) = shared.lock().unwrap().answer(&method, &uri, &body);
            let headers = [("content-type", "application/json")];
            (status, headers, answer.to_string())
        });
        let (stop, stopped) = oneshot::channel();
        thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::select! {
                    outcome = axum::serve(listener, router).into_future() => outcome.unwrap(),
                    _ = stopped => {}
                }
            });
        });
        Self {
            store,
            _stop: stop.into(),
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    /// Adds an object, or merges it over the one of its kind and name.
    pub fn put(&self, object: Value) {
        self.store().put(object);
    }

    /// From now on, each new object gets the time of its creation. Without one, it counts as old.
    pub fn date_new_objects(&self) {
        self.store().dates_objects = true;
    }

    /// From now on, it has OLM v1's kinds too.
    pub fn add_olm_v1(&self) {
        self.store().has_olm_v1 = true;
    }

    pub fn remove(&self, kind: &str, name: &str) {
        let is_it = |object: &Value| object["kind"] == kind && object["metadata"]["name"] == name;
        self.store().objects.retain(|object| !is_it(object));
    }

    /// The kind and name of every object, sorted.
    pub fn names(&self) -> Vec<String> {
        let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]);
        let mut names = Vec::from_iter(
            self.store()
                .objects
                .iter()
                .map(|one| name(one).replace('"', "")),
        );
        names.sort();
        names
    }

    /// Puts these objects in after a poll of `subscribe --apply`. Each call is for the poll after
    /// that of the last call.
    pub fn put_after_next_poll(&self, objects: impl Into<Vec<Value>>) {
        self.store().script.push_back(objects.into());
    }

    /// Answers `verb` on a kind with this status. The verbs are `get`, `create`, `patch`, `update`,
    /// `delete`, `list` for any listing, and `list-everywhere` for that of all namespaces.
    pub fn refuse(&self, verb: &'static str, kind: &str, status: StatusCode) {
        self.store().refusals.push(Refusal {
            verb,
            plural: plural_of(kind),
            status,
        });
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        let mut objects = self.store().objects.clone();
        objects.retain(|object| object["kind"] == kind);
        objects
    }

    /// The one object of a kind.
    #[track_caller]
    pub fn only(&self, kind: &str) -> Value {
        let mut objects = self.all(kind);
        assert_eq!(objects.len(), 1, "{objects:#?}");
        objects.remove(0)
    }

    /// The most objects that it has sent in one answer.
    pub fn longest_list(&self) -> usize {
        self.store().longest_list
    }

    /// The changes that clients have asked for since the last call, such as `create namespaces`.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.store().writes)
    }
}

impl Store {
    fn answer(&mut self, method: &Method, uri: &Uri, body: &[u8]) -> (StatusCode, Value) {
        if !self.has_olm_v1 && uri.path().contains(OLM_V1) {
            return failure(StatusCode::NOT_FOUND);
        }
        if let Some(answer) = discovery(uri.path(), self.has_olm_v1) {
            return (StatusCode::OK, answer);
        }
        if uri.path().ends_with("/selfsubjectaccessreviews") {
            return (StatusCode::CREATED, self.review(body));
        }
        let Some(request) = Request::parse(method, uri.path()) else {
            return failure(StatusCode::NOT_FOUND);
        };
        let Query(query) = Query::<HashMap<String, String>>::try_from_uri(uri).unwrap();
        let is_dry_run = query.get("dryRun").is_some_and(|value| value == "All");
        if method != Method::GET {
            let prefix = if is_dry_run { "try to " } else { "" };
            self.writes
                .push(format!("{prefix}{} {}", request.verb, request.plural));
        }
        if let Some(refusal) = self
            .refusals
            .iter()
            .find(|refusal| refusal.covers(&request))
        {
            let (status, mut answer) = failure(refusal.status);
            if status == StatusCode::FORBIDDEN {
                answer["message"] = format!("User \"test\" cannot {} it", request.verb).into();
            }
            return (status, answer);
        }
        if is_dry_run {
            return (StatusCode::OK, serde_json::from_slice(body).unwrap());
        }
        match (request.verb, self.position(&request, request.name)) {
            ("list", _) => self.list(&request, &query),
            ("create", _) => {
                let object = serde_json::from_slice(body).unwrap();
                self.create(&request, object, &query["fieldManager"])
            }
            (_, None) => failure(StatusCode::NOT_FOUND),
            ("delete", Some(position))
                if request.plural == "clusterextensions" && is_held(&self.objects[position]) =>
            {
                let object = &mut self.objects[position];
                object["metadata"]["deletionTimestamp"] =
                    format!("{:.0}", jiff::Timestamp::now()).into();
                (StatusCode::OK, object.clone())
            }
            ("delete", Some(position)) => (StatusCode::OK, self.objects.remove(position)),
            ("patch", Some(position)) => {
                let patch = serde_json::from_slice(body).unwrap();
                let version = self.next_version();
                let object = &mut self.objects[position];
                merge(object, &patch);
                merge(object, &version);
                record_manager(object, &patch, &query["fieldManager"]);
                let object = object.clone();
                if !object["metadata"]["deletionTimestamp"].is_null() && !is_held(&object) {
                    self.objects.remove(position);
                }
                (StatusCode::OK, object)
            }
            ("update", Some(position)) if request.plural == "configmaps" => {
                self.objects[position] = serde_json::from_slice(body).unwrap();
                (StatusCode::OK, self.objects[position].clone())
            }
            (_, Some(position)) => (StatusCode::OK, self.objects[position].clone()),
        }
    }

    /// A user may do all that no test has refused.
    fn review(&self, body: &[u8]) -> Value {
        let review: Value = serde_json::from_slice(body).unwrap();
        let asked = &review["spec"]["resourceAttributes"];
        let is_refused =
            |one: &Refusal| asked["verb"] == one.verb && asked["resource"] == one.plural;
        json!({"status": {"allowed": !self.refusals.iter().any(is_refused)}})
    }

    /// A patch that marks an object as changed.
    fn next_version(&mut self) -> Value {
        self.revision += 1;
        match self.dates_objects {
            true => json!({"metadata": {"resourceVersion": self.revision.to_string()}}),
            false => json!({}),
        }
    }

    fn add(&mut self, mut object: Value) -> Value {
        merge(&mut object, &self.next_version());
        let metadata = &mut object["metadata"];
        if let Some(start) = metadata["generateName"].as_str() {
            metadata["name"] = format!("{start}{}", self.revision).into();
        }
        if self.dates_objects {
            metadata["creationTimestamp"] = format!("{:.0}", jiff::Timestamp::now()).into();
        }
        self.objects.push(object.clone());
        object
    }

    fn list(&mut self, request: &Request, query: &HashMap<String, String>) -> (StatusCode, Value) {
        let selector = query.get("labelSelector").map_or("", String::as_str);
        let selectors = match selector.contains('(') {
            true => vec![selector],
            false => selector.split(',').collect(),
        };
        let number = |key: &str| query.get(key).and_then(|text| text.parse::<usize>().ok());
        let start = number("continue").unwrap_or(0);
        let objects = self.objects.iter();
        let mut objects = objects
            .filter(|object| {
                request.covers(object) && selectors.iter().all(|one| is_selected(object, one))
            })
            .skip(start);
        let limit = number("limit").unwrap_or(usize::MAX);
        let mut items = Vec::from_iter(objects.by_ref().take(limit).cloned());
        let next = objects.next().map(|_| (start + limit).to_string());
        self.longest_list = self.longest_list.max(items.len());
        // Like a real server's list of a built-in kind, this one does not repeat the kind on items.
        for item in &mut items {
            merge(item, &json!({"apiVersion": null, "kind": null}));
        }
        // A poll reads the catalogs' pods last, so the next poll sees a whole step of OLM's.
        if request.plural == "pods" && selector == "olm.catalogSource" {
            for object in self.script.pop_front().into_iter().flatten() {
                self.put(object);
            }
        }
        let metadata = json!({"continue": next});
        let list =
            json!({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items});
        (StatusCode::OK, list)
    }

    fn create(&mut self, request: &Request, sent: Value, manager: &str) -> (StatusCode, Value) {
        let name = sent["metadata"]["name"].as_str();
        if self.position(request, name).is_some() {
            return failure(StatusCode::CONFLICT);
        }
        let is_namespace = |object: &Value, name| {
            object["kind"] == "Namespace" && object["metadata"]["name"] == name
        };
        if let Some(namespace) = request.namespace
            && !self
                .objects
                .iter()
                .any(|object| is_namespace(object, namespace))
        {
            return failure(StatusCode::NOT_FOUND);
        }
        let mut object = sent.clone();
        record_manager(&mut object, &sent, manager);
        (StatusCode::CREATED, self.add(object))
    }

    fn position(&self, request: &Request, name: Option<&str>) -> Option<usize> {
        let mut objects = self.objects.iter();
        objects.position(|object| {
            request.covers(object) && object["metadata"]["name"].as_str() == name
        })
    }

    fn put(&mut self, object: Value) {
        let is_same = |other: &&mut Value| {
            let identity = ["/kind", "/metadata/namespace", "/metadata/name"];
            identity
                .iter()
                .all(|key| other.pointer(key) == object.pointer(key))
        };
        let version = self.next_version();
        match self.objects.iter_mut().find(is_same) {
            Some(existing) => [object, version]
                .iter()
                .for_each(|patch| merge(existing, patch)),
            None => drop(self.add(object)),
        }
    }
}

impl<'a> Request<'a> {
    fn parse(method: &Method, path: &'a str) -> Option<Self> {
        let segments: Vec<&str> = path.split('/').collect();
        let (api_version, rest) = match &segments[..] {
            ["", "api", version, rest @ ..] => (version.to_string(), rest),
            ["", "apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, plural, name) = match *rest {
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            _ => return None,
        };
        KINDS
            .iter()
            .find(|(kind, served, _)| plural_of(kind) == plural && *served == api_version)?;
        let verb = match (method.as_str(), name) {
            ("GET", None) => "list",
            ("GET", Some(_)) => "get",
            ("POST", None) => "create",
            ("PATCH", Some(_)) => "patch",
            ("DELETE", Some(_)) => "delete",
            ("PUT", Some(_)) => "update",
            _ => return None,
        };
        Some(Self {
            verb,
            plural,
            namespace,
            name,
        })
    }

    /// Whether an object is of the kind and in the namespace that the request is about.
    fn covers(&self, object: &Value) -> bool {
        let namespace = &object["metadata"]["namespace"];
        plural_of(object["kind"].as_str().unwrap()) == self.plural
            && self.namespace.is_none_or(|wanted| namespace == wanted)
    }
}

impl Refusal {
    fn covers(&self, request: &Request) -> bool {
        let is_verb = match self.verb {
            "list-everywhere" => request.verb == "list" && request.namespace.is_none(),
            verb => request.verb == verb,
        };
        is_verb && self.plural == request.plural
    }
}

const OLM_V1: &str = "olm.operatorframework.io/v1";

/// Each kind with its API version, and whether its objects lie in namespaces.
const KINDS: &[(&str, &str, bool)] = &[
    ("CatalogSource", "operators.coreos.com/v1alpha1", true),
    (
        "ClusterServiceVersion",
        "operators.coreos.com/v1alpha1",
        true,
    ),
    ("InstallPlan", "operators.coreos.com/v1alpha1", true),
    ("Subscription", "operators.coreos.com/v1alpha1", true),
    ("OperatorGroup", "operators.coreos.com/v1", true),
    ("OperatorCondition", "operators.coreos.com/v2", true),
    ("ClusterCatalog", OLM_V1, false),
    ("ClusterExtension", OLM_V1, false),
    ("ClusterRoleBinding", "rbac.authorization.k8s.io/v1", false),
    ("Namespace", "v1", false),
    ("Pod", "v1", true),
    ("ConfigMap", "v1", true),
    ("ClusterRole", "rbac.authorization.k8s.io/v1", false),
    ("Event", "v1", true),
    ("Job", "batch/v1", true),
    ("ServiceAccount", "v1", true),
    ("Deployment", "apps/v1", true),
    ("Role", "rbac.authorization.k8s.io/v1", true),
    ("RoleBinding", "rbac.authorization.k8s.io/v1", true),
    ("CustomResourceDefinition", "apiextensions.k8s.io/v1", false),
    ("Knot", "rope.example.com/v1", true),
    ("Knot", "cleat.example.com/v1", true),
];

/// What the server says of itself at this path, if it is one of those that clients discover APIs by.
fn discovery(path: &str, has_olm_v1: bool) -> Option<Value> {
    if path == "/version" {
        return Some(json!({"gitVersion": "v1.34.2"}));
    }
    if path == "/apis" {
        let kinds = KINDS.iter().filter(|kind| has_olm_v1 || kind.1 != OLM_V1);
        let groups = kinds.filter_map(|(_, api_version, _)| {
            let (name, version) = api_version.split_once('/')?;
            Some(json!({"name": name, "versions": [{"groupVersion": api_version, "version": version}]}))
        });
        return Some(json!({"groups": Vec::from_iter(groups)}));
    }
    let wanted = path.strip_prefix("/api/").or(path.strip_prefix("/apis/"))?;
    let kinds = KINDS
        .iter()
        .filter(|(_, api_version, _)| *api_version == wanted);
    let resources = Vec::from_iter(kinds.map(|(kind, _, is_namespaced)| {
        json!({"kind": kind, "name": plural_of(kind), "namespaced": is_namespaced})
    }));
    (!resources.is_empty()).then(|| json!({"groupVersion": wanted, "resources": resources}))
}

fn is_held(object: &Value) -> bool {
    !object["metadata"]["finalizers"][0].is_null()
}

fn plural_of(kind: &str) -> String {
    format!("{}s", kind.to_lowercase())
}

/// It knows the selectors `label`, `!label`, `label=value` and `label in (a,b)`.
fn is_selected(object: &Value, selector: &str) -> bool {
    let value = |label: &str| object["metadata"]["labels"][label].as_str();
    if let Some((label, wanted)) = selector.split_once(" in ").or(selector.split_once('=')) {
        let mut wanted = wanted.trim_matches(['(', ')']).split(',');
        return wanted.any(|one| Some(one) == value(label));
    }
    match selector.strip_prefix('!') {
        Some(label) => value(label).is_none(),
        None => selector.is_empty() || value(selector).is_some(),
    }
}

/// Notes in `managedFields` which fields of the spec a client has written.
fn record_manager(object: &mut Value, written: &Value, manager: &str) {
    let mut fields = json!({});
    for (key, _) in written["spec"].as_object().into_iter().flatten() {
        fields[format!("f:{key}")] = json!({});
    }
    let entry = json!({"manager": manager, "fieldsV1": {"f:spec": fields}});
    match &mut object["metadata"]["managedFields"] {
        Value::Array(entries) => entries.push(entry),
        absent => *absent = json!([entry]),
    }
}

fn failure(status: StatusCode) -> (StatusCode, Value) {
    let reason = status.canonical_reason().unwrap().replace(' ', "");
    let body = json!({
        "kind": "Status",
        "status": "Failure",
        "reason": reason,
        "message": "the request was refused",
        "code": status.as_u16(),
    });
    (status, body)
}

fn kubeconfig(url: &str) -> Value {
    let context = json!({"cluster": "test", "user": "test", "namespace": NAMESPACE});
    // Without this setting the client looks for the machine's certificates, though it needs none.
    let cluster = json!({"server": url, "insecure-skip-tls-verify": true});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": context}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {}}],
    })
}
