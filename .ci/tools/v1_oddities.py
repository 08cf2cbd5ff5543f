"""v1_oddities.py SCRATCH: for small bundles with one oddity each, olmcat is right about a real OLM v1."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from bundles import RBAC, Bundle, Json, crd, thing
from v1_heads import judge

MAP = thing("v1", "ConfigMap", "rope")
ACCOUNT = [{"kind": "ServiceAccount", "name": "rope"}]
VIEW = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
Oddity = Callable[[Bundle], object]


def ships(*objects: Json) -> Oddity:
    return lambda bundle: bundle.objects.extend(objects)


def webhooks(*changes: Json) -> Oddity:
    rule = {"apiGroups": ["none.example.com"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nothings"]}
    usual = {"type": "ValidatingAdmissionWebhook", "generateName": "a.b.example.com", "deploymentName": "rope", "containerPort": 443, "sideEffects": "None", "admissionReviewVersions": ["v1"], "rules": [rule]}
    return lambda bundle: bundle.spec.update(webhookdefinitions=[{key: value for key, value in (usual | change).items() if value} for change in changes])


ODDITIES: dict[str, Oddity] = {
    "object-twice": ships(MAP, MAP),
    "crd-twice": lambda bundle: bundle.objects.append(bundle.crd),
    "own-account": ships(thing("v1", "ServiceAccount", "rope")),
    "generated-name": ships({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "rope-"}}),
    "no-api-version": ships({"kind": "ConfigMap", "metadata": {"name": "rope"}}),
    "list": ships({"apiVersion": "v1", "kind": "List", "items": [MAP]}),
    "look-alike": ships(thing("other.example.com/v1", "Service", "rope")),
    "deployment": ships(thing("apps/v1", "Deployment", "more")),
    "subscription": ships(thing("operators.coreos.com/v1alpha1", "Subscription", "more", spec={"name": "a", "source": "b", "sourceNamespace": "c"})),
    "binding-without-namespace": ships(thing(f"{RBAC}/v1", "RoleBinding", "rope", subjects=ACCOUNT, roleRef=VIEW)),
    "cluster-binding-without-namespace": ships(thing(f"{RBAC}/v1", "ClusterRoleBinding", "rope", subjects=ACCOUNT, roleRef=VIEW)),
    "long-annotations": lambda bundle: bundle.annotations.update(description="x" * 263000),
    "late-kubernetes": lambda bundle: bundle.spec.update(minKubeVersion="9.0.0"),
    "webhook": webhooks({}),
    "webhook-without-port": webhooks({"containerPort": None}),
    "webhook-twice": webhooks({}, {}),
    "webhook-in-capitals": webhooks({"generateName": "A.b.example.com"}),
    "webhook-with-short-name": webhooks({"generateName": "rope"}),
    "webhook-on-olm": webhooks({"rules": [{"apiGroups": ["olm.operatorframework.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nothings"]}]}),
}
# Each is a further file in `manifests/`.
FILES = {"readme": ("README.md", "# Rope\n\nIt ties knots.\n"), "empty-file": ("empty.yaml", ""), "folder": ("more/map.json", json.dumps(MAP)), "other-suffix": ("map.txt", json.dumps(MAP))}


def main() -> None:
    scratch, failed = Path(sys.argv[1]), 0
    for number, name in enumerate([*ODDITIES, *FILES]):
        bundle = Bundle(name, 1, crd(f"{name}.example.com"))
        ODDITIES.get(name, ships())(bundle)
        bundle.write(scratch)
        folder = scratch / name / "1"
        if name in FILES:
            path = folder / "manifests" / FILES[name][0]
            path.parent.mkdir(exist_ok=True)
            path.write_text(FILES[name][1])
        failed += bool(judge(f"odd-{number}", name, folder)[1])
    print(f"olmcat is right on {len(ODDITIES) + len(FILES) - failed} of {len(ODDITIES) + len(FILES)} oddities")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
