{{- define "sluice.natsConf" -}}
# KEDA finds a consumer's leader by its server's name, which has to be its pod's.
server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"

# These fit in the pod's grace period.
lame_duck_grace_period: "10s"
lame_duck_duration: "30s"

jetstream {
  store_dir: "/data"
  max_file_store: {{ div (mul .Values.nats.storageGi 9) 10 }}GB
  max_memory_store: 256MB
  {{- if .Values.nats.syncAlways }}
  # A write is on disk before it is acknowledged. With the default, a power cut can take
  # back a side effect's claim, and the side effect could then be sent twice.
  sync_interval: always
  {{- end }}
}

cluster {
  name: sluice
  listen: "0.0.0.0:6222"
  no_advertise: true
  authorization {
    user: route
    password: $ROUTE_PASSWORD
  }
  routes: $ROUTES
}

include "accounts.conf"
{{ end }}
