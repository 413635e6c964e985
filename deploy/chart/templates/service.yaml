apiVersion: v1
kind: Service
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "queuewhy.selector" . | nindent 4 }}
  {{- if not .Values.postgresql.enabled }}
  publishNotReadyAddresses: true # While recording is held up, answers and metrics are still wanted.
  {{- end }}
  ports:
    - {name: https, port: 443, targetPort: https}
    {{- if .Values.aggregatedApi.enabled }}
    - {name: aggregated, port: {{ .Values.aggregatedApi.port }}, targetPort: aggregated}
    {{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "queuewhy.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson (.annotations | default dict) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: # Tokens pass through it.
    - hosts: [{{ quote .host }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "queuewhy.name" $ }}, port: {name: https}}}
{{- end }}
{{- end }}
