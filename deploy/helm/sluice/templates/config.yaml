apiVersion: v1
kind: ConfigMap
metadata:
  name: mesh
data: {{ include "sluice.mesh" . }}
---
{{- $data := dict }}{{ $binary := dict }}
{{- range .Values.project.files }}
  {{- if .base64 }}{{ $_ := set $binary .key .base64 }}{{ else }}{{ $_ := set $data .key .text }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: project
data: {{ toJson $data }}
{{- with $binary }}
binaryData: {{ toJson . }}
{{- end }}
---
# An outside NATS has to include this too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: nats-accounts
data:
  accounts.conf: {{ toJson .Values.project.accounts }}
{{- if not .Values.nats.url }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nats
data:
  nats.conf: {{ include "sluice.natsConf" . | toJson }}
{{- end }}
