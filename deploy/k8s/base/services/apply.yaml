# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.
---
apiVersion: batch/v1
kind: Job
metadata:
  name: apply
  labels: {app.kubernetes.io/name: apply}
spec:
  # It goes at once, or a return to this project would find it done and apply nothing.
  ttlSecondsAfterFinished: 0
  # This ends a Job that a later project has overtaken.
  activeDeadlineSeconds: 3600
  # It fails until NATS has its Secret, its volumes and a leader.
  backoffLimit: 100
  template:
    metadata:
      labels: {app.kubernetes.io/name: apply, app.kubernetes.io/component: operator}
    spec:
      # Each attempt mounts the project anew, which fails once there is a later one.
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: "sluice:dev"
          args: [apply, /project, --replicas=3, --journal-bytes=2147483648]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: "nats-operator"}
          env:
            # The image has no user names, and the audit log wants one.
            - {name: USER, value: kubernetes-job}
          volumeMounts:
            - {name: project, mountPath: /project, readOnly: true}
            - {name: nats-ca, mountPath: /nats-ca, readOnly: true}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: project
          configMap:
            name: project
        - name: nats-ca
          secret:
            secretName: "nats-tls"
            items: [{key: ca.crt, path: ca.crt}]
            optional: false
