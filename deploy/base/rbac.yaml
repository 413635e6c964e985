apiVersion: v1
kind: Namespace
metadata:
  name: queuewhy
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: queuewhy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queuewhy
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, clusterqueues, localqueues, cohorts, resourceflavors, workloadpriorityclasses, topologies]
    verbs: [list, watch]
  # The scheduler's version and configuration. Flags can stand in for these two.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [kueue-controller-manager]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kueue-manager-config]
    verbs: [get]
  # A namespace's UID tells one tenant from an earlier one of the same name, and kube-system's one cluster from another.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: queuewhy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queuewhy}
subjects:
  - {kind: ServiceAccount, name: queuewhy}
---
# Bind this to Prometheus. The metrics name every queue.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queuewhy-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
