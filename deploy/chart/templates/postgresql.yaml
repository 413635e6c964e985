{{- if .Values.postgresql.enabled }}
{{- range $component, $count := dict "recorder" (add1 .Values.postgresql.standbys) "replica" (int .Values.postgresql.replicas) }}
{{- if $count }}
---
# Each pod keeps its copy of the log, so that a restart need not fetch and project all of it again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "queuewhy.metadata" (list $ (printf "-%s" $component)) | nindent 2 }}
spec:
  replicas: {{ $count }}
  serviceName: {{ include "queuewhy.name" $ }}
  podManagementPolicy: Parallel
  # A copy that is left behind would keep a tenant that is erased later.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  selector:
    matchLabels:
      {{- include "queuewhy.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    {{- include "queuewhy.servingPod" (list $ $component) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        {{- include "queuewhy.claimSpec" $.Values.storage | nindent 8 }}
{{- end }}
{{- end }}
{{- if .Values.postgresql.standbys }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "queuewhy.metadata" (list . "-recorder") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "queuewhy.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
{{- end }}
{{- end }}
