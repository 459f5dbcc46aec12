{{/*
deploy/k8s is rendered from these templates with the value kustomize, which leaves out what kustomize does itself:
noticing a changed ConfigMap, and adding the project to the Job.
*/}}

{{/* The Deployments, as JSON under the key list: each with its needs, its values and the services that it runs. */}}
{{- define "sluice.deployments" -}}
{{- $rows := .Files.Get "files/services.yaml" | fromYamlArray -}}
{{- $all := dict "name" "all" "runs" list "consumers" list "vault" true "postgres" true "gateway" true "console" true -}}
{{- range $rows -}}
  {{- $_ := set . "runs" (list .name) -}}
  {{- $_ = set $all "runs" (append $all.runs .name) -}}
  {{- $_ = set $all "consumers" (concat $all.consumers .consumers) -}}
{{- end -}}
{{- if .Values.small }}{{ $rows = list $all }}{{ end -}}
{{- range $rows -}}
  {{- $own := get $.Values.services .name | default dict -}}
  {{- $_ := mergeOverwrite . (deepCopy $.Values.services.defaults) (deepCopy $own) -}}
  {{- $_ = set . "byKEDA" (and .keda.enabled (not (empty .consumers))) -}}
  {{- $_ = set . "byCPU" (and $.Values.autoscaler.enabled (hasKey . "gateway")) -}}
  {{- if and .byKEDA .byCPU -}}
    {{- fail "with small there is one Deployment, so choose one of KEDA and the autoscaler" -}}
  {{- end -}}
  {{- $most := ternary .keda.maxReplicas $.Values.autoscaler.maxReplicas .byKEDA -}}
  {{- if and (or .byKEDA .byCPU) (or (gt (int .replicas) (int $most)) (lt (int .replicas) 1)) -}}
    {{- fail (printf "the replicas of %s must be from 1 to its maxReplicas, %d" .name (int $most)) -}}
  {{- end -}}
{{- end -}}
{{- dict "list" $rows | toJson -}}
{{- end }}

{{/* The name of a Secret, from (list $ USUAL-NAME). */}}
{{- define "sluice.secret" -}}
{{- get (first .).Values.secrets.existing (last .) | default (last .) | quote -}}
{{- end }}

{{/* What the pods of the services and of the Job have in common. */}}
{{- define "sluice.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- include "sluice.pullSecrets" . }}
{{- end }}

{{- define "sluice.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "sluice.placement" -}}
{{- with .nodeSelector }}
      nodeSelector: {{ toJson . }}
{{- end }}
{{- with .tolerations }}
      tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "sluice.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "sluice.image" -}}
{{- printf "%s:%s" .Values.image.repository (toString .Values.image.tag) | quote -}}
{{- end }}

{{/* The environment of the services and the Job: all that they know of how to reach NATS, but for their logins. */}}
{{- define "sluice.mesh" -}}
{{- $url := .Values.nats.url | default "tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222" -}}
{{- $id := required "there is no project: pass what 'sluice k8s values DIR' prints with -f" .Values.project.id -}}
{{- $mesh := dict "NATS_URL" $url "SLUICE_ORCHESTRATOR" $id -}}
{{- if not .Values.nats.url }}{{ $_ := set $mesh "NATS_CA" "/nats-ca/ca.crt" }}{{ end -}}
{{- merge $mesh .Values.env | toJson -}}
{{- end }}

{{/* The last volumes and mounts of the services and the Job: the servers' authority without their key, and the user's. */}}
{{- define "sluice.volumes" -}}
- name: nats-ca
  secret:
    secretName: {{ include "sluice.secret" (list . "nats-tls") }}
    items: [{key: ca.crt, path: ca.crt}]
    optional: {{ not (empty .Values.nats.url) }}
{{- range .Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "sluice.volumeMounts" -}}
- {name: nats-ca, mountPath: /nats-ca, readOnly: true}
{{- range .Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* A policy that lets a namespace reach a port of the services. */}}
{{- define "sluice.admit" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .name }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .namespace }}}
      ports: [{port: {{ .port }}}]
{{- end }}
