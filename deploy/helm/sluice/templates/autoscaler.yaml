{{- range (include "sluice.deployments" . | fromJson).list }}
{{- if .byCPU }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .name }}}
  minReplicas: {{ int .replicas }}
  maxReplicas: {{ int $.Values.autoscaler.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ int $.Values.autoscaler.cpu }}}
{{- end }}
{{- end }}
