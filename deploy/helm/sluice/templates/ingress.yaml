{{- /* An event must not wait in a buffer, and a stream may be long. Sluice limits a body itself. */}}
{{- $streaming := dict
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-body-size" "0" }}
{{- range $name, $port := dict "gateway" 8080 "console" 8081 }}
{{- $door := get $.Values.ingress $name }}
{{- if $door.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  annotations: {{- mergeOverwrite (deepCopy $streaming) $door.annotations | toYaml | nindent 4 }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # With no Secret, the controller uses its own certificate.
  tls:
    - hosts: [{{ quote $door.host }}]
      {{- with $door.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $door.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- $from := required "set ingress.namespace to the controller's, or the network policy keeps it out" $.Values.ingress.namespace }}
---
{{ include "sluice.admit" (dict "name" (print "ingress-" $name) "namespace" $from "port" $port) }}
{{- end }}
{{- end }}
