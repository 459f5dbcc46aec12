# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
---
# Nothing goes in or out but name lookups, and what another policy allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
# Narrow this to NATS and to your agents and models. On a link-local address a cloud hands out its node's credentials.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outbound
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [service, operator]}
  policyTypes: [Egress]
  egress:
    - to:
      - namespaceSelector: {}
      - ipBlock:
          cidr: 0.0.0.0/0
          except:
          - 169.254.0.0/16
      - ipBlock:
          cidr: ::/0
          except:
          - fe80::/10
          - fd00:ec2::/32
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inbound
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sluice/gateway: allowed}
      ports: [{port: 8080}]
    - from:
        - namespaceSelector:
            matchLabels: {sluice/console: allowed}
      ports: [{port: 8081}]
    - from:
        - namespaceSelector:
            matchLabels: {sluice/metrics: allowed}
      ports: [{port: 9090}]
