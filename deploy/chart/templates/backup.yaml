{{- if .Values.backup.enabled }}
{{- if not .Values.backup.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "queuewhy.metadata" (list . "-backups") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- include "queuewhy.claimSpec" .Values.backup | nindent 2 }}
---
{{- end }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "queuewhy.metadata" (list . "-backup") | nindent 2 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  {{- if .Values.postgresql.enabled }}
  # A finished pod keeps its volume, with a whole copy of the log.
  successfulJobsHistoryLimit: 0
  {{- end }}
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 21600 # One that cannot be scheduled must not hold up all later ones.
      template:
        metadata:
          labels:
            {{- include "queuewhy.backupSelector" . | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          {{- include "queuewhy.podBasics" . | nindent 10 }}
          {{- if not .Values.postgresql.enabled }}
          affinity: # The volume can be mounted on one node only, and SQLite's locks hold on one only.
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      {{- include "queuewhy.selector" . | nindent 22 }}
          {{- end }}
          containers:
            - name: backup
              {{- include "queuewhy.containerBasics" . | nindent 14 }}
              command:
                - sh
                - -ec
                - |
                  cd /backups
                  rm -f .part-queuewhy-*
                  queuewhy log backup "queuewhy-`date -u +%Y%m%dT%H%M%SZ`.db"
                  # Older ones go only once the new one has been read back.
                  ls -r queuewhy-????????T??????Z.db | tail -n +{{ add1 .Values.backup.keep }} | while read -r old; do rm "$old"; done
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: backups, mountPath: /backups}
                - {name: scratch, mountPath: /tmp}
                {{- range .Values.extraVolumeMounts }}
                - {{ toJson . }}
                {{- end }}
          volumes:
            {{- if .Values.postgresql.enabled }}
            - name: data
              ephemeral:
                volumeClaimTemplate:
                  spec:
                    {{- include "queuewhy.claimSpec" .Values.storage | nindent 20 }}
            {{- else }}
            - {name: data, persistentVolumeClaim: {claimName: {{ include "queuewhy.dataClaim" . | quote }}}}
            {{- end }}
            - name: backups
              persistentVolumeClaim:
                claimName: {{ .Values.backup.existingClaim | default (printf "%s-backups" (include "queuewhy.name" .)) | quote }}
            - {name: scratch, emptyDir: {}}
            {{- range .Values.extraVolumes }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
