{{- define "queuewhy.generatesCertificate" -}}
{{- if not (or .Values.tls.secret .Values.tls.certManager.enabled) }}true{{ end -}}
{{- end }}

{{- define "queuewhy.tlsSecret" -}}
{{ .Values.tls.secret | default (printf "%s-tls" (include "queuewhy.name" .)) }}
{{- end }}

{{- define "queuewhy.dnsNames" -}}
{{ prepend .Values.tls.extraNames (include "queuewhy.host" .) | join "," }}
{{- end }}

{{/*
The data of the generated Secret: the cluster's, unless that is for other names. Several templates need the same one,
so the first leaves it among the values.
*/}}
{{- define "queuewhy.generatedCertificate" -}}
{{- if not .Values.tls.generated }}
  {{- $names := include "queuewhy.dnsNames" . }}
  {{- $existing := lookup "v1" "Secret" .Release.Namespace (include "queuewhy.tlsSecret" .) }}
  {{- if eq $names (dig "metadata" "annotations" "queuewhy.io/names" "" $existing) }}
    {{- $_ := set .Values.tls "generated" $existing.data }}
  {{- else }}
    {{- $authority := genCA (printf "%s-ca" (include "queuewhy.name" .)) 3650 }}
    {{- $leaf := genSignedCert (include "queuewhy.name" .) nil (splitList "," $names | compact) 3650 $authority }}
    {{- $_ := set .Values.tls "generated" (dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key)) }}
  {{- end }}
{{- end }}
{{- toYaml .Values.tls.generated }}
{{- end }}
