"""Asks a real API server about the objects that OLM v0 would create. It shares nothing with olmcat's own model."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from api import call

Json = dict[str, Any]
RBAC = "rbac.authorization.k8s.io/v1"
# OLM has a typed client for each of these, which takes no notice of the stated version.
TYPED = {
    **dict.fromkeys(["ConfigMap", "Secret", "Service", "ServiceAccount"], "v1"),
    **dict.fromkeys(["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"], RBAC),
    "ClusterServiceVersion": "operators.coreos.com/v1alpha1",
}
CERTIFICATES = {"apiservice-cert": "/apiserver.local.config/certificates", "webhook-cert": "/tmp/k8s-webhook-server/serving-certs"}
ZEROS = {"string": "", "boolean": False, "integer": 0, "object": {}}
ABSENT = "the cluster lacks its API"


@functools.cache
def get(path: str) -> Json:
    return dict(call("GET", path))


def sent_for(manifest: Json) -> list[Json]:
    """The objects that OLM creates for one manifest of a bundle."""
    if manifest["kind"] != "ClusterServiceVersion":
        return [manifest]
    crd = get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterserviceversions.operators.coreos.com")
    csv = as_go_writes({**manifest, "status": None}, crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    return [csv, *made_of(json.loads(json.dumps(csv)))]


def refusal(item: Json) -> str | None:
    """Why the API server would not create the object."""
    version = TYPED.get(item["kind"]) or item.get("apiVersion") or "none"
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    groups = {each["groupVersion"] for group in get("/apis")["groups"] for each in group["versions"]}
    resources = get(root)["resources"] if version in groups | {"v1"} else []
    resource = next((found for found in resources if found["kind"] == item["kind"] and "/" not in found["name"]), None)
    if not resource:
        return ABSENT
    metadata = {key: value for key, value in item["metadata"].items() if key != "namespace"}
    place = f"{root}{'/namespaces/default' * resource['namespaced']}/{resource['name']}"
    answer = call("POST", f"{place}?dryRun=All&fieldValidation=Ignore", {**item, "apiVersion": version, "metadata": metadata})
    # The rig forbids privileged containers, which most clusters allow.
    causes = [cause["message"] for cause in answer.get("details", {}).get("causes", [])]
    is_policy = bool(causes) and all("disallowed by cluster policy" in cause for cause in causes)
    return str(answer["message"]) if answer["kind"] == "Status" and answer["code"] != 409 and not is_policy else None


def as_go_writes(value: Any, schema: Json) -> Any:
    """Go writes a zero for each required field that is not a list or a pointer."""
    if isinstance(value, list):
        return [as_go_writes(item, schema.get("items", {})) for item in value]
    if isinstance(value, float) and schema.get("x-kubernetes-int-or-string"):
        return str(value)
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    required = [key for key in schema.get("required", []) if key != "sideEffects"]
    zeros = {key: ZEROS[fields[key]["type"]] for key in required if fields[key].get("type") in ZEROS}
    written = zeros | {key: inner for key, inner in value.items() if inner is not None}
    other = schema.get("additionalProperties")
    return {key: as_go_writes(inner, fields.get(key) or (other if isinstance(other, dict) else {})) for key, inner in written.items()}


def made_of(csv: Json) -> Iterator[Json]:
    """The objects that OLM makes of a CSV."""
    install, webhooks = csv["spec"]["install"].get("spec", {}), csv["spec"].get("webhookdefinitions") or []
    for key, kind in (("permissions", "Role"), ("clusterPermissions", "ClusterRole")):
        for permission in install.get(key) or []:
            yield {"kind": "ServiceAccount", "metadata": {"name": permission["serviceAccountName"]}}
            yield {"kind": kind, "metadata": {"name": "made"}, "rules": permission.get("rules")}
    for deployment in install.get("deployments") or []:
        name, pod = deployment["name"], deployment["spec"]["template"].get("spec", {})
        callers = [*webhooks, *csv["spec"].get("apiservicedefinitions", {}).get("owned", [])]
        served = [caller for caller in callers if caller.get("deploymentName") == name]
        if served:
            ports = {(port := caller.get("containerPort") or 443, caller.get("targetPort", port)) for caller in served}
            listed = [{"name": str(port), "port": port, "targetPort": target} for port, target in ports]
            yield {"kind": "Service", "metadata": {"name": f"{name}-service"}, "spec": {"ports": listed}}
            mount_certificates(pod)
        metadata = {"name": name, "labels": deployment.get("label")}
        spec = {**deployment["spec"], "revisionHistoryLimit": 1}
        yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    for webhook in webhooks:
        if webhook["type"] != "ConversionWebhook":
            name, kind = webhook["generateName"], webhook["type"].replace("AdmissionWebhook", "WebhookConfiguration")
            service = {"name": "made", "namespace": "default", "path": webhook.get("webhookPath")}
            metadata = {"generateName": f"{name}-", "labels": {"olm.webhook-description-generate-name": name}}
            configured = {**webhook, "name": name, "clientConfig": {"service": service}}
            yield {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [configured]}


def mount_certificates(pod: Json) -> None:
    others = [volume for volume in pod.get("volumes", []) if volume["name"] not in CERTIFICATES]
    pod["volumes"] = others + [{"name": name, "secret": {"secretName": "made"}} for name in CERTIFICATES]
    for container in pod.get("containers", []):
        kept = [mount for mount in container.get("volumeMounts", []) if mount["mountPath"] not in CERTIFICATES.values()]
        container["volumeMounts"] = kept
