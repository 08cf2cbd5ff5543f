apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: buoy.v0.2.0
  annotations:
    description: Marks a position for each Buoy.
spec:
  version: 0.2.0
  replaces: buoy.v0.1.0
  displayName: Buoy
  description: An example of **package manifests**. Its pod only sleeps.
  keywords:
  - example
  - harbour
  provider:
    name: olmcat examples
  installModes:
  - type: OwnNamespace
    supported: true
  customresourcedefinitions:
    owned:
    - name: buoys.harbour.example.com
      version: v1
      kind: Buoy
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: buoy
        rules:
        - apiGroups:
          - harbour.example.com
          resources:
          - buoys
          verbs:
          - get
          - list
          - watch
      deployments:
      - name: buoy
        spec:
          selector:
            matchLabels:
              app: buoy
          template:
            metadata:
              labels:
                app: buoy
            spec:
              serviceAccountName: buoy
              containers:
              - name: manager
                image: registry.k8s.io/pause:3.10
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  seccompProfile:
                    type: RuntimeDefault
