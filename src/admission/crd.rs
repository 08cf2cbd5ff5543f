//! A CustomResourceDefinition of either API version. `schema/` judges its schemas.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    ApiServer, Refusal, Verdict,
    data::not_base64,
    forms::{Form, KIND, LETTER_LABEL},
    metadata::METADATA,
    schema::{self, Demands},
    table::{Rule::*, Table},
    webhook::{CLIENT, REVIEW_VERSIONS},
};
use crate::{
    json::{self, ValueExt, located},
    kube::{
        Crd, Manifest, crd, is_dns_subdomain,
        schema::{Schema, Schemas},
    },
};

const VERSIONS: &str = "/spec/versions";
const SHARED_SCHEMA: &str = "/spec/validation/openAPIV3Schema";

#[rustfmt::skip]
pub const SPEC: Table = &[
    ("names.singular", &[Is(LETTER_LABEL)]),
    ("names.kind|listKind", &[Is(KIND)]),
    ("names.shortNames|categories.*", &[Required, Is(LETTER_LABEL)]),
    ("names", &[Check(confusable_kinds)]),
    ("versions.*", &[Follows(VIEWS), Unless("deprecated", &["true"], &[("deprecationWarning", &[Forbidden])])]),
    ("versions.*.deprecationWarning", &[NotEmpty, Is(WARNING)]),
    ("versions.*.selectableFields", &[Unique(&["jsonPath"]), AtMost(8)]),
    ("conversion.strategy", &[Required, OneOf(&["None", "Webhook"])]),
    ("conversion.webhook.clientConfig.caBundle", &[Check(not_base64)]),
    ("conversion.webhookClientConfig.caBundle", &[Check(not_base64)]),
];

#[rustfmt::skip]
pub const V1_SPEC: Table = &[("conversion", &[
    When("strategy", &["None"], &[("webhook.clientConfig|conversionReviewVersions", &[Forbidden])]),
    When("strategy", &["Webhook"], &[
        ("webhook", &[Required]),
        ("webhook.clientConfig", &[Required, Follows(CLIENT)]),
        ("webhook.conversionReviewVersions", &[Required, Follows(REVIEW_VERSIONS)]),
    ]),
])];

#[rustfmt::skip]
pub const V1BETA1_SPEC: Table = &[
    ("", &[Follows(VIEWS)]),
    ("", &[Unless("validation", &[""], &[("versions.*.schema", &[Forbidden])])]),
    ("", &[Unless("subresources", &[""], &[("versions.*.subresources", &[Forbidden])])]),
    ("", &[Unless("additionalPrinterColumns", &[""], &[("versions.*.additionalPrinterColumns", &[Forbidden])])]),
    ("", &[Unless("preserveUnknownFields", &["false"], &[("conversion.strategy", &[OneOf(&["None"])])])]),
    ("conversion", &[
        When("strategy", &["None"], &[("webhookClientConfig|conversionReviewVersions", &[Forbidden])]),
        When("strategy", &["Webhook"], &[("webhookClientConfig", &[Required, Follows(CLIENT)])]),
    ]),
];

/// What `kubectl get` and `kubectl scale` read from a resource.
#[rustfmt::skip]
const VIEWS: Table = &[
    ("additionalPrinterColumns.*.name", &[Required]),
    ("additionalPrinterColumns.*.jsonPath", &[Required, Is(JSON_PATH)]),
    ("additionalPrinterColumns.*.type", &[Required, OneOf(&["string", "integer", "number", "boolean", "date"])]),
    ("additionalPrinterColumns.*.format", &[OneOf(&["int32", "int64", "float", "double", "byte", "date", "date-time", "password"])]),
    ("subresources.scale.specReplicasPath", &[Required, Is(SPEC_PATH)]),
    ("subresources.scale.statusReplicasPath", &[Required, Is(STATUS_PATH)]),
    ("subresources.scale.labelSelectorPath", &[Is(SPEC_OR_STATUS_PATH)]),
];

