{{- define "queuewhy.egressRule" -}}
- ports:
    {{- range .ports }}
    - {port: {{ . }}, protocol: TCP}
    {{- end }}
  {{- with .to }}
  to: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "queuewhy.egressToLog" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- if .Values.postgresql.enabled }}
{{ include "queuewhy.egressRule" .Values.networkPolicy.postgresql }}
{{- end }}
{{- range .Values.networkPolicy.extraEgress }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "queuewhy.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8443, protocol: TCP}]
      {{- with .Values.networkPolicy.clients.from }}
      from: {{ toJson . }}
      {{- end }}
    {{- if .Values.aggregatedApi.enabled }}
    - ports: [{port: {{ .Values.aggregatedApi.port }}, protocol: TCP}]
      {{- with .Values.networkPolicy.apiServer.from }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  egress:
    {{- include "queuewhy.egressToLog" . | nindent 4 }}
    {{- include "queuewhy.egressRule" .Values.networkPolicy.apiServer | nindent 4 }}
    {{- if include "queuewhy.webhooksSecret" . }}
    {{- include "queuewhy.egressRule" .Values.networkPolicy.webhooks | nindent 4 }}
    {{- end }}
{{- if .Values.backup.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "queuewhy.metadata" (list . "-backup") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "queuewhy.backupSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if .Values.postgresql.enabled }}
  egress:
    {{- include "queuewhy.egressToLog" . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
