# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
---
# The monitoring port asks for no login, so only KEDA may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keda
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: nats}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: "keda"}
      ports: [{port: 8222}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keda-nats
data:
  # KEDA runs in another namespace, so the address holds this one's name.
  endpoint: nats.sluice.svc:8222
  account: "SLUICE"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: guard-in
spec:
  scaleTargetRef: {name: guard-in}
  minReplicaCount: 2
  maxReplicaCount: 20
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_inbox, consumer: inbox, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: memory
spec:
  scaleTargetRef: {name: memory}
  minReplicaCount: 2
  maxReplicaCount: 8
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: open, lagThreshold: "128"}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: close, lagThreshold: "128"}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: reflect, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: router
spec:
  scaleTargetRef: {name: router}
  minReplicaCount: 2
  maxReplicaCount: 20
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: route, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: caller
spec:
  scaleTargetRef: {name: caller}
  minReplicaCount: 2
  maxReplicaCount: 20
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: call, lagThreshold: "128"}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: dismiss, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: hitl
spec:
  scaleTargetRef: {name: hitl}
  minReplicaCount: 2
  maxReplicaCount: 8
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: pause, lagThreshold: "128"}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: resume, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: finalizer
spec:
  scaleTargetRef: {name: finalizer}
  minReplicaCount: 2
  maxReplicaCount: 20
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: finalize, lagThreshold: "128"}
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: evaluate, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: guard-out
spec:
  scaleTargetRef: {name: guard-out}
  minReplicaCount: 2
  maxReplicaCount: 20
  # It gets the most replicas that any of its consumers asks for.
  triggers:
    - type: nats-jetstream
      authenticationRef: {name: nats}
      metadata: {stream: sluice_ID_journal, consumer: release, lagThreshold: "128"}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: nats
spec:
  configMapTargetRef:
    - {parameter: natsServerMonitoringEndpoint, name: keda-nats, key: endpoint}
    - {parameter: account, name: keda-nats, key: account}