const JSON_PATH: Form = Form::new("a path that starts with `.`", |text| text.starts_with('.'));
const SPEC_PATH: Form = Form::new("a path under .spec", |text| text.starts_with(".spec."));
const STATUS_PATH: Form = Form::new("a path under .status", |text| text.starts_with(".status."));
const SPEC_OR_STATUS_PATH: Form = Form::new("a path under .spec or .status", |text| {
    text.starts_with(".spec.") || text.starts_with(".status.")
});
const WARNING: Form = Form::new("one line of at most 256 bytes", |text| {
    text.len() <= 256 && !text.contains(char::is_control)
});

impl ApiServer {
    pub fn crd(&self, manifest: &Manifest) -> Verdict {
        let decoded = manifest.as_crd();
        let crd = &decoded.value;
        let is_v1 = manifest.api_version() == crd::V1;
        let mut refusals = names(crd, is_v1);
        refusals.extend(versions(crd, is_v1));
        // A release that does not serve the CRD's API version has nothing more to say about it.
        let is_served = manifest
            .lifetime()
            .is_some_and(|own| own.includes(self.release));
        if !self.is_thorough || !is_served {
            return Verdict::new(decoded, refusals);
        }
        let spec = json!(crd.spec);
        refusals.extend(self.apply(METADATA, &json!(crd.metadata), "/metadata"));
        refusals.extend(self.apply(SPEC, &spec, "/spec"));
        refusals.extend(self.apply(if is_v1 { V1_SPEC } else { V1BETA1_SPEC }, &spec, "/spec"));
        let mut verdict = Verdict::new(decoded, refusals);

        // The schemas are decoded apart, and are not kept, because they are most of a catalog's bytes.
        let schemas = json::decode::<Schemas>(manifest.json.text());
        let of_schemas = Verdict::new(&schemas, self.schemas(crd, &schemas.value, is_v1));
        let is_in_schema = |pointer: &str| pointer.contains("/openAPIV3Schema/");
        let refusals = of_schemas.refusals.into_iter().filter(|found| {
            let mut known = decoded.faults.iter();
            !known.any(|fault| fault.pointer == found.pointer)
        });
        verdict.refusals.extend(refusals);
        let dropped = of_schemas.dropped.into_iter();
        verdict
            .dropped
            .extend(dropped.filter(|key| is_in_schema(&key.pointer)));
        if is_v1 {
            verdict.dropped.extend(crd.keys_of_older_version());
        }
        verdict
    }

    fn schemas(&self, crd: &Crd, schemas: &Schemas, is_v1: bool) -> Vec<Refusal> {
        let spec = &crd.spec;
        let demands = |has_status: bool| Demands {
            release: self.release,
            is_v1,
            is_pruned: is_v1 || spec.preserve_unknown_fields == Some(false),
            has_status,
        };
        let mut refusals = Vec::new();
        if let Some(shared) = schemas.shared().filter(|_| !is_v1) {
            let has_status = spec.has_status() || spec.versions.iter().any(|one| one.has_status());
            refusals.extend(schema::check(shared, SHARED_SCHEMA, &demands(has_status)));
        }
        for ((pointer, version), root) in
            located(VERSIONS, &spec.versions).zip(schemas.of_versions())
        {
            let Some(root) = root else { continue };
            let has_status = version.has_status() || (!is_v1 && spec.has_status());
            let place = format!("{pointer}/schema/openAPIV3Schema");
            for mut refusal in schema::check(root, &place, &demands(has_status)) {
                refusal.problem = format!("in version {}, {}", version.name, refusal.problem);
                refusals.push(refusal);
            }
            if self.release.0 >= 31 {
                let fields = located(
                    format!("{pointer}/selectableFields"),
                    &version.selectable_fields,
                );
                refusals.extend(
                    fields.filter_map(|(place, field)| selectable(root, &field.json_path, &place)),
                );
            }
        }
        refusals
    }
}

fn selectable(root: &Schema, path: &str, place: &str) -> Option<Refusal> {
    let field = root
        .at_path(path)
        .filter(|_| !path.starts_with(".metadata"));
    let is_scalar = |field: &Schema| matches!(&*field.kind, "string" | "integer" | "boolean");
    let problem =
        format!("must lead to a string, an integer or a boolean outside metadata, not {path:?}");
    let refuse = || Refusal::of_field(&format!("{place}/jsonPath"), problem);
    (!field.is_some_and(is_scalar)).then(refuse)
}

