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
patches:
  - path: project.yaml
