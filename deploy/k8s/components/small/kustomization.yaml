# Two pods that each run all services, in place of two for each service.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - all.yaml
patches:
  - target:
      kind: Deployment|PodDisruptionBudget
      name: guard-in|memory|router|caller|hitl|finalizer|guard-out|gateway
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
  - target:
      kind: Service
      name: gateway|console
    patch: |
      - {op: replace, path: /spec/selector, value: {app.kubernetes.io/name: all}}
