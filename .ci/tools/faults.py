"""Faults for `doctor` to find. Each function returns as soon as it has set its fault up."""

import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bundles import Bundle, crd, thing
from installs import OLM, OLMCAT, REGISTRY, SUBSCRIPTION, Install, container, wait


@dataclass
class Outcome:
    code: str
    words: str
    # These run once the fix has been pasted. Without any, the fault has no fix that is a command.
    heals_to: list[Bundle] = field(default_factory=list)
    # What the fix tells the user to do before it.
    first: Callable[[], object] = lambda: None


FAULTS: dict[str, Callable[[Install], Outcome]] = {}


def fault(set_up: Callable[[Install], Outcome]) -> None:
    FAULTS[set_up.__name__] = set_up


def with_pod(it: Install, **pod: object) -> None:
    """The fault starts with the Deployment."""
    it.old.pod |= pod
    it.subscribe(it.old)
    wait(lambda: it.kubectl("get", "deployments", "-o", "name"), "the Deployment")


def upgrade(it: Install, before: Callable[[], object] = lambda: None) -> None:
    """The fault starts with the plan for the upgrade."""
    it.install(it.old)
    before()
    it.publish(it.new)
    wait(lambda: len(it.get("installplans")) > 1, "a second plan")


def with_plan(it: Install) -> None:
    it.subscribe(it.old)
    wait(lambda: it.get("installplans"), "a plan")


def requires(bundle: Bundle, other: Bundle) -> None:
    bundle.dependencies.append({"type": "olm.package", "value": {"packageName": other.package, "version": ">=1.0.0"}})


@fault
def crash(it: Install) -> Outcome:
    with_pod(it, containers=[container("echo no licence >/dev/termination-log; exit 3")])
    return Outcome("install-failed", "exit code 3: no licence")


@fault
def crash_after_a_while(it: Install) -> Outcome:
    with_pod(it, containers=[container("sleep 8; exit 1")])
    return Outcome("install-failed", "CrashLoopBackOff")


@fault
def crash_holds_back_upgrade(it: Install) -> Outcome:
    with_pod(it, containers=[container("exit 1", readinessProbe={"exec": {"command": ["false"]}})])
    it.publish(it.new)
    return Outcome("install-failed", "holds back the upgrade", [it.new])


@fault
def image_not_pulled(it: Install) -> Outcome:
    with_pod(it, containers=[container(image=f"{REGISTRY}/absent")])
    return Outcome("install-failed", f"{REGISTRY}/absent")


@fault
def init_container_fails(it: Install) -> Outcome:
    with_pod(it, initContainers=[container("exit 7", name="migrate")])
    return Outcome("install-failed", "init container, migrate")


@fault
def never_ready(it: Install) -> Outcome:
    with_pod(it, containers=[container("sleep 1d", readinessProbe={"exec": {"command": ["false"]}})])
    return Outcome("stuck", "Readiness probe failed")


@fault
def unschedulable(it: Install) -> Outcome:
    with_pod(it, nodeSelector={"disk": "golden"})
    return Outcome("install-failed", "cannot be scheduled")


@fault
def secret_missing(it: Install) -> Outcome:
    mount = {"name": "keys", "mountPath": "/keys"}
    with_pod(it, volumes=[{"name": "keys", "secret": {"secretName": "keys"}}], containers=[container(volumeMounts=[mount])])
    return Outcome("install-failed", 'secret "keys" not found')


@fault
def pod_security(it: Install) -> Outcome:
    it.kubectl("label", "namespace", it.name, "pod-security.kubernetes.io/enforce=restricted")
    with_pod(it)
    return Outcome("install-failed", "violates PodSecurity")


@fault
def selector_changes(it: Install) -> Outcome:
    it.new.app = "chain"
    upgrade(it)
    return Outcome("install-failed", "field is immutable", [it.new])


