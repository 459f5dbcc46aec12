apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: router}
    spec:
      containers:
        - name: sluice
          args: [serve, router, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-router}
            - secretRef: {name: env-router, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: router
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: router}
