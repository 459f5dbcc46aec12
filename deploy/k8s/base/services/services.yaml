# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard-in
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: guard-in}
  template:
    metadata:
      labels: {app.kubernetes.io/name: guard-in, app.kubernetes.io/component: service}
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
          args: ["serve","guard-in","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-guard-in"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-guard-in", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: memory
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: memory}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memory, app.kubernetes.io/component: service}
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
          args: ["serve","memory","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-memory"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-memory", optional: true}
          env:
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: "postgres", key: "dsn", optional: true}
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: router
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: router, app.kubernetes.io/component: service}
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
          args: ["serve","router","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-router"}
            - secretRef: {name: "env-router", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: caller
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: caller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: caller, app.kubernetes.io/component: service}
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
          args: ["serve","caller","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-caller"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-caller", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hitl
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: hitl}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hitl, app.kubernetes.io/component: service}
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
          args: ["serve","hitl","--admin=0.0.0.0:9090","--console=0.0.0.0:8081","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-hitl"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-hitl", optional: true}
          env:
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: "postgres", key: "dsn", optional: true}
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: finalizer
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: finalizer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: finalizer, app.kubernetes.io/component: service}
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
          args: ["serve","finalizer","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-finalizer"}
            - secretRef: {name: "env-finalizer", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard-out
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: guard-out}
  template:
    metadata:
      labels: {app.kubernetes.io/name: guard-out, app.kubernetes.io/component: service}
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
          args: ["serve","guard-out","--admin=0.0.0.0:9090","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-guard-out"}
            - secretRef: {name: "vault", optional: true}
            - secretRef: {name: "env-guard-out", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: admin, containerPort: 9090}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: {app.kubernetes.io/component: service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway, app.kubernetes.io/component: service}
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
          args: ["serve","gateway","--admin=0.0.0.0:9090","--http=0.0.0.0:8080","--advertise=http://gateway.$(NAMESPACE).svc:8080","--log-json"]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-gateway"}
            - secretRef: {name: "env-gateway", optional: true}
          env:
            - {name: GOMEMLIMIT, value: 800MiB}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: admin, containerPort: 9090}
            - {name: http, containerPort: 8080}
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
