# Kueue's batch-user and batch-admin roles cannot read Events, so `kubectl describe job` shows their holders none.
# By its labels, this role becomes a part of both.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queuewhy-events-viewer
  labels:
    rbac.kueue.x-k8s.io/batch-user: "true"
    rbac.kueue.x-k8s.io/batch-admin: "true"
rules:
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
