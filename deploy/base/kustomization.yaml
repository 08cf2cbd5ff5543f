# What every way of deploying has. Apply the folder above this one, or ../git-sync.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deployment.yaml
- service.yaml
- disruption-budget.yaml
- catalog-source.yaml
