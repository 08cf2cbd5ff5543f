apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: olmcat
spec:
  sourceType: grpc
  displayName: olmcat
  # Kustomize does not change this when it changes the namespace.
  address: olmcat.olm.svc:50051
