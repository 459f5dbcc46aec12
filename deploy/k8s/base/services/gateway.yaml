apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway}
    spec:
      containers:
        - name: sluice
          args:
            - serve
            - gateway
            - --admin=0.0.0.0:9090
            - --http=0.0.0.0:8080
            # Agents reach their tools through the Service, which outlives any pod.
            - --advertise=http://gateway.$(NAMESPACE).svc:8080
            - --log-json
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: nats-gateway}
            - secretRef: {name: env-gateway, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
