{{- range (include "sluice.deployments" . | fromJson).list }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  labels: {app.kubernetes.io/component: service}
  {{- $replicas := int .replicas }}
  {{- if not (or .byKEDA .byCPU $.Values.kustomize) }}
  annotations: {sluice/replicas: {{ quote $replicas }}}
    {{- /* A count from 'kubectl scale' stays until the value changes. Helm 4 would refuse to take it back. */}}
    {{- $live := lookup "apps/v1" "Deployment" $.Release.Namespace .name }}
    {{- if eq (dig "metadata" "annotations" "sluice/replicas" "" $live) (toString $replicas) }}
      {{- $replicas = $live.spec.replicas }}
    {{- end }}
  {{- end }}
spec:
  {{- if not (or .byKEDA .byCPU) }}
  replicas: {{ $replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}, app.kubernetes.io/component: service}
      {{- if not $.Values.kustomize }}
      annotations: {sluice/config: {{ include "sluice.mesh" $ | sha256sum | quote }}}
      {{- end }}
    spec:
      {{- include "sluice.pod" $ | nindent 6 }}
      {{- include "sluice.placement" . }}
      # Longer than --grace, which is 25 s, and the wait before SIGTERM where there is one.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: service}
          matchLabelKeys: [app.kubernetes.io/name, pod-template-hash]
        {{- end }}
      containers:
        - name: sluice
          image: {{ include "sluice.image" $ }}
          {{- $args := concat (list "serve") .runs (list "--admin=0.0.0.0:9090") }}
          {{- if .gateway }}
          {{- $args = concat $args (list "--http=0.0.0.0:8080" "--advertise=http://gateway.$(NAMESPACE).svc:8080") }}
          # Agents reach their tools through the Service, which outlives any pod.
          {{- end }}
          {{- if .console }}{{ $args = append $args "--console=0.0.0.0:8081" }}{{ end }}
          args: {{ concat $args (list "--log-json") .args | toJson }}
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: {{ include "sluice.secret" (list $ (print "nats-" .name)) }}}
            {{- $secrets := ternary (list "vault") list (hasKey . "vault") }}
            {{- range append .runs .name | uniq }}{{ $secrets = append $secrets (print "env-" .) }}{{ end }}
            {{- range $secrets }}
            - secretRef: {name: {{ include "sluice.secret" (list $ .) }}, optional: {{ not (hasKey $.Values.secrets.existing .) }}}
            {{- end }}
          env:
            {{- if .postgres }}{{ with $.Values.postgres }}
            - name: POSTGRES_ORCH_DSN
              valueFrom:
                secretKeyRef: {name: {{ .secret | default "postgres" | quote }}, key: {{ quote .key }}, optional: {{ empty .secret }}}
            {{- end }}{{ end }}
            - {name: GOMEMLIMIT, value: {{ .goMemLimit }}}
            {{- if .gateway }}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- end }}
          ports:
            - {name: admin, containerPort: 9090}
            {{- if .gateway }}
            - {name: http, containerPort: 8080}
            {{- end }}
            {{- if .console }}
            - {name: console, containerPort: 8081}
            {{- end }}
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
          {{- if or .gateway .console }}
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{- toYaml .resources | nindent 12 }}
          {{- include "sluice.confined" $ | nindent 10 }}
          volumeMounts: {{- include "sluice.volumeMounts" $ | nindent 12 }}
      volumes: {{- include "sluice.volumes" $ | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
{{- end }}
