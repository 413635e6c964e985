{{- if not .Values.postgresql.enabled }}
{{- if not .Values.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  {{- include "queuewhy.claimSpec" .Values.storage | nindent 2 }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
spec:
  # The database has one writer.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "queuewhy.selector" . | nindent 6 }}
  template:
    {{- include "queuewhy.servingPod" (list . "recorder") | nindent 4 }}
{{- end }}
