"""A small operator, which the checks give their faults."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]
RBAC = "rbac.authorization.k8s.io"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def thing(api_version: str, kind: str, name: str, **rest: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **rest}


def crd(group: str, plural: str = "knots") -> Json:
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"turns": {"type": "integer"}}}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": "Knot", "plural": plural}, "versions": [version]}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


@dataclass
class Bundle:
    package: str
    major: int
    crd: Json
    app: str = "rope"
    deployment: str = "rope"
    modes: tuple[str, ...] = ("OwnNamespace", "AllNamespaces")
    spec: Json = field(default_factory=dict)
    annotations: Json = field(default_factory=dict)
    pod: Json = field(default_factory=dict)
    objects: list[Json] = field(default_factory=list)
    dependencies: list[Json] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.package}.v{self.major}.0.0"

    @property
    def spec_schema(self) -> Json:
        schema: Json = self.crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        return schema

    def manifests(self) -> list[Json]:
        labels = {"app": self.app}
        pod = {"serviceAccountName": self.deployment, "containers": [{"name": "main", "image": "example.com/rope:1"}]} | self.pod
        deployment = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        permission = {"serviceAccountName": self.deployment, "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}
        spec = {
            "version": f"{self.major}.0.0",
            "displayName": "Rope",
            "installModes": [{"type": mode, "supported": True} for mode in self.modes],
            "customresourcedefinitions": {"owned": [{"name": self.crd["metadata"]["name"], "version": "v1", "kind": "Knot"}]},
            "install": {"strategy": "deployment", "spec": {"permissions": [permission], "deployments": [{"name": self.deployment, "spec": deployment}]}},
        }
        csv = thing("operators.coreos.com/v1alpha1", "ClusterServiceVersion", self.name, spec=spec | self.spec)
        csv["metadata"]["annotations"] = self.annotations
        return [csv, self.crd, *self.objects]

    def write(self, folder: Path) -> None:
        prefix = "operators.operatorframework.io.bundle"
        annotations = {f"{prefix}.package.v1": self.package, f"{prefix}.channels.v1": "stable"}
        files = {f"manifests/{place}.json": item for place, item in enumerate(self.manifests())}
        files |= {"metadata/annotations.yaml": {"annotations": annotations}, "metadata/dependencies.yaml": {"dependencies": self.dependencies}}
        for name, content in files.items():
            path = folder / self.package / str(self.major) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(content, indent=1))
