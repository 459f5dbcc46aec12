# The services alone, on a NATS and a PostgreSQL that you have. Build on this folder: merge
# your NATS_URL into mesh, add your project's component, and create the Secret postgres.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice
resources:
  - ../../base/services
components:
  - ../../base/project
configMapGenerator:
  - name: mesh
    behavior: merge
    literals:
      - NATS_URL=nats://nats.nats:4222
patches:
  # Your NATS may need no authority. If it does, merge NATS_CA=/nats-ca/ca.crt into mesh, and put yours in nats-tls.
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/volumes/0/secret/optional, value: true}
  - target: {kind: Job}
    patch: |
      - {op: replace, path: /spec/template/spec/volumes/1/secret/optional, value: true}
  - target:
      kind: Deployment
      name: memory|hitl
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
          spec:
            containers:
              - name: sluice
                env:
                  - name: POSTGRES_ORCH_DSN
                    valueFrom:
                      secretKeyRef: {optional: false}
