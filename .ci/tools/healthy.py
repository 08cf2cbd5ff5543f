"""Installs and upgrades that go well. Each passes through states that look like faults."""

import time
from collections.abc import Callable

from bundles import thing
from installs import OLM, REGISTRY, SUBSCRIPTION, Install, container, wait

HEALTHY: dict[str, Callable[[Install], None]] = {}


def healthy(steps: Callable[[Install], None]) -> None:
    HEALTHY[steps.__name__] = steps


def upgrade(it: Install) -> None:
    it.install(it.old)
    it.publish(it.new)
    it.reach(it.new)


healthy(upgrade)


@healthy
def several_hops(it: Install) -> None:
    last = it.bundle(it.name, 4)
    it.subscription["startingCSV"] = it.old.name
    it.subscribe(it.old, it.new, it.bundle(it.name, 3), last)
    it.reach(last)


@healthy
def all_namespaces(it: Install) -> None:
    it.group = {}
    upgrade(it)


@healthy
def dependency(it: Install) -> None:
    helper = it.helper()
    for bundle in it.old, it.new:
        bundle.dependencies.append({"type": "olm.package", "value": {"packageName": helper.package, "version": ">=1.0.0"}})
    it.subscribe(it.old, helper)
    it.reach(it.old, helper)
    it.publish(it.new)
    it.reach(it.new, helper)


@healthy
def slow_start(it: Install) -> None:
    probe = {"exec": {"command": ["true"]}, "initialDelaySeconds": 30, "periodSeconds": 2}
    it.old.pod["containers"] = [container("sleep 1d", readinessProbe=probe)]
    it.new.pod["initContainers"] = [container("sleep 12", name="first"), container("sleep 12", name="second")]
    upgrade(it)


@healthy
def webhook(it: Install) -> None:
    rule = {"apiGroups": [f"{it.name}.example.com"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["knots"]}
    hook = {"type": "ValidatingAdmissionWebhook", "generateName": "knots.example.com", "deploymentName": "rope", "containerPort": 443}
    for bundle in it.old, it.new:
        bundle.spec["webhookdefinitions"] = [hook | {"sideEffects": "None", "admissionReviewVersions": ["v1"], "rules": [rule]}]
    upgrade(it)


@healthy
def approved_by_hand(it: Install) -> None:
    def approve() -> None:
        wait(lambda: any(plan.get("status", {}).get("phase") == "RequiresApproval" for plan in it.get("installplans")), "a plan")
        for plan in it.get("installplans"):
            it.patch(f"installplans.{OLM}/{plan['metadata']['name']}", {"spec": {"approved": True}})

    it.subscription |= {"installPlanApproval": "Manual", "startingCSV": it.old.name}
    it.subscribe(it.old, it.new)
    approve()
    it.reach(it.old)
    time.sleep(35)
    approve()
    it.reach(it.new)


@healthy
def catalog_image(it: Install) -> None:
    it.publish(it.old, it.new)
    it.catalog = {"sourceType": "grpc", "image": it.push()}
    it.subscription["startingCSV"] = it.old.name
    it.subscribe()
    it.reach(it.new)


@healthy
def bundle_images(it: Install) -> None:
    # After an upgrade this slow, OLM goes on saying that it is unpacking.
    it.new.pod["initContainers"] = [container("sleep 18", name="first"), container("sleep 18", name="second")]
    it.publish(it.old, it.new)
    it.catalog = {"sourceType": "grpc", "image": it.push("--bundle-image", f"{REGISTRY}/{{package}}-bundle:v{{version}}")}
    it.subscription["startingCSV"] = it.old.name
    it.subscribe()
    wait(lambda: it.new.name in it.phases(), "the upgrade")
    it.reach(it.new)
    time.sleep(30)


@healthy
def server_restarts(it: Install) -> None:
    it.install(it.old)
    time.sleep(30)
    it.stop()
    it.publish(it.new)
    it.serve()
    it.reach(it.new)


@healthy
def reconfigured(it: Install) -> None:
    upgrade(it)
    for value in "one", "two":
        it.patch(SUBSCRIPTION, {"spec": {"config": {"env": [{"name": "MODE", "value": value}]}}})
        time.sleep(10)
    it.kubectl("delete", "pods", "--all")
    time.sleep(5)
    it.reach(it.new)


@healthy
def group_comes_last(it: Install) -> None:
    spec, it.group = it.group, None
    it.subscribe(it.old)
    it.create(thing(f"{OLM}/v1", "OperatorGroup", "it", spec=spec))
    it.reach(it.old)
    it.publish(it.new)
    it.reach(it.new)
