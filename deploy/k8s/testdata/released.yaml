# What the last release installed, without its ConfigMaps and with three of its services.
apiVersion: v1
kind: Service
metadata:
  name: console
  namespace: sluice
spec:
  ports:
  - name: http
    port: 8081
    targetPort: console
  selector:
    app.kubernetes.io/name: hitl
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: sluice
spec:
  ports:
  - name: http
    port: 8080
    targetPort: http
  selector:
    app.kubernetes.io/name: gateway
---
apiVersion: v1
kind: Service
metadata:
  name: nats
  namespace: sluice
spec:
  clusterIP: None
  ports:
  - name: client
    port: 4222
    targetPort: client
  - name: route
    port: 6222
    targetPort: route
  - name: monitor
    port: 8222
    targetPort: monitor
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: nats
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: service
  name: caller
  namespace: sluice
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: caller
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
        app.kubernetes.io/name: caller
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - serve
        - caller
        - --admin=0.0.0.0:9090
        - --log-json
        env:
        - name: GOMEMLIMIT
          value: 800MiB
        envFrom:
        - configMapRef:
            name: mesh-m8b759kg85
        - secretRef:
            name: nats-caller
        - secretRef:
            name: env-caller
            optional: true
        image: sluice:dev
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: sluice
        ports:
        - containerPort: 9090
          name: admin
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 5
          timeoutSeconds: 3
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: service
  name: gateway
  namespace: sluice
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
        app.kubernetes.io/name: gateway
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - serve
        - gateway
        - --admin=0.0.0.0:9090
        - --http=0.0.0.0:8080
        - --log-json
        env:
        - name: GOMEMLIMIT
          value: 800MiB
        envFrom:
        - configMapRef:
            name: mesh-m8b759kg85
        - secretRef:
            name: nats-gateway
        - secretRef:
            name: env-gateway
            optional: true
        image: sluice:dev
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: sluice
        ports:
        - containerPort: 9090
          name: admin
        - containerPort: 8080
          name: http
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 5
          timeoutSeconds: 3
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: service
  name: hitl
  namespace: sluice
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hitl
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
        app.kubernetes.io/name: hitl
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - serve
        - hitl
        - --admin=0.0.0.0:9090
        - --console=0.0.0.0:8081
        - --log-json
        env:
        - name: GOMEMLIMIT
          value: 800MiB
        - name: POSTGRES_ORCH_DSN
          valueFrom:
            secretKeyRef:
              key: dsn
              name: postgres
              optional: true
        envFrom:
        - configMapRef:
            name: mesh-m8b759kg85
        - secretRef:
            name: nats-hitl
        - secretRef:
            name: env-hitl
            optional: true
        image: sluice:dev
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: sluice
        ports:
        - containerPort: 9090
          name: admin
        - containerPort: 8081
          name: console
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 5
          timeoutSeconds: 3
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: service
        matchLabelKeys:
        - app.kubernetes.io/name
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
  namespace: sluice
spec:
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: nats
  serviceName: nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nats
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --config
        - /etc/nats/nats.conf
        - --pid
        - /run/nats/pid
        command:
        - nats-server
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: ROUTES
          value: '["nats://route:$(ROUTE_PASSWORD)@nats-0.nats:6222", "nats://route:$(ROUTE_PASSWORD)@nats-1.nats:6222",
            "nats://route:$(ROUTE_PASSWORD)@nats-2.nats:6222"]'
        - name: GOMEMLIMIT
          value: 3200MiB
        envFrom:
        - secretRef:
            name: nats-server
        image: docker.io/library/nats:2.15.3-alpine
        lifecycle:
          preStop:
            exec:
              command:
              - nats-server
              - --signal
              - ldm=/run/nats/pid
        livenessProbe:
          httpGet:
            path: /healthz?js-enabled-only=true
            port: monitor
          periodSeconds: 30
          timeoutSeconds: 5
        name: nats
        ports:
        - containerPort: 4222
          name: client
        - containerPort: 6222
          name: route
        - containerPort: 8222
          name: monitor
        readinessProbe:
          httpGet:
            path: /healthz?js-server-only=true
            port: monitor
          timeoutSeconds: 5
        resources:
          limits:
            memory: 4Gi
          requests:
            cpu: "1"
            memory: 4Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 180
          httpGet:
            path: /healthz
            port: monitor
          periodSeconds: 5
          timeoutSeconds: 5
        volumeMounts:
        - mountPath: /etc/nats
          name: config
          readOnly: true
        - mountPath: /run/nats
          name: run
        - mountPath: /data
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: nats
        maxSkew: 1
        nodeTaintsPolicy: Honor
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: nats
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: config
        projected:
          sources:
          - configMap:
              name: nats-85f49cbhh5
          - configMap:
              name: nats-accounts-cb99c4bfh9
      - emptyDir: {}
        name: run
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 20Gi
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: caller
  namespace: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: caller
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  namespace: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gateway
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hitl
  namespace: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hitl
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
  namespace: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nats
---
apiVersion: batch/v1
kind: Job
metadata:
  name: apply
  namespace: sluice
spec:
  backoffLimit: 100
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/name: apply
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - apply
        - /project
        - --replicas=3
        - --journal-bytes=2147483648
        env:
        - name: USER
          value: kubernetes-job
        envFrom:
        - configMapRef:
            name: mesh-m8b759kg85
        - secretRef:
            name: nats-operator
        image: sluice:dev
        name: sluice
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /project
          name: project
          readOnly: true
      enableServiceLinks: false
      restartPolicy: OnFailure
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - configMap:
          items:
          - key: 0-okf_routing_rule__everything.md
            path: okf/routing_rule__everything.md
          - key: 1-orchestrator.toml
            path: orchestrator.toml
          - key: 2-policies_answers.toml
            path: policies/answers.toml
          - key: 3-policies_requests.toml
            path: policies/requests.toml
          name: project-b79hg2f86t
        name: project
  ttlSecondsAfterFinished: 60
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
  namespace: sluice
spec:
  egress:
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
  podSelector: {}
  policyTypes:
  - Ingress
  - Egress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inbound
  namespace: sluice
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          sluice/gateway: allowed
    ports:
    - port: 8080
  - from:
    - namespaceSelector:
        matchLabels:
          sluice/console: allowed
    ports:
    - port: 8081
  - from:
    - namespaceSelector:
        matchLabels:
          sluice/metrics: allowed
    ports:
    - port: 9090
  podSelector:
    matchLabels:
      app.kubernetes.io/component: service
  policyTypes:
  - Ingress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
  namespace: sluice
spec:
  egress:
  - ports:
    - port: 6222
    to:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: nats
  ingress:
  - from:
    - podSelector:
        matchExpressions:
        - key: app.kubernetes.io/component
          operator: In
          values:
          - service
          - operator
    - namespaceSelector:
        matchLabels:
          sluice/nats: allowed
    ports:
    - port: 4222
  - from:
    - podSelector:
        matchLabels:
          app.kubernetes.io/name: nats
    ports:
    - port: 6222
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nats
  policyTypes:
  - Ingress
  - Egress
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outbound
  namespace: sluice
spec:
  egress:
  - to:
    - namespaceSelector: {}
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 169.254.0.0/16
    - ipBlock:
        cidr: ::/0
        except:
        - fe80::/10
        - fd00:ec2::/32
  podSelector:
    matchExpressions:
    - key: app.kubernetes.io/component
      operator: In
      values:
      - service
      - operator
  policyTypes:
  - Egress
