{{- /*
A Secret is rendered only while the cluster lacks it, and as a hook, which is no part of the release: no upgrade,
rollback or uninstall changes or deletes it. internal/app/kube/secrets.go makes the same ones.
*/}}
{{- define "sluice.newSecret" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .name }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # The default would first delete a Secret of this name.
    helm.sh/hook-delete-policy: hook-failed
    # The hashes come last, so that an install that was cut short can be completed.
    helm.sh/hook-weight: {{ eq .name "nats-server" | ternary "1" "0" | quote }}
immutable: {{ eq .name "vault" }}
stringData: {{ toJson .data }}
{{- end }}

{{- if .Values.secrets.create }}
{{- /* A list has its kind even when it is empty, so nothing at all means that Helm sees no cluster. */}}
{{- $list := lookup "v1" "Secret" .Release.Namespace "" }}
{{- if not $list }}
  {{- fail "Helm cannot see the cluster's Secrets here, as under Argo CD, so each run would make a new vault key and new passwords. Set secrets.create=false, and run 'sluice k8s secrets | kubectl create -f -' once" }}
{{- end }}
{{- $found := dict }}
{{- range $list.items }}{{ $_ := set $found .metadata.name (.data | default dict) }}{{ end }}
{{- $names := .Values.secrets.existing }}
{{- range $usual, $name := $names }}
  {{- if not (hasKey $found $name) }}
    {{- fail (printf "secrets.existing.%s names the Secret %s, which is not in the namespace" $usual $name) }}
  {{- end }}
{{- end }}

{{- $vault := $names.vault | default "vault" }}
{{- if hasKey $found $vault }}
  {{- if not (get $found $vault).SLUICE_VAULT_KEY }}
    {{- fail (printf "the Secret %s lacks the key SLUICE_VAULT_KEY" $vault) }}
  {{- end }}
{{- else if .Release.IsUpgrade }}
  {{- fail "the Secret vault is gone, and a new key would open none of the sealed values. Restore it from your copy, or create it with a key from 'sluice vault key' if you accept their loss" }}
{{- else }}
  {{- include "sluice.newSecret" (dict "name" "vault" "data" (dict "SLUICE_VAULT_KEY" (randBytes 32))) }}
{{- end }}

{{- /* A password begins with a letter, or the NATS server's configuration could read it as a number. */}}
{{- $server := dict "ROUTE_PASSWORD" (print "s" (randAlphaNum 32)) }}
{{- $hashed := hasKey $found (get $names "nats-server" | default "nats-server") }}
{{- $services := list }}
{{- range .Files.Get "files/services.yaml" | fromYamlArray }}{{ $services = append $services .name }}{{ end }}
{{- range $user := concat (list "operator" "application" "system") $services }}
  {{- $name := get $names (print "nats-" $user) | default (print "nats-" $user) }}
  {{- $password := print "s" (randAlphaNum 32) }}
  {{- if hasKey $found $name }}
    {{- $password = (get $found $name).NATS_PASSWORD | default "" | b64dec }}
    {{- if not (or $password $.Values.nats.url) }}
      {{- fail (printf "the Secret %s lacks the key NATS_PASSWORD" $name) }}
    {{- end }}
  {{- else if $hashed }}
    {{- fail (printf "the Secret %s is gone, and NATS would refuse a new password. Restore it, or delete the Secret nats-server, upgrade, and restart NATS" $name) }}
  {{- else }}
    {{- $login := dict "NATS_USER" $user "NATS_PASSWORD" $password }}
    {{- if has $user $services }}{{ $_ := set $login "NATS_INBOX_PREFIX" (print "_INBOX." $user) }}{{ end }}
    {{- include "sluice.newSecret" (dict "name" $name "data" $login) }}
  {{- end }}
  {{- if and $password (not $hashed) }}
    {{- $_ := set $server (printf "SLUICE_%s_HASH" (upper $user | replace "-" "_")) (bcrypt $password) }}
  {{- end }}
{{- end }}
{{- if not $hashed }}
  {{- include "sluice.newSecret" (dict "name" "nats-server" "data" $server) }}
{{- end }}
{{- end }}
