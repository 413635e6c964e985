{{- $name := include "queuewhy.name" . }}
{{- if include "queuewhy.generatesCertificate" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "queuewhy.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    queuewhy.io/names: {{ include "queuewhy.dnsNames" . | quote }}
type: kubernetes.io/tls
data:
  {{- include "queuewhy.generatedCertificate" . | nindent 2 }}
{{- else if .Values.tls.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ include "queuewhy.tlsSecret" . }}
  dnsNames: {{ include "queuewhy.dnsNames" . | splitList "," | toJson }}
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "name" (printf "%s-ca" $name)) | toJson }}
{{- if not .Values.tls.certManager.issuerRef }}
---
# An authority outlasts the certificate's renewals. With a self-signed one, clients would lose trust at each.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "queuewhy.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "queuewhy.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "queuewhy.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
