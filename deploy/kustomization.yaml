# Serves a catalog image. git-sync/ serves a git repository instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# OLM's global catalog namespace; on OpenShift it is openshift-marketplace.
namespace: olm
resources:
- base
images:
# What `olmcat image` built.
- name: catalog
  newName: registry.example.com/my-catalog
  newTag: v1
