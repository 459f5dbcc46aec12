# Written by 'sluice k8s project'. Do not edit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: mesh
    behavior: merge
    literals:
      - SLUICE_ORCHESTRATOR=support-desk
  - name: nats-accounts
    behavior: replace
    files:
      - accounts.conf
  - name: project
    behavior: replace
    options: {disableNameSuffixHash: true}
patches:
  - path: project.yaml
  # A Job cannot be changed, so each project has its own.
  - target: {kind: Job, name: apply}
    patch: |
      - {op: replace, path: /metadata/name, value: apply-7663d0d7e23a}
