# One replica: these agents keep their tasks in memory.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: desk-agents
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: desk-agents}
  template:
    metadata:
      labels: {app.kubernetes.io/name: desk-agents}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agents
          image: sluice-desk-agents:dev
          args: ["-listen=0.0.0.0:9100"]
          ports:
            - {name: http, containerPort: 9100}
          readinessProbe:
            httpGet: {path: /help/.well-known/agent-card.json, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 25m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: desk-agents
spec:
  selector: {app.kubernetes.io/name: desk-agents}
  ports:
    - {name: http, port: 9100, targetPort: http}
---
# The caller calls them, and the router reads their cards for the controller.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: desk-agents
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: desk-agents}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [caller, router]}
      ports: [{port: 9100}]
