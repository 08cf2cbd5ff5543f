# Serves a folder of a git repository. Merging a pull request updates the cluster, with no image to build.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# OLM's global catalog namespace; on OpenShift it is openshift-marketplace.
namespace: olm
resources:
- ../base
patches:
- path: deployment.yaml
configMapGenerator:
- name: olmcat-git
  literals:
  - GITSYNC_REPO=https://git.example.com/acme/catalog.git
  - GITSYNC_REF=main
  - GITSYNC_PERIOD=30s
  # The folder of the repository that holds the catalog, or `.` for all of it.
  - CATALOG_PATH=catalogs
images:
# olmcat alone, as the Dockerfile builds it.
- name: catalog
  newName: registry.example.com/olmcat
  newTag: latest
- name: git-sync
  newName: registry.k8s.io/git-sync/git-sync
  newTag: v4.4.0
