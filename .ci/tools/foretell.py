"""Sets up faulty upgrades and their mended twins under a real OLM: foretell.py write FOLDER | run FOLDER ADDRESS KUBECONFIG

`write` makes the catalog. `run` installs the first version of each operator, asks `plan --cluster`
about the upgrade, and then lets OLM make it. Both must agree, and a fault must get its own code.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bundles import CRDS, RBAC, Bundle, Json, crd, thing


class Trial:
    """One operator with two versions, in a namespace and an API group of its own."""

    def __init__(self, name: str, is_faulty: bool) -> None:
        self.name = f"{name}-{'faulty' if is_faulty else 'mended'}".replace("_", "-")
        self.is_faulty = is_faulty
        self.group = f"{self.name}.example.com"
        self.old, self.new = (Bundle(self.name, major, crd(self.group)) for major in (1, 2))
        self.group_spec: Json = {"targetNamespaces": [self.name]}
        # Each is a method, a path and a body, for the time between the install and the upgrade.
        self.requests: list[tuple[str, str, Json]] = []

    def ship(self, old: Json, faulty: Json) -> None:
        self.old.objects.append(old)
        self.new.objects.append(old | faulty if self.is_faulty else old)

    def create(self, collection: str, item: Json) -> None:
        self.requests.append(("POST", collection, item))

    def create_knot(self, spec: Json) -> None:
        self.create(f"/apis/{self.group}/v1/namespaces/{self.name}/knots", thing(f"{self.group}/v1", "Knot", "bowline", spec=spec))


FAULTS: dict[str, tuple[str, Callable[[Trial], None]]] = {}


def fault(code: str) -> Callable[[Callable[[Trial], None]], None]:
    return lambda set_up: FAULTS.update({set_up.__name__: (code, set_up)})


@fault("immutable-field-changed")
def selector(trial: Trial) -> None:
    trial.new.app = "chain" if trial.is_faulty else "rope"


@fault("immutable-field-changed")
def role_ref(trial: Trial) -> None:
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    trial.ship(thing(f"{RBAC}/v1", "RoleBinding", "extra", roleRef=role), {"roleRef": role | {"name": "edit"}})


@fault("immutable-field-changed")
def cluster_ip(trial: Trial) -> None:
    spec: Json = {"ports": [{"port": 80}]}
    trial.ship(thing("v1", "Service", "web", spec=spec), {"spec": spec | {"clusterIP": "None"}})


@fault("immutable-field-changed")
def priority(trial: Trial) -> None:
    trial.ship(thing("scheduling.k8s.io/v1", "PriorityClass", trial.name, value=1), {"value": 2})


@fault("immutable-field-changed")
def sealed_config(trial: Trial) -> None:
    trial.ship(thing("v1", "ConfigMap", "sealed", immutable=True, data={"a": "1"}), {"data": {"a": "2"}})


@fault("immutable-field-changed")
def scope(trial: Trial) -> None:
    trial.new.crd["spec"]["scope"] = "Cluster" if trial.is_faulty else "Namespaced"


@fault("address-taken")
def fixed_node_port(trial: Trial) -> None:
    # Another fixed port would not mend it: OLM sometimes runs a plan twice, and then fails on its own Service.
    port = {"port": 80, "nodePort": 30080} if trial.is_faulty else {"port": 80}
    for bundle in trial.old, trial.new:
        bundle.objects.append(thing("v1", "Service", "web", spec={"type": "NodePort", "ports": [port]}))


@fault("crd-name-taken")
def renamed_crd(trial: Trial) -> None:
    if trial.is_faulty:
        trial.new.crd = crd(trial.group, "hitches")


@fault("stored-version-dropped")
def stored_long_ago(trial: Trial) -> None:
    versions = trial.old.crd["spec"]["versions"]
    versions.append(versions[0] | {"name": "v1alpha1", "storage": False})
    if trial.is_faulty:
        trial.requests.append(("PATCH", f"{CRDS}/knots.{trial.group}/status", {"status": {"storedVersions": ["v1alpha1", "v1"]}}))


@fault("schema-tightened")
def resource_out_of_bounds(trial: Trial) -> None:
    trial.new.spec_schema["properties"]["turns"]["maximum"] = 3
    trial.create_knot({"turns": 4 if trial.is_faulty else 3})


@fault("schema-tightened")
def default_comes_too_late(trial: Trial) -> None:
    trial.new.spec_schema["properties"]["turns"]["default"] = 1
    trial.new.spec_schema["required"] = ["turns"]
    trial.create_knot({} if trial.is_faulty else {"turns": 2})


@fault("install-mode-dropped")
def mode_in_use(trial: Trial) -> None:
    trial.new.modes = ("AllNamespaces",) if trial.is_faulty else ("OwnNamespace",)


@fault("min-kube-version")
def later_patch_release(trial: Trial) -> None:
    trial.new.spec["minKubeVersion"] = "1.34.99" if trial.is_faulty else "1.34.0"


@fault("api-not-served")
def native_api(trial: Trial) -> None:
    group = f"add-on.{trial.group}"
    trial.new.spec["nativeAPIs"] = [{"group": group, "version": "v1", "kind": "Knot"}]
    if not trial.is_faulty:
        trial.create(CRDS, crd(group))


@fault("upgrade-blocked")
def not_upgradeable(trial: Trial) -> None:
    status = "False" if trial.is_faulty else "True"
    condition = {"type": "Upgradeable", "status": status, "reason": "Busy", "message": "moving data", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    path = f"/apis/operators.coreos.com/v2/namespaces/{trial.name}/operatorconditions/{trial.old.name}"
    trial.requests.append(("PATCH", path, {"spec": {"conditions": [condition]}}))


@fault("invalid-object")
def admission_policy(trial: Trial) -> None:
    api = "admissionregistration.k8s.io/v1"
    trial.new.objects.append(thing("v1", "ConfigMap", "barred" if trial.is_faulty else "allowed"))
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "object.metadata.name != 'barred'"}]}
    trial.create(f"/apis/{api}/validatingadmissionpolicies", thing(api, "ValidatingAdmissionPolicy", trial.name, spec=policy))
    binding = {"policyName": trial.name, "validationActions": ["Deny"]}
    trial.create(f"/apis/{api}/validatingadmissionpolicybindings", thing(api, "ValidatingAdmissionPolicyBinding", trial.name, spec=binding))


@fault("dependency-conflict")
def api_of_a_neighbour(trial: Trial) -> None:
    other = f"{trial.name}-next-door"
    trial.new.crd = crd(f"new.{trial.group}")
    spec = {"staticProvidedAPIs": True, "targetNamespaces": [trial.name if trial.is_faulty else other]}
    group = thing("operators.coreos.com/v1", "OperatorGroup", "other", spec=spec)
    group["metadata"]["annotations"] = {"olm.providedAPIs": f"Knot.v1.new.{trial.group}"}
    trial.create("/api/v1/namespaces", thing("v1", "Namespace", other))
    trial.create(f"/apis/operators.coreos.com/v1/namespaces/{other}/operatorgroups", group)


@fault("unmet-dependency")
def missing_dependency(trial: Trial) -> None:
    version = ">=3.0.0" if trial.is_faulty else ">=2.0.0"
    trial.new.dependencies.append({"type": "olm.package", "value": {"packageName": trial.name, "version": version}})


@fault("installer-rights")
def weak_installer(trial: Trial) -> None:
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view" if trial.is_faulty else "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "installer", "namespace": trial.name}]
    trial.create(f"/api/v1/namespaces/{trial.name}/serviceaccounts", thing("v1", "ServiceAccount", "installer"))
    trial.create(f"/apis/{RBAC}/v1/clusterrolebindings", thing(f"{RBAC}/v1", "ClusterRoleBinding", trial.name, roleRef=role, subjects=subjects))
    group = f"/apis/operators.coreos.com/v1/namespaces/{trial.name}/operatorgroups/it"
    trial.requests.append(("PATCH", group, {"spec": {"serviceAccountName": "installer"}}))


def trial_of(name: str, is_faulty: bool) -> Trial:
    trial = Trial(name, is_faulty)
    FAULTS[name][1](trial)
    return trial


def run(name: str, is_faulty: bool, folder: str, address: str, kubeconfig: str) -> bool:
    # These connect to the cluster as they are imported, which `write` must not do.
    from api import OLM, call
    from verdicts import outcome

    def send(method: str, path: str, body: Json) -> None:
        answer = call(method, path, body)
        if answer["kind"] == "Status":
            raise RuntimeError(f"{path}: {answer['message']}")

    trial = trial_of(name, is_faulty)
    space = trial.name
    subscription = {"source": "it", "sourceNamespace": space, "name": space, "startingCSV": trial.old.name, "installPlanApproval": "Manual"}
    send("POST", "/api/v1/namespaces", thing("v1", "Namespace", space))
    send("POST", f"/apis/operators.coreos.com/v1/namespaces/{space}/operatorgroups", thing("operators.coreos.com/v1", "OperatorGroup", "it", spec=trial.group_spec))
    for kind, spec in [("CatalogSource", {"sourceType": "grpc", "address": address}), ("Subscription", subscription)]:
        send("POST", f"{OLM}/namespaces/{space}/{kind.lower()}s", thing("operators.coreos.com/v1alpha1", kind, "it", spec=spec))
    installed = outcome(space, trial.old.name)
    for request in trial.requests:
        send(*request)
    # A policy or a CRD takes a moment to come into force.
    time.sleep(3)

    command = [os.environ["OLMCAT"], "plan", folder, "--cluster", "-n", space, "--kubeconfig", kubeconfig, "-o", "json"]
    plan = subprocess.run(command, capture_output=True, text=True, check=False)
    errors = [found for found in json.loads(plan.stdout)["findings"] if found["severity"] == "error"]
    upgraded = outcome(space, trial.new.name)
    # OLM would retry a failed upgrade for ever, and be slow for the other trials.
    for kind in ("subscriptions", "installplans", "catalogsources", "clusterserviceversions"):
        call("DELETE", f"{OLM}/namespaces/{space}/{kind}")
    expected = ({FAULTS[name][0]}, 1, False) if is_faulty else (set(), 0, True)
    is_right = installed == "ok" and ({found["code"] for found in errors}, plan.returncode, upgraded == "ok") == expected
    print(f"{'right' if is_right else 'WRONG'}: {space}\n  plan: {[found['message'] for found in errors]}\n  OLM: {installed}, then {upgraded[:300]}", flush=True)
    return is_right


def main() -> None:
    action, folder, *rest = sys.argv[1:]
    twins = [(name, is_faulty) for name in FAULTS for is_faulty in (True, False)]
    if action == "write":
        for trial in (trial_of(*twin) for twin in twins):
            trial.old.write(Path(folder))
            trial.new.write(Path(folder))
        return
    with multiprocessing.Pool(4) as pool:
        results = pool.starmap(run, [(*twin, folder, *rest) for twin in twins], chunksize=1)
    print(f"{sum(results)} of {len(results)} right")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
