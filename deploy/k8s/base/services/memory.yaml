apiVersion: apps/v1
kind: Deployment
metadata:
  name: memory
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: memory}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memory}
    spec:
      containers:
        - name: sluice
          args: [serve, memory, "--admin=0.0.0.0:9090", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-memory}
            - secretRef: {name: vault, optional: true}
            - secretRef: {name: env-memory, optional: true}
          env:
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: postgres, key: dsn, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: memory
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: memory}
