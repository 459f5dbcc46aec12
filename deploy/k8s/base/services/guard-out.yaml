apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard-out
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: guard-out}
  template:
    metadata:
      labels: {app.kubernetes.io/name: guard-out}
    spec:
      containers:
        - name: sluice
          args: [serve, guard-out, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-guard-out}
            - secretRef: {name: vault, optional: true}
            - secretRef: {name: env-guard-out, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: guard-out
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: guard-out}