fn confusable_kinds(names: &Value) -> Option<String> {
    let kind = names["kind"].text();
    let is_same = !kind.is_empty() && names["listKind"] == kind;
    is_same.then(|| "must have a listKind that differs from its kind".to_owned())
}

fn names(crd: &Crd, is_v1: bool) -> Vec<Refusal> {
    let spec = &crd.spec;
    let group = &spec.group;
    let plural = &spec.names.plural;
    let mut refusals = Vec::new();
    if !group.contains('.') || !is_dns_subdomain(group) {
        let problem = format!("its group, {group:?}, is not a domain with a dot");
        refusals.push(Refusal::new("/spec/group", problem));
    }
    let wrong_plural = LETTER_LABEL.problem(plural);
    refusals.extend(wrong_plural.map(|problem| Refusal::of_field("/spec/names/plural", problem)));
    // The right name is not known until both of its parts are valid.
    let name = format!("{plural}.{group}");
    if refusals.is_empty() && crd.metadata.name.as_ref() != Some(&name) {
        let refusal = Refusal::new("/metadata/name", format!("its name must be {name}"));
        refusals.push(refusal.reading("/spec/group").reading("/spec/names/plural"));
    }
    if spec.names.kind.is_empty() {
        refusals.push(Refusal::of_field("/spec/names/kind", "is required"));
    }
    let is_scope_defaulted = !is_v1 && spec.scope.is_empty();
    if !matches!(&*spec.scope, "Namespaced" | "Cluster") && !is_scope_defaulted {
        let problem = "its scope must be Namespaced or Cluster";
        refusals.push(Refusal::new("/spec/scope", problem));
    }
    if is_v1 && crd::is_protected(group) && !crd.is_approved() {
        let problem = format!(
            "a group under k8s.io needs the annotation {}, with a URL or with text that starts with \"unapproved\"",
            crd::APPROVAL
        );
        refusals.push(Refusal::new("/spec/group", problem).reading("/metadata/annotations"));
    }
    refusals
}

fn versions(crd: &Crd, is_v1: bool) -> Vec<Refusal> {
    let spec = &crd.spec;
    let versions = crd.versions();
    let mut refusals = Vec::new();
    let stored = versions.iter().filter(|version| version.storage).count();
    if stored != 1 || (is_v1 && spec.versions.is_empty()) {
        let problem = "`versions` must hold exactly one with `storage: true`";
        let mut refusal = Refusal::new(VERSIONS, problem);
        if stored == 0 {
            let listed = located(VERSIONS, &spec.versions);
            refusal
                .reads
                .extend(listed.map(|(pointer, _)| pointer + "/storage"));
        }
        refusals.push(refusal);
    }
    let mut seen = HashSet::new();
    for (pointer, version) in located(VERSIONS, &versions) {
        let name = &version.name;
        let place = format!("{pointer}/name");
        if LETTER_LABEL.problem(name).is_some() {
            let problem = format!("{name:?} is not a version name such as v1alpha1");
            refusals.push(Refusal::new(&place, problem).reading("/spec/version"));
        } else if !seen.insert(name) {
            refusals.push(Refusal::new(
                &place,
                format!("it lists version {name} twice"),
            ));
        }
        let needs_schema = !is_v1 && spec.preserve_unknown_fields == Some(false) && version.served;
        let lacks_schema = !version.has_schema() && (is_v1 || !spec.has_shared_schema());
        if lacks_schema && (needs_schema || (is_v1 && !spec.versions.is_empty())) {
            let problem =
                format!("version {name} needs a schema, or all its fields would be pruned");
            let refusal = Refusal::new(&format!("{pointer}/schema"), problem);
            refusals.push(
                refusal
                    .reading(&format!("{pointer}/schema"))
                    .reading("/spec/validation"),
            );
        }
    }
    if is_v1 && spec.preserve_unknown_fields == Some(true) {
        let problem = "in apiextensions.k8s.io/v1 preserveUnknownFields belongs in the schema";
        refusals.push(Refusal::new("/spec/preserveUnknownFields", problem));
    }
    if !is_v1
        && let (Some(version), Some(first)) = (&spec.version, spec.versions.first())
        && !version.is_empty()
        && *version != first.name
    {
        let problem = "`version` must be the first of `versions`";
        refusals.push(Refusal::new("/spec/version", problem).reading("/spec/versions/0/name"));
    }
    refusals
}
