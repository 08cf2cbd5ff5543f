apiVersion: v1
kind: Service
metadata:
  name: olmcat
spec:
  selector: {app.kubernetes.io/name: olmcat}
  ports:
  - {name: grpc, port: 50051, targetPort: grpc}
  - {name: http, port: 8080, targetPort: http}
