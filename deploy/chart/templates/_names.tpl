{{/* It leaves room for the suffixes, within the 52 characters of a CronJob's or StatefulSet's name. */}}
{{- define "queuewhy.name" -}}
{{- contains "queuewhy" .Release.Name | ternary .Release.Name (printf "%s-queuewhy" .Release.Name) | trunc 43 | trimSuffix "-" -}}
{{- end }}

{{- define "queuewhy.host" -}}
{{ include "queuewhy.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* The pods that answer. */}}
{{- define "queuewhy.selector" -}}
app.kubernetes.io/name: queuewhy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "queuewhy.backupSelector" -}}
app.kubernetes.io/name: queuewhy-backup
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "queuewhy.labels" -}}
{{ include "queuewhy.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, a suffix for the name, and perhaps more labels. */}}
{{- define "queuewhy.clusterMetadata" -}}
{{- $root := first . -}}
name: {{ include "queuewhy.name" $root }}{{ index . 1 }}
labels:
  {{- merge (include "queuewhy.labels" $root | fromYaml) (slice . 2 | first | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "queuewhy.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "queuewhy.clusterMetadata" . }}
{{- end }}

{{/* Kueue's batch-user and batch-admin roles take in the rules of a ClusterRole that has these labels. */}}
{{- define "queuewhy.intoKueueRoles" -}}
rbac.kueue.x-k8s.io/batch-user: "true"
rbac.kueue.x-k8s.io/batch-admin: "true"
{{- end }}

{{- define "queuewhy.dataClaim" -}}
{{ .Values.storage.existingClaim | default (include "queuewhy.name" .) }}
{{- end }}

{{/* It is empty if there are no webhooks. */}}
{{- define "queuewhy.webhooksSecret" -}}
{{- if .Values.webhooks.hooks }}{{ include "queuewhy.name" . }}-webhooks{{ else }}{{ .Values.webhooks.existingSecret }}{{ end -}}
{{- end }}
