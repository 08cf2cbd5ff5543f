apiVersion: apps/v1
kind: Deployment
metadata:
  name: olmcat
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: olmcat}
  template:
    metadata:
      labels: {app.kubernetes.io/name: olmcat}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: olmcat}
      containers:
      - name: olmcat
        image: catalog
        args: [serve, "--http=:8080", --log-format=json]
        ports:
        - {name: grpc, containerPort: 50051}
        - {name: http, containerPort: 8080}
        startupProbe:
          grpc: {port: 50051}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          grpc: {port: 50051}
          periodSeconds: 5
        livenessProbe:
          grpc: {port: 50051}
          timeoutSeconds: 5
        lifecycle:
          # The Service stops sending new connections a moment after the pod is told to stop.
          preStop:
            sleep: {seconds: 3}
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
