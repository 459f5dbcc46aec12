apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: {{ ternary "all" "gateway" .Values.small }}}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: console
spec:
  selector: {app.kubernetes.io/name: {{ ternary "all" "hitl" .Values.small }}}
  ports:
    - {name: http, port: 8081, targetPort: console}
