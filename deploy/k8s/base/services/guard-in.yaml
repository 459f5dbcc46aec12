apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard-in
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: guard-in}
  template:
    metadata:
      labels: {app.kubernetes.io/name: guard-in}
    spec:
      containers:
        - name: sluice
          args: [serve, guard-in, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-guard-in}
            - secretRef: {name: vault, optional: true}
            - secretRef: {name: env-guard-in, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: guard-in
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: guard-in}
