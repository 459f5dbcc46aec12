apiVersion: v1
kind: Service
metadata: {name: forwarded, namespace: keda}
spec:
  type: NodePort
  selector: {app: keda-metrics-apiserver}
  ports: [{port: 6443, nodePort: 30444}]
