apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: lighthouse.v2.0.0
  annotations:
    description: Keeps a light burning for each Lighthouse.
    olm.skipRange: '>=1.0.0 <2.0.0'
spec:
  version: 2.0.0
  replaces: lighthouse.v1.2.0
  displayName: Lighthouse
  description: |
    An example of **bundle folders**. Its pod only sleeps, so it is safe to install.

    ### What it shows

    - Two channels: `stable`, and `fast`, which is one release ahead.
    - 1.1.1 was a bad release, so 1.2.0 skips it.
    - 2.0.0 has a skipRange, so any 1.x goes straight to it.
  keywords:
  - example
  - harbour
  provider:
    name: olmcat examples
  icon:
  - mediatype: image/svg+xml
    base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCAzMiAzMiI+PHBhdGggZmlsbD0iI2Y1YjgyZSIgZD0iTTE2IDggMSAzdjEwem0wIDAgMTUtNXYxMHoiLz48cGF0aCBmaWxsPSIjZDY0NTNkIiBkPSJtMTIgMTEtMiAxOWgxMmwtMi0xOXptMC01IDQtNCA0IDR6Ii8+PHBhdGggZmlsbD0iI2ZmZiIgZD0iTTExIDE3aDEwbDEgNUgxMHoiLz48L3N2Zz4=
  installModes:
  - type: OwnNamespace
    supported: true
  - type: AllNamespaces
    supported: true
  customresourcedefinitions:
    owned:
    - name: lighthouses.harbour.example.com
      version: v1
      kind: Lighthouse
  install:
    strategy: deployment
    spec:
      permissions:
      - serviceAccountName: lighthouse
        rules:
        - apiGroups:
          - harbour.example.com
          resources:
          - lighthouses
          verbs:
          - get
          - list
          - watch
      deployments:
      - name: lighthouse
        spec:
          selector:
            matchLabels:
              app: lighthouse
          template:
            metadata:
              labels:
                app: lighthouse
            spec:
              serviceAccountName: lighthouse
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
