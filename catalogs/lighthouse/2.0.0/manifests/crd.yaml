apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lighthouses.harbour.example.com
spec:
  group: harbour.example.com
  names:
    kind: Lighthouse
    plural: lighthouses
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
