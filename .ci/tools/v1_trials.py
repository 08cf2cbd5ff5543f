"""Tries the commands that work on a cluster with a real OLM v1, OLM v0 beside it, and real pods: v1_trials.py SCRATCH [NAME...]"""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial

from bundles import RBAC, Json, crd, thing
from dev_runs import Dev, assert_as_before, everything, kubectl
from develop import CRD, Trial, add_knot, edit, figures, has_mark, main, uid
from installs import OLM, OLMCAT, REGISTRY, SUBSCRIPTION, Install, wait

V1 = ("--olm-v1", "--registry", REGISTRY, "--plain-http")
TRIALS: dict[str, Trial] = {}


def trial(function: Trial) -> Trial:
    TRIALS[function.__name__] = function
    return function


def olmcat(install: Install, status: int, *arguments: str) -> str:
    run = subprocess.run([OLMCAT, *arguments], cwd=install.folder, capture_output=True, text=True, check=False)
    assert run.returncode == status, f"{arguments} exits {run.returncode}:\n{run.stdout}{run.stderr}"
    return run.stdout


def errors(install: Install, *arguments: str) -> list[Json]:
    run = subprocess.run([OLMCAT, *arguments, "-o", "json"], cwd=install.folder, capture_output=True, text=True, check=False)
    assert run.stdout, run.stderr
    return [one for one in json.loads(run.stdout)["findings"] if one["severity"] == "error"]


def mend(install: Install, code: str) -> int:
    """Runs the fixes that `doctor` prints, which must be for this code, until it finds nothing. Gives their number."""
    fixes: list[str] = []

    def is_well() -> bool:
        status, report = install.doctor()
        for finding in (one for one in report["findings"] if one["severity"] == "error"):
            assert finding["code"] == code, finding
            if "fix" in finding and finding["fix"]["command"] not in fixes:
                fixes.append(finding["fix"]["command"])
                subprocess.run(["bash", "-ec", fixes[-1]], capture_output=True, check=True)
        return status == 0 and bool(fixes)

    wait(is_well, "the fixes to work", 90)
    return len(fixes)


def push(install: Install) -> list[str]:
    """Gives the arguments of `subscribe` for the catalog's image."""
    image = install.push("--bundle-image", f"{REGISTRY}/{{package}}-bundle:v{{version}}")
    return ["subscribe", f"docker://{image}", "--plain-http", "--olm-v1", "--package", install.name, "-n", install.name]


def installed(install: Install) -> str:
    return kubectl("get", "clusterextension", install.name, "-o", "jsonpath={.status.install.bundle.name}")


def uninstall(install: Install) -> None:
    kubectl("delete", f"clusterextension/{install.name}")
    kubectl("delete", "clustercatalogs", "--all")


@trial
def all_day(install: Install) -> str:
    before, bundle, times = everything(), install.old, []
    bundle.objects = [thing(f"{RBAC}/v1", "ClusterRole", "rope-metrics", rules=[]), thing("v1", "ConfigMap", "rope")]
    edit(install, bundle, "first", "echo tied; exec sleep 999")
    dev = Dev(install, *V1, "--logs")
    dev.expect(f"{bundle.name}: Succeeded")
    wait(lambda: any("main | tied" in line for line in dev.lines), "the log")
    knot = add_knot(install)
    knot_uid = uid(install, knot)

    def save(mark: str, *words: str) -> None:
        edit(install, bundle, mark)
        saved = time.monotonic()
        for some in words:
            dev.expect(some)
        dev.expect(f"{bundle.name}: Succeeded")
        times.append(time.monotonic() - saved)
        assert has_mark(mark, json.loads(install.kubectl("get", "deployment/rope", "-o", "json")))

    for number in range(3):
        save(f"edit-{number}", f"Installing {bundle.name} again")
    bundle.objects.pop()
    (install.folder / "catalog" / bundle.package / "1/manifests/3.json").unlink()
    save("without-an-object")
    assert "configmap/rope" not in install.kubectl("get", "configmaps", "-o", "name")
    bundle.major = 2
    save("second", f"Upgrading {install.name}.v1.0.0 to {bundle.name}")

    turns = bundle.spec_schema["properties"].pop("turns")
    edit(install, bundle, "second")
    dev.expect("crd-upgrade-unsafe")
    dev.expect("Not sent")
    bundle.spec_schema["properties"]["turns"] = turns
    own, bundle.crd = bundle.crd, crd(f"other.{install.name}.example.com")
    edit(install, bundle, "second")
    dev.expect("crd-deleted")
    dev.expect("Not sent")
    bundle.crd, bundle.major = own, 1
    shutil.rmtree(install.folder / "catalog" / bundle.package / "2")
    save("back", f"Installing {bundle.name} in place of")

    dev.kill()
    dev = Dev(install, *V1)
    dev.expect("Succeeded, and the same")
    dev.interrupt()
    assert uid(install, knot) == knot_uid
    assert_as_before(before, CRD, "Knot")

    bundle.spec_schema["properties"].pop("turns")
    edit(install, bundle, "forced")
    Dev(install, *V1, "--once").end(1)
    Dev(install, *V1, "--once", "--force").end(0)
    assert uid(install, knot) == knot_uid
    Dev(install, "--cleanup", "--delete-crds").end(0)
    assert_as_before(before)
    return f"from a save to running pods: {figures(times)}"


