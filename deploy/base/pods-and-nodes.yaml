# What happens below quota. Pods and Jobs may hold secrets in their environment: queuewhy stores none of that,
# but this role can read it. Without this file, Kueue's own decisions are explained, but no disruption and
# nothing of Volcano.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queuewhy-pods-and-nodes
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: queuewhy-pods-and-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queuewhy-pods-and-nodes}
subjects:
  - {kind: ServiceAccount, name: queuewhy}
