{{- define "sluice.natsConf" -}}
# KEDA finds a consumer's leader by its server's name, which has to be its pod's.
server_name: $POD_NAME
listen: "0.0.0.0:4222"
# The probes and KEDA read this port. It has no TLS, and shows no message.
http: "0.0.0.0:8222"

tls {
  cert_file: "/tls/tls.crt"
  key_file: "/tls/tls.key"
  timeout: 10
}
allow_non_tls: $PLAIN_CLIENTS

# These fit in the pod's grace period.
lame_duck_grace_period: "10s"
lame_duck_duration: "30s"

jetstream {
  store_dir: "/data"
  max_file_store: {{ div (mul .Values.nats.storageGi 9) 10 }}GB
  max_memory_store: 256MB
  cipher: chachapoly
  key: $JETSTREAM_KEY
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
  # A server is admitted by a certificate that names one of the routes. A password could not
  # be changed one server at a time.
  tls {
    cert_file: "/tls/tls.crt"
    key_file: "/tls/tls.key"
    ca_file: "/tls/ca.crt"
    verify_cert_and_check_known_urls: true
    timeout: 10
  }
  routes: ["nats://nats-0.nats:6222", "nats://nats-1.nats:6222", "nats://nats-2.nats:6222"]
}

include "accounts.conf"
{{ end }}
