"""admit_heads.py SOURCE: `validate` and a real API server agree on each object of each channel's head.

The objects are those that OLM v0 would create. They are made here, apart from olmcat's own model of them.
"""

import base64
import collections
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from api import call

Json = dict[str, Any]
OLMCAT = os.environ["OLMCAT"]
RBAC = "rbac.authorization.k8s.io/v1"
# OLM has a typed client for each of these, which takes no notice of the stated version.
TYPED = {
    **dict.fromkeys(["ConfigMap", "Secret", "Service", "ServiceAccount"], "v1"),
    **dict.fromkeys(["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"], RBAC),
    "ClusterServiceVersion": "operators.coreos.com/v1alpha1",
}
CERTIFICATES = {"apiservice-cert": "/apiserver.local.config/certificates", "webhook-cert": "/tmp/k8s-webhook-server/serving-certs"}
REFUSALS = {"invalid-crd", "invalid-csv", "invalid-object", "invalid-webhook", "api-not-served", "no-deployments"}
ZEROS = {"string": "", "boolean": False, "integer": 0, "object": {}}
ABSENT = "the cluster lacks its API"


def refusal(item: Json) -> str | None:
    """Why the API server would not create the object."""
    version = TYPED.get(item["kind"]) or item.get("apiVersion") or "none"
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    groups = {each["groupVersion"] for group in call("GET", "/apis")["groups"] for each in group["versions"]}
    resources = call("GET", root)["resources"] if version in groups | {"v1"} else []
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
        yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment["spec"]}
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


def heads(catalog: str) -> Iterator[tuple[str, list[Json]]]:
    decoder, position = json.JSONDecoder(), 0
    while (position := catalog.find("{", position)) >= 0:
        blob, position = decoder.raw_decode(catalog, position)
        if blob["schema"] == "olm.bundle":
            objects = [found["value"]["data"] for found in blob["properties"] if found["type"] == "olm.bundle.object"]
            yield blob["name"], [json.loads(base64.b64decode(data)) for data in objects]


def main() -> None:
    render = [OLMCAT, "render", sys.argv[1], "--heads", "--no-dependencies", "--keep-going"]
    catalog = subprocess.run(render, capture_output=True, text=True, check=True).stdout
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        print(catalog, file=file, flush=True)
        validate = [OLMCAT, "validate", file.name, "--kube-version", "1.34", "-o", "json"]
        report = json.loads(subprocess.run(validate, capture_output=True, check=False).stdout)
    errors, doubts = {}, set()
    for finding in report["findings"]:
        if finding["object"] and finding["code"] in REFUSALS:
            key = (finding["bundle"], finding["object"]["kind"], finding["object"]["name"])
            if finding["severity"] == "error":
                errors[key] = finding["message"]
            elif finding["code"] == "api-not-served":
                doubts.add(key)

    crd = call("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterserviceversions.operators.coreos.com")
    csv_schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    tally: collections.Counter[str] = collections.Counter()
    for bundle, items in heads(catalog):
        tally["heads"] += 1
        spec = next(item for item in items if item["kind"] == "ClusterServiceVersion")["spec"]
        required_groups = {found["name"].partition(".")[2] for found in (spec.get("customresourcedefinitions") or {}).get("required") or []}
        for item in items:
            key, sent = (bundle, item["kind"], item["metadata"].get("name")), [item]
            if item["kind"] == "ClusterServiceVersion":
                csv = as_go_writes({**item, "status": None}, csv_schema)
                sent = [csv, *made_of(json.loads(json.dumps(csv)))]
            tally["dry runs"] += len(sent)
            said = next(filter(None, map(refusal, sent)), None)
            is_required = item.get("apiVersion", "").partition("/")[0] in required_groups
            if said == ABSENT and key not in errors and (key in doubts or is_required):
                tally["need an add-on"] += 1
            elif bool(said) == (key in errors):
                tally["refused by both" if said else "accepted by both"] += 1
            else:
                tally["disagree"] += 1
                print(*key, f"\n  the API server: {said and said[:400]}\n  validate: {errors.get(key)}")
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    sys.exit(tally["disagree"] > 0 or tally["accepted by both"] == 0)


if __name__ == "__main__":
    main()
