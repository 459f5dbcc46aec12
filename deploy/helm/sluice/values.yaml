# docs/kubernetes.md explains these. Objects have fixed names, so a namespace holds one release.

image:
  repository: sluice
  tag: dev
  # Names of Secrets.
  pullSecrets: []

# 'sluice k8s values DIR' prints this.
project: {}

# The environment of every service: the project's ${VARIABLES} that are no secret.
env: {}

secrets:
  # Make those that are missing. This needs a look at the cluster, so turn it off for Argo CD and 'helm template'.
  create: true
  # Other names for Secrets that you keep yourself, as in {vault: my-key, env-caller: my-tokens}.
  existing: {}

# One Deployment, all, in place of one for each service.
small: false

services:
  # A service takes from here what it does not set itself.
  defaults:
    replicas: 2
    # More flags for 'sluice serve'.
    args: []
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
    # Keep it near 80% of the limit.
    goMemLimit: 800MiB
    nodeSelector: {}
    tolerations: []
    # KEDA asks for one replica for each lagThreshold entries that wait or run, from replicas up to maxReplicas.
    keda: {enabled: false, maxReplicas: 20, lagThreshold: 128}
  # These hold connections to PostgreSQL.
  memory:
    keda: {maxReplicas: 8}
  hitl:
    keda: {maxReplicas: 8}
  all:
    keda: {maxReplicas: 8}

# For the services and the Job, such as the files of an outside NATS's credentials.
volumes: []
volumeMounts: []

# Scales the gateway on its CPU, as a percentage of its request, from its replicas up.
autoscaler: {enabled: false, maxReplicas: 10, cpu: 300}

keda:
  namespace: keda
  # The monitoring address of an outside NATS, as HOST:PORT.
  natsEndpoint: ""
  natsAccount: SLUICE

nats:
  # A NATS that you have. The chart then brings none.
  url: ""
  # Copies of each stream.
  streamReplicas: 3
  # The journal's budget is soft: keep it to about a tenth of the volume.
  journalBytes: 2147483648
  image: docker.io/library/nats:2.15.3-alpine
  storageGi: 20
  storageClass: ""
  # Flush each write before it is acknowledged.
  syncAlways: true
  # Admit clients without TLS too, while you move applications to it.
  plainClients: false
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 4Gi}
  goMemLimit: 3200MiB
  nodeSelector: {}
  tolerations: []

# Where the DSN is, for state_backend = "postgres". With no name, the Secret postgres is read if it exists.
postgres: {secret: "", key: dsn}

# A door gets an Ingress once it has a host.
ingress:
  className: ""
  # Where the controller's pods run, for the network policy.
  namespace: ""
  gateway: {host: "", tlsSecret: "", annotations: {}}
  console: {host: "", tlsSecret: "", annotations: {}}

# Where the services and the Job may connect to. Agents, models, issuers and webhooks can be anywhere, but not on a
# link-local address, where a cloud hands out its node's credentials. Narrow this to NATS and to where yours are.
outbound:
  - to:
      - namespaceSelector: {}
      - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      - ipBlock: {cidr: "::/0", except: ["fe80::/10", "fd00:ec2::/32"]}

# For the Prometheus operator, and for a Grafana that loads dashboards from ConfigMaps.
monitoring:
  enabled: false
  # Where Prometheus runs, for the network policy.
  namespace: monitoring
  # Those by which your Prometheus selects monitors and rules.
  labels: {}
