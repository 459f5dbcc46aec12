# For the Prometheus operator, and for a Grafana that loads dashboards from ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitoring.yaml
configMapGenerator:
  - name: dashboard
    files:
      - sluice.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