@trial
def from_published(install: Install) -> str:
    """The catalog only names the image of the old version."""
    install.old.write(install.folder / "catalog")
    source = push(install)[1]
    install.new.spec["replaces"] = install.old.name
    install.new.write(install.folder / "next")
    before = everything()
    dev = Dev(install, *V1, "--overlay", f"next/{install.name}/2", "--from", "1.0.0", "--delete-crds", source=source)
    for words in (f"{install.old.name}: Succeeded", "Upgrading", f"{install.new.name}: Succeeded"):
        dev.expect(words)
    dev.interrupt()
    assert_as_before(before)
    return ""


@trial
def mishaps(install: Install) -> str:
    install.old.write(install.folder / "catalog")
    dev = Dev(install, *V1, "--once", "--watch-namespace", install.name)
    dev.expect("lacks the feature gate")
    dev.end(1)
    dev = Dev(install, *V1)
    dev.expect("Succeeded")
    kubectl("delete", "clusterextension", install.name)
    dev.expect("somebody has deleted the ClusterExtension")
    dev.expect("Succeeded")
    kubectl("delete", "namespace", install.name)
    dev.end(1)
    olmcat(install, 0, "dev", "--cleanup", "--package", install.name)
    assert not kubectl("get", "clusterextensions,clustercatalogs,clusterroles,clusterrolebindings", "-l", "olmcat.dev", "-o", "name")
    kubectl("get", "crd", install.old.crd["metadata"]["name"])
    olmcat(install, 0, "dev", "--cleanup", "--package", install.name, "--delete-crds")
    assert install.name not in kubectl("get", "crds", "-o", "name")
    kubectl("create", "namespace", install.name)
    return ""


@trial
def subscribed(install: Install) -> str:
    """`plan` foretells an upgrade that lacks a right, and `doctor` prints what mends it."""
    install.new.objects = [thing("v1", "ConfigMap", "rope")]
    install.new.spec["replaces"] = install.old.name
    install.publish(install.old)
    olmcat(install, 0, *push(install), "--apply")
    assert installed(install) == install.old.name and install.doctor()[0] == 0
    install.publish(install.new)
    plan: Callable[[], list[Json]] = partial(errors, install, "plan", "catalog", "--cluster", "--package", install.name)
    assert [one["code"] for one in plan()] == ["installer-rights"], plan()

    image = push(install)[1].removeprefix("docker://")
    digest = subprocess.check_output(["skopeo", "inspect", "--tls-verify=false", "--format", "{{.Digest}}", f"docker://{image}"], text=True)
    catalog = kubectl("get", "clustercatalogs", "-o", "name").strip()
    install.patch(catalog, {"spec": {"source": {"image": {"ref": f"{image.removesuffix(':latest')}@{digest.strip()}"}}}})
    fixes = mend(install, "installer-rights")
    assert installed(install) == install.new.name and not plan()
    uninstall(install)
    return f"{fixes} fixes"


@trial
def moved_over(install: Install) -> str:
    """By the steps in docs/olm-v1.md."""
    install.group = {}
    install.install(install.old)
    knot = add_knot(install)
    knot_uid = uid(install, knot)
    asked = ("plan", "catalog", "--cluster", "--olm-v1", "-n", install.name, "-o", "json")
    assert [one["possible"] for one in json.loads(olmcat(install, 0, *asked))["takeovers"]] == [True]
    install.patch(SUBSCRIPTION, {"spec": {"config": {"env": [{"name": "A", "value": "b"}]}}})
    assert [one["possible"] for one in json.loads(olmcat(install, 1, *asked))["takeovers"]] == [False]

    install.kubectl("delete", SUBSCRIPTION, f"clusterserviceversions.{OLM}/{install.old.name}")
    wait(lambda: not install.kubectl("get", "deployments,serviceaccounts", "-l", "olm.managed", "-o", "name"), "OLM v0's objects to go")
    (finding,) = errors(install, *asked[:-2], "--package", install.name, "--version", "1.0.0")
    subprocess.run(["bash", "-ec", finding["fix"]["command"]], capture_output=True, check=True)
    olmcat(install, 0, *push(install), "--version", "1.0.0", "--apply")
    assert installed(install) == install.old.name and uid(install, knot) == knot_uid
    uninstall(install)
    return ""


def await_garbage_collector() -> None:
    """It learns of a new kind only every 30 s, and is slow ever after to collect what it met before that."""
    owner = {"apiVersion": "olm.operatorframework.io/v1", "kind": "ClusterExtension", "name": "absent", "uid": "0"}
    orphan = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "orphan", "ownerReferences": [owner]}}
    subprocess.run(["kubectl", "create", "-f", "-"], input=json.dumps(orphan), text=True, capture_output=True, check=True)
    wait(lambda: not kubectl("get", "configmap/orphan", "--ignore-not-found", "-o", "name"), "the garbage collector", 120)


if __name__ == "__main__":
    await_garbage_collector()
    main(TRIALS)
