{{- $any := false }}
{{- range $d := (include "sluice.deployments" . | fromJson).list }}
{{- if .byKEDA }}
{{- $any = true }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .name }}
spec:
  scaleTargetRef: {name: {{ .name }}}
  minReplicaCount: {{ int .replicas }}
  maxReplicaCount: {{ int .keda.maxReplicas }}
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    {{- range .consumers }}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      {{- $stream := printf "sluice_%s_%s" $.Values.project.id (eq . "inbox" | ternary "inbox" "journal") }}
      metadata: {stream: {{ $stream }}, consumer: {{ . }}, lagThreshold: {{ int $d.keda.lagThreshold | quote }}}
    {{- end }}
{{- end }}
{{- end }}
{{- if $any }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: nats
spec:
  configMapTargetRef:
    - {parameter: natsServerMonitoringEndpoint, name: keda-nats, key: endpoint}
    - {parameter: account, name: keda-nats, key: account}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keda-nats
data:
  {{- if .Values.nats.url }}
  endpoint: {{ required "KEDA needs keda.natsEndpoint to watch an outside NATS" .Values.keda.natsEndpoint | quote }}
  {{- else }}
  # KEDA runs in another namespace, so the address holds this one's name.
  endpoint: nats.{{ .Release.Namespace }}.svc:8222
  {{- end }}
  account: {{ quote .Values.keda.natsAccount }}
{{- if not .Values.nats.url }}
---
# The monitoring port asks for no login, so only KEDA may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keda
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nats}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.keda.namespace }}}
      ports: [{port: 8222}]
{{- end }}
{{- end }}
