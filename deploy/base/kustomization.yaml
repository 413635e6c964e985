apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: queuewhy
resources:
  - rbac.yaml
  - service.yaml
  - pods-and-nodes.yaml # Optional for Kueue.
  - volcano.yaml # Only for a cluster with Volcano.
