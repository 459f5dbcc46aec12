apiVersion: apps/v1
kind: Deployment
metadata:
  name: finalizer
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: finalizer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: finalizer}
    spec:
      containers:
        - name: sluice
          args: [serve, finalizer, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-finalizer}
            - secretRef: {name: env-finalizer, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: finalizer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: finalizer}
