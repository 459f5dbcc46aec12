# KEDA's own manifests, with its programs taken from the guest's disk, since importing them as images takes minutes.
resources: [config/minimal, forwarded.yaml]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/busybox:guest"}
      - {op: replace, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/timeoutSeconds, value: 10}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: programs, mountPath: /opt}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: programs, hostPath: {path: /opt/keda}}}
      - {op: add, path: /spec/template/spec/securityContext/runAsUser, value: 65532}
  - target: {kind: Deployment, name: keda-operator}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/command, value: [/opt/operator]}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --leader-elect=false}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-webhook-patching=false}
  - target: {kind: Deployment, name: keda-metrics-apiserver}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/command, value: [/opt/adapter]}
  # The API server is outside the guest, so it reaches the metrics server through a port that QEMU forwards.
  - target: {kind: Service, name: keda-metrics-apiserver}
    patch: |
      - {op: replace, path: /spec, value: {type: ExternalName, externalName: localhost}}
  - target: {kind: APIService}
    patch: |
      - {op: add, path: /spec/service/port, value: 16444}
