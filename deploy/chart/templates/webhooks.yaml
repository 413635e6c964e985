{{- with .Values.webhooks.config }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "queuewhy.metadata" (list $ "-webhooks") | nindent 2 }}
data:
  webhooks.yaml: {{ toYaml . | b64enc }}
{{- end }}
