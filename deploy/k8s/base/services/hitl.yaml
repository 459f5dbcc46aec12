apiVersion: apps/v1
kind: Deployment
metadata:
  name: hitl
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hitl}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hitl}
    spec:
      containers:
        - name: sluice
          args: [serve, hitl, "--admin=0.0.0.0:9090", "--console=0.0.0.0:8081", --log-json]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-hitl}
            - secretRef: {name: vault, optional: true}
            - secretRef: {name: env-hitl, optional: true}
          env:
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: postgres, key: dsn, optional: true}
          ports:
            - {name: console, containerPort: 8081}
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/name: hitl}
  ports:
    - {name: http, port: 8081, targetPort: console}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hitl
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: hitl}
