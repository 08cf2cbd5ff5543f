"""Stands in for OLM beside node.sh, as far as the walk-throughs need it. It runs until it is ended.

It runs a catalog's image as a pod, reads each catalog over gRPC, and installs the head of a Subscription's channel or
the next upgrade. A CSV succeeds only once its real pods run. As under OLM, one that is deleted does not come back until
the Subscription forgets it. There are no dependencies, approvals, skipRanges, install modes or rights, and no failures
are reported: .ci/olm/walkthroughs.sh shows that a real OLM agrees with the pages.
"""

import json
import time
from typing import Any

import grpc
from api import call
from registry import Registry

Json = dict[str, Any]
OLM = "operators.coreos.com/v1alpha1"
GROUPS = "operators.coreos.com/v1"


class Refused(Exception):
    """The API server has refused a write, as it does in a namespace that is being deleted."""


def path(api: str, kind: str, namespace: str = "") -> str:
    return f"/{'api' if api == 'v1' else 'apis'}/{api}{namespace and '/namespaces/' + namespace}/{kind.lower()}s"


def listed(api: str, kind: str, namespace: str = "") -> list[Json]:
    return [one | {"apiVersion": api, "kind": kind} for one in call("GET", path(api, kind, namespace))["items"]]


def checked(answer: Json) -> Json:
    if answer["kind"] == "Status":
        raise Refused(answer["message"])
    return answer


def put(item: Json, namespace: str, owner: Json | None = None) -> Json:
    """Creates an object, or updates the one of that name."""
    if owner:
        item["metadata"]["ownerReferences"] = [{key: (owner | owner["metadata"])[key] for key in ("apiVersion", "kind", "name", "uid")}]
    collection = path(item["apiVersion"], item["kind"], "" if item["kind"] == "CustomResourceDefinition" else namespace)
    answer = call("PATCH", f"{collection}/{item['metadata']['name']}", item)
    return checked(call("POST", collection, item) if answer.get("code") == 404 else answer)


def address_of(item: Json) -> str:
    return f"{path(item['apiVersion'], item['kind'], item['metadata']['namespace'])}/{item['metadata']['name']}"


def report(item: Json, status: Json, **extra: object) -> None:
    """Writes a status if it is news, and if nobody has changed the object since it was read."""
    if any(item.get("status", {}).get(key) != value for key, value in status.items()):
        unchanged = {"resourceVersion": item["metadata"]["resourceVersion"]}
        checked(call("PATCH", f"{address_of(item)}/status", {"metadata": unchanged, "status": status | extra}))


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def connect(catalog: Json) -> Any:
    spec, name = catalog["spec"], catalog["metadata"]["name"]
    address = spec.get("address")
    if not address:
        metadata = {"name": name, "labels": {"olm.catalogSource": name}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "registry-server", "image": spec["image"]}]}}
        found = call("GET", f"{path('v1', 'Pod', catalog['metadata']['namespace'])}/{name}")
        host = (found if found["kind"] == "Pod" else put(pod, catalog["metadata"]["namespace"], catalog))["status"].get("podIP")
        address = host and f"{host}:50051"
    registry = address and Registry(address)
    is_ready = registry and registry.is_serving()
    report(catalog, {"connectionState": {"lastObservedState": "READY" if is_ready else "CONNECTING"}})
    return registry if is_ready else None


def next_bundle(registry: Any, spec: Json, current: str | None) -> Any:
    bundles = [one for one in registry.call("ListBundles") if (one.packageName, one.channelName) == (spec["name"], spec["channel"])]
    skipped = {name for one in bundles for name in one.skips}
    if current:
        return next((one for one in bundles if current in (one.replaces, *one.skips) and one.csvName not in skipped), None)
    passed = skipped | {one.replaces for one in bundles}
    return next((one for one in bundles if one.csvName not in passed), None)


def install(subscription: Json, bundle: Any) -> None:
    namespace, name = subscription["metadata"]["namespace"], bundle.csvName
    source = {"sourceName": subscription["spec"]["source"], "sourceNamespace": subscription["spec"]["sourceNamespace"]}
    properties = {"properties": [{"type": one.type, "value": json.loads(one.value)} for one in bundle.properties]}
    steps = []
    for item in map(json.loads, bundle.object):
        if item["kind"] == "ClusterServiceVersion":
            item["metadata"].setdefault("annotations", {})["operatorframework.io/properties"] = json.dumps(properties)
            item["spec"]["replaces"] = subscription.get("status", {}).get("currentCSV")
        group, _, version = item["apiVersion"].rpartition("/")
        resource = {"group": group, "version": version, "kind": item["kind"], "name": item["metadata"]["name"]} | source
        steps.append({"resolving": name, "status": "Created", "resource": resource})
        put(item, namespace)
    spec = {"clusterServiceVersionNames": [name], "approval": "Automatic", "approved": True}
    plan = put({"apiVersion": OLM, "kind": "InstallPlan", "metadata": {"name": f"install-{name}"}, "spec": spec}, namespace, subscription)
    report(plan, {"phase": "Complete", "catalogSources": [source["sourceName"]], "plan": steps})
    reference = {"name": plan["metadata"]["name"], "namespace": namespace}
    report(subscription, {"currentCSV": name, "installedCSV": name, "state": "AtLatestKnown", "installPlanRef": reference}, lastUpdated=now())


def run(csv: Json) -> None:
    namespace, is_up = csv["metadata"]["namespace"], True
    for one in csv["spec"]["install"]["spec"]["deployments"]:
        account = one["spec"]["template"]["spec"]["serviceAccountName"]
        put({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}, namespace, csv)
        metadata = {"name": one["name"], "labels": {"olm.owner": csv["metadata"]["name"]}}
        deployment = put({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": one["spec"]}, namespace, csv)
        status = deployment["status"]
        is_up &= status.get("observedGeneration") == deployment["metadata"]["generation"] and status.get("availableReplicas", 0) > 0
    if is_up and (old := csv["spec"].get("replaces")):
        call("DELETE", f"{path(OLM, 'ClusterServiceVersion', namespace)}/{old}")
    report(csv, {"phase": "Succeeded" if is_up else "Installing"}, lastTransitionTime=now())


def take_turn(catalog: Json) -> None:
    namespace = catalog["metadata"]["namespace"]
    registry, groups = connect(catalog), listed(GROUPS, "OperatorGroup", namespace)
    if not registry or len(groups) != 1:
        return
    report(groups[0], {"namespaces": groups[0].get("spec", {}).get("targetNamespaces", [""])}, lastUpdated=now())
    csvs = {one["metadata"]["name"]: one for one in listed(OLM, "ClusterServiceVersion", namespace)}
    for subscription in listed(OLM, "Subscription", namespace):
        current = subscription.get("status", {}).get("currentCSV")
        if subscription["spec"]["source"] != catalog["metadata"]["name"] or (current and current not in csvs):
            continue
        if current and csvs[current].get("status", {}).get("phase") != "Succeeded":
            run(csvs[current])
        elif bundle := next_bundle(registry, subscription["spec"], current):
            install(subscription, bundle)


while True:
    for source in listed(OLM, "CatalogSource"):
        try:
            take_turn(source)
        except (Refused, grpc.RpcError) as error:
            if "being terminated" not in str(error):
                print(f"The stand-in for OLM will try again: {error}", flush=True)
    time.sleep(0.3)
