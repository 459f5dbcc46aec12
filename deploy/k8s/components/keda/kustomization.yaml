# Scales each service on the backlog of its stages. List it after the project's component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scalers.yaml
patches:
  # Otherwise each 'kubectl apply' would take the replicas back from KEDA.
  - target:
      kind: Deployment
      name: guard-in|memory|router|caller|hitl|finalizer|guard-out
    patch: |
      - {op: remove, path: /spec/replicas}
# ID in the names of the streams becomes the orchestrator's id.
replacements:
  - source: {kind: ConfigMap, name: mesh, fieldPath: data.SLUICE_ORCHESTRATOR}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.*.metadata.stream]
        options: {delimiter: _, index: 1}
