"""Tries `olmcat dev` with a real OLM and real pods, inside node.sh: develop.py SCRATCH [NAME...]

The trials run one at a time, because some measure times and all compare the whole cluster.
"""

import copy
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml
from bundles import RBAC, Bundle, Json, thing
from dev_runs import RUNS, Dev, assert_as_before, everything, kubeconfig_with, kubectl, seconds_until
from installs import OLM, REGISTRY, Install, container, wait

PLANS = f"/apis/{OLM}/v1alpha1/namespaces/{{}}/installplans"
DEPLOYMENTS = "/apis/apps/v1/namespaces/{}/deployments"
CRD = "CustomResourceDefinition"
RESTRICTED = {"runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
ROUNDS = 10
# OLM allows itself five calls a second, and goes on using them for this long after an upgrade.
OLM_AFTERMATH = 6

Trial = Callable[[Install], str]
TRIALS: dict[str, Trial] = {}


def trial(function: Trial) -> Trial:
    TRIALS[function.__name__] = function
    return function


def edit(install: Install, bundle: Bundle, mark: str, script: str = "") -> None:
    """Changes a bundle in place, as an editor saves it."""
    bundle.pod["containers"] = [container(script, env=[{"name": "MARK", "value": mark}], securityContext=RESTRICTED)]
    bundle.write(install.folder / "catalog")


def has_mark(mark: str, deployment: Json) -> bool:
    return {"name": "MARK", "value": mark} in deployment["spec"]["template"]["spec"]["containers"][0].get("env", [])


def uid(install: Install, target: str) -> str:
    return install.kubectl("get", target, "-o", "jsonpath={.metadata.uid}")


def add_knot(install: Install) -> str:
    install.create(thing(f"{install.name}.example.com/v1", "Knot", "bowline", spec={"turns": 5}))
    return f"knots.{install.name}.example.com/bowline"


def figures(times: list[float]) -> str:
    return f"{len(times)} in {min(times):.1f} to {max(times):.1f} s"


def is_plan_for(name: str, plan: Json) -> bool:
    return name in plan["spec"]["clusterServiceVersionNames"]


@trial
def all_day(install: Install) -> str:
    """In a restricted namespace that has an operator already."""
    install.kubectl("label", "namespace", install.name, "pod-security.kubernetes.io/enforce=restricted")
    helper, bundle = install.helper(), install.old
    helper.pod["containers"] = [container(securityContext=RESTRICTED)]
    helper.write(install.folder / "theirs")
    install.serve("theirs")
    install.subscription["name"] = helper.package
    install.subscribe()
    install.reach(helper)
    install.complete_plans()
    before = everything()

    bundle.objects = [thing(f"{RBAC}/v1", "ClusterRole", "rope-metrics", rules=[]), thing("v1", "ConfigMap", "rope"), thing("v1", "Secret", "rope")]
    edit(install, bundle, "first")
    dev = Dev(install)
    dev.expect(f"{bundle.name}: Succeeded")
    knot = add_knot(install)
    knot_uid = uid(install, knot)

    def upgrade(pause: float) -> float:
        time.sleep(pause)
        bundle.major += 1
        seconds = seconds_until(install, PLANS, partial(is_plan_for, bundle.name), partial(install.publish, bundle))
        dev.expect(f"{bundle.name}: Succeeded")
        return seconds

    upgrades = [upgrade(OLM_AFTERMATH) for _ in range(ROUNDS)]
    hurried = [upgrade(0) for _ in range(ROUNDS // 2)]
    edits = []
    for number in range(ROUNDS):
        mark = f"edit{number}"
        bundle.spec_schema["properties"][mark] = {"type": "string"}
        edits.append(seconds_until(install, DEPLOYMENTS, partial(has_mark, mark), partial(edit, install, bundle, mark)))
        dev.expect(f"{bundle.name}: Succeeded")
        assert mark in install.kubectl("get", "crd", bundle.crd["metadata"]["name"], "-o", "json")

    running = uid(install, "deployment/rope")
    (install.folder / "catalog" / bundle.package / str(bundle.major) / "manifests/0.json").write_text("{")
    dev.expect("error[syntax]")
    dev.expect("Not sent")
    tightened = copy.deepcopy(bundle)
    tightened.spec_schema["properties"]["turns"]["maximum"] = 3
    edit(install, tightened, "tightened")
    dev.expect("error[schema-tightened]")
    dev.expect("Not sent")
    edit(install, bundle, f"edit{ROUNDS - 1}")
    dev.expect("Succeeded, and the same")
    dev.kill()
    dev = Dev(install)
    dev.expect("Succeeded, and the same")
    assert uid(install, "deployment/rope") == running, "a refused edit or a restart has touched the operator"

    # It is killed while it installs again, and the files change once more before it is back.
    edit(install, bundle, "lost")
    dev.expect("again")
    dev.kill()
    edit(install, bundle, "found")
    dev = Dev(install)
    dev.expect(f"{bundle.name}: Succeeded after")
    assert "found" in install.kubectl("get", "deployment/rope", "-o", "json")
    dev.interrupt()
    assert uid(install, knot) == knot_uid, "the custom resource is another one"
    assert_as_before(before, CRD, "Knot")
    text = f"InstallPlans of new versions: {figures(upgrades)}, and with no pause: {figures(hurried)}; edits in place: {figures(edits)}"
    assert max(upgrades) <= 3 and max(edits) <= 15, text
    return text


@trial
def interruptions(install: Install) -> str:
    """The pod is evicted, the connection breaks, the laptop sleeps, and a second run takes over."""
    before, bundle = everything(), install.old
    forward = ["socat", "TCP-LISTEN:16443,bind=127.0.0.1,fork,reuseaddr", "TCP:127.0.0.1:6443"]
    relay = subprocess.Popen(forward, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        edit(install, bundle, "first")
        dev = Dev(install, kubeconfig=kubeconfig_with(install, server="https://127.0.0.1:16443"))
        dev.expect("Succeeded")
        install.kubectl("delete", "pod", "-l", "olmcat.dev", "--now")
        dev.expect("Starting the catalog's pod")
        edit(install, bundle, "evicted")
        dev.expect("Succeeded after")

        os.killpg(relay.pid, signal.SIGKILL)
        dev.expect("trying again")
        edit(install, bundle, "offline")
        time.sleep(5)
        relay = subprocess.Popen(forward, start_new_session=True, stderr=subprocess.DEVNULL)
        dev.expect("Succeeded after")
        assert "offline" in install.kubectl("get", "deployment/rope", "-o", "json")

        # After a sleep the old connections are still open, and nothing comes of them.
        for child in Path(f"/proc/{relay.pid}/task/{relay.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGSTOP)
        edit(install, bundle, "awake")
        dev.expect("Succeeded after")
        assert "awake" in install.kubectl("get", "deployment/rope", "-o", "json")
        second = Dev(install, "--delete-crds")
        dev.expect("taken over")
        dev.end(1)
    finally:
        os.killpg(relay.pid, signal.SIGKILL)
    second.expect("Succeeded, and the same")
    add_knot(install)
    second.interrupt()
    assert_as_before(before)
    return "it went on after each"


@trial
def namespace_user(install: Install) -> str:
    """The user has just the Role that the manual shows."""
    manual = (Path(__file__).parents[2] / "docs/dev.md").read_text()
    [role] = [yaml.safe_load(text) for text in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)]
    whole = copy.deepcopy(role["rules"])
    role["rules"] = [rule for rule in whole if "pods/exec" not in rule["resources"]]
    install.create(role, thing("v1", "ServiceAccount", "author"))
    install.kubectl("create", "rolebinding", "author", "--role", role["metadata"]["name"], "--serviceaccount", f"{install.name}:author")
    kubeconfig = kubeconfig_with(install, user={"token": install.kubectl("create", "token", "author").strip()})
    edit(install, install.old, "first")
    before = everything()
    dev = Dev(install, kubeconfig=kubeconfig)
    dev.expect(f"you lack these rights in namespace {install.name}: pods/exec (get, create);")
    dev.end(1)
    assert_as_before(before)

    install.patch(f"role/{role['metadata']['name']}", {"rules": whole})
    before = everything()
    dev = Dev(install, "--logs", kubeconfig=kubeconfig)
    dev.expect("Succeeded")
    edit(install, install.old, "second", "echo mark $MARK; exec sleep 1000")
    dev.expect("main | mark second")
    install.reach(install.old)
    edit(install, install.new, "third")
    dev.expect(f"{install.new.name}: Succeeded")
    dev.interrupt()
    # Such a user cannot remove what OLM keeps for the CRD outside of the namespace.
    assert_as_before(before, CRD, "ClusterRole", "Operator")
    return "it named the missing right, and worked with it"


@trial
def published_first(install: Install) -> str:
    """It upgrades from a catalog image, and takes a dependency from another catalog, in a namespace that it makes."""
    helper = install.helper()
    helper.write(install.folder / "theirs")
    install.serve("theirs")
    install.create(thing(f"{OLM}/v1alpha1", "CatalogSource", install.name, spec=install.catalog), namespace="olm")
    install.kubectl("delete", "namespace", install.name)
    try:
        install.publish(install.old)
        image = install.push("--bundle-image", f"{REGISTRY}/{{package}}-bundle:v{{version}}")
        install.new.dependencies = [{"type": "olm.package", "value": {"packageName": helper.package, "version": ">=2.0.0"}}]
        install.new.write(install.folder / "next")
        before = everything()
        flags = ["--plain-http", "--overlay", "next", "--from", "1.0.0"]
        dev = Dev(install, *flags, source=f"docker://{image}")
        dev.expect(f"{install.old.name}: Succeeded")
        dev.expect("Not sent")
        install.new.dependencies[0]["value"]["version"] = ">=1.0.0"
        install.new.write(install.folder / "next")
        dev.expect(f"Upgrading {install.old.name} to {install.new.name}")
        dev.expect(f"{install.new.name}: Succeeded")
        install.reach(install.new, helper)
        kept = uid(install, "deployment/helper")
        install.new.annotations = {"edited": "yes"}
        install.new.write(install.folder / "next")
        dev.expect(f"{install.new.name}: Succeeded after")
        assert uid(install, "deployment/helper") == kept, "the dependency was installed again"
        dev.kill()
        Dev(install, *flags, "--cleanup", "--delete-crds", source=f"docker://{image}").end(0)
        assert_as_before(before)
    finally:
        kubectl("-n", "olm", "delete", "catalogsource", install.name)
        subprocess.run(["kubectl", "create", "namespace", install.name], capture_output=True, check=False)
    return "both were removed again, with the namespace"


@trial
def stuck(install: Install) -> str:
    """The operator crashes, and the next save mends it. The catalog is served from this machine."""
    before = everything()
    edit(install, install.old, "first", "echo no such flag; exit 3")
    once = Dev(install, "--once")
    once.expect("error[install-failed]")
    once.end(1)
    dev = Dev(install, "--address", install.address, "--force")
    dev.expect("error[install-failed]")
    edit(install, install.new, "mended")
    dev.expect(f"{install.new.name}: Succeeded")
    install.new.objects = [thing("v1", "Pod", "stray")]
    edit(install, install.new, "forced")
    dev.expect("error[uninstallable-object]")
    dev.expect("again")
    dev.expect("error[")
    (install.folder / "catalog" / install.name / "2/manifests/2.json").unlink()
    dev.expect(f"{install.new.name}: Succeeded")
    dev.interrupt()
    Dev(install, "--cleanup", "--delete-crds").end(0)
    assert_as_before(before)
    return "each fault was named, and each next save got past it"


@trial
def early_interrupts(install: Install) -> str:
    """Ctrl-C comes at one point after another of an install."""
    before = everything()
    install.old.objects = [thing(f"{RBAC}/v1", "ClusterRole", "rope-metrics", rules=[])]
    edit(install, install.old, "first")
    delays = [0, 0.5, 1, 2, 4, 6]
    for delay in delays:
        dev = Dev(install, "--delete-crds")
        dev.expect("Installing")
        time.sleep(delay)
        dev.interrupt()
        assert_as_before(before)
    return f"nothing was left in {len(delays)} runs"


@trial
def held_resources(install: Install) -> str:
    """A conversion webhook does not answer, and nothing releases a finalizer."""
    before, bundle = everything(), install.old
    versions = bundle.crd["spec"]["versions"]
    versions.append(versions[0] | {"name": "v1beta1", "storage": False})
    hook = {"type": "ConversionWebhook", "generateName": "convert.example.com", "deploymentName": "rope", "conversionCRDs": [bundle.crd["metadata"]["name"]]}
    bundle.spec = {"webhookdefinitions": [hook | {"admissionReviewVersions": ["v1"], "sideEffects": "None", "webhookPath": "/convert"}]}
    bundle.modes = ("AllNamespaces",)
    edit(install, bundle, "first")
    dev = Dev(install)
    dev.expect("Succeeded")
    knot = add_knot(install).replace("knots.", "knots.v1.")
    install.patch(knot, {"metadata": {"finalizers": ["example.com/untie"]}})
    seconds_until(install, DEPLOYMENTS, partial(has_mark, "mended"), partial(edit, install, bundle, "mended"))
    dev.interrupt()

    del versions[1], bundle.spec["webhookdefinitions"]
    edit(install, bundle, "plain")
    dev = Dev(install, "--delete-crds")
    dev.expect("Succeeded")
    dev.process.send_signal(signal.SIGINT)
    dev.expect("waits for example.com/untie")
    release = dev.lines[dev.seen - 1].partition("up: ")[2]
    dev.end(1)
    subprocess.run(["sh", "-c", release], capture_output=True, check=True)
    Dev(install, "--cleanup", "--delete-crds").end(0)
    assert_as_before(before)
    return "the edit got through, and the finalizer was named with its fix"


@trial
def no_pod_image(install: Install) -> str:
    before = everything()
    edit(install, install.old, "first")
    dev = Dev(install, "--once", image=f"{REGISTRY}/absent")
    dev.expect("--pod-image")
    dev.end(1)
    Dev(install, "--cleanup").end(0)
    assert_as_before(before)
    return "it named the flag"


def real(folder: str, install: Install) -> str:
    """Its images cannot be pulled here, so each container only sleeps."""
    shutil.copytree(Path(os.environ["CORPUS"], "community", folder), install.folder / "catalog")
    [path] = (install.folder / "catalog/manifests").glob("*clusterserviceversion*")
    csv = yaml.safe_load(path.read_text())
    for deployment in csv["spec"]["install"]["spec"]["deployments"]:
        pod = deployment["spec"]["template"]["spec"]
        pod.pop("initContainers", None)
        pod["containers"] = [container(name=one["name"], securityContext=one.get("securityContext")) for one in pod["containers"]]
    path.write_text(yaml.safe_dump(csv))
    name, before, started = csv["metadata"]["name"], everything(), time.monotonic()
    dev = Dev(install, "--delete-crds")
    dev.expect(f"{name}: Succeeded", 300)
    installed = time.monotonic() - started
    hooks = len(kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "name").split())
    first = csv["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0]
    first["env"] = [{"name": "MARK", "value": "edited"}]
    save = partial(path.write_text, yaml.safe_dump(csv))
    edited = seconds_until(install, DEPLOYMENTS, partial(has_mark, "edited"), save)
    dev.expect(f"{name}: Succeeded", 300)
    dev.interrupt()
    assert_as_before(before)
    size = sum(file.stat().st_size for file in path.parent.iterdir()) / 2**20
    return f"{name}, {size:.1f} MiB with {hooks} webhooks: Succeeded after {installed:.0f} s, and an edit was in its Deployment after {edited:.0f} s"


TRIALS |= {
    "real_plain": partial(real, "ack-apigatewayv2-controller/1.4.1"),
    "real_webhooks": partial(real, "node-healthcheck-operator/0.12.0"),
    "real_large": partial(real, "datadog-operator/1.29.0"),
}


def passes(name: str, work: Trial, scratch: Path) -> bool:
    install = Install(name, scratch)
    install.folder.mkdir(parents=True)
    wait(lambda: "kube-root-ca.crt" in install.kubectl("get", "configmaps"), "the namespace")
    try:
        print(f"{name}: {work(install)}", flush=True)
        return True
    except (AssertionError, OSError, RuntimeError, subprocess.SubprocessError):
        print(f"{name}: WRONG: {traceback.format_exc()}", flush=True)
        return False
    finally:
        for run in RUNS:
            run.process.kill()
        install.remove()
        wait(lambda: install.name not in kubectl("get", "namespaces", "-o", "name"), "the namespace to go")


def main(trials: dict[str, Trial]) -> None:
    scratch, *names = sys.argv[1:]
    failed = [name for name in names or trials if not passes(name, trials[name], Path(scratch))]
    sys.exit(f"Failed: {failed}" if failed else 0)


if __name__ == "__main__":
    main(TRIALS)
