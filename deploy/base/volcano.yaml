# Volcano also needs pods-and-nodes.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queuewhy-volcano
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: queuewhy-volcano
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queuewhy-volcano}
subjects:
  - {kind: ServiceAccount, name: queuewhy}
