# The support desk with its agents and a PostgreSQL, small enough for one node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice
resources:
  - ../../base
  - postgres.yaml
  - agents.yaml
components:
  - project
configMapGenerator:
  - name: mesh
    behavior: merge
    literals:
      - DESK_URL=http://desk-agents:9100
patches:
  - target:
      labelSelector: app.kubernetes.io/component=service
    patch: |
      - {op: replace, path: /spec/replicas, value: 1}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 25m, memory: 64Mi}}
  - target:
      kind: StatefulSet
      name: nats
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 100m, memory: 256Mi}}
