{{- if .Values.aggregatedApi.enabled }}
{{- $name := include "queuewhy.name" . }}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.queuewhy.io
  labels:
    {{- include "queuewhy.labels" . | nindent 4 }}
  {{- if and .Values.tls.certManager.enabled (not .Values.tls.caBundle) }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
spec:
  group: queuewhy.io
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}, port: {{ .Values.aggregatedApi.port }}}
  {{- if include "queuewhy.generatesCertificate" . }}
  caBundle: {{ get (include "queuewhy.generatedCertificate" . | fromYaml) "ca.crt" }}
  {{- else if .Values.tls.caBundle }}
  caBundle: {{ b64enc .Values.tls.caBundle }}
  {{- end }}
---
# The service learns there how to recognize the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  {{- include "queuewhy.clusterMetadata" (list . "-authentication-reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "-explanations-viewer" (include "queuewhy.intoKueueRoles" . | fromYaml)) | nindent 2 }}
rules:
  - apiGroups: [queuewhy.io]
    resources: [explanations]
    verbs: [get, list]
{{- end }}
