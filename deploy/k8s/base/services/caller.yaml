apiVersion: apps/v1
kind: Deployment
metadata:
  name: caller
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: caller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: caller}
    spec:
      containers:
        - name: sluice
          args: [serve, caller, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-caller}
            - secretRef: {name: vault, optional: true}
            - secretRef: {name: env-caller, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: caller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: caller}
