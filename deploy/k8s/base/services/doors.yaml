# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/name: hitl}
  ports:
    - {name: http, port: 8081, targetPort: console}
