# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: all
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: all}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: all
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: all}
  template:
    metadata:
      labels: {app.kubernetes.io/name: all, app.kubernetes.io/component: service}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Longer than --grace, which is 25 s, and the wait before SIGTERM where there is one.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: service}
          matchLabelKeys: [app.kubernetes.io/name, pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: service}
          matchLabelKeys: [app.kubernetes.io/name, pod-template-hash]
      containers:
        - name: sluice
          image: "sluice:dev"
          # Agents reach their tools through the Service, which outlives any pod.
          args: ["serve","guard-in","memory","router","caller","hitl","finalizer","guard-out","gateway","--admin=0.0.0.0:9090","--http=0.0.0.0:8080","--advertise=http://gateway.$(NAMESPACE).svc:8080","--console=0.0.0.0:8081","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-all"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-guard-in", optional: true}
            - secretRef: {name: "env-memory", optional: true}
            - secretRef: {name: "env-router", optional: true}
            - secretRef: {name: "env-caller", optional: true}
            - secretRef: {name: "env-hitl", optional: true}
            - secretRef: {name: "env-finalizer", optional: true}
            - secretRef: {name: "env-guard-out", optional: true}
            - secretRef: {name: "env-gateway", optional: true}
            - secretRef: {name: "env-all", optional: true}
          env:
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: "postgres", key: "dsn", optional: true}
            - {name: GOMEMLIMIT, value: 800MiB}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: admin, containerPort: 9090}
            - {name: http, containerPort: 8080}
            - {name: console, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: nats-ca, mountPath: /nats-ca, readOnly: true}
      volumes:
        - name: nats-ca
          secret:
            secretName: "nats-tls"
            items: [{key: ca.crt, path: ca.crt}]
            optional: false
