{{- with .Values.webhooks.hooks }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "queuewhy.metadata" (list $ "-webhooks") | nindent 2 }}
data:
  webhooks.yaml: {{ dict "hooks" . | toYaml | b64enc }}
{{- end }}
