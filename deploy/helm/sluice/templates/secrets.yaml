{{- /*
A Secret is rendered only while the cluster lacks it, and as a hook, which is no part of the release: no upgrade,
rollback or uninstall changes or deletes it. internal/app/kube makes the same ones.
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
immutable: {{ has .name (list "vault" "nats-key") }}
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

{{- /* A key or a password begins with a letter, or the NATS server's configuration could read it as a number. */}}
{{- $key := get $names "nats-key" | default "nats-key" }}
{{- if hasKey $found $key }}
  {{- if not (regexMatch "^[A-Za-z][A-Za-z0-9+/=_-]{25,}$" ((get $found $key).JETSTREAM_KEY | default "" | b64dec)) }}
    {{- fail (printf "the Secret %s needs the key JETSTREAM_KEY, with a letter and then at least 25 random letters or digits" $key) }}
  {{- end }}
{{- else if lookup "apps/v1" "StatefulSet" .Release.Namespace "nats" | or (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "data-nats-0") | and (not .Values.nats.url) }}
  {{- fail "the Secret nats-key is gone, and a new key would not open the volumes of NATS. Restore it from your copy, or see 'The key of the volumes' in docs/runbook.md" }}
{{- else }}
  {{- include "sluice.newSecret" (dict "name" "nats-key" "data" (dict "JETSTREAM_KEY" (print "s" (randAlphaNum 43)))) }}
{{- end }}

{{- $tls := get $names "nats-tls" | default "nats-tls" }}
{{- if .Values.nats.url }}
{{- else if hasKey $found $tls }}
  {{- range list "tls.crt" "tls.key" "ca.crt" }}
    {{- if not (get (get $found $tls) .) }}{{ fail (printf "the Secret %s lacks the key %s" $tls .) }}{{ end }}
  {{- end }}
{{- else if lookup "apps/v1" "StatefulSet" .Release.Namespace "nats" }}
  {{- fail "the Secret nats-tls is gone, and the running servers would not trust a new one. Restore it, or see 'The certificate' in docs/runbook.md" }}
{{- else }}
  {{- $hosts := list "nats" "nats-0.nats" "nats-1.nats" "nats-2.nats" "localhost" }}
  {{- range list "" ".svc" ".svc.cluster.local" }}
    {{- $hosts = concat $hosts (list (print "nats." $.Release.Namespace .) (print "*.nats." $.Release.Namespace .)) }}
  {{- end }}
  {{- /* The authority's key is kept nowhere, so nobody can have a second certificate signed. */}}
  {{- $authority := genCA "Sluice NATS authority" 3650 }}
  {{- $made := genSignedCert "nats" (list "127.0.0.1" "::1") $hosts 3650 $authority }}
  {{- include "sluice.newSecret" (dict "name" "nats-tls" "data" (dict "ca.crt" $authority.Cert "tls.crt" $made.Cert "tls.key" $made.Key)) }}
{{- end }}

{{- $server := dict }}
{{- $hashed := hasKey $found (get $names "nats-server" | default "nats-server") }}
{{- $services := list "all" }}
{{- range .Files.Get "files/services.yaml" | fromYamlArray }}{{ $services = append $services .name }}{{ end }}
{{- range $user := concat (list "operator" "application" "system") $services }}
  {{- $name := get $names (print "nats-" $user) | default (print "nats-" $user) }}
  {{- $password := print "s" (randAlphaNum 32) }}
  {{- $used := $user }}
  {{- if hasKey $found $name }}
    {{- $used = (get $found $name).NATS_USER | default "" | b64dec }}
    {{- $password = (get $found $name).NATS_PASSWORD | default "" | b64dec }}
    {{- if not (or $password $.Values.nats.url) }}
      {{- fail (printf "the Secret %s lacks the key NATS_PASSWORD" $name) }}
    {{- end }}
    {{- if not (or (has $used (list $user (print $user "-b"))) $.Values.nats.url) }}
      {{- fail (printf "NATS_USER in the Secret %s must be %s or %s-b" $name $user $user) }}
    {{- end }}
  {{- else if $hashed }}
    {{- fail (printf "the Secret %s is gone, and NATS would refuse a new password. Restore it, or delete the Secret nats-server, upgrade, and restart NATS" $name) }}
  {{- else }}
    {{- $login := dict "NATS_USER" $user "NATS_PASSWORD" $password }}
    {{- if has $user $services }}{{ $_ := set $login "NATS_INBOX_PREFIX" (print "_INBOX." $user) }}{{ end }}
    {{- include "sluice.newSecret" (dict "name" $name "data" $login) }}
  {{- end }}
  {{- /* Of a user's two names, the one that is not in use gets a hash that no password has. */}}
  {{- range list $user (print $user "-b") }}
    {{- $hash := print "$2a$04$" (repeat 53 ".") }}
    {{- if and $password (not $hashed) (eq . $used) }}{{ $hash = bcrypt $password }}{{ end }}
    {{- $_ := set $server (printf "SLUICE_%s_HASH" (upper . | replace "-" "_")) $hash }}
  {{- end }}
{{- end }}
{{- if not $hashed }}
  {{- include "sluice.newSecret" (dict "name" "nats-server" "data" $server) }}
{{- end }}
{{- end }}
