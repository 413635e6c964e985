{{- /* Values that contradict each other. The schema checks each one alone. */}}
{{- with .Values }}
{{- if and .rights.volcano (not .rights.podsAndNodes) }}
{{- fail "rights.volcano needs rights.podsAndNodes: Volcano's decisions show only in pods." }}
{{- end }}
{{- if and .postgresql.enabled (not .postgresql.urlSecret.name) }}
{{- fail "postgresql.enabled needs postgresql.urlSecret.name, the Secret that holds the database's URL." }}
{{- end }}
{{- if and .postgresql.enabled .storage.existingClaim }}
{{- fail "storage.existingClaim is for SQLite. With PostgreSQL, each pod gets a volume of its own." }}
{{- end }}
{{- if and .postgresql.replicas (not .postgresql.enabled) }}
{{- fail "postgresql.replicas needs postgresql.enabled: a SQLite file is served by one pod." }}
{{- end }}
{{- if and .tls.secret .tls.certManager.enabled }}
{{- fail "Give tls.secret or tls.certManager.enabled, not both." }}
{{- end }}
{{- if and .tls.caBundle (include "queuewhy.generatesCertificate" $) }}
{{- fail "tls.caBundle goes with tls.secret or tls.certManager.enabled." }}
{{- end }}
{{- if and .aggregatedApi.enabled .tls.secret (not .tls.caBundle) }}
{{- fail "The API server has to trust tls.secret. Add --set-file tls.caBundle=ca.crt." }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "ingress.enabled needs ingress.host." }}
{{- end }}
{{- if and .webhooks.existingSecret .webhooks.hooks }}
{{- fail "Give webhooks.existingSecret or webhooks.hooks, not both." }}
{{- end }}
{{- /* The service would not start with these, and nothing would be recorded meanwhile. */}}
{{- $names := list }}
{{- range $hook := .webhooks.hooks }}
{{- if has .name $names }}
{{- fail (printf "Two of webhooks.hooks have the name %s." .name) }}
{{- end }}
{{- $names = append $names .name }}
{{- if eq (empty .findings) (empty .namespace) }}
{{- fail (printf "The hook %s needs either `namespace` or `findings: true`, and not both." .name) }}
{{- end }}
{{- if or (and .findings .namespaceUid) (and .namespace .severity) }}
{{- fail (printf "In the hook %s, `namespaceUid` goes with `namespace`, and `severity` with `findings`." .name) }}
{{- end }}
{{- range $header := keys (.headers | default dict) }}
{{- if has (lower $header) (list "host" "content-type" "content-length" "transfer-encoding" "connection") }}
{{- fail (printf "The hook %s cannot have the header %s: queuewhy sets that itself." $hook.name $header) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
