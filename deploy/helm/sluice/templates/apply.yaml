{{- /*
It is no Helm hook: NATS is not there before an install, and a hook after it would wait for the services, which wait
for the project. Helm replaces it with each revision instead, and Argo CD runs it anew during each sync.
*/ -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- if .Values.kustomize }}
  name: apply
  {{- else }}
  name: apply-{{ .Release.Revision }}
  annotations:
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
  {{- end }}
  labels: {app.kubernetes.io/name: apply}
spec:
  {{- if .Values.kustomize }}
  # It goes at once, or a return to this project would find it done and apply nothing.
  ttlSecondsAfterFinished: 0
  {{- end }}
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
      {{- include "sluice.pod" . | nindent 6 }}
      {{- include "sluice.placement" .Values.services.defaults }}
      containers:
        - name: sluice
          image: {{ include "sluice.image" . }}
          args: [apply, /project, --replicas={{ int .Values.nats.streamReplicas }}, --journal-bytes={{ int64 .Values.nats.journalBytes }}]
          envFrom:
            - configMapRef: {name: mesh}
            - secretRef: {name: {{ include "sluice.secret" (list . "nats-operator") }}}
          env:
            # The image has no user names, and the audit log wants one.
            - {name: USER, value: kubernetes-job}
          volumeMounts:
            - {name: project, mountPath: /project, readOnly: true}
            {{- include "sluice.volumeMounts" . | nindent 12 }}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          {{- include "sluice.confined" . | nindent 10 }}
      volumes:
        - name: project
          configMap:
            name: project
            {{- if not .Values.kustomize }}
            items:
              {{- range .Values.project.files }}
              - {{ pick . "key" "path" | toJson }}
              {{- end }}
            {{- end }}
        {{- include "sluice.volumes" . | nindent 8 }}
