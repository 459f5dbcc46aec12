apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - services.yaml
  - doors.yaml
  - apply.yaml
  - network.yaml
configMapGenerator:
  # The environment of every service. Merge the project's ${VARIABLES} into it.
  - name: mesh
    literals:
      - NATS_URL=tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
  # These two are filled by the component that 'sluice k8s project' writes.
  - name: project
    options: {disableNameSuffixHash: true}
  - name: nats-accounts
