# The services, three NATS servers, and the project that 'sluice init' writes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice
resources:
  - services
  - nats
components:
  - project
configMapGenerator:
  - name: mesh
    behavior: merge
    literals:
      - NATS_CA=/nats-ca/ca.crt