@fault
def not_upgradeable(it: Install) -> Outcome:
    condition = {"type": "Upgradeable", "status": "False", "reason": "Busy", "message": "moving data", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    upgrade(it, lambda: it.patch(f"operatorconditions.{OLM}/{it.old.name}", {"spec": {"conditions": [condition]}}))
    return Outcome("upgrade-blocked", "moving data", [it.new])


@fault
def resource_does_not_fit(it: Install) -> Outcome:
    it.new.spec_schema["properties"]["turns"]["maximum"] = 3
    upgrade(it, lambda: it.create(thing(f"{it.name}.example.com/v1", "Knot", "bowline", spec={"turns": 4})))
    return Outcome("schema-tightened", "bowline", [it.new], lambda: it.kubectl("delete", f"knots.{it.name}.example.com/bowline"))


@fault
def plan_keeps_retrying(it: Install) -> Outcome:
    it.new.objects.append(thing("v1", "Service", "web", spec={"ports": [{"port": 0}]}))
    upgrade(it)
    return Outcome("install-failed", "spec.ports[0].port", [it.new], lambda: republish(it, it.bundle(it.name, 2)))


@fault
def uninstallable_object(it: Install) -> Outcome:
    it.old.objects.append(thing("v1", "LimitRange", "extra"))
    with_plan(it)
    return Outcome("uninstallable-object", "LimitRange", [it.old], lambda: republish(it, it.bundle(it.name, 1)))


def republish(it: Install, bundle: Bundle) -> None:
    it.publish(bundle)
    time.sleep(5)


@fault
def upgrade_unresolved(it: Install) -> Outcome:
    requires(it.new, it.helper())
    it.install(it.old)
    it.publish(it.new)
    return Outcome("unmet-dependency", it.helper().package)


@fault
def stranded(it: Install) -> Outcome:
    it.install(it.old)
    it.new.spec["replaces"] = f"{it.name}.v1.5.0"
    shutil.rmtree(it.folder / "catalog" / it.name / "1")
    it.publish(it.new)
    return Outcome("stranded", it.old.name)


@fault
def upgrades_in_a_loop(it: Install) -> Outcome:
    it.old.annotations["olm.skipRange"] = ">1.0.0"
    it.new.spec["replaces"] = it.old.name
    it.subscribe(it.old, it.new)
    wait(lambda: len(it.get("installplans")) > 1, "the way back")
    return Outcome("cycle", "loop")


@fault
def two_providers(it: Install) -> Outcome:
    helper = it.helper()
    helper.crd = it.old.crd
    requires(it.old, helper)
    it.subscribe(it.old, helper)
    return Outcome("resolution-failed", "Knot")


@fault
def min_kube_version(it: Install) -> Outcome:
    it.old.spec["minKubeVersion"] = "1.99.0"
    with_plan(it)
    return Outcome("min-kube-version", "1.99.0")


@fault
def csv_deleted(it: Install) -> Outcome:
    it.install(it.old)
    it.kubectl("delete", f"clusterserviceversions.{OLM}/{it.old.name}")
    return Outcome("csv-missing", it.old.name, [it.old])


@fault
def csv_of_dependency_deleted(it: Install) -> Outcome:
    helper = it.helper()
    requires(it.old, helper)
    it.subscribe(it.old, helper)
    it.reach(it.old, helper)
    it.complete_plans()
    it.kubectl("delete", f"clusterserviceversions.{OLM}/{helper.name}")
    return Outcome("csv-missing", helper.name, [it.old, helper])


@fault
def crd_deleted(it: Install) -> Outcome:
    it.install(it.old)
    it.kubectl("delete", "customresourcedefinitions", it.old.crd["metadata"]["name"])
    return Outcome("owned-crd-missing", it.name, [it.old])


@fault
def account_deleted(it: Install) -> Outcome:
    it.install(it.old)
    it.kubectl("delete", "serviceaccounts/rope")
    return Outcome("missing-service-account", "rope", [it.old])


@fault
def orphan_csv(it: Install) -> Outcome:
    it.install(it.old)
    it.kubectl("delete", SUBSCRIPTION)
    it.create(thing(f"{OLM}/v1alpha1", "Subscription", "again", spec=it.subscription))
    return Outcome("orphan-csv", it.old.name, [it.old])


@fault
def unapproved(it: Install) -> Outcome:
    it.subscription["installPlanApproval"] = "Manual"
    with_plan(it)
    return Outcome("approval-pending", it.old.name, [it.old])


@fault
def no_group(it: Install) -> Outcome:
    it.group, it.old.modes = None, ("AllNamespaces",)
    it.subscribe(it.old)
    return Outcome("no-operator-group", it.name, [it.old])


@fault
def two_groups(it: Install) -> Outcome:
    it.install(it.old)
    it.create(thing(f"{OLM}/v1", "OperatorGroup", "another", spec={}))
    return Outcome("multiple-operator-groups", "(it and another)", [it.old])


@fault
def group_selects_nothing(it: Install) -> Outcome:
    it.group = {"selector": {"matchLabels": {"team": "nobody"}}}
    it.subscribe(it.old)
    return Outcome("no-operator-group", "selector", [it.old])


@fault
def wrong_install_mode(it: Install) -> Outcome:
    it.group, it.old.modes = {}, ("OwnNamespace",)
    with_plan(it)
    return Outcome("unsupported-install-mode", "AllNamespaces", [it.old])


@fault
def installer_missing(it: Install) -> Outcome:
    it.group = {"targetNamespaces": [it.name], "serviceAccountName": "installer"}
    it.subscribe(it.old)
    return Outcome("missing-service-account", "installer", [it.old])


@fault
def installer_lacks_rights(it: Install) -> Outcome:
    it.kubectl("create", "serviceaccount", "installer")
    it.group = {"targetNamespaces": [it.name], "serviceAccountName": "installer"}
    with_plan(it)
    return Outcome("installer-rights", "installer", [it.old])


@fault
def api_of_a_neighbour(it: Install) -> Outcome:
    it.old.crd = crd(f"shared.{it.name}.example.com")
    it.kubectl("create", "namespace", f"{it.name}-next-door")
    group = thing(f"{OLM}/v1", "OperatorGroup", "other", spec={"staticProvidedAPIs": True, "targetNamespaces": [it.name]})
    group["metadata"]["annotations"] = {"olm.providedAPIs": f"Knot.v1.shared.{it.name}.example.com"}
    it.create(group, namespace=f"{it.name}-next-door")
    with_plan(it)
    return Outcome("install-failed", "InterOperatorGroupOwnerConflict")


@fault
def mistyped_package(it: Install) -> Outcome:
    it.subscription["name"] = "mistyped-pakage"
    it.subscribe(it.old)
    return Outcome("unknown-package", "pakage", [it.old])


@fault
def mistyped_channel(it: Install) -> Outcome:
    it.subscription["channel"] = "stabel"
    it.subscribe(it.old)
    return Outcome("unknown-channel", "stabel", [it.old])


@fault
def mistyped_version(it: Install) -> Outcome:
    it.subscription["startingCSV"] = f"{it.name}.v7.0.0"
    it.subscribe(it.old)
    return Outcome("unknown-starting-csv", "v7", [it.old])


@fault
def mistyped_catalog(it: Install) -> Outcome:
    it.subscription["source"] = "other"
    it.subscribe(it.old)
    return Outcome("catalog-missing", "other", [it.old])


@fault
def catalog_out_of_sight(it: Install) -> Outcome:
    it.kubectl("create", "namespace", f"{it.name}-next-door")
    it.create(thing(f"{OLM}/v1alpha1", "CatalogSource", "it", spec=it.catalog), namespace=f"{it.name}-next-door")
    it.catalog, it.subscription["sourceNamespace"] = None, f"{it.name}-next-door"
    it.subscribe(it.old)
    return Outcome("catalog-missing", "cannot see", [it.old])


@fault
def address_with_scheme(it: Install) -> Outcome:
    it.catalog = {"sourceType": "grpc", "address": f"http://{it.address}"}
    it.subscribe(it.old)
    return Outcome("invalid-address", "scheme", [it.old])


@fault
def server_dies(it: Install) -> Outcome:
    it.install(it.old)
    it.stop()
    return Outcome("catalog-unreachable", it.address)


@fault
def other_catalog_broken(it: Install) -> Outcome:
    it.create(thing(f"{OLM}/v1alpha1", "CatalogSource", "broken", spec={"sourceType": "grpc", "image": f"{REGISTRY}/absent"}))
    it.subscribe(it.old)
    return Outcome("catalog-unreachable", f"{REGISTRY}/absent", [it.old])


@fault
def catalog_never_listens(it: Install) -> Outcome:
    it.catalog = {"sourceType": "grpc", "image": f"{REGISTRY}/pause"}
    it.subscribe()
    wait(lambda: "Running" in it.kubectl("get", "pods"), "the pod")
    return Outcome("catalog-unreachable", "probe")


def with_bundle_images(it: Install) -> Callable[[], object]:
    """Serves a catalog that names a bundle image. It returns what pushes that image."""
    it.publish(it.old)
    image = it.push("--bundle-image", f"{REGISTRY}/{{package}}-pushed:v{{version}}")
    rendered = subprocess.run([OLMCAT, "render", f"docker://{image}", "--plain-http"], capture_output=True, text=True, check=True).stdout
    (it.folder / "rendered.json").write_text(rendered.replace("-pushed", "-later"))
    it.serve("rendered.json")
    it.subscribe()
    wait(lambda: it.kubectl("get", "jobs", "-o", "name"), "the Job")
    return lambda: it.push("--bundle-image", f"{REGISTRY}/{{package}}-later:v{{version}}")


@fault
def bundle_not_pulled(it: Install) -> Outcome:
    with_bundle_images(it)
    return Outcome("bundle-unpacking", "-later")


@fault
def unpack_job_failed(it: Install) -> Outcome:
    group = thing(f"{OLM}/v1", "OperatorGroup", "it", spec=it.group)
    group["metadata"]["annotations"] = {"operatorframework.io/bundle-unpack-timeout": "25s"}
    it.create(group)
    it.group = None
    return Outcome("bundle-unpacking", "could not unpack", [it.old], with_bundle_images(it))


@fault
def olm_does_nothing(it: Install) -> Outcome:
    group = thing(f"{OLM}/v1", "OperatorGroup", "it", spec=it.group)
    group["metadata"]["annotations"] = {"operatorframework.io/bundle-unpack-timeout": "soon"}
    it.create(group)
    it.group = None
    it.subscribe(it.old)
    return Outcome("stuck", "waits for OLM to resolve it")
