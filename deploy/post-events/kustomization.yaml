apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: Deployment, name: queuewhy}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --post-events}
  - target: {kind: ClusterRole, name: ^queuewhy$}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [events], verbs: [create]}}
