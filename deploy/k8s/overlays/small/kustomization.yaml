# The base in five pods: three NATS servers, and two that each run all services.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: sluice
resources:
  - ../../base
components:
  - ../../components/small
