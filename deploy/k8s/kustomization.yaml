# kustomize lets no overlay build on a folder that contains it, so overlays name base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
