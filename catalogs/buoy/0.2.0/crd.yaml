apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: buoys.harbour.example.com
spec:
  group: harbour.example.com
  names:
    kind: Buoy
    plural: buoys
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              position:
                type: string
                description: Where it stands.
