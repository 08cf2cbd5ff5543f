apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: olmcat
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: olmcat}
