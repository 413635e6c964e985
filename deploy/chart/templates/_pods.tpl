{{/* What the specs of all pods share. It meets the restricted level of pod security. */}}
{{- define "queuewhy.podBasics" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  fsGroupChangePolicy: OnRootMismatch {{- /* A file whose owner is set anew is searched for damage. */}}
  seccompProfile: {type: RuntimeDefault}
  {{- with .Values.podSecurityContext }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "queuewhy.containerBasics" -}}
{{- with .Values.image -}}
image: {{ empty .digest | ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- if or .Values.postgresql.enabled .Values.extraEnv }}
env:
  {{- if .Values.postgresql.enabled }}
  - name: QUEUEWHY_LOG
    valueFrom: {secretKeyRef: {{ toJson .Values.postgresql.urlSecret }}}
  {{- end }}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes `storage` or `backup`. */}}
{{- define "queuewhy.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources:
  requests: {storage: {{ quote .size }}}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* The pod of `queuewhy serve`. Takes the root, and "recorder" or "replica". */}}
{{- define "queuewhy.servingPod" -}}
{{- $component := last . }}
{{- $records := eq $component "recorder" }}
{{- with $root := first . }}
{{- $webhooks := and $records (include "queuewhy.webhooksSecret" .) -}}
metadata:
  labels:
    {{- include "queuewhy.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  {{- with .Values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  serviceAccountName: {{ include "queuewhy.name" . }}
  {{- include "queuewhy.podBasics" . | nindent 2 }}
  {{- if .Values.postgresql.enabled }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "queuewhy.selector" . | nindent 10 }}
          app.kubernetes.io/component: {{ $component }}
  {{- end }}
  containers:
    - name: queuewhy
      {{- include "queuewhy.containerBasics" . | nindent 6 }}
      args:
        - serve
        - --listen=0.0.0.0:8443
        - --tls-cert=/tls/tls.crt
        - --tls-key=/tls/tls.key
        {{- if .Values.aggregatedApi.enabled }}
        - --aggregated-listen=0.0.0.0:{{ .Values.aggregatedApi.port }}
        {{- end }}
        {{- with .Values.cluster }}
        - {{ printf "--cluster=%s" . | quote }}
        {{- end }}
        {{- range .Values.tokenAudiences }}
        - {{ printf "--token-audience=%s" . | quote }}
        {{- end }}
        {{- if $records }}
        {{- with .Values.schedulerNamespace }}
        - {{ printf "--scheduler-namespace=%s" . | quote }}
        {{- end }}
        {{- with .Values.retention }}
        - --retain={{ . }}
        {{- end }}
        {{- if .Values.rights.postEvents }}
        - --post-events
        {{- end }}
        {{- if $webhooks }}
        - --webhooks=/webhooks/webhooks.yaml
        {{- end }}
        {{- else }}
        - --no-watch
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      ports:
        - {name: https, containerPort: 8443}
        {{- if .Values.aggregatedApi.enabled }}
        - {name: aggregated, containerPort: {{ .Values.aggregatedApi.port }}}
        {{- end }}
      startupProbe: {{- /* An upgrade may rebuild the read models first. */}}
        httpGet: {path: /healthz, port: https, scheme: HTTPS}
        failureThreshold: 180
      livenessProbe:
        httpGet: {path: /healthz, port: https, scheme: HTTPS}
        timeoutSeconds: 10
      {{- /* Of several pods, the Service must leave out one that is starting, but not all when recording is held up. */}}
      readinessProbe:
        httpGet: {path: {{ ternary "/healthz" "/readyz" .Values.postgresql.enabled }}, port: https, scheme: HTTPS}
        timeoutSeconds: 10
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tls, mountPath: /tls, readOnly: true}
        - {name: scratch, mountPath: /tmp}
        {{- if $webhooks }}
        - {name: webhooks, mountPath: /webhooks, readOnly: true}
        {{- end }}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    {{- if not .Values.postgresql.enabled }}
    - {name: data, persistentVolumeClaim: {claimName: {{ include "queuewhy.dataClaim" . | quote }}}}
    {{- end }}
    - {name: tls, secret: {secretName: {{ include "queuewhy.tlsSecret" . | quote }}}}
    - {name: scratch, emptyDir: {}}
    {{- if $webhooks }}
    - {name: webhooks, secret: {secretName: {{ quote $webhooks }}}}
    {{- end }}
    {{- range .Values.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
