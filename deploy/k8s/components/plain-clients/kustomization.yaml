# Lets clients without TLS reach NATS too. List it only while you move an earlier install's applications to TLS.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: nats
      spec:
        template:
          spec:
            containers:
              - name: nats
                env:
                  - {name: PLAIN_CLIENTS, value: "true"}
