{{- $name := include "queuewhy.name" . }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "queuewhy.metadata" (list $ "" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "queuewhy.selector" $ | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: {{ .interval }}
      scrapeTimeout: {{ .scrapeTimeout }}
      authorization:
        credentials: {name: {{ $name }}-scraper, key: token}
      tlsConfig:
        serverName: {{ include "queuewhy.host" $ }}
        {{- if $.Values.tls.caBundle }}
        ca: {configMap: {name: {{ $name }}-ca, key: ca.crt}}
        {{- else }}
        ca: {secret: {name: {{ include "queuewhy.tlsSecret" $ | quote }}, key: ca.crt}}
        {{- end }}
{{- with $.Values.tls.caBundle }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "queuewhy.metadata" (list $ "-ca") | nindent 2 }}
data:
  ca.crt: {{ quote . }}
{{- end }}
---
# An account that may get /metrics and nothing else, so that Prometheus need not send its own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "queuewhy.metadata" (list $ "-scraper") | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "queuewhy.metadata" (list $ "-scraper") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "queuewhy.clusterMetadata" (list $ "-scraper") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-metrics-reader}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-scraper, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "queuewhy.metadata" (list $ "" .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "queuewhy.metadata" (list $ "-dashboard" .labels) | nindent 2 }}
data:
  {{- ($.Files.Glob "files/queuewhy-dashboard.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
