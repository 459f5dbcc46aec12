{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: sluice
  {{- with .Values.monitoring.labels }}
  labels: {{ toJson . }}
  {{- end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: service}
  podMetricsEndpoints:
    - port: admin
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], targetLabel: service}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sluice
  {{- with .Values.monitoring.labels }}
  labels: {{ toJson . }}
  {{- end }}
spec: {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- if not .Values.kustomize }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dashboard
  labels: {grafana_dashboard: "1"}
data:
  sluice.json: {{ .Files.Get "files/dashboard.json" | toJson }}
---
{{ include "sluice.admit" (dict "name" "monitoring" "namespace" .Values.monitoring.namespace "port" 9090) }}
{{- end }}
{{- end }}
