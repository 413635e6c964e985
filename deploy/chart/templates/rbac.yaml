{{- $name := include "queuewhy.name" . }}
{{- $bound := list "" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "queuewhy.metadata" (list . "") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "") | nindent 2 }}
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, clusterqueues, localqueues, cohorts, resourceflavors, workloadpriorityclasses, topologies]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [kueue-controller-manager]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kueue-manager-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if .Values.rights.postEvents }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
{{- if .Values.rights.podsAndNodes }}
{{- $bound = append $bound "-pods-and-nodes" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "-pods-and-nodes") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, events]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
{{- end }}
{{- if .Values.rights.volcano }}
{{- $bound = append $bound "-volcano" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "-volcano") | nindent 2 }}
rules:
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [volcano-scheduler]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [volcano-scheduler-configmap]
    verbs: [get]
{{- end }}
{{- range $suffix := $bound }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "queuewhy.clusterMetadata" (list $ $suffix) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}{{ $suffix }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "-metrics-reader") | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- if .Values.rights.usersReadEvents }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "queuewhy.clusterMetadata" (list . "-events-viewer" (include "queuewhy.intoKueueRoles" . | fromYaml)) | nindent 2 }}
rules:
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
{{- end }}
